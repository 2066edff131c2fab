"""Preparing scans as the scanner gave them: registration, bias field, brain extraction and straightening."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence, in_words
from ..core.threads import in_threads
from ..core.volume import Volume
from . import input_checks
from .bias_field import correct_bias_field
from .brain_extraction import checked_mask, extract_brain, within_mask
from .foreground import Foreground
from .grid import Grid, resample, working_grid
from .normalisation import on_common_scale
from .prepared import Prepared
from .registration import SAME_HEAD, Detail, RegistrationTarget
from .scan import HeadScan
from .template import Template
from .template_registration import TemplateFit, refit_template, register_template, rigid

HeadScans = Mapping[MriSequence, HeadScan]

_WHOLE_SIDE_MM = 120
_SIZEABLE_GAP = 0.03  # of the brain; thick slices often stop a little short of its ends
_FIELD = Grid((120, 130, 110), np.array([[-2.0, 0, 0, 109], [0, -2, 0, 129], [0, 0, 2, -119], [0, 0, 0, 1]]))
"""Larger than any brain at the origin."""

_HARMLESS_DEGREES = np.array([3, 15, 15])  # for the sideways axis, and for the two that a nod turns


def prepare_raw(
    foregrounds: Mapping[MriSequence, Foreground],
    own_mask: Volume | None,
    names: input_checks.Names,
    template: Template,
) -> Prepared:
    """The first of the `foregrounds` is the reference, which does not move."""
    found = in_threads(lambda sequence: HeadScan.of(foregrounds[sequence], names[sequence]), foregrounds)
    scans = dict(zip(foregrounds, found, strict=True))
    reference = next(iter(scans))
    if own_mask is None:
        anchor, fit = _anchor(scans, template)
    else:
        own_mask = checked_mask(own_mask)
        anchor, fit = _anchor({reference: within_mask(scans[reference], own_mask)}, template)
    target = RegistrationTarget(scans[anchor], template, fit.to_ras)
    to_anchor = _transforms(scans, anchor, target)
    back = np.linalg.inv(to_anchor[reference])
    transforms = {
        each: back @ transform
        for each, transform in to_anchor.items()
        if not np.allclose(transform, to_anchor[reference])
    }
    to_ras = back @ fit.to_ras
    moved = {each: scan.moved(transforms.get(each, np.eye(4))) for each, scan in scans.items()}
    if len(moved) > 1 and own_mask is None:
        to_ras = refit_template(list(moved.values()), template, to_ras)
    corrected = dict(
        zip(moved, in_threads(lambda each: correct_bias_field(moved[each], each, template, to_ras), moved), strict=True)
    )
    outline, source = _outline(corrected, own_mask, template, to_ras)
    grid = straight_grid(outline, to_ras, corrected[reference].image)
    inside = resample(outline.array, Grid.of(outline), grid) > 0.5
    images, mask, gaps = _on_grid(corrected, inside, grid)
    steps = [
        *(
            f"The {each.display_name} was registered to the {reference.display_name} ({target.distance(to):.1f} mm)."
            for each, to in transforms.items()
        ),
        f"The brain ({np.count_nonzero(mask) / 1000:.0f} ml) was {source}.",
    ]
    if (unseen := 1 - np.count_nonzero(mask) / np.count_nonzero(inside)) > _SIZEABLE_GAP:
        steps.append(f"About {unseen:.0%} of the whole brain lies beyond every scan, and was not examined.")
    if (tilt := tilt_degrees(grid, corrected[reference].image)) > 1:
        steps.append(f"The head was straightened by {tilt:.0f} degrees.")
    steps.append("The scans were corrected for their bias fields and resampled to 1 mm.")
    return Prepared(on_common_scale(images, mask, names), grid, tuple(steps), transforms, gaps)


def _anchor(scans: HeadScans, template: Template) -> tuple[MriSequence, TemplateFit]:
    """The scan to register the others to: of those that plainly show a head, the most complete, then the finest."""

    def rank(sequence: MriSequence) -> tuple[float, float]:
        image = scans[sequence].image
        return max(_WHOLE_SIDE_MM - (image.spacing * image.array.shape).min(), 0), max(image.spacing.max(), 2) // 1

    for sequence in sorted(scans, key=rank):
        if fit := register_template(scans[sequence], template):
            return sequence, fit
    names = " or ".join(scan.name for scan in scans.values())
    raise InputError(f"No brain can be found in {names}: it is not an MRI of a head, or shows too little of one.")


def _transforms(scans: HeadScans, anchor: MriSequence, target: RegistrationTarget) -> dict[MriSequence, np.ndarray]:
    """The rigid transform of each scan to the anchor."""
    others = [sequence for sequence in scans if sequence is not anchor]
    found = in_threads(lambda sequence: target.register(scans[sequence])[0], others)
    transforms = {anchor: np.eye(4), **dict(zip(others, found, strict=True))}
    _check_one_head({scans[each].name: target.detail(scans[each].moved(to)) for each, to in transforms.items()})
    return transforms


def _check_one_head(details: Mapping[str, Detail]) -> None:
    """However the scans are split in two, the groups must agree. Averages tell more surely than any one pair."""
    agreements = {}
    for first, second in combinations(details, 2):
        if details[first].is_same_image(details[second]):
            raise input_checks.same_image_error(first, second)
        agreements[first, second] = details[first].agreement(details[second])
    for size in range(1, len(details) // 2 + 1):
        for group in combinations(reversed(list(details)), size):
            across = [pair for pair in agreements if (pair[0] in group) != (pair[1] in group)]
            known = [agreements[pair] for pair in across if not np.isnan(agreements[pair])]
            if not known or np.mean(known) < SAME_HEAD:
                raise InputError(
                    f"It is not possible to register {' with '.join(across[0])}: "
                    "they do not show the same brain, or share too little of it."
                )


def _outline(scans: HeadScans, own_mask: Volume | None, template: Template, to_ras: np.ndarray) -> tuple[Volume, str]:
    """A volume that is over one half in the brain, and the words for where it came from."""
    if own_mask is not None:
        return own_mask, f"taken from {own_mask.name}"
    if stripped := [sequence for sequence, scan in scans.items() if scan.is_whole_brain]:
        finest = min(stripped, key=lambda sequence: scans[sequence].image.spacing.max() // 1)
        return scans[finest].outline, f"taken from the {finest.display_name}, which has no skull"
    return extract_brain(scans, template, to_ras), f"extracted from the {in_words(scans)}"


def _on_grid(
    scans: HeadScans, inside: np.ndarray, grid: Grid
) -> tuple[dict[MriSequence, np.ndarray], np.ndarray, dict[MriSequence, np.ndarray]]:
    """The images, with NaN where they miss the brain; the brain as far as any of them shows it; and their gaps."""

    def resampled(sequence: MriSequence) -> tuple[np.ndarray, np.ndarray]:
        scan = scans[sequence]
        source = Grid.of(scan.image)
        return resample(scan.image.array, source, grid), resample(scan.outline.array, source, grid) > 0.5

    sequences = [sequence for sequence in ALL_SEQUENCES if sequence in scans]
    pairs = dict(zip(sequences, in_threads(resampled, sequences), strict=True))
    mask = inside & np.logical_or.reduce([seen for _, seen in pairs.values()])
    images, gaps = {}, {}
    for sequence, (image, seen) in pairs.items():
        gap = mask & ~seen
        image[gap] = np.nan
        images[sequence] = image
        if np.count_nonzero(gap) > _SIZEABLE_GAP * np.count_nonzero(mask):
            gaps[sequence] = gap
    return images, mask, gaps


def straight_grid(outline: Volume, to_ras: np.ndarray, reference: Volume) -> Grid:
    """Around an outline, along the brain's own axes; or along the reference's if those are near, which blurs less."""
    frame, own = rigid(to_ras), _frame_of(reference)
    if ((own[:3, :3] * frame[:3, :3]).sum(axis=0) > np.cos(np.radians(_HARMLESS_DEGREES))).all():
        own[:3, 3] += own[:3, :3] @ np.rint(np.linalg.solve(own, frame)[:3, 3])
        frame = own
    inside = resample(outline.array, Grid.of(outline), Grid(_FIELD.shape, frame @ _FIELD.ijk_to_ras)) > 0.1
    grid = working_grid(Volume(inside, _FIELD.ijk_to_ras), inside)
    return Grid(grid.shape, frame @ grid.ijk_to_ras)


def tilt_degrees(grid: Grid, reference: Volume) -> float:
    """The angle by which a working grid is turned against the reference's axes."""
    cosines = np.trace(grid.ijk_to_ras[:3, :3].T @ (reference.ijk_to_ras[:3, :3] / reference.spacing[::-1]))
    return float(np.degrees(np.arccos(np.clip((cosines - 1) / 2, -1, 1))))


def _frame_of(image: Volume) -> np.ndarray:
    """Axes of 1 mm to the right, the front and the top, from a corner of a `HeadScan`'s first voxel."""
    frame = image.ijk_to_ras.copy()
    frame[:3, 3] -= frame[:3, :3].sum(axis=1) / 2
    frame[:3, :3] *= (-1, -1, 1) / image.spacing[::-1]
    return frame
