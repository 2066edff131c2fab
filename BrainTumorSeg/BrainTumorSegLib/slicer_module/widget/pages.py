"""The panel's pages, one for each step of the work. Each scrolls by itself, so none can change the panel's size."""

from collections.abc import Callable

import qt

from .widgets import Widget

_WIDTH_PIXELS = 360  # Slicer adds about 50
_LEAST_HEIGHT_PIXELS = 200


class Page:
    """
    Attributes
    ----------
    rows
        The layout to add widgets to.
    on_opened, on_left
        Called when the user comes to this page, and when they go to another page or module.
    """

    def __init__(self, tabs: Widget, title: str) -> None:
        self.title = title
        self.is_module_open = True
        self.on_opened: list[Callable[[], None]] = []
        self.on_left: list[Callable[[], None]] = []
        self.content, self.area, self._tabs = qt.QWidget(), qt.QScrollArea(), tabs
        outer, self.rows = qt.QVBoxLayout(self.content), qt.QVBoxLayout()
        outer.setContentsMargins(6, 6, 6, 6)
        outer.addLayout(self.rows)
        outer.addStretch(1)
        self.area.widgetResizable = True
        self.area.setFrameShape(qt.QFrame.NoFrame)
        self.area.setHorizontalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
        self.area.setWidget(self.content)
        self._index = tabs.addTab(self.area, title)

    @property
    def is_open(self) -> bool:
        return self.is_module_open and self._tabs.currentIndex == self._index

    def open(self) -> None:
        self._tabs.currentIndex = self._index

    def scroll_to_top(self) -> None:
        self.area.verticalScrollBar().value = 0


class Pages:
    def __init__(self, layout: Widget) -> None:
        self.tabs = qt.QTabWidget()
        self.tabs.minimumWidth, self.tabs.minimumHeight = _WIDTH_PIXELS, _LEAST_HEIGHT_PIXELS
        # The pages take the room that Slicer has, whatever their contents would like.
        self.tabs.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
        layout.addWidget(self.tabs, 1)
        self.all = [Page(self.tabs, title) for title in ("Segment", "Review", "Measure", "Follow up", "Send")]
        self.segment, self.review, self.measure, self.follow_up, self.send = self.all
        self.current = self.segment
        self.tabs.connect("currentChanged(int)", self._turn)

    def leave(self) -> None:
        for listener in self.current.on_left:
            listener()

    def set_module_open(self, is_open: bool) -> None:
        for page in self.all:
            page.is_module_open = is_open
        if is_open:
            self._enter()
        else:
            self.leave()

    def _enter(self) -> None:
        for listener in self.current.on_opened:
            listener()

    def _turn(self) -> None:
        self.leave()
        self.current = self.all[self.tabs.currentIndex]
        if self.current.is_open:
            self._enter()
