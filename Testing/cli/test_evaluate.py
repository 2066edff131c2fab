import json

import numpy as np
import pytest

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.label_output import save_labels
from support.results import result_of
from support.volumes import OBLIQUE, reordered


def tumour(edema, core, enhancing, shift=0):
    labels = np.zeros((20, 22, 24), np.uint8)
    for value, start in ((edema, 2), (enhancing, 4), (core, 6)):
        labels[start : 18 - start, start : 18 - start, start : 18 - start] = value
    return Volume(np.roll(labels, shift, axis=0), OBLIQUE)


def evaluate(capsys, *arguments):
    status = main(["evaluate", *map(str, arguments)])
    return status, *capsys.readouterr()


@pytest.fixture
def pair(tmp_path):
    write_volume(reordered(tumour(1, 2, 3, shift=1), (2, 0, 1), (1,)), tmp_path / "mine.nrrd")
    write_volume(tumour(2, 1, 4), tmp_path / "truth.nii.gz")
    return tmp_path / "mine.nrrd", tmp_path / "truth.nii.gz"


def test_a_pair_is_scored_across_conventions_and_voxel_orders(capsys, pair):
    status, out, err = evaluate(capsys, *pair, "--json")
    scores = json.loads(out)
    assert (status, list(scores)) == (0, ["whole", "core", "enhancing"])
    assert [scores["whole"]["dice"], scores["core"]["dice"]] == pytest.approx([13 / 14, 9 / 10])
    assert scores["whole"]["hausdorff"] == pytest.approx(2)
    assert "Prediction read as decathlon" in err
    assert "Truth read as brats2021" in err
    assert ["Dice", "0.9286", "0.9000"] in [line.split()[:3] for line in evaluate(capsys, *pair)[1].splitlines()]


def test_an_option_overrides_the_recognised_convention(capsys, pair):
    _, out, err = evaluate(capsys, *pair, "--json", "--prediction-labels", "brats2023")
    assert json.loads(out)["core"]["dice"] < 0.6
    assert "brats2023, by the option" in err


def test_a_region_that_the_prediction_cannot_tell_is_not_scored(capsys, pair):
    save_labels(result_of(tumour(2, 2, 2), (Region.WHOLE,), "any"), pair[0], overwrite=True)
    _, out, err = evaluate(capsys, *pair, "--json")
    assert list(json.loads(out)) == ["whole"]
    assert "does not tell tumour core or enhancing tumour" in err


def test_another_grid_is_refused(capsys, pair):
    write_volume(Volume(tumour(2, 1, 3).array, np.eye(4)), pair[0])
    status, out, err = evaluate(capsys, *pair)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert "same grid" in err


def test_a_missing_prediction_counts_as_a_failure(capsys, tmp_path):
    for name in "abc":
        write_volume(tumour(2, 1, 4), tmp_path / "truth" / name / f"{name}_seg.nii")
        (tmp_path / "truth" / name / f"{name}_t1.nii").touch()
    for name in "ac":
        write_volume(tumour(2, 1, 3), tmp_path / "out" / f"{name}.nii.gz")
    status, out, err = evaluate(capsys, tmp_path / "out", tmp_path / "truth", "--json")
    report = json.loads(out)
    assert (status, report["missing"], list(report["cases"])) == (0, ["b"], ["a", "b", "c"])
    assert report["cases"]["a"]["core"].keys() == report["cases"]["b"]["core"].keys()
    assert [report["mean"]["core"][key] for key in ("dice", "hd95")] == pytest.approx([2 / 3, 374 / 3])
    assert report["median"]["core"]["dice"] == 1
    assert "worst scores, for b" in err
    assert "no prediction" in evaluate(capsys, tmp_path / "out", tmp_path / "truth")[1]
    assert evaluate(capsys, tmp_path / "out" / "a.nii.gz", tmp_path / "truth" / "a")[0] == 0
    assert evaluate(capsys, tmp_path / "out" / "a.nii.gz", tmp_path / "truth")[0] == 2


def test_a_folder_without_any_prediction_is_refused(capsys, tmp_path, pair):
    (tmp_path / "out").mkdir()
    status, _, err = evaluate(capsys, tmp_path / "out", tmp_path)
    assert status == 2
    assert "no file named after a true case" in err


@pytest.mark.parametrize("value", [1, 2, 255])
@pytest.mark.parametrize(("region", "labels"), [("whole", (1, 2, 3)), ("core", (1, 3)), ("enhancing", (3,))])
def test_a_binary_truth_is_scored_as_the_region_that_it_outlines(capsys, pair, region, labels, value):
    mask = np.isin(tumour(2, 1, 3).array, labels)
    write_volume(Volume(mask * np.uint8(value), OBLIQUE), pair[1])
    for prediction, dice in ((tumour(2, 1, 3), 1), (Volume(mask, OBLIQUE), 1), (tumour(2, 2, 2), region == "whole")):
        write_volume(prediction, pair[0])
        status, out, err = evaluate(capsys, *pair, "--json", "--region", region)
        assert (status, {name: scores["dice"] for name, scores in json.loads(out).items()}) == (0, {region: dice})
        assert "Truth read as a mask of the" in err


def test_a_prediction_that_cannot_tell_the_truths_region_is_refused(capsys, pair):
    save_labels(result_of(tumour(2, 2, 2), (Region.WHOLE,), "any"), pair[0], overwrite=True)
    write_volume(tumour(0, 0, 1), pair[1])
    status, _, err = evaluate(capsys, *pair, "--region", "enhancing")
    assert (status, "no region in common" in err) == (2, True)


def test_the_scores_of_a_folder_replace_only_their_own_last_run(capsys, tmp_path):
    write_volume(tumour(0, 0, 1), tmp_path / "truth" / "a.nii")
    write_volume(tumour(2, 1, 3), tmp_path / "found" / "a.nii")
    arguments = (tmp_path / "found", tmp_path / "truth", "--region", "enhancing", "-o", tmp_path)
    status, out, _ = evaluate(capsys, *arguments)
    assert (status, out.split()[:4]) == (0, ["Dice", "enhancing", "a", "1.0000"])
    assert evaluate(capsys, *arguments)[0] == 0
    (tmp_path / "scores.png").write_text("mine")
    assert evaluate(capsys, *arguments)[0] == 2
    assert evaluate(capsys, *arguments, "--overwrite")[0] == 0
