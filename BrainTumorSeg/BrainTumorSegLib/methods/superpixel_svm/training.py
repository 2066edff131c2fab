"""Training, for each sequence: the search for the best numbers of superpixels, their predictor, and the SVM."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...core.errors import InputError
from ...core.labels import Region
from ...core.progress import Progress, prefixed
from ...core.sequences import MriSequence
from ...core.threads import in_threads
from ...measure.overlap import dice
from ...training.examples import LabelledCase
from ...training.stage_training import fit_locator
from ..classifiers.forest import Forest
from ..locator import Locator
from ..model_file import Fitted, nested
from . import context
from .model import HYBRID, PUBLISHED, SearchArea, SequenceModel, SuperpixelConfig
from .slices import SliceStack, median_slice
from .superpixels import Superpixels, side_for, slic0, window_around
from .svm import FOLDS, Svm, fit_svm, tune_svm

SEQUENCES = (MriSequence.T2, MriSequence.FLAIR)
COUNTS = np.arange(10, 451, 10)

_PURE = 0.9  # of a superpixel's pixels
_SMOOTHED_OVER, _AS_GOOD = 5, 0.05  # counts, and Dice
_SLICES_A_CASE = 6
_SAMPLES = 9000  # in all, since the SVM's time grows with their square
_MOST_A_CASE = 500
_EMPHASIS_BESIDE_CONTEXT = 0.25  # at 1, the paper's features, which are much alike, would drown the others
_NO_TUMOUR = "None of the training cases has a tumour in its labels."

Labelled = tuple[np.ndarray, np.ndarray]
"""Superpixels' features, and whether most of each is tumour."""


def fit(
    cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress, as_published: bool = False
) -> Fitted:
    """Learn each of the two sequences on its own, from the cases that have it."""
    config = PUBLISHED if as_published else HYBRID
    arrays: dict[str, np.ndarray] = {}
    for sequence in SEQUENCES:
        if having := [case for case in cases if sequence in case.sequences]:
            report = prefixed(progress, sequence.display_name)
            counts = None if config.count else fit_counts(search_counts(having, sequence, report), seed=seed)
            (model,) = fit_models(
                having, sequence, [config], locator=locator, counts=counts, seed=seed, progress=report
            )
            arrays |= nested(sequence, model.to_arrays())
    return Fitted(arrays, config.feature_names, config.to_settings())


def dice_by_count(grey: np.ndarray, tumour: np.ndarray) -> np.ndarray:
    """For each of `COUNTS`, how well the superpixels that are over nine tenths tumour make up the tumour."""

    @cache
    def dice_at(side: int) -> float:
        window = window_around(tumour, side)
        superpixels = slic0(grey[window], side)
        return dice(superpixels.painted(superpixels.means(tumour[window]) > _PURE), tumour[window])

    return np.array([dice_at(side_for(count)) for count in COUNTS.tolist()])


def best_count(dices: np.ndarray) -> int:
    """The middle of the first stretch of counts that do about as well as any."""
    smooth = np.convolve(np.pad(dices, _SMOOTHED_OVER // 2, "edge"), np.ones(_SMOOTHED_OVER), "valid") / _SMOOTHED_OVER
    good = np.append(smooth >= smooth.max() - _AS_GOOD, False)
    first = good.argmax()
    return int(COUNTS[first + (good[first:].argmin() - 1) // 2])


@dataclass(frozen=True, eq=False)
class CountSearch:
    """A median slice's tumour indices, and the Dice score that each count of superpixels allows there."""

    indices: np.ndarray
    dices: np.ndarray

    @classmethod
    def of(cls, case: LabelledCase, sequence: MriSequence) -> "CountSearch | None":
        """None for a case without a tumour."""
        tumour = Region.WHOLE.mask(case.tissues())
        if not tumour.any():
            return None
        stack, index = SliceStack(case.brain().only([sequence]), PUBLISHED.equalised), median_slice(tumour)
        return cls(stack.indices(index), dice_by_count(stack.grey(index), tumour[index]))


def search_counts(cases: Sequence[LabelledCase], sequence: MriSequence, progress: Progress) -> list[CountSearch | None]:
    searches = []
    for search in in_threads(lambda case: CountSearch.of(case, sequence), cases):
        searches.append(search)
        progress("Searching for the best superpixel counts", len(searches) / len(cases))
    return searches


def fit_counts(searches: Iterable[CountSearch | None], *, seed: int) -> Forest:
    """A regression forest from a slice's tumour indices to its best count."""
    from sklearn.ensemble import RandomForestRegressor

    if not (known := [search for search in searches if search]):
        raise InputError(_NO_TUMOUR)
    indices, best = [search.indices for search in known], [best_count(search.dices) for search in known]
    return Forest.from_sklearn(RandomForestRegressor(5, min_samples_split=5, random_state=seed).fit(indices, best))


def fit_models(
    cases: Sequence[LabelledCase],
    sequence: MriSequence,
    configs: Sequence[SuperpixelConfig],
    *,
    locator: Locator | None,
    counts: Forest | None,
    seed: int,
    progress: Progress,
) -> list[SequenceModel]:
    """
    Fit a model for each configuration, in one pass over the cases.

    Parameters
    ----------
    cases, sequence
        The labelled cases, and the scan of theirs to learn from.
    configs
        The variants of the method.
    locator
        It finds the region to look in. Configurations that take whole slices need none.
    counts
        It predicts a slice's number of superpixels. Configurations with a fixed number need none.
    seed, progress
        As for every method's training.
    """
    if not any(case.tissues().any() for case in cases):
        raise InputError(_NO_TUMOUR)
    quota = min(max(_SAMPLES // len(cases), 1), _MOST_A_CASE)

    # The shared locator seldom meets T2 alone, and there takes more fluid for tumour.
    wants_t2_locator = [config.own_locator and sequence is MriSequence.T2 for config in configs]
    t2_locator = None
    if any(wants_t2_locator):
        t2_locator = fit_locator(cases, seed=seed, progress=progress, keep=lambda *_: (sequence,))
    locators = [t2_locator if wanted else locator for wanted in wants_t2_locator]
    forests = [None if config.count else counts for config in configs]

    def sample_case(number: int) -> list[Labelled | None]:
        case = cases[number]
        brain = case.brain().only([sequence])
        tumour = Region.WHOLE.mask(case.tissues())
        located = {finder: finder.locate(brain, case.name) if finder else None for finder in set(locators)}
        samples = []
        for finder, forest, config in zip(locators, forests, configs, strict=True):
            area = SearchArea.of(brain, located[finder], config)
            samples.append(_samples(area, tumour, forest, quota=quota, seed=[seed, number]))
        return samples

    by_case = []
    for case_samples in in_threads(sample_case, range(len(cases))):
        by_case.append(case_samples)
        progress("Describing superpixels", len(by_case) / len(cases))

    models = []
    for number, config in enumerate(configs):
        progress("Tuning the SVM", number / len(configs))
        config_samples = [case_samples[number] for case_samples in by_case]
        svm = _learn(list(filter(None, config_samples)), config, seed)
        stored_locator = t2_locator if wants_t2_locator[number] else None
        models.append(SequenceModel(forests[number], svm, stored_locator))
    progress("Tuning the SVM", 1)
    return models


def _samples(
    area: SearchArea, tumour: np.ndarray, counts: Forest | None, *, quota: int, seed: Sequence[int]
) -> Labelled | None:
    """
    Draw labelled superpixels from a few of one case's slices. Give None if those hold none.

    Parameters
    ----------
    area, tumour
        Where to look, and the mask of the whole tumour on the brain's grid.
    counts
        It predicts a slice's number of superpixels, unless that is fixed.
    quota, seed
        The most superpixels to draw, and the seed of the draw.
    """
    rng = np.random.default_rng(seed)
    if area.config.located:
        step = max(len(area.suspect) // _SLICES_A_CASE, 1)
        slices = slice(int(rng.integers(step)), None, step)
    else:
        index = median_slice(tumour if tumour.any() else area.suspect)
        slices = slice(index, index + 1)
    described = list(area.slice_features(slices, counts))
    if not described:
        return None

    tumour_in_area = tumour[area.box]
    classes = np.concatenate([mostly_tumour(plane.superpixels, tumour_in_area[plane.place]) for plane in described])
    features = np.concatenate([plane.features for plane in described])
    chosen = rng.permutation(len(classes))[:quota]
    return features[chosen], classes[chosen]


def mostly_tumour(superpixels: Superpixels, tumour: np.ndarray) -> np.ndarray:
    """Each superpixel's class."""
    return superpixels.means(tumour) > 0.5


def _learn(by_case: list[Labelled], config: SuperpixelConfig, seed: int) -> Svm:
    tumorous, total = sum(int(each.sum()) for _, each in by_case), sum(len(each) for _, each in by_case)
    if min(tumorous, total - tumorous) < FOLDS:
        raise InputError(
            f"The cases gave {tumorous} superpixels of tumour and {total - tumorous} of healthy tissue, "
            "which is too few to learn from. Train on more cases."
        )
    features, classes = map(np.concatenate, zip(*by_case, strict=True))
    groups = np.repeat(range(len(by_case)), [len(each) for _, each in by_case])
    emphasis = np.ones(features.shape[1])
    if config.context:
        emphasis[: -len(context.NAMES)] = _EMPHASIS_BESIDE_CONTEXT
    return fit_svm(features, classes, emphasis, tune_svm(features, classes, emphasis, groups, seed=seed))
