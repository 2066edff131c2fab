"""An outline as files: labels, DICOM, a report, or a case in a site's training set."""

import os
import shutil
from pathlib import Path

from ...core.errors import InputError
from ...core.meanings import Declared
from ...io.outputs import check_output
from ...report import check_page_name, is_pdf
from ..worker import site_training, tasks
from .dicom import dicom_files
from .inputs import read_study
from .job import Job
from .nodes import file_of
from .outline import Outline
from .packages import require_packages


def series_files(outline: Outline, most: int | None = None) -> list[Path]:
    """Those of the scan that the outline lies on. Raises the `InputError` that says why there are none."""
    if files := dicom_files(outline.reference, most):
        return files
    raise InputError(
        f"A DICOM result refers to its series, but {outline.reference.GetName()} was not loaded from DICOM files "
        "that are on this computer."
    )


def start_export(outline: Outline, path: Path, convention: Declared, format: str | None, *, overwrite: bool) -> Job:
    """On the scan's grid before any transform, so that the file lies on the scan's file in any viewer."""
    from ...dicom_export import dicom_format
    from ...io.label_output import check_image_output

    path = path.absolute()  # the worker has another working folder
    if (format := dicom_format(path, format)) is None:
        check_image_output(path, _scan_files(outline), overwrite=overwrite)
        labels, options = outline.visit(as_loaded=True).outline, {"convention": convention, "overwrite": overwrite}
        return Job().start(tasks.export_labels, labels, outline.scan_file, path, options)
    files = series_files(outline)
    require_packages(format)
    check_output(path, _scan_files(outline), overwrite=overwrite)
    return Job().start(
        tasks.export_dicom, outline.visit(as_loaded=True), files, path, {"format": format, "overwrite": overwrite}
    )


def start_report(outline: Outline, path: Path, earlier: Outline | None, overwrite: bool, **options: object) -> Job:
    """`options` are those of `Report.of`. The job has its own copies, and goes on if the scene is closed."""
    path = path.absolute()
    check_page(path, overwrite)
    return Job().start(
        tasks.report, outline.visit(), path, overwrite, options | {"previous": earlier and earlier.visit()}
    )


def check_page(path: Path, overwrite: bool) -> None:
    check_page_name(path)
    if is_pdf(path):
        require_packages("pdf")
    check_output(path, overwrite=overwrite)


def start_adding(outline: Outline, folder: Path) -> Job:
    """The job's result is the case's folder, and whether the training set lacked it before."""
    labels = outline.read()
    draft = folder.absolute() / f".partial-{os.urandom(6).hex()}"
    check_output(draft)
    study = read_study(outline.inputs.scans)
    return Job().start(
        site_training.add_case, study, labels, draft, tidy=lambda: shutil.rmtree(draft, ignore_errors=True)
    )


def start_training(folder: Path, method: str, start_from: str | Path | None, as_published: bool) -> Job:
    """The job's result is a `Trained`. It needs nothing of the scene, and goes on if that is closed."""
    require_packages(method, training=True)
    start = Path(start_from).absolute() if start_from and start_from != "shipped" else start_from
    return Job().start(site_training.train, folder.absolute(), method, start, as_published)


def _scan_files(outline: Outline) -> list[Path]:
    nodes = outline.inputs.nodes
    return [*filter(None, map(file_of, nodes)), *(file for node in nodes for file in dicom_files(node))]
