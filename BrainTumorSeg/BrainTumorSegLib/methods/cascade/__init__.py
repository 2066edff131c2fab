"""The default method: after the locator, small neural networks at 2 mm and then 1 mm, from any of the sequences."""

from collections.abc import Sequence
from dataclasses import replace

from ...core import boxes
from ...core.brain import Brain
from ...core.labels import Region
from ...core.progress import Progress
from ...core.sequences import MriSequence
from ...training.examples import LabelledCase
from .. import stages
from ..locator import Located, Locator, empty_prior
from ..model_file import Fitted
from ..postprocess import decide
from ..protocol import Prediction
from ..stages import StageOutput
from .specialists import SPECIALISTS
from .stage_inputs import EDGES, SUSPECTS

_LOCATOR_SHARE = 0.15
_CALIBRATION = (1.25, 0.45)  # from held-out cases: averaging, and training on worse scans, make it too modest


def fit(cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress) -> Fitted:
    from ...training.stage_training import fit_stages

    def start(brain: Brain, case_name: str) -> StageOutput:
        return locator.locate(brain, case_name).answer

    fitted, names = fit_stages((SUSPECTS, EDGES), start, cases, seed=seed, progress=progress), []
    for specialist in SPECIALISTS:
        if suitable := [case for case in cases if specialist.subsets_of(case.sequences)]:
            fitted += fit_stages(
                specialist.recipes, empty_prior, suitable, seed=seed, progress=progress, keep=specialist.keep
            )
            names.append(specialist.name)
    features = dict.fromkeys(name for each in fitted for name in each.members[0].inputs)
    return Fitted(stages.to_arrays(fitted), tuple(features), {"specialists": names})


def predict(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    suspects = SUSPECTS
    for specialist in SPECIALISTS:
        if brain.sequences in specialist.subsets and specialist.name in fitted.settings["specialists"]:
            *locating, suspects = specialist.recipes
            located = Locator(stages.from_arrays(locating, fitted.arrays)).locate(brain)
    answer = stages.run(stages.from_arrays((suspects, EDGES), fitted.arrays), brain, located.answer)
    box = boxes.scaled(answer.box, answer.voxel_mm)
    belief = answer.belief if answer.voxel_mm == 1 else answer.probability_in(box)
    probabilities = located.pooled_with(belief, box, _LOCATOR_SHARE)
    if MriSequence.T1C not in brain.sequences:
        del probabilities[Region.ENHANCING]
    return replace(decide(box, probabilities, brain), calibration=_CALIBRATION)
