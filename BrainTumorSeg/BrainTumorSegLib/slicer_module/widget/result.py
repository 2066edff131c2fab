"""What the panel shows first of a result: its volumes and doubts, and the ways to look at it."""

import slicer

from ...core.labels import Region
from ..logic.geometry import world_of
from ..logic.nodes import SEGMENTATION_CLASS, Node
from ..logic.record import Record, read_record
from ..logic.segments import has_surface
from ..logic.views import jump_to, show_surface
from .review import Review
from .widgets import add_row, add_text, as_lines, button, enable, show_text
from .wording import describe_doubts, describe_volumes

_ALL_THE_USERS = "The model found no tumour; this outline comes from your edits."
_NO_DOUBTFUL = "The model has marked no place in this segmentation as doubtful."


class ResultSummary:
    def __init__(self, review: Review) -> None:
        self._review, self._visited = review, 0
        self.volumes = add_text(review.rows)
        self.volumes.styleSheet = "font-weight: bold"
        self.notes = add_text(review.rows)
        self.doubts = add_text(review.rows, warning=True)
        self.surface, self.edit, self.next_doubt = button("Show 3D"), button("Edit"), button("Next doubtful region")
        self._buttons = add_row(review.rows, self.surface, self.edit, self.next_doubt)
        self.place = add_text(review.rows)
        self.surface.connect("clicked()", self._toggle_surface)
        self.edit.connect("clicked()", self._edit)
        self.next_doubt.connect("clicked()", self._next_doubt)
        review.on_other.append(self._start_over)
        review.on_change.append(self._refresh)

    @property
    def _record(self) -> Record | None:
        return self._review.node and read_record(self._review.node)

    def _start_over(self) -> None:
        self._visited = 0
        show_text(self.place, "")

    def _refresh(self) -> None:
        labels, record = self._review.labels, self._record
        show_text(self.volumes, describe_volumes(labels.volumes_ml) if labels else "")
        notes = [*(labels.notes if labels else ()), *(record.notes if record else ())]
        if labels and record and labels.volumes_ml[Region.WHOLE] and not record.volumes_ml[Region.WHOLE]:
            from ...pipeline import NO_TUMOUR

            notes = [_ALL_THE_USERS if note == NO_TUMOUR else note for note in notes]
        if labels and not (record and record.inputs):
            notes.append(f"It is taken to outline {self._review.outline.reference.GetName()}, as chosen under Scans.")
        show_text(self.notes, self._review.problem or as_lines(notes))
        show_text(self.doubts, describe_doubts(record))
        self._buttons.visible = labels is not None
        self.surface.text = "Hide 3D" if labels and has_surface(self._review.node) else "Show 3D"
        has_places = record and record.inputs and record.doubtful
        enable(self.next_doubt, "" if has_places else _NO_DOUBTFUL, "Go to where the model was least sure.")

    def _toggle_surface(self) -> None:
        with slicer.util.tryWithErrorDisplay("The surface could not be made.", waitCursor=True):
            node = self._as_segmentation()
            show_surface(node, not has_surface(node))
        self._refresh()

    def _edit(self) -> None:
        with slicer.util.tryWithErrorDisplay("Segment Editor could not be opened."):
            node = self._as_segmentation()
            slicer.util.selectModule("SegmentEditor")
            editor = slicer.util.getModuleWidget("SegmentEditor").editor
            editor.setSegmentationNode(node)
            editor.setSourceVolumeNode(self._review.outline.reference)

    def _as_segmentation(self) -> Node:
        """A labelmap has neither a surface nor an editor, so the review goes on with a copy."""
        outline = self._review.outline
        if not outline.node.IsA(SEGMENTATION_CLASS):
            self._review.present(outline.as_result().node)
        return self._review.node

    def _next_doubt(self) -> None:
        record = self._record
        if not (record and record.inputs and record.doubtful):  # its scan has just been removed
            return
        number = self._visited % len(record.doubtful)
        place, self._visited = record.doubtful[number], number + 1
        jump_to(world_of(place.voxel, record.inputs.reference))
        show_text(self.place, f"Region {number + 1} of {len(record.doubtful)}: is this {place.region.display_name}?")
