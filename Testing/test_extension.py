"""The extension as Slicer builds, finds and loads it."""

import ast
import json
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

from support import scripted_module

ROOT = Path(__file__).resolve().parents[1]
MODULE = ROOT / "BrainTumorSeg"


def files_to_ship():
    paths = (path.relative_to(MODULE) for path in MODULE.rglob("*") if path.is_file())
    unshipped = re.compile(r"\..*|__pycache__|.*\.egg-info|CMakeLists\.txt|py\.typed")
    return {path.as_posix() for path in paths if not any(map(unshipped.fullmatch, path.parts))}


@pytest.mark.parametrize("variable", ["MODULE_PYTHON_SCRIPTS", "MODULE_PYTHON_RESOURCES"])
def test_cmake_lists_every_file_and_no_other(variable):
    listed = set(re.search(rf"set\({variable}\s(.*?)\)", (MODULE / "CMakeLists.txt").read_text(), re.S)[1].split())
    present = {name for name in files_to_ship() if name.endswith(".py") == variable.endswith("SCRIPTS")}
    if listed != present:
        add, remove = (
            "".join(f"  {name}\n" for name in sorted(names)) for names in (present - listed, listed - present)
        )
        pytest.fail(f"In BrainTumorSeg/CMakeLists.txt, add to {variable}:\n{add}and remove:\n{remove}", pytrace=False)


def test_slicer_can_find_the_module_when_the_folder_is_dropped_on_it():
    assert [path.name for path in MODULE.glob("*.py")] == ["BrainTumorSeg.py"]
    assert not (ROOT / "__init__.py").exists()
    source = (MODULE / "BrainTumorSeg.py").read_text()
    assert not source.startswith("#!")
    bases = {node.name: ast.unparse(node.bases[0]) for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}
    assert bases == {
        f"BrainTumorSeg{role}": f"ScriptedLoadableModule{role}" for role in ("", "Logic", "Widget", "Test")
    }


def test_the_module_and_the_catalogue_agree(monkeypatch):
    monkeypatch.setitem(sys.modules, "slicer.ScriptedLoadableModule", scripted_module)
    from BrainTumorSeg import BrainTumorSeg

    module = BrainTumorSeg(types.SimpleNamespace()).parent
    catalogue = json.loads((ROOT / "BrainTumorSeg.json").read_text())
    assert {"$schema", "category", "scm_url"} <= set(catalogue)
    assert module.categories == [catalogue["category"]]
    assert f'set(EXTENSION_CONTRIBUTORS "{module.contributors[0]}")' in (ROOT / "CMakeLists.txt").read_text()


def test_the_icons_and_the_pictures_of_the_guide_exist():
    pictures = re.findall(r"\]\((\S+\.png)\)", (ROOT / "docs/slicer.md").read_text("utf-8"))
    assert pictures
    icons = ("Resources/BrainTumorSeg.png", "BrainTumorSeg/Resources/Icons/BrainTumorSeg.png")
    for path in (*(f"docs/{name}" for name in pictures), *icons):
        assert (ROOT / path).read_bytes().startswith(b"\x89PNG")


def test_loading_the_module_imports_nothing_unbundled_or_heavy():
    script = f"""
import runpy, sys, types
import numpy, slicer, vtk
bases = sys.modules["slicer.ScriptedLoadableModule"] = types.ModuleType("bases")
vars(bases).update(runpy.run_path({scripted_module.__file__!r}))
before = set(sys.modules)
import BrainTumorSeg
BrainTumorSeg.BrainTumorSegLogic()
print(*set(sys.modules) - before)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=MODULE, check=True, capture_output=True, text=True)
    imported = set(run.stdout.split())
    packages = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    assert packages - {"numpy", "vtk", "vtkmodules"} == {"BrainTumorSeg", "BrainTumorSegLib"}
    assert not imported & {
        f"BrainTumorSegLib.{name}"
        for name in ("pipeline", "phantom", "slicer_module.widget", "io.images", "corrections")
    }
