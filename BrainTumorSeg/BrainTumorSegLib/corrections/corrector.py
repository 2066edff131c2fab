"""From strokes to the voxels that share their mistakes, on the working grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.components import label_components
from ..core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region
from ..core.logistic import sigmoid
from ..core.separable import cube_mean
from ..io.outputs import output_file
from ..methods.classifiers.perceptron import Perceptron
from ..methods.features.points import Points, check_features
from ..methods.model_file import SHIPPED_MODELS, nested, part
from .features import Candidates, StrokeContext
from .fine_features import fine_candidates
from .memory import CaseMemory
from .strokes import RegionEdit, Strokes

SHIPPED_CORRECTOR = SHIPPED_MODELS / "corrections.npz"

_PASSABLE = 0.25
"""A correction does not spread across voxels whose probability of sharing the mistake is lower."""
_CUT_TO_TAKE = 0.55
_CUTS_TO_ADD = (0.33, 0.47)
_UNPAINTED = 0.13
"""How much surer a correction must be to give a tissue that was not painted, or to take one not painted over."""
_INNER_SHARE, _INNER_FLOOR = 0.5, 0.03  # of the outer region's probability, and beyond that
_LEAST_SHARE = 0.5  # of the voxels that a stroke contradicts, for it to take from a region
_FRAGMENT_MM3 = 50
_SMALLEST_NEW_REGION_MM3 = 500


@dataclass(frozen=True, eq=False)
class Corrector:
    """`classifiers`, by voxel size in mm, give each voxel's probability of sharing a stroke's mistake."""

    classifiers: Mapping[int, Perceptron]

    def corrected(
        self, memory: CaseMemory, tissues: np.ndarray, strokes: Strokes, regions: tuple[Region, ...] = ALL_REGIONS
    ) -> np.ndarray:
        """`tissues` with the strokes applied. New tissue that no stroke names is divided only into `regions`."""
        tissues = tissues.copy()
        for stroke in strokes.connected():
            edits = list(strokes.edits(stroke, tissues))
            spared = self.spared(edits)
            edits = [edit for edit in edits if edit.adds or edit.region not in spared]
            mistakes = [self.mistake(memory, tissues, edit) for edit in edits]
            for edit, mistake in zip(edits, mistakes, strict=True):
                if mistake:
                    _move(tissues, mistake, edit, memory=memory, regions=regions, keeps_core=Region.CORE in spared)
            tissues[*strokes.places[stroke].T] = strokes.wanted[stroke]
        tissues[*strokes.places.T] = strokes.wanted
        return tissues

    def spared(self, edits: list[RegionEdit]) -> tuple[Region, ...]:
        """
        The inner regions that a stroke with these edits misses or only grazes, outermost first.

        It is not carried into them: a few voxels at their edge would pass for a sample of all their tissue.
        """
        least = _LEAST_SHARE * max((edit.share for edit in edits), default=0)
        deepest = max((edit.depth for edit in edits if not edit.adds and edit.share >= least), default=-1)
        return ALL_REGIONS[deepest + 1 :]

    def mistake(self, memory: CaseMemory, tissues: np.ndarray, edit: RegionEdit) -> Points | None:
        """The voxels that should change sides."""
        context = StrokeContext(memory, tissues, edit)
        coarse = context.candidates()
        if coarse is None:
            return None
        probabilities = np.zeros(context.wrong.shape, np.float32)
        probabilities.reshape(-1)[coarse.points.indices] = self.probabilities(coarse)
        fine = fine_candidates(context, coarse, _within_reach(probabilities, context.seeds))
        if fine is None:
            return None
        probabilities = self.probabilities(fine)
        mistake = fine.points[probabilities > _cut(fine, probabilities)]
        return mistake if edit.adds else _with_fragments(mistake, edit.region.mask(tissues[mistake.box]))

    def probabilities(self, candidates: Candidates) -> np.ndarray:
        classifier = self.classifiers[candidates.voxel_mm]
        check_features(candidates.features, classifier.inputs)
        return sigmoid(classifier.logits(candidates.features, len(candidates.points))[0])

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        arrays: dict[str, np.ndarray] = {}
        for voxel_mm, classifier in self.classifiers.items():
            arrays |= nested(f"{voxel_mm} mm", classifier.to_arrays())
        with output_file(path, overwrite=overwrite) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path = SHIPPED_CORRECTOR) -> "Corrector":
        with np.load(path) as file:
            arrays = dict(file)
        return cls({voxel_mm: Perceptron.from_arrays(part(arrays, f"{voxel_mm} mm")) for voxel_mm in (2, 1)})


def _within_reach(probabilities: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The probabilities in and beside the passable voxels that are connected to the seeds, and 0 elsewhere."""
    probabilities[*seeds.T] = np.maximum(probabilities[*seeds.T], _CUT_TO_TAKE)
    parts, _ = label_components(probabilities > _PASSABLE)
    return probabilities * (cube_mean(np.isin(parts, parts[*seeds.T]), 3) > 0)


def _cut(candidates: Candidates, probabilities: np.ndarray) -> np.ndarray | float:
    """A voxel raises a region's expected Dice if its probability of belonging there is over half of that Dice."""
    edit, cut = candidates.edit, _CUT_TO_TAKE
    if edit.adds:
        twice_found = 2 * int(np.count_nonzero(edit.region.mask(candidates.tissues)))
        lowest, highest = _CUTS_TO_ADD
        cut = max(lowest, highest * twice_found / (twice_found + float(probabilities.sum())))
    if edit.outcome is not edit.tissue:
        return cut + _UNPAINTED
    if not edit.adds:
        for inner in ALL_REGIONS[edit.depth + 1 :]:
            if not inner.mask(candidates.tissues[*edit.seeds.T]).any():
                return cut + _UNPAINTED * np.asarray(candidates.features[f"in {inner}"])
    return cut


def _with_fragments(removed: Points, region: np.ndarray) -> Points:
    """Also the fragments that would break off the region, which covers the points' box."""
    gone = np.zeros_like(region)
    gone.reshape(-1)[removed.indices] = True
    left = Points.of(region & ~gone)
    parts = left.pick(label_components(region & ~gone)[0])
    broken_off = np.isin(parts, parts[left.pick(cube_mean(gone, 3)) > 0])
    fragments = left[broken_off & (np.bincount(parts)[parts] <= _FRAGMENT_MM3)]
    return Points(removed.box, np.concatenate([removed.indices, fragments.indices]))


def _move(
    tissues: np.ndarray,
    mistake: Points,
    edit: RegionEdit,
    *,
    memory: CaseMemory,
    regions: tuple[Region, ...],
    keeps_core: bool,
) -> None:
    """
    Put voxels into the edit's region or take them out, unless the same stroke has done so already.

    Parameters
    ----------
    tissues
        The labels on the working grid. They are changed in place.
    mistake, edit
        The voxels that share a stroke's mistake, and what the stroke does to their region.
    memory
        Its probabilities divide added voxels into the inner regions.
    regions
        The regions that added voxels may get.
    keeps_core
        Whether the core stays when voxels are taken out of a region around it.
    """
    voxels = mistake.coordinates()
    labels = tissues[voxels]
    probabilities = memory.probabilities_at(voxels)
    moving = edit.region.mask(labels) != edit.adds
    if keeps_core and not edit.adds:
        moving &= ~Region.CORE.mask(labels)
    labels[moving] = edit.outcome

    if edit.adds:
        for depth in range(edit.depth + 1, len(regions)):
            inner = ALL_REGIONS[depth]
            # The stroke has settled the outer region, so what counts is the inner one's probability given that.
            moving &= probabilities[depth] > _INNER_SHARE * probabilities[depth - 1] + _INNER_FLOOR
            # As in segmenting, a few voxels are no ground for giving a tumour a tissue that it lacks.
            if np.count_nonzero(moving) < _SMALLEST_NEW_REGION_MM3 and not inner.mask(tissues).any():
                break
            labels[moving] = OUTERMOST_TISSUE[inner]
    tissues[voxels] = labels
