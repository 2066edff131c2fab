"""
Measure what a simulated user's strokes gain, on cases that neither the ensemble nor the corrector saw.

  braintumorseg corrector OTHER_CASES --model ENSEMBLE -o CORRECTOR
  python benchmarks/corrections.py CASES ENSEMBLE CORRECTOR [--plot FILE]

ENSEMBLE is a model that was trained without CASES. The comparison with GrowCut needs `pip install itk-growcut`.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from BrainTumorSegLib import pipeline
from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import ALL_REGIONS, Region
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.corrections import refine
from BrainTumorSegLib.corrections.corrector import Corrector
from BrainTumorSegLib.corrections.simulation import Brushwork, deepest_in_largest_mistake, disc_stroke
from BrainTumorSegLib.corrections.strokes import as_tissues
from BrainTumorSegLib.corrections.training import memory_and_tissues
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.training.examples import LabelledCase
from BrainTumorSegLib.training.training_set import TrainingSet

STROKES = 5
RADIUS_MM = 4
GROWCUT_REACHES_MM = (8, 16)


@dataclass(frozen=True)
class Outcome:
    """`curves` holds Dice by [strokes, region] for each way of using the strokes; `at_once` is that of one update."""

    curves: dict[str, np.ndarray]
    at_once: list[float]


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


def correct(case: LabelledCase, model: Model, corrector: Corrector, hand: Brushwork) -> Outcome:
    brain, truth = case.brain(), case.tissues()
    memory, start = memory_and_tissues(brain, pipeline.predict(brain, model))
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


def measure(
    cases: Sequence[LabelledCase], model: Model, corrector: Corrector, *, hand: Brushwork, plot: Path | None
) -> None:
    """
    Correct each case's result by simulated strokes, and print how the scores change.

    Parameters
    ----------
    cases, model, corrector
        The labelled cases, the model that segments them, and the corrector that carries the strokes.
    hand
        How the simulated user paints.
    plot
        A file for the curves of Dice against strokes.
    """
    outcomes = []
    for case in cases:
        outcomes.append(correct(case, model, corrector, hand))
        print(case.name, in_a_row(outcomes[-1].curves["refine"].mean(axis=1)), flush=True)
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
    for name in ("cases", "ensemble", "corrector"):
        parser.add_argument(name, metavar=name.upper(), type=Path)
    parser.add_argument("--cache", type=Path, help="keeps the prepared cases between runs")
    parser.add_argument("--hand", type=Brushwork, choices=list(Brushwork), default="neat", help="how the user paints")
    parser.add_argument("--plot", metavar="FILE", type=Path)
    arguments = parser.parse_args()
    files, model = find_labelled_cases(arguments.cases), pipeline.load_model(None, arguments.ensemble)
    with TrainingSet.open(files, convention=None, cache=arguments.cache, progress=silent) as data:
        measure(data.cases, model, Corrector.load(arguments.corrector), hand=arguments.hand, plot=arguments.plot)


if __name__ == "__main__":
    main()
