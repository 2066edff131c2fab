"""The table of lesions, measured again after every edit, and the user's say in their lines and the targets."""

from ...core.errors import InputError
from ...core.labels import Region
from ...measure.diameters import DEFINITION
from ...measure.measurements import Lesion, Measurements
from ..logic import Job, Table
from .action import abandon, keep_polling
from .pages import Page
from .review import Review
from .tables import add_table, show_table
from .widgets import Widget, add_row, add_text, as_lines, button, enable, logic, show_text

_HOW = "Click a row to go to its lines, and drag their ends if you would measure otherwise. A star marks your choices."
_LEAST_NAMED_ML = 0.1
_MOST_NAMED = 3


class MeasurementSection:
    def __init__(self, rows: Widget, review: Review, page: Page, summary: Widget) -> None:
        """`summary` is the label on the Review page that names the separate lesions."""
        self._review, self._page, self._summary = review, page, summary
        self.job: Job | None = None
        self._found: Measurements | None = None
        self._chosen: Lesion | None = None
        self._is_stale, self._watch = False, logic.scene.Watch()
        self.table, self.details = add_table(rows), add_text(rows)
        self.target = button("Make it a target", self._toggle_target)
        self.reset = button("Drop my choices", lambda: self._choose(lines=None, target=None))
        self._buttons = add_row(rows, self.target, self.reset)
        self.sums = add_text(rows)
        add_text(rows, _HOW).toolTip = self.table.toolTip = f"<p>{DEFINITION}</p>"  # as rich text, it is wrapped
        self.table.connect("cellClicked(int,int)", self._jump)
        page.on_opened.append(self._show_lines)
        page.on_left.append(lambda: logic.measurements.show_diameters(False))
        review.on_other.append(self._forget)
        review.on_change.append(self._measure)

    def cleanup(self) -> None:
        self._watch.stop()

    def _forget(self) -> None:
        abandon(self.job)
        self.cleanup()
        if self._found:
            logic.measurements.clear_measurements()
        self.job = self._found = None
        show_table(self.table, None)
        show_text(self._summary, "")
        self._select(None)

    def _measure(self) -> None:
        self._is_stale = self.job is not None  # ending it would cost a new worker
        if self._review.labels is None:
            self._forget()
        elif self.job is None:
            show_text(self.sums, "Measuring...")
            try:
                self.job = logic.start_measure(self._review.outline)
                keep_polling(self.job, self._show)
            except (InputError, OSError) as error:
                self._fail(error)

    def _show(self, job: Job) -> None:
        self.job = None
        try:
            found = self._found = job.wait()
        except Exception as error:  # no one has clicked, so no dialog
            self._fail(error)
        else:
            show_table(self.table, _narrow(logic.measurements.lesion_table(found)))
            show_text(self._summary, _separate_lesions(found))
            show_text(self.sums, _describe(found))
            self._show_lines()
            self._watch.lines(self._review.refresh)  # the change since an earlier study depends on them too
            lesions, name_of = found.all_lesions, logic.measurements.name_of
            self._select(
                next((each for each in lesions if self._chosen and name_of(each) == name_of(self._chosen)), None)
            )
        if self._is_stale:
            self._measure()

    def _show_lines(self) -> None:
        """Only with their table: they would clutter the first look at a result."""
        logic.measurements.show_diameters(self._page.is_open)

    def _fail(self, error: Exception) -> None:
        self._forget()
        show_text(self.sums, f"It could not be measured. {error}")

    def _jump(self, row: int) -> None:
        if self._found:
            lesion = self._found.all_lesions[row]
            logic.measurements.jump_to_lesion(lesion, self._review.outline.reference)
            self._select(lesion)

    def _select(self, lesion: Lesion | None) -> None:
        self._chosen, self._buttons.visible = lesion, lesion is not None
        show_text(self.details, _locate(lesion) if lesion else "")
        if lesion and self._found:
            self.table.setCurrentCell(self._found.all_lesions.index(lesion), 0)
            self.target.text = "Make it no target" if lesion.target else "Make it a target"
            obstacle = "" if lesion.choice else "You have chosen nothing for this lesion."
            enable(self.reset, obstacle, "Leave its lines, and whether it is a target, to the program.")

    def _toggle_target(self) -> None:
        if self._chosen:
            self._choose(target=not self._chosen.target)

    def _choose(self, **decided: object) -> None:
        if self._chosen:
            logic.choose(self._review.outline, self._chosen, **decided)
            self._review.refresh()


def _narrow(table: Table) -> Table:
    """Put each lesion's location under its name."""
    return Table(table.columns[:1] + table.columns[2:], [(as_lines(row[:2]), *row[2:]) for row in table.rows])


def _separate_lesions(found: Measurements) -> str:
    lesions = [
        lesion for lesion in found.lesions_by_region.get(Region.WHOLE, ()) if lesion.volume_ml >= _LEAST_NAMED_ML
    ]
    if len(lesions) < 2:
        return ""
    named = [
        f"{logic.measurements.site_of(lesion)} {lesion.volume_ml:.1f}\N{NO-BREAK SPACE}mL".strip() for lesion in lesions
    ]
    more = "; and smaller ones" if len(named) > _MOST_NAMED else ""
    return f"{len(lesions)} separate lesions: {'; '.join(named[:_MOST_NAMED])}{more}."


def _locate(lesion: Lesion) -> str:
    name = logic.measurements.name_of(lesion)
    if (where := lesion.location) is None:
        return f"{name}:"
    parts = [
        where.description,
        f"involves the {', '.join(where.structures)}" if where.structures else "",
        "crosses the midline" if where.crosses_midline else "",
        "" if where.precentral_mm is None else f"{where.precentral_mm:.0f} mm from the precentral gyrus",
    ]
    return f"{name}, by an atlas's estimate: {'; '.join(filter(None, parts))}."


def _describe(found: Measurements) -> str:
    sums = [
        f"Sum of the targets' products, {region.display_name}: {found.sum_of_products_mm2(region):.0f} mm²"
        for region in found.lesions_by_region
    ]
    return as_lines([*sums, *found.notes])
