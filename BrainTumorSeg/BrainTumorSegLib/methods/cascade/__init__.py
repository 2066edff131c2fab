"""A cascade of small perceptrons at 4, 2 and 1 mm, from any of the sequences."""

from ...core import boxes
from ...core.brain import Brain
from ..locator import Locator
from ..model_file import Model
from ..postprocess import decide
from ..protocol import Prediction
from ..registry import method_named
from ..stages import from_arrays, run
from .stage_configs import EDGES, SPECIALISTS, SUSPECTS

_LOCATOR_SHARE = 0.15


def predict(brain: Brain, model: Model) -> Prediction:
    fitted, locator, suspects = model.fitted, Locator.from_arrays(model.locator), SUSPECTS
    for specialist in SPECIALISTS:
        if brain.sequences in specialist.subsets and specialist.name in fitted.settings["specialists"]:
            *locating, suspects = specialist.configs
            locator = Locator(from_arrays(locating, fitted.arrays))
    located, regions = locator.locate(brain), method_named(model.method).regions(brain.sequences)
    if located.box is None:
        return Prediction.empty(regions)
    output = run(from_arrays((suspects, EDGES), fitted.arrays), brain, located.output)
    box = boxes.scaled(output.input.points.box, output.voxel_mm)
    own = output.probabilities if output.voxel_mm == 1 else output.probability_in(box)
    pooled = located.pooled_with(own, box, _LOCATOR_SHARE)
    return decide(box, {region: pooled[region] for region in regions}, brain)
