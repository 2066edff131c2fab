"""One patient over time: any number of visits, segmented alike, registered, and assessed by RANO 2.0."""

from .course import FollowUp
from .followed_visit import FollowedVisit
from .following import follow_patient
from .inputs import find_visits

__all__ = ["FollowUp", "FollowedVisit", "find_visits", "follow_patient"]
