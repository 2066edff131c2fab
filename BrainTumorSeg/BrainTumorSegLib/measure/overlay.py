"""A picture of a segmentation on its scans, in three planes through the tumour."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from ..core import boxes
from ..core.labels import ALL_REGIONS, TISSUE_COLOURS, Convention, Region, tissue_names
from ..core.volume import Volume
from .grids import cropped, points_of
from .slices import INK, Background, Colour, View, draw_slice, font, in_bytes

_VIEW_PIXELS = 380
_LINE_PIXELS = 34
_TEXT_PIXELS = 17
_MARGIN_MM = 10
_FILL_OPACITY = 0.3


def overlay_picture(
    scans: Mapping[str, Volume], tissues: Volume, regions: tuple[Region, ...] = ALL_REGIONS
) -> Image.Image:
    """
    Draw a segmentation on each scan, in a row of three views, and add a legend.

    The views meet in the middle of the core, or else of the tumour or the scan.

    Parameters
    ----------
    scans
        The scans, by the titles of their rows. The views show all of the head in the first.
    tissues
        `Tissue` values, on any grid of the scans' space.
    regions
        The regions that the labels tell, which decide the names in the legend.
    """
    names = tissue_names(regions)
    tumour = cropped(tissues, boxes.occupied(tissues.array, 1))
    # The output convention draws a non-enhancing core as necrosis.
    labels = Convention.BRATS_2023.from_tissues(tumour.array)
    outlines = [(replace(tumour, array=labels == tissue), TISSUE_COLOURS[tissue]) for tissue in names]
    views = _three_views(next(iter(scans.values())), tumour)

    row_pixels = _LINE_PIXELS + _VIEW_PIXELS
    picture = Image.new("RGB", (len(views) * _VIEW_PIXELS, len(scans) * row_pixels + _LINE_PIXELS))
    for row, (title, scan) in enumerate(scans.items()):
        top = row * row_pixels
        ImageDraw.Draw(picture).text((10, top + 10), title, INK, font(_TEXT_PIXELS))
        background = Background(title, scan, _window(scan, views))
        for column, view in enumerate(views):
            image = draw_slice(background, view, _VIEW_PIXELS, outlines, tint=_FILL_OPACITY)
            picture.paste(image, (column * _VIEW_PIXELS, top + _LINE_PIXELS))
    _draw_legend(picture, {name: TISSUE_COLOURS[tissue] for tissue, name in names.items()})
    return picture


def _three_views(scan: Volume, tissues: Volume) -> list[View]:
    """Give the axial, coronal and sagittal views through the tumour, each around the whole head."""
    low, high = _extent(scan)
    middle = (low + high) / 2
    side_mm = float(np.max(high - low))
    focus = _focus(tissues)
    if focus is None:
        focus = middle
    to_left, to_back = np.array([-1.0, 0, 0]), np.array([0, -1.0, 0])
    axial = View(focus, to_left, to_back, side_mm, "axial")
    return [view.around(middle, side_mm) for view in (axial, axial.coronal(), axial.sagittal())]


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


def _window(scan: Volume, views: Sequence[View]) -> tuple[float, float, float]:
    """Give the values that show as black, mid-grey and white. They span nearly all that the views hold."""
    values = np.concatenate([view.values(scan, _VIEW_PIXELS // 2).ravel() for view in views])
    values = values[np.isfinite(values)]
    if not len(values):
        return 0, 0.5, 1
    dark, bright = np.percentile(values, (0.5, 99.8)).tolist()
    span = 1.1 * (bright - dark or 1)  # the brightest tissue stays light grey, on which the colours show
    return dark, dark + span / 2, dark + span


def _draw_legend(picture: Image.Image, colours: Mapping[str, Colour]) -> None:
    """Write each name beside a square of its colour, in the picture's last line."""
    draw, typeface = ImageDraw.Draw(picture), font(_TEXT_PIXELS)
    left, middle = 10, picture.height - _LINE_PIXELS // 2
    for name, colour in colours.items():
        draw.rectangle((left, middle - 7, left + 14, middle + 7), in_bytes(colour))
        draw.text((left + 22, middle), name, INK, typeface, anchor="lm")
        left += int(draw.textlength(name, typeface)) + 50
