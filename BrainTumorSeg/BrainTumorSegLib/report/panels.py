"""A report's pictures of one slice: with its title, a scale and the diameters."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from ..measure.diameters import Line
from ..measure.slices import INK, Background, ColouredMask, View, draw_slice, write_text

LINE_COLOUR = (0, 225, 255)

_GAP = 6


def panel(
    background: Background,
    view: View,
    pixels: int,
    outlines: Sequence[ColouredMask] = (),
    *,
    lines: Sequence[Line] = (),
    frame: View | None = None,
    tint: float = 0,
) -> Image.Image:
    """
    Draw a slice with its title and a scale.

    Parameters
    ----------
    background, view, pixels, outlines, tint
        As for `draw_slice`.
    lines
        Diameters that lie in the slice.
    frame
        A part of the slice to mark, since another panel enlarges it.
    """
    image = draw_slice(background, view, pixels, outlines, tint=tint)
    draw = ImageDraw.Draw(image)
    for line in lines:
        draw.line([view.pixel_of(line.start, pixels), view.pixel_of(line.end, pixels)], LINE_COLOUR, 3)
    if frame:
        reach = frame.side_mm / 2 * (frame.across + frame.down)
        corners = [view.pixel_of(frame.centre - reach, pixels), view.pixel_of(frame.centre + reach, pixels)]
        draw.rectangle(corners, outline=INK)

    title = view.title
    if pixels > 400 and background.title:
        title = f"{background.title}, {title}"
    write_text(image, (7, 5), title, "la")
    _draw_scale(image, view.side_mm)
    return image


def tiled(panels: Sequence[Image.Image], columns: int) -> Image.Image:
    """Lay panels of one size out in rows, with white between them."""
    step, rows = panels[0].width + _GAP, -(-len(panels) // columns)
    sheet = Image.new("RGB", (columns * step - _GAP, rows * step - _GAP), "white")
    for number, image in enumerate(panels):
        sheet.paste(image, (number % columns * step, number // columns * step))
    return sheet


def _draw_scale(image: Image.Image, side_mm: float) -> None:
    """Draw a bar of a round length into the lower right corner of a picture that is `side_mm` wide."""
    if side_mm > 160:
        bar_mm = 50
    elif side_mm > 90:
        bar_mm = 20
    else:
        bar_mm = 10
    right = bottom = image.width - 9
    left = right - bar_mm / side_mm * image.width
    ImageDraw.Draw(image).rectangle((left, bottom - 4, right, bottom), INK, "black")
    write_text(image, (right, bottom - 7), f"{bar_mm} mm", "rd")
