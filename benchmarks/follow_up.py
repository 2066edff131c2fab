"""
Measure how often follow-up tells a change rightly, with and without a reviewed outline at the first visit.

  python benchmarks/follow_up.py real HEADS_DIR --model MODEL.npz
  python benchmarks/follow_up.py simulated CASES_DIR FOLDS.tsv --fold 0 --model MODEL.npz
  python benchmarks/follow_up.py cost CASE_DIR

Real pairs are folders NAME_scan1 and NAME_scan2, with masks of the enhancing tumour. Simulated ones are made from the
contrast T1 and the FLAIR of skull-stripped cases. The model must never have seen either. The first visit's true labels
stand for its reviewed outline, and the second's are used only to score.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))

from BrainTumorSegLib import Region, Segmentation, Study, VisitInput, Volume, find_case, follow_patient, read_study
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.follow_up.course import Verdict
from BrainTumorSegLib.follow_up.following import WorkStore
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.grids import moved, points_of
from BrainTumorSegLib.pipeline import load_model
from support.clinical import dice, mask_on
from support.visits import Head, rescanned, resized, with_new_lesion

SLICES_MM = (2, 3, 5)
FACTORS = {"+60%": 1.6, "-75%": 0.25}
EXPECTED = {"+60%": Verdict.GROWTH, "-75%": Verdict.SHRINKAGE}


@dataclass(frozen=True)
class Pair:
    """The truths lie in the spaces of their studies. `new_at` is where a new lesion was put."""

    case: str
    kind: str
    first: Study
    second: Study
    first_truth: Segmentation
    second_truth: Volume
    new_at: np.ndarray | None = None


class Shared(WorkStore):
    """So that a scan is segmented once, and a pair registered once."""

    def __init__(self) -> None:
        self.kept: dict = {}

    def labels(self, step, visits, make):
        return self.alignment(step, visits, make) if step.startswith("segmented") else make()

    def alignment(self, step, visits, make):
        if (step, *visits) not in self.kept:
            self.kept = dict(list(self.kept.items())[-8:]) | {(step, *visits): make()}
        self.kept[step, *visits] = self.kept.pop((step, *visits))  # the first visit stays, since each pair asks for it
        return self.kept[step, *visits]


def real_pairs(arguments: argparse.Namespace) -> Iterator[Pair]:
    for first in sorted(arguments.heads.glob("*_scan1")):
        name = first.name.removesuffix("_scan1")
        cases = find_case(first), find_case(first.with_name(f"{name}_scan2"))
        before, now = (read_label_file(case.labels, region=Region.ENHANCING) for case in cases)
        has_grown = now.volumes_ml[Region.ENHANCING] > 1.4 * before.volumes_ml[Region.ENHANCING]
        yield Pair(
            name, "real, over +40%" if has_grown else "real, other", *map(read_study, cases), before, now.tissues
        )


def simulated_pairs(arguments: argparse.Namespace) -> Iterator[Pair]:
    """Of each case: unchanged with thin and with thick slices, grown, and by turns one of three more."""
    with arguments.table.open(encoding="utf-8") as table:
        names = [row["case"] for row in csv.DictReader(table, delimiter="\t") if row["fold"] == arguments.fold]
    for number, name in enumerate(names):
        case, rng = find_case(arguments.cases / name), np.random.default_rng(zlib.crc32(name.encode()))
        truth = read_label_file(case.labels)
        head = Head.of(read_study(case).only(["t1c", "flair"]), truth.tissues)
        plans = [("unchanged", 2), ("unchanged", 5), ("+60%", SLICES_MM[number % 3])]
        plans.append((("unchanged", "-75%", "new lesion")[number % 3], 3))
        for kind, slice_mm in plans:
            later, place = with_new_lesion(head, rng) if kind == "new lesion" else (head, None)
            later = resized(head, FACTORS[kind]) if kind in FACTORS else later
            study, transform = rescanned(later, rng, slice_mm)
            place = None if place is None else (transform @ (*place, 1))[:3]
            first_truth = replace(truth, tissues=head.tissues)
            yield Pair(name, kind, head.study, study, first_truth, moved(later.tissues, transform), place)


def score(pair: Pair, number: int, *, reviewed: bool, model, store: Shared) -> tuple[bool, float, float]:
    """
    Follow a pair of visits, and compare the assessment with the truth.

    Parameters
    ----------
    pair, number
        The visits, and a number that tells the second from those of other pairs.
    reviewed
        Whether the first visit gets its true outline.
    model, store
        The model that segments, and the work that the pairs share.

    Returns
    -------
    Whether the pair is told rightly, the error of its change in volume in points, and the second outline's Dice.
    """
    visits = [
        VisitInput(pair.case, pair.first, outline=pair.first_truth if reviewed else None),
        VisitInput(f"pair {number}", pair.second),
    ]
    try:
        followed = follow_patient(visits, model=model, pictures=False, store=store)
    except InputError as error:
        print(f"{pair.case} {pair.kind}: {error} WRONG", file=sys.stderr)
        return False, np.inf, 0
    found, region, result = followed.assessment(1), followed.region, followed.visits[1].result.tissues
    truth = replace(pair.second_truth, array=region.mask(pair.second_truth.array))
    true_change = 100 * (
        truth.array.sum() * truth.voxel_mm3 / 1000 / max(pair.first_truth.volumes_ml[region], 0.01) - 1
    )
    change = found.from_nadir.total.volume_ml.percent or 0
    if pair.new_at is not None:
        new = (track for each in followed.lesion_regions for track in followed.assessment(1, each).new_lesions)
        masks = [lesion.mask for track in new for lesion in track.lesions[1]]
        is_right = any(
            np.linalg.norm(points_of(one, np.argwhere(one.array)) - pair.new_at, axis=1).min() < 8 for one in masks
        )
    elif expected := EXPECTED.get(pair.kind, Verdict.GROWTH if pair.kind == "real, over +40%" else None):
        is_right = found.verdict is expected
    else:
        is_false_alarm = pair.kind == "unchanged" and found.verdict is Verdict.NEW_LESION  # a real pair may have one
        is_right = not (found.from_nadir.thresholds or is_false_alarm)
    overlap = dice(region.mask(result.array), mask_on(truth, result))
    volumes = " -> ".join(f"{volume:.1f}" for volume in followed.volumes_ml(region))
    print(
        f"{pair.case} {pair.kind}, {pair.second.reference.spacing[0]:.0f} mm, {followed.visits[1].origin}: {region} "
        f"{volumes} ml, {change:+.0f}% (true {true_change:+.0f}%), Dice {overlap:.2f}, {found.verdict}",
        found.from_nadir.thresholds,
        *(f"({each}: {followed.assessment(1, each).verdict})" for each in followed.lesion_regions if each != region),
        "" if is_right else "WRONG",
        file=sys.stderr,
        flush=True,
    )
    return is_right, abs(change - true_change), overlap


def accuracy(arguments: argparse.Namespace) -> None:
    model, store, scores = load_model(None, arguments.model), Shared(), defaultdict(list)
    for number, pair in enumerate(arguments.pairs(arguments)):
        both = [score(pair, number, reviewed=reviewed, model=model, store=store) for reviewed in (False, True)]
        scores[pair.kind].append(both)
    print("| pairs | told rightly | median error, points | Dice | reviewed: told rightly | median error | Dice |")
    print("|---" * 7 + "|")
    for kind, rows in scores.items():
        cells = (
            f"{right.sum():.0f} of {len(right)} | {np.median(error):.1f} | {overlap.mean():.2f} |"
            for right, error, overlap in np.transpose(rows, (1, 2, 0))
        )
        print(f"| {kind} |", *cells)


def cost(arguments: argparse.Namespace) -> None:
    """Of the whole command, with all of the case's sequences. POSIX only."""
    case = find_case(arguments.case)
    head = Head.of(read_study(case), read_label_file(case.labels).tissues)
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, f"visit{number}") for number in range(10)]
        for number, folder in enumerate(folders):
            for sequence, scan in rescanned(head, np.random.default_rng(number), 1)[0].scans.items():
                write_volume(replace(scan, array=scan.array.astype(np.int16)), folder / f"{sequence}.nii.gz")
        for count in (1, 2, 10):
            command = ["-m", "BrainTumorSegLib", "follow-up", *folders[:count], "-o", Path(name, f"out{count}")]
            process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(f"{count} visits: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    kinds = parser.add_subparsers(required=True)
    real, simulated, timed = (kinds.add_parser(name) for name in ("real", "simulated", "cost"))
    real.add_argument("heads", type=Path)
    simulated.add_argument("cases", type=Path)
    simulated.add_argument("table", type=Path, help="with the columns case and fold")
    simulated.add_argument("--fold", default="0")
    for each, pairs in ((real, real_pairs), (simulated, simulated_pairs)):
        each.add_argument("--model", type=Path, required=True)
        each.set_defaults(run=accuracy, pairs=pairs)
    timed.add_argument("case", type=Path)
    timed.set_defaults(run=cost)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
