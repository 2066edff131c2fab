"""Labelled brains on the training device, and changes to their tumours and their position."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....core import boxes
from ....core.boxes import Box, Shape
from ....core.labels import ALL_REGIONS, Region
from ....core.sequences import MriSequence
from ....training.examples import LabelledCase
from .tensors import blurred, on_device, random_field, resized

MASK, WHOLE, CORE, ENHANCING, UNTOLD, FIRST_SCAN = range(6)
"""The layers of an `Anatomy`. `UNTOLD` is the tumour of which the label does not tell the parts."""

_MARGIN_MM = 10  # around a tumour, for soft edges
_ELASTIC_KNOTS = (7, 8, 7)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """
    `layers` is [layer, z, y, x] at 1 mm, with a scan for each of `sequences` that is NaN where it has no data.
    `tumour` is a box around the tumour, with a margin. The functions below change the layers in place.
    """

    layers: Tensor
    sequences: tuple[MriSequence, ...]
    regions: tuple[Region, ...]
    tumour: Box | None

    @classmethod
    def of(cls, case: LabelledCase, device: torch.device) -> "Anatomy":
        """In half precision, to be kept."""
        brain, gaps = case.brain(), case.gaps()
        whole, core, enhancing = (region.mask(case.tissues()) & brain.mask for region in ALL_REGIONS)
        untold = whole & (case.regions == (Region.WHOLE,))
        scans = [np.where(gaps.get(each, False), np.nan, brain.images[each]) for each in case.sequences]
        layers = [
            torch.from_numpy(each).to(device).half() for each in (brain.mask, whole, core, enhancing, untold, *scans)
        ]
        extent = boxes.around(whole)
        return cls(
            torch.stack(layers), case.sequences, case.regions, extent and boxes.grown(extent, _MARGIN_MM, whole.shape)
        )

    def copy(self, sequences: tuple[MriSequence, ...], box: Box = ()) -> "Anatomy":
        """In single precision, with only these scans, and perhaps only a box."""
        source = self.layers[:, *box]
        layers = source.new_empty((FIRST_SCAN + len(sequences), *source.shape[1:]), dtype=torch.float32)
        layers[:FIRST_SCAN] = source[:FIRST_SCAN]
        for number, sequence in enumerate(sequences):
            layers[FIRST_SCAN + number] = source[FIRST_SCAN + self.sequences.index(sequence)]
        return Anatomy(layers, sequences, self.regions, boxes.whole(layers.shape[1:]) if box else self.tumour)

    def near_tumour(self) -> Tensor:
        assert self.tumour is not None
        return self.layers[:, *self.tumour]


def heal(anatomy: Anatomy) -> None:
    """Replace the tumour with the other hemisphere's tissue; what crosses the midline stays tumour."""
    assert anatomy.tumour is not None
    near = anatomy.near_tumour()
    opposite = anatomy.layers[:, *anatomy.tumour[:2]].flip(-1)[..., anatomy.tumour[2]]
    weight = (4 * blurred(near[WHOLE], 3.5)).clamp_(max=1) * near[MASK]
    near[WHOLE:].lerp_(opposite[WHOLE:], weight)


def remove_edema(anatomy: Anatomy) -> None:
    """From the label only, so that a graft leaves it behind."""
    anatomy.layers[WHOLE] = anatomy.layers[CORE]


def enhance_evenly(anatomy: Anatomy, rng: np.random.Generator) -> None:
    """Make the whole core enhance, as a solid metastasis or a lymphoma does."""
    near = anatomy.near_tumour()
    near[ENHANCING] = near[CORE]
    if MriSequence.T1C in anatomy.sequences:
        scan = near[FIRST_SCAN + anatomy.sequences.index(MriSequence.T1C)]
        texture = random_field(scan, rng.uniform(3, 10), rng) * rng.uniform(0.03, 0.25)
        scan.lerp_((1 + texture) * rng.uniform(2.2, 9), blurred(near[CORE], 0.7))


def remove_enhancement(anatomy: Anatomy) -> None:
    """Few labelled tumours take up no contrast. This needs both T1 scans."""
    near = anatomy.near_tumour()
    native, contrast = (near[FIRST_SCAN + anatomy.sequences.index(each)] for each in (MriSequence.T1, MriSequence.T1C))
    contrast.lerp_(torch.minimum(native, contrast), (3 * blurred(near[CORE], 1.5)).clamp_(max=1))
    near[ENHANCING] = 0


def vary_tumour_contrast(anatomy: Anatomy, rng: np.random.Generator) -> None:
    """Let the tumour stand out more or less in each scan."""
    near, common = anatomy.near_tumour(), rng.lognormal(-0.05, 0.18)
    weight = blurred(near[WHOLE], 1.5)
    for scan in near[FIRST_SCAN:]:
        scan.addcmul_(scan, weight, value=common * rng.lognormal(0, 0.15) - 1)


def graft(
    host: Anatomy, donor: Anatomy, centre: np.ndarray, rng: np.random.Generator, *, scale: float, edge_mm: float
) -> None:
    """
    Set a donor's tumour into the host, scaled and flipped at random.

    Parameters
    ----------
    host
        It is changed in place.
    donor
        It must be cropped to its tumour.
    centre
        The host's voxel at which the tumour's middle comes to lie.
    rng
        The source of every random choice.
    scale
        The factor on the tumour's sides, each of which then varies by up to 15%.
    edge_mm
        The width of the Gaussian that blends the tumour into the host.
    """
    shape = tuple(max(int(side * scale * rng.uniform(0.85, 1.15)), 2) for side in donor.layers.shape[1:])
    flipped_axes = [axis for axis in (1, 2, 3) if rng.random() < 0.5]
    layers = resized(donor.layers, shape).flip(flipped_axes)

    starts = [int(middle) - side // 2 for middle, side in zip(centre, shape, strict=True)]
    box = tuple(slice(start, start + side) for start, side in zip(starts, shape, strict=True))
    inside = boxes.grown(box, 0, host.layers.shape[1:])
    target = host.layers[:, *inside]
    layers = layers[:, *boxes.within(inside, box)]

    halo = (1.5 * blurred(layers[WHOLE], edge_mm)).clamp_(max=1)
    weight = torch.maximum(halo, layers[WHOLE])
    target[WHOLE:].lerp_(layers[WHOLE:], weight * layers[MASK] * target[MASK] * (1 - target[WHOLE]))


def moved(anatomy: Anatomy, shape: Shape, rng: np.random.Generator, *, resample: bool) -> Anatomy:
    """On a grid of this shape: shifted and perhaps mirrored; with `resample` also turned, scaled and deformed."""
    steps = [np.linspace(-(n - 1) / 2, (n - 1) / 2, count) for n, count in zip(shape, _ELASTIC_KNOTS, strict=True)]
    knots = np.array(np.meshgrid(*steps, indexing="ij"))
    knots[2] *= rng.choice((-1, 1))
    if resample:
        angles = np.radians(rng.uniform(-1, 1, 3) * (7, 7, 16)) * (2.5 if rng.random() < 0.1 else 1)
        rotation = torch.linalg.matrix_exp(torch.from_numpy(np.cross(np.eye(3), angles))).numpy()
        scales = rng.triangular(0.8, 1, 1.2) * rng.uniform(0.95, 1.05, 3)
        knots = np.tensordot(rotation / scales, knots, 1) + rng.uniform(-1, 1, knots.shape) * rng.uniform(0, 3.5)
    shift = np.rint(rng.uniform(-1, 1, 3) * (10, 10, 4))
    halves = (np.array(anatomy.layers.shape[1:]) - 1) / 2
    grid = resized(on_device(((knots.T + shift) / halves).T[::-1], anatomy.layers.device), shape)
    layers = functional.grid_sample(anatomy.layers[None], grid.movedim(0, -1)[None], align_corners=True)[0]
    layers[WHOLE:] /= layers[MASK].clamp(min=0.5)  # or the surface would fade into the zeros beyond it
    return replace(anatomy, layers=layers, tumour=None)
