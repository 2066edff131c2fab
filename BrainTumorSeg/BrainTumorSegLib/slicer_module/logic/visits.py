"""The visits that the scene holds, and what the user has said of each. That is saved with its scans and its outline."""

import datetime
import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from ...core.criteria import read_clinical_status, read_steroid_dose
from ...core.errors import InputError
from ...core.provenance import Status
from ...core.sequences import ALL_SEQUENCES
from ...io.names import parse_name
from .choices import choices_of, has_choices
from .dicom import study_date
from .inputs import Inputs, ScanNodes, reference_of, stamps
from .nodes import OUTPUT_CLASSES, Node, file_of, module_node, set_reference
from .outline import Outline
from .recognition import candidates, of_one_visit, scene_scans, sequence_of
from .record import read_record
from .segments import has_changed

_FOLLOWED_SCAN = "BrainTumorSeg.VisitScan."
"""With a sequence, the role under which a follow-up's result knows its visit's scans, used or not."""
REVIEWED = "BrainTumorSeg.Reviewed"

_SAID = "BrainTumorSeg.Visit"
_OUTLINE_ROLE = "BrainTumorSeg.VisitOutline"


@dataclass(frozen=True)
class SceneVisit:
    """
    Attributes
    ----------
    scans
        Volume nodes by sequence: "t1", "t1c", "t2" and "flair".
    outline
        A segmentation or labelmap node on these scans. Unless it is reviewed, the visit may be segmented again.
    date
        By default the DICOM study's.
    post_operative
        Whether it is the first scan after an operation.
    reviewed
        Whether a person has checked the outline. One that was edited, or is from elsewhere, always counts as checked.
    is_left_out
        Whether the user has taken it out of the follow-up.
    steroid_dose, clinical_status
        For the overall response: mg a day, and "better", "stable" or "worse".
    """

    scans: ScanNodes
    outline: Node | None = None
    date: datetime.date | None = None
    post_operative: bool = False
    reviewed: bool = False
    is_left_out: bool = False
    steroid_dose: float | None = None
    clinical_status: str | None = None

    @property
    def reference(self) -> Node:
        return reference_of(self.scans)

    @property
    def name(self) -> str:
        """The reference scan's; with its folder's, if it says no more than the sequence."""
        name, file = self.reference.GetName(), file_of(self.reference)
        return f"{file.parent.name} {name}" if file and not parse_name(Path(file.name)).case else name

    @property
    def is_reviewed(self) -> bool:
        return self.outline is not None and (self.reviewed or is_the_users(self.outline))

    def as_outline(self) -> Outline | None:
        """A result lies on its own scans, and any other outline on the visit's."""
        if self.outline is None:
            return None
        record = read_record(self.outline)
        if not (record and record.inputs):
            return Outline.of(self.outline, self.scans)
        if not any(of_one_visit(own, scan) for own in record.inputs.scans.values() for scan in self.scans.values()):
            raise InputError(f"{self.outline.GetName()} was made from other scans than those of {self.name}.")
        return Outline.of(self.outline)

    def signature(self) -> Hashable:
        """Equal only while following it would give the same outline and sizes."""
        node = self.outline
        drawn = node and (node, node.GetTransformNodeID(), *stamps(node), choices_of(node), self.is_reviewed)
        return Inputs(self.scans).signature(), drawn, self.date, self.post_operative


def scene_visits() -> list[SceneVisit]:
    """Those of the results, and then of any other recognised scans. By date if all have one, and else as loaded."""
    found: list[tuple[ScanNodes, Node | None]] = []
    for scans, outline in _possible_visits():
        known = [scan for others, _ in found for scan in others.values()]
        if scans and not any(of_one_visit(scan, other) for scan in scans.values() for other in known):
            found.append((scans, outline))
    loaded = {scan: number for number, scan in enumerate(scene_scans())}
    visits = sorted((_as_said(*each) for each in found), key=lambda visit: loaded.get(visit.reference, 0))
    return sorted(visits, key=lambda visit: str(visit.date)) if all(visit.date for visit in visits) else visits


def say(visit: SceneVisit, **said: Any) -> None:
    """Note fields for `scene_visits` and `said_of_patient`. None gives one back to the program."""
    readers = {"steroid_dose": read_steroid_dose, "clinical_status": read_clinical_status}
    said |= {name: read(said[name]) for name, read in readers.items() if name in said}
    if "reviewed" in said and (outline := said.get("outline", visit.outline)):
        outline.SetAttribute(REVIEWED, "true" if said["reviewed"] else None)
    plain = {name: value for name, value in said.items() if name not in ("reviewed", "outline")}
    stored = json.dumps(_said(visit.scans) | plain, default=str)
    for scan in visit.scans.values():  # any of them may be removed
        scan.SetAttribute(_SAID, stored)
        if "outline" in said:
            set_reference(scan, _OUTLINE_ROLE, said["outline"])


def said_of_patient(visits: Sequence[SceneVisit]) -> dict[str, str]:
    """Give the `disease` and the `radiotherapy_end` that `say` has noted for any of these visits."""
    said = [_said(visit.scans) for visit in visits]
    return {name: own[name] for own in said for name in ("disease", "radiotherapy_end") if own.get(name)}


def supersede(visit: SceneVisit, node: Node) -> None:
    """Let a follow-up's result stand for the visit, in place of its unchecked outline."""
    for sequence in ALL_SEQUENCES:
        set_reference(node, _FOLLOWED_SCAN + sequence, visit.scans.get(sequence))
    for scan in visit.scans.values():
        if scan.GetNodeReference(_OUTLINE_ROLE) is visit.outline:
            set_reference(scan, _OUTLINE_ROLE, None)


def is_from_follow_up(node: Node) -> bool:
    return any(node.GetNodeReference(_FOLLOWED_SCAN + sequence) for sequence in ALL_SEQUENCES)


def is_the_users(outline: Node) -> bool:
    """Whether it is from elsewhere, or a result in which the user has changed, added or chosen anything."""
    record = read_record(outline)
    if record is None or has_choices(outline):
        return True
    try:
        return Outline.of(outline).read().status is not Status.AUTOMATIC
    except InputError:  # its scans have left the scene
        return has_changed(outline) or not record.provenance.is_of_a_method


def _possible_visits() -> Iterator[tuple[ScanNodes, Node | None]]:
    """The best comes first: of a visit's results, one that a person has checked, and then the newest."""
    nodes = [node for node in slicer.mrmlScene.GetNodes() if node.GetClassName() in OUTPUT_CLASSES][::-1]
    results = [(node, record.inputs.scans) for node in nodes if (record := read_record(node)) and record.inputs]
    for node, scans in sorted(results, key=lambda each: not (each[0].GetAttribute(REVIEWED) or is_the_users(each[0]))):
        unused = {each: scan for each in ALL_SEQUENCES if (scan := node.GetNodeReference(_FOLLOWED_SCAN + each))}
        yield unused | dict(scans), node
    seen: set[Node] = set()
    for anchor in scene_scans():
        if anchor not in seen and anchor.GetImageData() and sequence_of(anchor):
            fitting = candidates(anchor)
            seen.update(scan for found in fitting.values() for scan, _ in found)
            yield {sequence: found[0][0] for sequence, found in fitting.items() if len(found) == 1}, None


def _as_said(scans: ScanNodes, result: Node | None) -> SceneVisit:
    said = {name: value for name, value in _said(scans).items() if value is not None}
    chosen = [scan.GetNodeReference(_OUTLINE_ROLE) for scan in scans.values()]
    if module_node().GetNodeReference("EarlierScan") in scans.values():  # as older scenes name an earlier visit
        chosen.append(module_node().GetNodeReference("Earlier"))
    outline = next(filter(None, chosen), result)
    record = outline and read_record(outline)
    return SceneVisit(
        scans,
        outline,
        datetime.date.fromisoformat(said["date"]) if "date" in said else study_date(reference_of(scans)),
        said.get("post_operative", bool(record and record.inputs and record.inputs.post_operative)),
        bool(outline and outline.GetAttribute(REVIEWED)),
        said.get("is_left_out", False),
        said.get("steroid_dose"),
        said.get("clinical_status"),
    )


def _said(scans: ScanNodes) -> dict[str, Any]:
    return json.loads(next(filter(None, (scan.GetAttribute(_SAID) for scan in scans.values())), "{}"))
