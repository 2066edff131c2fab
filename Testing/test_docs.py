"""The manual's examples run, and its links lead somewhere. Slicer, Dask and the experiments are tested apart."""

import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.methods.model_file import SHIPPED_MODELS
from BrainTumorSegLib.phantom import make_phantom
from support.dicom_writer import write_study
from support.tiny_cases import brief_training

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
ELSEWHERE = re.compile(r"--scheduler|\b(NAME|DATASET_DIR)\b")
COMMANDS = sorted(
    {line for text in PAGES.values() for line in re.findall(r"^ *braintumorseg (.*)", text, re.M)}
    - {line for text in PAGES.values() for line in re.findall(r"braintumorseg (.*)", text) if ELSEWHERE.search(line)}
)
SCRIPTS = [
    pytest.param(code, id=f"{path.stem}-{number}")
    for path, text in PAGES.items()
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.S))
    if "import slicer" not in code
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Everything that the examples name, and some of what they write."""
    root = tmp_path_factory.mktemp("examples")
    for seed in (2, 1):
        phantom, folder = make_phantom(seed), root / "data_set" / f"p{seed}"
        for name, volume in {**phantom.study.scans, "seg": phantom.tissues}.items():
            write_volume(volume, folder / f"p{seed}_{name}.nii.gz")
        write_volume(phantom.tissues, root / "predictions" / f"p{seed}.nii.gz")
    for name in ("case", "june", "march"):
        shutil.copytree(folder, root / name)
    for name in ("tumour", "case_seg", "june", "march"):
        write_volume(phantom.tissues, root / f"{name}.nii.gz")
    for name, sequence in {"t2": "t2", "post": "t1c", "flair": "flair"}.items():
        write_volume(phantom.study.scans[sequence], root / f"{name}.nii.gz")
    strokes = np.zeros_like(phantom.tissues.array)
    strokes.flat[np.flatnonzero(phantom.tissues.array)[:20]] = 255
    write_volume(replace(phantom.tissues, array=strokes), root / "strokes.nii.gz")
    write_volume(replace(phantom.tissues, array=np.uint8(phantom.study.reference.array > 0)), root / "mask.nii.gz")
    write_study(phantom.study.only(["t1c", "flair"]), root / "study")
    (root / "cases.csv").write_text("case,folder\n001,case\n")
    shutil.copy(SHIPPED_MODELS / "cascade.npz", root / "site.npz")
    return root


@pytest.fixture
def among_the_files(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True, copy_function=os.link)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "BrainTumorSeg"))


@pytest.mark.usefixtures("among_the_files")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs(command):
    if command.startswith("evaluate results/"):
        Path("predictions").rename("results")
    words = shlex.split(command, comments=True)
    if "-o" in words and (output := Path(words[words.index("-o") + 1])).is_file():
        output.unlink()  # it is there as another example's input
    with brief_training(views=8):
        assert main(words) == 0


@pytest.mark.usefixtures("among_the_files")
@pytest.mark.parametrize("code", SCRIPTS)
def test_a_script_runs(code):
    if "save_labels" in code:
        Path("tumour.nii.gz").unlink()
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", PAGES[path], re.M)
            assert heading in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}, target
