"""A picture of a segmentation on its scans, in three planes through the tumour."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..core import boxes
from ..core.labels import ALL_REGIONS, TISSUE_COLOURS, Convention, Region, tissue_names
from ..core.volume import Volume
from .grids import nearest_values, points_of

_PIXEL_MM = 0.5
_MARGIN_MM = 10
_LINE_PIXELS = 34
_FILL_OPACITY = 0.3
_INK = (225, 225, 225)

Colour = tuple[float, ...]
Legend = Mapping[int, tuple[str, Colour]]
"""The name and the colour, from 0 to 1, of each value to draw."""

_PLANES = ((0, 1, "RL"), (0, 2, "RL"), (1, 2, "AP"))
"""Axial, coronal and sagittal: the RAS axes across and down, both from their high end, and the letters at the sides."""


def overlay_picture(
    scans: Mapping[str, Volume], tissues: Volume, regions: tuple[Region, ...] = ALL_REGIONS
) -> Image.Image:
    """
    Draw `Tissue` values on each scan, a row a scan under its title, with a legend.

    The views meet in the middle of the core, or else of the tumour or the scan. The volumes may lie on any grids. Views
    are radiological: the patient's right is on the left.
    """
    legend = {int(tissue): (name, TISSUE_COLOURS[tissue]) for tissue, name in tissue_names(regions).items()}
    # The output convention draws a non-enhancing core as necrosis.
    values = replace(tissues, array=Convention.BRATS_2023.from_tissues(tissues.array))
    centre = _focus(tissues)
    low, high = _extent(next(iter(scans.values())))
    centre = (low + high) / 2 if centre is None else centre
    points = [_pixel_points(across, down, low, high, centre) for across, down, _ in _PLANES]
    labels = [nearest_values(values, at) for at in points]
    row_height = max(len(at) for at in points) + _LINE_PIXELS
    picture = Image.new("RGB", (sum(at.shape[1] for at in points), len(scans) * row_height + _LINE_PIXELS))
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(17)
    for row, (title, scan) in enumerate(scans.items()):
        left, middle = 0, row * row_height + (row_height + _LINE_PIXELS) // 2
        draw.text((10, row * row_height + 10), title, _INK, font)
        for (*_, sides), grey, shown in zip(_PLANES, _greys(scan, points), labels, strict=True):
            height, width = grey.shape
            picture.paste(Image.fromarray(_painted(grey, shown, legend)), (left, middle - height // 2))
            for letter, x in zip(sides, (left + 11, left + width - 11), strict=True):
                draw.text((x, middle), letter, _INK, font, anchor="mm")
            left += width
    left, middle = 10, picture.height - _LINE_PIXELS // 2
    for name, colour in legend.values():
        draw.rectangle((left, middle - 7, left + 14, middle + 7), tuple(_in_bytes(colour).astype(int).tolist()))
        draw.text((left + 22, middle), name, _INK, font, anchor="lm")
        left += int(draw.textlength(name, font)) + 50
    return picture


def _extent(scan: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The corners in RAS of a box around all but the scan's background."""
    box = boxes.around((scan.array != scan.array.flat[0]) & np.isfinite(scan.array)) or boxes.whole(scan.array.shape)
    corners = np.reshape(np.meshgrid(*((part.start, part.stop - 1) for part in box[::-1]), 1), (4, -1))
    ras = (scan.ijk_to_ras @ corners)[:3]
    return ras.min(axis=1) - _MARGIN_MM, ras.max(axis=1) + _MARGIN_MM


def _focus(tissues: Volume) -> np.ndarray | None:
    """The voxel of the core, or failing that of the tumour, that is nearest to its middle."""
    for region in (Region.CORE, Region.WHOLE):
        if (mask := region.mask(tissues.array)).any():
            voxels = np.argwhere(mask)
            return points_of(tissues, voxels[np.square(voxels - np.median(voxels, axis=0)).sum(axis=1).argmin()])
    return None


def _pixel_points(across: int, down: int, low: np.ndarray, high: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Where each pixel of a view lies in RAS."""
    rows, columns = (np.arange(high[axis] - _PIXEL_MM / 2, low[axis], -_PIXEL_MM) for axis in (down, across))
    points = np.full((len(rows), len(columns), 3), centre, float)
    points[..., down], points[..., across] = rows[:, None], columns
    return points


def _greys(scan: Volume, points: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The views from 0 to 255, in one window."""
    views = [nearest_values(scan, at, np.nan) for at in points]
    seen = np.concatenate([view[np.isfinite(view)] for view in views])
    dark, bright = np.percentile(seen, (0.5, 99.8)) if len(seen) else (0, 1)
    return [np.nan_to_num((view - dark) / (bright - dark or 1)).clip(0, 1) * 230 for view in views]


def _painted(grey: np.ndarray, labels: np.ndarray, legend: Legend) -> np.ndarray:
    """Tint each value, and outline it in full colour."""
    beside = [np.roll(labels, step, axis) for axis in (0, 1) for step in (-1, 1)]
    opacity = np.where((labels != beside).any(axis=0), 1, _FILL_OPACITY)[..., None]
    rgb = np.repeat(grey[..., None], 3, axis=-1)
    for value, (_, colour) in legend.items():
        here = labels == value
        rgb[here] += opacity[here] * (_in_bytes(colour) - rgb[here])
    return rgb.round().astype(np.uint8)


def _in_bytes(colour: Colour) -> np.ndarray:
    return np.round(np.multiply(colour, 255))
