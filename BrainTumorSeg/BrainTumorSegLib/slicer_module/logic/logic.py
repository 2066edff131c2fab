"""What the Python console calls. The panel starts the same jobs, and does not wait for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.labels import Convention
from ...core.progress import Progress, silent
from ...core.sequences import MriSequence
from ...methods.registry import DEFAULT_METHOD, method_named
from ..worker.site_training import Trained
from . import comparing, correcting, exporting, follow_up
from .nodes import Node
from .outline import Outline
from .packages import install_packages
from .record import Record, read_record
from .scans import given_scans
from .segmenting import Request
from .strokes import add_strokes, strokes_of
from .tables import Table
from .training import start_adding, start_training

if TYPE_CHECKING:
    from ...measure.measurements import Measurements


class Logic:
    """
    A `segmentation` is a segmentation node or a labelmap volume node, and is taken as it stands after editing.

    A result knows its scans. For one from elsewhere, give them as `scans`: t1=, t1c=, t2= and flair=.
    """

    def segment(
        self,
        *,
        t1: Node | None = None,
        t1c: Node | None = None,
        t2: Node | None = None,
        flair: Node | None = None,
        method: str | None = None,
        model: str | Path | None = None,
        output: Node | None = None,
        overwrite: bool = False,
        brain_mask: Node | None = None,
        trust_sequences: bool = False,
        probabilities: bool = False,
        superpixels: bool = False,
        prepared: bool = False,
        progress: Progress = silent,
    ) -> Node:
        """
        Outline the tumour, and wait for it. The result lies on the contrast T1, else FLAIR, else T2, else T1.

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

        Returns
        -------
        The node that holds the result.

        Raises
        ------
        InputError
            If the input is refused. As after any failure, the scene is as it was.
        """
        request = Request(
            t1=t1,
            t1c=t1c,
            t2=t2,
            flair=flair,
            method=method,
            model=model,
            output=output,
            overwrite=overwrite,
            brain_mask=brain_mask,
            trust_sequences=trust_sequences,
            probabilities=probabilities,
            superpixels=superpixels,
            prepared=prepared,
        )
        return request.start().wait(progress)

    def record(self, node: Node) -> Record | None:
        """A result's method, volumes, notes, doubts, preparation and nodes. None if the node holds no result."""
        return read_record(node)

    def strokes(self, segmentation: Node, **scans: Node) -> Node:
        """The segmentation node in which to paint strokes for `refine`. It is added if there is none yet."""
        outline = _outline(segmentation, scans)
        return strokes_of(segmentation) or add_strokes(segmentation, outline.read().regions, outline.reference)

    def refine(
        self, segmentation: Node, strokes: Node | None = None, *, progress: Progress = silent, **scans: Node
    ) -> Node:
        """
        Carry each stroke through the whole mistake that it lies in, and give the corrected segmentation node.

        A result's segmentation node is changed in place, unless it has left its scan's grid. Any other node is kept,
        and a corrected copy is made.
        `strokes` is by default the node from `strokes`. A labelmap will do too: 0 is untouched, 1 to 3 are the output
        labels, and 255 is not tumour.
        """
        return correcting.start_update(_outline(segmentation, scans), strokes).wait(progress)

    def undo_refine(self, segmentation: Node) -> None:
        """Take back the last update. Edits by hand since then stay."""
        correcting.undo_update(Outline.of(segmentation))

    def measure(self, segmentation: Node, **scans: Node) -> "Measurements":
        """Volumes, sides and diameters. They are also put in the scene, as a table and as markups lines."""
        from .measuring import start_measuring

        return start_measuring(_outline(segmentation, scans)).wait()

    def compare(self, segmentations: Sequence[Node], reference: Node | None = None, **scans: Node) -> Table:
        """Dice and HD95 of each against the reference segmentation, or else against each other. Adds a table node."""
        return comparing.start_comparing([_outline(node, scans) for node in segmentations], reference).wait()

    def follow_up(
        self, segmentation: Node, earlier: Node, earlier_scan: Node | None = None, **scans: Node
    ) -> follow_up.FollowUp:
        """Align an earlier study and tell what has changed since. Adds a table node and a change map."""
        previous = follow_up.earlier_outline(earlier, earlier_scan)
        return follow_up.start_follow_up(_outline(segmentation, scans), previous).wait()

    def report(
        self,
        segmentation: Node,
        path: str | Path,
        earlier: Node | None = None,
        earlier_scan: Node | None = None,
        **scans: Node,
    ) -> None:
        """Write the HTML report."""
        previous = earlier and follow_up.earlier_outline(earlier, earlier_scan)
        exporting.start_report(_outline(segmentation, scans), Path(path), previous).wait()

    def export(
        self, segmentation: Node, path: str | Path, labels: Convention | str = Convention.BRATS_2023, **scans: Node
    ) -> None:
        """Write a .nii.gz, .nii, .nrrd, .mha or .seg.nrrd file on the scan's grid, in a label convention."""
        exporting.export_labels(_outline(segmentation, scans), Path(path), Convention(labels))

    def add_to_training_set(self, segmentation: Node, folder: str | Path, **scans: Node) -> Path:
        """Save the scans and labels as one case in the folder, and give the case's own folder."""
        return start_adding(_outline(segmentation, scans), Path(folder)).wait()[0]

    def train(self, folder: str | Path, method: str = DEFAULT_METHOD, progress: Progress = silent) -> Trained:
        """Cross-validate a method on the folder's cases, and save a model of them all there."""
        return start_training(Path(folder), method).wait(progress)

    def load_sample(self) -> dict[MriSequence, Node]:
        """Add a generated brain with a tumour to the scene, ready for ``segment(**scans)``."""
        from .sample import add_sample

        return add_sample()

    def install_packages(self, method: str, training: bool = False) -> None:
        """Download what a method needs and Slicer lacks, leaving Slicer's own packages as they are."""
        install_packages(method_named(method), training)


def _outline(segmentation: Node, scans: dict[str, Node]) -> Outline:
    return Outline.of(segmentation, given_scans(**scans))
