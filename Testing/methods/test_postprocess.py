"""From probabilities to labels."""

import numpy as np
import pytest

from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import ALL_REGIONS, Tissue
from BrainTumorSegLib.methods.postprocess import best_cut, decide
from support.tiny_cases import distance

SHAPE = (48, 48, 96)
NOTHING = np.zeros(SHAPE, np.float32)


def ball(radius, probability=1.0, x=24):
    return (distance(SHAPE, (24, 24, x), (radius,) * 3) < 1) * np.float32(probability)


def decided(whole, core=NOTHING, enhancing=NOTHING):
    probabilities = dict(zip(ALL_REGIONS, (whole, core, enhancing), strict=True))
    return decide(boxes.whole(SHAPE), probabilities, Brain({}, np.ones(SHAPE, bool)))


@pytest.mark.parametrize("seed", range(4))
def test_the_cut_is_the_best_for_truths_drawn_from_the_probabilities(seed):
    rng = np.random.default_rng(seed)
    probability = rng.uniform(0.03, rng.uniform(0.4, 1), 200_000) ** rng.uniform(0.5, 1)
    truth = rng.random(len(probability)) < probability

    def dice(cut):
        return 2 * np.sum(truth & (probability >= cut)) / (truth.sum() + np.sum(probability >= cut))

    cut, expected = best_cut(probability)
    assert dice(cut) > max(map(dice, np.linspace(0, 1, 41))) - 0.002
    assert expected == pytest.approx(dice(cut), abs=0.01)


def test_sure_probabilities_give_their_own_outlines_and_no_warning():
    result = decided(ball(18), ball(12), ball(12) - ball(7))
    expected = np.select([ball(7) > 0, ball(12) > 0, ball(18) > 0], [Tissue.NECROSIS, Tissue.ENHANCING, Tissue.EDEMA])
    assert np.array_equal(result.tissues, expected)
    assert result.warnings == ()
    assert result.confidence > 0.99


def test_what_the_tumour_encloses_is_core():
    tissues = decided(ball(18) - ball(8)).tissues
    assert np.array_equal(tissues == Tissue.NECROSIS, ball(8) > 0)


def test_a_small_second_lesion_is_kept_if_sure_and_else_mentioned():
    sure, unsure = (decided(ball(20) + ball(7, probability, x=70)) for probability in (0.9, 0.55))
    assert np.array_equal(sure.tissues > 0, ball(20) + ball(7, x=70) > 0)
    assert np.array_equal(unsure.tissues > 0, ball(20) > 0)
    assert sure.places == ()
    assert [np.count_nonzero(place.tissues) for place in unsure.places] == [np.count_nonzero(ball(7))]


def test_a_speck_is_no_tumour_and_nor_is_a_faint_patch_but_that_is_mentioned():
    speck, patch = decided(ball(4)), decided(ball(12, 0.4))
    assert not speck.tissues.any()
    assert not patch.tissues.any()
    assert len(patch.places) == 1


def test_an_unsure_core_is_outlined_with_a_warning_and_unlikely_enhancement_is_not():
    result = decided(ball(18), ball(12, 0.3), ball(8, 0.28))
    assert np.array_equal(result.tissues == Tissue.NECROSIS, ball(12) > 0)
    assert not (result.tissues == Tissue.ENHANCING).any()
    core, enhancing = result.warnings
    assert "tumour core is uncertain" in core
    assert "enhancing tumour" in enhancing
