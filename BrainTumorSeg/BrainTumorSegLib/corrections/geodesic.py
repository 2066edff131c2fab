"""The cheapest paths from seeds, by sweeps along the axes."""

import numpy as np

_ROUNDS = 2  # enough for paths that turn five times at the least


def path_costs(costs: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """For each (k, j, i) map of `costs`, the least sum over the voxels that a path from any seed steps onto."""
    turned = [np.ascontiguousarray(costs.transpose(1, 0, 2, 3))]
    for _ in range(2):
        turned.append(_next_axis_first(turned[-1]))
    totals = np.full_like(turned[0], np.inf)
    totals[seeds[:, 0], :, seeds[:, 1], seeds[:, 2]] = 0
    for steps in turned * _ROUNDS:
        for planes, prices in ((totals, steps), (totals[::-1], steps[::-1])):
            for before, plane, price in zip(planes[:-1], planes[1:], prices[1:], strict=True):
                np.minimum(plane, before + price, out=plane)
        totals = _next_axis_first(totals)
    return totals.transpose(1, 0, 2, 3)


def _next_axis_first(maps: np.ndarray) -> np.ndarray:
    """A sweep is quick only across planes that lie whole in memory."""
    return np.ascontiguousarray(maps.transpose(2, 1, 3, 0))
