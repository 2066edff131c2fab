"""
Measure how much of each labelled tumour lies inside the extracted brain, and count the studies that are refused.

  python benchmarks/brain_masks.py CASE_DIR...
"""

import argparse
from pathlib import Path

import numpy as np

from BrainTumorSegLib import InputError, Volume, load_study
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.preprocess.grid import values_at
from BrainTumorSegLib.preprocess.preparation import prepare
from BrainTumorSegLib.preprocess.sequence_check import check_sequences_match


def share_inside(folder: Path) -> float:
    """Of the voxels labelled in the folder's `*seg.nii.gz`. NaN if there are none."""
    study = load_study(folder)
    ready = prepare(study)
    check_sequences_match(ready.brain, {sequence: scan.name for sequence, scan in study.scans.items()})
    labels = next(map(read_volume, folder.glob("*seg.nii.gz")), None)
    if labels is None or not labels.array.any():
        return np.nan
    voxels = np.array(np.nonzero(labels.array), np.float32)[::-1]
    return float(np.mean(values_at(Volume(ready.brain.mask, ready.grid.ijk_to_ras), voxels, labels.ijk_to_ras) >= 0.5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, nargs="+")
    folders, shares = parser.parse_args().cases, []
    for folder in folders:
        try:
            shares.append(share_inside(folder))
            print(folder.name, f"{shares[-1]:.1%}", flush=True)
        except InputError as error:
            print(folder.name, "was refused:", error, flush=True)
    print(f"{len(folders) - len(shares)} of {len(folders)} were refused.")
    print(f"Inside the mask: {np.nanmean(shares):.2%} on average, and {np.nanmin(shares):.1%} at least.")


if __name__ == "__main__":
    main()
