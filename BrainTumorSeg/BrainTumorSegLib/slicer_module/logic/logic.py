"""The Logic: what the Python console and the panel call."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.criteria import Criteria
from ...core.meanings import Declared, parse_declaration
from ...core.places import Place
from ...core.progress import Progress, silent
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...methods.registry import DEFAULT_METHOD, DEFAULT_TRAINING_METHOD
from . import (
    choices,
    comparison,
    corrections,
    export,
    follow_up as following,
    imported,
    marker,
    measurements,
    ownership,
    packages,
    recognition,
    scene,
    segments,
    side_by_side,
    updates,
    views,
    visits as visit_list,
)
from .follow_up import SceneFollowUp
from .inputs import given_scans
from .job import Job
from .nodes import Node
from .outline import Outline
from .record import ResultRecord, read_record
from .segmenting import Request
from .visits import SceneVisit

if TYPE_CHECKING:
    from ...measure.measurements import Lesion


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
    comparison, segments, updates, visit_list, following = comparison, segments, updates, visit_list, following
    marker, side_by_side, imported, ownership = marker, side_by_side, imported, ownership

    def start_segment(self, **arguments: Any) -> Job:
        """
        Outline the tumour, and give its node. It lies on the contrast T1, else FLAIR, else T2, else T1.

        Parameters
        ----------
        t1, t1c, t2, flair
            Scalar volume nodes, under any transforms.
        method
            By default that of the model file, or without one the default method.
        as_published
            For a paper's method: whether the paper's own features and classifier decide, rather than our hybrid of it.
            By default the model file's form, or else the hybrid.
        model
            A file written by `braintumorseg train`, in place of the shipped model.
        output
            A segmentation node, whose other segments are kept, or a labelmap volume node. By default a new
            segmentation node.
        overwrite
            Fill `output` even though it holds an edited result, or is a labelmap with other labels.
        brain_mask
            A segmentation or volume node that outlines the brain, in place of the program's own extraction.
        trust_sequences
            Take each scan for the sequence that it is given as, even if its content clearly shows another.
        post_operative
            Propose a resection cavity, as a segment of its own.
        probabilities, superpixels, prepared
            Add these as volume nodes too, if the method has them; `prepared` means the scans as the method saw them,
            and the brain mask. `record` finds them.
        """
        return Request(**arguments).start()

    def check_segment(self, **arguments: Any) -> None:
        """Raise the `InputError` that `segment` would, as far as that can be told without looking at the scans."""
        Request(**arguments).check()

    def record(self, node: Node) -> ResultRecord | None:
        """A result's method, volumes, notes, warnings (`doubts`), places and nodes. None if it holds no result."""
        return read_record(node)

    def outline(self, segmentation: Node, **scans: Node) -> Outline:
        """The segmentation with its scans. `read()` gives its labels; any call takes it in the node's place."""
        return Outline.of(segmentation, given_scans(**scans))

    def declare(self, segmentation: Node, convention: Declared) -> None:
        """
        Say what the labels of a segmentation from elsewhere mean. It is saved with the scene.

        `convention` is a name such as "brats2024", or the meanings by number or name, such as {"GTV": "whole"}.
        """
        imported.declare(segmentation, convention)

    def strokes(self, segmentation: Node, **scans: Node) -> Node:
        """The segmentation node in which to paint strokes for `refine`. It is added if there is none yet."""
        return corrections.ensure_strokes(self.outline(segmentation, **scans))

    def start_refine(self, segmentation: Node, strokes: Node | None = None, **scans: Node) -> Job:
        """
        Carry each stroke through the whole mistake that it lies in, and give the corrected segmentation node.

        A result's segmentation node is changed in place, unless it has left its scan's grid. Any other node is kept,
        and a corrected copy is made. `strokes` is by default the node from `strokes`. A labelmap will do too: 0 is
        untouched, 1 to 3 are the output labels, 4 is a resection cavity, and 255 is not tumour.
        """
        return corrections.start_update(self.outline(segmentation, **scans), strokes)

    def accept(self, segmentation: Node, place: Place) -> Node:
        """Add one of `record(segmentation).places` to the tumour, and give the changed node, as `refine` does."""
        return updates.accept_place(self.outline(segmentation), place)

    def undo_refine(self, segmentation: Node) -> None:
        """Take back the last `refine` or `accept`, also in a reopened scene. Edits by hand since then stay."""
        updates.undo(self.outline(segmentation))

    def start_measure(self, segmentation: Node, **scans: Node) -> Job:
        """The `Measurements`: volumes, locations and diameters. They also enter the scene, as a table and as lines."""
        return measurements.start_measuring(self.outline(segmentation, **scans))

    def choose(self, segmentation: Node, lesion: "Lesion", **decided: Any) -> None:
        """
        Decide about a lesion from `measure`. The choice is saved with the scene, and goes into reports as the user's.

        `target=` is True or False, and `lines=` is two `Line`s in RAS millimetres; None leaves either to the program.
        Moving the ends of the lines in the scene is the same as giving `lines`.
        """
        if unknown := set(decided) - {"target", "lines", *ALL_SEQUENCES}:
            raise TypeError(f"choose() got an unexpected keyword argument {min(unknown)!r}")
        outline = self.outline(segmentation, **{name: decided.pop(name) for name in ALL_SEQUENCES if name in decided})
        choices.choose(outline.node, outline.reference, lesion, **decided)

    def start_compare(self, segmentations: Sequence[Node], reference: Node | None = None, **scans: Node) -> Job:
        """A `Table` of each one's Dice and HD95 against the reference, or else against each other. It is a node too."""
        return comparison.start_comparing([self.outline(node, **scans) for node in segmentations], reference)

    def start_follow_up(
        self,
        segmentation: Node,
        earlier: Node,
        earlier_scan: Node | None = None,
        *,
        disease: str | None = None,
        measure: str | None = None,
        radiotherapy_end: datetime.date | str | None = None,
        same_patient: bool = False,
        **scans: Node,
    ) -> Job:
        """
        For just two outlines: give the response since the earlier as a `FollowUpResult`. Adds a table and a change map.

        Studies whose DICOM names two patients are refused, unless `same_patient` says that they are one.
        The other options are as for `follow_patient`.
        """
        previous = comparison.earlier_outline(earlier, earlier_scan)
        options = {"same_patient": same_patient, "criteria": Criteria.of(disease, measure, radiotherapy_end)}
        return comparison.start_follow_up(self.outline(segmentation, **scans), previous, **options)

    def visits(self) -> list[SceneVisit]:
        """Those in the scene, oldest first, each with its best outline and what `describe_visit` has said of it."""
        return visit_list.scene_visits()

    def describe_visit(self, visit: SceneVisit, **fields: Any) -> None:
        """Set any of a `SceneVisit`'s fields but its scans, such as `date` or `steroid_dose`. The scene keeps it."""
        replace(visit, **fields)  # which refuses other names
        visit_list.say(visit, **fields)

    def describe_patient(
        self,
        visits: Sequence[SceneVisit],
        *,
        disease: str | None = None,
        radiotherapy_end: datetime.date | str | None = None,
    ) -> None:
        """Set both for `follow_patient`. The scene keeps them with the scans of these visits."""
        criteria = Criteria.of(disease, None, radiotherapy_end)
        for visit in visits:
            visit_list.say(visit, disease=criteria.disease, radiotherapy_end=criteria.radiotherapy_end)

    def start_follow_patient(
        self,
        visits: Sequence[SceneVisit | Node] | None = None,
        *,
        disease: str | None = None,
        measure: str | None = None,
        radiotherapy_end: datetime.date | str | None = None,
        baseline: str | None = None,
        same_patient: bool = False,
        method: str | None = None,
        model: str | Path | None = None,
        as_published: bool | None = None,
        trust_sequences: bool = False,
    ) -> Job:
        """
        Give any number of visits their responses by RANO 2.0, as a `SceneFollowUp`.

        Visits without a checked outline are segmented from the sequences that all share, into nodes of their own.

        Parameters
        ----------
        visits
            `SceneVisit`s or results, ordered by date if all have one. By default `visits()`, but for those left out.
        disease, measure, radiotherapy_end
            "enhancing", "non-enhancing" or by default "mixed"; "products" or by default "volume"; and a date.
            The disease and the date of `describe_patient` come before the defaults.
        baseline
            A visit's name or date (YYYY-MM-DD). By default the first after radiotherapy, after surgery, or of all.
        same_patient
            Follow them even if their DICOM headers or their scans say that they are of two people.
        method, model, as_published, trust_sequences
            As for `segment`.
        """
        chosen, file = following.visits_to_follow(visits), Path(model).absolute() if model else None
        said = visit_list.said_of_patient(chosen)
        criteria = Criteria.of(
            disease or said.get("disease"), measure, radiotherapy_end or said.get("radiotherapy_end")
        )
        return following.start_following(
            chosen,
            method,
            file,
            trust_sequences,
            as_published=as_published,
            **vars(criteria),
            baseline=baseline,
            same_patient=same_patient,
        )

    def start_follow_up_page(
        self, followed: SceneFollowUp, path: str | Path, *, anonymous: bool = False, overwrite: bool = False
    ) -> Job:
        """Write what `follow_patient` gave as .html or .pdf, and give the path. The options are those of `report`."""
        return following.start_page(followed, Path(path), anonymous, overwrite)

    def start_report(
        self,
        segmentation: Node,
        path: str | Path,
        earlier: Node | None = None,
        earlier_scan: Node | None = None,
        *,
        disease: str | None = None,
        measure: str | None = None,
        radiotherapy_end: datetime.date | str | None = None,
        reviewer: str = "",
        anonymous: bool = False,
        same_patient: bool = False,
        overwrite: bool = False,
        **scans: Node,
    ) -> Job:
        """
        Write the report as .html or .pdf, and give its path.

        Parameters
        ----------
        earlier, earlier_scan, disease, measure, radiotherapy_end, same_patient
            As for `follow_up`, to tell the response too.
        reviewer
            The name of who checked the outline.
        anonymous
            Leave the patient's identity out.
        overwrite
            Replace a file that this program did not write, or that was edited since.
        """
        previous = earlier and comparison.earlier_outline(earlier, earlier_scan)
        criteria = Criteria.of(disease, measure, radiotherapy_end)
        options = {"reviewer": reviewer, "anonymous": anonymous, "same_patient": same_patient, "criteria": criteria}
        return export.start_report(self.outline(segmentation, **scans), Path(path), previous, overwrite, **options)

    def start_export(
        self,
        segmentation: Node,
        path: str | Path,
        labels: Declared = None,
        format: str | None = None,
        *,
        overwrite: bool = False,
        **scans: Node,
    ) -> Job:
        """
        Write the labels and the user's own segments on the scan as it was loaded, and give the path.

        Parameters
        ----------
        path
            Ends in .nii.gz, .nii, .nrrd, .mha or .seg.nrrd; or in .dcm, if the scan was loaded from DICOM.
        labels
            The convention by which an image file numbers them: by default brats2023, or with a cavity brats2024.
        format
            Which DICOM object: "seg" (the default), "rtstruct", or "sr" for the measurements as a TID 1500 report.
        overwrite
            Replace a file that this program did not write, or that was edited since.
        """
        outline = self.outline(segmentation, **scans)
        return export.start_export(outline, Path(path), parse_declaration(labels or None), format, overwrite=overwrite)

    def check_dicom_export(self, segmentation: Node, **scans: Node) -> None:
        """Raise an `InputError` if the scan has no DICOM files for a result to refer to."""
        export.series_files(self.outline(segmentation, **scans), most=1)

    def start_add_to_training_set(self, segmentation: Node, folder: str | Path, **scans: Node) -> Job:
        """Save the scans and labels as one case in the folder. Gives the case's own folder, and whether it is new."""
        return export.start_adding(self.outline(segmentation, **scans), Path(folder))

    def add_to_training_set(self, segmentation: Node, folder: str | Path, **scans: Node) -> Path:
        """Save the scans and labels as one case in the folder, and give the case's own folder."""
        return self.start_add_to_training_set(segmentation, folder, **scans).wait()[0]

    def start_train(
        self,
        folder: str | Path,
        method: str | None = None,
        start_from: str | Path | None = None,
        *,
        as_published: bool = False,
    ) -> Job:
        """
        Make a model of the folder's cases and save it there. Gives a `Trained`, with its scores on unseen cases.

        With `start_from`, which is "shipped" or a model file, that model is fine-tuned and compared with the new one,
        and the method is by default ensemble. Without, it is by default cascade, and is cross-validated.
        `as_published` trains a paper's method in its published form.
        """
        method = method or (DEFAULT_METHOD if start_from else DEFAULT_TRAINING_METHOD)
        return export.start_training(Path(folder), method, start_from, as_published)

    def load_sample(self) -> dict[MriSequence, Node]:
        """Add a generated brain with a tumour to the scene, ready for ``segment(**scans)``."""
        from .sample import add_sample

        return add_sample()

    def missing_packages(self, method: str, training: bool = False) -> list[str]:
        """Give pip's names of what Slicer lacks for a method, "pdf", "seg", "rtstruct", "sr", or all "dicom"."""
        return packages.missing_packages(method, training)

    def install_packages(self, method: str, training: bool = False) -> None:
        """Download the `missing_packages`, and replace none that is installed. torch needs the PyTorch extension."""
        packages.install_packages(method, training)

    segment, refine, measure = _waiting(start_segment), _waiting(start_refine), _waiting(start_measure)
    compare, follow_up = _waiting(start_compare), _waiting(start_follow_up)
    follow_patient, follow_up_page = _waiting(start_follow_patient), _waiting(start_follow_up_page)
    report, export, train = _waiting(start_report), _waiting(start_export), _waiting(start_train)
