"""What training minimises, and where it looks closely. All tensors are [sample, region, z, y, x]."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .tensors import on_device

_DICE_SMOOTHING_MM3 = 64


def fine_loss(log_odds: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    entropy, dice = _entropy_and_dice(log_odds, truth, weights, 1)
    return 2 * entropy + dice


def coarse_loss(log_odds: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    entropy, dice = _entropy_and_dice(log_odds, truth, weights, 4)
    return 5 * entropy + 0.5 * dice


def at_4_mm(values: Tensor) -> Tensor:
    return functional.avg_pool3d(values.float() if values.is_cpu else values, 4).float()


def draw_corners(log_odds: Tensor, truth: Tensor, weights: Tensor, *, side: int, rng: np.random.Generator) -> Tensor:
    """
    Draw a cube in each sample, around a voxel of the true or the predicted tumour.

    Parameters
    ----------
    log_odds, truth, weights
        The prediction, the labels, and how much each voxel counts. All are at 4 mm.
    side
        A cube's side, in those voxels.
    rng
        The source of the draw.

    Returns
    -------
    (samples, 3): the first voxel of each cube.
    """
    predicted = log_odds[:, 0].detach().float().sigmoid()
    # The enhancing tumour gets half of the draws, however small it is.
    weight = weights.amax(1)
    anywhere, enhancing = (truth[:, 0] + predicted + 1e-6) * weight, truth[:, 2] * weight
    chances = _as_shares(anywhere) + _as_shares(enhancing)
    cumulative = chances.flatten(1).cumsum(1)
    shares = on_device(rng.random((len(truth), 1)), truth.device)
    drawn = torch.searchsorted(cumulative, cumulative[:, -1:] * shares)[:, 0]

    depth, height, width = weight.shape[1:]
    centres = (drawn // (height * width), depth), (drawn // width % height, height), (drawn % width, width)
    return torch.stack([(centre - side // 2).clamp(0, length - side) for centre, length in centres], 1)


def _as_shares(values: Tensor) -> Tensor:
    """Each sample of [sample, z, y, x] over its sum."""
    return values / (values.sum((1, 2, 3), keepdim=True) + 1e-6)


def _entropy_and_dice(log_odds: Tensor, truth: Tensor, weights: Tensor, voxel_mm: int) -> tuple[Tensor, Tensor]:
    """The Dice loss has a squared denominator, and is taken by sample and region."""
    log_odds, truth, weights = (values.float().flatten(2) for values in (log_odds, truth, weights))
    entropy = functional.binary_cross_entropy_with_logits(log_odds, truth, weights)
    probability, smoothing = log_odds.sigmoid(), _DICE_SMOOTHING_MM3 / voxel_mm**3
    errors = (weights * (probability - truth).square()).sum(2)
    sizes = (weights * (probability.square() + truth.square())).sum(2)
    return entropy, (weights.amax(2).clamp(max=1) * errors / (sizes + smoothing)).mean()
