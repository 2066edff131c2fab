"""What is downloaded, by whom, and that nothing installed is replaced."""

import importlib.machinery
import os
import sys
import tomllib
import types
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.dicom_export import DICOM_PACKAGES
from BrainTumorSegLib.methods.registry import METHODS
from BrainTumorSegLib.report import PDF_PACKAGES
from BrainTumorSegLib.slicer_module.logic import Logic

logic = Logic()


def pins():
    """What a pip that started now would be held to."""
    with urlopen(os.environ["PIP_CONSTRAINT"].split()[-1]) as file:
        return file.read().decode().split()


@pytest.fixture
def pip_calls(monkeypatch):
    calls = []
    monkeypatch.setattr(slicer.util, "pip_install", lambda arguments: calls.append((arguments, pins())))
    return calls


def test_pip_is_asked_for_what_is_missing_with_all_that_is_installed_pinned(segmenter, pip_calls):
    before = os.environ.get("PIP_CONSTRAINT", "")
    logic.install_packages("any-scan")
    logic.install_packages("unbundled")
    [(arguments, pinned)] = pip_calls
    assert arguments == ["--only-binary=:all:", "Absent"]
    assert {f"numpy=={np.__version__}", f"pytest=={pytest.__version__}"} <= set(pinned)
    assert os.environ["PIP_CONSTRAINT"] == before


def test_a_package_that_is_too_old_is_named_and_not_replaced(monkeypatch, pip_calls):
    monkeypatch.setitem(METHODS, "cascade", replace(METHODS["cascade"], packages={"numpy": "numpy>=99"}))
    with pytest.raises(InputError, match=f"needs numpy>=99, but Slicer has version {np.__version__}"):
        logic.install_packages("cascade")
    assert not pip_calls


def test_with_slicers_highdicom_only_a_structure_set_needs_a_download(monkeypatch):
    pytest.importorskip("highdicom")
    monkeypatch.setitem(sys.modules, "contourpy", None)
    missing = {use: logic.missing_packages(use) for use in ("seg", "sr", "rtstruct", "dicom")}
    assert missing == {"seg": [], "sr": [], "rtstruct": ["contourpy"], "dicom": ["contourpy"]}


def test_torch_comes_through_the_pytorch_extension(monkeypatch, pip_calls):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", None)
    with pytest.raises(InputError, match="PyTorch extension"):
        logic.install_packages("ensemble", training=True)

    asked = []

    class PyTorchUtilsLogic:
        def installTorch(self, torchVersionRequirement=None):
            asked.append((torchVersionRequirement, f"numpy=={np.__version__}" in pins()))

    extension = types.SimpleNamespace(PyTorchUtilsLogic=PyTorchUtilsLogic)
    extension.__spec__ = importlib.machinery.ModuleSpec("PyTorchUtils", None)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    logic.install_packages("ensemble", training=True)
    assert (asked, pip_calls) == ([(">=2.4", True)], [])


def test_slicer_is_held_to_the_versions_that_pip_is():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    declared = {
        *project["dependencies"],
        *(text for extra in project["optional-dependencies"].values() for text in extra),
    }
    tables = [PDF_PACKAGES, *DICOM_PACKAGES.values()]
    tables += [method.packages | method.training_packages for method in METHODS.values()]
    assert {text for table in tables for text in table.values()} <= declared
