from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import find_case, read_study
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.measurements import measure, summary_row
from support.patients import healthy_stranger
from support.shapes import balls, grid, moved

COLIN = Path("/usr/share/mricron/templates/ch2.nii.gz")


def ball_at(place, diameter=14):
    return moved(balls((diameter, (0, 0, 0)), side_mm=diameter + 4), shift=place)


@pytest.fixture(scope="module")
def healthy():
    return healthy_stranger().study.reference


def middle(scan):
    return (scan.ijk_to_ras @ (*np.argwhere(scan.array).mean(axis=0)[::-1], 1))[:3]


@pytest.mark.parametrize(("degrees", "shift"), [((0, 0, 0), (0, 0, 0)), ((10, -15, 25), (70, -20, 5))])
def test_the_location_is_told_from_the_brain_and_not_from_the_scanner(healthy, degrees, shift):
    # So far backwards, a turned head carries the left lesion across the scanner's middle.
    three = balls((18, (-14, -68, 0)), (17, (14, 55, 15)), (16, (0, 0, 45)), side_mm=170)
    tissues = moved(three, shift=middle(healthy))
    found = measure(moved(tissues, degrees, shift), scan=moved(healthy, degrees, shift))
    left, right, central = (lesion.location for lesion in found.lesions)
    assert (left.side, next(iter(left.lobes)), left.crosses_midline) == ("left", "occipital", False)
    assert (right.description, right.crosses_midline) == ("right frontal (100%)", False)
    assert (central.side, central.crosses_midline) == ("both", True)
    assert central.precentral_mm < 15 < min(left.precentral_mm, right.precentral_mm)
    assert (found.side, found.foci, found.notes) == ("both", 3, ())


def test_a_lesion_in_each_hemisphere_does_not_cross_the_midline(healthy):
    tissues = moved(balls((20, (-30, 0, 20)), (20, (30, 0, 20))), shift=middle(healthy))
    row = summary_row(measure(tissues, scan=healthy))
    assert (row["side"], row["crosses_midline"], row["foci"]) == ("both", False, 2)


def test_a_tumour_that_reaches_across_keeps_its_main_side(healthy):
    location = measure(moved(balls((40, (8, 30, 20)), side_mm=110), shift=middle(healthy)), scan=healthy).location
    assert (location.side, location.crosses_midline) == ("both", True)
    assert location.description.startswith("mainly right frontal")


def test_without_a_brain_the_location_is_said_to_be_unknown():
    noise = Volume(np.random.default_rng(0).random((80, 80, 80)), np.diag([2.0, 2, 2, 1]))
    for scan, note in ((None, Notice(Code.NO_SCAN)), (noise, Notice(Code.NO_BRAIN)), (grid(), Notice(Code.NO_BRAIN))):
        found = measure(balls((20, (30, 0, 0))), scan=scan)
        assert (found.side, found.lesions[0].location, found.notes) == (None, None, (note,))


@pytest.mark.skipif(not COLIN.exists(), reason="Debian's mricron-data is not installed")
def test_landmarks_of_a_real_head_at_their_mni_coordinates():
    scan = read_volume(COLIN)
    landmarks = {
        (-30, 45, 20): ("left", "frontal", ()),
        (40, -60, 45): ("right", "parietal", ()),
        (-55, -15, -18): ("left", "temporal", ()),
        (18, -92, 5): ("right", "occipital", ()),
        (40, 3, 0): ("right", "insula", ("insula",)),
        (-12, -19, 7): ("left", "deep nuclei", ("thalamus",)),
        (23, 4, 2): ("right", "deep nuclei", ("basal ganglia",)),
        (0, 26, 6): ("both", "frontal", ("corpus callosum",)),
        (0, -26, -32): ("both", "brainstem", ("brainstem",)),
        (-28, -62, -38): ("left", "cerebellum", ("cerebellum",)),
    }
    for place, expected in landmarks.items():
        location = measure(ball_at(place, 12), scan=scan).location
        assert (location.side, next(iter(location.lobes)), location.structures) == expected, place
    hand_knob, frontal_pole = (measure(ball_at(at), scan=scan).location for at in ((-37, -21, 58), (-20, 60, 5)))
    assert hand_knob.precentral_mm == 0
    assert 40 < frontal_pole.precentral_mm < 65


def test_a_mirrored_case_has_the_same_lobe_on_the_other_side(real_case):
    case = find_case(real_case("BraTS2021_00014"))
    volumes = read_label_file(case.labels).tissues, read_study(case).reference
    for flip, side in ((1, "left"), (-1, "right")):
        tissues, scan = (replace(each, ijk_to_ras=np.diag([flip, 1, 1, 1]) @ each.ijk_to_ras) for each in volumes)
        assert measure(tissues, scan=scan).location.description.startswith(f"{side} temporal")
