"""From probabilities to labels."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import ALL_REGIONS, Region, Tissue
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.methods.model_file import Fitted, Model
from BrainTumorSegLib.methods.postprocess import best_cut, decide, decide_from
from support.tiny_cases import distance

SHAPE = (48, 48, 96)
NOTHING = np.zeros(SHAPE, np.float32)
BRAIN = Brain(dict.fromkeys(ALL_SEQUENCES, NOTHING), np.ones(SHAPE, bool))


def ball(radius, probability=1.0, x=24):
    return (distance(SHAPE, (24, 24, x), (radius,) * 3) < 1) * np.float32(probability)


def tube(radius, probability=1.0):
    """30 mm long, through the middle of the first ball."""
    return (distance(SHAPE, (24, 24, 24), (radius, 1e6, radius)) < 1) * ball(15, probability)


def scanned(**images):
    return Brain({MriSequence(name): image for name, image in images.items()}, BRAIN.mask)


def decided(whole, core=NOTHING, enhancing=NOTHING, brain=BRAIN):
    probabilities = dict(zip(ALL_REGIONS, (whole, core, enhancing), strict=True))
    return decide(boxes.whole(SHAPE), probabilities, brain)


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


def test_a_speck_is_a_place_and_a_faint_patch_is_nothing():
    speck, patch = decided(ball(4)), decided(ball(12, 0.4))
    assert not speck.tissues.any()
    assert not patch.tissues.any()
    assert (len(speck.places), len(patch.places)) == (1, 0)


def test_one_of_two_models_suffices_for_a_nodule_that_enhances_but_not_for_a_patch_that_does_not():
    nodule, patch = both([ball(4)] * 3, None), both([ball(6), NOTHING, NOTHING], None)
    assert np.array_equal(nodule.tissues == Tissue.ENHANCING, ball(4) > 0)
    assert not patch.tissues.any()
    assert len(patch.places) == 1


def test_a_trace_of_enhancement_is_outlined_if_it_is_a_nodule_and_is_a_place_if_it_is_as_thin_as_a_vessel():
    assert np.count_nonzero(tube(1.5)) >= np.count_nonzero(ball(4))
    nodule, vessel = (decided(ball(20), ball(16), trace) for trace in (ball(4, 0.8), tube(1.5, 0.8)))
    assert np.array_equal(nodule.tissues == Tissue.ENHANCING, ball(4) > 0)
    assert nodule.places == ()
    assert not (vessel.tissues == Tissue.ENHANCING).any()
    (place,) = vessel.places
    assert np.array_equal(place.tissues, 3 * (tube(1.5) > 0)[place.box])


def test_an_unsure_nodule_is_only_a_place():
    result = decided(ball(20), ball(12), ball(4, 0.6))
    assert not (result.tissues == Tissue.ENHANCING).any()
    assert len(result.places) == 1


@pytest.mark.parametrize("radius", [4, 8])
def test_what_is_as_bright_without_contrast_is_not_enhancing_tumour(radius):
    clot, nodule = ball(radius), ball(radius, x=70)
    tumours = ball(20) + ball(20, x=70), ball(12) + ball(12, x=70), clot + nodule
    contrast = 4 * (clot + nodule)
    with_plain = decided(*tumours, scanned(t1=4 * clot, t1c=contrast))
    without_plain = decided(*tumours, scanned(t1c=contrast))
    assert np.array_equal(with_plain.tissues == Tissue.ENHANCING, nodule > 0)
    assert with_plain.places == ()
    assert np.array_equal(without_plain.tissues == Tissue.ENHANCING, clot + nodule > 0)


def test_a_remnant_stays_when_the_clot_that_it_touches_is_dropped():
    remnant, clot = ball(7, x=17), ball(7, x=29) * (1 - ball(7, x=17))
    result = decided(ball(20), ball(16), remnant + clot, scanned(t1=4 * clot, t1c=4 * (clot + remnant)))
    enhancing = result.tissues == Tissue.ENHANCING
    assert enhancing[remnant > 0].mean() > 0.95
    assert enhancing[clot > 0].mean() < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_rough_rim_has_its_necrosis_inside_it_in_one_piece(seed):
    noise = np.random.default_rng(seed).normal(0, 0.04, (2, *SHAPE))
    depth = distance(SHAPE, (24, 24, 24), (12,) * 3)
    core, rim = np.float32(depth + noise[0] < 1), np.float32((depth + noise[1] < 1) & (depth > 0.55))
    assert ndimage.label(core > rim)[1] > 50
    tissues = decided(ball(18), core, rim).tissues
    assert np.array_equal(tissues == Tissue.NECROSIS, depth <= 0.55)
    assert np.array_equal(tissues > 0, ball(18) > 0)


def test_a_small_core_is_left_alone_by_enhancement_in_another_lesion():
    tissues = decided(ball(18) + ball(18, x=70), ball(3.5) + ball(8, x=70), ball(8, x=70)).tissues
    assert np.array_equal(tissues == Tissue.NECROSIS, ball(3.5) > 0)


def test_a_model_that_tells_no_edema_gives_none():
    result = decide(boxes.whole(SHAPE), {Region.CORE: ball(13), Region.ENHANCING: ball(12)}, BRAIN)
    assert np.array_equal(result.tissues, Tissue.ENHANCING * ball(12))


def test_a_core_that_does_not_enhance_stays_beside_one_that_does():
    tissues = decided(ball(20), np.maximum(ball(8, x=18), ball(8, x=31)), ball(8, x=18)).tissues
    assert (tissues[ball(6, x=32) > 0] == Tissue.NECROSIS).all()


@pytest.mark.parametrize(("x", "where"), [(12, "lateral part, on the right"), (36, "medial part, on the right")])
def test_a_note_says_where_the_two_models_disagree_and_is_no_warning(x, where):
    result = both([ball(12), NOTHING, NOTHING], [np.maximum(ball(12), ball(11, x=x)), NOTHING, NOTHING])
    assert result.notes == (f"Look first at the whole tumour, in its {where}: the outline is least certain there.",)
    assert result.warnings == ()


def test_one_model_points_to_the_region_of_which_it_is_least_sure():
    result = decided(ball(18), ball(14, 0.45), ball(9, 0.95))
    assert [note.values["region"] for note in result.notes] == ["tumour core"]


def test_an_unsure_core_and_enhancing_tumour_are_still_outlined():
    tissues = decided(ball(18), ball(14, 0.3), ball(14, 0.32) - ball(8, 0.32)).tissues
    assert np.array_equal(Region.CORE.mask(tissues), ball(14) > 0)
    assert np.array_equal(Region.ENHANCING.mask(tissues), ball(14) > ball(8))


def test_only_volumes_that_lie_far_apart_give_a_warning():
    def warnings(first, second):
        return both([ball(first), NOTHING, NOTHING], [ball(second), NOTHING, NOTHING]).warnings

    assert warnings(20, 10) == ("One model finds 33 mL of whole tumour, and the other only 4 mL.",)
    assert warnings(20, 16) == warnings(10, 5) == ()


def test_volumes_change_smoothly_as_a_model_grows_less_sure():
    log_odds = np.array([(1 - distance(SHAPE, (24, 24, 24), (radius,) * 3)) * 8 for radius in (20, 14, 12)])
    results = [decided(*expit(log_odds - shift).astype(np.float32)) for shift in np.arange(0, 2, 0.05)]
    volumes = np.array([[region.mask(result.tissues).sum() for region in ALL_REGIONS] for result in results])
    assert np.abs(np.diff(np.log(volumes), axis=0)).max() < 0.08
    assert np.all(volumes[-1] < 0.6 * volumes[0])
