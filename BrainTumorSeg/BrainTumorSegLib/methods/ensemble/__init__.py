"""The default method: a mean of the U-Net's and the cascade's probabilities. The two err in different ways."""

from dataclasses import replace
from functools import partial

from ...core.brain import Brain
from ...core.threads import meanwhile
from .. import cascade, unet
from ..model_file import Fitted, Model, nested, part
from ..postprocess import decide_from
from ..protocol import Gaps, Prediction

_WEIGHTS = (0.6, 0.4)  # the U-Net alone must be able to outline a nodule that is too small for the cascade


def predict(brain: Brain, model: Model, gaps: Gaps, training_case: str | None = None) -> Prediction:
    """`training_case` is as for the cascade. The U-Net places the edges, so the cascade stops at 2 mm."""
    of_cascade, of_unet = halves(model)
    with meanwhile(partial(cascade.probabilities, brain, of_cascade, gaps, training_case, edges=False)) as second:
        found = unet.probabilities(brain, of_unet.fitted.arrays, gaps), second()
    return decide_from(found, brain, model, _WEIGHTS)


def joined(of_cascade: Model, of_unet: Model) -> Model:
    """The ensemble of a `cascade` model and a `unet` model."""
    training = {**of_cascade.training, **{f"U-Net {name}": value for name, value in of_unet.training.items()}}
    return replace(
        of_cascade, method="ensemble", fitted=joined_fits(of_cascade.fitted, of_unet.fitted), training=training
    )


def joined_fits(of_cascade: Fitted, of_unet: Fitted) -> Fitted:
    arrays = nested("cascade", of_cascade.arrays) | nested("unet", of_unet.arrays)
    return Fitted(arrays, of_cascade.features, {"cascade": of_cascade.settings, "unet": of_unet.settings})


def halves(model: Model) -> tuple[Model, Model]:
    """An ensemble's `cascade` model and its `unet` model."""
    arrays, settings = model.fitted.arrays, model.fitted.settings
    of_cascade = Fitted(part(arrays, "cascade"), model.fitted.features, settings["cascade"])
    of_unet = Fitted(part(arrays, "unet"), (), settings["unet"])
    return replace(model, method="cascade", fitted=of_cascade), replace(
        model, method="unet", locator={}, fitted=of_unet
    )
