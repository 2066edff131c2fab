"""The methods that users can choose. Adding one takes its module and an entry here."""

import importlib
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, cast

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence, in_words

if TYPE_CHECKING:
    from .protocol import Method

EVERY_SUBSET = tuple(subset for size in (4, 3, 2, 1) for subset in combinations(ALL_SEQUENCES, size))


@dataclass(frozen=True)
class MethodInfo:
    """
    Attributes
    ----------
    description
        One line for those who choose: what it needs, and how accurate and how quick it is (docs/accuracy.md, speed.md).
    needs
        The sets of sequences that the method can work from, best first.
    packages, training_packages
        What it needs to segment, and further to train, that Slicer does not bundle, as {import name: name for pip}.
    whole_only
        Whether it outlines only the whole tumour, and not its parts.
    """

    name: str
    description: str
    needs: tuple[tuple[MriSequence, ...], ...]
    packages: dict[str, str] = field(default_factory=dict)
    training_packages: dict[str, str] = field(default_factory=dict)
    whole_only: bool = False

    def load(self) -> "Method":
        return cast("Method", importlib.import_module(f"{__package__}.{self.name.replace('-', '_')}"))

    def can_use(self, available: tuple[MriSequence, ...]) -> bool:
        return any(set(needed) <= set(available) for needed in self.needs)

    def sequences_to_use(self, available: tuple[MriSequence, ...]) -> tuple[MriSequence, ...]:
        for needed in self.needs:
            if set(needed) <= set(available):
                return needed
        wanted = " or ".join(in_words(needed) for needed in self.needs)
        raise InputError(
            f"{self.name} needs {wanted}, but was given only {in_words(available)}. "
            f"The method {DEFAULT_METHOD} works from any of the sequences."
        )


_SKLEARN = {"sklearn": "scikit-learn"}

METHODS = {
    method.name: method
    for method in (
        MethodInfo(
            "cascade",
            "Any scans. Whole-tumour Dice 0.90 from all four, in about 1 s; raw scans take 4 s.",
            EVERY_SUBSET,
        ),
        MethodInfo(
            "wavelet-forest",
            "All four scans. Whole-tumour Dice 0.89, in about 1 s (Usman and Rajpoot, 2017).",
            (ALL_SEQUENCES,),
            packages={"pywt": "PyWavelets"},
            training_packages=_SKLEARN,
        ),
        MethodInfo(
            "voxel-forest",
            "All four scans. Whole-tumour Dice 0.89, in about 2 s (Zhao et al., 2019).",
            (ALL_SEQUENCES,),
            training_packages=_SKLEARN,
        ),
        MethodInfo(
            "superpixel-svm",
            "FLAIR or T2; whole tumour only. Dice 0.84 or 0.82, in about 1 s (Wu et al., 2019).",
            ((MriSequence.FLAIR,), (MriSequence.T2,)),
            packages={"skimage": "scikit-image"},
            training_packages=_SKLEARN | {"optuna": "optuna"},
            whole_only=True,
        ),
    )
}
DEFAULT_METHOD = "cascade"


def method_named(name: str) -> MethodInfo:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}; the methods are {', '.join(METHODS)}.")
    return METHODS[name]
