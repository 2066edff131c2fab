"""From probabilities to labels."""

import numpy as np
import pytest
from scipy.special import expit

from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import ALL_REGIONS, Region, Tissue
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.model_file import Fitted, Model
from BrainTumorSegLib.methods.postprocess import best_cut, decide, decide_from
from support.tiny_cases import distance

SHAPE = (48, 48, 96)
NOTHING = np.zeros(SHAPE, np.float32)
BRAIN = Brain(dict.fromkeys(ALL_SEQUENCES, NOTHING), np.ones(SHAPE, bool))


def ball(radius, probability=1.0, x=24):
    return (distance(SHAPE, (24, 24, x), (radius,) * 3) < 1) * np.float32(probability)


def decided(whole, core=NOTHING, enhancing=NOTHING):
    probabilities = dict(zip(ALL_REGIONS, (whole, core, enhancing), strict=True))
    return decide(boxes.whole(SHAPE), probabilities, BRAIN)


def both(*models):
    found = [each and (boxes.whole(SHAPE), np.array(each)) for each in models]
    return decide_from(found, BRAIN, Model("ensemble", ALL_SEQUENCES, {}, Fitted({}), {}), (0.6, 0.4))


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


def test_a_small_second_lesion_is_kept_if_sure_and_else_becomes_a_place():
    sure, unsure = (decided(ball(20) + ball(9, probability, x=70)) for probability in (0.9, 0.68))
    assert np.array_equal(sure.tissues > 0, ball(20) + ball(9, x=70) > 0)
    assert np.array_equal(unsure.tissues > 0, ball(20) > 0)
    assert (sure.places, unsure.warnings) == ((), ())
    (place,) = unsure.places
    assert np.array_equal(place.tissues, 2 * ball(9, x=70)[place.box])
    assert np.count_nonzero(place.tissues) == np.count_nonzero(ball(9))


def test_a_speck_is_a_place_with_a_warning_and_a_faint_patch_is_nothing():
    speck, patch = decided(ball(4)), decided(ball(12, 0.4))
    assert not speck.tissues.any()
    assert not patch.tissues.any()
    assert (len(speck.places), speck.warnings) == (1, (Notice(Code.ONLY_CANDIDATES),))
    assert (patch.places, patch.warnings) == ((), ())


def test_one_of_two_models_suffices_for_a_nodule_that_enhances_but_not_for_a_patch_that_does_not():
    nodule, patch = both([ball(4)] * 3, None), both([ball(6), NOTHING, NOTHING], None)
    assert np.array_equal(nodule.tissues == Tissue.ENHANCING, ball(4) > 0)
    assert not patch.tissues.any()
    assert len(patch.places) == 1


def test_a_trace_of_enhancement_in_a_large_tumour_is_a_place_within_it():
    result = decided(ball(20), ball(12), ball(4, 0.8))
    assert not (result.tissues == Tissue.ENHANCING).any()
    (place,) = result.places
    assert np.array_equal(place.tissues, 3 * (ball(4) > 0)[place.box])


@pytest.mark.parametrize(("x", "where"), [(12, "lateral part, on the right"), (36, "medial part, on the right")])
def test_a_warning_says_where_the_two_models_disagree(x, where):
    tumour = [ball(12), NOTHING, NOTHING]
    assert both(tumour, tumour).warnings == ()
    (warning,) = both(tumour, [np.maximum(ball(12), ball(11, x=x)), NOTHING, NOTHING]).warnings
    assert warning == f"The two models disagree on the whole tumour, most in its {where}."


def test_one_model_warns_of_an_unsure_outline_without_naming_a_score():
    result = decided(ball(18), ball(14, 0.3), ball(12, 0.32))
    assert np.array_equal(Region.CORE.mask(result.tissues), ball(14) > 0)
    assert [warning.partition(",")[0] for warning in result.warnings] == [
        f"The outline of the {name} is uncertain" for name in ("tumour core", "enhancing tumour")
    ]


def test_volumes_change_smoothly_as_a_model_grows_less_sure():
    log_odds = np.array([(1 - distance(SHAPE, (24, 24, 24), (radius,) * 3)) * 8 for radius in (20, 14, 12)])
    results = [decided(*expit(log_odds - shift).astype(np.float32)) for shift in np.arange(0, 2, 0.05)]
    volumes = np.array([[region.mask(result.tissues).sum() for region in ALL_REGIONS] for result in results])
    assert np.abs(np.diff(np.log(volumes), axis=0)).max() < 0.08
    assert np.all(volumes[-1] < 0.6 * volumes[0])
