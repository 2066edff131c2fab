"""A locator for T2 alone. The shared one seldom meets that case, and there takes more fluid for tumour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.brain import Brain
from ...core.progress import Progress
from ...core.sequences import MriSequence
from ...training.examples import Example, LabelledCase
from ...training.stage_training import fit_locator
from ..locator import Locator


@dataclass(frozen=True)
class _T2Alone:
    case: LabelledCase
    sequences: tuple[MriSequence, ...] = (MriSequence.T2,)

    @property
    def name(self) -> str:
        return self.case.name

    def brain(self) -> Brain:
        return self.case.brain().only(self.sequences)

    def tissues(self) -> np.ndarray:
        return self.case.tissues()

    def example(self, voxel_mm: int) -> Example:
        example = self.case.example(voxel_mm)
        return Example(example.brain.only(self.sequences), example.truth)


def fit_t2_locator(cases: Sequence[LabelledCase], *, seed: int, progress: Progress) -> Locator:
    return fit_locator([_T2Alone(case) for case in cases], seed=seed, progress=progress)
