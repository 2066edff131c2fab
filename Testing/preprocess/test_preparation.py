from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import MriSequence, Study, Volume
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.preprocess.alignment import LEFT_ALONE
from BrainTumorSegLib.preprocess.foreground import find_foreground
from BrainTumorSegLib.preprocess.grid import Grid, resample, rotation, values_at
from BrainTumorSegLib.preprocess.preparation import prepare
from BrainTumorSegLib.preprocess.scan import HeadScan
from BrainTumorSegLib.preprocess.template import Template
from BrainTumorSegLib.preprocess.template_registration import refit_template, register_template
from support.clinical import Protocol, dice, make_clinical, mask_on, rigid
from support.patients import patient, patient_in_clinic
from support.perturbations import cropped
from support.real_head import BRAIN, HEAD, needs_real_head, variants
from support.volumes import OBLIQUE, reordered

T1, T1C, T2, FLAIR = MriSequence


def brain_of(ready):
    return Volume(ready.brain.mask, ready.grid.ijk_to_ras)


def degrees_between(first, second):
    return np.degrees(np.arccos(min(abs(first @ second), 1)))


@pytest.fixture(scope="module")
def ready():
    return prepare(patient_in_clinic().study)


def test_moved_thick_scans_are_aligned_within_a_millimetre(ready):
    case = patient_in_clinic()
    assert min(case.alignment_errors({})) > 3
    assert max(case.alignment_errors(ready.transforms)) < 1


def test_the_tumour_stays_in_the_mask_and_the_midline_is_straightened(ready):
    case = patient_in_clinic()
    tumour = case.as_scanned(patient().tissues)
    assert mask_on(brain_of(ready), tumour)[tumour.array > 0].mean() > 0.99
    sideways = case.poses[T1C][:3, 0]
    assert degrees_between(sideways, np.array([1, 0, 0])) > 8
    assert degrees_between(sideways, ready.grid.ijk_to_ras[:3, 0]) < 3


def test_a_template_fit_that_stops_short_of_the_top_is_mended_by_the_scans_together():
    study, template = patient_in_clinic().study, Template.load()
    scan = HeadScan.of(find_foreground(study.reference), "scan")
    right = register_template(scan, template).to_ras
    squashed = right @ np.diag([1, 1, 0.78, 1]) @ rigid((0, 0, 0), (0, 0, -8))
    top = (0, 0, 60, 1)
    assert np.linalg.norm((squashed - right) @ top) > 15
    assert np.linalg.norm((refit_template([scan, scan], template, squashed) - right) @ top) < 3
    assert refit_template([scan, scan], template, right) is right


def test_stripped_scans_are_moved_only_if_they_need_it():
    study = patient().study.only([T1C, T2])
    assert prepare(study).steps[0] == LEFT_ALONE
    centre = (study.reference.ijk_to_ras @ (120, 120, 77, 1))[:3]
    motion = rigid((0, 2, 2), (2, -2, 1), centre)
    moved = replace(study.scans[T2], ijk_to_ras=motion @ study.scans[T2].ijk_to_ras)
    found = prepare(Study({T1C: study.reference, T2: moved})).transforms
    assert list(found) == [T2]
    np.testing.assert_allclose((found[T2] @ motion @ (*centre, 1))[:3], centre, atol=0.5)
    np.testing.assert_allclose((found[T2] @ motion)[:3, :3], np.eye(3), atol=0.01)


def test_a_stripped_brain_that_lies_askew_in_its_grid_is_straightened():
    scan = patient().study.scans[FLAIR]
    turn = rigid((0, 10, 15), (0, 0, 0), (scan.ijk_to_ras @ (120, 120, 77, 1))[:3])
    askew = replace(scan, array=resample(scan.array, Grid(scan.array.shape, turn @ scan.ijk_to_ras), Grid.of(scan)))
    assert degrees_between(turn[:3, 0], prepare(Study({FLAIR: askew})).grid.ijk_to_ras[:3, 0]) < 3


@needs_real_head
@pytest.mark.parametrize("name", ["the same, tilted, axial 5 mm", "like a T2, axial 6 mm", "top and bottom cut off"])
def test_the_brain_is_found_in_a_real_head_however_it_was_scanned(name):
    sequence, make = variants()[name]
    scan, pose = make()
    brain = read_volume(BRAIN)
    expected = mask_on(replace(brain, ijk_to_ras=pose @ brain.ijk_to_ras), scan)
    ready = prepare(Study({sequence: scan}))
    assert any("not examined" in step for step in ready.steps) == ("cut off" in name)
    found = mask_on(brain_of(ready), scan)
    assert dice(found, expected) > 0.87  # the reference leaves out the fluid, and the mask errs outwards
    assert found[expected].mean() > 0.98


@needs_real_head
def test_a_head_whose_header_mixes_up_the_axes_is_set_upright():
    head, brain = (
        replace(reordered(read_volume(path), (2, 0, 1), (1,)), ijk_to_ras=np.eye(4)) for path in (HEAD, BRAIN)
    )
    ready = prepare(Study({T1: head}))
    assert dice(mask_on(brain_of(ready), brain), brain.array > 0) > 0.95
    assert ready.grid.ijk_to_ras[:3, 2] @ (0, 1, 0) > 0.9


def test_oblique_resampling_reproduces_a_linear_field():
    source, target = (
        Grid((30, 40, 40), np.diag([4.0, 4, 4, 1])),
        Grid((5, 6, 7), rigid((0, 0, 0), (60, 110, 50)) @ OBLIQUE),
    )

    def field(grid):
        return np.tensordot((1, -2, 3, 0) @ grid.ijk_to_ras, [*np.indices(grid.shape)[::-1], np.ones(grid.shape)], 1)

    np.testing.assert_allclose(resample(field(source), source, target), field(target), atol=1e-3)


def test_values_at_points_are_those_of_scipy_and_missing_beyond_the_view():
    rng = np.random.default_rng(0)
    volume, to_ras = Volume(rng.random((6, 7, 8), np.float32), OBLIQUE), rigid((10, 20, 30), (4, 5, 6))
    indices = rng.uniform(-1.5, 8.5, (3, 2000))
    points = (np.linalg.inv(to_ras) @ OBLIQUE @ np.vstack([indices[::-1], np.ones(2000)]))[:3].astype(np.float32)
    beyond = ((indices < -0.5) | (indices > np.array([[5.5], [6.5], [7.5]]))).any(axis=0)
    for order in (0, 1):
        expected = np.where(beyond, np.nan, ndimage.map_coordinates(volume.array, indices, order=order, mode="nearest"))
        np.testing.assert_allclose(values_at(volume, points, to_ras, linear=order == 1), expected, atol=3e-3)


def test_a_rotation_is_that_of_scipy():
    for degrees in ((0, 0, 0), (10, -170, 30)):
        np.testing.assert_allclose(rotation(np.radians(degrees)), rigid(degrees, (0, 0, 0)), atol=1e-9)


def test_a_tumour_at_the_vertex_stays_in_the_mask_when_thick_slices_end_there():
    study = cropped(patient().study.only([FLAIR]))
    flair = study.reference
    brain = flair.array > 0
    top = np.flatnonzero(brain.any(axis=(1, 2)))[-1]
    centre = np.argwhere(brain[top - 3]).mean(axis=0)
    k, j, i = np.indices(brain.shape, sparse=True)
    tumour = brain & ((k - top + 8) ** 2 + (j - centre[0]) ** 2 + (i - centre[1] - 12) ** 2 < 18**2)
    painted = replace(flair, array=np.where(tumour, 1.7 * np.median(flair.array[brain]), flair.array))
    case = make_clinical(Study({FLAIR: painted}), 0, {FLAIR: Protocol("axial", 6)}, tilt=0)
    scan = case.study.reference
    shown = mask_on(replace(flair, array=tumour), scan)
    cut = replace(scan, array=scan.array[: np.flatnonzero(shown.any(axis=(1, 2)))[-1] + 1])
    inside = mask_on(brain_of(prepare(Study({FLAIR: cut}))), scan)
    assert inside[shown].mean() > 0.99
