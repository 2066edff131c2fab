"""Features of the 1 mm voxels of a mistake that was found at 2 mm, from which its edge is placed."""

import numpy as np

from ..core import boxes
from ..core.labels import ALL_REGIONS
from ..core.separable import blur, enlarge
from ..methods.features.points import Features, Points
from .distances import Discriminant, Gaussian, distance_mm
from .features import VOXEL_MM, Candidates, StrokeContext, edit_features, log_odds

_LEAST_PROBABILITY = 0.12  # at 2 mm, for a voxel to be classified at 1 mm
_MARGIN = 3  # voxels of 2 mm


def fine_candidates(context: StrokeContext, coarse: Candidates, probabilities: np.ndarray) -> Candidates | None:
    """The 1 mm voxels of the mistake found among the `coarse` candidates, whose `probabilities` cover the box."""
    if not (found := boxes.around(probabilities > _LEAST_PROBABILITY)):
        return None
    edit, memory, tissues = context.edit, context.memory, context.tissues
    part = boxes.grown(found, _MARGIN, probabilities.shape)
    box = boxes.scaled(boxes.shifted(part, context.box), VOXEL_MM)
    wrong, inside = context.wrong[part], context.inside[part]
    moved = probabilities[part] * wrong
    likely = enlarge(moved, VOXEL_MM) / (enlarge(wrong, VOXEL_MM) + 1e-4)
    region = edit.region.mask(tissues[box])
    points = Points.of((likely > _LEAST_PROBABILITY) & (~region & memory.brain.mask[box] if edit.adds else region), box)
    if not len(points):
        return None
    cells = np.ravel_multi_index([at // VOXEL_MM for at in np.unravel_index(points.indices, region.shape)], wrong.shape)
    right = np.minimum(context.right[part] + moved, 1)
    features = edit_features(edit) | {
        "coarse": log_odds(points.pick(likely)),
        "right": points.pick(enlarge(right, VOXEL_MM)),
        "right blur": points.pick(enlarge(blur(right - 0.5, 1.5), VOXEL_MM)),
        "moved blur": np.sqrt(blur(moved, 3).take(cells)),
        "region blur": edit.sign * (points.pick(blur(region, 0.8)) - 0.5),
        "region wide blur": edit.sign * (points.pick(blur(region, 1.6)) - 0.5),
        "inside": points.pick(blur(memory.brain.mask, 1, box)),
        "distance": np.log(distance_mm(points, 1, edit.seeds) + 2),
    }
    features |= {name: coarse.features[name] for name in ("odds at stroke", "agreement")}
    features |= {f"path {name}": costs[part].take(cells) for name, costs in context.paths.items()}
    found_tissues = points.pick(tissues[box])
    for each, probability in zip(ALL_REGIONS, memory.probabilities_in(box), strict=True):
        features[f"{each} odds"] = log_odds(points.pick(probability))
        features[f"in {each}"] = each.mask(found_tissues).astype(np.float32)
    features["odds"] = edit.sign * features[f"{edit.region} odds"]
    at_stroke = edit.sign * log_odds(memory.probabilities_at(tuple(edit.seeds.T))[edit.depth])
    features["odds above stroke"] = np.arcsinh(features["odds"] - np.quantile(at_stroke, 0.2))
    features["odds detail"] = features["odds"] - context.odds[part].take(cells)
    sides = right * inside, (1 - right) * inside
    features |= _appearance(
        context, points, cells=cells, coarse=context.intensities[:, *part], moved=moved, sides=sides
    )
    return Candidates(edit, tissues, 1, points, features)


def _appearance(
    context: StrokeContext,
    points: Points,
    *,
    cells: np.ndarray,
    coarse: np.ndarray,
    moved: np.ndarray,
    sides: tuple[np.ndarray, ...],
) -> Features:
    """
    Describe each voxel's intensities by discriminants that are fitted to both sides of the outline found at 2 mm.

    Parameters
    ----------
    context, points
        The stroke, and the 1 mm voxels to describe.
    cells
        For each point, the flat index of its 2 mm voxel in the arrays below.
    coarse
        (sequences, *box): the intensities at 2 mm.
    moved
        The share of each 2 mm voxel that the correction moves.
    sides
        The shares of each 2 mm voxel on the stroke's side of the new outline, and on the other side.
    """
    brain, sign = context.memory.brain, context.edit.sign
    smoothed = [points.pick(blur(brain.images[sequence], 0.6, points.box)) for sequence in brain.sequences]
    intensities = np.arcsinh(smoothed)

    nearness = np.sqrt(blur(moved, 2.5))
    samples = coarse.reshape(len(coarse), -1)
    right, wrong = (Gaussian.of(samples, (side**2 * nearness).ravel()) for side in sides)
    features: Features = {}
    for name, group in (("side", right), ("like", context.painted)):
        discriminant = Discriminant.between(group, wrong)
        features[name] = np.arcsinh(discriminant.score(intensities))
        coarse_scores = blur(discriminant.score(coarse), 1)
        features[f"{name} blur"] = np.arcsinh(coarse_scores.take(cells))

    right_side, wrong_side = sides
    right_weight, wrong_weight = (blur(side, 2).take(cells) + 1e-3 for side in sides)
    vote = np.zeros(len(points), np.float32)
    for sequence, value, image, painted in zip(brain.sequences, intensities, coarse, context.painted.mean, strict=True):
        right_mean = blur(right_side * image, 2).take(cells) / right_weight
        wrong_mean = blur(wrong_side * image, 2).take(cells) / wrong_weight
        vote += (value - (right_mean + wrong_mean) / 2) * (right_mean - wrong_mean)
        features[f"{sequence} above wrong"] = sign * (value - wrong_mean)
        features[f"{sequence} above right"] = sign * (value - right_mean)
        features[f"{sequence} above stroke"] = sign * (value - painted)
    features["local side"] = np.arcsinh(4 * vote)
    return features
