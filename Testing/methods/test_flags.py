"""The warnings that a reader can check against the scans."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from BrainTumorSegLib import Segmentation, Study, Volume, segment
from BrainTumorSegLib.core.labels import ALL_REGIONS, Tissue
from BrainTumorSegLib.core.notices import Code, Notice, has_code
from BrainTumorSegLib.core.places import Place
from BrainTumorSegLib.core.provenance import Provenance
from BrainTumorSegLib.methods.flags import at_scan_edge, lesions_left_out
from BrainTumorSegLib.phantom import make_phantom
from support.tiny_cases import distance

SHAPE = (40, 40, 40)
SCAN = Volume(np.ones(SHAPE, np.float32), np.eye(4))


def ball(centre, radius):
    return Volume((distance(SHAPE, centre, (radius,) * 3) < 1) * np.uint8(Tissue.EDEMA), np.eye(4))


def stored_otherwise(volume, axes, flip):
    """The same voxels in the same places, with the array's axes in another order, and perhaps reversed."""
    array, to_ras = volume.array.transpose(axes), volume.ijk_to_ras[:, [*(2 - axis for axis in axes[::-1]), 3]]
    if flip:
        reversal = np.diag([-1.0, -1, -1, 1])
        reversal[:3, 3] = np.subtract(array.shape[::-1], 1)
        array, to_ras = array[::-1, ::-1, ::-1], to_ras @ reversal
    return Volume(array, to_ras)


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("axes", list(permutations(range(3))))
def test_the_edge_that_cuts_a_tumour_is_named_however_the_scan_is_stored(axes, flip):
    for centre, edge in [((36, 20, 20), "upper"), ((20, 2, 20), "posterior"), ((20, 20, 37), "right")]:
        (warning,) = at_scan_edge(*(stored_otherwise(volume, axes, flip) for volume in (ball(centre, 10), SCAN)))
        assert f"the {edge} edge of the scan" in warning


def test_a_tumour_that_only_touches_the_last_slice_gives_no_warning():
    tumour = ball((30, 20, 20), 10)
    assert tumour.array[-1].any()
    assert not list(at_scan_edge(tumour, SCAN))


def test_a_tumour_at_the_surface_of_a_stripped_brain_gives_no_warning():
    brain = Volume(np.float32(distance((130,) * 3, (64,) * 3, (60,) * 3) < 1), np.eye(4))
    assert not list(at_scan_edge(brain, brain))


def test_edits_settle_the_notes_and_warnings_that_they_make_untrue():
    outline, lesion = ball((30, 30, 30), 8), ball((10, 10, 10), 7)
    place = Place.of(lesion, "left")
    edge, look = Notice(Code.AT_SCAN_EDGE, edges="upper"), Notice(Code.LOOK_FIRST, region="whole tumour", where="here")
    provenance = Provenance("ensemble", notes=(look, Notice(Code.PLAQUES)), doubts=(place.warning, edge))
    result = Segmentation(outline, ALL_REGIONS, provenance, places=(place,))
    assert result.doubts == (place.warning, edge)

    accepted = replace(result, tissues=place.added_to(outline))
    erased = replace(result, tissues=replace(outline, array=0 * outline.array))
    assert (accepted.notes, accepted.doubts) == ((look,), (edge,))
    assert (erased.notes, erased.doubts) == ((place.notice, Notice(Code.PLAQUES)), (place.warning,))


def test_a_scan_that_lacks_its_top_slices_gives_the_warning():
    phantom = make_phantom()
    top = np.argwhere(phantom.tissues.array)[:, 0].max() - 7
    cut = Study({name: replace(scan, array=scan.array[:top]) for name, scan in phantom.study.scans.items()})
    assert has_code(segment(cut).doubts, Code.AT_SCAN_EDGE)
    assert not has_code(segment(phantom.study).doubts, Code.AT_SCAN_EDGE)


def test_a_lesion_left_out_gives_a_warning_if_it_is_sizeable_or_all_that_was_found():
    small, sizeable = (Place.of(ball((10, 10, 10), radius), "left") for radius in (4, 7))
    outline, nothing = ball((30, 30, 30), 8), replace(SCAN, array=np.zeros(SHAPE, np.uint8))
    assert list(lesions_left_out([small, sizeable], outline)) == ["A suspicious lesion (1.4 mL, left) is not outlined."]
    assert [warning.code for warning in lesions_left_out([small], nothing)] == [Code.ONLY_CANDIDATES]
    assert not list(lesions_left_out([], nothing))
