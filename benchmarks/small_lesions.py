"""
Measure detection by size, with small enhancing tumours grafted into real heads.

  python benchmarks/small_lesions.py DONORS_DIR HEADS_DIR --model MODEL

The donors are BraTS cases, and the heads labelled or tumour-free studies; the model must have seen neither. A head
with a tumour gets three further lesions. One without gets one at a time, and its plain T1 stands in for a contrast T1.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import ndimage

from BrainTumorSegLib import MriSequence, Region, find_case, read_study
from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.separable import blur, halve
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.methods.protocol import Prediction
from BrainTumorSegLib.pipeline import load_model, predict
from BrainTumorSegLib.preprocess.grid import Grid
from BrainTumorSegLib.preprocess.preparation import prepare
from BrainTumorSegLib.preprocess.restore import resample_tissues

EDGES_ML = (0.2, 0.5, 1, 2, 4)
Labelled = tuple[Brain, np.ndarray]
Lesion = tuple[boxes.Box, np.ndarray]


def labelled(folder: Path) -> Labelled:
    case = find_case(folder)
    ready = prepare(read_study(case))
    if case.labels is None:
        return ready.brain, np.zeros(ready.brain.shape, np.uint8)
    truth = read_label_file(case.labels).tissues
    return ready.brain, resample_tissues(truth.array, Grid.of(truth), ready.grid)


def donors_among(cases: Iterable[Labelled]) -> list[Labelled]:
    """The tumours, cropped, whose core is one piece and mostly enhances."""
    donors = []
    for brain, tissues in cases:
        core, enhancing = Region.CORE.mask(tissues), Region.ENHANCING.mask(tissues).sum()
        if enhancing > max(3000, core.sum() / 2) and np.bincount(ndimage.label(core)[0][core]).max() > 0.9 * core.sum():
            box = boxes.grown(boxes.around(tissues > 0), 6, tissues.shape)
            donors.append(
                (Brain({s: image[box].copy() for s, image in brain.images.items()}, brain.mask[box]), tissues[box])
            )
    return donors


def graft(host: Labelled, donor: Labelled, ml: float, rng: np.random.Generator) -> Lesion:
    """In place, deep in the brain and away from any tumour; half the time with its edema. Gives what enhances."""
    (brain, taken), (scans, tissues) = host, donor
    zoom = (1000 * ml / Region.ENHANCING.mask(tissues).sum()) ** (1 / 3)

    def shrunk(values: np.ndarray) -> np.ndarray:
        return ndimage.zoom(blur(values, 0.5 / zoom), zoom, order=1)

    weight = np.minimum(2 * shrunk((Region.WHOLE if rng.random() < 0.5 else Region.CORE).mask(tissues)), 1)
    enhancing = shrunk(Region.ENHANCING.mask(tissues))
    enhancing = enhancing >= np.sort(enhancing, axis=None)[-round(1000 * ml)]
    outside, tumour = (halve(halve(mask), np.maximum) for mask in (~brain.mask, taken > 0))
    nearness = np.where(ndimage.distance_transform_edt(~outside) > 3, blur(tumour, 3), 1)
    free = np.argwhere(nearness < nearness.min() + 1e-3)
    corner = 4 * free[rng.integers(len(free))] - np.rint(ndimage.center_of_mass(enhancing)).astype(int)
    corner = corner.clip(0, np.subtract(brain.shape, weight.shape))
    box = tuple(slice(int(start), int(start) + length) for start, length in zip(corner, weight.shape, strict=True))
    for sequence, image in brain.images.items():
        image[box] += weight * brain.mask[box] * (shrunk(scans.images[sequence]) - image[box])
    taken[box] |= weight > 0.5
    return box, enhancing & brain.mask[box]


def grafted(heads: Iterable[Labelled], donors: Sequence[Labelled]) -> Iterator[tuple[str, Brain, list[Lesion]]]:
    rng, ranges, count = np.random.default_rng(0), list(pairwise(EDGES_ML)), 0
    for brain, tissues in heads:
        images = dict(brain.images)
        if not tissues.any() and MriSequence.T1 in images:
            images[MriSequence.T1C] = images.pop(MriSequence.T1)
        for _ in range(1 if tissues.any() else 8) if MriSequence.T1C in images else ():
            host = replace(brain, images={each: image.copy() for each, image in images.items()}), tissues.copy()
            lesions = []
            for _ in range(3 if tissues.any() else 1):
                count += 1
                lesions.append(graft(host, donors[rng.integers(len(donors))], rng.uniform(*ranges[count % 4]), rng))
            yield "beside a tumour" if tissues.any() else "alone", host[0], lesions


def outcome(prediction: Prediction, lesion: Lesion, shape: boxes.Shape) -> tuple[bool, bool]:
    """Whether a tenth of it is labelled as enhancing; whether that or a place covers a tenth of it."""
    box, voxels = lesion
    found = np.zeros(shape, bool)
    found[prediction.box] = Region.ENHANCING.mask(prediction.tissues)
    outlined = found[box][voxels].mean() >= 0.1
    for place in prediction.places:
        found[place.box] |= place.tissues > 0
    return outlined, found[box][voxels].mean() >= 0.1


def table(rows: Sequence[tuple[str, float, bool, bool]]) -> str:
    lines = ["| outlined, or also pointed to | " + " | ".join(f"{a}-{b} ml" for a, b in pairwise(EDGES_ML)) + " |"]
    for kind in dict.fromkeys(row[0] for row in rows):
        groups = ([row[2:] for row in rows if row[0] == kind and a <= row[1] < b] for a, b in pairwise(EDGES_ML))
        cells = ("{}, {} of {}".format(*np.sum([(0, 0), *group], axis=0), len(group)) for group in groups)
        lines.append(f"| {kind} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("donors", type=Path)
    parser.add_argument("heads", type=Path)
    parser.add_argument("--model", type=Path, required=True)
    arguments = parser.parse_args()
    model, rows = load_model(None, arguments.model), []
    donors = donors_among(map(labelled, sorted(arguments.donors.iterdir())))
    for kind, brain, lesions in grafted(map(labelled, sorted(arguments.heads.iterdir())), donors):
        prediction = predict(brain, model)
        rows += [(kind, each[1].sum() / 1000, *outcome(prediction, each, brain.shape)) for each in lesions]
    print(table(rows))


if __name__ == "__main__":
    main()
