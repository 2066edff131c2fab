"""Training all layers of the U-Net, from random weights or on from trained ones, on a GPU if there is one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....core.boxes import Shape
from ....io.whole_files import written_whole
from ....training.examples import LabelledCase
from ...model_file import Arrays
from .layers import UNet
from .loss import at_4_mm, coarse_loss, draw_corners, fine_loss
from .samples import SAMPLE_SHAPE, Sampler


@dataclass(frozen=True)
class TrainerConfig:
    """`shape` is a sample's, and `cube_mm` the side of the part of it that is outlined at 1 mm."""

    steps: int = 26_000
    batch: int = 8
    shape: Shape = SAMPLE_SHAPE
    cube_mm: int = 96
    rate: float = 0.0025
    warm_up: int = 150


CONTINUED = TrainerConfig(steps=1300, batch=2, cube_mm=64, rate=0.0005, warm_up=30)
"""For going on from trained weights, which a CPU can do. The rate is relative, as in `relative_groups`."""


class Trainer:
    """Each step's random numbers depend only on the seed and the step, so a resumed run goes on as if unbroken."""

    def __init__(
        self, cases: Sequence[LabelledCase], config: TrainerConfig, seed: int, start: Arrays | None = None
    ) -> None:
        self.config, self.seed, self.done = config, seed, 0
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.sampler = Sampler(cases, config.shape, self.device)
        if start is None:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(seed)
                self.network = UNet().to(self.device)
            groups = _decay_groups(self.network)
        else:
            self.network = UNet.from_arrays(start).to(self.device)
            groups = relative_groups(self.network.parameters())
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
        torch.backends.cudnn.benchmark = True

    def step(self) -> Tensor:
        """Learn from one batch, and give its loss."""
        rng = np.random.default_rng([self.seed, self.done])
        cells, truth, weights = map(
            torch.stack, zip(*(self.sampler.draw(rng) for _ in range(self.config.batch)), strict=True)
        )
        if _cpu_has_bfloat16():
            cells = cells.bfloat16()  # which halves the time; on a GPU they come as such
        self.optimiser.zero_grad()
        loss = self.loss(cells, truth, weights, rng)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2)
        share = rate_share(self.done, self.config.steps, self.config.warm_up)
        for group in self.optimiser.param_groups:
            group["lr"] = self.config.rate * share * group["size"]
        self.optimiser.step()
        self.done += 1
        return loss.detach()

    def save(self, path: Path) -> None:
        state = {"done": self.done, "network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}
        with written_whole(path) as partial:
            torch.save(state, partial)

    def resume(self, path: Path) -> None:
        state = torch.load(path, self.device, weights_only=True)
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.done = state["done"]

    def loss(self, cells: Tensor, truth: Tensor, weights: Tensor, rng: np.random.Generator) -> Tensor:
        """Of a batch of samples: at 4 mm everywhere, and at 1 mm in a cube of each."""
        side, targets = self.config.cube_mm // 4, (at_4_mm(truth), at_4_mm(weights))
        with torch.autocast(self.device.type, torch.bfloat16, enabled=cells.dtype == torch.bfloat16):
            first = self.network.first_features(cells)
            features, coarse = self.network.coarse(self.network.context_features(first))
            corners = draw_corners(coarse, *targets, side=side, rng=rng)
            at_2_mm = (_cubes(values, 2 * corners, 2 * side) for values in (cells, first))
            fine = self.network.fine(*at_2_mm, _cubes(features, corners, side))
        cubes = (
            _cubes(values.flatten(0, 1), 4 * corners.repeat_interleave(3, 0), 4 * side) for values in (truth, weights)
        )
        return coarse_loss(coarse, *targets) + fine_loss(fine, *(values.view(fine.shape) for values in cubes))


def rate_share(step: int, steps: int, warm_up: int) -> float:
    """The learning rate rises at first, stays, and falls linearly to 0 over the last 70% of the steps."""
    return min((step + 1) / warm_up, 1, (steps - step) / (0.7 * steps))


def relative_groups(parameters: Iterable[Tensor]) -> list[dict[str, Any]]:
    """Groups whose rate follows each layer's root mean square, since folding leaves those a hundredfold apart."""
    return [{"params": [values], "size": values.detach().square().mean().sqrt().item()} for values in parameters]


def _decay_groups(network: UNet) -> list[dict[str, Any]]:
    """An optimiser's groups in which only the convolutions' weights decay."""
    weights = [values for values in network.parameters() if values.ndim > 1]
    others = [values for values in network.parameters() if values.ndim == 1]
    return [{"params": weights, "size": 1, "weight_decay": 0.05}, {"params": others, "size": 1}]


def _cpu_has_bfloat16() -> bool:
    if not hasattr(torch.cpu, "get_capabilities"):  # an older torch cannot tell
        return False
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _cubes(values: Tensor, corners: Tensor, side: int) -> Tensor:
    """A cube from each sample of [sample, z, y, x, ...]. Slicing would have to wait for the device."""
    count, depth, height, width = values.shape[:4]
    z, y, x = corners.T[..., None] + torch.arange(side, device=corners.device)
    z = z + depth * torch.arange(count, device=corners.device)[:, None]
    rows = ((z[:, :, None] * height + y[:, None]) * width)[..., None] + x[:, None, None]
    return values.flatten(0, 3).index_select(0, rows.flatten()).unflatten(0, rows.shape)
