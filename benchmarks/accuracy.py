"""
Measure a model on fold 0 and the validation heads: Dice, lesions found, false places, warnings and calibration.

  python benchmarks/accuracy.py CASES.tsv CASES_DIR HEADS.tsv HEADS_DIR --model MODEL [--healthy T1 ...]

The model must have seen none of these. Only the public functions are used, so an earlier release can be measured too:
`against_release.py` does that.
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

from BrainTumorSegLib import InputError, Region, Segmentation, Study, load_study, segment
from BrainTumorSegLib.pipeline import load_model

POOR_DICE = 0.7
SMALLEST_LESION_ML = 0.5
TUMOUR_FREE = ("no_tumour", "further healthy")

Truth = dict[Region, np.ndarray]
Row = dict[str, Any]


def cases_of(arguments: argparse.Namespace) -> Iterator[tuple[str, Path]]:
    """The group and the folder of each case to score."""

    def table(path: Path) -> list[dict[str, str]]:
        return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))

    for row in table(arguments.cases_table):
        if (row["fold"] == arguments.fold) != arguments.training:
            yield "BraTS", arguments.cases / row["case"]
    for row in table(arguments.heads_table):
        if (row["split"] == "validation") != arguments.training and arguments.fold == "0":
            yield row["group"], arguments.heads / row["group"] / row["case"]
    for path in arguments.healthy:
        yield "further healthy", path
    for folder in sorted(arguments.further.iterdir()) if arguments.further else ():
        yield folder.name, folder


def truth_of(group: str, folder: Path, study: Study) -> Truth:
    """Each region that the case's label tells. A further study's one label is its enhancing tumour."""
    if group in TUMOUR_FREE:
        return {Region.WHOLE: np.zeros(study.reference.array.shape, bool)}
    path = next(folder.glob("*seg.nii.gz"), None)
    if path is None:
        return {}
    labels = sitk.GetArrayFromImage(sitk.ReadImage(path))
    if labels.max() == 1:
        return {Region.WHOLE if group == "glioma" else Region.ENHANCING: labels > 0}
    return dict(zip(Region, (labels > 0, (labels > 0) & (labels != 2), labels > 2), strict=True))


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


def necrosis_pieces(core: np.ndarray, enhancing: np.ndarray) -> int:
    return ndimage.label(core & ~enhancing, np.ones((3, 3, 3)))[1]


def rows_of(group: str, study: Study, truth: Truth, model: Any, *, every_subset: bool) -> Iterator[Row]:
    subsets = [study.sequences]
    if group == "BraTS" and every_subset:
        subsets += [subset for size in (3, 2, 1) for subset in combinations(study.sequences, size)]
    elif group == "no_tumour" and len(study.sequences) > 1:
        subsets += combinations(study.sequences, 1)
    for subset in subsets:
        is_whole_study = subset == study.sequences
        row: Row = {"sequences": "" if is_whole_study else "+".join(subset)}
        try:
            result = segment(study.only(subset), model=model, probabilities=is_whole_study and group == "BraTS")
        except InputError as error:
            yield row | {"dice": dict.fromkeys(truth, 0.0), "refused": str(error)}
            continue
        found = {region: region.mask(result.tissues.array) for region in result.regions}
        if group in TUMOUR_FREE:  # whose scans lie on different grids
            scores = {Region.WHOLE: float(not found[Region.WHOLE].any())}
        else:
            scores = {region: dice(mask, truth[region]) for region, mask in found.items() if region in truth}
        row |= {"dice": scores, "doubts": result.doubts, "confidence": result.confidence, "ml": result.volumes_ml}
        if is_whole_study and truth:
            row |= detection(result, truth) | {"calibration": calibration_sums(result, truth)}
        if is_whole_study and len(truth) == len(Region):
            row["pieces"] = [necrosis_pieces(masks[Region.CORE], masks[Region.ENHANCING]) for masks in (found, truth)]
        yield row


def print_summary(rows: Sequence[Row]) -> None:
    groups = defaultdict(list)
    for row in filter(lambda row: row["dice"], rows):
        groups[f"{row['group']} {row['sequences']}".strip()].append(list(row["dice"].values()))
    print("| cases | n | mean Dice, or share left empty |\n|---|---|---|")
    for name, scores in groups.items():
        print(f"| {name} | {len(scores)} | {' / '.join(f'{mean:.3f}' for mean in np.mean(scores, axis=0))} |")
    print(f"\nRefused: {', '.join(row['case'] for row in rows if 'refused' in row) or 'none'}.")
    rows = [row for row in rows if "lesions" in row]
    pieces = np.median([row["pieces"] for row in rows if "pieces" in row], axis=0)
    print(f"Pieces of necrosis, in the median: {pieces[0]:.0f}; in the experts' labels {pieces[1]:.0f}.")
    _, outlined, shown = np.array([lesion for row in rows for lesion in row["lesions"]]).T
    print(f"Of {len(shown)} enhancing lesions, {outlined.sum():.0f} are outlined, {shown.sum():.0f} with the places.")
    print(f"False places a case: {np.mean([row['false places'] for row in rows]):.2f}.")
    poor = np.array([np.mean(list(row["dice"].values())) < POOR_DICE for row in rows])
    flagged = np.array([bool(row["doubts"]) for row in rows])
    print(f"With a warning: {flagged.sum()} of {len(rows)}.")
    print(f"Under a Dice of {POOR_DICE}: {poor.sum()}, of which {(poor & flagged).sum()} with a warning.")
    count, said, true = np.sum([row["calibration"] for row in rows], axis=0)
    print(f"Mean gap between probability and frequency, BraTS: {np.abs(said - true).sum() / count.sum():.3f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("cases_table", "cases", "heads_table", "heads"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", type=Path, help="by default the shipped one, which was trained on all these cases")
    parser.add_argument(
        "--twin",
        metavar=("MODEL", "NAME"),
        nargs="+",
        default=[],
        help="another model for the cases whose names begin so, since the first was trained on them",
    )
    parser.add_argument("--fold", default="0", help="score this fold instead, without the heads")
    parser.add_argument("--training", action="store_true", help="score the other cases: a fall there is real too")
    parser.add_argument("--further", metavar="DIR", type=Path, help="a folder of further studies, labelled or not")
    parser.add_argument(
        "--healthy", metavar="T1", type=Path, nargs="+", default=[], help="further heads without tumour"
    )
    parser.add_argument("--every-subset", action="store_true", help="of the BraTS cases' sequences")
    parser.add_argument("--rows", metavar="JSON", type=Path, help="write each result's scores here")
    arguments = parser.parse_args()
    model, rows = load_model(None, arguments.model), []
    twin = load_model(None, arguments.twin[0]) if arguments.twin else None
    for group, path in cases_of(arguments):
        study = load_study(path) if path.is_dir() else load_study(t1=path)
        unseen_by = twin if path.name.startswith(tuple(arguments.twin[1:])) else model
        found = rows_of(group, study, truth_of(group, path, study), unseen_by, every_subset=arguments.every_subset)
        rows += [{"group": group, "case": path.name} | row for row in found]
        if arguments.rows:
            arguments.rows.write_text(json.dumps(rows))
    print_summary(rows)


if __name__ == "__main__":
    main()
