"""The table of lesions, measured again after every edit."""

from ...core.errors import InputError
from ...measure.diameters import DEFINITION
from ...measure.measurements import Measurements
from ..logic import Job
from .action import abandon, keep_polling
from .review import Review
from .widgets import add_table, add_text, as_lines, logic, show_table, show_text

_BRIEFLY = (
    "Click a row to go to its diameters: the longest line within the lesion on an axial slice, and the longest "
    "across it. Point here for the full definition."
)


class MeasurementSection:
    def __init__(self, review: Review) -> None:
        self._review = review
        self.job: Job | None = None
        self._found: Measurements | None = None
        self._is_stale = False
        self.section, rows = review.add_section("Measurements")
        self.table = add_table(rows)
        self.sums = add_text(rows)
        add_text(rows, _BRIEFLY).toolTip = f"<p>{DEFINITION}</p>"  # as rich text, it is wrapped
        self.table.connect("cellClicked(int,int)", self._jump)
        self.section.connect("contentsCollapsed(bool)", self._show_lines)
        review.on_other.append(self._forget)
        review.on_change.append(self._measure)

    def _forget(self) -> None:
        abandon(self.job)
        if self._found:
            logic.measurements.clear_measurements()
        self.job = self._found = None
        show_table(self.table, None)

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
            show_table(self.table, logic.measurements.lesion_table(found))
            show_text(self.sums, _describe(found))
            self._show_lines()
        if self._is_stale:
            self._measure()

    def _show_lines(self) -> None:
        """Only with their table: they would clutter the first look at a result."""
        logic.measurements.show_diameters(not self.section.collapsed)

    def _fail(self, error: Exception) -> None:
        self._forget()
        show_text(self.sums, f"It could not be measured. {error}")

    def _jump(self, row: int) -> None:
        if self._found:
            lesion = logic.measurements.all_lesions(self._found)[row]
            logic.measurements.jump_to_lesion(lesion, self._review.outline.reference)


def _describe(found: Measurements) -> str:
    sums = [
        f"Sum of the targets' products, {region.display_name}: {found.sum_of_products_mm2(region):.0f} mm²"
        for region in found.lesions_by_region
    ]
    return as_lines([*sums, *found.notes])
