"""The Logic: what the Python console and the panel call."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from ...core.labels import Convention
from ...core.progress import Progress, silent
from ...core.sequences import MriSequence
from ...methods.registry import DEFAULT_METHOD, method_named
from . import comparison, corrections, export, job, measurements, recognition, scene, segments, views
from .inputs import given_scans
from .job import Job
from .nodes import Node
from .outline import Outline
from .record import ResultRecord, read_record
from .segmenting import Request


def _waiting(start: Callable[..., Job]) -> Callable[..., Any]:
    @wraps(start)
    def call(*arguments: Any, progress: Progress = silent, **options: Any) -> Any:
        return start(*arguments, **options).wait(progress)

    return call


class Logic:
    """
    A `segmentation` is a segmentation node or a labelmap volume node, and is taken as it stands after editing.

    A result knows its scans. For one from elsewhere, give them as `scans`: t1=, t1c=, t2= and flair=.

    Each `start_NAME` gives a `Job` at once. `NAME` waits and gives the job's result; it also takes
    `progress(stage, fraction)`. Refused input raises `InputError`, and after any failure the scene is as it was.
    """

    # The parts with which the panel keeps in step with the scene and the views.
    scene, views, recognition, corrections, measurements = scene, views, recognition, corrections, measurements
    comparison, segments = comparison, segments

    def start_segment(self, **arguments: Any) -> Job:
        """
        Outline the tumour, and give its node. It lies on the contrast T1, else FLAIR, else T2, else T1.

        Parameters
        ----------
        t1, t1c, t2, flair
            Scalar volume nodes, under any transforms.
        method
            By default that of the model file, or without one the default method.
        model
            A file written by `braintumorseg train`, in place of the shipped model.
        output
            A segmentation node, whose other segments are kept, or a labelmap volume node. By default a new
            segmentation node.
        overwrite
            Fill `output` even though it holds an earlier result that has been edited.
        brain_mask
            A segmentation or volume node that outlines the brain, in place of the program's own extraction.
        trust_sequences
            Take each scan for the sequence that it is given as, even if its content clearly shows another.
        probabilities, superpixels, prepared
            Add these as volume nodes too, if the method has them; `prepared` means the scans as the method saw them,
            and the brain mask. `record` finds them.
        """
        return Request(**arguments).start()

    def check_segment(self, **arguments: Any) -> None:
        """Raise the `InputError` that `segment` would, as far as that can be told without looking at the scans."""
        Request(**arguments).check()

    def record(self, node: Node) -> ResultRecord | None:
        """A result's method, volumes, notes, warnings (`doubts`), preparation and nodes. None if it holds no result."""
        return read_record(node)

    def outline(self, segmentation: Node, **scans: Node) -> Outline:
        """The segmentation with its scans. `read()` gives its labels; any call takes it in the node's place."""
        return Outline.of(segmentation, given_scans(**scans))

    def strokes(self, segmentation: Node, **scans: Node) -> Node:
        """The segmentation node in which to paint strokes for `refine`. It is added if there is none yet."""
        return corrections.ensure_strokes(self.outline(segmentation, **scans))

    def start_refine(self, segmentation: Node, strokes: Node | None = None, **scans: Node) -> Job:
        """
        Carry each stroke through the whole mistake that it lies in, and give the corrected segmentation node.

        A result's segmentation node is changed in place, unless it has left its scan's grid. Any other node is kept,
        and a corrected copy is made. `strokes` is by default the node from `strokes`. A labelmap will do too: 0 is
        untouched, 1 to 3 are the output labels, and 255 is not tumour.
        """
        return corrections.start_update(self.outline(segmentation, **scans), strokes)

    def undo_refine(self, segmentation: Node) -> None:
        """Take back the last update. Edits by hand since then stay."""
        corrections.undo_update(self.outline(segmentation))

    def start_measure(self, segmentation: Node, **scans: Node) -> Job:
        """The `Measurements`: volumes, sides and diameters. They also enter the scene, as a table and as lines."""
        return measurements.start_measuring(self.outline(segmentation, **scans))

    def start_compare(self, segmentations: Sequence[Node], reference: Node | None = None, **scans: Node) -> Job:
        """A `Table` of each one's Dice and HD95 against the reference, or else against each other. It is a node too."""
        return comparison.start_comparing([self.outline(node, **scans) for node in segmentations], reference)

    def start_follow_up(
        self, segmentation: Node, earlier: Node, earlier_scan: Node | None = None, **scans: Node
    ) -> Job:
        """Register an earlier study, and give the change as a `FollowUpResult`. Adds a table node and a change map."""
        previous = comparison.earlier_outline(earlier, earlier_scan)
        return comparison.start_follow_up(self.outline(segmentation, **scans), previous)

    def start_report(
        self,
        segmentation: Node,
        path: str | Path,
        earlier: Node | None = None,
        earlier_scan: Node | None = None,
        **scans: Node,
    ) -> Job:
        """Write the HTML report, and give its path."""
        previous = earlier and comparison.earlier_outline(earlier, earlier_scan)
        return export.start_report(self.outline(segmentation, **scans), Path(path), previous)

    def export(
        self, segmentation: Node, path: str | Path, labels: Convention | str = Convention.BRATS_2023, **scans: Node
    ) -> None:
        """Write a .nii.gz, .nii, .nrrd, .mha or .seg.nrrd file on the scan's grid, in a label convention."""
        export.export_labels(self.outline(segmentation, **scans), Path(path), Convention(labels))

    def start_add_to_training_set(self, segmentation: Node, folder: str | Path, **scans: Node) -> Job:
        """Save the scans and labels as one case in the folder. Gives the case's own folder, and whether it is new."""
        return export.start_adding(self.outline(segmentation, **scans), Path(folder))

    def add_to_training_set(self, segmentation: Node, folder: str | Path, **scans: Node) -> Path:
        """Save the scans and labels as one case in the folder, and give the case's own folder."""
        return self.start_add_to_training_set(segmentation, folder, **scans).wait()[0]

    def start_train(self, folder: str | Path, method: str = DEFAULT_METHOD) -> Job:
        """Cross-validate a method on the folder's cases, and save a model of them all there. Gives a `Trained`."""
        return export.start_training(Path(folder), method)

    def load_sample(self) -> dict[MriSequence, Node]:
        """Add a generated brain with a tumour to the scene, ready for ``segment(**scans)``."""
        from .sample import add_sample

        return add_sample()

    def missing_packages(self, method: str, training: bool = False) -> list[str]:
        """What a method needs and Slicer lacks, as pip names it."""
        return job.missing_packages(method_named(method), training)

    def install_packages(self, method: str, training: bool = False) -> None:
        """Download what a method needs and Slicer lacks, leaving Slicer's own packages as they are."""
        job.install_packages(method_named(method), training)

    segment, refine, measure = _waiting(start_segment), _waiting(start_refine), _waiting(start_measure)
    compare, follow_up = _waiting(start_compare), _waiting(start_follow_up)
    report, train = _waiting(start_report), _waiting(start_train)
