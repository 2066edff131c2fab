"""
Check the atlas against another one on a real head, and the side and the mismatch check on labelled cases.

  python benchmarks/location.py [DATASET_DIR...]

The head is Colin 27 with its AAL labels, from Debian's mricron-data.
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import read_study
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.grids import points_of
from BrainTumorSegLib.measure.location import find_template_transform, locate
from BrainTumorSegLib.measured_visit import MeasuredVisit

TEMPLATES = Path("/usr/share/mricron/templates")
AAL_LOBES = {
    "frontal": range(1, 29),
    "insula": range(29, 31),
    "occipital": range(43, 55),
    "parietal": range(57, 69),
    "deep nuclei": range(71, 79),
    "temporal": [*range(37, 43), *range(79, 91)],
    "cerebellum": range(91, 117),
}
AAL_PRECENTRAL = (1, 2)


def against_aal() -> None:
    """Cubes of 9 mm around 2,000 random voxels that AAL gives to a lobe."""
    aal, transform = (
        read_volume(TEMPLATES / "aal.nii.gz"),
        find_template_transform(read_volume(TEMPLATES / "ch2.nii.gz")),
    )
    lobe_of = {number: lobe for lobe, numbers in AAL_LOBES.items() for number in numbers}
    voxels = np.random.default_rng(0).permutation(np.argwhere(np.isin(aal.array, list(lobe_of))))[:2000]
    gyrus = np.argwhere(np.isin(aal.array, AAL_PRECENTRAL))
    agreed, errors = {lobe: [] for lobe in AAL_LOBES}, []
    for voxel in voxels:
        matrix = aal.ijk_to_ras.copy()
        matrix[:3, 3] = points_of(aal, voxel - 4)
        location, lobe = locate(Volume(np.ones((9, 9, 9), bool), matrix), transform), lobe_of[aal.array[*voxel]]
        agreed[lobe].append(next(iter(location.lobes)) == lobe)
        if (distance := np.linalg.norm((abs(gyrus - voxel) - 4).clip(0), axis=1).min()) < 20:
            errors.append(abs(location.precentral_mm - distance))
    print(
        "same lobe as AAL:",
        f"{np.concatenate(list(agreed.values())).mean():.0%};",
        {k: f"{np.mean(v):.0%}" for k, v in agreed.items()},
    )
    print(
        "within 20 mm of the precentral gyrus, median and 95th percentile of the difference, mm:",
        np.percentile(errors, (50, 95)),
    )


def side_by_centroid(visit: MeasuredVisit) -> str | None:
    """Independent of the template: None unless the tumour's centre is 15 mm beside that of the head."""
    head = visit.scan.array > visit.scan.array.mean()
    tumour, middle = (
        points_of(grid, np.argwhere(mask).mean(axis=0))[0]
        for grid, mask in ((visit.tissues, visit.tissues.array), (visit.scan, head))
    )
    return None if abs(tumour - middle) < 15 else "right" if tumour > middle else "left"


def on_cases(folders: list[str]) -> None:
    counts, earlier = Counter(), None
    for case in (case for folder in folders for case in find_labelled_cases(Path(folder))):
        visit = MeasuredVisit(read_label_file(case.labels), read_study(case))
        found, expected = visit.measurements, side_by_centroid(visit)
        print(
            case.name, expected, found.location and (found.location.description, found.location.structures), flush=True
        )
        counts[f"centre {expected}, told {found.side}"] += 1
        if earlier:
            try:
                caught = bool(replace(visit, segmentation=earlier.segmentation).mismatch)
            except InputError:
                caught = True
            counts[f"another patient's labels {'caught' if caught else 'missed'}"] += 1
        earlier = visit
    print(*sorted(counts.items()), sep="\n")


if __name__ == "__main__":
    against_aal()
    on_cases(sys.argv[1:])
