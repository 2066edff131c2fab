"""An outline as files: labels, a report, or a case in a site's training set."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, Convention
from ...io.outputs import check_output
from ...methods.registry import method_named
from ..worker import site_training, tasks
from .geometry import ijk_to_ras
from .inputs import read_study
from .job import Job, require_packages
from .nodes import file_of
from .outline import Outline
from .record import read_record


def export_labels(outline: Outline, path: Path, convention: Convention) -> None:
    """On the scan's grid before any transform, so that the file lies on the scan's file in any viewer."""
    from ...io.images import check_image_output
    from ...io.label_files import save_labels

    check_image_output(path, filter(None, map(file_of, outline.inputs.nodes)))
    labels, record = outline.read(), read_record(outline.node)
    in_place = replace(labels.tissues, ijk_to_ras=ijk_to_ras(outline.reference))
    save_labels(replace(labels, tissues=in_place), path, convention, record.provenance if record else None)


def start_report(outline: Outline, path: Path, earlier: Outline | None = None) -> Job:
    """The job's result is the page's path."""
    path = path.absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report {path} must end in .html. For a PDF, print it from a browser.")
    check_output(path)
    job = Job([*outline.nodes, *(earlier.nodes if earlier else ())])
    return job.start(tasks.report, outline.visit(), earlier and earlier.visit(), path, then=lambda _: path)


def start_adding(outline: Outline, folder: Path) -> Job:
    """The job's result is the case's folder, and whether the training set lacked it before."""
    labels = outline.read()
    if labels.regions != ALL_REGIONS:
        raise InputError(f"{outline.node.GetName()} does not tell edema, core and enhancing apart, as training needs.")
    draft = folder.absolute() / f".partial-{os.urandom(6).hex()}"
    check_output(draft)
    study = read_study(outline.inputs.scans)
    return Job().start(
        site_training.add_case, study, labels, draft, tidy=lambda: shutil.rmtree(draft, ignore_errors=True)
    )


def start_training(folder: Path, method: str) -> Job:
    """The job's result is a `Trained`. It needs nothing of the scene, and goes on if that is closed."""
    require_packages(method_named(method), training=True)
    return Job().start(site_training.train, folder.absolute(), method)
