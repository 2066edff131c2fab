"""The report as a file: HTML or PDF, with the same content."""

from pathlib import Path

from ..io.outputs import check_output, output_file
from . import is_pdf
from .as_html import as_html
from .as_pdf import as_pdf
from .blocks import Document
from .content import Report
from .document import describe


def write_page(report: Report, path: str | Path, *, overwrite: bool = False) -> None:
    """
    Write the report, whole or not at all: ``write_page(Report.of(Visit(tissues, study=study)), "report.pdf")``.

    A path that ends in .pdf gives a PDF, and any other HTML. `overwrite` allows replacing a file that is not ours.
    """
    path = Path(path)
    check_output(path, overwrite=overwrite)
    write_document(describe(report), path, overwrite=overwrite)


def write_document(document: Document, path: Path, *, overwrite: bool) -> None:
    content = as_pdf(document) if is_pdf(path) else as_html(document)
    with output_file(path, overwrite=overwrite) as partial:
        partial.write_bytes(content)
