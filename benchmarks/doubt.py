"""
Measure the cascade's calibration, and how well its flag of doubt finds the poor results, on held-out cases.

  python benchmarks/doubt.py DATASET_DIR FOLDS.tsv FOLD_MODELS_DIR

The models come from `braintumorseg train DATASET_DIR --folds FOLDS.tsv --fold-models FOLD_MODELS_DIR`.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from BrainTumorSegLib import read_study, segment
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.measure.grids import in_order_of
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.training.folds import Folds
from BrainTumorSegLib.training.training_set import read_truth

POOR = 0.7
EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("folds")
    parser.add_argument("models", type=Path)
    arguments = parser.parse_args()
    cases = find_labelled_cases(arguments.dataset)
    splits = Folds.from_argument(arguments.folds, [case.name for case in cases]).splits()
    bins, outcomes = np.zeros((len(ALL_REGIONS), 3, len(EDGES) - 1)), []
    for position, (_, _, held_out) in enumerate(splits):
        for case in (cases[number] for number in held_out):
            model = arguments.models / f"cascade-fold{position}.npz"
            result = segment(read_study(case), model=model, probabilities=True)
            truth = in_order_of(read_truth(case, None), result.tissues)
            scores = []
            for sums, region in zip(bins, ALL_REGIONS, strict=True):
                said = result.probabilities[region].array
                true, said = region.mask(truth)[said >= EDGES[0]], said[said >= EDGES[0]].astype(float)
                sums += [np.histogram(said.clip(max=1), EDGES, weights=each)[0] for each in (None, said, true * 1.0)]
                scores.append(dice(region.mask(result.tissues.array), region.mask(truth)))
            outcomes.append((np.mean(scores), result.confidence or 0, bool(result.doubts)))
    print_calibration(bins)
    print_flags(*np.transpose(outcomes))


def print_calibration(bins: np.ndarray) -> None:
    ranges = [f"{low:g} to {high:g}" for low, high in pairwise(EDGES)]
    print("| probability | " + " | ".join(ranges) + " | mean gap |\n" + "|---" * (len(EDGES) + 1) + "|")
    for region, (count, said, true) in zip(ALL_REGIONS, bins, strict=True):
        shares = " | ".join(f"{share:.2f}" for share in true / count)
        print(f"| {region} | {shares} | {np.abs(said - true).sum() / count.sum():.3f} |")


def print_flags(scores: np.ndarray, confidence: np.ndarray, flags: np.ndarray) -> None:
    poor, flagged = scores < POOR, flags > 0
    print(f"\nFlagged: {flagged.sum()} of {len(scores)}, with a mean Dice of {scores[flagged].mean():.3f}.")
    print(f"The others: mean {scores[~flagged].mean():.3f}, lowest {scores[~flagged].min():.3f}.")
    print(f"Of the {poor.sum()} cases under {POOR}, {(poor & flagged).sum()} are flagged;", end=" ")
    print(f"of the 10 worst, {flagged[np.argsort(scores)[:10]].sum()}.")
    print(f"Confidence: area under the ROC curve {roc_auc_score(poor, -confidence):.2f},", end=" ")
    print(
        f"mean {confidence.mean():.3f} against {scores.mean():.3f}, mean error {abs(confidence - scores).mean():.3f}."
    )


if __name__ == "__main__":
    main()
