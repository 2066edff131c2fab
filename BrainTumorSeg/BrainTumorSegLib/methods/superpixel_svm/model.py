"""The method's configuration, what it learns for one sequence, and how that segments a scan."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...core import boxes
from ...core.brain import Brain
from ...core.errors import InputError
from ...core.labels import Region, Tissue
from ...core.logistic import sigmoid
from ...core.separable import interpolation_matrix
from ...core.threads import in_threads
from ..classifiers.forest import Forest
from ..locator import Located, Locator
from ..model_file import Arrays, nested, part
from ..postprocess import decide
from ..protocol import Prediction
from . import context
from .features import FEATURE_NAMES, FIRST_ORDER, first_order, superpixel_features
from .slices import SliceStack
from .superpixels import Superpixels, side_for, slic0, window_around
from .svm import Svm

MOST_DILATION = 3
_LEAST_SUSPECT = 0.25  # of a superpixel's pixels


@dataclass(frozen=True)
class SuperpixelConfig:
    """
    The choices in which the method's forms differ. A default also holds for a model file that lacks the choice.

    Attributes
    ----------
    located
        Work in the locator's regions and learn from slices all through them, not on whole slices and from one a case.
    context
        Add the features of `context.py`, and outline nothing unless the locator holds some place likely. Only this
        lets the locator's probabilities decide, and so makes the hybrid. It needs `located`.
    own_locator
        On T2, use a locator that was fitted to T2 alone, not the shared one. It needs `located`.
    equalised
        The grey scale, as in `SliceStack`.
    first_order_only
        Leave out the paper's texture, curvature and fractal features.
    levels
        The numbers of grey levels over which each texture feature is averaged.
    count
        Superpixels on a slice of 240 x 240 mm, or None to predict that for each slice.
    refinement
        Multiplies the count.
    slice_step
        Classify one slice in this many, and interpolate between them.
    smoothing_mm
        The Gaussian that smooths the probabilities, within slices and between them.
    dilation
        Pixels, of 1 mm, by which the outline is widened in each slice.
    """

    located: bool = False
    context: bool = False
    own_locator: bool = False
    equalised: bool = False
    first_order_only: bool = False
    levels: tuple[int, ...] = (8, 16, 32, 64)
    count: int | None = None
    refinement: int = 1
    slice_step: int = 1
    smoothing_mm: float = 0
    dilation: int = 0

    def __post_init__(self) -> None:
        if (self.context or self.own_locator) and not self.located:
            raise ValueError("`context` and `own_locator` need `located`.")
        if self.dilation not in range(MOST_DILATION + 1):
            raise InputError(f"The outline can be dilated by 0 to {MOST_DILATION} mm, not by {self.dilation}.")

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "SuperpixelConfig":
        return cls(**{name: value for name, value in settings.items() if name != "as_published"})

    def to_settings(self) -> dict[str, Any]:
        return asdict(self) | {"as_published": not self.context}

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (FIRST_ORDER if self.first_order_only else FEATURE_NAMES) + (context.NAMES if self.context else ())


PAPER = SuperpixelConfig(equalised=True)
"""The paper's own protocol: whole slices, each on its own."""
PUBLISHED = replace(PAPER, located=True, slice_step=2, smoothing_mm=2)
"""The paper's method for a volume whose tumour is not known."""
HYBRID = SuperpixelConfig(
    located=True, context=True, own_locator=True, first_order_only=True, count=3600, slice_step=2, smoothing_mm=1
)
"""Beside the context, the paper's other features and its predicted count cost time and add next to nothing."""


class SliceFeatures(NamedTuple):
    """The superpixels in a window of one slice, and their features. `place` indexes the search area's box."""

    place: tuple[int, slice, slice]
    superpixels: Superpixels
    features: np.ndarray


@dataclass(frozen=True, eq=False)
class SearchArea:
    """The voxels of a scan that are classified: those of a box that are `suspect`."""

    stack: SliceStack
    located: Located | None
    config: SuperpixelConfig
    box: boxes.Box
    suspect: np.ndarray

    @classmethod
    def of(cls, brain: Brain, located: Located | None, config: SuperpixelConfig) -> "SearchArea":
        """Whole slices do not need `located`."""
        stack = SliceStack(brain, config.equalised)
        if config.located and located and located.box:
            return cls(stack, located, config, located.box, located.suspect())
        suspect = np.zeros_like(brain.mask) if config.located else brain.mask
        return cls(stack, located, config, boxes.whole(suspect.shape), suspect)

    def slice_features(self, slices: slice, counts: Forest | None) -> Iterator[SliceFeatures]:
        """For those of the box's `slices` that hold anything suspect. `counts` is None if the count is fixed."""
        if not self.suspect[slices].any():
            return
        maps = context.context_maps(self.located, slices) if self.config.context and self.located else []
        stack, config, indices = self.stack, self.config, range(len(self.suspect))[slices]

        def of_slice(number: int) -> SliceFeatures | None:
            index = indices[number]
            count = counts.predict(stack.indices(self.box[0].start + index)[None]).item() if counts else config.count
            assert count
            side = side_for(count * config.refinement)
            rows, columns = window = window_around(self.suspect[index], side // 2)
            grey = stack.grey(self.box[0].start + index)[self.box[1:]][window]
            superpixels = slic0(grey, side)
            superpixels = superpixels.only(superpixels.means(self.suspect[index][window]) > _LEAST_SUSPECT)
            if not superpixels.count:
                return None
            if config.first_order_only:
                own = first_order(grey, superpixels)
            else:
                own = superpixel_features(grey, superpixels, stack.thresholds, config.levels)
            features = np.column_stack([own, *(superpixels.means(values[number][window]) for values in maps)])
            return SliceFeatures((index, rows, columns), superpixels, features.astype(np.float32))

        yield from filter(None, in_threads(of_slice, np.flatnonzero(self.suspect[slices].any(axis=(1, 2))).tolist()))


@dataclass(frozen=True, eq=False)
class SequenceModel:
    """
    `counts` predicts a slice's number of superpixels unless that is fixed, and `svm` their log odds of being tumour.

    `locator`, if there is one, takes the place of the shared one.
    """

    counts: Forest | None
    svm: Svm
    locator: Locator | None

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = nested("counts", self.counts._asdict() if self.counts else {}) | nested("svm", self.svm._asdict())
        return arrays | nested("locator", self.locator.to_arrays() if self.locator else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays, config: SuperpixelConfig) -> "SequenceModel":
        counts = None if config.count else Forest(**part(arrays, "counts"))
        locator = Locator.from_arrays(own) if (own := part(arrays, "locator")) else None
        return cls(counts, Svm(**part(arrays, "svm")), locator)

    def area(self, brain: Brain, located: Located | None, config: SuperpixelConfig) -> SearchArea:
        """`located` is the shared locator's result."""
        return SearchArea.of(brain, self.locator.locate(brain) if self.locator else located, config)

    def classify(self, area: SearchArea, slices: slice) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's probability and superpixel, over the area's box; 0 outside these of its slices."""
        probability, numbers = np.zeros(area.suspect.shape, np.float32), np.zeros(area.suspect.shape, np.int32)
        used = 0
        for place, superpixels, features in area.slice_features(slices, self.counts):
            probability[place] = superpixels.painted(sigmoid(self.svm.decision(features)))
            numbers[place] = superpixels.painted(used + 1 + np.arange(superpixels.count))
            used += superpixels.count
        return probability, numbers

    def segment(self, area: SearchArea) -> Prediction:
        # The SVM learnt from brains with a tumour, and would outline the likeliest place even in a healthy one.
        if area.config.context and area.located and context.peak_probability(area.located) < 0.5:
            return _healthy(area.located, area.box)
        config, step, depth = area.config, area.config.slice_step, len(area.suspect)
        probability, numbers = (values[::step] for values in self.classify(area, slice(0, depth, step)))
        between = interpolation_matrix(np.arange(depth) / step, len(probability))
        whole = {Region.WHOLE: np.tensordot(between, probability, 1)}
        prediction = decide(area.box, whole, area.stack.brain, smoothing_mm=config.smoothing_mm)
        # A slice that was skipped shows the superpixels of the one below it.
        numbers = numbers.repeat(step, axis=0)[:depth] * area.stack.brain.mask[area.box]
        prediction = replace(prediction, extras={"superpixels": numbers})
        return _with_margin(prediction, config.dilation, area.stack.brain.mask) if config.dilation else prediction


def _healthy(located: Located, box: boxes.Box) -> Prediction:
    whole = located.probability_in(box)[0] * located.brain.mask[box]
    return decide(box, {Region.WHOLE: whole}, located.brain, outline=False)


def _with_margin(prediction: Prediction, pixels: int, brain: np.ndarray) -> Prediction:
    wide = prediction.widened(boxes.grown(prediction.box, pixels, brain.shape))
    return replace(wide, tissues=dilated(wide.tissues, pixels, brain[wide.box]) * np.uint8(Tissue.EDEMA))


def dilated(outline: np.ndarray, pixels: int, brain: np.ndarray) -> np.ndarray:
    """The mask of an outline, (slices, rows, columns), widened by a disc in each slice as far as the brain reaches."""
    from scipy.ndimage import binary_dilation

    disc = np.hypot(*np.indices((2 * pixels + 1,) * 2) - pixels) <= pixels
    return binary_dilation(outline, disc[None]) & brain
