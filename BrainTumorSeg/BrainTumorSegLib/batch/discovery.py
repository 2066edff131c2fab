"""Finding the cases of a cohort: in folders of images or DICOM, or in a list. docs/cohorts.md describes both."""

from pathlib import Path

from ..io.case_lists import POST_OPERATIVE, read_case_list
from ..io.entries import Cohort, Entry, cohort_of
from ..io.search import Search

__all__ = ["POST_OPERATIVE", "Cohort", "Entry", "find_cohort"]


def find_cohort(source: Path) -> Cohort:
    """Find the cases of a folder, sorted by name, or those of a list, in its order."""
    if source.is_file():
        return read_case_list(source)
    return cohort_of(Search(source))
