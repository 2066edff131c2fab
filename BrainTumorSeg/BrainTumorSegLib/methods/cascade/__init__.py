"""A cascade of small perceptrons at 4, 2 and 1 mm, from any of the sequences."""

from functools import partial

import numpy as np

from ...core import boxes
from ...core.brain import Brain
from ..locator import Locator
from ..model_file import Model
from ..partial_coverage import patched
from ..postprocess import decide_from
from ..protocol import BoxedProbabilities, Gaps, Prediction
from ..stages import from_arrays, run
from .stage_configs import EDGES, SPECIALISTS, SUSPECTS

_LOCATOR_SHARE = 0.15


def predict(brain: Brain, model: Model, gaps: Gaps) -> Prediction:
    return decide_from([probabilities(brain, model, gaps)], brain, model)


def probabilities(
    brain: Brain, model: Model, gaps: Gaps | None = None, training_case: str | None = None, *, edges: bool = True
) -> BoxedProbabilities | None:
    """
    None if nothing is suspicious.

    Name the case if the model was fitted to it, and it is treated as unseen. Without `edges` it stops at 2 mm.
    """
    return patched(partial(_from_whole_scans, model=model, training_case=training_case, edges=edges), brain, gaps or {})


def _from_whole_scans(brain: Brain, model: Model, training_case: str | None, edges: bool) -> BoxedProbabilities | None:
    fitted, locator, suspects = model.fitted, Locator.from_arrays(model.locator), SUSPECTS
    for specialist in SPECIALISTS:
        if specialist.name in fitted.settings["specialists"] and brain.sequences in specialist.subsets:
            *locating, suspects = specialist.configs
            locator = Locator(from_arrays(locating, fitted.arrays))
    located = locator.locate(brain, training_case)
    if located.box is None:
        return None
    output = run(
        from_arrays((suspects, EDGES) if edges else (suspects,), fitted.arrays), brain, located.output, training_case
    )
    box = boxes.scaled(output.input.points.box, output.voxel_mm)
    own = output.probabilities if output.voxel_mm == 1 else output.probability_in(box)
    return box, own + np.float32(_LOCATOR_SHARE) * (located.probability_in(box) - own)
