"""The experiments of Wu et al. (2019). Like the paper, they use T2 unless they say otherwise."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from skimage import filters, segmentation
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import r2_score

from ...core.brain import Brain
from ...core.errors import InputError
from ...core.labels import Region, Tissue
from ...core.sequences import MriSequence
from ...measure.distances import surface_distances
from ...measure.overlap import Overlap, dice
from ...training.examples import LabelledCase
from ...training.experiments import Finding, ResultRow, Setting, bar_chart
from ..locator import Located
from ..postprocess import decide
from ..protocol import Prediction
from .features import superpixel_features
from .model import HYBRID, PAPER, PUBLISHED, SearchArea, SequenceModel, SuperpixelConfig, dilated
from .slices import SliceStack, median_slice
from .superpixels import SLICE_SIDE, WHITE, Superpixels
from .training import COUNTS, SEQUENCES, CountSearch, best_count, fit_counts, fit_models, mostly_tumour, search_counts

_FIXED_COUNTS = (100, 250, 450, 1600)
_CONTOUR_STEPS = 40  # a contour moves about a pixel a step
_GROWING_TOLERANCE = 20  # grey values
_SLIC_COUNT, _SLIC_COMPACTNESS = 1600, 0.2
_BOTH = ("slice Dice", "volume Dice")
_READINGS = {
    "ours": PAPER,
    "linear grey scale": replace(PAPER, equalised=False),
    "count on the cropped brain": replace(PAPER, refinement=2),  # its box is about half of the slice
    "dilated by 2 mm": replace(PAPER, dilation=2),
}
_DEPARTURES = (
    ("the locator's regions", PUBLISHED, ["located"]),
    ("smoothing, one slice in 2: the published form", PUBLISHED, ["smoothing_mm", "slice_step"]),
    ("context features", HYBRID, ["context"]),
    ("finer superpixels", HYBRID, ["count", "equalised", "smoothing_mm"]),
    ("first-order features only", HYBRID, ["first_order_only"]),
    ("a locator for T2 alone: the hybrid", HYBRID, ["own_locator"]),
)


@dataclass(frozen=True, eq=False)
class HeldOutCase:
    """One case, which has a tumour, and the models that were fitted to the other folds."""

    number: int
    brain: Brain
    located: Located | None
    tumour: np.ndarray
    models: dict[SuperpixelConfig, SequenceModel]

    @cached_property
    def index(self) -> int:
        return median_slice(self.tumour)

    def on_slice(self, config: SuperpixelConfig) -> np.ndarray:
        """The paper's protocol: the median slice alone, with nothing afterwards but its dilation. For whole slices."""
        one = slice(self.index, self.index + 1)
        probability, _ = self.models[_as_learnt(config)].classify(self._area(config), one)
        return dilated(probability[one] > 0.5, config.dilation, self.brain.mask[one])[0]

    def reachable(self, config: SuperpixelConfig) -> float:
        """The Dice score on the whole median slice if every superpixel were classified rightly."""
        counts, truth = self.models[_as_learnt(config)].counts, self.tumour[self.index]
        ((place, superpixels, _),) = self._area(config).slice_features(slice(self.index, self.index + 1), counts)
        return dice(superpixels.painted(mostly_tumour(superpixels, truth[place[1:]])), truth[place[1:]])

    def on_volume(self, config: SuperpixelConfig) -> np.ndarray:
        return self._outline(self.models[_as_learnt(config)].segment(self._area(config)))

    def by_locator(self, config: SuperpixelConfig) -> np.ndarray:
        """What the configuration's locator would outline without the superpixels."""
        area = self._area(config)
        assert area.located is not None
        whole = area.located.probability_in(area.box)[0]
        return self._outline(decide(area.box, {Region.WHOLE: whole}, self.brain))

    def region(self, config: SuperpixelConfig) -> np.ndarray:
        """All that the configuration searches."""
        area = self._area(config)
        return self._outline(Prediction(area.box, area.suspect * np.uint8(Tissue.EDEMA), {}))

    def slice_scores(self, outline: np.ndarray) -> tuple[float, float, float, float]:
        """Dice, Hausdorff distance, sensitivity and specificity of an outline on the median slice."""
        truth = self.tumour[self.index]
        overlap = Overlap.from_masks(outline, truth)
        distance = surface_distances(outline[None], truth[None], (1, 1, 1)).hausdorff
        return overlap.dice, distance, overlap.sensitivity, overlap.specificity(SLICE_SIDE**2)

    def _area(self, config: SuperpixelConfig) -> SearchArea:
        return self.models[_as_learnt(config)].area(self.brain, self.located, config)

    def _outline(self, prediction: Prediction) -> np.ndarray:
        outline = np.zeros_like(self.tumour)
        outline[prediction.box] = Region.WHOLE.mask(prediction.tissues)
        return outline


def searched(setting: Setting, sequence: MriSequence = MriSequence.T2) -> list[CountSearch | None]:
    if lacking := next((case for case in setting.data.cases if sequence not in case.sequences), None):
        raise InputError(f"This experiment needs {sequence.display_name}, which case {lacking.name} lacks.")
    searches = search_counts(setting.data.cases, sequence, setting.progress)
    if not any(searches):
        raise InputError("None of the cases has a tumour in its labels.")
    return searches


def held_out_cases(
    setting: Setting, configs: Sequence[SuperpixelConfig], sequence: MriSequence = MriSequence.T2
) -> Iterator[HeldOutCase]:
    """Fold by fold. A case without a tumour has no median slice, and is only learnt from."""
    cases, seed, progress = setting.data.cases, setting.seed, setting.progress
    searches, learnt = searched(setting, sequence), list(dict.fromkeys(map(_as_learnt, configs)))
    unlocated = ((None, training, testing) for _, training, testing in setting.folds.splits())
    for locator, training, testing in setting.located_splits() if any(each.located for each in configs) else unlocated:
        counts = fit_counts((searches[number] for number in training), seed=seed)
        known = [cases[number] for number in training]
        fitted = fit_models(known, sequence, learnt, locator=locator, counts=counts, seed=seed, progress=progress)
        models = dict(zip(learnt, fitted, strict=True))
        for done, number in enumerate(testing, 1):
            if searches[number]:
                brain, tumour = cases[number].brain().only([sequence]), Region.WHOLE.mask(cases[number].tissues())
                yield HeldOutCase(number, brain, locator.locate(brain) if locator else None, tumour, models)
            progress("Scoring", done / len(testing))


def slice_columns(scores: Sequence[Sequence[float]]) -> ResultRow:
    """A table's cells for several cases' `HeldOutCase.slice_scores`."""
    dices, distance, sensitivity, specificity = np.array(scores).T
    return {
        "cases": len(dices),
        "slice Dice": float(dices.mean()),
        "standard deviation": float(dices.std()),
        "median Hausdorff": float(np.median(distance)),
        "sensitivity": float(sensitivity.mean()),
        "specificity": float(specificity.mean()),
    }


def _as_learnt(config: SuperpixelConfig) -> SuperpixelConfig:
    """Without the choices that training does not depend on."""
    return replace(config, slice_step=1, smoothing_mm=0, dilation=0)


def counts(setting: Setting) -> Finding:
    """Figure 5, over all cases."""
    dices = np.array([search.dices for search in searched(setting) if search])
    mean, (lower, upper) = dices.mean(axis=0), np.percentile(dices, [25, 75], axis=0)
    columns = {"count": COUNTS, "mean Dice": mean, "lower quartile": lower, "upper quartile": upper}
    rows = [{name: values[row].item() for name, values in columns.items()} for row in range(len(COUNTS))]

    def draw(axes: Any) -> None:
        axes.fill_between(COUNTS, lower, upper, alpha=0.25, label="middle half of the cases")
        axes.plot(COUNTS, mean, label="mean")
        axes.set(xlabel="superpixels on a slice", ylabel="Dice of the superpixels over 90% tumour", ylim=(0, 1))
        axes.legend(loc="lower right")

    return Finding(rows, draw)


def predicted_count(setting: Setting) -> Finding:
    """Figure 9, on the cases that the forest was fitted to and on others."""
    searches = searched(setting)
    pairs = defaultdict(list)
    for _, training, testing in setting.folds.splits():
        forest = fit_counts((searches[number] for number in training), seed=setting.seed)
        for kind, numbers in (("training", training), ("unseen", testing)):
            for search in filter(None, (searches[number] for number in numbers)):
                pairs[kind].append((best_count(search.dices), forest.predict(search.indices[None]).item()))
    points = {kind: np.array(each).T for kind, each in pairs.items()}
    rows: list[ResultRow] = [
        {"cases": kind, "R squared": r2_score(best, predicted), "mean error": float(np.abs(predicted - best).mean())}
        for kind, (best, predicted) in points.items()
    ]

    def draw(axes: Any) -> None:
        axes.scatter(*points["training"], s=8, color="0.75", label="training cases")
        axes.scatter(*points["unseen"], s=16, label="unseen cases")
        axes.axline((0, 0), slope=1, color="black", linewidth=0.8)
        axes.set(xlabel="best count", ylabel="predicted count")
        axes.legend(loc="lower right")

    return Finding(rows, draw)


def fixed_counts(setting: Setting) -> Finding:
    """The paper's method on median slices, trained anew for each count."""
    configs = {"predicted": PAPER} | {str(count): replace(PAPER, count=count) for count in _FIXED_COUNTS}
    return _compared_on_slices(setting, "count", configs)


def readings(setting: Setting) -> Finding:
    """The paper's method on median slices, and other readings of what it leaves open."""
    return _compared_on_slices(setting, "reading", _READINGS)


def _compared_on_slices(setting: Setting, label: str, configs: Mapping[str, SuperpixelConfig]) -> Finding:
    scores, reachable = defaultdict(list), defaultdict(list)
    for case in held_out_cases(setting, list(configs.values())):
        for name, config in configs.items():
            scores[name].append(case.slice_scores(case.on_slice(config)))
            reachable[name].append(case.reachable(config))
    rows = [{label: name, **slice_columns(scores[name]), "reachable Dice": fmean(reachable[name])} for name in configs]
    return bar_chart(rows, [label], ("slice Dice", "reachable Dice"))


def slices(setting: Setting) -> Finding:
    """Table 1, by grade where the folds' table has it, and on FLAIR too if every case has one."""
    on_slice, on_volume = defaultdict(list), defaultdict(list)
    both = all(set(SEQUENCES) <= set(case.sequences) for case in setting.data.cases)
    for sequence in SEQUENCES if both else SEQUENCES[:1]:
        for case in held_out_cases(setting, [PAPER, PUBLISHED, HYBRID], sequence):
            volumes = {
                "region alone": case.region(PUBLISHED),
                "published form": case.on_volume(PUBLISHED),
                "locator alone": case.by_locator(HYBRID),
                "hybrid": case.on_volume(HYBRID),
            }
            outlines = {"paper": case.on_slice(PAPER)} | {name: each[case.index] for name, each in volumes.items()}
            for name, outline in outlines.items():
                scores = case.slice_scores(outline)
                for grade in filter(None, ("all", setting.folds.rows[case.number].get("grade"))):
                    key = (sequence.display_name, name, grade)
                    on_slice[key].append(scores)
                    if name in volumes:
                        on_volume[key].append(dice(volumes[name], case.tumour))
    rows: list[ResultRow] = []
    for key in sorted(on_slice, key=lambda key: (key[2] != "all", key[2])):
        row: ResultRow = {"sequence": key[0], "recipe": key[1], "grade": key[2], **slice_columns(on_slice[key])}
        rows.append(row | {"volume Dice": fmean(on_volume[key])} if key in on_volume else row)
    overall = [row for row in rows if row["grade"] == "all"]
    return Finding(rows, bar_chart(overall, ["sequence", "recipe"], _BOTH).draw)


def departures(setting: Setting) -> Finding:
    """From the paper's method on every slice, through its published form, to the hybrid."""
    config = replace(PAPER, slice_step=4)
    configs = {"paper, one slice in 4": config}
    for name, form, choices in _DEPARTURES:
        config = configs[f"+ {name}"] = replace(config, **{choice: getattr(form, choice) for choice in choices})
    scores = defaultdict(list)
    for case in held_out_cases(setting, list(configs.values())):
        for name, config in configs.items():
            outline = case.on_volume(config)
            scores[name].append([dice(outline[part], case.tumour[part]) for part in (case.index, ...)])
    rows: list[ResultRow] = [
        {"recipe": name, **dict(zip(_BOTH, np.mean(each, axis=0).tolist(), strict=True))}
        for name, each in scores.items()
    ]
    return bar_chart(rows, ["recipe"], _BOTH)


def baselines(setting: Setting) -> Finding:
    """Table 2: other ways to outline the median slice."""
    scores = defaultdict(list)
    by_trees: dict[int, np.ndarray] = {}
    for case in held_out_cases(setting, [PAPER]):
        by_trees = by_trees or _by_extra_trees(setting)
        grey = SliceStack(case.brain, equalised=False).grey(case.index)
        centre = tuple(np.argwhere(case.tumour[case.index]).mean(axis=0).round().astype(int))
        outlines = {"adaptive SLIC0 and SVM": case.on_slice(PAPER), **_classical_outlines(grey, centre)}
        outlines["fixed SLIC and extra trees"] = by_trees[case.number]
        for name, outline in outlines.items():
            scores[name].append(case.slice_scores(outline & (grey > 0)))
    return bar_chart([{"method": name} | slice_columns(each) for name, each in scores.items()], ["method"])


def _classical_outlines(grey: np.ndarray, centre: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Each starts at the true tumour's `centre`. The snake is a geodesic active contour, inflated from a small disc."""
    start = segmentation.disk_level_set(grey.shape, center=centre, radius=3)
    edges = segmentation.inverse_gaussian_gradient(grey / WHITE, sigma=2)
    snake = segmentation.morphological_geodesic_active_contour(edges, _CONTOUR_STEPS, start, threshold=0.6, balloon=1)
    # The background is given the brain's median, or Chan-Vese's two phases would be the brain and the background.
    filled = np.where(grey > 0, grey, np.median(grey[grey > 0]))
    return {
        "snake": snake > 0,
        "region growing": segmentation.flood(filters.gaussian(grey, 1), centre, tolerance=_GROWING_TOLERANCE),
        "Chan-Vese": segmentation.morphological_chan_vese(filled, _CONTOUR_STEPS, start) > 0,
    }


def _by_extra_trees(setting: Setting) -> dict[int, np.ndarray]:
    """Each case's outline, by trees that were fitted to the other folds."""
    known = {number: found for number, case in enumerate(setting.data.cases) if (found := _plain_slic(case))}
    outlines = {}
    for _, training, testing in setting.folds.splits():
        _, features, classes = zip(*(known[number] for number in training if number in known), strict=True)
        trees: Any = ExtraTreesClassifier(50, random_state=setting.seed)
        trees.fit(np.concatenate(features), np.concatenate(classes))
        for number in known.keys() & testing:
            superpixels, own, _ = known[number]
            outlines[number] = superpixels.painted(trees.predict(own))
    return outlines


def _plain_slic(case: LabelledCase) -> tuple[Superpixels, np.ndarray, np.ndarray] | None:
    """The median slice's plain SLIC superpixels, their features, and whether most of each is tumour."""
    tumour = Region.WHOLE.mask(case.tissues())
    if not tumour.any():
        return None
    stack, index = SliceStack(case.brain().only([MriSequence.T2]), PAPER.equalised), median_slice(tumour)
    grey = stack.grey(index)
    labels = segmentation.slic(grey, _SLIC_COUNT * grey.size / SLICE_SIDE**2, _SLIC_COMPACTNESS, channel_axis=None)
    superpixels = Superpixels(labels).without_background(grey)
    features = superpixel_features(grey, superpixels, stack.thresholds, PAPER.levels)
    return superpixels, features, mostly_tumour(superpixels, tumour[index])
