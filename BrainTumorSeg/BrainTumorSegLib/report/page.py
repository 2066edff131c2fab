"""The report as a file: HTML or PDF, with the same content."""

from pathlib import Path

from ..core.errors import InputError
from ..io.outputs import check_output, output_file
from .as_html import as_html
from .as_pdf import as_pdf
from .blocks import Document
from .content import Report
from .document import describe

PDF_PACKAGES = {"typst": "typst", "noto_cjk_sans_jp_regular": "noto-cjk-sans-jp-regular"}
"""What a PDF needs beyond Slicer's own packages: the name to import, and the name to install."""

_WRITERS = {".html": as_html, ".htm": as_html, ".pdf": as_pdf}


def check_page_name(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"The report {path} must end in .html or .pdf.")


def write_page(report: Report, path: str | Path, *, overwrite: bool = False) -> None:
    """
    Write the report, whole or not at all: ``write_page(Report.of(Visit(tissues, study=study)), "report.pdf")``.

    A path that ends in .pdf gives a PDF, and any other HTML. `overwrite` allows replacing a file that is not ours.
    """
    path = Path(path)
    check_output(path, overwrite=overwrite)
    write_document(describe(report), path, overwrite=overwrite)


def write_document(document: Document, path: Path, *, overwrite: bool) -> None:
    content = _WRITERS.get(path.suffix.lower(), as_html)(document)
    with output_file(path, overwrite=overwrite) as partial:
        partial.write_bytes(content)
