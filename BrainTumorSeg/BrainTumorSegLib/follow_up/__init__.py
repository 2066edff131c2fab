"""One patient over time: any number of visits, segmented alike, registered, and compared with baseline and nadir."""

from .course import FollowedVisit, FollowUp
from .following import follow_patient
from .inputs import find_visits

__all__ = ["FollowUp", "FollowedVisit", "find_visits", "follow_patient"]
