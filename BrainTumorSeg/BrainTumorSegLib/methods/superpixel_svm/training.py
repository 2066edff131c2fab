"""Learning the count predictor and the SVM of one sequence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.labels import Region
from ...core.progress import Progress
from ...core.sequences import MriSequence
from ...core.threads import in_threads
from ...training.examples import LabelledCase
from ..classifiers.forest import Forest
from ..locator import Locator
from .config import SuperpixelConfig
from .count import best_count, dice_by_count, fit_count_forest
from .features import FEATURE_NAMES
from .own_locator import fit_t2_locator
from .parts import Parts
from .scan import Scan, median_slice
from .sheets import Field
from .svm import FOLDS, Svm, fit_svm, tune_svm

_SLICES_A_CASE = 6
_SAMPLES = 9000  # in all, since the SVM's time grows with their square
_MOST_A_CASE = 500
_EMPHASIS_BESIDE_CONTEXT = 0.25  # at 1, the paper's 69 features would drown the few others

Samples = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Search:
    """A median slice's tumour indices, and the Dice score that each count of superpixels allows there."""

    indices: np.ndarray
    dices: np.ndarray

    @classmethod
    def of(cls, case: LabelledCase, sequence: MriSequence) -> "Search | None":
        """None for a case without a tumour."""
        tumour = Region.WHOLE.mask(case.tissues())
        if not tumour.any():
            return None
        scan, index = Scan.of(case.brain().only([sequence])), median_slice(tumour)
        return cls(scan.indices(index), dice_by_count(scan.grey(index), tumour[index]))


def search_counts(cases: Sequence[LabelledCase], sequence: MriSequence, progress: Progress) -> list[Search | None]:
    searches = []
    for search in in_threads(lambda case: Search.of(case, sequence), cases):
        searches.append(search)
        progress("Searching for the best superpixel counts", len(searches) / len(cases))
    return searches


def fit_counts(searches: Iterable[Search | None], *, seed: int) -> Forest:
    if not (known := [search for search in searches if search]):
        raise InputError("None of the training cases has a tumour in its labels.")
    best = np.array([best_count(search.dices) for search in known])
    return fit_count_forest(np.array([search.indices for search in known]), best, seed=seed)


def fit_parts(
    cases: Sequence[LabelledCase],
    sequence: MriSequence,
    locator: Locator | None,
    counts: Forest,
    recipes: Sequence[SuperpixelConfig],
    *,
    seed: int,
    progress: Progress,
) -> list[Parts]:
    """For each recipe. Several share one pass over the cases. Those for whole slices need no locator."""
    quota = min(max(_SAMPLES // len(cases), 1), _MOST_A_CASE)
    wants_own = [recipe.own_locator and sequence is MriSequence.T2 for recipe in recipes]
    own = fit_t2_locator(cases, seed=seed, progress=progress) if any(wants_own) else None
    locators = [own if wanted else locator for wanted in wants_own]

    def sampled(number: int) -> list[Samples | None]:
        case = cases[number]
        brain, tumour = case.brain().only([sequence]), Region.WHOLE.mask(case.tissues())
        scan, located = (
            Scan.of(brain),
            {each: each.locate(brain, case.name) if each else None for each in set(locators)},
        )
        fields = (Field.of(scan, located[each], recipe) for each, recipe in zip(locators, recipes, strict=True))
        return [_samples(field, tumour, counts, quota, np.random.default_rng([seed, number])) for field in fields]

    by_case = []
    for samples in in_threads(sampled, range(len(cases))):
        by_case.append(samples)
        progress("Describing superpixels", len(by_case) / len(cases))
    parts = []
    for number, recipe in enumerate(recipes):
        progress("Tuning the SVM", number / len(recipes))
        svm = _learn([found for each in by_case if (found := each[number])], recipe, seed)
        parts.append(Parts(counts, svm, own if wants_own[number] else None))
    progress("Tuning the SVM", 1)
    return parts


def _samples(field: Field, tumour: np.ndarray, counts: Forest, quota: int, rng: np.random.Generator) -> Samples | None:
    """The features of some of the field's superpixels, and whether most of each is tumour."""
    if field.recipe.located:
        step = max(len(field.suspect) // _SLICES_A_CASE, 1)
        slices = slice(int(rng.integers(step)), None, step)
    else:
        index = median_slice(tumour if tumour.any() else field.suspect)
        slices = slice(index, index + 1)
    if not (sheets := list(field.sheets(slices, counts))):
        return None
    classes = np.concatenate([sheet.superpixels.means(tumour[field.box][sheet.place]) > 0.5 for sheet in sheets])
    chosen = rng.permutation(len(classes))[:quota]
    return np.concatenate([sheet.features for sheet in sheets])[chosen], classes[chosen]


def _learn(by_case: list[Samples], recipe: SuperpixelConfig, seed: int) -> Svm:
    tumorous, total = sum(int(each.sum()) for _, each in by_case), sum(len(each) for _, each in by_case)
    if min(tumorous, total - tumorous) < FOLDS:
        raise InputError(
            f"The cases gave {tumorous} superpixels of tumour and {total - tumorous} of healthy tissue, "
            "which is too few to learn from. Train on more cases."
        )
    features, classes = map(np.concatenate, zip(*by_case, strict=True))
    groups = np.repeat(range(len(by_case)), [len(each) for _, each in by_case])
    emphasis = np.ones(features.shape[1])
    if recipe.context:
        emphasis[: len(FEATURE_NAMES)] = _EMPHASIS_BESIDE_CONTEXT
    return fit_svm(features, classes, emphasis, tune_svm(features, classes, emphasis, groups, seed=seed))


def fit(*arguments, **options):
    from . import fit

    return fit(*arguments, **options)
