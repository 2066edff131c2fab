"""Refusing scans whose content clearly shows another sequence than they were given as."""

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import boxes, separable
from ..core.brain import Brain
from ..core.errors import InputError
from ..core.sequences import MriSequence
from .normalisation import interior_points, quantiles, without_excess_fluid

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "models" / "sequence-check.npz"

KINDS = (MriSequence.T1, MriSequence.T2, MriSequence.FLAIR)
"""What one scan can show by itself. A contrast T1 is of the kind T1."""

# Beyond any correct case: benchmarks/sequence_check.py measures by how much.
LIMITS = {"kind": 5.0, "exchange": 5.0, "enhancement": 0.7}

_STEP = 4  # of the lattice of `interior_points`
_REACH_MM = 3
_FEWEST_POINTS = 4000  # a quarter of a litre
# Shares of the brain. An ordinary one has a hundredth in dark masses, and a huge glioma up to a quarter in bright ones.
_MOST_IN_DARK_MASSES, _MOST_IN_BRIGHT_MASSES = 0.15, 0.25
_OVERRIDE = "If the scans are rightly given, add --trust-sequences (in Python, trust_sequences=True)."


class Mismatch(NamedTuple):
    """How strongly one of the tests in `LIMITS` speaks against the given sequences, and what the scans look like."""

    test: str
    strength: float
    looks: dict[MriSequence, str]

    @property
    def is_clear(self) -> bool:
        return self.strength > LIMITS[self.test]


class ScanSamples:
    """Each scan's values on a lattice through the brain (row 0), and 3 mm away in six directions."""

    def __init__(self, brain: Brain) -> None:
        points = interior_points(brain.mask)
        around = points + _REACH_MM * boxes.neighbours(brain.shape)
        lattice = brain.mask[::_STEP, ::_STEP, ::_STEP]
        self._shape = lattice.shape
        cells = np.array(np.unravel_index(points, brain.shape)) // _STEP
        self._cells = np.asarray(np.ravel_multi_index(cells, self._shape))
        self._depth = separable.blur(lattice, 3).take(self._cells)
        self.values = {sequence: image.take(around, mode="clip") for sequence, image in brain.images.items()}
        self._roughness = {one: np.abs(rows[1:] - rows[1:].mean(0)).mean(0) for one, rows in self.values.items()}

    def features(self, sequence: MriSequence) -> np.ndarray | None:
        """
        How skewed the brightness is, and where each band of it lies; None if the scan covers too little.

        Fluid is the bright tail of a T2 and the dark tail of the others. White matter, which is smooth and deep, is
        the brighter tissue in a T1 and the darker one in a FLAIR.
        """
        known = self._known(sequence)
        if np.count_nonzero(known) < _FEWEST_POINTS:
            return None
        known[known] = without_excess_fluid(self.values[sequence][0, known], sequence)
        values = self.values[sequence].compress(known, axis=1)
        # Over about 10 mm, which takes out the bias field and most of a tumour.
        values -= self._local_mean(values[0].clip(-2, 2), self._cells[known], 2.5)
        own, neighbours = values[0], values[1:]
        levels = quantiles(own, (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98))
        details = quantiles(own - neighbours.mean(0), (0.005, 0.05, 0.5, 0.95, 0.995))
        extremes = np.tanh(np.array([neighbours.min(0), neighbours.max(0)]) / (levels[5] - levels[1] + 1e-3))
        places = np.array([np.log(self._roughness[sequence][known]), self._depth[known], *extremes])
        places -= places.mean(1, keepdims=True)
        places /= places.std(1, keepdims=True) + 1e-6
        bands = np.diff(own > levels[:, None], axis=0, prepend=True, append=False).astype(np.float32)
        by_band = places @ bands.T / np.maximum(bands.sum(1), 1)
        return np.concatenate([_skews(levels), _skews(details), by_band.ravel(), [1]])

    def enhancement(self, plain: MriSequence, enhanced: MriSequence) -> float:
        """The logarithm of how much more the second scan lights up over the first than the first does over it."""
        known = self._known(plain) & self._known(enhanced)
        if np.count_nonzero(known) < _FEWEST_POINTS:
            return 0

        def excess(bright: np.ndarray, other: np.ndarray) -> float:
            # Over the other's whole neighbourhood, so that thick slices and poor alignment give none.
            return max(float(quantiles((bright[0] - other.max(0).clip(0))[known], (0.998,))[0]), 0) + 1

        first, second = self.values[plain], self.values[enhanced]
        return float(np.log(excess(second, first) / excess(first, second)))

    def has_usual_anatomy(self, sequence: MriSequence) -> bool:
        """
        Whether the scan is free of vast masses that are unlike the brain's outer part, as in hydrocephalus.

        The `features` take what is deep and smooth for white matter, so such a mass reverses them.
        """
        values, known = self.values[sequence][0], self._known(sequence)
        outer = known & (self._depth < np.quantile(self._depth, 0.4))
        if not outer.any():
            return True
        low, median, high = quantiles(values[outer], (0.25, 0.5, 0.75))
        for sign, most in ((-1, _MOST_IN_DARK_MASSES), (1, _MOST_IN_BRIGHT_MASSES)):
            unlike = sign * (values - median) > high - low
            if np.mean(self._local_mean(unlike, self._cells, 1.2) > 0.7) > most:
                return False
        return True

    def _known(self, sequence: MriSequence) -> np.ndarray:
        """Where a scan does not reach, it has been filled evenly."""
        return self._roughness[sequence] > 1e-3

    def _local_mean(self, values: np.ndarray, cells: np.ndarray, sigma: float) -> np.ndarray:
        """A Gaussian mean of values at these cells of the lattice."""
        sums, counts = np.zeros((2, *self._shape), np.float32)
        sums.put(cells, values)
        counts.put(cells, 1)
        return separable.blur(sums, sigma).take(cells) / separable.blur(counts, sigma).take(cells)


def check_sequences_match(brain: Brain, names: Mapping[MriSequence, str]) -> None:
    """`names` are those of the scans' files or nodes."""
    samples = ScanSamples(brain)
    features = {sequence: found for sequence in brain.sequences if (found := samples.features(sequence)) is not None}
    both = MriSequence.T1 in features and MriSequence.T1C in features
    enhancement = samples.enhancement(MriSequence.T1, MriSequence.T1C) if both else None
    looks: dict[MriSequence, str] = {}
    with np.load(SHIPPED_WEIGHTS) as stored:
        weights = stored["weights"]
    clear = [mismatch for mismatch in mismatches(features, enhancement, weights) if mismatch.is_clear]
    if clear and not all(map(samples.has_usual_anatomy, features)):
        clear = [mismatch for mismatch in clear if mismatch.test == "enhancement"]
    for mismatch in clear:
        # The earlier tests are the more basic.
        if all(looks.get(sequence, look) == look for sequence, look in mismatch.looks.items()):
            looks |= mismatch.looks
    if looks:
        findings = (f"the {one.display_name} ({names[one]}) looks like {look}" for one, look in looks.items())
        raise InputError(f"The scans seem to be given as the wrong sequences: {', and '.join(findings)}. {_OVERRIDE}")


def mismatches(
    features: Mapping[MriSequence, np.ndarray], enhancement: float | None, weights: np.ndarray
) -> list[Mismatch]:
    """`weights` turn a scan's features into the logarithm of the odds of each of the `KINDS`."""
    odds = {sequence: dict(zip(KINDS, (found @ weights).tolist(), strict=True)) for sequence, found in features.items()}

    def preference(sequence: MriSequence, kind: MriSequence) -> float:
        return odds[sequence][kind] - odds[sequence][kind_of(sequence)]

    found = []
    for sequence, own in odds.items():
        rival = max((kind for kind in KINDS if kind is not kind_of(sequence)), key=own.__getitem__)
        found.append(Mismatch("kind", preference(sequence, rival), {sequence: _look(rival)}))
    for first, second in combinations(odds, 2):
        if kind_of(first) is not kind_of(second):
            strengths = preference(first, kind_of(second)), preference(second, kind_of(first))
            looks = {first: _look(kind_of(second)), second: _look(kind_of(first))}
            found.append(Mismatch("exchange", sum(strengths) if min(strengths) > 0 else min(strengths), looks))
    if enhancement is not None:
        looks = {MriSequence.T1: "a contrast T1", MriSequence.T1C: "a plain T1"}
        found.append(Mismatch("enhancement", -enhancement, looks))
    return found


def kind_of(sequence: MriSequence) -> MriSequence:
    return MriSequence.T1 if sequence is MriSequence.T1C else sequence


def _look(kind: MriSequence) -> str:
    return f"a {kind.display_name}"


def _skews(levels: np.ndarray) -> np.ndarray:
    """For quantiles in pairs around the median, the logarithm of how much further the upper one lies from it."""
    half = len(levels) // 2
    distances = np.abs(levels - levels[half]) + 1e-3
    return np.log(distances[:half:-1] / distances[:half])
