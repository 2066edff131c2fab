"""A segmentation and strokes in, the corrected segmentation out, on the user's own grid."""

from collections.abc import Mapping
from dataclasses import replace
from typing import overload

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, CAVITY_LABEL, NOT_TUMOUR, Region, Tissue
from ..core.provenance import CORRECTED, Fingerprint
from ..core.segmentation import CAVITY, Segmentation, UserSegment
from ..core.separable import blur
from ..core.study import Study
from ..core.volume import Volume
from ..measure.grids import in_order_of, in_space_of
from ..methods.cavity import on_grid_of, painted_cavity
from ..preprocess.grid import Grid, resample
from ..preprocess.restore import footprint, resample_tissues, restore_tissues
from .corrector import Corrector
from .memory import CaseMemory
from .strokes import Strokes, as_tissues, check_strokes, painted_voxels

_LEAST_IN_BRAIN = 0.25
_TOUCHED = 1e-3  # of a user's voxel


@overload
def refine(
    case: Study | CaseMemory, segmentation: Segmentation, strokes: Volume, corrector: Corrector | None = None
) -> Segmentation: ...
@overload
def refine(
    case: Study | CaseMemory, segmentation: Volume, strokes: Volume, corrector: Corrector | None = None
) -> Volume: ...
def refine(
    case: Study | CaseMemory, segmentation: Segmentation | Volume, strokes: Volume, corrector: Corrector | None = None
) -> Segmentation | Volume:
    """
    Correct a segmentation: every stroke is obeyed, and carried through the connected mistake that it lies in.

    Parameters
    ----------
    case
        The scans. For more than one update give `CaseMemory.of(study)`, which spares preparing them each time.
    segmentation
        A result of `segment`, or a volume of its default labels from any source. The same kind is returned.
        If it carries probabilities, the scans are not segmented again.
    strokes
        On the segmentation's grid: 0 for untouched, the default labels, 4 for a resection cavity, and 255 for "not
        tumour". A stroke that the segmentation already agrees with changes nothing, but holds other strokes back.
    corrector
        In place of the shipped one.

    Raises
    ------
    InputError
        If the labels or the strokes hold other values, or do not lie on each other and on the scans.
    """
    if isinstance(segmentation, Segmentation):
        check_strokes(strokes, segmentation.regions)
        painted = in_order_of(strokes, segmentation.tissues)
        memory = _memory(case, segmentation.tissues, segmentation.probabilities)
        of_tumour = replace(segmentation.tissues, array=np.where(painted == CAVITY_LABEL, 0, painted))
        tissues = _refined(memory, segmentation.tissues, of_tumour, segmentation.regions, corrector=corrector)
        segments = _with_segments(memory, segmentation, tissues, painted)
        refined = replace(segmentation, tissues=tissues, user_segments=segments, probabilities={})
        if segmentation.provenance.made is None:  # labels without a record now count as a person's
            refined = refined.with_provenance(method=CORRECTED).as_made()
        return replace(refined, places=refined.open_places).with_provenance(refined=Fingerprint.of(tissues))
    check_strokes(strokes, ALL_REGIONS)
    if (strokes.array == CAVITY_LABEL).any():
        raise InputError(f"{strokes.name} holds 4, a cavity, which only a Segmentation can take: see read_labels.")
    values = np.unique(segmentation.array[segmentation.array != 0])
    if foreign := set(values.tolist()) - set(Tissue):
        raise InputError(f"{segmentation.name} holds the value {min(foreign):g}, which is no tumour label.")
    regions = (Region.WHOLE,) if values.tolist() == [Tissue.EDEMA] else ALL_REGIONS
    return _refined(case, segmentation, strokes, regions, corrector=corrector)


def _memory(case: Study | CaseMemory, tissues: Volume, probabilities: Mapping[Region, Volume]) -> CaseMemory:
    if isinstance(case, CaseMemory):
        return case
    return CaseMemory.of(in_space_of(tissues, case), probabilities=probabilities)


def _with_segments(
    memory: CaseMemory, before: Segmentation, tissues: Volume, painted: np.ndarray
) -> tuple[UserSegment, ...]:
    """The user's segments after the strokes. The corrected `tissues` are changed, so that tumour keeps out of them."""
    is_tumour_stroke = (painted != 0) & (painted != NOT_TUMOUR) & (painted != CAVITY_LABEL)
    for own in before.user_segments:
        if not is_tumour_stroke[own.box][own.voxels].any():
            tissues.array[own.box][own.voxels & (before.tissues.array[own.box] == 0)] = Tissue.HEALTHY
    seeds, old = painted == CAVITY_LABEL, before.cavity
    if not old and not seeds.any():
        return before.user_segments
    earlier = old.mask(painted.shape) if old else np.zeros_like(seeds)
    cavity = earlier & ~((tissues.array != 0) & (before.tissues.array == 0))
    if len(places := Strokes.of((seeds & ~earlier).view(np.uint8), tissues, memory.grid).places):
        barred = np.zeros_like(memory.brain.mask)
        barred[*Strokes.of(np.where(seeds, 0, painted), tissues, memory.grid).places.T] = True
        grown = painted_cavity(memory.brain, places, blur(barred, 2) > 0.01)
        cavity |= on_grid_of(tissues, grown, memory.grid) & (tissues.array != Tissue.ENHANCING)
    cavity = np.where(painted != 0, seeds, cavity)
    if np.array_equal(cavity, earlier):
        return before.user_segments
    tissues.array[cavity] = Tissue.HEALTHY
    others = (own for own in before.user_segments if own is not old)
    return UserSegment.of(old.name if old else CAVITY, cavity, old.colour if old else None), *others


def _refined(
    case: Study | CaseMemory,
    tissues: Volume,
    strokes: Volume,
    regions: tuple[Region, ...],
    *,
    corrector: Corrector | None,
) -> Volume:
    """Tissues that no stroke names are given only within `regions`."""
    painted = in_order_of(strokes, tissues)
    memory = _memory(case, tissues, {})
    tissues = replace(tissues, array=tissues.array.astype(np.uint8))
    working = Volume(memory.brain.mask, memory.grid.ijk_to_ras)
    before = restore_tissues(tissues.array, Grid.of(tissues), working).array
    in_brain_mm3 = np.count_nonzero((before != 0) & memory.brain.mask)
    if in_brain_mm3 < _LEAST_IN_BRAIN * np.count_nonzero(tissues.array) * tissues.voxel_mm3 - 1000:
        raise InputError(f"The labels in {tissues.name} do not lie within the brain of the scans.")
    after = (corrector or Corrector.load()).corrected(
        memory, before, Strokes.of(painted, tissues, memory.grid), regions
    )
    if Region.WHOLE not in regions:  # what leaves the outermost region that the result tells is not labelled at all
        after *= regions[0].mask(after)
    _carry_back(before, after, memory.grid, tissues)
    at = painted_voxels(painted)
    tissues.array[at] = as_tissues(painted[at])
    return tissues


def _carry_back(before: np.ndarray, after: np.ndarray, grid: Grid, tissues: Volume) -> None:
    """Only what changed goes back to the user's grid, so that resampling leaves no trace anywhere else."""
    if not (box := boxes.around(before != after)):
        return
    box = boxes.grown(box, 8, before.shape)
    source = grid.cropped(box)
    place, target = footprint(source, tissues)
    touched = resample(before[box] != after[box], source, target) > _TOUCHED
    np.copyto(tissues.array[place], resample_tissues(after[box], source, target), where=touched)
