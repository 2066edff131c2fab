"""Drawing one slice with its outlines, as radiologists see it: the patient's right is on the left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import map_coordinates

from ..core.volume import Volume
from .grids import Plane, points_of, slices_of

Colour = tuple[float, ...]
"""Red, green and blue, from 0 to 1."""

ColouredMask = tuple[Volume, Colour]
"""A boolean mask, on any grid, and its colour."""

INK = (235, 235, 235)

_FINEST_MM = 0.4
_ORIENTATIONS = {  # in RAS: the way in which the slices count, and which way is up; and the letters at the sides
    Plane.AXIAL: ((0, 0, 1), (0, 1, 0), "RL"),
    Plane.CORONAL: ((0, -1, 0), (0, 0, 1), "RL"),
    Plane.SAGITTAL: ((1, 0, 0), (0, 0, 1), "AP"),
}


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
    def of_slice(cls, grid: Volume, point: np.ndarray, side_mm: float, plane: Plane = Plane.AXIAL) -> "View":
        """
        Give the grid's own slice that is nearest to a point. Slices count from the bottom, the front or the left.

        Parameters
        ----------
        grid, plane
            A volume, and which of its three sets of slices is meant.
        point, side_mm
            The square's middle, before it is moved into the slice, and its side.
        """
        axis, _ = slices_of(grid, plane)
        count, to_index = grid.array.shape[axis], np.linalg.inv(grid.ijk_to_ras)[2::-1]
        voxel = to_index @ (*point, 1)
        index = voxel[axis] = int(np.clip(np.rint(voxel[axis]), 0, count - 1))
        counting, up, letters = _ORIENTATIONS[plane]
        normal = to_index[axis, :3] / np.linalg.norm(to_index[axis, :3])
        number, normal = (index + 1, normal) if normal @ counting > 0 else (count - index, -normal)
        across = np.cross(normal, up)
        across /= np.linalg.norm(across)
        title = f"slice {number}/{count}" if plane is Plane.AXIAL else f"{plane} slice {number}/{count}"
        return cls(points_of(grid, voxel), across, np.cross(normal, across), side_mm, title, letters)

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


def draw_slice(
    background: Background, view: View, pixels: int, outlines: Sequence[ColouredMask] = (), *, tint: float = 0
) -> Image.Image:
    """
    Draw a view of a scan with outlines, and with the letters of the patient's sides.

    Parameters
    ----------
    background, view
        The scan, and the square of it to show.
    pixels
        The picture's side.
    outlines
        Later ones lie on top.
    tint
        The opacity with which the outlines are filled.
    """
    image = background.image(view, pixels)
    for mask, colour in outlines:
        opacity = _contour(view, mask, pixels, tint)
        if opacity:
            image.paste(in_bytes(colour), mask=opacity)
    write_text(image, (6, pixels / 2), view.letters[0], "lm")
    write_text(image, (pixels - 6, pixels / 2), view.letters[1], "rm")
    return image


def write_text(image: Image.Image, position: tuple[float, float], text: str, anchor: str) -> None:
    """
    Write light text with a dark rim on a slice, in a size that suits it.

    Parameters
    ----------
    image, text
        The picture, which is changed in place, and what to write.
    position, anchor
        A pixel's x and y, and Pillow's two letters for the point of the text that lies there.
    """
    size = max(image.width // 26, 17)
    ImageDraw.Draw(image).text(position, text, INK, font(size), anchor, stroke_width=2, stroke_fill="black")


def in_bytes(colour: Colour) -> tuple[int, ...]:
    """Give a colour from 0 to 255, as Pillow takes it."""
    return tuple(round(255 * part) for part in colour)


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _contour(view: View, mask: Volume, pixels: int, tint: float) -> Image.Image | None:
    """
    Give the opacity of a mask's edge and inside, or None if the view misses the mask.

    The edge is two pixels wide, which is a quarter of a millimetre on paper. The arguments are those of `draw_slice`.
    """
    values = view.values(replace(mask, array=mask.array.view(np.uint8)), pixels)
    shares = (255 * np.nan_to_num(values)).astype(np.uint8)
    if not shares.any():
        return None
    enlarged = Image.fromarray(shares).resize((pixels, pixels), Image.Resampling.BILINEAR)
    inside = np.asarray(enlarged) > 127
    edge = np.zeros_like(inside)
    for rows, edge_rows in ((inside, edge), (inside.T, edge.T)):
        changes = rows[1:] != rows[:-1]
        edge_rows[1:] |= changes
        edge_rows[:-1] |= changes
    return Image.fromarray(np.maximum(edge * np.uint8(255), inside * np.uint8(255 * tint)))
