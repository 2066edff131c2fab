"""Square pictures of one slice, as radiologists see it: the patient's right is on the left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import map_coordinates

from ..core.volume import Volume
from ..measure.diameters import Line
from ..measure.grids import axial_slices, points_of
from ..measure.overlay import Colour

LINE_COLOUR = (0, 225, 255)

ColouredMask = tuple[Volume, Colour]
"""A boolean mask, on any grid, and its colour from 0 to 1."""

_INK = (235, 235, 235)
_GAP = 6
_FINEST_MM = 0.4


@dataclass(frozen=True, eq=False)
class View:
    """A square of `side_mm` around `centre`; `across` and `down` are unit vectors. All in RAS."""

    centre: np.ndarray
    across: np.ndarray
    down: np.ndarray
    side_mm: float
    title: str
    letters: str = "RL"

    @classmethod
    def axial(cls, grid: Volume, point: np.ndarray, side_mm: float) -> "View":
        """The grid's own slice that is nearest to a point. Slices are numbered from 1 at the bottom."""
        axis, _ = axial_slices(grid)
        count, to_index = grid.array.shape[axis], np.linalg.inv(grid.ijk_to_ras)[2::-1]
        voxel = to_index @ (*point, 1)
        index = voxel[axis] = int(np.clip(np.rint(voxel[axis]), 0, count - 1))
        normal = to_index[axis, :3] / np.linalg.norm(to_index[axis, :3])
        number, upwards = (index + 1, normal) if normal[2] > 0 else (count - index, -normal)
        across = np.cross(upwards, (0, 1, 0))
        across /= np.linalg.norm(across)
        return cls(points_of(grid, voxel), across, np.cross(upwards, across), side_mm, f"slice {number}/{count}")

    def coronal(self) -> "View":
        """Of an axial view, through its centre."""
        return replace(self, down=np.cross(self.down, self.across), title="coronal")

    def sagittal(self) -> "View":
        return replace(self.coronal(), across=self.down, title="sagittal", letters="AP")

    def around(self, point: np.ndarray, side_mm: float) -> "View":
        """Another square in the same plane."""
        plane = np.array([self.across, self.down])
        return replace(self, centre=self.centre + plane @ (point - self.centre) @ plane, side_mm=side_mm)

    def pixel_of(self, point: Sequence[float] | np.ndarray, pixels: int) -> tuple[float, float]:
        x, y = ((np.array([self.across, self.down]) @ (point - self.centre) / self.side_mm + 0.5) * pixels).tolist()
        return x - 0.5, y - 0.5

    def values(self, volume: Volume, pixels: int) -> np.ndarray:
        """A volume's values, interpolated linearly, as a square array; NaN beyond it."""
        samples = int(min(self.side_mm / max(volume.spacing.min() / 2, _FINEST_MM), pixels / 2)) + 1
        offsets = ((np.arange(samples) + 0.5) / samples - 0.5) * self.side_mm
        to_index = np.linalg.inv(volume.ijk_to_ras)[2::-1, :, None, None]
        centre, across, down = (
            np.tensordot(vector, to_index, (0, 1)) for vector in ((*self.centre, 1), (*self.across, 0), (*self.down, 0))
        )
        indices = centre + across * offsets + down * offsets[:, None]
        inside = ((indices >= -0.5) & (indices <= np.reshape(volume.array.shape, (3, 1, 1)) - 0.5)).all(axis=0)
        values = np.full(inside.shape, np.nan, np.float32)
        values[inside] = map_coordinates(volume.array, indices[:, inside], np.float32, order=1, mode="nearest")
        return values


@dataclass(frozen=True, eq=False)
class Background:
    """A scan under its title, with the values that show as black, mid-grey and white. Without a scan, all is black."""

    title: str
    scan: Volume | None = None
    window: tuple[float, float, float] = (0, 0.5, 1)

    @classmethod
    def of(cls, title: str, scan: Volume, view: View) -> "Background":
        """With a window that keeps the detail of the brightest tissue in the view, and ordinary brain in sight."""
        everywhere, near = (each[np.isfinite(each)] for each in (scan.array[::5, ::5, ::5], view.values(scan, 200)))
        if not (len(everywhere) and len(near)):
            return cls(title, scan)
        dark = float(np.percentile(everywhere, 1))
        span = max(float(np.percentile(near, 99)) - dark, 0) or 1
        tissue = np.median(everywhere[everywhere >= everywhere.mean()]) - dark
        grey = float(np.clip(1.3 * tissue, 0.3 * span, 0.85 * span))
        return cls(title, scan, (dark + 0.2 * grey, dark + grey, dark + 1.15 * span))

    def image(self, view: View, pixels: int) -> Image.Image:
        if self.scan is None:
            return Image.new("RGB", (pixels, pixels))
        grey = np.nan_to_num(np.interp(view.values(self.scan, pixels), self.window, (0, 128, 255)))
        return Image.fromarray(grey.astype(np.uint8)).resize((pixels, pixels), Image.Resampling.BICUBIC).convert("RGB")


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
    A view with its slice, sides and scale.

    Later outlines lie on top, and are filled to an opacity of `tint`. `frame` marks an enlarged part.
    """
    image = background.image(view, pixels)
    draw = ImageDraw.Draw(image)
    for mask, colour in outlines:
        if contour := _contour(view, mask, pixels, tint):
            image.paste(tuple(round(255 * part) for part in colour), mask=contour)
    for line in lines:
        draw.line([view.pixel_of(end, pixels) for end in (line.start, line.end)], LINE_COLOUR, 3)
    if frame:
        reach = frame.side_mm / 2 * (frame.across + frame.down)
        draw.rectangle([view.pixel_of(frame.centre + side, pixels) for side in (-reach, reach)], outline=_INK)
    size = max(pixels // 26, 17)

    def write(x: float, y: float, text: str, anchor: str) -> None:
        draw.text((x, y), text, _INK, _font(size), anchor, stroke_width=2, stroke_fill="black")

    write(7, 5, f"{background.title}, {view.title}" if pixels > 400 else view.title, "la")
    write(6, pixels / 2, view.letters[0], "lm")
    write(pixels - 6, pixels / 2, view.letters[1], "rm")
    scale_mm = 50 if view.side_mm > 160 else 20 if view.side_mm > 90 else 10
    right, bottom = pixels - 9, pixels - 9
    draw.rectangle((right - scale_mm / view.side_mm * pixels, bottom - 4, right, bottom), _INK, "black")
    write(right, bottom - 7, f"{scale_mm} mm", "rd")
    return image


def tiled(panels: Sequence[Image.Image], columns: int) -> Image.Image:
    """Panels of one size in rows, with white between them."""
    step, rows = panels[0].width + _GAP, -(-len(panels) // columns)
    sheet = Image.new("RGB", (columns * step - _GAP, rows * step - _GAP), "white")
    for number, each in enumerate(panels):
        sheet.paste(each, (number % columns * step, number // columns * step))
    return sheet


def _contour(view: View, mask: Volume, pixels: int, tint: float) -> Image.Image | None:
    """The opacity of a mask's edge, a quarter of a millimetre on paper, and its inside. None if the view misses it."""
    shares = (255 * np.nan_to_num(view.values(replace(mask, array=mask.array.view(np.uint8)), pixels))).astype(np.uint8)
    if not shares.any():
        return None
    inside = np.asarray(Image.fromarray(shares).resize((pixels, pixels), Image.Resampling.BILINEAR)) > 127
    edge = np.zeros_like(inside)
    for own, marked in ((inside, edge), (inside.T, edge.T)):
        changes = own[1:] != own[:-1]
        marked[1:] |= changes
        marked[:-1] |= changes
    return Image.fromarray(np.maximum(edge * np.uint8(255), inside * np.uint8(255 * tint)))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
