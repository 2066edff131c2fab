"""The package as pip installs it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def as_wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), ("commit", "-m", "Copy")):
        run(*git, *step)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_demo_and_segment_run(packaged, tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "BrainTumorSeg", source / "BrainTumorSeg", ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", target, packaged(source))
    shutil.rmtree(source)

    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    assert str(target) in run(sys.executable, "-c", "import BrainTumorSegLib as l; print(l.__file__)", **there)
    [command] = target.glob("*/braintumorseg" + (".exe" if os.name == "nt" else ""))
    run(command, "demo", "-o", "demo", **there)
    run(command, "segment", "demo/case", "-o", "again.nii.gz", **there)
    assert json.loads((tmp_path / "demo" / "scores.json").read_text())["whole"]["dice"] > 0.8
    assert (tmp_path / "again.nii.gz").read_bytes() == (tmp_path / "demo" / "tumour.nii.gz").read_bytes()
