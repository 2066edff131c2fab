"""Which volumes in the scene are the scans of one visit, and which sequence each is."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import slicer

from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...io.names import ImageName
from ...io.recognition import Fields, Guess, parse_scan_names, recognise
from .dicom import dicom_files
from .nodes import SCAN_CLASS, Node, file_of, is_by_product

if TYPE_CHECKING:
    from ...io.dicom.series import Series

_SLICER_SAMPLES = {"MRBrainTumor1": Guess(MriSequence.T1C, "as Slicer's sample")}


def scene_scans() -> list[Node]:
    """In the order in which they were loaded."""
    volumes = slicer.util.getNodesByClass(SCAN_CLASS)
    return [node for node in volumes if node.GetClassName() == SCAN_CLASS and not is_by_product(node)]


def newest_recognised() -> Node | None:
    return next((node for node in reversed(scene_scans()) if sequence_of(node)), None)


def sequence_of(scan: Node) -> MriSequence | None:
    """Tell which sequence a scan is. Its neighbours may show that a word such as "post" names their visit."""
    guess = _guesses([scan])[0]
    if guess.sequence is MriSequence.T1C and not any(_fields(scan).values()):
        neighbours = _neighbours(scan)
        guess = _guesses(neighbours)[neighbours.index(scan)]
    return guess.sequence


def candidates(anchor: Node | None) -> dict[MriSequence, list[tuple[Node, str]]]:
    """Each sequence's best scans of the anchor's visit, with the reason for each. Only a lone one is a choice."""
    nodes = [node for node in scene_scans() if anchor and of_one_visit(node, anchor)]
    guessed = list(zip(nodes, _guesses(nodes), strict=True))
    found = {}
    for sequence in ALL_SEQUENCES:
        fitting = [(node, guess) for node, guess in guessed if guess.sequence is sequence]
        best = [(node, guess) for node, guess in fitting if not guess.is_second_choice] or fitting
        found[sequence] = [(node, guess.reason) for node, guess in best]
    return found


def of_one_visit(first: Node, second: Node) -> bool:
    """Scans of one DICOM study; or else files of one folder whose names differ only in the sequence."""
    if first is second:
        return True
    studies = _dicom_study(first), _dicom_study(second)
    if all(studies) and not (_study(first) and _study(second)):  # Add Data lists DICOM files under no study
        return studies[0] == studies[1]
    if _place(first) != _place(second):
        return False
    if _study(first):
        return True
    one, other = _parsed_name(first), _parsed_name(second)
    if one.sequence and other.sequence:
        return one.case == other.case
    named, unnamed = (one, other) if one.sequence else (other, one)
    if not (named.sequence and unnamed.case.startswith(named.case)):
        return False
    return not (named.case and unnamed.case.removeprefix(named.case)[:1].isalnum())  # P10 is not P1


def share_a_visit(scans: Iterable[Node], others: Iterable[Node]) -> bool:
    return any(of_one_visit(scan, other) for scan, other in product(scans, others))


def are_of_two_visits(scans: Iterable[Node]) -> bool:
    known = _of_known_visit(scans)
    return not all(of_one_visit(known[0], scan) for scan in known)


def is_of_another_visit(scan: Node, others: Iterable[Node]) -> bool:
    """Tell whether the scan is known not to belong with the others."""
    known = _of_known_visit(others)
    return bool(known and _of_known_visit([scan])) and not share_a_visit([scan], known)


def _of_known_visit(scans: Iterable[Node]) -> list[Node]:
    """Those whose study or name says anything of it."""
    return [scan for scan in scans if _study(scan) or _dicom_study(scan) or sequence_of(scan)]


def _parsed_name(scan: Node) -> ImageName:
    name = _parsed_names((scan.GetName(),))[0]
    if name.sequence is not MriSequence.T1C:  # no other reading depends on the neighbours
        return name
    neighbours = _neighbours(scan)
    return _parsed_names(tuple(node.GetName() for node in neighbours))[neighbours.index(scan)]


@lru_cache(maxsize=256)
def _parsed_names(names: tuple[str, ...]) -> list[ImageName]:
    return parse_scan_names(names)


def _neighbours(scan: Node) -> list[Node]:
    """List the scans that came from the same folder as this one, which is among them."""
    place = _place(scan)
    neighbours = [node for node in scene_scans() if _place(node) == place]
    return neighbours if scan in neighbours else [*neighbours, scan]


def _guesses(scans: Sequence[Node]) -> list[Guess]:
    guesses = recognise([(scan.GetName(), _fields(scan)) for scan in scans])
    return [_SLICER_SAMPLES.get(scan.GetName(), guess) for scan, guess in zip(scans, guesses, strict=True)]


def _fields(scan: Node) -> Fields:
    if (series := _series(scan)) and series.fields:
        return series.fields
    # A scene from another computer has only what the subject hierarchy kept.
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(scan)
    return {key: hierarchy.GetItemAttribute(item, f"DICOM.{key}") for key in ("SeriesDescription", "Modality") if item}


def _series(scan: Node) -> "Series | None":
    """Read the header of its first DICOM file. The database's values lack the nested tags of enhanced MR."""
    files = dicom_files(scan, most=1)
    return _series_in(files[0], files[0].stat().st_mtime_ns) if files else None


@lru_cache(maxsize=256)
def _series_in(file: Path, changed: int) -> "Series | None":
    from ...io.dicom.headers import series_in

    return series_in(file)


def _dicom_study(scan: Node) -> Hashable:
    """Give what the series of one study share in their headers, or None if they name no study."""
    series = _series(scan)
    return (series.patient, series.date, series.study) if series and series.study else None


def _study(scan: Node) -> int:
    """Its item in the subject hierarchy, or 0."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(scan)
    return item and hierarchy.GetItemAncestorAtLevel(item, "Study")


def _place(scan: Node) -> Hashable:
    hierarchy, file = slicer.mrmlScene.GetSubjectHierarchyNode(), file_of(scan)
    item = hierarchy.GetItemByDataNode(scan)
    return _study(scan) or (item and hierarchy.GetItemParent(item), file and file.parent)
