"""A follow-up's pictures: its curves, each lesion at every visit, and the subtraction of two visits."""

from dataclasses import replace

import numpy as np
from PIL import Image

from ...core import boxes
from ...core.criteria import Measure
from ...core.labels import Region
from ...core.sequences import MriSequence
from ...core.study import SHOWN_BY
from ...core.volume import Volume
from ...follow_up.course import MONTH_DAYS, FollowUp
from ...follow_up.size_rules import THRESHOLD_PERCENT, Response
from ...follow_up.sizes import FollowedLesion
from ...follow_up.subtraction import Candidate
from ...measure.grids import middle_of, moved, points_of
from ...measure.slices import Background, ColouredMask, View
from ...measured_visit import MeasuredVisit
from ..blocks import Figure
from ..panels import panel, tiled
from ..pictures import outlines_of, view_side_mm
from .charts import BLUE, GREY, ORANGE, Curve, line_chart
from .wording import MEASURE_NAMES, candidate_in_words, size_in_words, visit_name

_CHART = (850, 400)
_ROW_PIXELS = 1700
_HEAD_MM, _CANDIDATE_MM = 190, 80
_SUBTRACTION_WINDOW = (-3, 0, 3)  # in a prepared scan's units


def side_by_side(charts: list[Image.Image], caption: str = "") -> Figure:
    sheet = Image.new("RGB", (2 * _CHART[0], _CHART[1]), "white")
    for column, chart in enumerate(charts):
        sheet.paste(chart, (column * _CHART[0], 0))
    return Figure(sheet, caption)


def volume_charts(followed: FollowUp) -> list[Image.Image]:
    """Draw each region's whole volume over time."""
    return [
        _chart(followed, f"{region.display_name.capitalize()}, mL", followed.volumes_ml(region), [])
        for region in followed.lesion_regions
    ]


def target_charts(followed: FollowUp, region: Region) -> list[Image.Image]:
    """Draw the targets' sum by both measures, and for the deciding one the thresholds that hold at the last visit."""
    totals = [followed.target_sum(index, region) for index in range(len(followed.visits))]
    if not any(totals):
        return []

    part, charts = followed.part(-1, region), []
    for position, (measure, unit) in enumerate(zip(Measure, ("mL", "square mm"), strict=True)):
        guides = []
        if part and part.sums and measure is followed.criteria.measure:
            total, percents = part.sums[measure], THRESHOLD_PERCENT[measure]
            guides.append((total.nadir, total.from_nadir.before * (1 + percents[Response.PD] / 100), ORANGE))
            guides.append((followed.baseline, total.from_baseline.before * (1 + percents[Response.PR] / 100), GREY))
        values = [total and total[position] for total in totals]
        charts.append(_chart(followed, f"Targets' {MEASURE_NAMES[measure]}, {unit}", values, guides))
    return charts


class Slices:
    """Draws a follow-up's slices. Each visit's outlines are unpacked once, and its scans only as they are needed."""

    def __init__(self, followed: FollowUp) -> None:
        self._followed = followed
        self._outlines = [
            outlines_of(MeasuredVisit(replace(visit.result, regions=tuple(visit.measurements.volumes_ml))))
            for visit in followed.visits
        ]
        self._grids = [visit.labels.tissues.grid for visit in followed.visits]
        self._lesions: dict[FollowedLesion, Figure] = {}
        self._subtractions: dict[tuple[int, int, MriSequence], Volume | None] = {}

    def lesion(self, lesion: FollowedLesion) -> Figure:
        """Show a lesion at every visit, on the slice of its diameters there. Where it is absent, show its place."""
        if lesion not in self._lesions:
            self._lesions[lesion] = self._draw_lesion(lesion)
        return self._lesions[lesion]

    def _draw_lesion(self, lesion: FollowedLesion) -> Figure:
        followed, track = self._followed, lesion.track
        largest = int(np.argmax(track.volumes_ml))
        side_mm = view_side_mm(
            max(max(part.mask.array.shape * part.mask.spacing) for own in track.lesions for part in own)
        )
        columns = min(max(len(followed.visits), 3), 5)

        def view_at(index: int) -> View:
            source = index if track.lesions[index] else largest
            diameters, to_visit = lesion.diameters[source][0], followed.transform(source, index)
            mask = moved(max(track.lesions[source], key=lambda part: part.volume_ml).mask, to_visit)
            view = View.of_slice(self._grids[index], (to_visit @ (*diameters.middle, 1))[:3], 0, diameters.plane)
            return view.around(middle_of(mask, boxes.whole(mask.array.shape)), side_mm)

        window = self._background(largest, lesion.region, view_at(largest))
        panels, sizes = [], []
        for index, visit in enumerate(followed.visits):
            # Prepared scans share one scale, so one window serves all.
            view, background = view_at(index), replace(window, scan=self._scan(index, lesion.region), title="")
            best = lesion.diameters[index][:1]
            lines = [line for diameters in best for line in (diameters.longest, diameters.perpendicular)]
            titled = replace(view, title=f"{index + 1}: {visit_name(visit)}"[:28])
            panels.append(panel(background, titled, _ROW_PIXELS // columns, self._outlines[index], lines=lines))
            sizes.append(f"{index + 1}: {size_in_words(lesion, index) if best else 'not outlined'}, {view.title}")
        name = f"{lesion.region.display_name.capitalize()}, lesion {track.name}" + " (target)" * followed.is_target(
            lesion
        )
        return Figure(tiled(panels, columns), f"{name}, on {window.title}. Visit {'; '.join(sizes)}.")

    def subtraction(self, before: int, now: int, region: Region) -> Figure | None:
        """Show two visits and their subtraction, through the lesion whose volume has changed most."""
        followed = self._followed
        change, scan = followed.change(before, now).lesions.get(region), self._scan(now, region)
        if change is None or scan is None:
            return None
        point = middle = middle_of(scan, boxes.whole(scan.array.shape))
        if change.matches:
            match = max(change.matches, key=lambda match: abs(match.volume_ml.now - match.volume_ml.before))
            has_shrunk = match.volume_ml.before > match.volume_ml.now
            mask = moved(match.before[0].mask, followed.transform(before, now)) if has_shrunk else match.now[0].mask
            point = points_of(mask, np.median(np.argwhere(mask.array), axis=0))
        view = View.of_slice(self._grids[now], point, 0).around(middle, _HEAD_MM)
        panels = self._subtraction_panels((before, now), region, view)
        caption = (
            f"Visit {now + 1} less visit {before + 1}, on {view.title}: white has become brighter, and black darker."
        )
        return Figure(tiled(panels, 4), caption) if len(panels) > 2 else None

    def candidate(self, index: int, candidate: Candidate) -> Figure:
        """Show a candidate lesion in the middle of its slice, beside the visit before."""
        view = View.of_slice(self._grids[index], np.array(candidate.place.position), _CANDIDATE_MM)
        frame = replace(view, side_mm=2 * (6000 * candidate.place.volume_ml / np.pi) ** (1 / 3) + 6)
        panels = self._subtraction_panels((max(index - 1, 0), index), candidate.region, view, frame)
        sentence = candidate_in_words(self._followed, index, candidate)
        return Figure(tiled(panels, 4), f"Visit {index + 1}, {view.title}. {sentence}")

    def _subtraction_panels(
        self, indices: tuple[int, int], region: Region, view: View, frame: View | None = None
    ) -> list[Image.Image]:
        """Give the earlier scan, the later one, their subtraction and the later outline, as far as there are such."""
        (before, now), followed, pixels = indices, self._followed, _ROW_PIXELS // 4
        present, sequence = self._background(now, region, view), self._sequence(now, region)
        shown: list[tuple[Background, str, list[ColouredMask]]] = [(present, f"visit {now + 1}", [])]
        if sequence and before != now:
            if (before, now, sequence) not in self._subtractions:
                self._subtractions = {(before, now, sequence): followed.subtraction(before, now, sequence)}
            if difference := self._subtractions[before, now, sequence]:
                earlier = moved(followed.visits[before].scans[sequence].unpacked(), followed.transform(before, now))
                shown.insert(0, (replace(present, scan=earlier), f"visit {before + 1}", []))
                shown.append((Background(present.title, difference, _SUBTRACTION_WINDOW), "subtraction", []))
        shown.append((present, f"visit {now + 1}, outlined", self._outlines[now]))
        return [
            panel(background, replace(view, title=title), pixels, outlines, frame=frame)
            for background, title, outlines in shown
        ]

    def _sequence(self, index: int, region: Region) -> MriSequence | None:
        scans = self._followed.visits[index].scans
        return next((sequence for sequence in (*SHOWN_BY[region], *scans) if sequence in scans), None)

    def _scan(self, index: int, region: Region) -> Volume | None:
        sequence = self._sequence(index, region)
        return self._followed.visits[index].scans[sequence].unpacked() if sequence else None

    def _background(self, index: int, region: Region, view: View) -> Background:
        sequence, scan = self._sequence(index, region), self._scan(index, region)
        return Background.of(sequence.display_name, scan, view) if sequence and scan else Background("no scan")


def _chart(
    followed: FollowUp, title: str, values: list[float | None], guides: list[tuple[int, float, tuple[int, int, int]]]
) -> Image.Image:
    """
    Draw one size over the visits.

    Parameters
    ----------
    followed, title, values
        The follow-up, what the size is, and its value at each visit that has one.
    guides
        Level lines: the visit at which each starts, its height and its colour.
    """
    days = followed.days
    x = [day / MONTH_DAYS for day in days] if days else [index + 1.0 for index in range(len(values))]
    curves = [Curve((x[start], x[-1]), (level, level), ink, is_guide=True) for start, level, ink in guides if level]
    known = {index: value for index, value in enumerate(values) if value is not None}
    curves.append(Curve([x[index] for index in known], list(known.values()), BLUE, [str(index + 1) for index in known]))
    return line_chart(curves, title, "Months since the first visit" if days else "Visit", _CHART)
