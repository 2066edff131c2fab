"""The second look, at 1 mm: where exactly the mistake that the survey found ends."""

import numpy as np

from ..core import boxes
from ..core.labels import ALL_REGIONS
from ..core.separable import blur, enlarge
from ..methods.features.points import Features, Points
from .discriminant import Discriminant, Group
from .question import Question, distance_mm, kind, log_odds
from .survey import VOXEL_MM, Survey

_WORTH_A_LOOK = 0.15
_MARGIN = 3  # voxels of 2 mm


def outline_question(survey: Survey, asked: Question, chances: np.ndarray) -> Question | None:
    """`chances` covers the survey's box: the answers to what it `asked`, and 0 for all that is out of reach."""
    if not (found := boxes.around(chances > _WORTH_A_LOOK)):
        return None
    complaint, memory, tissues = survey.complaint, survey.memory, survey.tissues
    part = boxes.grown(found, _MARGIN, chances.shape)
    box = boxes.scaled(boxes.shifted(part, survey.box), VOXEL_MM)
    wrong, inside = survey.wrong[part], survey.inside[part]
    moved = chances[part] * wrong
    chance = enlarge(moved, VOXEL_MM) / (enlarge(wrong, VOXEL_MM) + 1e-4)
    region = complaint.region.mask(tissues[box])
    points = Points.of((chance > _WORTH_A_LOOK) & (~region & memory.brain.mask[box] if complaint.adds else region), box)
    if not len(points):
        return None
    cells = np.ravel_multi_index([at // VOXEL_MM for at in np.unravel_index(points.indices, region.shape)], wrong.shape)
    right = np.minimum(survey.right[part] + moved, 1)
    features = kind(complaint) | {
        "chance": log_odds(points.pick(chance)),
        "right": points.pick(enlarge(right, VOXEL_MM)),
        "right blur": points.pick(enlarge(blur(right - 0.5, 1.5), VOXEL_MM)),
        "moved blur": np.sqrt(blur(moved, 3).take(cells)),
        "region blur": complaint.sign * (points.pick(blur(region, 0.8)) - 0.5),
        "inside": points.pick(blur(memory.brain.mask, 1, box)),
        "distance": np.log(distance_mm(points, 1, complaint.seeds) + 2),
    }
    features |= {name: asked.features[name] for name in ("odds at stroke", "agreement")}
    features |= {f"path {name}": costs[part].take(cells) for name, costs in survey.paths.items()}
    found_tissues = points.pick(tissues[box])
    for each, probability in zip(ALL_REGIONS, memory.probabilities(box), strict=True):
        features[f"{each} odds"] = log_odds(points.pick(probability))
        features[f"in {each}"] = each.mask(found_tissues).astype(np.float32)
    features["odds"] = complaint.sign * features[f"{complaint.region} odds"]
    sides = right * inside, (1 - right) * inside
    features |= _appearance(survey, points, cells, survey.looks[:, *part], moved, sides)
    return Question(complaint, tissues, 1, points, features)


def _appearance(
    survey: Survey,
    points: Points,
    cells: np.ndarray,
    coarse: np.ndarray,
    moved: np.ndarray,
    sides: tuple[np.ndarray, ...],
) -> Features:
    """Discriminants fitted again, now to both sides of the outline that the survey expects."""
    brain, sign = survey.memory.brain, survey.complaint.sign
    looks = np.arcsinh([points.pick(blur(brain.images[sequence], 0.6, points.box)) for sequence in brain.sequences])
    around, flat = np.sqrt(blur(moved, 2.5)), coarse.reshape(len(coarse), -1)
    right, wrong = (Group.of(flat, (side**2 * around).ravel()) for side in sides)
    features: Features = {}
    for name, group in (("side", right), ("like", survey.painted)):
        discriminant = Discriminant.between(group, wrong)
        features[name] = np.arcsinh(discriminant.score(looks))
        features[f"{name} blur"] = np.arcsinh(blur(discriminant.score(coarse), 1).take(cells))
    totals = [blur(side, 2).take(cells) + 1e-3 for side in sides]
    vote = np.zeros(len(points), np.float32)
    for sequence, look, image, painted in zip(brain.sequences, looks, coarse, survey.painted.mean, strict=True):
        first, second = (blur(side * image, 2).take(cells) / total for side, total in zip(sides, totals, strict=True))
        vote += (look - (first + second) / 2) * (first - second)
        features[f"{sequence} above wrong"] = sign * (look - second)
        features[f"{sequence} above right"] = sign * (look - first)
        features[f"{sequence} above stroke"] = sign * (look - painted)
    return features | {"local side": np.arcsinh(4 * vote)}
