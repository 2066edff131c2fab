"""One patient over time: any number of visits, segmented alike, registered, and compared with baseline and nadir."""

from .course import FollowedVisit, FollowUp
from .following import follow_patient
from .inputs import VisitInput, find_visits

__all__ = ["FollowUp", "FollowedVisit", "VisitInput", "find_visits", "follow_patient"]
