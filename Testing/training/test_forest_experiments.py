import csv
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.voxel_forest import experiments as zhao
from BrainTumorSegLib.methods.wavelet_forest import experiments as usman
from BrainTumorSegLib.training.experiments import Setting, forests, run_experiment
from BrainTumorSegLib.training.folds import Folds
from BrainTumorSegLib.training.training_set import TrainingSet
from BrainTumorSegLib.training.voxel_table import VoxelTable, region_masks
from support.tiny_cases import FlairLocator, taken_as_prepared, tiny_case, tiny_study, write_case

GRADES = ("high", "high", "high", "low", "low", "odd", "low")

pytestmark = pytest.mark.filterwarnings("ignore:Level value of 2 is too high")


class QuicklyLocated(TrainingSet):
    def locator(self, cases, **_):
        return FlairLocator()


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    """The last case is healthy."""
    folder = tmp_path_factory.mktemp("cache")
    cases = [tiny_case(folder, seed, healthy=seed == 6) for seed in range(7)]
    folds = Folds([{"fold": str(number % 2), "grade": grade} for number, grade in enumerate(GRADES)])
    return Setting(QuicklyLocated([], cases, None, folder), folds, 0, silent, 600)


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setitem(usman.FOREST, "n_estimators", 8)
    monkeypatch.setitem(zhao.FOREST, "n_estimators", 8)


def rows_of(name, setting):
    finding = run_experiment(name, setting)
    axes = Figure(layout="constrained").subplots()
    finding.draw(axes)
    assert axes.has_data()
    return finding.rows


def table_of(name, setting):
    return {next(iter(row.values())): row for row in rows_of(name, setting)}


def paper_of(setting, name, extractor):
    return forests.ForestPaper(setting, name, extractor, 1, zhao.equal_classes, lambda drawn: drawn.names)


def bare_table(tissues, cases, stands_for):
    truth = region_masks(tissues)
    sizes = np.array([(truth * stands_for)[:, cases == case].sum(axis=1) for case in np.unique(cases)])
    return VoxelTable(("x",), np.zeros((len(cases), 1), np.float32), tissues, cases, stands_for, sizes)


def test_scores_equal_scikit_learns_with_weights():
    rng = np.random.default_rng(0)
    table = bare_table(rng.integers(4, size=900), rng.integers(3, size=900), rng.integers(1, 50, 900).astype(float))
    truth = region_masks(table.tissues)
    predicted = truth ^ (rng.random(truth.shape) < 0.2)
    row = forests.VoxelOutcome(table, predicted).scores([0, 2])
    oracles = {
        "Dice": metrics.f1_score,
        "Jaccard": metrics.jaccard_score,
        "PPV": metrics.precision_score,
        "sensitivity": metrics.recall_score,
        "specificity": lambda true, guess, **weights: metrics.recall_score(~true, ~guess, **weights),
    }
    for region, true, guess in zip(("whole", "core", "enhancing"), truth, predicted, strict=True):
        for name, oracle in oracles.items():
            own = (table.cases == case for case in (0, 2))
            expected = np.mean([oracle(true[at], guess[at], sample_weight=table.stands_for[at]) for at in own])
            assert row[f"{region} {name}"] == pytest.approx(expected)


def test_on_balanced_voxels_calling_everything_tumour_scores_well():
    tissues = np.repeat([0, 1, 2, 3], [40, 5, 20, 10])
    table = bare_table(tissues, np.zeros(75, int), np.where(tissues, 1, 10.0))
    row = forests.VoxelOutcome(table, np.ones((3, 75), bool)).scores([0])
    assert row["whole Dice"] == pytest.approx(70 / 470)
    assert [row[f"{name} on balanced voxels"] for name in forests.DICE_COLUMNS] == pytest.approx([6 / 7, 4 / 6, 2 / 5])


def test_no_voxel_is_scored_by_a_classifier_that_learnt_from_its_case(setting):
    seen = []

    def learn(training, testing):
        seen.append((set(training.cases), set(testing.cases)))
        return {"truth": region_masks(testing.tissues)}

    table = bare_table(np.arange(70) % 4, np.arange(70) // 10, np.ones(70))
    assert set(forests.cross_validate(setting, table, learn)["truth"].dice(range(7)).values()) == {1}
    assert seen == [({1, 3, 5}, {0, 2, 4, 6}), ({0, 2, 4, 6}, {1, 3, 5})]


def test_no_case_is_located_by_a_locator_that_learnt_from_it(setting, tmp_path):
    met = []

    class Spied(TrainingSet):
        def locator(self, cases, **_):
            class Spy(FlairLocator):
                def locate(self, brain):
                    met.append(any(np.array_equal(case.brain().images["t1"], brain.images["t1"]) for case in cases))
                    return super().locate(brain)

            return Spy()

    def extractor(value):
        return lambda _: lambda points: {"x": np.full(len(points), value)}

    spied = replace(setting, data=Spied([], setting.data.cases, None, tmp_path))
    paper, shipped = paper_of(spied, "x", extractor(1)).in_located_regions(extractor(2))
    assert met == [False] * 7
    assert (set(paper.columns(["x"]).samples.flat), set(shipped.columns(["x"]).samples.flat)) == ({1}, {2})


def test_a_table_covers_the_true_boxes_and_is_drawn_once_for_each_seed(setting):
    calls = []

    def extractor(brain):
        calls.append(brain)
        return lambda points: {"x": np.zeros(len(points))}

    table = paper_of(setting, "once", extractor).in_true_boxes()
    for number, case in enumerate(setting.data.cases[:6]):
        (box,) = ndimage.find_objects(case.tissues().clip(max=1))
        assert table.stands_for[table.cases == number].sum() == pytest.approx(case.brain().mask[box].sum())
    assert np.array_equal(paper_of(setting, "once", extractor).in_true_boxes().tissues, table.tissues)
    assert len(calls) == 6
    paper_of(replace(setting, seed=1), "once", extractor).in_true_boxes()
    assert len(calls) == 12


def test_each_paper_samples_in_its_own_way():
    tissues = np.repeat([0, 1, 2], [9000, 300, 9000])
    table = bare_table(tissues, np.zeros(len(tissues), int), np.array([8.0, 1, 2])[tissues])
    assert np.bincount(zhao.equal_classes(table, 6000, 0).tissues).tolist() == [300] * 3
    assert np.bincount(zhao.equal_classes(table, 600, 0).tissues).tolist() == [200] * 3
    for count in (3000, 10**6):
        drawn = usman.in_true_shares(table, count, 0).tissues
        assert np.bincount(drawn) / len(drawn) == pytest.approx(np.array([72, 0.3, 18]) / 90.3, abs=0.02)


@pytest.mark.parametrize("trees", [30, 40])
def test_the_out_of_bag_error_is_scikit_learns(trees):
    rng = np.random.default_rng(0)
    samples = rng.random((300, 4), np.float32)
    classes = 2 * (samples[:, 0] + rng.normal(0, 0.2, 300) > 0.5)
    errors = usman.out_of_bag_errors(RandomForestClassifier(40, random_state=0).fit(samples, classes), samples, classes)
    expected = 1 - RandomForestClassifier(trees, random_state=0, oob_score=True).fit(samples, classes).oob_score_
    assert errors[trees - 1] == pytest.approx(expected)


def test_more_trees_make_fewer_mistakes(setting):
    table = table_of("usman-trees", setting)
    assert table[100]["out-of-bag error"] < table[1]["out-of-bag error"] < 0.3


def test_usmans_groups_add_up(setting):
    table = table_of("usman-groups", setting)
    assert list(table) == ["intensity", "+ difference", "+ neighbourhood", "+ wavelet"]
    assert min(row["whole Dice"] for row in table.values()) > 0.9


def test_every_classifier_finds_a_plain_tumour(setting):
    table = table_of("usman-classifiers", setting)
    assert list(table) == ["random forest", "kNN", "AdaBoost", "RUSBoost"]
    assert min(row["whole Dice"] for row in table.values()) > 0.7


def test_without_imbalanced_learn_the_extra_is_named(setting, monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn.ensemble", None)
    with pytest.raises(InputError, match=r"braintumorseg\[experiments\]"):
        rows_of("usman-classifiers", setting)


@pytest.mark.parametrize("name", ["usman-leave-one-out", "zhao-grades"])
def test_grades_are_scored_apart_where_they_have_two_tumours(setting, name):
    table = table_of(name, setting)
    assert [table[grade]["cases"] for grade in ("high", "low", "odd")] == [3, 2, 1]
    assert min(table[grade]["whole Dice"] for grade in ("high", "low")) > 0.7
    assert "whole Dice" not in table["odd"]


def test_without_grades_all_cases_are_left_out_in_turn(setting, monkeypatch):
    sizes = []

    def classify(_, training, testing):
        sizes.append((len(set(training.cases)), len(set(training.cases) | set(testing.cases))))
        return region_masks(testing.tissues)

    monkeypatch.setattr(forests.ForestPaper, "classify", classify)
    ungraded = replace(setting, folds=Folds.from_argument("2", GRADES))
    assert list(table_of("usman-leave-one-out", ungraded)) == ["all"]
    assert sizes == [(5, 6)] * 6
    with pytest.raises(InputError, match="case, fold and grade"):
        rows_of("zhao-grades", ungraded)


def test_two_features_are_too_few(setting):
    table = table_of("zhao-counts", setting)
    assert list(table) == [str(62 - 5 * n) for n in range(13)]
    assert table["2"]["core Dice"] < table["22"]["core Dice"]
    assert max(table, key=lambda count: table[count]["sum of ranks"]) == "2"


def test_all_of_zhaos_groups_beat_the_smallest(setting):
    table = table_of("zhao-groups", setting)
    assert list(table) == [*zhao.GROUPS, "all but the circular", "all"]
    assert table["all"]["core Dice"] > table["context-sensitive"]["core Dice"] + 0.1


@pytest.mark.parametrize("name", ["usman-departures", "zhao-departures"])
def test_the_departures_end_above_the_locator_and_start_above_its_regions(setting, name):
    table = table_of(name, setting)
    assert table["paper, the locator's regions"]["whole Dice"] > table["all of the locator's regions"]["whole Dice"]
    assert table["+ pooling with the locator"]["core Dice"] > table["locator alone"]["core Dice"] + 0.15


@pytest.mark.parametrize("name", ["usman-trees", "zhao-groups"])
def test_a_missing_sequence_is_refused(setting, name):
    cases = [replace(setting.data.cases[0], sequences=ALL_SEQUENCES[:3]), *setting.data.cases[1:]]
    with pytest.raises(InputError, match="case 0 lacks FLAIR"):
        rows_of(name, replace(setting, data=replace(setting.data, cases=cases)))


def test_tumours_in_one_fold_only_are_refused(setting):
    folds = Folds([{"fold": str(number // 6)} for number in range(7)])
    with pytest.raises(InputError, match="at least two folds"):
        rows_of("zhao-groups", replace(setting, folds=folds))


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    """Runs the command in a folder that holds five `cases`."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abcde"):
        write_case(tmp_path / "cases" / name, *tiny_study(seed))
    with taken_as_prepared():
        yield lambda arguments: main(["experiment", "zhao-grades", "cases", *arguments.split()])


def test_the_command_prints_and_writes_a_table_and_a_plot_of_evenly_spaced_cases(experiment, tmp_path, capsys):
    grade = "$III^$ | IV"
    (tmp_path / "folds.csv").write_text(f"case,fold,grade\na,1,{grade}\nc,2,{grade}\ne,1,low\n")
    assert experiment("--folds folds.csv --cases 3 --voxels 600 -o out") == 0
    with (tmp_path / "out" / "zhao-grades.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["grade"], row["cases"]) for row in rows] == [("all", "3"), (grade, "2"), ("low", "1")]
    assert rf"| $III^$ \| IV | 2 | {float(rows[1]['whole Dice']):.3f} |" in capsys.readouterr().out
    with Image.open(tmp_path / "out" / "zhao-grades.png") as plot:
        assert np.asarray(plot.convert("L")).std() > 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--voxels 5", "at least 100"), ("--cases 1", "two cases"), ("--folds 1", "two folds"), ("--folds 2", "grade")],
)
def test_the_command_refuses_what_cannot_be_done_and_writes_nothing(experiment, tmp_path, capsys, arguments, message):
    assert experiment(arguments) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["cases"]
