import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import BrainTumorSegLib
from BrainTumorSegLib.core.labels import Region, Tissue
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import find_case
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.diameters import Line, find_diameters
from BrainTumorSegLib.measure.grids import Plane
from BrainTumorSegLib.measure.measurements import LesionChoice, measure, summary_row
from support.diameter_oracle import brute_force_in
from support.shapes import balls, grid, with_ellipsoid
from support.volumes import OBLIQUE, reordered


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.5, 0.5, 3), (0.9, 1.3, 2), (2, 2, 5)])
@pytest.mark.parametrize("seed", range(5))
def test_an_ellipsoid_is_measured_to_within_a_voxel_at_any_angle(spacing, seed):
    rng = np.random.default_rng(seed)
    axes = rng.uniform((35, 15, 30), (60, 35, 50))
    if max(spacing) == 1:  # thin slices are measured in all planes, so the axial one must show the most
        axes[2] = 14
    empty = grid(spacing, (0, 0, rng.uniform(0, 360)), side_mm=66)
    tissues = with_ellipsoid(empty, axes, (*rng.uniform(-1, 1, 2), 0), (0, 0, rng.uniform(0, 180)))
    (lesion,) = measure(tissues).lesions
    np.testing.assert_allclose(lesion.diameters.lengths_mm, axes[:2], atol=max(spacing[:2]))
    assert lesion.volume_ml == pytest.approx(np.pi / 6000 * axes.prod(), rel=0.01 * max(spacing))


@pytest.mark.parametrize(
    ("diameters", "slice_mm", "plane", "lengths"),
    [
        ((40, 16, 30), 1, "coronal", (40, 30)),
        ((16, 30, 40), 1.5, "sagittal", (40, 30)),
        ((40, 16, 30), 3, "axial", (40, 16)),
        ((30, 30, 30), 1, "axial", (30, 30)),
    ],
)
def test_the_plane_shows_the_most_unless_the_slices_are_thick(diameters, slice_mm, plane, lengths):
    found = measure(with_ellipsoid(grid((1, 1, slice_mm)), diameters)).lesions[0].diameters
    assert (found.plane, found.lengths_mm) == (plane, pytest.approx(lengths, abs=1.1))


def test_on_tilted_slices_the_lines_cross_at_a_right_angle_in_one_slice():
    tissues = with_ellipsoid(grid((0.8, 1, 2), (20, -15, 40)), 40, (3, -4, 5))
    found = measure(tissues).lesions[0].diameters
    np.testing.assert_allclose(found.lengths_mm, 40, atol=1)
    ends = np.array([found.longest.start, found.longest.end, found.perpendicular.start, found.perpendicular.end])
    np.testing.assert_allclose(np.linalg.norm(ends - (3, -4, 5), axis=1), 20, atol=1)
    assert (ends[1] - ends[0]) @ (ends[3] - ends[2]) == pytest.approx(0, abs=1e-6)
    slices = np.linalg.solve(tissues.ijk_to_ras, np.c_[ends, np.ones(4)].T)[2]
    np.testing.assert_allclose(slices, slices[0].round())


def test_volumes_are_exact_on_a_skewed_grid():
    array = np.zeros((20, 20, 20), np.uint8)
    array[2:12, 2:12, 2:12], array[3:8, 3:8, 3:8], array[3:5, 3:8, 3:8] = Tissue.EDEMA, Tissue.NECROSIS, 3
    shear = np.eye(4)
    shear[0, 1], shear[1, 2] = 0.3, 0.2
    volumes = measure(Volume(array, OBLIQUE @ shear)).volumes_ml
    assert volumes == pytest.approx({"whole": 1.98, "core": 0.125 * 1.98, "enhancing": 0.05 * 1.98})


@pytest.mark.parametrize("seed", range(40))
def test_ragged_shapes_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=(3, *rng.integers(1, 26, 2))), rng.uniform(0, 2.5))
    mask = noise >= np.quantile(noise, rng.uniform(0.1, 0.7))
    spacing = rng.choice([1, 1, 0.7, 1.6], 3)
    found = find_diameters(Volume(mask, np.diag([*spacing[::-1], 1])))
    assert (*found.lengths_mm, found.measurable) == pytest.approx(brute_force_in(found.plane, mask, spacing), abs=1e-3)
    for plane in Plane if spacing.max() < 1.5 else ():
        longest, across, measurable = brute_force_in(plane, mask, spacing)
        assert (measurable, longest * across) <= (found.measurable, 1.011 * found.product_mm2)


def test_real_labels_agree_with_brute_force(real_case):
    tissues = read_label_file(find_case(real_case("BraTS2021_00014")).labels).tissues
    for lesions in measure(tissues).lesions_by_region.values():
        found = find_diameters(lesions[0].mask)
        expected = brute_force_in(found.plane, lesions[0].mask.array, tissues.spacing)
        assert (*found.lengths_mm, found.measurable) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("axes", "flips"), [((2, 0, 1), (0,)), ((1, 2, 0), (1, 2)), ((0, 2, 1), ())])
def test_voxel_order_changes_no_size(axes, flips):
    tissues = with_ellipsoid(grid((0.9, 1.2, 2), (5, 10, 20)), (40, 20, 60), degrees=(20, 0, 30))
    tissues = with_ellipsoid(tissues, 14, (5, 5, 0), tissue=Tissue.NECROSIS)
    first, second = (measure(each).lesions[0] for each in (tissues, reordered(tissues, axes, flips)))
    assert second.diameters.lengths_mm == pytest.approx(first.diameters.lengths_mm)
    assert second.volume_ml == pytest.approx(first.volume_ml)


def test_a_rim_around_necrosis_counts_only_through_a_nodule():
    pipe = with_ellipsoid(grid(side_mm=(60, 60, 20)), (46, 46, 1e4))
    rim = with_ellipsoid(pipe, (40, 40, 1e4), tissue=Tissue.NECROSIS)
    sizes = measure(rim)
    assert not sizes.lesions[0].diameters.measurable
    assert sizes.sum_of_products_mm2(Region.ENHANCING) == 0
    np.testing.assert_allclose(sizes.whole_diameters.lengths_mm, 46, atol=1)
    assert measure(with_ellipsoid(rim, 16, (15, 0, 0))).lesions[0].diameters.measurable


@pytest.mark.parametrize(
    ("diameters", "slice_mm", "why_not"),
    [
        ((12, 12, 12), 1, None),
        ((8, 8, 8), 1, "under 10 mm"),
        ((30, 8, 30), 1, "a thin wall, with no nodule"),
        ((30, 30, 1), 1, "a thin wall, with no nodule"),
        ((30, 30, 5), 9, "on one slice only"),
        ((12, 12, 40), 7, "under twice the slice spacing"),
    ],
)
def test_measurable_takes_10_mm_two_slices_and_twice_the_slice_spacing(diameters, slice_mm, why_not):
    (lesion,) = measure(with_ellipsoid(grid((1, 1, slice_mm)), diameters)).lesions
    assert lesion.diameters.why_not_measurable == why_not


def test_lesions_come_largest_first_and_three_are_targets():
    sizes = [14, 30, 6, 18, 24, 1]
    centres = [(-30, -30, 0), (25, 25, 0), (0, 0, 30), (30, -30, 0), (-30, 30, 0), (0, 0, -30)]
    tissues = balls(*zip(sizes, centres, strict=True))
    found = measure(tissues)
    np.testing.assert_allclose([each.diameters.lengths_mm[0] for each in found.lesions], [30, 24, 18, 14, 6], atol=1)
    assert [lesion.number for lesion in found.targets(Region.ENHANCING)] == [1, 2, 3]
    assert found.sum_of_products_mm2(Region.ENHANCING) == pytest.approx(31**2 + 25**2 + 19**2, rel=0.03)
    # The single voxel is no lesion, but it is tumour.
    assert found.volumes_ml["enhancing"] - sum(each.volume_ml for each in found.lesions) == pytest.approx(0.001)


@pytest.mark.parametrize("regions", [(Region.WHOLE,), (Region.WHOLE, Region.CORE)])
def test_regions_that_the_labels_cannot_tell_are_left_out(regions):
    found = measure(with_ellipsoid(grid(), 20, tissue=Tissue.EDEMA), regions)
    assert tuple(found.volumes_ml) == regions
    assert list(found.lesions_by_region) == [Region.WHOLE] == [lesion.region for lesion in found.lesions]


def test_no_tumour_has_no_lesions():
    found = measure(grid())
    assert (found.lesions, found.whole_diameters, found.side, found.notes) == ((), None, None, ())
    assert set(found.volumes_ml.values()) == {0}


@pytest.mark.parametrize(("region", "tissue"), [(Region.ENHANCING, Tissue.ENHANCING), (Region.CORE, Tissue.NECROSIS)])
def test_labels_of_one_inner_region_claim_no_other(region, tissue):
    found = measure(with_ellipsoid(grid(), 20, tissue=tissue), (region,))
    assert (list(found.volumes_ml), found.lesion_region, found.foci) == ([region], region, 1)
    assert {column for column in summary_row(found) if column.endswith("_ml")} == {f"{region}_ml"}


def test_the_tissues_add_up_to_the_regions():
    tissues = with_ellipsoid(with_ellipsoid(grid(), 50, tissue=Tissue.EDEMA), 30)
    found = measure(with_ellipsoid(tissues, 20, tissue=Tissue.NECROSIS))
    whole, core, centre = np.pi / 6000 * np.array([50, 30, 20]) ** 3
    expected = {"edema": whole - core, "enhancing": core - centre, "necrosis": centre}
    np.testing.assert_allclose(found.core_diameters.lengths_mm, 30, atol=1)
    assert found.tissues_ml == pytest.approx(expected, rel=0.02)


def test_a_small_part_is_a_focus_unless_it_is_edema_alone():
    tumour = balls((30, (0, 0, 0)), (8, (30, 0, 0)), (4, (0, 30, 0)))
    assert measure(with_ellipsoid(tumour, 8, (-30, 0, 0), tissue=Tissue.EDEMA)).foci == 2
    assert measure(with_ellipsoid(tumour, 12, (-30, 0, 0), tissue=Tissue.EDEMA)).foci == 3


def ring(wall_mm, shape="round"):
    """A pipe of 50 mm around necrosis, and 16 mm long."""
    y, x = np.indices((80, 80)) - 39.7
    radius = {"round": np.hypot(x, y), "square": np.maximum(abs(x), abs(y)), "open": np.hypot(x, y)}[shape]
    section = np.select([(radius > 25) | ((shape == "open") & (x < -8)), radius > 25 - wall_mm], [0, 3], 1)
    matrix = np.eye(4)
    matrix[:2, 3] = -39.7
    return Volume(np.tile(section.astype(np.uint8), (16, 1, 1)), matrix)


@pytest.mark.parametrize("shape", ["round", "square", "open"])
@pytest.mark.parametrize("wall_mm", [3, 5, 7, 8])
def test_lines_along_two_walls_of_a_ring_are_no_measurable_nodule(wall_mm, shape):
    (lesion,) = measure(ring(wall_mm, shape)).lesions
    assert not lesion.target
    assert lesion.diameters.perpendicular.length_mm < 2 * wall_mm + 1


@pytest.mark.parametrize("shape", ["round", "square"])
def test_on_a_ring_the_nodule_is_measured_and_not_the_wall(shape):
    found = measure(with_ellipsoid(ring(4, shape), (18, 18, 1e4), (16, 0, 0))).lesions[0].diameters
    assert found.measurable
    assert 16 < found.lengths_mm[1] <= found.lengths_mm[0] < 27
    assert np.linalg.norm(found.middle[:2] - (16, 0)) < 7


def test_the_roof_of_a_thin_shell_is_no_nodule():
    shell = with_ellipsoid(with_ellipsoid(grid(), 46), 40, tissue=Tissue.NECROSIS)
    assert not measure(shell).lesions[0].diameters.measurable
    assert measure(with_ellipsoid(shell, 16, (0, 0, 15))).lesions[0].diameters.measurable


def test_a_thick_wall_is_measured_across_itself():
    found = measure(ring(13)).lesions[0].diameters_in(Plane.AXIAL)
    assert found.measurable
    assert found.perpendicular.length_mm == pytest.approx(14, abs=2.5)


def test_a_pinhole_of_necrosis_leaves_a_mass_solid():
    mass = with_ellipsoid(with_ellipsoid(grid(), 40), (3, 3, 1e4), (4, 5, 0), tissue=Tissue.NECROSIS)
    np.testing.assert_allclose(measure(mass).lesions[0].diameters.lengths_mm, 40, atol=1.5)


def test_the_users_lines_and_targets_survive_storing_and_edits_elsewhere():
    lesions = [(30, (25, 25, 0)), (24, (-30, 30, 0)), (18, (30, -30, 0)), (14, (-30, -30, 0))]
    first, _, _, fourth = measure(balls(*lesions)).lesions
    lines = Line((25, 15, 0), (25, 35, 0)), Line((12, 25, 0), (38, 25, 0))
    stored = json.dumps([asdict(first.choose(lines=lines)), asdict(fourth.choose(target=True))])
    choices = [LesionChoice.from_dict(each) for each in json.loads(stored)]
    found = measure(balls((34, (0, 0, 30)), *lesions), choices=choices)  # a new lesion, which renumbers the others
    assert [(each.number, each.target_by_user) for each in found.targets(Region.ENHANCING)] == [
        (1, False),
        (3, False),
        (5, True),
    ]
    assert (found.lesions[1].diameters.lengths_mm, found.lesions[1].diameters.by_user) == ((26, 20), True)
    assert found.choices == tuple(choices)
    refused = measure(balls(*lesions), choices=[*choices, found.lesions[1].choose(target=False)]).lesions[0]
    assert (refused.target, refused.diameters.by_user) == (False, True)


def test_lines_that_no_longer_lie_on_their_lesion_are_dropped_with_a_note():
    lines = Line((-25, 0, 0), (25, 0, 0)), Line((0, -25, 0), (0, 25, 0))
    choice = measure(balls((50, (0, 0, 0)))).lesions[0].choose(lines=lines)
    found = measure(balls((20, (0, 0, 0))), choices=[choice])
    assert (found.lesions[0].diameters.by_user, found.choices, Notice(Code.LINES_DROPPED) in found.notes) == (
        False,
        (),
        True,
    )
    assert measure(balls((20, (40, 0, 0))), choices=[choice]).choices == ()


def test_measuring_does_not_import_scipy():
    script = "import sys, BrainTumorSegLib.measure.measurements; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=Path(BrainTumorSegLib.__file__).parents[1], check=True)


def test_an_outline_with_too_many_corners_is_still_measured_closely():
    disc = with_ellipsoid(grid((0.1, 0.1, 40), side_mm=72), (70, 50, 20), degrees=(0, 0, 30))
    np.testing.assert_allclose(measure(disc).lesions[0].diameters.lengths_mm, (70, 50), atol=0.1)
