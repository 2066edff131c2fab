"""
Fit the weights with which `preprocess/sequence_check.py` tells sequences apart, and score the check on held-out folds.

  python benchmarks/sequence_check.py DATASET_DIR FOLDS.tsv [--write]
"""

import argparse
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.preprocess.sequence_check import (
    KINDS,
    LIMITS,
    SHIPPED_WEIGHTS,
    Mismatch,
    ScanSamples,
    kind_of,
    mismatches,
)
from BrainTumorSegLib.training.augmentation import healed, rescanned
from BrainTumorSegLib.training.examples import StoredCase
from BrainTumorSegLib.training.folds import Folds
from BrainTumorSegLib.training.training_set import TrainingSet

T1, T1C = MriSequence.T1, MriSequence.T1C
VIEWS = ("as they are", "rescanned", "healed and rescanned")
SHRINKAGE = 0.55  # scaling the features down strengthens scikit-learn's default penalty

View = tuple[dict[MriSequence, np.ndarray], float]
"""Each scan's features, and the enhancement."""


def views_of(case: StoredCase, rng: np.random.Generator) -> list[View]:
    example = case.example(1)
    views = []
    for varied in (example, rescanned(example, rng), rescanned(healed(example), rng)):
        samples = ScanSamples(varied.brain)
        features = {sequence: found for sequence in ALL_SEQUENCES if (found := samples.features(sequence)) is not None}
        views.append((features, samples.enhancement(T1, T1C)))
    return views


def fit(cases: Sequence[Sequence[View]]) -> np.ndarray:
    scans = [
        (KINDS.index(kind_of(one)), row) for views in cases for features, _ in views for one, row in features.items()
    ]
    kinds, rows = [kind for kind, _ in scans], np.array([row[:-1] for _, row in scans])
    mean, scale = rows.mean(0), SHRINKAGE / rows.std(0)
    model = LogisticRegression(max_iter=1000).fit((rows - mean) * scale, kinds)
    slopes = (model.coef_ * scale).T
    return np.vstack([slopes, model.intercept_ - mean @ slopes]).round(2)


def checked(view: View, given: Mapping[MriSequence, MriSequence], weights: np.ndarray) -> list[Mismatch]:
    """`given` says which scan is given as each sequence."""
    features, enhancement = view
    sign = {(T1, T1C): 1, (T1C, T1): -1}.get((given.get(T1), given.get(T1C)))  # type: ignore[arg-type]
    return mismatches(
        {role: features[scan] for role, scan in given.items()}, sign * enhancement if sign else None, weights
    )


def report(cases: Sequence[Sequence[View]], weights: Sequence[np.ndarray]) -> None:
    # Each test looks at one scan or two, so the mismatches about any subset are among those about all four.
    right = {sequence: sequence for sequence in ALL_SEQUENCES}
    print(f"Strongest mismatch about a correct case; the limits are {LIMITS}")
    for number, name in enumerate(VIEWS):
        found = [one for views, own in zip(cases, weights, strict=True) for one in checked(views[number], right, own)]
        print(f"  {name}:", {test: round(max(one.strength for one in found if one.test == test), 2) for test in LIMITS})
    mistakes = {
        f"{first.display_name} and {second.display_name} exchanged": right | {first: second, second: first}
        for first, second in combinations(ALL_SEQUENCES, 2)
    }
    for role in KINDS:
        mistakes |= {
            f"{scan.display_name} alone as {role.display_name}": {role: scan} for scan in KINDS if scan != role
        }
    print(f"Mistakes refused, of {len(cases)}")
    for name, given in mistakes.items():
        found_by_case = (checked(views[0], given, own) for views, own in zip(cases, weights, strict=True))
        print(f"  {name}: {sum(any(one.is_clear for one in found) for found in found_by_case)}")


def run(stored: Sequence[StoredCase], folds: str, write: bool) -> None:
    rng = np.random.default_rng(0)
    cases = [views_of(case, rng) for case in stored]
    held_out: dict[int, np.ndarray] = {}
    for _, training, testing in Folds.from_argument(folds, [case.name for case in stored]).splits():
        held_out |= dict.fromkeys(testing, fit([cases[number] for number in training]))
    report(cases, [held_out[number] for number in range(len(cases))])
    if write:
        np.savez(SHIPPED_WEIGHTS, weights=fit(cases))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path, help="labelled cases with all four sequences")
    parser.add_argument("folds", help="a table with the columns case and fold, or a number of folds")
    parser.add_argument("--write", action="store_true", help="rebuild models/sequence-check.npz from all cases")
    arguments = parser.parse_args()
    with TrainingSet.open(find_labelled_cases(arguments.dataset), convention=None, cache=None, progress=silent) as data:
        run(data.cases, arguments.folds, arguments.write)


if __name__ == "__main__":
    main()
