"""An outline's measurements, as a table and as markups lines. The scene shows those of one outline at a time."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..worker import tasks
from ..worker.pool import Purpose
from .choices import diameter_lines, draw_lines, keep_dragged_lines, raise_to_top, remove_lines, shows_lines_of
from .job import Job
from .nodes import Node, Table, keep_table, remove_table
from .outline import Outline
from .views import align_with, jump_to_point

if TYPE_CHECKING:
    from ...measure.measurements import Lesion, Measurements

_TABLE_ROLE = "Measurements"
_COLUMNS = ("Lesion", "Location", "Size\n(mL)", "Diameters\n(mm)", "Product\n(mm²)", "Measurable")
_LEAST_DRAWN_ML = 0.1


def start_measuring(outline: Outline) -> Job:
    """The job's result is the `Measurements`."""

    def finish(found: Measurements) -> Measurements:
        keep_table(lesion_table(found), _TABLE_ROLE, f"{outline.node.GetName()} measurements")
        if keep_dragged_lines() and shows_lines_of(outline.node):
            return found  # lines that were dragged meanwhile must not jump back
        drawn = [
            each for each in found.all_lesions if each.number == 1 or each.choice or each.volume_ml >= _LEAST_DRAWN_ML
        ]
        draw_lines(outline.node, outline.reference, {name_of(lesion): lesion for lesion in drawn})
        return found

    visit = outline.visit()
    study, labels = visit.study(), visit.segmentation()
    assert labels is not None
    shown = filter(None, (study.reference_sequence, *map(study.best_for, labels.regions)))
    visit = replace(visit, scans=study.only(shown))  # the worker gets a copy of each scan
    return Job(outline.nodes, Purpose.MEASURING).start(tasks.measure, visit, then=finish)


def clear_measurements() -> None:
    """Stale numbers must not pass for those of another outline."""
    remove_lines()
    remove_table(_TABLE_ROLE)


def name_of(lesion: Lesion) -> str:
    return f"{lesion.region.capitalize()} {lesion.number}"


def site_of(lesion: Lesion) -> str:
    """Give its side and main lobe, such as "right parietal", if they are known."""
    location = lesion.location
    return " ".join([location.side, *list(location.lobes)[:1]]) if location else ""


def lesion_table(found: Measurements) -> Table:
    """A star marks what the user decided."""
    rows: list[tuple[str, ...]] = []
    for lesion in found.all_lesions:
        diameters, where = lesion.diameters, site_of(lesion)
        lengths = " x ".join(f"{length:.1f}" for length in diameters.lengths_mm) + "*" * diameters.by_user
        status = ("target" if lesion.target else "yes" if diameters.measurable else "no") + "*" * lesion.target_by_user
        rows.append(
            (name_of(lesion), where, f"{lesion.volume_ml:.2f}", lengths, f"{diameters.product_mm2:.0f}", status)
        )
    return Table(_COLUMNS, rows)


def jump_to_lesion(lesion: Lesion, reference: Node) -> None:
    """To the slice of its diameters."""
    line = lesion.diameters.longest
    align_with(reference)
    jump_to_point((np.add(line.start, line.end) / 2).tolist(), reference)


def show_diameters(shown: bool) -> None:
    for line in diameter_lines():
        if shown:
            raise_to_top(line)
        line.SetDisplayVisibility(shown)
