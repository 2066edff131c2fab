"""What workers do. Slicer imports this file only to name a task, so each task imports what it needs itself."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.labels import Region
from ...core.progress import Progress, silent
from ...core.segmentation import Segmentation
from ...core.study import Study
from ...core.volume import Volume
from ...methods.registry import DEFAULT_METHOD
from ...visit import Visit

if TYPE_CHECKING:
    from ...follow_up import FollowUp
    from ...measure.measurements import Measurements
    from ...measure.scores import Scores
    from ...measure.uncertainty import UncertainRegion

Case = tuple[Study, Path | None, bool, dict[Region, Volume]] | None
"""The study, the model, whether to trust its sequences, and any probabilities. None is the case last worked on."""

_memory: list[Any] = []
"""The last result of the default method, until corrections need a `CaseMemory` of it or of another case."""


def segment(
    study: Study, method: str | None, model: Path | None, options: dict[str, Any], *, progress: Progress
) -> tuple[Segmentation, list["UncertainRegion"], bool]:
    """The result, where it is least sure, and whether this worker can now correct it without segmenting again."""
    from ... import pipeline
    from ...measure.uncertainty import uncertain_regions

    _memory.clear()
    asked = options | {"probabilities": True, "prepared": True}
    result = pipeline.segment(study, method, model, **asked, progress=progress)
    if result.method == DEFAULT_METHOD and result.probabilities:
        _memory.append(result)
    probabilities, prepared = (options[name] for name in ("probabilities", "prepared"))
    answer = replace(
        result,
        probabilities=result.probabilities if probabilities else {},
        prepared=result.prepared if prepared else None,
    )
    return answer, uncertain_regions(result.probabilities), bool(_memory)


def prepare_case(case: Case, progress: Progress) -> None:
    from ...corrections import CaseMemory

    if case:
        study, model, trust_sequences, probabilities = case
        _memory.clear()
        _memory.append(
            CaseMemory.of(study, model, progress, trust_sequences=trust_sequences, probabilities=probabilities)
        )
    elif isinstance(_memory[0], Segmentation):
        _memory[0] = CaseMemory.from_result(_memory[0])


def refine(case: Case, labels: Segmentation, strokes: Volume, progress: Progress) -> Volume:
    from ... import corrections

    prepare_case(case, progress)
    progress("Following the strokes", 0)
    return corrections.refine(_memory[0], labels, strokes).labels()


def measure(visit: Visit, progress: Progress) -> "Measurements":
    from ...measured_visit import MeasuredVisit

    progress("Measuring", 0)
    return MeasuredVisit.of(visit).measurements


def follow_up(visit: Visit, previous: Visit, options: dict[str, Any], progress: Progress) -> tuple[Any, ...]:
    """Give the response, the change, its map and the sentences about them. `options` are those of `Report.of`."""
    from ...report.content import Report
    from ...report.course.wording import conclusion, course_warnings

    progress("Aligning and measuring the two visits", 0)
    report = Report.of(visit, previous, **options)
    pair = report.follow_up
    assert pair is not None
    sentences = [*conclusion(pair.followed), *course_warnings(pair.followed, 1), pair.alignment.note, *pair.notes]
    return pair.followed.assessments[1].response, pair.change, report.growth_map(pair.change.region), sentences


def follow_patient(visits: list[Visit], options: dict[str, Any], progress: Progress) -> "FollowUp":
    from ...follow_up import following

    followed = following.follow_patient(visits, **options, progress=progress)
    return replace(followed, request=None)  # or every scan would be sent back


def follow_up_page(followed: "FollowUp", path: Path, anonymous: bool, overwrite: bool, *, progress: Progress) -> Path:
    from ...report.course.folder import write_follow_up_page

    progress("Writing the follow-up", 0)
    write_follow_up_page(followed, path, anonymous=anonymous, overwrite=overwrite)
    return path


def report(visit: Visit, path: Path, overwrite: bool, options: dict, *, progress: Progress) -> Path:
    """`options` are those of `Report.of`."""
    from ...report.content import Report
    from ...report.page import write_page

    progress("Writing the report", 0)
    write_page(Report.of(visit, **options), path, overwrite=overwrite)
    return path


def export_labels(labels: Segmentation, scan: Path | None, path: Path, options: dict, *, progress: Progress) -> Path:
    """`scan` is the file that the labels lie on, if there is one. `options` are those of `save_labels`."""
    from ...io.images import with_forms_of
    from ...io.label_output import save_labels

    progress("Writing the labels", 0)
    save_labels(replace(labels, tissues=with_forms_of(labels.tissues, scan)), path, **options)
    return path


def export_dicom(visit: Visit, files: list[Path], path: Path, options: dict, *, progress: Progress) -> Path:
    """`files` are those of the series that the outline lies on. `options` are those of `save_dicom`."""
    from ...dicom_export import save_dicom
    from ...io.dicom.headers import find_series

    progress("Writing DICOM", 0)
    assert isinstance(visit.outline, Segmentation)
    measurements = measure(visit, silent) if options["format"] == "sr" else None
    save_dicom(visit.outline, find_series(files), path, **options, measurements=measurements)
    return path


def score_pairs(
    results: list[Segmentation], truth: Segmentation | None, progress: Progress
) -> list[tuple[str, str, "Scores"]]:
    """Each result against the truth, or else against each other one: two names and the scores that both can tell."""
    from ...measure.scores import score

    pairs = [(result, truth) for result in results] if truth else list(combinations(results, 2))
    rows = []
    for done, (first, second) in enumerate(pairs):
        progress("Comparing", done / len(pairs))
        rows.append((first.tissues.name, second.tissues.name, score(first, second)))
    return rows
