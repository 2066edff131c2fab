"""One case's measurements as HTML, PDF, JSON and CSV. This file is light, so that Slicer can check before the work."""

from pathlib import Path

from ..core.errors import InputError

PDF_PACKAGES = {"typst": "typst>=0.15", "noto_cjk_sans_jp_regular": "noto-cjk-sans-jp-regular"}
"""What a PDF needs beyond Slicer's own packages, as {import name: requirement}."""


def is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"


def check_page_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm", ".pdf"):
        raise InputError(f"The report {path} must end in .html or .pdf.")
