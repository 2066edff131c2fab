"""
From a study to a `Brain`. Every study takes the same steps, and scans that are straight and aligned are not moved.

Registration and brain extraction give the scans one space and one outline. They are then put on a straight 1 mm grid,
freed of their bias fields and brought to one intensity scale.
"""

from collections.abc import Mapping

import numpy as np

from ..core import separable
from ..core.brain import Brain
from ..core.sequences import ALL_SEQUENCES, MriSequence
from ..core.study import Study
from ..core.threads import in_threads
from ..core.volume import Volume
from . import input_checks
from .alignment import Aligned, align
from .bias_field import correct_bias_field
from .foreground import Foreground, find_foreground, without_gaps
from .grid import Grid, resample, values_at, working_grid
from .normalisation import intensity_scale, interior_points, local_means, normalised, without_excess_fluid
from .prepared import Prepared
from .template import GRID, Template
from .template_registration import rigid

# For the sideways axis, and for the two that a nod turns. Atlases leave stripped brains up to twice as askew.
_HARMLESS_DEGREES, _HARMLESS_IF_STRIPPED = (3, 15, 15), (6, 20, 20)
_SIZEABLE_GAP = 0.03  # of the brain; thick slices often stop a little short of its ends
_FIELD = Grid((120, 130, 110), np.array([[-2.0, 0, 0, 109], [0, -2, 0, 129], [0, 0, 2, -119], [0, 0, 0, 1]]))
"""Larger than any brain at the origin."""


def prepare(study: Study, template: Template | None = None) -> Prepared:
    """
    Register the scans, extract the brain, straighten it and normalise it, as far as the study needs it.

    Raises
    ------
    InputError
        If a scan is no MRI of a head, or the scans or the brain mask do not belong together.
    """
    names = {sequence: f"the {sequence.display_name} ({study.scans[sequence].name})" for sequence in study.sequences}

    def checked_foreground(sequence: MriSequence) -> Foreground:
        foreground = find_foreground(study.scans[sequence])
        input_checks.check_scan(foreground, sequence, names[sequence])
        return foreground

    order = [sequence for sequence in study.preference if sequence in study.scans]
    foregrounds = dict(zip(order, in_threads(checked_foreground, order), strict=True))
    template = template or Template.load()
    aligned = align(foregrounds, study.brain_mask, names, template)
    grid, degrees = _straight_grid(aligned)
    images, mask, gaps, unseen = _on_grid(aligned, grid)
    to_template = np.linalg.inv(aligned.to_ras) @ grid.ijk_to_ras
    brain = _normalised(images, mask, template=template, to_template=to_template, names=names)
    input_checks.check_distinct(brain, names)
    steps = list(aligned.steps)
    if unseen > _SIZEABLE_GAP:
        steps.append(f"About {unseen:.0%} of the whole brain lies beyond every scan, and was not examined.")
    if degrees:
        steps.append(f"The head was straightened by {degrees:.0f} degrees.")
    steps.append("The bias fields were corrected.")
    return Prepared(brain, grid, tuple(steps), aligned.transforms, gaps)


def _straight_grid(aligned: Aligned) -> tuple[Grid, float]:
    """
    The working grid, and the degrees by which it is turned against the reference.

    It lies along the brain's own axes, or along the reference's if those are near, which spares an interpolation.
    """
    reference, outline, frame = next(iter(aligned.images.values())), aligned.outline, rigid(aligned.to_ras)
    own = reference.ijk_to_ras.copy()
    own[:3, 3] -= own[:3, :3].sum(axis=1) / 2
    own[:3, :3] *= (-1, -1, 1) / reference.spacing[::-1]
    cosines = (own[:3, :3] * frame[:3, :3]).sum(axis=0)
    degrees = float(np.degrees(np.arccos(np.clip((cosines.sum() - 1) / 2, -1, 1))))
    if (cosines > np.cos(np.radians(_HARMLESS_DEGREES if aligned.coverages else _HARMLESS_IF_STRIPPED))).all():
        if not aligned.coverages:
            return Grid.of(reference), 0
        own[:3, 3] += own[:3, :3] @ np.rint(np.linalg.solve(own, frame)[:3, 3])
        frame, degrees = own, 0
    inside = resample(outline.array, Grid.of(outline), Grid(_FIELD.shape, frame @ _FIELD.ijk_to_ras)) > 0.1
    grid = working_grid(Volume(inside, _FIELD.ijk_to_ras), inside)
    return Grid(grid.shape, frame @ grid.ijk_to_ras), degrees


def _on_grid(
    aligned: Aligned, grid: Grid
) -> tuple[dict[MriSequence, np.ndarray], np.ndarray, dict[MriSequence, np.ndarray], float]:
    """The images, NaN where they miss the brain; the brain as far as any shows it; their gaps; and the share unseen."""
    outline = aligned.outline
    sequences = [sequence for sequence in ALL_SEQUENCES if sequence in aligned.images]
    if not aligned.coverages:
        images = {sequence: aligned.images[sequence].array for sequence in sequences}
        if grid.ijk_to_ras is outline.ijk_to_ras:
            return images, outline.array, {}, 0
        shares = resample(outline.array, Grid.of(outline), grid)

        def turned(image: np.ndarray) -> np.ndarray:
            """Without mixing the background into the brain's surface."""
            return resample(np.where(outline.array, image, 0), Grid.of(outline), grid) / shares.clip(0.5)

        return dict(zip(images, in_threads(turned, images.values()), strict=True)), shares > 0.5, {}, 0

    def inside(volume: Volume) -> np.ndarray:
        if volume.spacing.min() < 1.5:
            return resample(volume.array, Grid.of(volume), grid) > 0.5
        return separable.enlarge(resample(volume.array, Grid.of(volume), grid.halved()), 2) > 0.5

    def resampled(sequence: MriSequence) -> tuple[np.ndarray, np.ndarray]:
        scan = aligned.images[sequence]
        return resample(scan.array, Grid.of(scan), grid), inside(aligned.coverages[sequence])

    brain = inside(outline)
    pairs = dict(zip(sequences, in_threads(resampled, sequences), strict=True))
    mask = brain & np.logical_or.reduce([seen for _, seen in pairs.values()])
    images, gaps = {}, {}
    for sequence, (image, seen) in pairs.items():
        gap = mask & ~seen
        image[gap] = np.nan
        images[sequence] = image
        if np.count_nonzero(gap) > _SIZEABLE_GAP * np.count_nonzero(mask):
            gaps[sequence] = gap
    return images, mask, gaps, 1 - np.count_nonzero(mask) / np.count_nonzero(brain)


def _normalised(
    images: Mapping[MriSequence, np.ndarray],
    mask: np.ndarray,
    *,
    template: Template,
    to_template: np.ndarray,
    names: input_checks.Names,
) -> Brain:
    """
    Correct the images' bias fields, and bring them to the common scale.

    Parameters
    ----------
    images, mask
        The scans and the brain on the working grid. NaN is missing. The images are overwritten.
    template, to_template
        The average brain, and the 4 x 4 matrix from the working grid's (i, j, k) to its RAS.
    names
        What a refusal calls each scan.
    """
    interior = interior_points(mask)
    ijk = np.array(np.unravel_index(interior, mask.shape), np.float32)[::-1]

    def scaled(sequence: MriSequence) -> np.ndarray:
        values = local_means(images[sequence], interior)
        chosen = np.flatnonzero(~np.isnan(values))
        intensity_scale(values[chosen], names[sequence])  # refuses a scan without contrast
        chosen = chosen[without_excess_fluid(values[chosen], sequence)]

        average = Volume(template.images[sequence], GRID.ijk_to_ras)
        expected = np.nan_to_num(values_at(average, ijk[:, chosen], to_template, linear=False))
        image, values = correct_bias_field(
            images[sequence], sequence, points=interior[chosen], values=values[chosen], expected=expected
        )
        centre, spread = intensity_scale(values, names[sequence])
        return normalised(without_gaps(image, mask, centre), mask, centre, spread)

    return Brain(dict(zip(images, in_threads(scaled, images), strict=True)), mask)
