"""What the cascade's passes look at after the locator: every suspicious voxel at 2 mm, then the edges at 1 mm."""

import numpy as np

from ...core import boxes
from ...core.brain import Brain
from ..features.appearance import appearance
from ..features.points import Points
from ..features.second_look import second_look
from ..locator import Located
from ..stages import StageConfig, StageInput, StageOutput
from .edge_features import close_look

_SURE = 0.03
"""A voxel whose probabilities are all within this of 0 or 1 is not looked at again at 1 mm."""


def _every_suspect(brain: Brain, earlier: StageOutput) -> StageInput | None:
    located = Located(brain, earlier)
    if located.box is None:
        return None
    suspect = located.suspect(2)
    points = Points.of(suspect, tuple(slice(part.start // 2, part.stop // 2) for part in located.box))
    if not len(points):
        return None
    prior = earlier.probability_in(points.box, 2) * suspect
    features = appearance(brain.at(2), points, (1, 2, 4)) | second_look(brain.at(2), prior, points)
    return StageInput(points, features, prior)


def _every_edge(brain: Brain, earlier: StageOutput) -> StageInput | None:
    if earlier.voxel_mm != 2 or not (likely := boxes.around(earlier.belief[0] > 3 * _SURE)):
        return None
    coarse = earlier.question.points
    likely = boxes.grown(likely, 1, earlier.belief.shape[1:])
    box = boxes.scaled(boxes.shifted(likely, coarse.box), 2)
    prior = earlier.probability_in(box) * brain.mask[box]
    # Enhancing rims can be thinner than 2 mm, so the core is looked at again however sure the earlier pass was.
    open_ = (prior[0] > _SURE) & ((prior[0] < 1 - _SURE) | (prior[1] > _SURE))
    rows = np.full(earlier.belief.shape[1:], -1, np.int32)
    rows.reshape(-1)[coarse.indices] = np.arange(len(coarse))
    rows = rows[likely].repeat(2, 2).repeat(2, 1).repeat(2, 0)
    points = Points.of(open_ & (rows >= 0), box)
    if not len(points):
        return None
    features = close_look(brain, prior, points, earlier.question.features, points.pick(rows).astype(np.intp))
    return StageInput(points, features, prior)


SUSPECTS = StageConfig("2 mm", 2, _every_suspect, views=16, samples=800, hidden=(64, 32), epochs=4, decay=0.3)
EDGES = StageConfig(
    "1 mm", 1, _every_edge, views=3, samples=3000, hidden=(48, 24), epochs=3, decay=0.3, members=1, say=0.5
)
