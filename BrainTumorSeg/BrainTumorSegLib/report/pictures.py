"""Which slices a report shows, and on which scans."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core import boxes
from ..core.labels import OUTERMOST_TISSUE, TISSUE_COLOURS, Region
from ..core.volume import Volume
from ..measure.change import Growth
from ..measure.grids import Plane, cropped, middle_of, moved, points_of, slices_of
from ..measure.measurements import Lesion
from ..measure.slices import Background, Colour, ColouredMask, View
from ..measured_visit import MeasuredVisit
from .blocks import Block, ColourKey, Figure
from .content import Report
from .panels import LINE_COLOUR, panel, tiled
from .wording import diameters_in_words, lesion_name

GROWTH_LEGEND = {
    Growth.GROWN.value: ("grown", (1.0, 0.45, 0.1)),
    Growth.KEPT.value: ("tumour at both visits", (0.8, 0.8, 0.8)),
    Growth.SHRUNK.value: ("shrunk", (0.2, 0.55, 1.0)),
}

_LARGE, _MEDIUM, _SMALL = 560, 420, 280  # pixels of a panel, with three, four and six in a row
_STRIP_SLICES = 12
_NEARLY_WIDEST = 0.6
_HEAD_MM, _LEAST_VIEW_MM, _MARGIN_MM = 210, 60, 15


def main_lesions(visit: MeasuredVisit) -> list[Lesion]:
    """Of each region, the first target, or else the largest lesion."""
    found = visit.measurements
    return [(found.targets(region) or lesions)[0] for region, lesions in found.lesions_by_region.items() if lesions]


def colour_key(visit: MeasuredVisit, *, lines: bool) -> ColourKey:
    regions = [(region.display_name, colour_of(region)) for region in visit.masks]
    added = [(segment.name, segment.colour) for segment in visit.segmentation.user_segments]
    return ColourKey([*regions, *added, *([("diameters", tuple(np.divide(LINE_COLOUR, 255)))] if lines else [])])


def lesion_figure(visit: MeasuredVisit, lesion: Lesion, *, shrinks: bool = False) -> Figure:
    """
    A slice of a lesion: the whole head, and enlarged both plain and with the outline.

    It is the slice of the diameters. Where that shows little of the mass, as on a ring, the widest comes before it.
    """
    diameters, outlines = lesion.diameters, outlines_of(visit)
    measured = _close_view(visit, lesion.mask, diameters.middle, diameters.plane)
    shown = _widest_view(visit, lesion, measured)
    background = _background(visit, lesion.region, shown)
    pixels = _LARGE if shown is measured or not visit.study else _MEDIUM
    head = shown.around(_head_centre(background.scan, shown), _HEAD_MM)
    panels = [panel(background, head, pixels, frame=shown), panel(background, shown, pixels)] if visit.study else []
    panels += [] if shown is measured else [panel(background, shown, pixels, outlines)]
    panels.append(panel(background, measured, pixels, outlines, lines=(diameters.longest, diameters.perpendicular)))
    caption = f"{lesion_name(lesion)}: {diameters_in_words(diameters)}, on {measured.title}"
    caption += "." if shown is measured else f"; the mass is widest on {shown.title}."
    return Figure(tiled(panels, max(len(panels), 3)), caption, shrinks)


def head_figure(visit: MeasuredVisit) -> Figure:
    """For a visit with scans and no lesion: three planes through the middle of the head."""
    assert visit.scan is not None
    middle = middle_of(visit.scan, boxes.whole(visit.scan.array.shape))
    view = View.of_slice(visit.tissues, middle, _HEAD_MM)
    background = _background(visit, Region.WHOLE, view)
    panels = [panel(background, each, _LARGE, outlines_of(visit)) for each in (view, view.coronal(), view.sagittal())]
    return Figure(tiled(panels, 3), "The labels hold no lesion.", shrinks=True)


def overview_figures(visit: MeasuredVisit) -> Iterator[Figure]:
    """For each region with lesions, a strip from its lowest slice to its highest, and two other planes."""
    for lesion in main_lesions(visit):
        region = lesion.region
        mask = visit.masks[Region.CORE if region is Region.ENHANCING and Region.CORE in visit.masks else region]
        box = boxes.around(mask.array)
        assert box is not None
        close = _close_view(visit, cropped(mask, box), lesion.diameters.middle)
        background, outlines = _background(visit, region, close), outlines_of(visit)
        axis, _ = slices_of(mask)
        occupied = np.flatnonzero(np.moveaxis(mask.array, axis, 0).any(axis=(1, 2)))
        # Each shown slice is the middle of an equal share of them.
        shown = np.unique(occupied[((np.arange(_STRIP_SLICES) + 0.5) * len(occupied) / _STRIP_SLICES).astype(int)])
        points = points_of(mask, np.outer(shown, np.eye(3)[axis]))
        views = [View.of_slice(visit.tissues, at, 0).around(close.centre, close.side_mm) for at in points]
        views.sort(key=lambda view: view.centre[2])
        strip = tiled([panel(background, view, _SMALL, outlines) for view in views], 6)
        yield Figure(strip, f"From the bottom to the top, on {background.title}.")
        through = replace(close, centre=middle_of(lesion.mask, boxes.whole(lesion.mask.array.shape)))
        middle = middle_of(mask, box)
        side_mm = view_side_mm(np.max(np.multiply(boxes.shape_of(box), mask.spacing)))
        planes = [view.around(middle, side_mm) for view in (through.coronal(), through.sagittal())]
        kinds = ([], outlines) if visit.study else (outlines,)
        panels = [panel(background, view, _MEDIUM, drawn) for view in planes for drawn in kinds]
        yield Figure(tiled(panels, 4), f"{lesion_name(lesion)}, in the other two planes.")


def change_figures(report: Report) -> Iterator[Block]:
    """Both visits and the growth map in one slice, through the lesion whose volume changed most."""
    assert report.follow_up is not None
    (before, now), transform = report.follow_up.compared, report.follow_up.alignment.transform
    changes = report.follow_up.change
    change = changes.lesions[changes.region]
    if not change.matches:
        return
    match = max(change.matches, key=lambda match: abs(match.volume_ml.now - match.volume_ml.before))
    is_earlier = match.volume_ml.before > match.volume_ml.now
    lesion, to_present = (match.before[0], transform) if is_earlier else (match.now[0], np.eye(4))
    view = _close_view(now, moved(lesion.mask, to_present), (to_present @ (*lesion.diameters.middle, 1))[:3])
    present, earlier = _background(now, change.region, view), _background(before, change.region, view, transform)
    growth = report.growth_map(change.region)
    growth = cropped(growth, boxes.occupied(growth.array, 1))
    parts = [(replace(growth, array=growth.array == value), colour) for value, (_, colour) in GROWTH_LEGEND.items()]
    panels = [
        panel(earlier, replace(view, title="before"), _LARGE, outlines_of(before, transform)),
        panel(present, replace(view, title=f"now, {view.title}"), _LARGE, outlines_of(now)),
        panel(present, replace(view, title="change"), _LARGE, [parts[1], parts[0], parts[2]], tint=0.3),
    ]
    yield Figure(tiled(panels, 3), f"The {change.region.display_name}, through the lesion that changed most.")
    yield ColourKey(list(GROWTH_LEGEND.values()))


def colour_of(region: Region) -> Colour:
    return TISSUE_COLOURS[OUTERMOST_TISSUE[region]]


def outlines_of(visit: MeasuredVisit, transform: np.ndarray | None = None) -> list[ColouredMask]:
    outlines = [(mask, colour_of(region)) for region, mask in visit.masks.items()]
    for segment in visit.segmentation.user_segments:
        grid = cropped(visit.tissues, segment.box)
        padded = grid.ijk_to_ras.copy()
        padded[:3, 3] = points_of(grid, np.full(3, -1))
        outlines.append((Volume(np.pad(segment.voxels, 1), padded), segment.colour))
    return [(mask if transform is None else moved(mask, transform), colour) for mask, colour in outlines]


def view_side_mm(extent_mm: float) -> float:
    return max(float(extent_mm) + 2 * _MARGIN_MM, _LEAST_VIEW_MM)


def _close_view(visit: MeasuredVisit, mask: Volume, point: np.ndarray, plane: Plane = Plane.AXIAL) -> View:
    """The slice through a point, as wide as a mask that fills its box, with a margin."""
    widths = np.delete(mask.array.shape * mask.spacing, slices_of(mask, plane)[0])
    middle = middle_of(mask, boxes.whole(mask.array.shape))
    return View.of_slice(visit.tissues, point, 0, plane).around(middle, view_side_mm(widths.max()))


def _widest_view(visit: MeasuredVisit, lesion: Lesion, measured: View) -> View:
    """The slice across which a lesion reaches farthest, or the measured one if that is nearly as wide."""
    plane = lesion.diameters.plane
    axis, _ = slices_of(lesion.mask, plane)
    slices = np.moveaxis(lesion.mask.array, axis, 0)
    areas = slices.any(axis=1).sum(axis=1) * slices.any(axis=2).sum(axis=1)
    voxel = np.linalg.solve(lesion.mask.ijk_to_ras, (*measured.centre, 1))[2 - axis]
    if areas[int(np.clip(np.rint(voxel), 0, len(areas) - 1))] >= _NEARLY_WIDEST * areas.max():
        return measured
    widest = points_of(lesion.mask, areas.argmax() * np.eye(3)[axis])
    return View.of_slice(visit.tissues, widest, 0, plane).around(measured.centre, measured.side_mm)


def _background(visit: MeasuredVisit, region: Region, view: View, transform: np.ndarray | None = None) -> Background:
    if not (shown := visit.scan_showing(region)):
        return Background("no scan")
    sequence, scan = shown
    return Background.of(sequence.display_name, scan if transform is None else moved(scan, transform), view)


def _head_centre(scan: Volume | None, view: View) -> np.ndarray:
    """The middle of the tissue in a view's plane."""
    wide = replace(view, side_mm=2 * _HEAD_MM)
    values = np.nan_to_num(wide.values(scan, 160)) if scan else np.zeros((1, 1))
    tissue = np.argwhere(values > values.mean())
    if not len(tissue):
        return view.centre
    down, across = ((np.percentile(tissue, (1, 99), axis=0).mean(axis=0) + 0.5) / len(values) - 0.5) * wide.side_mm
    return view.centre + across * view.across + down * view.down
