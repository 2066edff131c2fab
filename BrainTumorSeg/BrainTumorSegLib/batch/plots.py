"""A cohort's courses and outcomes as pictures, from the rows of its tables."""

from collections.abc import Sequence
from itertools import groupby

from PIL import Image

from ..core.criteria import Measure
from ..follow_up.course import MONTH_DAYS
from ..follow_up.size_rules import THRESHOLD_PERCENT, Response
from ..report.course.charts import BLUE, GREY, ORANGE, Curve, line_chart
from ..report.course.wording import MEASURE_NAMES
from .output_folder import Row

_SIZE = (1200, 750)
_MOST_NAMED = 15  # patients in a plot
_MOST_MARKED = 35
_HIGHEST_PERCENT = 300
_INKS = {Response.PD: ORANGE, Response.SD: GREY, Response.NE: GREY}


def spider_plot(visits: Sequence[Row], outcomes: Sequence[Row]) -> Image.Image:
    """Each patient's change in volume since the baseline: by months if all are dated, and else by visits."""
    progressed = {row["patient"] for row in outcomes if row.get("progression")}
    courses = {}
    for name, group in groupby(visits, lambda row: str(row["patient"])):
        compared = [
            row
            for row in group
            if row.get("response") == Response.BASELINE or row.get("volume_from_baseline_percent") is not None
        ]
        if len(compared) > 1:
            courses[name] = compared

    is_dated = all(rows[0]["days_from_baseline"] is not None for rows in courses.values())
    curves = []
    for name, rows in courses.items():
        x = [float(row["days_from_baseline"] or 0) / MONTH_DAYS if is_dated else at for at, row in enumerate(rows)]
        y = [min(float(row["volume_from_baseline_percent"] or 0), _HIGHEST_PERCENT) for row in rows]
        labels = [""] * (len(rows) - 1) + [name[:24]] if len(courses) <= _MOST_NAMED else []
        curves.append(Curve(x, y, ORANGE if name in progressed else BLUE, labels))
    guides = _thresholds(Measure.VOLUME, 0, max((curve.x[-1] for curve in curves), default=1))
    title = f"Change in volume, % (drawn up to {_HIGHEST_PERCENT}). Orange: patients with progression"
    return line_chart([*guides, *curves], title, f"{'Months' if is_dated else 'Visits'} since the baseline", _SIZE)


def waterfall_plot(outcomes: Sequence[Row]) -> Image.Image:
    """A bar for each patient with targets: their best change from the baseline, marked with the best response."""
    measured = [row for row in outcomes if row.get("best_change_percent") is not None]
    measured.sort(key=lambda row: -float(row["best_change_percent"] or 0))
    measure = Measure(str(measured[0]["measure"])) if measured else Measure.VOLUME

    bars = []
    for place, row in enumerate(measured, 1):
        response = Response(str(row["best_response"] or Response.NE))
        label = f"{str(row['patient'])[:12]}\n{response}" if len(measured) <= _MOST_NAMED // 2 else response
        change = min(float(row["best_change_percent"] or 0), _HIGHEST_PERCENT)
        labels = [label] * (len(measured) <= _MOST_MARKED)
        bars.append(Curve([place], [change], _INKS.get(response, BLUE), labels, is_bars=True))
    title = f"Best change in the targets' {MEASURE_NAMES[measure]}, %. Orange: PD. Blue: a confirmed response"
    x_title = f"The {len(measured)} of {len(outcomes)} patients whose targets could be compared"
    return line_chart([*bars, *_thresholds(measure, 0, len(measured) + 0.6)], title, x_title, _SIZE)


def _thresholds(measure: Measure, start: float, end: float) -> list[Curve]:
    levels = (THRESHOLD_PERCENT[measure][response] for response in (Response.PD, Response.PR))
    return [Curve((start, end), (level, level), GREY, [f"{level:+d}%"], is_guide=True) for level in levels]
