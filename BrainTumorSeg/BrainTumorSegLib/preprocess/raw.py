"""Preparing scans as the scanner gave them: find the head's pose, align, extract the brain, straighten."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence, in_words
from ..core.threads import in_threads
from ..core.volume import Volume
from . import input_checks
from .agreement import SAME_HEAD, Detail
from .bias_field import correct_bias_field
from .brain_extraction import find_brain
from .foreground import Foreground
from .grid import Grid, resample
from .normalisation import on_common_scale
from .own_mask import checked_mask, within_mask
from .prepared import Prepared
from .registration import Aligner
from .scan import Scan
from .straightening import straight_grid, tilt_degrees
from .template import Template
from .template_registration import Pose, agreed_pose, find_pose

Scans = Mapping[MriSequence, Scan]

_WHOLE_SIDE_MM = 120
_SIZEABLE_GAP = 0.03  # of the brain; thick slices often stop a little short of its ends


def prepare_raw(
    foregrounds: Mapping[MriSequence, Foreground],
    own_mask: Volume | None,
    names: input_checks.Names,
    template: Template,
) -> Prepared:
    """The first of the `foregrounds` is the reference, which does not move."""
    found = in_threads(lambda sequence: Scan.of(foregrounds[sequence], names[sequence]), foregrounds)
    scans = dict(zip(foregrounds, found, strict=True))
    reference = next(iter(scans))
    if own_mask is None:
        anchor, pose = _anchor(scans, template)
    else:
        own_mask = checked_mask(own_mask)
        anchor, pose = _anchor({reference: within_mask(scans[reference], own_mask)}, template)
    aligner = Aligner(scans[anchor], template, pose.to_ras)
    to_anchor = _motions(scans, anchor, aligner)
    back = np.linalg.inv(to_anchor[reference])
    motions = {
        each: back @ motion for each, motion in to_anchor.items() if not np.allclose(motion, to_anchor[reference])
    }
    to_ras = back @ pose.to_ras
    moved = {each: scan.moved(motions.get(each, np.eye(4))) for each, scan in scans.items()}
    if len(moved) > 1 and own_mask is None:
        to_ras = agreed_pose(list(moved.values()), template, to_ras)
    lit = dict(
        zip(moved, in_threads(lambda each: correct_bias_field(moved[each], each, template, to_ras), moved), strict=True)
    )
    outline, source = _outline(lit, own_mask, template, to_ras)
    grid = straight_grid(outline, to_ras, lit[reference].image)
    inside = resample(outline.array, Grid.of(outline), grid) > 0.5
    images, mask, gaps = _on_grid(lit, inside, grid)
    steps = [
        *(
            f"The {each.display_name} was moved by {aligner.distance(motion):.1f} mm onto the {reference.display_name}."
            for each, motion in motions.items()
        ),
        f"The brain ({np.count_nonzero(mask) / 1000:.0f} ml) was {source}.",
    ]
    if (unseen := 1 - np.count_nonzero(mask) / np.count_nonzero(inside)) > _SIZEABLE_GAP:
        steps.append(f"About {unseen:.0%} of the whole brain lies beyond every scan, and was not examined.")
    if (tilt := tilt_degrees(grid, lit[reference].image)) > 1:
        steps.append(f"The head was straightened by {tilt:.0f} degrees.")
    steps.append("The scans were corrected for their bias fields and resampled to 1 mm.")
    return Prepared(on_common_scale(images, mask, names), grid, tuple(steps), motions, gaps)


def _anchor(scans: Scans, template: Template) -> tuple[MriSequence, Pose]:
    """The scan to lay the others on: of those that plainly show a head, the most complete, then the finest."""

    def shortcomings(sequence: MriSequence) -> tuple[float, float]:
        image = scans[sequence].image
        return max(_WHOLE_SIDE_MM - (image.spacing * image.array.shape).min(), 0), max(image.spacing.max(), 2) // 1

    for sequence in sorted(scans, key=shortcomings):
        if pose := find_pose(scans[sequence], template):
            return sequence, pose
    names = " or ".join(scan.name for scan in scans.values())
    raise InputError(f"No brain can be found in {names}: it is not an MRI of a head, or shows too little of one.")


def _motions(scans: Scans, anchor: MriSequence, aligner: Aligner) -> dict[MriSequence, np.ndarray]:
    """What lays each scan on the anchor."""
    others = [sequence for sequence in scans if sequence is not anchor]
    found = in_threads(lambda sequence: aligner.align(scans[sequence])[0], others)
    motions = {anchor: np.eye(4), **dict(zip(others, found, strict=True))}
    _check_one_head({scans[each].name: aligner.detail(scans[each].moved(motion)) for each, motion in motions.items()})
    return motions


def _check_one_head(details: Mapping[str, Detail]) -> None:
    """However the scans are split in two, the groups must agree. Averages tell more surely than any one pair."""
    agreements = {}
    for first, second in combinations(details, 2):
        if details[first].is_same_image(details[second]):
            raise input_checks.same_image(first, second)
        agreements[first, second] = details[first].agreement(details[second])
    for size in range(1, len(details) // 2 + 1):
        for group in combinations(reversed(list(details)), size):
            across = [pair for pair in agreements if (pair[0] in group) != (pair[1] in group)]
            known = [agreements[pair] for pair in across if not np.isnan(agreements[pair])]
            if not known or np.mean(known) < SAME_HEAD:
                raise InputError(
                    f"It is not possible to align {' with '.join(across[0])}: "
                    "they do not show the same brain, or share too little of it."
                )


def _outline(scans: Scans, own_mask: Volume | None, template: Template, to_ras: np.ndarray) -> tuple[Volume, str]:
    """A volume that is over one half in the brain, and the words for where it came from."""
    if own_mask is not None:
        return own_mask, f"taken from {own_mask.name}"
    if stripped := [sequence for sequence, scan in scans.items() if scan.is_whole_brain]:
        finest = min(stripped, key=lambda sequence: scans[sequence].image.spacing.max() // 1)
        return scans[finest].outline, f"taken from the {finest.display_name}, which has no skull"
    return find_brain(scans, template, to_ras), f"extracted from the {in_words(scans)}"


def _on_grid(
    scans: Scans, inside: np.ndarray, grid: Grid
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
