import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from sklearn.metrics import f1_score

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.methods.voxel_forest import training as voxel_forest
from BrainTumorSegLib.training import training_set
from support.tiny_cases import brief_training, taken_as_prepared, tiny_study, write_case

FOLDS = {"anna": "b", "boris": "a", "carla": "a", "dmitri": "b", "erin": "a"}
REGIONS = {"whole": (1, 2, 3, 4), "core": (1, 3, 4), "enhancing": (4,)}


def run(command, *arguments):
    return main([command, *map(str, arguments)])


def train(dataset, *arguments):
    return run("train", dataset, "--method", "voxel-forest", "--labels", "brats2015", *arguments)


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def overlap(first, second, values):
    return f1_score(np.isin(first, values).ravel(), np.isin(second, values).ravel())


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module", autouse=True)
def small_scale():
    with brief_training(), taken_as_prepared():
        yield


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """With the five classes of BraTS 2015."""
    folder = tmp_path_factory.mktemp("dataset")
    for seed, name in enumerate(FOLDS):
        write_case(folder / name, *tiny_study(seed, five_classes=True))
    return folder


@pytest.fixture(scope="module")
def model(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "site.npz"
    assert train(dataset, "-o", path, "--cache", path.parent / "cache") == 0
    return path


@pytest.fixture(scope="module")
def validation(dataset, tmp_path_factory):
    """The folder that cross-validation wrote to, and the names of the cases that each stage was fitted to."""
    folder, taught = tmp_path_factory.mktemp("validation"), []
    lines = [f"{name}\t{fold}\t{'low' if name == 'erin' else 'high'}" for name, fold in reversed(FOLDS.items())]
    (folder / "folds.tsv").write_text("\n".join(["case\tfold\tgrade", *lines]))

    def spied(fit):
        return lambda cases, *rest, **options: taught.append({c.name for c in cases}) or fit(cases, *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        for module, name in ((training_set, "fit_locator"), (voxel_forest, "fit")):
            patch.setattr(module, name, spied(getattr(module, name)))
        options = ("--scores", folder / "scores.csv", "--fold-models", folder, "--cache", folder / "cache")
        assert train(dataset, "--folds", folder / "folds.tsv", *options) == 0
    return folder, taught


@pytest.fixture
def copy(dataset, tmp_path, monkeypatch):
    """A data set to spoil, as `cases` in the current folder."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(dataset, tmp_path / "cases")


def test_a_trained_model_segments_the_five_classes_and_merges_two_by_default(model, tmp_path):
    write_case(tmp_path / "new", *tiny_study(100, five_classes=True))
    assert run("segment", tmp_path / "new", "--model", model, "-o", tmp_path / "five.nii", "--labels", "brats2015") == 0
    assert run("segment", tmp_path / "new", "--model", model, "-o", tmp_path / "four.nii") == 0
    five, truth = voxels(tmp_path / "five.nii"), voxels(tmp_path / "new" / "new_seg.nii")
    assert min(overlap(five, truth, [value]) for value in (2, 3, 4)) > 0.7
    assert np.mean(truth[five == 1] == 1) > 0.8  # smoothing leaves only the middle of so small a necrosis
    assert np.array_equal(voxels(tmp_path / "four.nii"), np.array([0, 1, 2, 1, 3])[five])


def test_a_model_says_how_it_was_trained_but_not_on_whom(model):
    loaded = Model.load(model)
    assert (loaded.method, loaded.training["cases"], loaded.training["seed"]) == ("voxel-forest", 5, 0)
    with np.load(model) as archive:
        header = archive["header"].tobytes().decode()
    assert [name for name in FOLDS if name in header] == []


def test_the_same_seed_gives_the_same_model_wherever_the_cases_lie_and_another_does_not(model, copy, monkeypatch):
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "3")
    assert train("cases", "-o", "same.npz") == 0
    assert train("cases", "-o", "other.npz", "--seed", 1, "--cache", model.parent / "cache") == 0
    first, same, other = (Model.load(path) for path in (model, copy.parent / "same.npz", copy.parent / "other.npz"))
    np.testing.assert_equal((same.locator, vars(same.fitted)), (first.locator, vars(first.fitted)))
    assert same.training == first.training
    for one, another in ((first.locator, other.locator), (first.fitted.arrays, other.fitted.arrays)):
        assert not all(np.array_equal(one[name], another[name]) for name in one)


def test_no_stage_of_a_fold_learns_from_its_cases(validation):
    _, taught = validation
    assert taught == [{"anna", "dmitri"}] * 2 + [{"boris", "carla", "erin"}] * 2


def test_each_case_is_scored_as_its_own_folds_model_segments_it(validation, dataset, tmp_path):
    folder, _ = validation
    with (folder / "scores.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert sorted((row["case"], row["fold"]) for row in rows) == sorted(FOLDS.items())
    for row in rows:
        case, output = dataset / row["case"], tmp_path / f"{row['case']}.nii"
        own = folder / f"voxel-forest-fold{'ab'.index(row['fold'])}.npz"
        assert Model.load(own).training["cases"] == sum(fold != row["fold"] for fold in FOLDS.values())
        assert run("segment", case, "--model", own, "-o", output, "--labels", "brats2015") == 0
        for region, values in REGIONS.items():
            expected = overlap(voxels(output), voxels(case / f"{case.name}_seg.nii"), values)
            assert float(row[f"{region}_dice"]) == pytest.approx(expected, abs=1e-5)
            assert expected > 0.5


def test_a_cases_own_labels_do_not_reach_its_folds_model_but_do_reach_the_others(validation, copy, capsys):
    folder, _ = validation
    study, truth = tiny_study(0, five_classes=True)
    write_case(copy / "anna", study, replace(truth, array=np.roll(truth.array, 3, axis=1)))
    assert train("cases", "--folds", folder / "folds.tsv", "--fold-models", ".", "--cache", folder / "cache") == 0
    for position, is_annas in enumerate((False, True)):
        before, after = (Model.load(at / f"voxel-forest-fold{position}.npz") for at in (folder, copy.parent))
        arrays = [{**model.locator, **model.fitted.arrays} for model in (before, after)]
        assert all(np.array_equal(arrays[0][name], arrays[1][name]) for name in arrays[0]) == is_annas
    table = capsys.readouterr().out
    assert all(cells in table for cells in ("flair | 5 |", "grade high | 4 |", "grade low | 1 |"))


def test_the_published_forms_fold_models_lie_beside_the_hybrids(validation, dataset, tmp_path):
    folder = shutil.copytree(validation[0], tmp_path / "both")
    options = "--folds", folder / "folds.tsv", "--fold-models", folder, "--cache", folder / "cache"
    assert train(dataset, "--as-published", *options) == 0
    forms = {path.stem: Model.load(path).as_published for path in folder.glob("*-fold0.npz")}
    assert forms == {"voxel-forest-fold0": False, "voxel-forest-published-fold0": True}


def remove(pattern):
    return lambda cases: [path.unlink() for path in cases.glob(pattern)]


def folds_table(text):
    return lambda cases: (cases.parent / "folds.csv").write_text(text)


def labels_beside_the_brain(cases):
    study, truth = tiny_study(0)
    write_case(cases / "anna", study, replace(truth, array=np.roll(truth.array, (16, 20), axis=(0, 1))))


def no_tumours(cases):
    for seed, name in enumerate(FOLDS):
        write_case(cases / name, *tiny_study(seed, healthy=True))


@pytest.mark.parametrize(
    ("spoil", "arguments", "message"),
    [
        (None, "", "Give -o MODEL"),
        (None, "-o m.npz --scores s.csv", "need --folds"),
        (None, "-o m.npz --method cascade --as-published", "cascade has no published form"),
        (None, "--folds 1", "at least two folds"),
        (None, "--folds absent.csv", "absent.csv"),
        (None, "--folds 2 -o same --scores same", "a file of its own"),
        (None, "--folds 2 --sequences t1,dwi", "not 't1,dwi'"),
        (None, "--folds 2 --sequences flair", "voxel-forest needs"),
        (None, "-o cases", "is a folder"),
        (None, "-o cases/anna/anna_seg.nii", "one of the inputs"),
        (folds_table("case,fold\nanna,1\nboris,2"), "--folds folds.csv", "no fold for 3 of the cases"),
        (folds_table("case,fold\n" + ",1\n".join(FOLDS) + ",2"), "--folds folds.csv --scores folds.csv", "inputs"),
        (remove("*/*"), "-o m.npz", "cases"),
        (remove("boris/*seg.nii"), "-o m.npz", "no label file, such as boris"),
        (remove("boris/*t2.nii"), "-o m.npz", "Case boris: voxel-forest needs"),
        (remove("boris/*t2.nii"), "--method cascade --folds 2 --sequences t2", "boris cannot be scored from T2"),
        (lambda cases: (cases / "carla/carla_t1.nii").write_bytes(b"?" * 400), "-o m.npz", "carla_t1.nii"),
        (labels_beside_the_brain, "-o m.npz", "do not lie within the brain"),
        (None, "-o m.npz --labels brats2023", "holds 4"),
        (no_tumours, "-o m.npz --method cascade", "check their labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_in_one_line_and_nothing_is_written(copy, capsys, spoil, arguments, message):
    if spoil:
        spoil(copy)
    before = files_in(copy.parent)
    assert train("cases", *arguments.split()) == 2
    (refusal,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("braintumorseg: "))
    assert message in refusal
    assert files_in(copy.parent) == before
