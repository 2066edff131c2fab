"""
Every shipped model gives the pinned volumes: on real cases, and on the phantom for when those are absent.

The models saw these cases, so the figures show change, not accuracy. After a change that is meant to alter results:

    PYTHONPATH=BrainTumorSeg:Testing python Testing/test_regression.py [METHOD ...]
"""

import json
import sys
import tempfile
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import CaseMemory, Study, load_study, refine, segment
from BrainTumorSegLib.core.papers import PAPERS
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.methods.registry import METHODS
from BrainTumorSegLib.phantom import make_phantom
from support.real_cases import unpacked

PINS = Path(__file__).with_suffix(".json")
ALL_FOUR, RAW_HEAD = "t1 t1c t2 flair", "TCGA_CS_4942_19970222"
STUDIES = [
    ("phantom", ALL_FOUR),
    ("Brats18_CBICA_ABM_1", ALL_FOUR),
    ("Brats18_CBICA_AQR_1", ALL_FOUR),
    ("BraTS-GLI-00000-000", "t1c"),
    ("BraTS-GLI-00000-000", "t1"),
    ("BraTS-GLI-00000-000", "t2"),
    (RAW_HEAD, "t1c flair"),
]
RUNS = [
    (case, sequences, method)
    for case, sequences in STUDIES
    for method in (*METHODS, "corrections")
    if (METHODS[method].can_use(tuple(sequences.split())) if method in METHODS else sequences == ALL_FOUR)
]
PUBLISHED = "-published"
RUNS += [(*study, method + PUBLISHED) for study in STUDIES[:2] for method in PAPERS]


@lru_cache(1)
def study_and_truth(case, folder):
    if case == "phantom":
        phantom = make_phantom(3)
        return phantom.study, phantom.tissues.array > 0
    return load_study(folder), read_volume(next(folder.glob("*seg.nii.gz"))).array > 0


def corrected(study, truth):
    """The truth without its upper half, after one stroke of edema in what is missing."""
    result, kept = segment(study, "cascade"), truth.copy()
    kept[int(ndimage.center_of_mass(truth)[0]) :] = False
    missing = ndimage.uniform_filter((truth & ~kept).astype(np.float32), 7)
    k, j, i = np.unravel_index(missing.round(3).argmax(), truth.shape)
    strokes = np.zeros(truth.shape, np.uint8)
    strokes[k, j - 2 : j + 3, i - 2 : i + 3] = 2
    flawed = replace(result, tissues=replace(result.tissues, array=kept * np.uint8(2)))
    return refine(CaseMemory.of(study), flawed, replace(result.tissues, array=strokes))


def figures(case, sequences, method, folder_of):
    study, truth = study_and_truth(case, case != "phantom" and folder_of(case))
    study = Study({sequence: study.scans[sequence] for sequence in sequences.split()})
    if method == "corrections":
        result = corrected(study, truth)
    else:
        result = segment(study, method.removesuffix(PUBLISHED), as_published=method.endswith(PUBLISHED))
    found = result.labels().array > 0
    volumes = {f"{region}_ml": round(float(ml), 3) for region, ml in result.volumes_ml.items()}
    return volumes | {"whole_dice": round(float(2 * (found & truth).sum() / (found.sum() + truth.sum())), 4)}


@pytest.mark.parametrize("run", RUNS, ids=", ".join)
def test_the_result_is_as_pinned(run, request):
    found = figures(*run, None if run[0] == "phantom" else request.getfixturevalue("real_case"))
    # Room for the rounding of another processor or numpy, which registration and the choice of superpixels magnify.
    tolerance = 0.08 if run[0] == RAW_HEAD else 0.005 if "superpixel-svm" in run[2] else 0.001
    assert found == pytest.approx(json.loads(PINS.read_text())[", ".join(run)], rel=tolerance, abs=0.002)


if __name__ == "__main__":
    earlier, pins = json.loads(PINS.read_text()), {}
    with tempfile.TemporaryDirectory() as cache:
        for run in RUNS:
            name, is_chosen = ", ".join(run), run[2] in (sys.argv[1:] or run)
            pins[name] = figures(*run, partial(unpacked, Path(cache))) if is_chosen else earlier.get(name)
            if pins[name] != earlier.get(name):
                print(f"{name}\n  was {earlier.get(name)}\n  now {pins[name]}")
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items())
    PINS.write_text(f"{{\n{lines}\n}}\n")
