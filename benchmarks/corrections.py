"""
Fit the corrector, and measure what a simulated user's strokes gain on cases that no model saw.

  python benchmarks/corrections.py fit DATASET_DIR FOLDS.tsv MODELS_DIR
  python benchmarks/corrections.py measure DATASET_DIR FOLDS.tsv MODELS_DIR [--plot FILE]

MODELS_DIR holds the cascade of each fold, as cascade-foldK.npz; any that is missing is trained. `fit` writes each
fold's corrector beside it, and the one fitted to all cases into the package. `measure` needs `pip install itk-growcut`.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import ALL_REGIONS, Region
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.corrections import refine
from BrainTumorSegLib.corrections.corrector import SHIPPED_CORRECTOR, Corrector
from BrainTumorSegLib.corrections.simulation import PAINTABLE, Brushwork, disc_stroke
from BrainTumorSegLib.corrections.strokes import as_tissues
from BrainTumorSegLib.corrections.training import SizedSamples, draw_samples, fit_classifiers, segmented
from BrainTumorSegLib.io.cases import CaseFiles
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.methods.registry import METHODS
from BrainTumorSegLib.training.examples import StoredCase
from BrainTumorSegLib.training.folds import Folds
from BrainTumorSegLib.training.training_set import TrainingSet

STROKES = 5
RADIUS_MM = 4
GROWCUT_REACHES_MM = (8, 16)
ROUND_STEPS = (3, 1, 1)  # the first round takes every third case


@dataclass(frozen=True)
class Fold:
    name: str
    cases: Sequence[StoredCase]
    files: Sequence[CaseFiles]
    cascade: Model
    corrector_file: Path


@dataclass(frozen=True)
class Outcome:
    """`curves` holds Dice by [strokes, region] for each way of using the strokes; `at_once` is that of one update."""

    curves: dict[str, np.ndarray]
    at_once: list[float]


def open_folds(data: TrainingSet, table: str, models: Path) -> list[Fold]:
    folds = []
    for name, training, held_out in Folds.from_argument(table, [case.name for case in data.cases]).splits():
        path = models / f"cascade-fold{name}.npz"
        if not path.exists():
            data.train(METHODS["cascade"], [data.cases[n] for n in training], seed=0, progress=silent).save(path)
        cases, files = [data.cases[n] for n in held_out], [data.files[n] for n in held_out]
        folds.append(Fold(name, cases, files, Model.load(path), models / f"corrections-fold{name}.npz"))
    return folds


def fit(folds: Sequence[Fold]) -> None:
    """Each round of simulation uses the classifiers of the ones before, so that it meets the states that they leave."""
    samples: dict[str, list[SizedSamples]] = {fold.name: [] for fold in folds}

    def without(name: str | None) -> list[SizedSamples]:
        return [sample for other, own in samples.items() if other != name for sample in own]

    for round_, step in enumerate(ROUND_STEPS):
        classifiers = [fit_classifiers(without(fold.name), seed=0) for fold in folds]
        for fold, own in zip(folds, classifiers, strict=True):
            for case in fold.cases[::step]:
                rng = np.random.default_rng([round_, *case.name.encode()])
                samples[fold.name] += draw_samples(case, fold.cascade, own, rng)
    for fold in folds:
        Corrector(fit_classifiers(without(fold.name), seed=0)).save(fold.corrector_file)
    Corrector(fit_classifiers(without(None), seed=0)).save(SHIPPED_CORRECTOR)


def deepest_in_largest_mistake(tissues: np.ndarray, truth: np.ndarray) -> np.ndarray | None:
    """A mistake is a face-connected set of wrong voxels that should all be the same tissue."""
    if not (box := boxes.around(tissues != truth)):
        return None
    largest = np.zeros(0, bool)
    for tissue in PAINTABLE:
        wrong = (truth[box] == tissue) & (tissues[box] != tissue)
        if np.count_nonzero(wrong) > np.count_nonzero(largest):
            parts, _ = ndimage.label(wrong)
            largest = max(largest, parts == np.bincount(parts[wrong]).argmax(), key=np.count_nonzero)
    inner = boxes.around(largest)
    depth = ndimage.distance_transform_edt(np.pad(largest[inner], 1))
    return np.add(np.unravel_index(depth.argmax(), depth.shape), [part.start - 1 for part in boxes.shifted(inner, box)])


def grow_from_seeds(brain: Brain, tissues: np.ndarray, stroke: np.ndarray, reach_mm: int) -> np.ndarray:
    """
    GrowCut only fills unlabelled voxels, so the tissues that the stroke contradicts are cleared within `reach_mm`.

    All other labels are seeds. It takes one scan: FLAIR for the outer edge, and the contrast T1 within the tumour.
    """
    import itk

    box = boxes.grown(boxes.around(stroke != 0), reach_mm + 3, tissues.shape)
    before, painted = tissues[box], stroke[box] != 0
    wanted = as_tissues(stroke[box][painted])
    contradicted = np.setdiff1d(before[painted], wanted)
    cleared = np.isin(before, contradicted) & (ndimage.distance_transform_edt(~painted) <= reach_mm) & brain.mask[box]
    seeds = np.where(cleared, np.uint8(0), before + 1)
    seeds[painted] = wanted + 1
    on_core = (Region.CORE.mask(before[painted]) | Region.CORE.mask(wanted)).any()
    scan = brain.images[MriSequence.T1C if on_core else MriSequence.FLAIR][box]
    # It leaves the image's outermost voxels unlabelled.
    image, seed_image = (itk.image_from_array(np.pad(array, 1, "edge")) for array in (scan, seeds))
    grown = itk.array_from_image(itk.fast_grow_cut(image, seed_image=seed_image))[1:-1, 1:-1, 1:-1]
    result = tissues.copy()
    result[box] = np.where(grown > 0, grown - 1, before)
    return result


def correct(case: StoredCase, fold: Fold, hand: Brushwork) -> Outcome:
    truth, corrector = case.tissues(), Corrector.load(fold.corrector_file)
    memory, start = segmented(case.brain(), fold.cascade)
    rivals = {f"GrowCut within {reach} mm": reach for reach in GROWCUT_REACHES_MM}
    labels = dict.fromkeys(("refine", *rivals, "strokes alone"), start)
    curves = {way: [scores(start, truth)] for way in labels}
    strokes = Volume(np.zeros_like(truth), memory.grid.ijk_to_ras)
    for _ in range(STROKES):
        if (centre := deepest_in_largest_mistake(labels["refine"], truth)) is not None:
            stroke = disc_stroke(labels["refine"], truth, centre, RADIUS_MM, brushwork=hand)
            np.copyto(strokes.array, stroke, where=stroke != 0)
            labels["refine"] = refine(memory, replace(strokes, array=labels["refine"]), strokes, corrector).array
            for way, reach in rivals.items():
                labels[way] = grow_from_seeds(memory.brain, labels[way], stroke, reach)
            labels["strokes alone"] = np.where(stroke, as_tissues(stroke), labels["strokes alone"])
        for way, curve in curves.items():
            curve.append(scores(labels[way], truth))
    at_once = refine(memory, replace(strokes, array=start), strokes, corrector).array
    return Outcome({way: np.array(curve) for way, curve in curves.items()}, scores(at_once, truth))


def scores(tissues: np.ndarray, truth: np.ndarray) -> list[float]:
    return [dice(region.mask(tissues), region.mask(truth)) for region in ALL_REGIONS]


def measure(folds: Sequence[Fold], hand: Brushwork, plot: Path | None) -> None:
    outcomes = []
    for fold in folds:
        for case in fold.cases:
            outcomes.append(correct(case, fold, hand))
            print(case.name, f"fold {fold.name}", in_a_row(outcomes[-1].curves["refine"].mean(axis=1)), flush=True)
    curves = {way: np.array([outcome.curves[way] for outcome in outcomes]) for way in outcomes[0].curves}
    print(f"\n{len(outcomes)} cases: mean Dice by strokes | error gone | cases over .01 worse | worst change")
    for way, curve in curves.items():
        print(summary(way, curve.mean(axis=2)))
    means = curves["refine"].mean(axis=2)
    print(summary("refine, in one update", np.c_[means[:, 0], [np.mean(outcome.at_once) for outcome in outcomes]]))
    for number, region in enumerate(ALL_REGIONS):
        print(summary(f"refine, {region}", curves["refine"][..., number]))
    steps = np.diff(means)
    print(f"Updates that cost over .01: {np.count_nonzero(steps < -0.01)} of {steps.size}; worst {steps.min():+.3f}")
    if plot:
        draw(curves, plot)


def summary(name: str, curves: np.ndarray) -> str:
    """`curves` is Dice by [case, strokes]."""
    changes = curves[:, -1] - curves[:, 0]
    gone, worse = changes.mean() / (1 - curves[:, 0].mean()), np.count_nonzero(changes < -0.01)
    return f"{name:22} {in_a_row(curves.mean(axis=0))} | {gone:.1%} | {worse} | {changes.min():+.3f}"


def in_a_row(scores: np.ndarray) -> str:
    return " ".join(f"{score:.3f}" for score in scores)


def draw(curves: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    for (way, curve), marker in zip(curves.items(), "os^x", strict=True):
        axes.plot(curve.mean(axis=(0, 2)), marker=marker, label=way)
    axes.set(xlabel="strokes", ylabel="mean Dice of the three regions")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=("fit", "measure"))
    parser.add_argument("dataset", metavar="DATASET_DIR", type=Path)
    parser.add_argument("folds", metavar="FOLDS.tsv")
    parser.add_argument("models", metavar="MODELS_DIR", type=Path)
    parser.add_argument("--cache", type=Path, help="keeps the prepared cases between runs")
    parser.add_argument("--only", metavar="FOLD", nargs="+", help="measure only these folds")
    parser.add_argument(
        "--hand", type=Brushwork, choices=list(Brushwork), default=Brushwork.NEAT, help="how the user paints"
    )
    parser.add_argument("--plot", metavar="FILE", type=Path)
    arguments = parser.parse_args()
    files = find_labelled_cases(arguments.dataset)
    with TrainingSet.open(files, convention=None, cache=arguments.cache, progress=silent) as data:
        folds = open_folds(data, arguments.folds, arguments.models)
        chosen = [fold for fold in folds if not arguments.only or fold.name in arguments.only]
        if arguments.task == "fit":
            fit(folds)
        else:
            measure(chosen, arguments.hand, arguments.plot)


if __name__ == "__main__":
    main()
