"""Mistakes in a label volume, and the strokes that point them out."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.corrections import NOT_TUMOUR


def deepest(mask):
    box = boxes.grown(boxes.around(mask), 1, mask.shape)
    depth = ndimage.distance_transform_edt(mask[box])
    return tuple(at + part.start for at, part in zip(np.unravel_index(depth.argmax(), depth.shape), box, strict=True))


def ball(shape, centre, radius):
    return (
        sum((at - middle) ** 2 for at, middle in zip(np.ogrid[tuple(map(slice, shape))], centre, strict=True))
        <= radius**2
    )


def relabelled(volume, where, tissue):
    return replace(volume, array=np.where(where, np.uint8(tissue), volume.array))


def stroke_in(mistake, like, tissue):
    """A disc of 4 voxels' radius in one slice, as deep inside the mistake as can be."""
    centre, strokes = deepest(mistake), np.zeros(mistake.shape, np.uint8)
    strokes[centre[0]][ball(mistake.shape[1:], centre[1:], 4) & mistake[centre[0]]] = tissue or NOT_TUMOUR
    return replace(like, array=strokes, name="strokes")


def mirrored_ball(truth, radius):
    """Healthy brain opposite the tumour."""
    k, j, i = deepest(truth.array != 0)
    return ball(truth.array.shape, (k, j, truth.array.shape[2] - 1 - i), radius) & (truth.array == 0)


def bite(truth, radius=18):
    """The edema around its thickest place."""
    edema = truth.array == 2
    return edema & ball(edema.shape, deepest(edema), radius)
