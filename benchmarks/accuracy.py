"""
Measure a model on fold 0 and the validation heads: Dice, lesions found, false places, flags and calibration.

  python benchmarks/accuracy.py CASES.tsv CASES_DIR HEADS.tsv HEADS_DIR --model MODEL [--healthy T1 ...]

The model must have seen none of these. Only the public functions are used, so an earlier release can be measured too.
"""

import argparse
import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from BrainTumorSegLib import Region, Segmentation, Study, load_study, segment
from BrainTumorSegLib.pipeline import load_model

POOR_DICE = 0.7
SMALLEST_LESION_ML = 0.5
LABELLED = {"glioma": [Region.WHOLE], "enhancing": [Region.ENHANCING], "no_tumour": [Region.WHOLE]}

Truth = dict[Region, np.ndarray]
Row = dict[str, Any]


def unseen_cases(arguments: argparse.Namespace) -> Iterator[tuple[str, str, Study, Truth]]:
    def table(path: Path) -> list[dict[str, str]]:
        return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))

    def labels(folder: Path) -> np.ndarray:
        return sitk.GetArrayFromImage(sitk.ReadImage(next(folder.glob("*seg.nii.gz"))))

    def healthy(study: Study) -> Truth:
        return {Region.WHOLE: np.zeros(study.reference.array.shape, bool)}

    for row in table(arguments.cases_table):
        if row["fold"] == "0":
            true = labels(folder := arguments.cases / row["case"])
            masks = true > 0, (true > 0) & (true != 2), true > 2
            yield "BraTS", row["case"], load_study(folder), dict(zip(Region, masks, strict=True))
    for row in table(arguments.heads_table):
        if row["split"] == "validation":
            study = load_study(folder := arguments.heads / row["group"] / row["case"])
            truth = healthy(study) if row["group"] == "no_tumour" else {LABELLED[row["group"]][0]: labels(folder) > 0}
            yield row["group"], row["case"], study, truth
    for path in arguments.healthy:
        yield "further healthy", path.name, (study := load_study(t1=path)), healthy(study)


def dice(first: np.ndarray, second: np.ndarray) -> float:
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0


def detection(result: Segmentation, truth: Truth) -> Row:
    """A lesion is found if a tenth of it is labelled as enhancing. A place is false if under a tenth of it is right."""
    tissues, pointed, false = result.tissues.array, Region.ENHANCING.mask(result.tissues.array), 0
    for place in getattr(result, "places", ()):
        added = place.added_to(result.tissues).array
        right = np.any([region.mask(added) & ~region.mask(tissues) & true for region, true in truth.items()], axis=0)
        false += np.count_nonzero(right) < 0.1 * np.count_nonzero(added != tissues)
        pointed = pointed | (added != tissues)
    lesions = []
    if Region.ENHANCING in truth:
        numbers, _ = ndimage.label(truth[Region.ENHANCING], np.ones((3, 3, 3)))
        sizes, outlined, shown = (
            np.bincount(numbers[truth[Region.ENHANCING] & mask], minlength=numbers.max() + 1)
            for mask in (True, Region.ENHANCING.mask(tissues), pointed)
        )
        for n in np.flatnonzero((ml := sizes * result.tissues.voxel_mm3 / 1000) >= SMALLEST_LESION_ML):
            lesions.append((float(ml[n]), bool(outlined[n] >= 0.1 * sizes[n]), bool(shown[n] >= 0.1 * sizes[n])))
    return {"lesions": lesions, "false places": int(false)}


def calibration_sums(result: Segmentation, truth: Truth) -> list[list[float]]:
    """(3, bins) over all regions: the voxels, their summed probabilities and those that are true."""
    sums = np.zeros((3, 6))
    for region, volume in result.probabilities.items():
        said, true = volume.array[volume.array > 0.05].astype(float), truth[region][volume.array > 0.05]
        sums += [np.histogram(said, 6, (0, 1.001), weights=each)[0] for each in (None, said, true * 1.0)]
    return sums.tolist()


def rows_of(group: str, study: Study, truth: Truth, model: Any, *, every_subset: bool) -> Iterator[Row]:
    subsets = [study.sequences]
    if group == "BraTS" and every_subset:
        subsets += [subset for size in (3, 2, 1) for subset in combinations(study.sequences, size)]
    elif group == "no_tumour" and len(study.sequences) > 1:
        subsets += combinations(study.sequences, 1)
    for subset in subsets:
        is_whole_study = subset == study.sequences
        result = segment(study.only(subset), model=model, probabilities=is_whole_study and group == "BraTS")
        found = {region: region.mask(result.tissues.array) for region in result.regions if region in truth}
        if group == "no_tumour":  # whose scans lie on different grids
            scores = {Region.WHOLE: float(not found[Region.WHOLE].any())}
        else:
            scores = {region: dice(mask, truth[region]) for region, mask in found.items()}
        row = {"sequences": "" if is_whole_study else "+".join(subset), "dice": scores, "doubts": result.doubts}
        if is_whole_study:
            row |= detection(result, truth) | {"calibration": calibration_sums(result, truth)}
        yield row | {"confidence": result.confidence}


def print_summary(rows: Sequence[Row]) -> None:
    groups = defaultdict(list)
    for row in rows:
        groups[f"{row['group']} {row['sequences']}".strip()].append(list(row["dice"].values()))
    print("| cases | n | mean Dice, or share left empty |\n|---|---|---|")
    for name, scores in groups.items():
        print(f"| {name} | {len(scores)} | {' / '.join(f'{mean:.3f}' for mean in np.mean(scores, axis=0))} |")
    rows = [row for row in rows if not row["sequences"]]
    _, outlined, shown = np.array([lesion for row in rows for lesion in row["lesions"]]).T
    print(f"\nOf {len(shown)} enhancing lesions, {outlined.sum():.0f} are outlined, {shown.sum():.0f} with the places.")
    print(f"False places a case: {np.mean([row['false places'] for row in rows]):.2f}.")
    poor = np.array([np.mean(list(row["dice"].values())) < POOR_DICE for row in rows])
    flagged = np.array([bool(row["doubts"]) for row in rows])
    print(f"Flagged: {flagged.sum()} of {len(rows)}, with {(poor & flagged).sum()} of {poor.sum()} under {POOR_DICE}.")
    count, said, true = np.sum([row["calibration"] for row in rows], axis=0)
    print(f"Mean gap between probability and frequency, BraTS: {np.abs(said - true).sum() / count.sum():.3f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("cases_table", "cases", "heads_table", "heads"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument(
        "--healthy", metavar="T1", type=Path, nargs="+", default=[], help="further heads without tumour"
    )
    parser.add_argument("--every-subset", action="store_true", help="of the BraTS cases' sequences")
    parser.add_argument("--rows", metavar="JSON", type=Path, help="write each result's scores here")
    arguments = parser.parse_args()
    model, rows = load_model(None, arguments.model), []
    for group, name, study, truth in unseen_cases(arguments):
        found = rows_of(group, study, truth, model, every_subset=arguments.every_subset)
        rows += [{"group": group, "case": name} | row for row in found]
        if arguments.rows:
            arguments.rows.write_text(json.dumps(rows))
    print_summary(rows)


if __name__ == "__main__":
    main()
