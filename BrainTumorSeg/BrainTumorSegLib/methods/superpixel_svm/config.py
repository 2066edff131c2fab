"""The choices in which the shipped method and the paper's differ."""

from dataclasses import dataclass

from ...core.errors import InputError

MOST_DILATION = 3


@dataclass(frozen=True)
class SuperpixelConfig:
    """
    The defaults are the paper's.

    Attributes
    ----------
    located
        Work in the locator's regions and learn from slices all through them, not on whole slices and from one a case.
    context
        Add the features of `context.py`. It needs `located`.
    own_locator
        On T2, use a locator that was fitted to T2 alone, not the shared one. It needs `located`.
    levels
        The numbers of grey levels over which each texture feature is averaged.
    count
        Superpixels on a slice of 240 x 240 mm, or None to predict that for each slice.
    refinement
        Multiplies the count.
    slice_step
        Classify one slice in this many, and interpolate between them.
    smoothing_mm
        The Gaussian that smooths the probabilities, within slices and between them.
    dilation
        Pixels, of 1 mm, by which the outline is widened in each slice.
    """

    located: bool = False
    context: bool = False
    own_locator: bool = False
    levels: tuple[int, ...] = (8, 16, 32, 64)
    count: int | None = None
    refinement: int = 1
    slice_step: int = 1
    smoothing_mm: float = 0
    dilation: int = 0

    def __post_init__(self) -> None:
        if (self.context or self.own_locator) and not self.located:
            raise ValueError("`context` and `own_locator` need `located`.")
        if self.dilation not in range(MOST_DILATION + 1):
            raise InputError(f"The outline can be dilated by 0 to {MOST_DILATION} mm, not by {self.dilation}.")


PAPER = SuperpixelConfig()
SHIPPED = SuperpixelConfig(
    located=True, context=True, own_locator=True, levels=(16,), refinement=16, slice_step=2, smoothing_mm=1
)
