"""Boxes of voxels, as tuples of slices."""

import numpy as np

Box = tuple[slice, ...]
Shape = tuple[int, ...]


def whole(shape: Shape) -> Box:
    return tuple(slice(0, length) for length in shape)


def around(mask: np.ndarray) -> Box | None:
    """The smallest box that holds all but the zeros of a 3-D array, or None if it has nothing else."""
    slices = mask.any(axis=(1, 2))
    if not slices.any():
        return None
    shadow = np.asarray(mask[_span(slices)].any(axis=0))  # numpy is ten times slower along the last axis
    return _span(slices), _span(shadow.any(axis=1)), _span(shadow.any(axis=0))


def occupied(array: np.ndarray, margin: int = 0) -> Box:
    """`around`, `grown` by a margin. An array of zeros gives its first voxel, so that the box is never empty."""
    return grown(around(array) or whole((1, 1, 1)), margin, array.shape)


def grown(box: Box, margin: int, shape: Shape) -> Box:
    """The box with a margin on every side, as far as an array of this shape reaches."""
    return tuple(slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in zip(box, shape, strict=True))


def union(first: Box, second: Box) -> Box:
    """The smallest box that holds both."""
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def scaled(box: Box, factor: int) -> Box:
    """The same place on a grid that is `factor` times finer."""
    return tuple(slice(s.start * factor, s.stop * factor) for s in box)


def within(box: Box, outer: Box) -> Box:
    """The box as an index into an array that covers `outer`."""
    return tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(box, outer, strict=True))


def shifted(box: Box, outer: Box) -> Box:
    """The inverse of `within`: from an index into an array that covers `outer` to a box of the whole grid."""
    return tuple(slice(s.start + o.start, s.stop + o.start) for s, o in zip(box, outer, strict=True))


def shape_of(box: Box) -> Shape:
    return tuple(s.stop - s.start for s in box)


def strides(shape: Shape) -> np.ndarray:
    """How far a flat index moves with a step along each axis."""
    return np.array([shape[1] * shape[2], shape[2], 1])


def neighbours(shape: Shape) -> np.ndarray:
    """A column of seven offsets to a flat index: 0, and those of the voxels on its six sides."""
    return np.concatenate([[0], strides(shape), -strides(shape)])[:, None]


def padded(array: np.ndarray, box: Box, margin: int) -> np.ndarray:
    """A copy of the box and a full margin, which holds zeros where it leaves the array."""
    source = grown(box, margin, array.shape)
    target = tuple(slice(s.start - margin, s.stop + margin) for s in box)
    result = np.zeros(shape_of(target), array.dtype)
    result[within(source, target)] = array[source]
    return result


def _span(flags: np.ndarray | np.bool_) -> slice:
    indices = np.flatnonzero(flags)
    return slice(int(indices[0]), int(indices[-1]) + 1)
