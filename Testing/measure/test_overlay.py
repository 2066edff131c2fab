import numpy as np
import pytest

from BrainTumorSegLib.core.labels import TISSUE_COLOURS, Tissue
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.measure.overlay import overlay_picture
from support.volumes import reordered

# The axes run to the right, front and top.
SCAN = Volume(np.random.default_rng(0).uniform(1, 2, (61, 61, 61)), np.diag([2.0, 2, 2, 1]))


def tumour_at(place):
    tissues = np.zeros(SCAN.array.shape, np.uint8)
    tissues[place] = Tissue.ENHANCING
    return Volume(tissues, SCAN.ijk_to_ras)


def views_of(tissues):
    picture = np.array(overlay_picture({"scan": SCAN}, tissues))
    return np.split(picture[34:-34], 3, axis=1)


@pytest.mark.parametrize(
    ("place", "corners"),
    [
        pytest.param(np.s_[45:50, 45:50, 45:50], ["top left"] * 3, id="right, front, top"),
        pytest.param(np.s_[10:15, 45:50, 10:15], ["top right", "bottom right", "bottom left"], id="left, front, low"),
    ],
)
def test_the_views_are_axial_coronal_and_sagittal_as_radiologists_see_them(place, corners):
    outline = np.round(np.multiply(TISSUE_COLOURS[Tissue.ENHANCING], 255))
    found = []
    for view in views_of(tumour_at(place)):
        down, across = np.argwhere((view == outline).all(axis=-1)).mean(axis=0) / view.shape[:2]
        found.append(f"{'top' if down < 0.5 else 'bottom'} {'left' if across < 0.5 else 'right'}")
    assert found == corners


def test_voxel_order_does_not_change_the_picture():
    tissues = tumour_at(np.s_[10:15, 45:50, 20:29])
    turned = overlay_picture({"scan": reordered(SCAN, (2, 0, 1), (1,))}, reordered(tissues, (1, 0, 2), (0, 2)))
    np.testing.assert_array_equal(turned, overlay_picture({"scan": SCAN}, tissues))


def test_without_a_tumour_the_views_are_grey():
    for view in views_of(tumour_at(np.s_[:0])):
        assert view.mean() > 50
        assert not np.ptp(view, axis=-1).any()
