"""Bringing the scans of a study into one space, and outlining the brain in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.sequences import MriSequence, in_words
from ..core.threads import in_threads
from ..core.volume import Volume
from .brain_extraction import extract_brain
from .foreground import Foreground, common_outline, find_foreground, remove_dim_rim, with_holes_filled
from .grid import Grid, resample
from .input_checks import Names
from .registration import SAME_HEAD, RegistrationTarget
from .scan import HeadScan, blurred, standard
from .template import Template
from .template_registration import refit_template, register_template, register_to_outline

HeadScans = Mapping[MriSequence, HeadScan]

LEFT_ALONE = "The scans were already aligned and free of skull."

_WHOLE_SIDE_MM = 120
_MASK_LITRES = (0.3, 2.6)
_LEAST_SHOWN, _MOST_IN_AIR = 0.25, 0.02
_LEAST_MASK_ON_BRAIN = 0.7  # of a mask that is wider than the stripped scans


@dataclass(frozen=True, eq=False)
class Aligned:
    """
    A study in the RAS of its reference scan.

    Attributes
    ----------
    images, coverages
        Each scan on a grid of its own, with the reference first, and where it has data. Scans that were
        aligned and stripped already have no `coverages`, and lie on the working grid of their `outline`.
    outline
        Over one half in the brain.
    to_ras
        The template transform.
    steps, transforms
        As in `Prepared`.
    """

    images: Mapping[MriSequence, Volume]
    coverages: Mapping[MriSequence, Volume]
    outline: Volume
    to_ras: np.ndarray
    steps: tuple[str, ...] = ()
    transforms: Mapping[MriSequence, np.ndarray] = field(default_factory=dict)


def align(
    foregrounds: Mapping[MriSequence, Foreground], brain_mask: Volume | None, names: Names, template: Template
) -> Aligned:
    """The first of the `foregrounds` is the reference, which does not move. `brain_mask` is the user's own."""
    own_mask = _checked_mask(brain_mask) if brain_mask else None
    return _as_given(foregrounds, own_mask, template) or _registered(foregrounds, own_mask, names, template)


def _as_given(
    foregrounds: Mapping[MriSequence, Foreground], own_mask: Volume | None, template: Template
) -> Aligned | None:
    """Stripped scans with one outline, on the reference's working grid. None if they need more than that."""
    reference = next(iter(foregrounds.values()))
    if not reference.is_stripped_brain:
        return None
    grid = reference.working_grid
    if (mask := common_outline(list(foregrounds.values()), grid)) is None:
        return None
    to_ras = register_to_outline(Volume(mask, grid.ijk_to_ras), template, grid.ijk_to_ras[:3, :3] * (-1, -1, 1))
    if to_ras is None:
        return None
    images = list(in_threads(lambda each: _on_grid(each.scan, grid), foregrounds.values()))
    remove_dim_rim(images, list(foregrounds.values()), mask)
    steps = [LEFT_ALONE]
    if own_mask is not None:
        mask &= resample(own_mask.array, Grid.of(own_mask), grid) > 0.5
        if np.count_nonzero(mask) < _LEAST_MASK_ON_BRAIN * own_mask.array.sum() * own_mask.voxel_mm3:
            return None
        steps.append(f"The brain ({np.count_nonzero(mask) / 1000:.0f} mL) was taken from {own_mask.name}.")
    volumes = {each: Volume(image, grid.ijk_to_ras) for each, image in zip(foregrounds, images, strict=True)}
    return Aligned(volumes, {}, Volume(mask, grid.ijk_to_ras), to_ras, tuple(steps))


def _on_grid(scan: Volume, grid: Grid) -> np.ndarray:
    """The scan's values, and NaN where it has none."""
    source, values = Grid.of(scan), scan.array
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return resample(values, source, grid)
    image, known = resample(np.where(finite, values, 0), source, grid), resample(finite, source, grid)
    return np.divide(image, known, out=np.full_like(image, np.nan), where=known > 0.25)


def _registered(
    foregrounds: Mapping[MriSequence, Foreground], own_mask: Volume | None, names: Names, template: Template
) -> Aligned:
    """Register the scans to the first, and outline the brain: by the own mask, a stripped scan, or extraction."""
    found = in_threads(lambda sequence: HeadScan.of(foregrounds[sequence], names[sequence]), foregrounds)
    scans = dict(zip(foregrounds, found, strict=True))
    reference = next(iter(scans))
    anchor, to_ras = _anchor(scans if own_mask is None else {reference: _within(scans[reference], own_mask)}, template)
    transforms, steps = {}, []
    if len(scans) > 1:
        target = RegistrationTarget(scans[anchor], template, to_ras)
        to_anchor = _transforms(scans, anchor, target)
        back = np.linalg.inv(to_anchor[reference])
        transforms = {each: back @ to for each, to in to_anchor.items() if not np.allclose(to, to_anchor[reference])}
        scans = {each: scan.moved(transforms.get(each, np.eye(4))) for each, scan in scans.items()}
        to_ras = back @ to_ras
        steps = [
            f"The {each.display_name} was registered to the {reference.display_name} ({target.distance(to):.1f} mm)."
            for each, to in transforms.items()
        ]
    if own_mask is not None:
        outline, source = own_mask, f"taken from {own_mask.name}"
    elif stripped := [sequence for sequence, scan in scans.items() if scan.is_stripped_brain]:
        finest = min(stripped, key=lambda sequence: scans[sequence].image.spacing.max() // 1)
        outline, source = scans[finest].coverage, f"taken from the {finest.display_name}, which has no skull"
    else:
        to_ras = refit_template(list(scans.values()), template, to_ras) if len(scans) > 1 else to_ras
        outline, source = extract_brain(scans, template, to_ras), f"extracted from the {in_words(scans)}"
    steps.append(f"The brain ({np.count_nonzero(outline.array > 0.5) * outline.voxel_mm3 / 1000:.0f} mL) was {source}.")
    images = {each: scan.image for each, scan in scans.items()}
    coverages = {each: scan.coverage for each, scan in scans.items()}
    return Aligned(images, coverages, outline, to_ras, tuple(steps), transforms)


def _checked_mask(mask: Volume) -> Volume:
    """The user's brain mask as shares from 0 to 1, cut to the brain, in voxels of a bounded number."""
    inside = (mask.array > 0) | (mask.array < 0)
    litres = np.count_nonzero(inside) * mask.voxel_mm3 / 1e6
    box = boxes.around(inside)
    if box is None or not _MASK_LITRES[0] < litres < _MASK_LITRES[1]:
        raise InputError(f"The brain mask {mask.name} holds {litres:.2f} litres, which is not the size of a brain.")
    box = boxes.grown(box, 2, inside.shape)
    return standard(Volume(inside[box], Grid.of(mask).cropped(box).ijk_to_ras, mask.name))


def _within(scan: HeadScan, mask: Volume) -> HeadScan:
    """The scan at 2 mm, stripped by the mask."""
    coarse = scan.coarse
    shares = replace(coarse, array=resample(mask.array, Grid.of(mask), Grid.of(coarse)))
    inside, head = shares.array > 0.5, with_holes_filled(coarse.array > 0.25)
    deep = blurred(shares, 5).array > 0.95
    shown = np.count_nonzero(inside & head) * coarse.voxel_mm3 / (mask.array.sum() * mask.voxel_mm3)
    if shown < _LEAST_SHOWN or np.count_nonzero(deep & ~head) > _MOST_IN_AIR * deep.sum():
        raise InputError(f"The brain mask {mask.name} does not lie on {scan.name}.")
    stripped = replace(coarse, array=np.where(inside, coarse.array, np.float32(np.nan)))
    return HeadScan.of(find_foreground(stripped), f"{scan.name} within the mask {mask.name}")


def _anchor(scans: HeadScans, template: Template) -> tuple[MriSequence, np.ndarray]:
    """The scan to register the others to, and its template transform: the most complete head, then the finest."""

    def rank(sequence: MriSequence) -> tuple[float, float]:
        image = scans[sequence].image
        return max(_WHOLE_SIDE_MM - (image.spacing * image.array.shape).min(), 0), max(image.spacing.max(), 2) // 1

    faint = {}
    for sequence in sorted(scans, key=rank):
        if fit := register_template(scans[sequence], template):
            if not fit.is_faint:
                return sequence, fit.to_ras
            faint[sequence] = fit
    if faint:
        best = min(faint, key=lambda sequence: faint[sequence].cost)
        return best, faint[best].to_ras
    names = " or ".join(scan.name for scan in scans.values())
    raise InputError(f"No brain can be found in {names}: it is not an MRI of a head, or shows too little of one.")


def _transforms(scans: HeadScans, anchor: MriSequence, target: RegistrationTarget) -> dict[MriSequence, np.ndarray]:
    """The rigid transform of each scan to the anchor, if they all show one head."""
    others = [sequence for sequence in scans if sequence is not anchor]
    found, agreements = zip(*in_threads(lambda sequence: target.register(scans[sequence]), others), strict=True)
    transforms = {anchor: np.eye(4), **dict(zip(others, found, strict=True))}
    if min(agreements) >= SAME_HEAD:
        return transforms
    # One pair can agree poorly by chance. But however the scans are split in two, the groups must agree on average.
    details = {each: target.detail(scans[each], transform) for each, transform in transforms.items()}
    pairs = {(first, second): details[first].agreement(details[second]) for first, second in combinations(details, 2)}
    for size in range(1, len(details) // 2 + 1):
        for group in combinations(reversed(list(details)), size):
            across = [pair for pair in pairs if (pair[0] in group) != (pair[1] in group)]
            known = [pairs[pair] for pair in across if not np.isnan(pairs[pair])]
            if not known or np.mean(known) < SAME_HEAD:
                raise InputError(
                    f"It is not possible to register {' with '.join(scans[each].name for each in across[0])}: "
                    "they do not show the same brain, or share too little of it."
                )
    return transforms
