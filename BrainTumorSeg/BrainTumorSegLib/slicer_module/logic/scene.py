"""What the panel needs of the scene: its choices, which are saved with it, and word of changes."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import slicer
import vtk

from .choices import diameter_lines
from .nodes import LABELMAP_CLASS, SCAN_CLASS, Node, is_by_product, module_node, set_reference
from .outline import Outline


def mrml() -> Node:
    """For Slicer's own widgets."""
    return slicer.mrmlScene


def is_busy() -> bool:
    """Whether it is being opened or closed. Nothing may enter it then, and it brings its own choices."""
    return slicer.mrmlScene.IsBatchProcessing()


def holds(node: Node | None) -> bool:
    return node is not None and node.GetScene() is not None


def name_of(node: Node) -> str:
    return node.GetName()


def recall(name: str) -> Any:
    return json.loads(module_node().GetParameter(name) or "null")


def remember(name: str, value: object) -> None:
    if not is_busy():
        module_node().SetParameter(name, json.dumps(value))


def recall_node(name: str) -> Node | None:
    return module_node().GetNodeReference(name)


def remember_node(name: str, node: Node | None) -> None:
    if not is_busy():
        set_reference(module_node(), name, node)


def editor_node() -> Node:
    """The brush's settings, apart from those of the Segment Editor module."""
    return module_node("vtkMRMLSegmentEditorNode")


class SceneListener(Protocol):
    def on_added(self, is_new_scan: bool) -> None: ...
    def on_removing(self, node: Node) -> None: ...
    def on_imported(self) -> None: ...
    def on_closing(self) -> None: ...
    def on_closed(self) -> None: ...


class Watch:
    """Calls back on changes in the scene, until `stop` or until it is given something else to watch."""

    def __init__(self) -> None:
        self._observers: list[tuple[Node, int]] = []

    def stop(self) -> None:
        while self._observers:
            subject, tag = self._observers.pop()
            subject.RemoveObserver(tag)

    def scene(self, listener: SceneListener) -> None:
        scene, with_node = slicer.mrmlScene, vtk.calldata_type(vtk.VTK_OBJECT)

        def on_added(caller: Node, event: str, node: Node) -> None:
            is_scan = node.GetClassName() == SCAN_CLASS and not is_by_product(node)
            listener.on_added(is_scan and not scene.IsImporting())

        self._start(listener.on_imported, [(scene, scene.EndImportEvent)])
        for event, callback in {
            scene.NodeAddedEvent: with_node(on_added),
            scene.NodeAboutToBeRemovedEvent: with_node(lambda caller, event, node: listener.on_removing(node)),
            scene.StartCloseEvent: lambda *_: listener.on_closing(),
            scene.EndCloseEvent: lambda *_: listener.on_closed(),
        }.items():
            self._observers.append((scene, scene.AddObserver(event, callback, 1.0)))  # before Slicer's widgets react

    def nodes(self, nodes: Iterable[Node | None], changed: Callable[[], None]) -> None:
        events = (vtk.vtkCommand.ModifiedEvent, slicer.vtkMRMLTransformableNode.TransformModifiedEvent)
        self._start(changed, [(node, event) for node in set(nodes) - {None} for event in events])

    def outline(self, outline: Outline, edited: Callable[[], None]) -> None:
        node, kinds = outline.node, slicer.vtkSegmentation
        events = [(each, each.TransformModifiedEvent) for each in (node, outline.reference)]
        if node.IsA(LABELMAP_CLASS):
            events.append((node, node.ImageDataModifiedEvent))
        else:
            edits = kinds.SourceRepresentationModified, kinds.SegmentModified, kinds.SegmentRemoved, kinds.SegmentAdded
            events += [(node.GetSegmentation(), edit) for edit in edits]
        self._start(edited, events)

    def lines(self, dragged: Callable[[], None]) -> None:
        """The diameters, once the mouse has let go of one."""
        self._start(dragged, [(line, line.PointEndInteractionEvent) for line in diameter_lines()])

    def views(self, changed: Callable[[], None]) -> None:
        """The layout, and what the slice views show."""
        classes = "vtkMRMLSliceCompositeNode", "vtkMRMLLayoutNode"
        self.nodes([node for name in classes for node in slicer.util.getNodesByClass(name)], changed)

    def _start(self, callback: Callable[[], None], events: list[tuple[Node, int]]) -> None:
        self.stop()
        self._observers = [(subject, subject.AddObserver(event, lambda *_: callback())) for subject, event in events]
