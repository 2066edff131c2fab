"""The methods that users can choose. Adding one takes its folder and an entry here."""

import importlib
from dataclasses import dataclass, field
from itertools import combinations
from types import ModuleType

from ..core.errors import InputError
from ..core.papers import PAPERS
from ..core.sequences import ALL_SEQUENCES, MriSequence, in_words

Subset = tuple[MriSequence, ...]
EVERY_SUBSET = tuple(subset for size in (4, 3, 2, 1) for subset in combinations(ALL_SEQUENCES, size))


@dataclass(frozen=True)
class MethodInfo:
    """
    Attributes
    ----------
    description
        One line for those who choose.
    needs
        The sets of sequences that the method can work from, best first.
    packages, training_packages
        What it needs to segment, and further to train, that Slicer does not bundle, as {import name: requirement}.
    whole_only
        Whether it outlines only the whole tumour, and not its parts.
    uses_locator, any_labels
        Whether it builds on the locator; whether it can learn from labels that tell only some of its regions.
    """

    name: str
    description: str
    needs: tuple[Subset, ...]
    packages: dict[str, str] = field(default_factory=dict)
    training_packages: dict[str, str] = field(default_factory=dict)
    whole_only: bool = False
    uses_locator: bool = True
    any_labels: bool = False

    def check_form(self, as_published: bool | None) -> None:
        if as_published and self.name not in PAPERS:
            raise InputError(f"{self.name} has no published form; these methods have one: {', '.join(PAPERS)}.")

    def model_name(self, as_published: bool | None) -> str:
        """The stem of the model files of that form."""
        self.check_form(as_published)
        return f"{self.name}-published" if as_published else self.name

    def load(self) -> ModuleType:
        """The method's folder, as `protocol` describes it."""
        return importlib.import_module(f"{__package__}.{self.name.replace('-', '_')}")

    def load_training(self) -> ModuleType:
        return importlib.import_module(f"{self.load().__name__}.training")

    def can_use(self, available: Subset) -> bool:
        return any(set(needed) <= set(available) for needed in self.needs)

    def sequences_to_use(self, available: Subset) -> Subset:
        for needed in self.needs:
            if set(needed) <= set(available):
                return needed
        wanted = " or ".join(in_words(needed) for needed in self.needs)
        raise InputError(
            f"{self.name} needs {wanted}, but was given only {in_words(available)}. "
            f"The method {DEFAULT_METHOD} works from any of the sequences."
        )


_SKLEARN = {"sklearn": "scikit-learn>=1.6"}
_TORCH = {"torch": "torch>=2.4"}

METHODS = {
    method.name: method
    for method in (
        MethodInfo(
            "ensemble",
            "Any scans. The U-Net and the cascade together: the most accurate.",
            EVERY_SUBSET,
            training_packages=_TORCH,
            any_labels=True,
        ),
        MethodInfo(
            "unet",
            "Any scans. A small 3-D U-Net.",
            EVERY_SUBSET,
            training_packages=_TORCH,
            uses_locator=False,
            any_labels=True,
        ),
        MethodInfo(
            "cascade",
            "Any scans. Small neural networks, which a site can train in minutes.",
            EVERY_SUBSET,
            any_labels=True,
        ),
        MethodInfo(
            "wavelet-forest",
            "All four scans. A random forest; as published, on wavelet texture.",
            (ALL_SEQUENCES,),
            packages={"pywt": "PyWavelets>=1.8"},
            training_packages=_SKLEARN,
        ),
        MethodInfo(
            "voxel-forest",
            "All four scans. A random forest; as published, on gradients and circular context.",
            (ALL_SEQUENCES,),
            training_packages=_SKLEARN,
        ),
        MethodInfo(
            "superpixel-svm",
            "FLAIR or T2; whole tumour only. An SVM on superpixels.",
            ((MriSequence.FLAIR,), (MriSequence.T2,)),
            packages={"skimage": "scikit-image>=0.25"},
            training_packages=_SKLEARN | {"optuna": "optuna>=4.0"},
            whole_only=True,
        ),
    )
}
DEFAULT_METHOD = "ensemble"
DEFAULT_TRAINING_METHOD = "cascade"


def method_named(name: str) -> MethodInfo:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}; the methods are {', '.join(METHODS)}.")
    return METHODS[name]
