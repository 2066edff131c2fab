import numpy as np
import pytest
import surface_distance
from medpy.metric import binary
from scipy import ndimage
from surface_distance import lookup_tables

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import Region, Tissue
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.measure.distances import element_areas
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.measure.scores import score
from support.volumes import OBLIQUE, reordered

SPACINGS = [(1.0, 1.0, 1.0), (5.0, 0.5, 0.8), (1.2, 1.0, 0.9)]


def scored(prediction, truth, spacing=(1.0, 1.0, 1.0)):
    volumes = (Volume(mask * np.uint8(Tissue.EDEMA), np.diag([*spacing[::-1], 1])) for mask in (prediction, truth))
    return score(*volumes, (Region.WHOLE,))[Region.WHOLE]


def cubes(*places):
    mask = np.zeros((40, 40, 40), bool)
    for place in places:
        mask[place] = True
    return mask


def blobs(rng, sigma, share):
    noise = ndimage.gaussian_filter(rng.normal(size=(26, 30, 34)), sigma, mode="wrap")
    return noise > np.quantile(noise, 1 - share)


def reference_hausdorff(prediction, truth, spacing, percent):
    distances = surface_distance.compute_surface_distances(truth, prediction, spacing)
    return surface_distance.compute_robust_hausdorff(distances, percent)


def plain_lesion_scores(prediction, truth, spacing):
    dilated = ndimage.binary_dilation(truth, ndimage.generate_binary_structure(3, 2), iterations=3)
    surroundings, lesion_count = ndimage.label(dilated, np.ones((3, 3, 3)))
    components, component_count = ndimage.label(prediction, np.ones((3, 3, 3)))
    rows, used = [], set()
    for number in range(1, lesion_count + 1):
        lesion = truth & (surroundings == number)
        matches = set(components[surroundings == number]) - {0}
        used |= matches
        union = np.isin(components, list(matches))
        if lesion.sum() * np.prod(spacing) > 50:
            rows.append((binary.dc(union, lesion), reference_hausdorff(union, lesion, spacing, 95) if matches else 374))
    return np.mean(rows + [(0, 374)] * (component_count - len(used)), axis=0)


@pytest.mark.parametrize("spacing", SPACINGS)
def test_every_surface_element_has_the_reference_area(spacing):
    reference_order = [int(f"{code:08b}"[::-1], 2) for code in range(256)]
    expected = lookup_tables.create_table_neighbour_code_to_surface_area(spacing)[reference_order]
    np.testing.assert_allclose(element_areas(spacing), expected)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize(("sigma", "share"), [(0.5, 0.3), (2, 0.02), (2, 0.2), (4, 0.1)])
def test_scores_equal_the_reference_libraries(spacing, sigma, share):
    rng = np.random.default_rng(1)
    truth = blobs(rng, sigma, share)
    prediction = np.roll(truth, 1, axis=1) ^ blobs(rng, 2, 0.01)
    lesion_dice, lesion_hd95 = plain_lesion_scores(prediction, truth, spacing)
    assert scored(prediction, truth, spacing) == pytest.approx(
        {
            "dice": binary.dc(prediction, truth),
            "jaccard": binary.jc(prediction, truth),
            "sensitivity": binary.sensitivity(prediction, truth),
            "specificity": binary.specificity(prediction, truth),
            "ppv": binary.precision(prediction, truth),
            "hausdorff": reference_hausdorff(prediction, truth, spacing, 100),
            "hd95": reference_hausdorff(prediction, truth, spacing, 95),
            "lesion_dice": lesion_dice,
            "lesion_hd95": lesion_hd95,
        }
    )
    assert dice(prediction, truth) == pytest.approx(binary.dc(prediction, truth))


CUBE = np.s_[5:15, 5:15, 5:15]


def test_hd95_takes_each_direction_alone_and_a_stray_component_costs_a_lesion():
    scores = scored(cubes(CUBE, np.s_[25:28, 5:8, 5:8]), cubes(CUBE))
    assert (scores["hd95"], scores["hausdorff"]) == (11, 13)
    assert (scores["lesion_dice"], scores["lesion_hd95"]) == (0.5, 187)


@pytest.mark.parametrize(
    ("prediction", "truth", "agreement", "distance"),
    [(cubes(), cubes(), 1, 0), (cubes(CUBE), cubes(), 0, 374), (cubes(), cubes(CUBE), 0, 374)],
)
def test_empty_masks(prediction, truth, agreement, distance):
    scores = scored(prediction, truth)
    assert {scores[name] for name in ("dice", "jaccard", "sensitivity", "ppv", "lesion_dice")} == {agreement}
    assert {scores[name] for name in ("hausdorff", "hd95", "lesion_hd95")} == {distance}
    assert scores["specificity"] == 1 - prediction.sum() / 40**3


@pytest.mark.parametrize(
    ("prediction", "truth", "expected"),
    [
        pytest.param([CUBE], [CUBE, np.s_[22:27, 5:10, 5:10]], 1 / 2, id="a gap of 7 parts two lesions"),
        pytest.param([CUBE], [CUBE, np.s_[21:26, 5:10, 5:10]], 2000 / 2125, id="a gap of 6 does not"),
        pytest.param([CUBE], [CUBE, np.s_[30:32, 5:10, 5:10]], 1, id="a lesion of 50 mm3 is dropped"),
        pytest.param([CUBE], [CUBE, np.s_[30:33, 5:22, 5:6]], 1 / 2, id="one of 51 mm3 is not"),
        pytest.param([CUBE, (31, 6, 6)], [CUBE, (30, 5, 5)], 1, id="matching a dropped lesion is no false positive"),
        pytest.param([CUBE, (17, 9, 9)], [CUBE], 2000 / 2001, id="a voxel within the dilation joins the lesion"),
        pytest.param([CUBE, (18, 9, 9)], [CUBE], 1 / 2, id="one beyond is a false positive"),
        pytest.param([CUBE, (17, 17, 17)], [CUBE], 1 / 2, id="the dilation has no corners"),
        pytest.param([np.s_[5:35, 5:15, 5:15]], [CUBE, np.s_[25:35, 5:15, 5:15]], 1 / 2, id="one component serves two"),
    ],
)
def test_lesion_wise_dice_of_cases_worked_by_hand(prediction, truth, expected):
    assert scored(cubes(*prediction), cubes(*truth))["lesion_dice"] == pytest.approx(expected)


def test_each_region_holds_its_tissues():
    truth = np.array([[[0, 1, 2, 3, 4, 3]]], np.uint8)
    prediction = np.array([[[0, 2, 2, 1, 1, 3]]], np.uint8)
    scores = score(Volume(prediction, np.eye(4)), Volume(truth, np.eye(4)))
    assert [scores[region]["dice"] for region in Region] == pytest.approx([1, 6 / 7, 2 / 3])


@pytest.mark.parametrize(("axes", "flips"), [((0, 1, 2), (1, 2)), ((2, 0, 1), ()), ((1, 2, 0), (0,))])
def test_voxel_order_does_not_matter(axes, flips):
    rng = np.random.default_rng(2)
    prediction, truth = (Volume(blobs(rng, 3, 0.2).astype(np.uint8), OBLIQUE) for _ in range(2))
    assert score(reordered(prediction, axes, flips), truth) == score(prediction, truth)


@pytest.mark.parametrize(("place", "value"), [((0, 3), 1.0), ((1, 3), 0.3), ((2, 2), 1.01), ((0, 1), 0.05)])
def test_another_grid_is_refused(place, value):
    moved = np.eye(4)
    moved[place] = value
    with pytest.raises(InputError, match=r"mine .* and theirs .* same grid"):
        score(Volume(cubes(CUBE), moved, "mine"), Volume(cubes(CUBE), np.eye(4), "theirs"))
