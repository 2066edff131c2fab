import csv
import json

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from BrainTumorSegLib.batch.statistics import summarise
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.measure.scores import WORST


def summary_of(values):
    return summarise({str(number): {Region.WHOLE: dict.fromkeys(WORST, value)} for number, value in enumerate(values)})


@pytest.mark.parametrize("average", ["mean", "median"])
def test_the_intervals_agree_with_scipy(average):
    values, function = np.random.default_rng(5).beta(5, 1.5, 80), getattr(np, average)
    estimate = summary_of(values)[average][Region.WHOLE]["dice"]
    low, high = stats.bootstrap((values,), function, method="percentile", random_state=1).confidence_interval
    assert estimate.value == function(values)
    assert estimate.interval == pytest.approx((low, high), abs=0.07 * (high - low))


def test_one_case_has_no_interval():
    assert summary_of([0.5])["mean"][Region.WHOLE]["dice"].interval is None


def test_the_tables_count_a_missing_prediction(tmp_path, capsys):
    labels = np.zeros((9, 9, 9), np.uint8)
    labels[1:8, 1:8, 1:8], labels[3:6, 3:6, 3:6] = 2, 4
    for path in ("truth/a", "truth/b", "truth/=c", "mine/a", "mine/=c"):
        write_volume(Volume(labels, np.eye(4)), tmp_path / f"{path}.nii")
    options = ["--prediction-labels", "brats2021", "--truth-labels", "brats2021", "-o", str(tmp_path), "--json"]
    assert main(["evaluate", str(tmp_path / "mine"), str(tmp_path / "truth"), *options]) == 0
    by_case, averages = (
        list(csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines()))
        for name in ("scores.csv", "score-summary.csv")
    )
    assert [(row["case"], row["prediction"], row["core_dice"]) for row in by_case] == [
        ("'=c", "found", "1.0"),
        ("a", "found", "1.0"),
        ("b", "missing", "0.0"),
    ]
    assert list(averages[0].values())[:8] == ["whole", "dice", "3", "1", "0.66667", "0.0", "1.0", "1.0"]
    assert json.loads(capsys.readouterr().out)["mean_ci95"]["whole"]["hd95"] == [0, 374]
    with Image.open(tmp_path / "scores.png") as plot:
        assert (np.asarray(plot.convert("RGB")) == (220, 20, 60)).all(axis=-1).any()  # the mark for a missing case
