"""What workers do. Slicer imports this file only to name a task, so each task imports what it needs itself."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.labels import Region
from ...core.progress import Progress
from ...core.segmentation import Segmentation
from ...core.study import Study
from ...core.volume import Volume

if TYPE_CHECKING:
    from ...measure.measurements import Measurements
    from ...measure.scores import Scores
    from ...measure.uncertainty import UncertainRegion
    from ...report.content import Visit

Case = tuple[Study, Path | None, bool] | None
"""The study, the model and whether to trust its sequences. None is the same case as last time."""

_memory: list[Any] = []
"""The `CaseMemory` of the case that was last corrected."""


def segment(
    study: Study, method: str | None, model: Path | None, options: dict[str, bool], progress: Progress
) -> tuple[Segmentation, list["UncertainRegion"]]:
    from ... import pipeline
    from ...measure.uncertainty import uncertain_regions

    result = pipeline.segment(study, method, model, **options | {"probabilities": True}, progress=progress)
    regions = uncertain_regions(result.probabilities)
    return result if options["probabilities"] else replace(result, probabilities={}), regions


def study_case(case: Case, progress: Progress) -> None:
    from ... import corrections

    if case:
        study, model, trust_sequences = case
        _memory.clear()
        _memory.append(corrections.CaseMemory.of(study, model, progress, trust_sequences=trust_sequences))


def refine(case: Case, labels: Segmentation, strokes: Volume, progress: Progress) -> Volume:
    from ... import corrections

    study_case(case, progress)
    progress("Following the strokes", 0)
    return corrections.refine(_memory[0], labels, strokes).tissues


def measure(visit: "Visit", progress: Progress) -> "Measurements":
    progress("Measuring", 0)
    return visit.measurements


def follow_up(visit: "Visit", previous: "Visit", progress: Progress) -> tuple[Any, Any, Volume]:
    """The alignment, the change and its map."""
    from ...report.content import Report

    progress("Aligning and measuring the two visits", 0)
    report = Report.of(visit, previous)
    found = report.follow_up
    assert found is not None
    return found.alignment, found.change, report.growth_map(found.change.region)


def report(visit: "Visit", previous: "Visit | None", path: Path, progress: Progress) -> None:
    from ...report.content import Report
    from ...report.page import write_page

    progress("Writing the report", 0)
    write_page(Report.of(visit, previous), path)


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
