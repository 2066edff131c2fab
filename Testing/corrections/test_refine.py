from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import InputError, Region, Volume, pipeline, segment
from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.labels import ALL_REGIONS, Tissue
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.corrections import NOT_TUMOUR, CaseMemory, refine
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.preprocess.grid import Grid
from support.mistakes import ball, bite, deepest, mirrored_ball, relabelled, stroke_in
from support.results import result_of
from support.shapes import grid
from support.volumes import reordered


def nearest(volume, like):
    linear, offset = Grid.of(like).indices_in(Grid.of(volume))
    return replace(like, array=ndimage.affine_transform(volume.array, linear, offset, like.array.shape, order=0))


def empty(like):
    return replace(like, array=np.zeros(like.array.shape, np.uint8))


def assert_mended(result, flawed, truth, share=0.6):
    mistake = flawed.array != truth.array
    wrong = result.array != truth.array
    assert 1 - wrong[mistake].mean() > share
    # The corrector has learned real annotators' outlines, which lie up to a voxel outside the phantom's.
    box = boxes.grown(boxes.around(wrong | mistake), 1, wrong.shape)
    beside = ndimage.grey_dilation(truth.array[box], 3) != ndimage.grey_erosion(truth.array[box], 3)
    assert (wrong[box] & ~mistake[box] & ~beside).sum() < 0.05 * mistake.sum()


@pytest.mark.parametrize("kind", ["missed edema", "false lesion", "necrosis as edema", "enhancing as necrosis"])
def test_one_stroke_mends_a_mistake_in_three_dimensions(phantom, memory, kind):
    truth = phantom.tissues
    mistake, found, wanted = {
        "missed edema": lambda: (bite(truth), Tissue.HEALTHY, Tissue.EDEMA),
        "false lesion": lambda: (mirrored_ball(truth, 10), Tissue.ENHANCING, Tissue.HEALTHY),
        "necrosis as edema": lambda: (truth.array == 1, Tissue.EDEMA, Tissue.NECROSIS),
        "enhancing as necrosis": lambda: (truth.array == 3, Tissue.NECROSIS, Tissue.ENHANCING),
    }[kind]()
    flawed = relabelled(truth, mistake, found)
    assert_mended(refine(memory, flawed, stroke_in(mistake, truth, wanted)), flawed, truth)


def test_a_lesion_that_nothing_found_can_be_added(phantom, memory):
    truth = phantom.tissues
    unaware = replace(memory, probabilities=np.zeros_like(memory.probabilities))
    strokes = sum(stroke_in(truth.array == tissue, truth, tissue).array for tissue in (1, 2, 3))
    result = refine(unaware, empty(truth), replace(truth, array=strokes))
    for region in ALL_REGIONS:
        assert dice(region.mask(result.array), region.mask(truth.array)) > 0.7


def test_edits_elsewhere_stay_even_if_the_model_disagrees(phantom, memory):
    truth = phantom.tissues
    drawn = mirrored_ball(truth, 8)
    erased = (truth.array == 1) & ball(drawn.shape, deepest(truth.array == 1), 4)
    edited = relabelled(relabelled(truth, drawn, Tissue.EDEMA), erased, Tissue.ENHANCING)
    result = refine(memory, relabelled(edited, bite(truth), 0), stroke_in(bite(truth), truth, Tissue.EDEMA))
    assert (result.array == edited.array)[drawn | erased].all()


def test_only_the_false_lesion_that_was_pointed_at_goes(phantom, memory):
    truth = phantom.tissues
    first = mirrored_ball(truth, 7)
    second = np.roll(first, 24, axis=1)
    result = refine(memory, relabelled(truth, first | second, 2), stroke_in(first, truth, Tissue.HEALTHY))
    assert np.array_equal(result.array, relabelled(truth, second, 2).array)


@pytest.mark.parametrize("grazed", [0, 3])
def test_a_stroke_in_the_edema_takes_no_core_but_what_it_paints(phantom, memory, grazed):
    """The edema is a rim of 2 mm, as from a contrast T1 alone, and the model doubts all of the tumour."""
    core = Region.CORE.mask(phantom.tissues.array)
    rim = ndimage.binary_dilation(core, iterations=2) & ~core
    before = relabelled(relabelled(phantom.tissues, ~core, 0), rim, Tissue.EDEMA)
    k, j, _ = deepest(core)
    edge, strokes = np.flatnonzero(core[k, j])[0], empty(before)
    patch = np.s_[k, j - 1 : j + 2, edge - 2 : edge + 1]
    strokes.array[patch] = NOT_TUMOUR * ~core[patch]
    strokes.array[k, j - 1 : j - 1 + grazed, edge] = NOT_TUMOUR
    unsure = replace(memory, brain=memory.brain.only(["t1c"]), probabilities=memory.probabilities // 4)
    after, unpainted = refine(unsure, before, strokes).array, strokes.array == 0
    assert np.array_equal(after[core & unpainted], before.array[core & unpainted])
    assert not after[rim & unpainted].all()


def test_strokes_are_obeyed_however_implausible(phantom, memory):
    truth, rng = phantom.tissues, np.random.default_rng(0)
    strokes = np.zeros_like(truth.array)
    centre = deepest(truth.array != 0)
    strokes[ball(strokes.shape, centre, 3)] = NOT_TUMOUR
    strokes[tuple(rng.integers(np.subtract(centre, 25), np.add(centre, 25), (8, 3)).T)] = [1, 2, 3, NOT_TUMOUR] * 2
    strokes[0, 0, :5], strokes[-1, -1, -1] = 3, 1  # outside the head
    before = truth.array.copy()
    result = refine(memory, truth, replace(truth, array=strokes))
    assert np.array_equal(result.array[strokes != 0], strokes[strokes != 0] % NOT_TUMOUR)
    assert np.array_equal(truth.array, before)


def test_strokes_that_agree_change_nothing(phantom, memory):
    truth = phantom.tissues
    for strokes in (empty(truth), stroke_in(truth.array == 2, truth, Tissue.EDEMA)):
        assert np.array_equal(refine(memory, truth, strokes).array, truth.array)


def test_a_second_update_with_the_same_strokes_changes_nothing(phantom, memory):
    truth = phantom.tissues
    strokes = stroke_in(bite(truth), truth, Tissue.EDEMA)
    once = refine(memory, relabelled(truth, bite(truth), 0), strokes)
    assert np.array_equal(refine(memory, once, strokes).array, once.array)


def test_the_order_of_voxels_in_the_files_makes_no_difference(phantom, memory):
    truth = phantom.tissues
    flawed, strokes = relabelled(truth, bite(truth), 0), stroke_in(bite(truth), truth, Tissue.EDEMA)
    result = refine(memory, reordered(flawed, (2, 0, 1), (1,)), reordered(strokes, (1, 0, 2), (0, 2)))
    assert np.array_equal(result.array, reordered(refine(memory, flawed, strokes), (2, 0, 1), (1,)).array)


@pytest.mark.parametrize(("spacing", "degrees"), [((0.9, 0.9, 5), (0, 0, 0)), ((0.7, 0.7, 1.5), (12, -8, 20))])
def test_other_grids_are_mended_and_keep_no_trace_of_resampling(phantom, memory, spacing, degrees):
    like = grid(spacing, degrees, side_mm=150)
    like.ijk_to_ras[:3, 3] += (phantom.tissues.ijk_to_ras @ [*deepest(phantom.tissues.array != 0)[::-1], 1])[:3]
    truth = nearest(phantom.tissues, like)
    false = nearest(replace(phantom.tissues, array=mirrored_ball(phantom.tissues, 10).view(np.uint8)), like).array > 0
    result = refine(memory, relabelled(truth, false, 2), stroke_in(false, truth, Tissue.HEALTHY))
    assert np.array_equal(result.ijk_to_ras, like.ijk_to_ras)
    assert np.array_equal(result.array[~false], truth.array[~false])
    assert (result.array[false] != 0).mean() < 0.01


def test_any_subset_of_the_sequences_will_do(phantom, memory):
    truth = phantom.tissues
    false = mirrored_ball(truth, 10)
    flawed, strokes = relabelled(truth, false, 2), stroke_in(false, truth, Tissue.HEALTHY)
    for count in (1, 2, 3):
        for sequences in combinations(ALL_SEQUENCES, count):
            fewer = replace(memory, brain=memory.brain.only(sequences))
            assert_mended(refine(fewer, flawed, strokes), flawed, truth, share=0.9)


def test_a_whole_tumour_result_gains_no_other_tissue_and_loses_its_confidence(phantom, memory):
    truth = phantom.tissues
    before = result_of(empty(truth), (Region.WHOLE,), "superpixel-svm", notes=(Notice(Code.NO_TUMOUR),), confidence=0.4)
    after = refine(memory, before, stroke_in(truth.array == 2, truth, Tissue.EDEMA))
    assert np.unique(after.tissues.array).tolist() == [0, 2]
    assert dice(after.tissues.array != 0, truth.array != 0) > 0.8
    assert (after.regions, after.notes, after.confidence) == ((Region.WHOLE,), (), None)
    with pytest.raises(InputError, match=r"holds 3; its strokes can be 2 \(whole tumour\)"):
        refine(memory, before, stroke_in(truth.array == 3, truth, Tissue.ENHANCING))


def test_the_fifth_label_of_old_data_sets_survives(phantom, memory):
    truth = relabelled(phantom.tissues, phantom.tissues.array == 1, Tissue.NON_ENHANCING)
    result = refine(memory, relabelled(truth, bite(truth), 0), stroke_in(bite(truth), truth, Tissue.EDEMA))
    assert (result.array[truth.array == 4] == 4).all()


def test_labels_and_strokes_that_cannot_be_meant_are_refused(phantom, memory):
    truth = phantom.tissues
    strokes = stroke_in(truth.array == 2, truth, Tissue.HEALTHY)
    elsewhere = truth.ijk_to_ras + np.outer([0, 0, 300, 0], [0, 0, 0, 1])
    for labels, painted, message in (
        (truth, relabelled(strokes, strokes.array != 0, 7), "holds 7"),
        (truth, replace(strokes, array=np.where(strokes.array, np.float32("nan"), 0)), "holds nan"),
        (relabelled(truth, truth.array == 1, 9), strokes, "the value 9"),
        (truth, Volume(strokes.array[1:], strokes.ijk_to_ras), "same grid"),
        (Volume(truth.array, elsewhere), Volume(strokes.array, elsewhere), "within the brain"),
    ):
        with pytest.raises(InputError, match=message):
            refine(memory, labels, painted)


def test_a_saved_memory_gives_the_same_result(phantom, memory, tmp_path):
    truth, path = phantom.tissues, tmp_path / "memory"
    flawed, strokes = relabelled(truth, bite(truth), 0), stroke_in(bite(truth), truth, Tissue.EDEMA)
    memory.save(path)
    assert np.array_equal(refine(CaseMemory.load(path), flawed, strokes).array, refine(memory, flawed, strokes).array)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="memory of a case"):
        CaseMemory.load(path)


def test_a_results_own_probabilities_serve_in_place_of_segmenting_again(phantom, memory, monkeypatch):
    result = segment(phantom.study, probabilities=True, prepared=True)
    strokes = stroke_in(bite(phantom.tissues), phantom.tissues, Tissue.EDEMA)
    flawed = replace(result, tissues=relabelled(result.tissues, bite(phantom.tissues), 0))
    expected = refine(memory, flawed, strokes).tissues.array
    monkeypatch.delattr(pipeline, "predict_prepared")
    from_study = refine(phantom.study, flawed, strokes)
    monkeypatch.delattr(pipeline, "prepare_for")
    for found in (from_study, refine(CaseMemory.from_result(result), flawed, strokes)):
        assert dice(found.tissues.array != flawed.tissues.array, expected != flawed.tissues.array) > 0.9
    with pytest.raises(InputError, match="prepared=True"):
        CaseMemory.from_result(replace(result, prepared=None))


@pytest.mark.parametrize("wanted", [Tissue.ENHANCING, Tissue.HEALTHY])
def test_a_result_of_enhancing_tumour_alone_gains_no_other_tissue(phantom, memory, wanted):
    truth = relabelled(phantom.tissues, phantom.tissues.array != 3, 0)
    mistake = truth.array == 3 if wanted else mirrored_ball(phantom.tissues, 10)
    flawed = relabelled(truth, mistake, Tissue.ENHANCING - wanted)
    result = refine(memory, result_of(flawed, (Region.ENHANCING,), "cascade"), stroke_in(mistake, truth, wanted))
    assert np.unique(result.tissues.array).tolist() == [0, 3]
    assert (result.tissues.array[mistake] == wanted).mean() > 0.6
