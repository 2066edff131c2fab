"""The report as a file: HTML or PDF, with the same content."""

import datetime
from pathlib import Path

from ..core.criteria import Criteria
from ..core.segmentation import Segmentation
from ..core.study import Study
from ..io.cases import CaseFiles
from ..io.outputs import check_output, output_file
from ..visit import Visit
from . import check_page_name, is_pdf
from .as_html import as_html
from .as_pdf import as_pdf
from .blocks import Document
from .content import Report
from .data import Data
from .document import describe
from .numbers import report_data


def write_report(
    segmentation: Segmentation | str | Path,
    path: str | Path,
    scans: Study | CaseFiles | None = None,
    *,
    previous: Visit | None = None,
    disease: str | None = None,
    measure: str | None = None,
    radiotherapy_end: datetime.date | str | None = None,
    reviewer: str = "",
    anonymous: bool = False,
    same_patient: bool = False,
    overwrite: bool = False,
) -> Data:
    """
    Write the report that ``braintumorseg report`` writes, and give the numbers that its ``--json`` prints.

    Parameters
    ----------
    segmentation
        From `segment`, `refine` or `read_labels`; or a label file.
    path
        Ends in .pdf or .html.
    scans
        From `load_study` or `find_case`. They give the pictures and the location, and DICOM the patient.
    previous
        An earlier visit to compare with, such as ``Visit("march", earlier_study, outline=earlier_result)``.
    disease, measure, radiotherapy_end
        How to assess the response since then, as for `follow_patient`.
    reviewer
        The name of who checked the outline.
    anonymous
        Leave out the patient, the dates, and the names of files, series and segments.
    same_patient
        Compare the visits even if their DICOM headers or their scans say that they are of two people.
    overwrite
        Replace a file that this program did not write, or that holds someone's work.
    """
    check_page_name(Path(path))
    check_output(Path(path), overwrite=overwrite)
    visit = Visit("", scans, outline=segmentation)
    criteria = Criteria.of(disease, measure, radiotherapy_end)
    report = Report.of(
        visit, previous, reviewer=reviewer, anonymous=anonymous, same_patient=same_patient, criteria=criteria
    )
    write_page(report, path, overwrite=overwrite)
    return report_data(report)


def write_page(report: Report, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a PDF if the path ends in .pdf, and else HTML. `overwrite` allows replacing a file that is not ours."""
    path = Path(path)
    check_output(path, overwrite=overwrite)
    write_document(describe(report), path, overwrite=overwrite, is_reviewed=bool(report.reviewer))


def write_document(document: Document, path: Path, *, overwrite: bool, is_reviewed: bool = False) -> None:
    content = as_pdf(document) if is_pdf(path) else as_html(document)
    with output_file(path, overwrite=overwrite, is_reviewed=is_reviewed) as partial:
        partial.write_bytes(content)
