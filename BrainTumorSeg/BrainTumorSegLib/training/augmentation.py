"""Plausible variations of a labelled brain, since labelled cases are few."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core import boxes, separable
from ..core.brain import Brain
from ..core.sequences import MriSequence
from ..methods.registry import Subset
from ..preprocess.normalisation import centre_and_spread, interior_points, normalised
from .examples import Example, LabelledCase

_T1, _T1C = MriSequence.T1, MriSequence.T1C

DrawSequences = Callable[[Subset, np.random.Generator], Subset]
"""Draws the sequences to keep from those that a case has."""


def often_all(sequences: Subset, rng: np.random.Generator) -> Subset:
    if rng.random() >= 0.45:
        return sequences
    subset = rng.integers(1, 2 ** len(sequences))
    return tuple(sequence for bit, sequence in enumerate(sequences) if subset >> bit & 1)


def augmented(
    case: LabelledCase, donor: LabelledCase, voxel_mm: int, rng: np.random.Generator, *, keep: DrawSequences = often_all
) -> Example:
    """
    Vary a case by a random choice of the changes below.

    Parameters
    ----------
    case, donor
        The case, and the one whose tumour may be grafted into it.
    voxel_mm
        The result's resolution.
    rng
        The source of every random choice.
    keep
        It draws the sequences that the result keeps.
    """
    example = case.example(voxel_mm)
    change = rng.random()
    has_tumour = bool(example.truth[0].any())
    if has_tumour and change < 0.03:
        example = healed(example)
    elif has_tumour and change < 0.08 and example.unknown is None and {_T1, _T1C} <= set(case.sequences):
        example = unenhanced(example)

    kept = keep(case.sequences, rng)
    example = replace(example, brain=example.brain.only(kept))

    gets_graft = change > (0.72 if has_tumour else 0.55)
    if gets_graft and set(kept) <= set(donor.sequences):
        graft = donor.example(voxel_mm)
        if _T1C in kept and graft.unknown is None and graft.truth[2].any() and rng.random() < 0.3:
            graft = as_enhancing_mass(graft, evenly=rng.random() < 0.6)
        is_second_tumour = has_tumour and change > 0.95
        if has_tumour and not is_second_tumour:
            example = healed(example)
        example = grafted(example, graft, rng, small=is_second_tumour or rng.random() < 0.3)

    if rng.random() < 0.85:
        example = rescanned(example, rng)
    return example


def rescanned(example: Example, rng: np.random.Generator) -> Example:
    """As if from another scanner, and with a tumour that stands out more or less."""
    brain = example.brain
    interior = interior_points(brain.mask, brain.voxel_mm)
    box, tumour = _soft_outline(example, 1.5)
    visibility = rng.lognormal(-0.1, 0.25)
    _, core, enhancing = example.truth[:, *box]
    # Dead tissue holds fluid, protein or blood, and can have any brightness: only its enhancing rim gives it away.
    has_necrosis = example.unknown is None and enhancing.sum() > 0.25 * core.sum() and rng.random() < 0.4
    necrosis = separable.blur(core - enhancing, 1 / brain.voxel_mm) * has_necrosis
    images = {}
    for sequence, original in brain.images.items():
        image = original.copy()
        image[box] *= 1 + np.float32(visibility * rng.lognormal(0, 0.2) - 1) * tumour
        image[box] += necrosis * np.float32(rng.normal(-1, 1 if sequence is _T1C else 2.5))
        if rng.random() < 0.2:
            image = _thick_sliced(image, rng.choice(3, p=(0.6, 0.2, 0.2)), rng.uniform(3, 7) / brain.voxel_mm)
        _bend_contrast(image, rng)
        if rng.random() < 0.6:
            _add_bias_field(image, rng)
        if rng.random() < 0.25:
            noise = rng.random(image.shape, np.float32)
            image += noise * np.float32(rng.uniform(0, 1.5) / brain.voxel_mm**1.5)
        if rng.random() < 0.04:
            _cut_off_slab(image, rng)
        centre, spread = centre_and_spread(image.take(interior))
        images[sequence] = normalised(image, brain.mask, centre + rng.normal(0, 0.1), spread * rng.lognormal(0, 0.15))
    return replace(example, brain=Brain(images, brain.mask, brain.voxel_mm))


def healed(example: Example) -> Example:
    """The tumour replaced by the other hemisphere's tissue; what crosses the midline stays tumour."""
    brain = example.brain
    box, weight = _soft_outline(example, 4.0, widen=4.0)
    weight *= brain.mask[box]
    at: tuple = (..., *box)  # of a scan, or of all three regions

    def blended(array: np.ndarray) -> np.ndarray:
        result = array.copy()
        result[at] += weight * (array[..., ::-1][at] - array[at])
        return result

    images = {sequence: blended(image) for sequence, image in brain.images.items()}
    unknown = None if example.unknown is None else blended(example.unknown)
    return Example(Brain(images, brain.mask, brain.voxel_mm), blended(example.truth), unknown)


def unenhanced(example: Example) -> Example:
    """The tumour without its uptake of contrast, since few cases have none. It needs both T1 scans."""
    brain = example.brain
    box, weight = _soft_outline(example, 1.5, widen=2.0)
    contrast = brain.images[_T1C].copy()
    contrast[box] += weight * (np.minimum(brain.images[_T1][box], contrast[box]) - contrast[box])
    truth = example.truth * np.array([1, 1, 0], np.float32)[:, None, None, None]
    return Example(Brain({**brain.images, _T1C: contrast}, brain.mask, brain.voxel_mm), truth)


def as_enhancing_mass(example: Example, *, evenly: bool) -> Example:
    """The core without its edema, for a graft: a nodule or a meningioma. `evenly`, all of it enhances."""
    brain, (_, core, enhancing) = example.brain, example.truth
    contrast = brain.images[_T1C]
    if evenly:
        contrast = contrast + 0.9 * (core - enhancing) * ((contrast * enhancing).sum() / enhancing.sum() - contrast)
    truth = np.array([core, core, core if evenly else enhancing])
    return Example(Brain({**brain.images, _T1C: contrast}, brain.mask, brain.voxel_mm), truth)


def grafted(host: Example, donor: Example, rng: np.random.Generator, *, small: bool = False) -> Example:
    """The donor's tumour, shrunk and mirrored at random, set into the host near the place where it grew."""
    brain = host.brain
    box, outline = _soft_outline(donor, 2.0, widen=2.5)
    zoom, scatter = (rng.uniform(0.25, 0.5), 0.1) if small else (rng.uniform(0.45, 1.05), 0.05)
    shrink, target = [], []
    for axis, (part, donor_length, length) in enumerate(zip(box, donor.brain.shape, brain.shape, strict=True)):
        size = part.stop - part.start
        new_size = int(np.clip(size * zoom * rng.uniform(0.85, 1.15), 1, length))
        positions, place = np.linspace(0, size - 1, new_size), (part.start + size / 2) / donor_length
        if axis == 2 and rng.random() < 0.5:
            positions, place = positions[::-1], 1 - place
        start = int(np.clip((place + rng.normal(0, scatter)) * length - new_size / 2, 0, length - new_size))
        shrink.append(separable.interpolation_matrix(positions, size, max(0.7 / zoom, 1)))
        target.append(slice(start, start + new_size))
    weight = separable.apply(outline * donor.brain.mask[box], shrink) * brain.mask[*target]

    def blended(array: np.ndarray, graft: np.ndarray) -> np.ndarray:
        result = array.copy()
        result[*target] += weight * (separable.apply(graft[box], shrink) - array[*target])
        return result

    images = {sequence: blended(image, donor.brain.images[sequence]) for sequence, image in brain.images.items()}
    truth = np.array([blended(*pair) for pair in zip(host.truth, donor.truth, strict=True)])
    unknown = None
    if host.unknown is not None or donor.unknown is not None:
        both = (np.zeros_like(each.truth) if each.unknown is None else each.unknown for each in (host, donor))
        unknown = np.array([blended(*pair) for pair in zip(*both, strict=True)])
    return Example(Brain(images, brain.mask, brain.voxel_mm), truth, unknown)


def _soft_outline(example: Example, sigma_mm: float, widen: float = 1.0) -> tuple[boxes.Box, np.ndarray]:
    """A box around the tumour, and in it a weight that falls from 1 in the tumour to 0 outside."""
    sigma, tumour = sigma_mm / example.brain.voxel_mm, example.truth[0]
    box = boxes.grown(boxes.around(tumour > 0.2) or boxes.whole((1, 1, 1)), int(2.5 * sigma + 1), tumour.shape)
    return box, np.minimum(separable.blur(tumour, sigma, box) * widen, 1)


def _thick_sliced(image: np.ndarray, axis: int, thickness: float) -> np.ndarray:
    length = image.shape[axis]
    slices = np.arange(0, length, thickness)
    acquire = separable.interpolation_matrix(slices, length, max(0.7 * thickness, 1))
    restore = separable.interpolation_matrix(np.arange(length) / thickness, len(slices))
    return separable.along(separable.along(image, acquire, axis), restore, axis)


def _bend_contrast(image: np.ndarray, rng: np.random.Generator) -> None:
    """Like a gamma curve, but it needs no true zero: the darkest and the brightest values get slopes of their own."""
    dark, bright = rng.lognormal(0, 0.25, 2).astype(np.float32) - 1
    knee = np.float32(rng.uniform(0, 2))
    image += dark * np.minimum(image + 1, 0) + bright * np.maximum(image - knee, 0)


def _add_bias_field(image: np.ndarray, rng: np.random.Generator) -> None:
    knots = rng.normal(0, rng.uniform(0.02, 0.13), (4, 4, 4))
    field = separable.apply(knots, [separable.interpolation_matrix(np.linspace(0, 3, n), 4, 1.3) for n in image.shape])
    field *= image + 6  # a scanner's zero lies about six spreads below the median
    image += field


def _cut_off_slab(image: np.ndarray, rng: np.random.Generator) -> None:
    """A field of view that stops short of one side of the brain."""
    slices = np.moveaxis(image, rng.integers(3), 0)[:: rng.choice((-1, 1))]
    slices[: int(len(slices) * rng.uniform(0.05, 0.2))] = rng.uniform(-8, -3)
