"""
Measure what fine-tuning on ten cases gains, on a style of labelling that the start model never saw.

  python benchmarks/fine_tuning.py CASES.tsv CASES_DIR --start MODEL [--style margin]

The labels of fold 0, which the start model must not have seen, are redrawn in the style. Ten of its cases are the
site's, as `train --start-from` gets them. Both models are then scored on the others.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core.labels import Convention, Region, Tissue
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.io.cases import CaseFiles, find_case
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.pipeline import load_model
from BrainTumorSegLib.training.cross_validation import dice_by_region
from BrainTumorSegLib.training.fine_tuning import fine_tune
from BrainTumorSegLib.training.training_set import TrainingSet, read_truth

SITE_CASES = 10


def with_margin(tissues: np.ndarray) -> np.ndarray:
    """The whole tumour and the core are drawn 2 mm wider. Voxels are 1 mm."""
    ball = np.linalg.norm(np.mgrid[-2:3, -2:3, -2:3], axis=0) <= 2
    whole, core = (ndimage.binary_dilation(region.mask(tissues), ball) for region in (Region.WHOLE, Region.CORE))
    regions = [Region.ENHANCING.mask(tissues), core, whole]
    return np.select(regions, [Tissue.ENHANCING, Tissue.NECROSIS, Tissue.EDEMA]).astype(np.uint8)


def with_enhancing_core(tissues: np.ndarray) -> np.ndarray:
    """The core is only what enhances."""
    return np.where(tissues == Tissue.NECROSIS, Tissue.EDEMA, tissues).astype(np.uint8)


STYLES = {"margin": with_margin, "enhancing-core": with_enhancing_core}


def restyled(case: CaseFiles, style: Callable[[np.ndarray], np.ndarray], folder: Path) -> CaseFiles:
    truth, path = read_truth(case, None), folder / f"{case.name}_seg.nii.gz"
    write_volume(replace(truth, array=style(truth.array)), path)
    return replace(case, labels=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--start", type=Path, required=True)
    parser.add_argument("--style", choices=STYLES, default="margin")
    arguments = parser.parse_args()
    rows = csv.DictReader(arguments.table.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    names = [row["case"] for row in rows if row["fold"] == "0"]
    names = names[::2] + names[1::2]  # so that both groups have every cohort
    start = load_model(None, arguments.start)
    with tempfile.TemporaryDirectory() as folder:
        files = [restyled(find_case(arguments.cases / name), STYLES[arguments.style], Path(folder)) for name in names]
        began = time.process_time()
        with TrainingSet.open(
            files[:SITE_CASES], convention=Convention.BRATS_2023, cache=None, progress=silent
        ) as site:
            tuned = fine_tune(site, start, seed=0, progress=silent)
        # Not its verdict: that also scores the shipped default, which has seen these cases.
        print(f"{(time.process_time() - began) / 60:.1f} core-minutes, {len(tuned.held_back)} cases held back")
        others = replace(site, files=files[SITE_CASES:], cases=[])
        for name, model in (("start model", start), ("new model", tuned.model)):
            dice = dice_by_region(others, model, range(len(others.files)))
            print(f"{name}, {len(others.files)} other cases:", " / ".join(f"{value:.3f}" for value in dice.values()))


if __name__ == "__main__":
    main()
