import numpy as np

from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.partial_coverage import parts_with_fewer_scans, patched

T1, T1C, T2, FLAIR = ALL_SEQUENCES
LEVEL = np.indices((60, 50, 50))[0]


def test_each_sizeable_part_gets_the_scans_that_show_it():
    parts = dict(parts_with_fewer_scans(ALL_SEQUENCES, {FLAIR: LEVEL >= 20, T2: LEVEL >= 40, T1: LEVEL < 2}))
    assert set(parts) == {(T1, T1C, T2), (T1, T1C)}
    np.testing.assert_array_equal(parts[T1, T1C, T2], (LEVEL >= 20) & (LEVEL < 40))
    np.testing.assert_array_equal(parts[T1, T1C], LEVEL >= 40)


def test_a_part_that_a_scan_misses_gets_the_probabilities_from_the_others():
    def probabilities(brain):
        start, value = (27, 0.75) if FLAIR in brain.images else (29, 0.5)
        return np.s_[start : start + 5, 0:1, 0:1], np.full((3, 5, 1, 1), value, np.float32)

    box, values = patched(probabilities, Brain(dict.fromkeys((T2, FLAIR)), LEVEL >= 0), {FLAIR: LEVEL >= 30})
    assert box[0] == slice(27, 34)
    assert values[0].ravel().tolist() == [0.75] * 3 + [0.5] * 4
