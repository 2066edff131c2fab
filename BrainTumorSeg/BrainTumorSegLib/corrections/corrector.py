"""From strokes to the voxels that share their mistakes, on the working grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.components import label_components
from ..core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region
from ..core.logistic import sigmoid
from ..core.separable import cube_mean
from ..io.outputs import written_whole
from ..methods.classifiers.perceptron import Perceptron
from ..methods.features.points import Points
from ..methods.model_file import SHIPPED_MODELS, nested, part
from .memory import CaseMemory
from .outline import outline_question
from .question import Question
from .strokes import Complaint, Paint
from .survey import Survey

SHIPPED_CORRECTOR = SHIPPED_MODELS / "corrections.npz"

_PASSABLE = 0.25
"""A correction does not spread across voxels whose chance of sharing the mistake is lower."""
_CUT_TO_TAKE = 0.55
_CUTS_TO_ADD = (0.33, 0.47)
_UNPAINTED = 0.13
"""How much surer a correction must be to give a voxel another tissue than the one that was painted."""
_CRUMB_MM3 = 50
_SMALLEST_NEW_REGION_MM3 = 500


@dataclass(frozen=True, eq=False)
class Corrector:
    """`judges` weigh the evidence at 2 mm and at 1 mm. They were fitted to simulated corrections of other cases."""

    judges: Mapping[int, Perceptron]

    def corrected(
        self, memory: CaseMemory, tissues: np.ndarray, paint: Paint, regions: tuple[Region, ...] = ALL_REGIONS
    ) -> np.ndarray:
        """New tissue that no stroke names is divided only into `regions`."""
        tissues = tissues.copy()
        for stroke in paint.strokes():
            complaints = list(paint.complaints(stroke, tissues))
            mistakes = [self.mistake(memory, tissues, complaint) for complaint in complaints]
            for complaint, mistake in zip(complaints, mistakes, strict=True):
                if mistake:
                    _move(tissues, mistake, complaint, memory, regions)
            tissues[*paint.places[stroke].T] = paint.wanted[stroke]
        tissues[*paint.places.T] = paint.wanted
        return tissues

    def mistake(self, memory: CaseMemory, tissues: np.ndarray, complaint: Complaint) -> Points | None:
        """The voxels that should change sides."""
        survey = Survey(memory, tissues, complaint)
        coarse = survey.question()
        if coarse is None:
            return None
        chances = np.zeros(survey.wrong.shape, np.float32)
        chances.reshape(-1)[coarse.points.indices] = self.chances(coarse)
        fine = outline_question(survey, coarse, _within_reach(chances, survey.seeds))
        if fine is None:
            return None
        chances = self.chances(fine)
        mistake = fine.points[chances > _cut(fine, chances)]
        return mistake if complaint.adds else _with_crumbs(mistake, complaint.region.mask(tissues[mistake.box]))

    def chances(self, question: Question) -> np.ndarray:
        return sigmoid(self.judges[question.voxel_mm].logits(question.features, len(question.points))[0])

    def save(self, path: Path) -> None:
        arrays: dict[str, np.ndarray] = {}
        for voxel_mm, judge in self.judges.items():
            arrays |= nested(f"{voxel_mm} mm", judge.to_arrays())
        with written_whole(path) as partial:
            np.savez_compressed(partial, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path = SHIPPED_CORRECTOR) -> "Corrector":
        with np.load(path) as file:
            arrays = dict(file)
        return cls({voxel_mm: Perceptron.from_arrays(part(arrays, f"{voxel_mm} mm")) for voxel_mm in (2, 1)})


def _within_reach(chances: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The chances in and beside the passable voxels that are connected to the seeds, and 0 elsewhere."""
    chances[*seeds.T] = np.maximum(chances[*seeds.T], _CUT_TO_TAKE)
    parts, _ = label_components(chances > _PASSABLE)
    return chances * (cube_mean(np.isin(parts, parts[*seeds.T]), 3) > 0)


def _cut(question: Question, chances: np.ndarray) -> float:
    """A voxel raises a region's expected Dice if its chance of belonging there is over half of that Dice."""
    complaint, cut = question.complaint, _CUT_TO_TAKE
    if complaint.adds:
        twice_found = 2 * int(np.count_nonzero(complaint.region.mask(question.tissues)))
        lowest, highest = _CUTS_TO_ADD
        cut = max(lowest, highest * twice_found / (twice_found + float(chances.sum())))
    return cut if complaint.outcome is complaint.tissue else cut + _UNPAINTED


def _with_crumbs(removed: Points, region: np.ndarray) -> Points:
    """Also the specks that would break off the region, which covers the points' box."""
    gone = np.zeros_like(region)
    gone.reshape(-1)[removed.indices] = True
    left = Points.of(region & ~gone)
    parts = left.pick(label_components(region & ~gone)[0])
    broken_off = np.isin(parts, parts[left.pick(cube_mean(gone, 3)) > 0])
    crumbs = left[broken_off & (np.bincount(parts)[parts] <= _CRUMB_MM3)]
    return Points(removed.box, np.concatenate([removed.indices, crumbs.indices]))


def _move(
    tissues: np.ndarray, mistake: Points, complaint: Complaint, memory: CaseMemory, regions: tuple[Region, ...]
) -> None:
    """Put voxels into the complaint's region or take them out, unless the same stroke has done so already."""
    at = mistake.coordinates()
    found = tissues[at]
    moving = complaint.region.mask(found) != complaint.adds
    found[moving] = complaint.outcome
    for depth in range(complaint.depth + 1, len(regions)) if complaint.adds else ():
        moving &= memory.believes(depth, at)
        # As in segmenting, a few voxels are no ground for giving a tumour a tissue that it lacks.
        if np.count_nonzero(moving) < _SMALLEST_NEW_REGION_MM3 and not ALL_REGIONS[depth].mask(tissues).any():
            break
        found[moving] = OUTERMOST_TISSUE[ALL_REGIONS[depth]]
    tissues[at] = found
