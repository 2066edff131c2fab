"""What workers do. Slicer imports this file only to name a task, so each task imports what it needs itself."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.labels import Convention, Region
from ...core.progress import Progress
from ...core.segmentation import Segmentation
from ...core.sequences import MriSequence
from ...core.study import Study
from ...core.volume import Volume
from ...io.provenance import Provenance
from ...methods.registry import DEFAULT_METHOD

if TYPE_CHECKING:
    from ...follow_up import FollowUp
    from ...measure.measurements import LesionChoice, Measurements
    from ...measure.scores import Scores
    from ...measure.uncertainty import UncertainRegion
    from ...report.visit import Visit

Case = tuple[Study, Path | None, bool, dict[Region, Volume]] | None
"""The study, the model, whether to trust its sequences, and any probabilities. None is the case last worked on."""

_memory: list[Any] = []
"""The last result of the default method, until corrections need a `CaseMemory` of it or of another case."""


@dataclass(frozen=True, eq=False)
class VisitCopy:
    """An outline in the scene as plain data. `headers` has one DICOM file of each scan that was loaded from any."""

    labels: Segmentation
    study: Study
    provenance: Provenance | None
    choices: tuple["LesionChoice", ...]
    headers: dict[MriSequence, Path]

    def as_visit(self) -> "Visit":
        from ...report.visit import Visit

        labels, study = self.labels, _identified(self.study, self.headers)
        reading = " ".join(labels.notes) or None
        return Visit(
            labels.tissues, labels.regions, study, self.provenance, reading, labels.user_segments, self.choices
        )


@dataclass(frozen=True, eq=False)
class VisitToFollow:
    """`headers` are as in `VisitCopy`, and `fields` are the others of a `VisitInput`."""

    study: Study
    headers: dict[MriSequence, Path]
    drawn: VisitCopy | None
    fields: dict[str, Any]


def segment(
    study: Study, method: str | None, model: Path | None, options: dict[str, Any], progress: Progress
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


def measure(visit: VisitCopy, progress: Progress) -> "Measurements":
    progress("Measuring", 0)
    return visit.as_visit().measurements


def follow_up(visit: VisitCopy, previous: VisitCopy, same_patient: bool, progress: Progress) -> tuple[Any, ...]:
    """The alignment, the change, its map, and the notes on comparing like with like."""
    from ...report.content import Report

    progress("Aligning and measuring the two visits", 0)
    report = Report.of(visit.as_visit(), previous.as_visit(), same_patient=same_patient)
    found = report.follow_up
    assert found is not None
    return found.alignment, found.change, report.growth_map(found.change.region), found.notes


def follow_patient(visits: list[VisitToFollow], options: dict[str, Any], progress: Progress) -> "FollowUp":
    from ...follow_up import VisitInput, following

    given = []
    for visit in visits:
        fields, drawn = visit.fields, visit.drawn
        if drawn:
            outline = drawn.provenance.restored_to(drawn.labels) if drawn.provenance else drawn.labels
            fields = fields | {"outline": outline, "choices": drawn.choices}
        given.append(VisitInput(scans=_identified(visit.study, visit.headers), **fields))
    return following.follow_patient(given, **options, progress=progress)


def follow_up_page(followed: "FollowUp", path: Path, anonymous: bool, overwrite: bool, progress: Progress) -> Path:
    from ...follow_up.outputs import write_follow_up_page

    progress("Writing the follow-up", 0)
    write_follow_up_page(followed, path, anonymous=anonymous, overwrite=overwrite)
    return path


def report(
    visit: VisitCopy, previous: VisitCopy | None, path: Path, overwrite: bool, options: dict, progress: Progress
) -> Path:
    from ...report.content import Report
    from ...report.page import write_page

    progress("Writing the report", 0)
    write_page(
        Report.of(visit.as_visit(), previous.as_visit() if previous else None, **options), path, overwrite=overwrite
    )
    return path


def export_labels(
    visit: VisitCopy, scan: Path | None, path: Path, convention: Convention | None, overwrite: bool, progress: Progress
) -> Path:
    """`scan` is the file that the labels lie on, if there is one."""
    from ...io.images import with_forms_of
    from ...io.label_output import save_labels

    progress("Writing the labels", 0)
    labels = replace(visit.labels, tissues=with_forms_of(visit.labels.tissues, scan))
    save_labels(labels, path, convention, visit.provenance, overwrite=overwrite)
    return path


def export_dicom(
    visit: VisitCopy, files: list[Path], path: Path, format: str, overwrite: bool, progress: Progress
) -> Path:
    from ...dicom_export import save_dicom
    from ...io.dicom.headers import find_series

    progress("Writing DICOM", 0)
    found = visit.as_visit().measurements if format == "sr" else None
    series = find_series(files)
    save_dicom(visit.labels, series, path, format, provenance=visit.provenance, measurements=found, overwrite=overwrite)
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
        regions = tuple(region for region in Region if region in first.regions and region in second.regions)
        rows.append((first.tissues.name, second.tissues.name, score(first.tissues, second.tissues, regions)))
    return rows


def _identified(study: Study, headers: dict[MriSequence, Path]) -> Study:
    if not headers:
        return study
    from ...io.dicom.identity import read_identity

    return replace(study, identity=read_identity(headers))
