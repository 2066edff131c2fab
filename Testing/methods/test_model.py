import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.methods import model_file as model_file
from BrainTumorSegLib.methods.model_file import Fitted, Model
from BrainTumorSegLib.pipeline import load_model, predict
from support.tiny_cases import tiny_example

ARRAYS = {"a/b": np.linspace(0, 1, 50, dtype=np.float32), "names": np.array(["x", "ÿ"])}
MODEL = Model("voxel-forest", (MriSequence.T2,), {"c": np.eye(2)}, Fitted(ARRAYS, ("x",), {"kept": 2}), {"seed": 3})


@pytest.fixture
def path(tmp_path):
    MODEL.save(tmp_path / "site.model")
    return tmp_path / "site.model"


def contents(model):
    arrays = {name: (array.dtype, array.tolist()) for name, array in (model.locator | model.fitted.arrays).items()}
    return model.method, model.sequences, model.training, model.fitted.features, model.fitted.settings, arrays


def test_a_model_comes_back_the_same_under_the_name_given(path):
    assert list(path.parent.glob("[!.]*")) == [path]
    assert contents(Model.load(path)) == contents(MODEL)


def test_numpy_alone_reads_it(path):
    with np.load(path, allow_pickle=False) as archive:
        assert sorted(dict(archive)) == ["header", "locator/c", "method/a/b", "method/names"]
        assert json.loads(archive["header"].tobytes())["method"] == "voxel-forest"


def test_a_file_cut_short_is_refused(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            Model.load(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, refused = path.read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            assert contents(Model.load(path)) == contents(MODEL), place
        except InputError:
            refused += 1
    assert refused > len(whole) / 2


def test_other_arrays_are_not_a_model(tmp_path):
    np.savez(tmp_path / "other.npz", x=np.zeros(3))
    np.save(tmp_path / "other.npy", np.zeros(3))
    for other in tmp_path.iterdir():
        with pytest.raises(InputError, match="not a BrainTumorSeg model"):
            Model.load(other)


def test_a_pickle_inside_is_refused_unopened(path, tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with np.load(path) as archive:
        np.savez(tmp_path / "pickled.npz", **archive, **{"method/more": np.array([Touching()])})
    with pytest.raises(InputError, match="not a BrainTumorSeg model"):
        Model.load(tmp_path / "pickled.npz")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_update(path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        MODEL.save(path)
    with pytest.raises(InputError, match="newer BrainTumorSeg"):
        Model.load(path)


def test_a_missing_file_and_another_methods_model_are_refused(path):
    with pytest.raises(InputError, match="does not exist"):
        load_model(None, path.with_name("absent.npz"))
    with pytest.raises(InputError, match="trained for voxel-forest, not for cascade"):
        load_model("cascade", path)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_weights_that_are_no_numbers_are_refused(path, kind, value):
    replace(MODEL, locator={"weights": np.array([1, value], kind)}).save(path)
    with pytest.raises(InputError, match="locator/weights holds values that are not finite"):
        Model.load(path)


def test_an_unknown_method_is_refused(path):
    replace(MODEL, method="snake").save(path)
    with pytest.raises(InputError, match="'snake', which is no known method"):
        Model.load(path)


@pytest.mark.parametrize("entry", ["first 4 mm/0/biases1", "2 mm/2/inputs", "stem.weight", "specialists", "traits"])
def test_a_model_that_lacks_an_entry_is_refused(path, entry):
    load_model("ensemble", None).save(path)
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive.files if not name.endswith(entry)}
    arrays["header"] = np.frombuffer(arrays["header"].tobytes().replace(f'"{entry}"'.encode(), b'"other"'), np.uint8)
    np.savez(path.with_suffix(".npz"), **arrays)
    with pytest.raises(InputError, match=f"lacks the entry '{entry.rpartition('/')[2]}'"):
        predict(tiny_example(0)[0], Model.load(path.with_suffix(".npz")))


def test_only_a_models_own_calibration_is_applied():
    probability = np.array([0, 0.2, 0.5, 1])
    np.testing.assert_allclose(MODEL.calibrated(probability), probability)
    calibrated = replace(MODEL, fitted=Fitted({}, (), {"calibration": [2, 0.5]})).calibrated(probability)
    np.testing.assert_allclose(calibrated, expit(2 * logit(probability) + 0.5))
