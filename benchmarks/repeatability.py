"""
Measure how much a tumour's volume changes when the same head is given in another way.

  python benchmarks/repeatability.py CASES_DIR FOLDS.tsv --fold 0 --model MODEL.npz

The cases are skull-stripped and have all four sequences. The model must never have seen the fold.
"""

import argparse
import csv
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))

from BrainTumorSegLib import load_study, segment
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.pipeline import load_model
from support import perturbations as made

VARIANTS = {
    "shifted by half a voxel": made.shifted,
    "shifted, cubic": made.shifted_cubically,
    "turned by 8 degrees": made.turned,
    "faint background": made.on_faint_background,
    "own outline as mask": made.with_own_mask,
    "mask 2 mm wider": partial(made.with_own_mask, margin_mm=2),
    "mask 2 mm narrower": partial(made.with_own_mask, margin_mm=-2),
    "5 mm slices, moved": made.thick_sliced,
    "noise": made.noisy,
    "bias field": made.biased,
    "skull": made.with_skull,
}
LIKE_A_NEW_VISIT = ("5 mm slices, moved", "skull")
REGIONS = (Region.WHOLE, Region.ENHANCING)
SMALLEST_ML = 1  # the change of a smaller region is taken as a share of this


def changes_of(folder: Path, model, variants: list[str]) -> np.ndarray:
    """For each variant and region, the change in volume in percent."""
    study = made.cropped(load_study(folder))

    def volumes(study) -> np.ndarray:
        found = segment(study, model=model).volumes_ml
        return np.array([found[region] for region in REGIONS])

    clean = volumes(study)
    seeds = (zlib.crc32(f"{folder.name} {name}".encode()) for name in variants)
    varied = [volumes(VARIANTS[name](study, np.random.default_rng(next(seeds)))) for name in variants]
    changes = 100 * (varied - clean) / np.maximum(clean, SMALLEST_ML)
    pairs = (f"{whole:+.1f}/{enhancing:+.1f}" for whole, enhancing in changes)
    print(folder.name, f"{clean[0]:.1f}/{clean[1]:.1f} mL:", *pairs, file=sys.stderr, flush=True)
    return changes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("table", type=Path, help="with the columns case and fold")
    parser.add_argument("--fold", default="0")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS), metavar="NAME")
    arguments = parser.parse_args()
    with arguments.table.open(encoding="utf-8") as table:
        names = [row["case"] for row in csv.DictReader(table, delimiter="\t") if row["fold"] == arguments.fold]
    model = load_model(None, arguments.model)
    changes = np.abs([changes_of(arguments.cases / name, model, arguments.variants) for name in names])
    print(f"| change in %, {len(names)} cases | whole: median | worst | enhancing: median | worst |\n{'|---' * 5}|")
    for name, each in zip(arguments.variants, changes.transpose(1, 2, 0), strict=True):
        print(f"| {name} |", *(f"{np.median(region):.1f} | {region.max():.1f} |" for region in each))
    if rescans := [number for number, name in enumerate(arguments.variants) if name in LIKE_A_NEW_VISIT]:
        whole, enhancing = np.quantile(changes[:, rescans], 0.95, axis=(0, 1))
        print(f"Like a new visit: 95% of changes are under {whole:.1f}% (whole) and {enhancing:.1f}% (enhancing).")


if __name__ == "__main__":
    main()
