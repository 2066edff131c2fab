"""
Measure how often follow-up gives the right response from automatic outlines.

  python benchmarks/follow_up.py real HEADS_DIR --model MODEL.npz
  python benchmarks/follow_up.py simulated CASES_DIR FOLDS.tsv --fold 0 --model MODEL.npz
  python benchmarks/follow_up.py cost CASE_DIR

Real pairs are folders NAME_scan1 and NAME_scan2, with masks of the enhancing tumour. Simulated ones are made from the
contrast T1 and the FLAIR of skull-stripped cases. The model must never have seen either. The true labels are used only
to score: a real pair is right if it gets the response that they give.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))

from BrainTumorSegLib import Region, Segmentation, Study, Visit, find_case, follow_patient, read_study
from BrainTumorSegLib.core.criteria import Measure
from BrainTumorSegLib.follow_up import FollowUp
from BrainTumorSegLib.follow_up.builder import WorkStore
from BrainTumorSegLib.follow_up.same_patient import DifferentPatientsError
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.grids import points_of
from BrainTumorSegLib.pipeline import load_model
from BrainTumorSegLib.report.course import wording
from BrainTumorSegLib.report.course.folder import write_follow_up_page
from support.visits import Head, rescanned, resized, with_new_lesion

SLICES_MM = (2, 3, 5)
FACTORS = {"+60%": 1.6, "-75%": 0.25}
RIGHT = {"unchanged": {"SD", "NE"}, "+60%": {"PD"}, "-75%": {"PR"}, "new lesion": {"PD"}}


@dataclass(frozen=True)
class Pair:
    """`truths` are a real pair's labels, and `new_at` is where a new lesion was put."""

    case: str
    kind: str
    first: Study
    second: Study
    truths: tuple[Segmentation, ...] = ()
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
        truths = tuple(read_label_file(case.labels, region=Region.ENHANCING) for case in cases)
        yield Pair(name, "real", *map(read_study, cases), truths)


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
            yield Pair(name, kind, head.study, study, new_at=place)


def follow(pair: Pair, outlines=(None, None), **options) -> FollowUp:
    names = pair.case, f"{pair.kind} {pair.second.reference.spacing[0]:.0f} mm of {pair.case}"
    visits = [
        Visit(*visit, outline=own) for *visit, own in zip(names, (pair.first, pair.second), outlines, strict=True)
    ]
    return follow_patient(visits, disease="enhancing" if pair.truths else None, **options)


def by_measure(followed: FollowUp) -> list[FollowUp]:
    return [followed.with_criteria(replace(followed.criteria, measure=measure)) for measure in Measure]


def new_lesion_scores(followed: FollowUp, place: np.ndarray) -> dict[str, bool]:
    def is_there(mask) -> bool:
        return bool(np.linalg.norm(points_of(mask, np.argwhere(mask.array)) - place, axis=1).min() < 8)

    new = [lesion for region in followed.lesion_regions for lesion in followed.new_lesions(1, region)]
    is_outlined = any(is_there(part.mask) for lesion in new for part in lesion.track.lesions[1])
    is_candidate = any(is_there(candidate.place.tissues) for candidate in followed.visits[1].candidates)
    return {"outlined": is_outlined, "outlined or a candidate": is_outlined or is_candidate}


def accuracy(arguments: argparse.Namespace) -> None:
    model, store, scores = load_model(None, arguments.model), Shared(), defaultdict(list)
    for number, pair in enumerate(arguments.pairs(arguments)):
        try:
            followed, is_refused = follow(pair, model=model, store=store), False
        except DifferentPatientsError:
            followed, is_refused = follow(pair, model=model, store=store, same_patient=True), True
        scores["refused as two heads, and then followed with same_patient"].append(is_refused)

        rights = [RIGHT.get(pair.kind)] * len(Measure)
        if pair.truths:
            by_labels = by_measure(follow(pair, pair.truths, store=store, pictures=False))
            rights = [{each.assessments[1].response} - {"NE"} for each in by_labels]
            print(f"{pair.case}, by its labels:", *(wording.reason(each, 1) for each in by_labels), file=sys.stderr)

        for measure, assessed, right in zip(Measure, by_measure(followed), rights, strict=True):
            response = assessed.assessments[1].response
            scores[f"{pair.kind}: right by {measure}"].append(response in right)
            verdict = "" if response in right else "WRONG"
            print(followed.visits[1].name, response, wording.reason(assessed, 1), verdict, file=sys.stderr, flush=True)
        if pair.kind == "unchanged":
            scores["unchanged: not evaluable"].append(followed.assessments[1].response == "NE")
            scores["unchanged: told of growth"].append(bool(followed.growths(1)))
            scores["unchanged: with a candidate"].append(bool(followed.visits[1].candidates))
        if pair.new_at is not None:
            for name, is_found in new_lesion_scores(followed, pair.new_at).items():
                scores[f"new lesion: {name}"].append(is_found)
        if arguments.pages:
            write_follow_up_page(followed, arguments.pages / f"{pair.case}-{number}.pdf")
    for name, values in sorted(scores.items()):
        print(f"{name}: {sum(values)} of {len(values)}")


def cost(arguments: argparse.Namespace) -> None:
    """Of the whole command, with all of the case's sequences. POSIX only."""
    case = find_case(arguments.case)
    head = Head.of(read_study(case), read_label_file(case.labels).tissues)
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, f"visit{number}") for number in range(10)]
        for number, folder in enumerate(folders):
            for sequence, scan in rescanned(head, np.random.default_rng(number), 1)[0].scans.items():
                write_volume(replace(scan, array=scan.array.astype(np.int16)), folder / f"{sequence}.nii.gz")
        commands = {"segment": ["segment", folders[0], "-o", Path(name, "labels.nii.gz")]}
        for count in (2, 10):
            commands[f"{count} visits"] = ["follow-up", *folders[:count], "-o", Path(name, f"out{count}")]
        for title, words in commands.items():
            command, start = ["-m", "BrainTumorSegLib", *words], time.perf_counter()
            process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(f"{title}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")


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
        each.add_argument("--pages", type=Path, help="a folder for each pair's page")
        each.set_defaults(run=accuracy, pairs=pairs)
    timed.add_argument("case", type=Path)
    timed.set_defaults(run=cost)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
