"""Charts, drawn with Pillow, since Slicer has no plotting library."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Ink = tuple[int, int, int]

BLUE, ORANGE, GREY = (0, 100, 175), (205, 85, 0), (110, 110, 110)

_FINER = 2  # drawn this much larger and then reduced, for smooth lines
_MARGINS = (75, 50, 30, 70)  # left, top, right, bottom


@dataclass(frozen=True)
class Curve:
    """`labels` stand above its points. One that `is_guide` is thin and has no dots, and `is_bars` gives bars."""

    x: Sequence[float]
    y: Sequence[float]
    ink: Ink = BLUE
    labels: Sequence[str] = ()
    is_guide: bool = False
    is_bars: bool = False


def line_chart(curves: Sequence[Curve], title: str, x_title: str, size: tuple[int, int]) -> Image.Image:
    """Both axes include 0, unless x counts from 1. `size` is the width and the height in pixels."""
    width, height = (_FINER * side for side in size)
    left, top, right, bottom = (_FINER * margin for margin in _MARGINS)
    x_values = [x for curve in curves for x in curve.x]
    has_bars = any(curve.is_bars for curve in curves)
    x_ticks = [min(x_values), max(x_values)] if has_bars else _ticks(x_values)
    y_ticks = _ticks([0, *(1.08 * y for curve in curves for y in curve.y)])
    image = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(19 * _FINER)

    def at(x: float, y: float) -> tuple[float, float]:
        across = np.interp(x, (x_ticks[0], x_ticks[-1]), (left + 20 * _FINER, width - right))
        return float(across), float(np.interp(y, (y_ticks[0], y_ticks[-1]), (height - bottom, top)))

    for tick in y_ticks:
        level = at(0, tick)[1]
        draw.line((left, level, width - right, level), "#dddddd" if tick else "#555555", _FINER)
        draw.text((left - 8 * _FINER, level), f"{tick:g}", "black", font, "rm")
    for tick in () if has_bars else x_ticks:
        draw.text((at(tick, 0)[0], height - bottom + 8 * _FINER), f"{tick:g}", "black", font, "ma")
    draw.text((left, 6 * _FINER), title, "black", ImageFont.load_default(22 * _FINER), "la")
    draw.text(((left + width - right) / 2, height - 6 * _FINER), x_title, "black", font, "md")
    for curve in curves:
        points = list(map(at, curve.x, curve.y))
        if curve.is_bars:
            for x, y in zip(curve.x, curve.y, strict=True):
                draw.rectangle((at(x - 0.4, max(y, 1)), at(x + 0.4, min(y, 0))), curve.ink)
            points = [at(x, max(y, 0)) for x, y in zip(curve.x, curve.y, strict=True)]
        else:
            _draw_line(draw, points, curve)
        for (x, y), label in zip(points, curve.labels, strict=False):
            anchor = "ld" if curve.is_guide else "rd" if x > width - 2 * right else "md"
            draw.text((x, y - 5 * _FINER), label, curve.ink, font, anchor, stroke_width=2 * _FINER, stroke_fill="white")
    return image.reduce(_FINER)


def _draw_line(draw: ImageDraw.ImageDraw, points: list[tuple[float, float]], curve: Curve) -> None:
    draw.line(points, curve.ink, _FINER * (1 if curve.is_guide else 3), "curve")
    for x, y in () if curve.is_guide else points:
        draw.ellipse((x - 5 * _FINER, y - 5 * _FINER, x + 5 * _FINER, y + 5 * _FINER), curve.ink)


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that span the values, seven at most. Whole values get whole numbers."""
    low, high = min(values, default=0), max(values, default=0)
    least = (high - low) / 5 or 1
    if all(float(value).is_integer() for value in values):
        least = max(least, 1)
    unit = 10 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    first = math.floor(low / step)
    return [step * count for count in range(first, max(math.ceil(high / step), first + 1) + 1)]
