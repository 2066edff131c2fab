"""RANO's diameters by brute force: every pair of outline points against every edge, in every slice."""

import numpy as np
from skimage.measure import find_contours

PLACES = 256
TOUCH = 1e-7


def brute_force_in(plane, mask, spacing):
    """The two lengths and measurability, in one plane of a mask that is indexed [axial, coronal, sagittal]."""
    order = {"axial": [0, 1, 2], "coronal": [1, 0, 2], "sagittal": [2, 0, 1]}[plane]
    return _in_first_axis(mask.transpose(order), np.asarray(spacing)[order])


def _in_first_axis(mask, spacing):
    slices = [np.pad(section, 1) for section in mask if section.any()]
    least = max(10, 2 * spacing[0]) if len(slices) > 1 else np.inf
    pairs = [pair for section in slices for pair in _pairs(section, np.array(spacing[1:]))]
    longest, across = max(pairs, key=lambda pair: (min(pair) > least - 5e-4, round(pair[0] * pair[1], 3), pair[0]))
    return longest, across, bool(min(longest, across) > least - 5e-4)


def _pairs(section, spacing):
    outlines = find_contours(section.astype(float), 0.5, fully_connected="high", positive_orientation="high")
    starts = np.vstack([outline[:-1] for outline in outlines])
    ends = np.vstack([outline[1:] for outline in outlines])
    first, second = np.triu_indices(len(starts), 1)
    lengths = np.linalg.norm((starts[first] - starts[second]) * spacing, axis=1)
    order, found = np.argsort(-lengths), []
    for at in range(0, len(order), 500):
        batch = order[at : at + 500]
        if found and lengths[batch[0]] < lengths[found[0]] - 1e-4:
            break
        a, b = starts[first[batch]], starts[second[batch]]
        for pair in batch[~_cuts_an_edge(a, b, starts, ends)]:
            if found and lengths[pair] < lengths[found[0]] - 1e-4:
                break
            if _stays_inside(starts[first[pair]], starts[second[pair]], starts, ends):
                found.append(pair)
    for pair in found:
        a, b = starts[first[pair]] * spacing, starts[second[pair]] * spacing
        yield lengths[pair], _widest(a, b, starts * spacing, ends * spacing)


def _cross(u, v):
    return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]


def _cuts_an_edge(a, b, starts, ends):
    """Exact, as all the coordinates are halves."""
    a, b = a[:, None], b[:, None]
    parts_edge = _cross(b - a, starts - a) * _cross(b - a, ends - a) < 0
    return (parts_edge & (_cross(ends - starts, a - starts) * _cross(ends - starts, b - starts) < 0)).any(axis=1)


def _stays_inside(a, b, starts, ends):
    """A line that cuts no edge can leave only at a corner, so one point between each two corners on it decides."""
    shares = np.sort(((starts - a) @ (b - a) / ((b - a) @ (b - a)))[_cross(b - a, starts - a) == 0])
    shares = shares[(shares >= 0) & (shares <= 1)]
    points = a + ((shares[1:] + shares[:-1]) / 2)[:, None, None] * (b - a)
    to_start, to_end = starts - points, ends - points
    cross, dot = _cross(to_start, to_end), (to_start * to_end).sum(axis=-1)
    on_outline = ((np.abs(cross) < TOUCH) & (dot <= 0)).any(axis=1)
    return (on_outline | (np.abs(np.arctan2(cross, dot).sum(axis=1)) > np.pi)).all()


def _widest(a, b, starts, ends):
    feet = a + ((np.arange(PLACES) + 0.5) / PLACES)[:, None, None] * (b - a)
    normal = np.array([a[1] - b[1], b[0] - a[0]]) / np.linalg.norm(b - a)
    widths = 0
    for ray in (normal, -normal):
        facing = _cross(ray, ends - starts)
        origins, spans, facing = starts[facing > TOUCH], (ends - starts)[facing > TOUCH], facing[facing > TOUCH]
        distance, share = _cross(origins - feet, spans) / facing, _cross(origins - feet, ray) / facing
        met = (distance >= -TOUCH) & (share >= -TOUCH) & (share <= 1 + TOUCH)
        widths = widths + np.where(met, distance, np.inf).min(axis=1)
    return widths.max()
