"""
How much the product of a lesion's diameters changes when the same labels are turned by 8 degrees.

  python benchmarks/diameters.py DATASET_DIR

Each case gives its largest lesion of each region, if that is measurable. The labels must have cubic voxels.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.diameters import find_diameters
from BrainTumorSegLib.measure.measurements import measure

TURN = Rotation.from_euler("xyz", (5, 4, 5), degrees=True).as_matrix()


def turned(mask: Volume) -> Volume:
    shares = np.pad(mask.array, 10).astype(np.float32)
    middle = np.array(shares.shape) / 2
    return replace(mask, array=ndimage.affine_transform(shares, TURN, middle - TURN @ middle, order=1) > 0.5)


if __name__ == "__main__":
    changes = defaultdict(list)
    for case in find_labelled_cases(Path(sys.argv[1])):
        for region, lesions in measure(read_label_file(case.labels).tissues).lesions_by_region.items():
            if lesions and lesions[0].diameters.measurable:
                again = find_diameters(turned(lesions[0].mask), solid=region is Region.ENHANCING)
                changes[region].append(abs(again.product_mm2 / lesions[0].diameters.product_mm2 - 1))
    for region, each in changes.items():
        print(f"{region}: {len(each)} lesions, median {np.median(each):.0%}, over 25% in {sum(np.array(each) > 0.25)}")
