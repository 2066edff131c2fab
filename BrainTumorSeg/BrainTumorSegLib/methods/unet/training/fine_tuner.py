"""
Fine-tuning trained weights in minutes on a CPU.

The layers that see the whole brain stay as they are, so they run once for each augmented view of a case. The layers
from the last block at 4 mm on learn from small cubes of the latest few views.
"""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....core.boxes import Shape
from ....training.examples import LabelledCase
from ...model_file import Arrays
from .layers import UNet
from .loss import at_4_mm, coarse_loss, draw_corners, fine_loss
from .samples import SAMPLE_SHAPE, Sample, Sampler
from .trainer import rate_share, relative_groups

_TUNED = ("dec4_a", "dec4_b", "head4", "up2", "mix2", "dec2_a", "dec2_b", "detail", "head1")
_RIM = 2  # voxels of 4 mm that the block at 4 mm reads around a cube


@dataclass(frozen=True)
class FineTunerConfig:
    """`rate` is relative, as in `relative_groups`."""

    steps: int = 400
    batch: int = 4
    shape: Shape = SAMPLE_SHAPE
    cube_mm: int = 48
    rate: float = 0.003
    steps_a_view: int = 10
    views_kept: int = 7


class _View(NamedTuple):
    """A sample in half precision, the fixed layers' features with a rim, and the start model's coarse log odds."""

    sample: Sample
    context: Tensor
    log_odds: Tensor


class FineTuner:
    def __init__(self, cases: Sequence[LabelledCase], weights: Arrays, config: FineTunerConfig, seed: int) -> None:
        self.config, self.done = config, 0
        self.network = UNet.from_arrays(weights).requires_grad_(False)
        self._start = deepcopy(self.network)
        self._sampler, self._rng = Sampler(cases, config.shape, torch.device("cpu")), np.random.default_rng(seed)
        self._order = deque(self._rng.permutation(len(cases)).tolist())
        self._views: deque[_View] = deque(maxlen=config.views_kept)
        tuned = [each.requires_grad_() for name in _TUNED for each in self.network[name].parameters()]
        self._optimiser = torch.optim.Adam(relative_groups(tuned), betas=(0.9, 0.98))

    def step(self) -> Tensor:
        """Learn from one batch, and give its loss."""
        if self.done % self.config.steps_a_view == 0:
            self._views.append(self._next_view())
        views = [self._views[number] for number in self._rng.integers(len(self._views), size=self.config.batch)]
        cells, context, truth, weights = (
            torch.stack(parts).float() for parts in zip(*map(self._cube, views), strict=True)
        )
        # What the labels do not tell stays as the start model has it, and is not forgotten.
        if (untold := (weights == 0) & (weights.amax(1, keepdim=True) > 0)).any():
            truth = torch.where(untold, _log_odds(self._start, cells, context)[1].sigmoid(), truth)
            weights = weights + untold
        coarse, fine = _log_odds(self.network, cells, context)
        loss = coarse_loss(coarse, at_4_mm(truth), at_4_mm(weights)) + fine_loss(fine, truth, weights)
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2)
        share = rate_share(self.done, self.config.steps, self.config.steps // 10 + 1)
        for group in self._optimiser.param_groups:
            group["lr"] = self.config.rate * share * group["size"]
        self._optimiser.step()
        self.done += 1
        return loss.detach()

    def _next_view(self) -> _View:
        self._order.rotate()
        sample = self._sampler.of_case(self._order[0], self._rng)
        context = self._start.context_features(self._start.first_features(sample.cells[None]))
        kept = Sample(*(values.half() for values in sample))
        return _View(kept, functional.pad(context[0], (0, 0, *[_RIM] * 6)), self._start.coarse(context)[1])

    def _cube(self, view: _View) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        (cells, truth, weights), side = view.sample, self.config.cube_mm // 4
        truth4, weights4 = (values[None, :, 2::4, 2::4, 2::4].float() for values in (truth, weights))
        corner = draw_corners(view.log_odds, truth4, weights4, side=side, rng=self._rng)[0].tolist()

        def box(factor: int, rim: int = 0) -> list[slice]:
            return [slice(factor * start, factor * (start + side) + 2 * rim) for start in corner]

        return cells[*box(2)], view.context[*box(1, _RIM)], truth[:, *box(4)], weights[:, *box(4)]


def _log_odds(network: UNet, cells: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    """At 4 mm and at 1 mm."""
    inner = (slice(_RIM, -_RIM),) * 3
    features, coarse = network.coarse(context)
    return coarse[..., *inner], network.fine(cells, network.first_features(cells), features[:, *inner])
