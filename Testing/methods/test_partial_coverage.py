import numpy as np

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.partial_coverage import parts_with_fewer_scans, patched
from BrainTumorSegLib.methods.protocol import Prediction

T1, T1C, T2, FLAIR = ALL_SEQUENCES


def test_each_sizeable_part_gets_the_scans_that_show_it():
    level = np.indices((60, 50, 50))[0]
    parts = dict(parts_with_fewer_scans(ALL_SEQUENCES, {FLAIR: level >= 20, T2: level >= 40, T1: level < 2}))
    assert set(parts) == {(T1, T1C, T2), (T1, T1C)}
    np.testing.assert_array_equal(parts[T1, T1C, T2], (level >= 20) & (level < 40))
    np.testing.assert_array_equal(parts[T1, T1C], level >= 40)


def test_a_patch_replaces_its_part_and_knows_only_its_own_regions():
    def along(start, stop, tissue, regions):
        ones = np.ones((stop - start, 1, 1), np.uint8)
        return Prediction(np.s_[start:stop, 0:1, 0:1], tissue * ones, dict.fromkeys(regions, ones * np.float32(0.75)))

    first, patch = along(1, 6, 3, [Region.WHOLE, Region.ENHANCING]), along(3, 8, 2, [Region.WHOLE])
    joined = patched(first, patch, np.arange(10).reshape(-1, 1, 1) >= 5)
    assert joined.box[0] == slice(1, 8)
    assert joined.tissues.ravel().tolist() == [3, 3, 3, 3, 2, 2, 2]
    assert joined.probabilities[Region.ENHANCING].ravel().tolist() == [0.75] * 4 + [0] * 3
