"""A follow-up's curves, and one slice at every visit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from ..core.labels import Region
from ..core.study import SHOWN_BY
from ..measure.change import PRODUCT_THRESHOLDS, VOLUME_THRESHOLDS, LesionTrack
from ..measure.grids import moved, points_of
from ..measure.slices import Background, View
from ..report.blocks import Figure
from ..report.measured_visit import MeasuredVisit
from ..report.panels import panel, tiled
from ..report.pictures import outlines_of, view_side_mm
from .charts import BLUE, GREY, ORANGE, Curve, line_chart
from .course import MONTH_DAYS, FollowUp
from .wording import visit_name

_CHART = (850, 400)
_ROW_PIXELS = 1700


def curves(followed: FollowUp, region: Region) -> Figure:
    """The `size_charts` side by side."""
    sheet = Image.new("RGB", (2 * _CHART[0], _CHART[1]), "white")
    for column, chart in enumerate(size_charts(followed, region)):
        sheet.paste(chart, (column * _CHART[0], 0))
    has_thresholds = followed.assessment(-1, region).nadir is not None
    return Figure(sheet, "Thresholds: growth from the nadir in orange, and shrinkage in grey." * has_thresholds)


def size_charts(followed: FollowUp, region: Region) -> Iterator[Image.Image]:
    """The volume over time, and any targets' sum of products, with the thresholds that hold for the last visit."""
    numbers = range(1, len(followed.visits) + 1)
    x = [day / MONTH_DAYS for day in followed.days] if followed.days else list(map(float, numbers))
    x_title = "Months since the first visit" if followed.days else "Visit"
    nadir = followed.assessment(-1, region).nadir
    sizes = [(f"{region.display_name.capitalize()}, mL", followed.volumes_ml(region), VOLUME_THRESHOLDS[region])]
    if any(products := followed.products_mm2(region)):
        sizes.append(("Targets' sum of products, square mm", products, PRODUCT_THRESHOLDS[region]))
    for title, values, (growth, shrinkage, *_) in sizes:
        lines = []
        for index, percent, ink in ((nadir, growth, ORANGE), (followed.baseline, shrinkage, GREY)):
            if nadir is not None and index is not None and values[index]:
                level = values[index] * (1 + percent / 100)
                lines.append(Curve((x[index], x[-1]), (level, level), ink, is_guide=True))
        yield line_chart([*lines, Curve(x, values, BLUE, list(map(str, numbers)))], title, x_title, _CHART)


def same_slice(followed: FollowUp, region: Region, track: LesionTrack | None = None) -> Figure:
    """One plane at every visit, through a lesion's middle when it was largest. By default, the largest lesion."""
    track = track or max(followed.tracks[region], key=lambda each: max(each.volumes_ml), default=None)
    chosen = int(np.argmax(track.volumes_ml)) if track else len(followed.visits) - 1
    view = _view_through(followed, track, chosen)
    columns = min(max(len(followed.visits), 3), 5)
    panels, background = [], None
    for index in sorted(range(len(followed.visits)), key=lambda index: index != chosen):
        visit, transform = followed.visits[index], followed.transform(index, chosen)
        sequence = next((each for each in (*SHOWN_BY[region], *visit.scans) if each in visit.scans), None)
        if sequence is None:
            background = Background("no scan")
        else:  # prepared scans share one scale, so one window serves all
            scan = moved(visit.scans[sequence].unpacked(), transform)
            background = replace(background or Background.of(sequence.display_name, scan, view), scan=scan)
        result = visit.result
        outlines = outlines_of(MeasuredVisit(replace(result, regions=followed.regions)), transform)
        titled = replace(view, title=f"{index + 1}: {visit_name(visit)}"[:32])
        panels.append((index, panel(background, titled, _ROW_PIXELS // columns, outlines)))
    assert background is not None
    through = f"{region.display_name.capitalize()}, lesion {track.name}" if track else "No lesion"
    caption = f"{through}: {background.title}, in the plane of {view.title} of visit {chosen + 1}."
    return Figure(tiled([image for _, image in sorted(panels)], columns), caption)


def _view_through(followed: FollowUp, track: LesionTrack | None, chosen: int) -> View:
    """In the space of the chosen visit, wide enough for the lesion at every visit."""
    visit = followed.visits[chosen]
    grid = visit.labels.tissues.unpacked()
    if track is None:
        shown = next((scan.unpacked() for scan in visit.scans.values()), grid)
        return View.axial(grid, points_of(shown, np.divide(shown.array.shape, 2)), 200)
    largest = max(track.lesions[chosen], key=lambda lesion: lesion.volume_ml).mask
    view = View.axial(grid, points_of(largest, np.median(np.argwhere(largest.array), axis=0)), 0)
    masks = (moved(each.mask, followed.transform(at, chosen)) for at, own in enumerate(track.lesions) for each in own)
    points = np.vstack([points_of(mask, np.argwhere(mask.array)[::7]) for mask in masks])
    plane = np.array([view.across, view.down])
    low, high = (ends(points @ plane.T, axis=0) for ends in (np.min, np.max))
    return view.around((low + high) / 2 @ plane, view_side_mm((high - low).max()))
