"""
How well the product of a lesion's diameters holds still.

  python benchmarks/diameters.py DATASET_DIR                  the labels against the same labels turned by 8 degrees
  python benchmarks/diameters.py DATASET_DIR --model MODEL    the labels against that model's outlines

Each case gives its largest lesion of each region, if that is measurable in the labels. One that is then no longer
measurable counts as a change of 100%. Labels that are turned must have cubic voxels.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from BrainTumorSegLib import load_model, segment
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import read_study
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.diameters import Diameters, find_diameters
from BrainTumorSegLib.measure.measurements import measure

TURN = Rotation.from_euler("xyz", (5, 4, 5), degrees=True).as_matrix()


def turned(mask: Volume) -> Volume:
    shares = np.pad(mask.array, 10).astype(np.float32)
    middle = np.array(shares.shape) / 2
    return replace(mask, array=ndimage.affine_transform(shares, TURN, middle - TURN @ middle, order=1) > 0.5)


def change(first: Diameters, again: Diameters | None) -> float:
    return abs(again.product_mm2 / first.product_mm2 - 1) if again and again.measurable else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    model = load_model(None, arguments.model) if arguments.model else None

    changes = defaultdict(list)
    for case in find_labelled_cases(arguments.dataset):
        automatic = measure(segment(read_study(case), model=model).tissues) if model else None
        for region, lesions in measure(read_label_file(case.labels).tissues).lesions_by_region.items():
            if not (lesions and lesions[0].diameters.measurable):
                continue
            if automatic:
                again = next((lesion.diameters for lesion in automatic.lesions_by_region[region]), None)
            else:
                again = find_diameters(turned(lesions[0].mask), solid=region is Region.ENHANCING)
            changes[region].append(change(lesions[0].diameters, again))
    for region, each in changes.items():
        print(f"{region}: {len(each)} lesions, median {np.median(each):.1%}, over 25% in {sum(np.array(each) > 0.25)}")
