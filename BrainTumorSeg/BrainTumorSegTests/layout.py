"""The panel on a laptop: its width never changes and nothing is cut off, in the light and the dark theme."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import qt
import slicer

from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.places import Place
from BrainTumorSegLib.io.provenance import Record

from . import studies
from .case import WindowTest
from .window import Node, Widget, click, pause, run

_LONG_NAME = "A_study_whose_name_is_far_too_long_for_any_panel_and_has_not_one_space_in_it"
_PROVENANCE = "BrainTumorSeg.Provenance"


class Layout(WindowTest):
    def test_what_needs_checking_is_seen_without_scrolling(self) -> None:
        self.segment_with_findings()
        panel = self.panel
        for name, widget in {
            "the volumes": panel.result.volumes,
            "the second lesion": panel.result.lesions,
            "the warning": panel.result.warnings,
            "the candidate lesion": panel.places.table,
            "the next step": panel.next,
        }.items():
            assert widget.visible, f"The panel lacks {name}."
            assert widget.visibleRegion().boundingRect().height() == widget.height, f"One must scroll to {name}."

    def test_the_width_stays_and_nothing_is_cut_off(self) -> None:
        panel, dock = self.panel, slicer.util.findChild(slicer.util.mainWindow(), "PanelDockWidget")
        slicer.util.mainWindow().resizeDocks([dock], [1], qt.Qt.Horizontal)  # as narrow as it goes
        self.addCleanup(slicer.util.mainWindow().resizeDocks, [dock], [dock.width], qt.Qt.Horizontal)
        pause()
        width = dock.width
        assert width <= 440, width
        studies.add_scans("Earlier")
        self.segment()
        self.segment_with_findings(_LONG_NAME)
        first = panel.review.node
        self.segment()
        panel.review.selector.setCurrentNode(first)
        panel.pages.follow_up.open()
        run(panel.follow_up.follow)
        self.settle()
        run(panel.comparison.compare)
        panel.training.folder.currentPath = panel.settings.model.currentPath = str(self.folder / _LONG_NAME)
        self.addCleanup(setattr, panel.training.folder, "currentPath", "")
        slicer.util.selectModule("SampleData")
        slicer.util.selectModule("BrainTumorSeg")
        for section in panel.widget.findChildren("ctkCollapsibleButton"):
            self.addCleanup(setattr, section, "collapsed", True)
            section.collapsed = False

        self.addCleanup(_set_theme, slicer.app.style().objectName or "Slicer")
        for theme in ("Light Slicer", "Dark Slicer"):
            _set_theme(theme)
            for page in panel.pages.all:
                page.open()
                if page is panel.pages.review:
                    click(panel.corrections.paint)
                    page.scroll_to_top()
                pause()
                problems = list(_cut_off(page))
                assert not problems, f"On {page.title}, in {theme}: {problems}"
                assert dock.width == width, f"{page.title} changes the width from {width} to {dock.width}."

    def segment_with_findings(self, name: str = "A") -> None:
        """Give the generated brain's result a second lesion, a warning and a candidate lesion."""
        result, scan = self.segment_generated(name)
        truth = studies.small_study()["truth"]
        mirrored = np.argwhere(truth.array[:, :, ::-1] == 3).mean(axis=0).astype(int)
        edema = slicer.util.arrayFromSegmentBinaryLabelmap(result, "BrainTumorSeg_edema", scan).astype(np.uint8)
        edema[tuple(slice(index - 4, index + 4) for index in mirrored)] = 1
        slicer.util.updateSegmentBinaryLabelmapFromArray(edema, result, "BrainTumorSeg_edema", scan)
        nodule = np.zeros(truth.array.shape, np.uint8)
        nodule[30:34, 30:38, 50:58] = 3
        _add_findings(result, Place.of(replace(truth, array=nodule), "right"))
        self.settle()


def _add_findings(result: Node, candidate: Place) -> None:
    warning = Notice(Code.AT_SCAN_EDGE, edges="upper")
    record = Record.from_json(result.GetAttribute(_PROVENANCE))
    record = replace(record, places=(candidate,), provenance=replace(record.provenance, doubts=(warning,)))
    result.SetAttribute(_PROVENANCE, record.to_json())


def _set_theme(name: str) -> None:
    style = slicer.app.setStyle(name)
    slicer.app.setPalette(style.standardPalette())


def _cut_off(page: Any) -> Iterator[str]:
    if page.content.width > page.area.viewport().width:
        yield f"the page is {page.content.width} pixels wide, in {page.area.viewport().width}"
    for label in _shown(page, "QLabel"):
        if label.wordWrap and label.height < label.heightForWidth(label.width):
            yield f"the text {label.text[:40]!r}"
    for button in (*_shown(page, "QPushButton"), *_shown(page, "QCheckBox")):
        if button.width < button.minimumSizeHint.width():
            yield f"the button {button.text!r}"
    for table in _shown(page, "QTableWidget"):
        yield from _cut_off_in_table(table)


def _cut_off_in_table(table: Widget) -> Iterator[str]:
    header, metrics = table.horizontalHeader(), table.fontMetrics()
    if header.length() > table.viewport().width:
        yield f"the last column of {table.horizontalHeaderItem(0).text()!r}"
    for column in range(table.columnCount):
        if header.sectionSize(column) < header.sectionSizeHint(column):
            yield f"the title {table.horizontalHeaderItem(column).text()!r}"
        for row in range(table.rowCount):
            cell, text = table.visualItemRect(table.item(row, column)), table.item(row, column).text()
            needed = metrics.boundingRect(cell, qt.Qt.TextWordWrap, text)
            if needed.width() > cell.width() or needed.height() > cell.height():
                yield f"the cell {text!r}"


def _shown(page: Any, class_name: str) -> list[Widget]:
    return [widget for widget in page.content.findChildren(class_name) if widget.visible]
