"""An outline as files: a label image, or a report."""

from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError
from ...core.labels import Convention
from ...io.outputs import check_output
from ..worker import tasks
from .geometry import ijk_to_ras
from .job import Job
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
