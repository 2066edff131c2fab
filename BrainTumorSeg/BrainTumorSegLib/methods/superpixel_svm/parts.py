"""What the method learns for one sequence, and how that segments a scan."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import boxes
from ...core.labels import Region, Tissue
from ...core.logistic import sigmoid
from ...core.separable import interpolation_matrix
from ..classifiers.forest import Forest
from ..locator import Located, Locator
from ..model_file import Arrays, nested, part
from ..postprocess import decide, left_out_warning
from ..protocol import Prediction
from .config import SuperpixelConfig
from .context import peak_probability
from .scan import Scan
from .sheets import Field
from .svm import Svm


@dataclass(frozen=True, eq=False)
class Parts:
    """
    `counts` predicts a slice's number of superpixels, and `svm` their log odds of being tumour.

    `locator`, if there is one, takes the place of the shared one.
    """

    counts: Forest
    svm: Svm
    locator: Locator | None

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = nested("counts", self.counts.to_arrays()) | nested("svm", self.svm.to_arrays())
        return arrays | nested("locator", self.locator.to_arrays() if self.locator else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Parts":
        locator = Locator.from_arrays(own) if (own := part(arrays, "locator")) else None
        return cls(Forest.from_arrays(part(arrays, "counts")), Svm.from_arrays(part(arrays, "svm")), locator)

    def field(self, scan: Scan, located: Located | None, recipe: SuperpixelConfig) -> Field:
        """`located` is the shared locator's answer."""
        return Field.of(scan, self.locator.locate(scan.brain) if self.locator else located, recipe)

    def classify(self, field: Field, slices: slice) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's probability and superpixel, over the field's box; 0 outside these of its slices."""
        probability, numbers = np.zeros(field.suspect.shape, np.float32), np.zeros(field.suspect.shape, np.int32)
        used = 0
        for sheet in field.sheets(slices, self.counts):
            superpixels = sheet.superpixels
            probability[sheet.place] = superpixels.painted(sigmoid(self.svm.decision(sheet.features)))
            numbers[sheet.place] = superpixels.painted(used + 1 + np.arange(superpixels.count))
            used += superpixels.count
        return probability, numbers

    def segment(self, field: Field) -> Prediction:
        # The SVM learnt from brains with a tumour, and would outline the likeliest place even in a healthy one.
        if field.recipe.located and field.located and peak_probability(field.located) < 0.5:
            return _healthy(field.located, field.box)
        recipe, step, depth = field.recipe, field.recipe.slice_step, len(field.suspect)
        probability, numbers = (values[::step] for values in self.classify(field, slice(0, depth, step)))
        between = interpolation_matrix(np.arange(depth) / step, len(probability))
        whole = {Region.WHOLE: np.tensordot(between, probability, 1)}
        prediction = decide(field.box, whole, field.scan.brain, smoothing_mm=recipe.smoothing_mm)
        # A slice that was skipped shows the superpixels of the one below it.
        numbers = numbers.repeat(step, axis=0)[:depth] * field.scan.mask[field.box]
        prediction = replace(prediction, extras={"superpixels": numbers})
        return dilated(prediction, recipe.dilation, field.scan.mask) if recipe.dilation else prediction


def _healthy(located: Located, box: boxes.Box) -> Prediction:
    belief = located.probability_in(box)[0] * located.brain.mask[box]
    left_out = left_out_warning(int(np.count_nonzero(belief > 0.5)))
    return Prediction(box, np.zeros(belief.shape, np.uint8), {Region.WHOLE: belief}, left_out)


def dilated(prediction: Prediction, pixels: int, brain: np.ndarray) -> Prediction:
    """The outline widened by a disc in each slice, as far as the brain reaches."""
    from scipy.ndimage import binary_dilation

    wide = prediction.widened(boxes.grown(prediction.box, pixels, brain.shape))
    disc = np.hypot(*np.indices((2 * pixels + 1,) * 2) - pixels) <= pixels
    tumour = binary_dilation(wide.tissues, disc[None]) & brain[wide.box]
    return replace(wide, tissues=tumour * np.uint8(Tissue.EDEMA))
