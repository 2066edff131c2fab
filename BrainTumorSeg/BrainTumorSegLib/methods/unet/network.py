"""
The U-Net's forward pass, in numpy.

The coarse part sees the whole brain at 4 to 16 mm and finds candidates. The fine part outlines them at 1 mm, from
cells of 2 mm that hold their eight voxels as channels. Feature maps are float32 [z, y, x, channel]. Weights are
`NAME.weight`, indexed [kz, ky, kx, in, out], and `NAME.bias`, with batch normalisation folded in.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core import boxes
from ...core.boxes import Box
from ...core.brain import Brain
from ...core.components import label_components
from ...core.logistic import sigmoid
from ...core.separable import halve
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import for_each, in_threads
from ..model_file import Arrays, ModelEntries
from ..protocol import Gaps
from .convolution import Tiles, convolve, relu

CHANNELS = 40
"""Of a cell: 8 voxels of each sequence, the share that each covers, 3 unused, and the largest of those shares."""
INPUT_SCALE = 0.25
CANDIDATE_LOG_ODDS = -3.2
"""Where the coarse part gives the whole tumour less, the brain is healthy."""


def forward_pass(brain: Brain, weights: Arrays, gaps: Gaps) -> tuple[Box, np.ndarray] | None:
    """
    The probabilities of whole tumour, core and enhancing tumour.

    Parameters
    ----------
    brain
        At 1 mm, with any of the sequences.
    weights
        The arrays of a `unet` model.
    gaps
        For each scan that misses a part of the brain, that part.

    Returns
    -------
    A box of the brain's grid and float32 (3, *box), which is 0 outside the brain and away from every candidate; or
    None if there is no candidate.
    """
    network = _Network(weights, _Input.of(brain, gaps))
    features, log_odds = network.coarse()
    candidates = (log_odds[..., 0] > CANDIDATE_LOG_ODDS) & network.input.mask4
    if (extent := boxes.around(near := _dilated(candidates))) is None:
        return None
    result = np.zeros((3, *boxes.shape_of(boxes.scaled(extent, 4))), np.float32)
    labels, count = label_components(near)
    for label in range(1, count + 1):
        network.fine(features, candidates & (labels == label), result, extent)
    box = network.input.on_brain(boxes.scaled(extent, 4))
    inside = _within(box, brain.shape)
    result = result[:, *boxes.within(inside, box)]
    result *= brain.mask[inside]
    return inside, result


@dataclass(frozen=True, eq=False)
class _Input:
    """
    The scans on the network's grid: the brain's, padded to multiples of 16 with the midline kept in the middle.

    `shares` is the part of each cell that a sequence covers, and `mask4` the brain at 4 mm.
    """

    images: Mapping[MriSequence, np.ndarray]
    shares: Mapping[MriSequence, np.ndarray]
    mask4: np.ndarray
    shift: int

    @classmethod
    def of(cls, brain: Brain, gaps: Gaps) -> "_Input":
        depth, height, width = (-length % 16 for length in brain.shape)

        def padded_cells(mask: np.ndarray) -> np.ndarray:
            counts = np.pad(halve(mask.view(np.uint8)), ((0, depth // 2), (0, height // 2), (width // 4,) * 2))
            return counts * np.float32(1 / 8)

        whole = padded_cells(brain.mask)
        images, shares = dict(brain.images), dict.fromkeys(brain.images, whole)
        for sequence in gaps.keys() & images.keys():
            seen = brain.mask & ~gaps[sequence]
            images[sequence], shares[sequence] = images[sequence] * seen, padded_cells(seen)
        return cls(images, shares, halve(whole, np.maximum) > 0, width // 2)

    def on_brain(self, box: Box) -> Box:
        """A box at 1 mm, from the network's grid to the brain's."""
        return *box[:2], slice(box[2].start - self.shift, box[2].stop - self.shift)

    def cells(self, box: Box) -> np.ndarray:
        """(CHANNELS, *box): the input in a box at 2 mm."""
        result = np.zeros((CHANNELS, *boxes.shape_of(box)), np.float32)
        wanted = self.on_brain(boxes.scaled(box, 2))
        for sequence, image in self.images.items():
            number, inside = ALL_SEQUENCES.index(sequence), _within(wanted, image.shape)
            place = [slice(part.start // 2, part.stop // 2) for part in boxes.within(inside, wanted)]
            voxels = result[8 * number : 8 * number + 8].reshape(2, 2, 2, *result.shape[1:])
            voxels[:, :, :, *place] = _in_cells(image[inside]).transpose(1, 3, 5, 0, 2, 4)
            result[32 + number] = self.shares[sequence][box]
        result[:32] *= INPUT_SCALE
        result[32:36].max(axis=0, out=result[-1])
        return result


class _Network:
    def __init__(self, weights: Arrays, scans: _Input) -> None:
        self.input = scans
        # Those of size 3 are converted as they are used, since all together would not fit the cache.
        self._weights = ModelEntries((name, w if len(w) == 3 else w.astype(np.float32)) for name, w in weights.items())

    def coarse(self) -> tuple[np.ndarray, np.ndarray]:
        """At 4 mm: the features that the fine part builds on, and the three log odds. Both hold only in the brain."""
        mask = self.input.mask4
        b = self._block("enc4", self._first_layers(), Tiles(np.ones_like(mask), 4))
        c = relu(self._strided("down8", b))
        c = relu(self._pointwise("mirror8", np.concatenate([c, c[:, :, ::-1]], axis=-1)))
        tiles8 = Tiles(np.ones(c.shape[:3], bool), 3)
        c = self._block("enc8", c, tiles8)
        d = relu(self._strided("down16", c))
        tiles16 = Tiles(np.ones(d.shape[:3], bool), 3)
        d = self._block("enc16", d, tiles16)
        d = self._block("dec16", relu(d + self._pointwise("context", d.max(axis=(0, 1, 2)))), tiles16)
        c = self._block("dec8", _add_enlarged(c, self._pointwise("up8", d)), tiles8)
        near = _dilated(mask)
        b = self._block("dec4", _add_enlarged(b, self._pointwise("up4", c)), Tiles(near, 4))
        return b, self._pointwise("head4", b)

    def fine(self, features: np.ndarray, lesion: np.ndarray, result: np.ndarray, covered: Box) -> None:
        """
        Write the probabilities of a lesion's candidates, and of a cell around them, into `result` at 1 mm.

        The mask `lesion` and the box that the result has `covered` are at 4 mm.
        """
        extent = boxes.around(lesion)
        assert extent is not None
        box4 = boxes.grown(extent, 2, lesion.shape)  # that cell, and three for three convolutions
        box = boxes.scaled(box4, 2)
        wanted = _dilated(lesion[box4].repeat(2, 0).repeat(2, 1).repeat(2, 2))
        coarser = self._pointwise("up2", features[box4])
        f = np.empty((*wanted.shape, coarser.shape[-1]), np.float32)

        def start(z: int) -> np.ndarray:
            """Two slices of the features. Gives the input of their wanted cells."""
            cells = self.input.cells((slice(box[0].start + z, box[0].start + z + 2), *box[1:])).reshape(CHANNELS, -1)
            first = relu(self._pointwise("stem", cells.T)).reshape(2, *f.shape[1:])
            f[z : z + 2] = _add_enlarged(first, coarser[z // 2, None])
            return cells.take(np.flatnonzero(wanted[z : z + 2]), axis=1).T

        inputs, near = list(in_threads(start, range(0, len(f), 2))), _dilated(wanted)
        f = self._convolve("mix2", f, Tiles(_dilated(near), 4))
        f = self._convolve("dec2.b", self._convolve("dec2.a", f, Tiles(near, 4)), Tiles(wanted, 4), residual=f)
        offset = [[part.start - 2 * outer.start] for part, outer in zip(box, covered, strict=True)]

        def finish(pair: int) -> None:
            cells = np.argwhere(wanted[2 * pair : 2 * pair + 2]).T + np.array([[2 * pair], [0], [0]])
            if cells.size:
                detail = relu(self._pointwise("detail", np.hstack([f[*cells], inputs[pair]])))
                z, y, x = cells + offset
                log_odds = self._pointwise("head1", detail).clip(-30, 30).reshape(-1, 3, 2, 2, 2)
                _in_cells(result)[:, z, :, y, :, x] = sigmoid(log_odds)

        for_each(finish, range(len(inputs)))

    def _first_layers(self) -> np.ndarray:
        """`stem` and `down4`, a slice at a time. Outside the brain they give one constant."""

        def layers(cells: np.ndarray) -> np.ndarray:
            a = relu(self._pointwise("stem", cells.reshape(CHANNELS, -1).T))
            return relu(self._strided("down4", a.reshape(*cells.shape[1:], -1)))

        mask, background = self.input.mask4, layers(np.zeros((CHANNELS, 2, 2, 2), np.float32))
        result = np.tile(background, (*mask.shape, 1))

        def fill(z: int) -> None:
            if extent := boxes.around(mask[z : z + 1]):
                box = (slice(z, z + 1), *extent[1:])
                result[box] = layers(self.input.cells(boxes.scaled(box, 2)))

        for_each(fill, range(len(mask)))
        return result

    def _block(self, name: str, values: np.ndarray, tiles: Tiles) -> np.ndarray:
        return self._convolve(f"{name}.b", self._convolve(f"{name}.a", values, tiles), tiles, residual=values)

    def _convolve(self, name: str, values: np.ndarray, tiles: Tiles, residual: np.ndarray | None = None) -> np.ndarray:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return convolve(values, weight, bias, tiles, residual=residual)

    def _pointwise(self, name: str, values: np.ndarray) -> np.ndarray:
        channels = values.shape[-1]
        result = values.reshape(-1, channels) @ self._weights[f"{name}.weight"].reshape(channels, -1)
        result += self._weights[f"{name}.bias"]
        return result.reshape(*values.shape[:-1], -1)

    def _strided(self, name: str, values: np.ndarray) -> np.ndarray:
        depth, height, width = (length // 2 for length in values.shape[:3])
        cubes = values.reshape(depth, 2, height, 2, width, -1).transpose(0, 2, 4, 1, 3, 5)
        return self._pointwise(name, cubes.reshape(depth, height, width, -1))


def _add_enlarged(values: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    """`relu(values + coarser with each voxel repeated twice along each axis)`, in place."""
    depth, height = coarser.shape[:2]
    pairs = values.reshape(depth, 2, height, 2, -1)
    pairs += coarser.repeat(2, axis=2).reshape(depth, 1, height, 1, -1)
    return relu(values)


def _in_cells(voxels: np.ndarray) -> np.ndarray:
    """A view of [..., z, y, x] as [..., z, dz, y, dy, x, dx]."""
    depth, height, width = (length // 2 for length in voxels.shape[-3:])
    return voxels.reshape(*voxels.shape[:-3], depth, 2, height, 2, width, 2)


def _dilated(mask: np.ndarray) -> np.ndarray:
    """By one voxel, diagonals included."""
    mask = np.pad(mask, 1)
    mask = mask[:-2] | mask[1:-1] | mask[2:]
    mask = mask[:, :-2] | mask[:, 1:-1] | mask[:, 2:]
    return mask[..., :-2] | mask[..., 1:-1] | mask[..., 2:]


def _within(box: Box, shape: tuple[int, ...]) -> Box:
    """The part of a box that an array of this shape holds."""
    return boxes.grown(box, 0, shape)
