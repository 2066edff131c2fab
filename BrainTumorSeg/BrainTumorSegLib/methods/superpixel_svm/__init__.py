"""The whole tumour from T2 or FLAIR alone, by an SVM on adaptive superpixels (Wu et al., 2019)."""

from dataclasses import replace

from ...core.brain import Brain
from ...core.errors import InputError
from ..features.points import check_features
from ..locator import Located, after_locator
from ..model_file import Fitted, Model, part
from ..protocol import Prediction
from .model import SequenceModel, SuperpixelConfig


def predict_located(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    """For a brain with just one of the two sequences."""
    (sequence,), config = brain.sequences, SuperpixelConfig.from_settings(fitted.settings)
    check_features(dict.fromkeys(config.feature_names, 0.0), fitted.features)
    model = SequenceModel.from_arrays(part(fitted.arrays, sequence), config)
    return model.segment(model.area(brain, located, config))


predict = after_locator(predict_located)


def with_dilation(model: Model, pixels: int) -> Model:
    """The same model, widening its outlines by 0 to 3 pixels, and saying so in its results' records."""
    if model.method != "superpixel-svm":
        raise InputError(f"Only superpixel-svm can dilate its outline; {model.method} cannot.")
    settings = replace(SuperpixelConfig.from_settings(model.fitted.settings), dilation=pixels).to_settings()
    fitted = replace(model.fitted, settings=settings)
    return replace(model, fitted=fitted, training={**model.training, "dilation": pixels})
