"""The experiments that users can run."""

import importlib

from .protocol import Experiment

EXPERIMENTS: dict[str, tuple[str, str]] = {
    # name: (module:function, what it shows)
    "usman-trees": ("wavelet_forest.experiments:trees", "the out-of-bag error against the number of trees"),
    "usman-groups": ("wavelet_forest.experiments:groups", "scores as each group of features is added"),
    "usman-classifiers": ("wavelet_forest.experiments:classifiers", "the forest against kNN, AdaBoost and RUSBoost"),
    "usman-leave-one-out": ("wavelet_forest.experiments:leave_one_out", "leave-one-out scores within each grade"),
    "usman-departures": (
        "wavelet_forest.experiments:departures",
        "the gain from each departure from the paper's recipe",
    ),
    "zhao-counts": ("voxel_forest.experiments:counts", "scores against the number of features that mRMR keeps"),
    "zhao-groups": ("voxel_forest.experiments:groups", "scores of each group of features alone"),
    "zhao-grades": ("voxel_forest.experiments:grades", "scores of each grade, trained apart"),
    "zhao-departures": ("voxel_forest.experiments:departures", "the gain from each departure from the paper's recipe"),
    "wu-counts": (
        "superpixel_svm.experiments.counts:dice_against_count",
        "the Dice score that each number of superpixels allows",
    ),
    "wu-predicted-count": (
        "superpixel_svm.experiments.counts:predicted_count",
        "the predicted number of superpixels against the best",
    ),
    "wu-fixed-counts": (
        "superpixel_svm.experiments.counts:fixed_counts",
        "the predicted number of superpixels against fixed ones",
    ),
    "wu-slices": (
        "superpixel_svm.experiments.accuracy:median_slices",
        "scores on the median slice, by grade, and on the volume",
    ),
    "wu-departures": (
        "superpixel_svm.experiments.accuracy:departures",
        "the gain from each departure from the paper's recipe",
    ),
    "wu-baselines": (
        "superpixel_svm.experiments.baselines:compare",
        "against a snake, region growing, Chan-Vese and extra trees",
    ),
}


def load_experiment(name: str) -> Experiment:
    module, function = EXPERIMENTS[name][0].split(":")
    return getattr(importlib.import_module(f"...methods.{module}", __package__), function)
