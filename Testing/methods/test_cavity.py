"""The resection cavity: proposed, painted, written and read, and never counted as tumour."""

import json
from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib import CaseMemory, InputError, Volume, read_labels, refine, save_labels, segment
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.places import Place
from BrainTumorSegLib.core.segmentation import UserSegment
from BrainTumorSegLib.io.images import read_volume, write_frames, write_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.phantom import make_phantom
from support.results import result_of
from support.surgery import resected

LABELS = np.zeros((8, 9, 10), np.uint8)
LABELS[1:7, 1:8, 1:9], LABELS[2:6, 2:7, 2:8], LABELS[3:5, 3:6, 3:7], LABELS[3, 3, 3] = 2, 3, 4, 1
WITH_CAVITY = result_of(
    Volume(LABELS % 4, np.eye(4)), ALL_REGIONS, "cascade", user_segments=(UserSegment.of("cavity", LABELS == 4),)
)


@pytest.mark.parametrize("ending", [".nii.gz", ".seg.nrrd"])
def test_a_cavity_is_written_as_4_and_read_as_no_tumour(tmp_path, ending):
    save_labels(WITH_CAVITY, path := tmp_path / f"a{ending}")
    np.testing.assert_array_equal(read_volume(path).array, LABELS)
    back = read_labels(path)
    np.testing.assert_array_equal(back.cavity.mask(LABELS.shape), LABELS == 4)
    np.testing.assert_array_equal(back.tissues.array, LABELS % 4)
    assert len(back.user_segments) == 1


@pytest.mark.parametrize("convention", ["brats2023", "brats2021", "brats2015", "decathlon"])
def test_a_convention_without_a_cavity_refuses_to_drop_it(tmp_path, convention):
    with pytest.raises(InputError, match="no label for the cavity"):
        save_labels(WITH_CAVITY, tmp_path / "a.nii.gz", convention)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "option", "is_cavity"),
    [("a.nii", "brats2015", False), ("a.nii", "brats2024", True), ("BraTS-GLI-00005-100-seg.nii", None, True)],
)
def test_a_4_is_a_cavity_only_where_something_says_so(tmp_path, name, option, is_cavity):
    write_volume(Volume(LABELS, np.eye(4)), tmp_path / name)
    result = read_label_file(tmp_path / name, option)
    assert bool(result.cavity) == is_cavity
    assert result.volumes_ml["enhancing"] == pytest.approx(((3 if is_cavity else 4) == LABELS).sum() / 1000)


def test_a_cavity_stays_one_when_an_editor_drops_the_header(tmp_path):
    save_labels(WITH_CAVITY, path := tmp_path / "a.nii.gz")
    edited = LABELS.copy()
    edited[1] = 0
    write_volume(Volume(edited, np.eye(4)), path)
    back = read_labels(path)
    np.testing.assert_array_equal(back.tissues.array, edited % 4)
    np.testing.assert_array_equal(back.cavity.mask(LABELS.shape), LABELS == 4)


def test_erasing_a_proposed_cavity_is_an_edit(tmp_path):
    proposed = replace(WITH_CAVITY, user_segments=(replace(WITH_CAVITY.cavity, is_proposed=True),))
    save_labels(proposed, path := tmp_path / "a.nii.gz")
    save_labels(proposed, path)
    write_volume(WITH_CAVITY.tissues, path)
    with pytest.raises(InputError, match="was edited"):
        save_labels(proposed, path)


def test_predictions_are_scored_against_brats_2024(tmp_path, capsys):
    def evaluate(predicted, true, *options):
        paths = tmp_path / "predicted.nii", tmp_path / "BraTS-GLI-00005-100-seg.nii"
        for labels, path in zip((predicted, true), paths, strict=True):
            write_volume(Volume(labels, np.eye(4)), path)
        status, printed = main(["evaluate", *map(str, paths), "--json", *options]), capsys.readouterr()
        return printed.err if status else {region: each["dice"] for region, each in json.loads(printed.out).items()}

    assert "--prediction-labels" in evaluate(LABELS, LABELS)
    assert evaluate(LABELS, LABELS, "--prediction-labels", "brats2024") == {"whole": 1, "core": 1, "enhancing": 1}
    assert "--prediction-labels" in evaluate(LABELS * (LABELS != 3), LABELS)
    only_edema = LABELS * (LABELS == 2)
    assert evaluate(only_edema, only_edema, "--region", "enhancing") == {"enhancing": 1}


@pytest.fixture(scope="module")
def operated():
    phantom = make_phantom()
    return resected(phantom.study.only(["t1c", "flair"]), phantom.tissues.array)


def test_a_declared_post_operative_scan_gets_a_cavity_in_place_of_necrosis(operated, tmp_path):
    study, cavity = operated
    for sequence, scan in study.scans.items():
        write_volume(scan, tmp_path / "case" / f"{sequence}.nii")
    command = [
        "segment",
        str(tmp_path / "case"),
        "--method",
        "cascade",
        "--post-operative",
        "-o",
        str(tmp_path / "a.nii"),
    ]
    assert main(command) == main(command) == 0  # its own proposal is no edit
    labels = read_volume(tmp_path / "a.nii")
    assert (labels.array[cavity] == 4).mean() > 0.9
    assert dice(labels.array == 4, cavity) > 0.6
    smaller = UserSegment.of("cavity", (labels.array == 4) & np.roll(labels.array == 4, 2, 0))
    save_labels(replace(read_labels(tmp_path / "a.nii"), user_segments=(smaller,)), tmp_path / "a.nii")
    assert main(command) == 2


def test_the_command_refines_a_result_with_a_cavity_and_drops_the_places_that_it_outlines(operated, tmp_path):
    study, cavity = operated
    grid, (k, j, i) = study.reference, np.argwhere(cavity).mean(axis=0).astype(int)
    strokes, elsewhere = np.zeros((2, *grid.array.shape), np.uint8)
    mirrored = grid.array.shape[2] - 1 - i
    strokes[k - 1 : k + 2, j - 1 : j + 2, mirrored - 1 : mirrored + 2], elsewhere[k, j, i] = 3, 3
    places = tuple(Place.of(replace(grid, array=each), "left") for each in (strokes, elsewhere))
    nothing = replace(grid, array=np.zeros_like(strokes))
    own = (UserSegment.of("resection cavity", cavity),)
    save_labels(result_of(nothing, ALL_REGIONS, "cascade", places=places, user_segments=own), tmp_path / "a.nii")
    for name, volume in (("t1c", grid), ("strokes", replace(grid, array=strokes))):
        write_volume(volume, tmp_path / f"{name}.nii")
    write_frames([replace(grid, array=np.zeros(strokes.shape, np.float32))] * 3, tmp_path / "probabilities.nii")
    words = [f"--{name}={tmp_path / name}.nii" for name in ("t1c", "strokes", "probabilities")]
    assert main(["refine", *words, f"--segmentation={tmp_path / 'a.nii'}", "-o", str(tmp_path / "b.nii")]) == 0
    refined = read_labels(tmp_path / "b.nii")
    np.testing.assert_array_equal(refined.cavity.mask(strokes.shape), cavity)
    assert (refined.tissues.array[strokes > 0] == 3).all()
    assert refined.places == places[1:]


def test_a_stroke_paints_the_cavity_and_later_strokes_spare_it(operated):
    study, cavity = operated
    result = segment(study, "cascade", probabilities=True, prepared=True)
    memory, strokes = CaseMemory.from_result(result), np.zeros_like(result.tissues.array)
    k, j, i = np.argwhere(cavity).mean(axis=0).astype(int)
    strokes[k, j - 2 : j + 3, i - 2 : i + 3] = 4
    painted = refine(memory, result, replace(result.tissues, array=strokes))
    found = painted.cavity.mask(cavity.shape)
    assert dice(found, cavity) > 0.8
    assert not painted.tissues.array[found].any()
    strokes[:] = 0
    strokes.flat[np.flatnonzero((painted.tissues.array != 2) & ~found & np.roll(found, 3, 1))[:9]] = 2
    later = refine(memory, painted, replace(result.tissues, array=strokes))
    assert strokes.any()
    np.testing.assert_array_equal(later.labels().array == 4, found)
    assert not later.tissues.array[found].any()
