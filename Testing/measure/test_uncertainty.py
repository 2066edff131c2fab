"""The places where a model was least sure."""

import numpy as np
import pytest

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.measure.uncertainty import uncertain_regions

THICK = np.diag([1.0, 1, 3, 1])


def ball(centre, radius_mm):
    """On a grid of 3 mm slices; the centre is (i, j, k)."""
    k, j, i = np.indices((20, 60, 90))
    return np.sqrt((i - centre[0]) ** 2 + (j - centre[1]) ** 2 + (3 * (k - centre[2])) ** 2) < radius_mm


def test_unsure_patches_are_found_worst_first_and_a_thin_edge_is_not():
    whole = np.where(ball((45, 30, 10), 24), 1, 0.3 * ball((45, 30, 10), 24.5)).astype(np.float32)
    assert uncertain_regions({Region.WHOLE: Volume(whole, THICK)}) == []
    whole[ball((80, 12, 5), 6)] = 0.3
    core = np.float32(0.5) * ball((40, 35, 11), 7)
    found = uncertain_regions({Region.WHOLE: Volume(whole, THICK), Region.CORE: Volume(core, THICK)})
    assert [each.region for each in found] == [Region.CORE, Region.WHOLE]
    assert np.abs(np.subtract([each.voxel for each in found], [(40, 35, 11), (80, 12, 5)])).max() <= 1
    assert [each.uncertainty for each in found] == pytest.approx([0.43, 0.21], abs=0.04)


def test_nothing_is_uncertain_in_a_healthy_brain_or_without_probabilities():
    assert uncertain_regions({}) == uncertain_regions({Region.WHOLE: Volume(np.zeros((9, 9, 9)), THICK)}) == []
