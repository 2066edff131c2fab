"""Reading labels and strokes: from images in whichever convention, from named segments, and from DICOM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, CAVITY_LABEL, FIRST_USER_VALUE, NOT_TUMOUR, OUTERMOST_TISSUE, Convention, Region
from ..core.segmentation import CAVITY, Segmentation, UserSegment
from ..core.sequences import REFERENCE_ORDER
from ..core.volume import Volume
from .cases import CaseFiles, read_study
from .folders import is_dicom
from .images import only_frame, read_frames, with_forms_of
from .label_conventions import (
    BY_SHAPE,
    NOTES_FIELD,
    OUR_NOTES,
    convention_of_a_four,
    has_a_challenges_name,
    infer_convention,
    own_convention,
    regions_after_editing,
)
from .provenance import IMPORTED, Provenance, read_provenance
from .segments import (
    NUMBERED_NAME,
    Meanings,
    may_be_tumour,
    meaning_of,
    named_labels,
    not_understood,
    painted,
    stored_meanings,
    stored_segments,
)

_ROUNDING = 0.01  # scaled integers come back from a file slightly off
_BY_REGION = "--region"


@dataclass(frozen=True)
class LabelFile:
    """
    Attributes
    ----------
    tissues
        The labels as `Tissue` values.
    convention, evidence
        How they were read, and what showed that. Named segments count as BraTS 2023, whatever their numbers.
    regions
        The regions that the file can tell.
    provenance
        The record beside the file or within it, if there is one.
    patient, date
        Whose scans DICOM labels were drawn on, and the day of that study.
    """

    tissues: Volume
    convention: Convention
    evidence: str
    regions: tuple[Region, ...] = ALL_REGIONS
    user_segments: tuple[UserSegment, ...] = ()
    provenance: Provenance | None = None
    patient: str = ""
    date: str = ""

    @property
    def result(self) -> Segmentation:
        """The labels, and as much of their making as is known."""
        result = Segmentation(self.tissues, self.regions, IMPORTED, user_segments=self.user_segments)
        return self.provenance.restored_to(result) if self.provenance else result

    @property
    def reading(self) -> str:
        """What follows "read as"."""
        if self.evidence == _BY_REGION:
            return f"a mask of the {self.regions[0].display_name}"
        untold = " or ".join(region.display_name for region in Region if region not in self.regions)
        return f"{self.convention}, by {self.evidence}" + (f"; it does not tell {untold}" if untold else "")


def read_labels(path: str | Path, case: CaseFiles | None = None) -> Segmentation:
    """
    Labels from an image file, a DICOM Segmentation or an RT Structure Set, with the user's segments.

    `case`, from `find_case`, holds the scans that they were drawn on. Only another program's structure set needs it.
    """
    return read_labels_of(Path(path), case).result


def read_labels_of(
    path: Path, case: CaseFiles | None, convention: Convention | str | None = None, region: Region | None = None
) -> LabelFile:
    """
    `read_label_file` for labels that were drawn on a case's scans. Refuses DICOM labels of another study.

    Labels on the grid of a NIfTI scan get its qform and sform, which other formats and most editors drop.
    """
    if case is None:
        return read_label_file(path, convention, region)
    if not is_dicom(path):
        file = read_label_file(path, convention, region)
        placed = (with_forms_of(file.tissues, case.scans.get(sequence)) for sequence in REFERENCE_ORDER)
        fitting = (each for each in placed if each is not file.tissues and each.has_own_forms)
        return replace(file, tissues=next(fitting, file.tissues))
    scans = {} if case.series.keys() == case.scans.keys() else dict(read_study(case).scans)
    scans |= {sequence: series.grid() for sequence, series in case.series.items()}
    file = read_label_file(path, convention, region, scans=[scans[each] for each in REFERENCE_ORDER if each in scans])
    for series in case.series.values():
        if file.patient and series.patient and file.patient != series.patient:
            raise InputError(f"{path} is of another patient than the {series}.")
        if file.date and series.date and file.date != re.sub(r"\D", "", series.date):
            raise InputError(f"{path} belongs to a study of another day than the {series}.")
    from .dicom.frame_of_reference import check_frame_of_reference  # pydicom is slow to import
    from .dicom.headers import quietly, read_header

    with quietly():
        check_frame_of_reference(read_header(path), path, case.series.values())
    return file


def read_label_file(
    path: Path,
    convention: Convention | str | None = None,
    region: Region | None = None,
    *,
    any_value: bool = True,
    scans: Sequence[Volume] = (),
) -> LabelFile:
    """
    Read labels in whichever convention.

    Parameters
    ----------
    convention
        Unless it is given, it comes from the header, else the values, the layout and the shape.
    region
        What the file outlines if it is a mask: it holds one value beside 0, or none, and is not one of our results.
    any_value
        If not, a file whose one value is 2, 3 or 4 holds that label, and is no mask. So does one that has a convention
        by the option or by its name.
    scans
        The grids on which another program's DICOM labels may lie.
    """
    if is_dicom(path):
        return _read_dicom(path, region, scans)
    layers, header = read_frames(path)
    record, notes = read_provenance(path), OUR_NOTES.match(header.get(NOTES_FIELD, ""))
    segments, meanings = stored_segments(layers, header), stored_meanings(header)
    by_names = not notes and segments and (convention is None or len(layers) > 1)
    if by_names and meanings:
        return _by_names(layers[0], segments, meanings, record, region)
    any_value = any_value and convention is None and not has_a_challenges_name(path)
    if region and not notes and len(layers) == 1 and (mask := _as_mask(layers[0], Region(region), any_value)):
        return replace(mask, provenance=record)
    if by_names:
        _check_numbered(segments, path)
    if notes and meanings:
        volume, own = layers[0], tuple(each for each, meaning in zip(segments, meanings, strict=True) if not meaning)
    else:
        volume, own = only_frame(layers, path), ()
    box = boxes.occupied(volume.array)
    labels = _whole_numbers(volume.array[box], path, 255 if notes or record else FIRST_USER_VALUE - 1)
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist())
    if added := sorted(value for value in values if value >= FIRST_USER_VALUE):
        names = dict(enumerate(record.user_segments if record else (), FIRST_USER_VALUE))
        own += tuple(UserSegment.of(names.get(each, f"label {each}"), np.rint(volume.array) == each) for each in added)
        labels, values = labels * (labels < FIRST_USER_VALUE), values.difference(added)
    if convention is not None:
        convention, evidence = Convention(convention), "the option"
        if convention is Convention.BRATS_2023 and notes and notes[1] == Convention.BRATS_2024:
            convention, evidence = Convention.BRATS_2024, "its header"  # the same numbers, and a cavity
    elif notes:
        convention, evidence = own_convention(Convention(notes[1]), replace(volume, array=labels), values, record)
    elif record and (recorded := convention_of_a_four(record, values)):
        convention, evidence = recorded, "its provenance"
    else:
        convention, evidence = infer_convention(path, labels, values)
    if convention is Convention.BRATS_2024 and CAVITY_LABEL in values and not any(each.is_cavity for each in own):
        own = (UserSegment.of(CAVITY, np.rint(volume.array) == CAVITY_LABEL), *own)
    if foreign := values - convention.all_values:
        raise InputError(f"{path} is {convention} by {evidence}, but holds {min(foreign)}, which that does not use.")
    tissues = np.zeros(volume.array.shape, np.uint8)
    tissues[box] = convention.to_tissues(labels)
    if values - {0} == {1} and evidence == BY_SHAPE:
        evidence, regions = "its one label, which is taken for the whole tumour", ALL_REGIONS[:1]
    elif notes:
        regions = regions_after_editing(notes[2].split(","), tissues[box])
    else:  # many editors drop the header's notes
        regions = regions_after_editing(record.regions, tissues[box]) if record else ALL_REGIONS
    return LabelFile(replace(volume, array=tissues), convention, evidence, regions, own, record)


def _read_dicom(path: Path, region: Region | None, scans: Sequence[Volume]) -> LabelFile:
    from .dicom.label_objects import read_label_object  # pydicom is slow to import

    found = read_label_object(path, scans)
    names = [segment.name for segment in found.segments]
    meanings = found.meanings or (["whole"] if len(names) == 1 and may_be_tumour(names[0]) else None)
    if not meanings:
        raise not_understood(names, path) if names else InputError(f"{path} holds no segment.")
    for index, problem in found.problems.items():
        if meanings[index] is not None or found.segments[index].is_cavity:  # a cavity is taken out of the tumour
            raise InputError(problem)
    file = _by_names(found.grid, found.segments, meanings, found.provenance, region)
    return replace(file, patient=found.patient, date=found.date)


def _by_names(
    grid: Volume, segments: Sequence[UserSegment], meanings: Meanings, record: Provenance | None, region: Region | None
) -> LabelFile:
    """`region` says what someone else's lone "tumour" is."""
    tissues, regions, own = named_labels(segments, meanings, grid.array.shape)
    if record:  # a model may tell fewer regions than its segments' names do
        regions = tuple(each for each in regions_after_editing(record.regions, tissues) if each in regions) or regions
    fits = region and (regions == ALL_REGIONS[:1] or tissues.max() == OUTERMOST_TISSUE[region])
    if region and fits and not record and (mask := _as_mask(replace(grid, array=tissues), Region(region), True)):
        return replace(mask, user_segments=own)
    return LabelFile(replace(grid, array=tissues), Convention.BRATS_2023, "its segments' names", regions, own, record)


def _check_numbered(segments: Sequence[UserSegment], path: Path) -> None:
    """Slicer numbers segments in the order of their making, so the numbers of named ones mean nothing."""
    names = [segment.name for segment in segments]
    if not all(map(NUMBERED_NAME.fullmatch if len(names) > 1 else may_be_tumour, names)):
        raise not_understood(names, path)


def read_strokes(path: Path, convention: Convention | None = None) -> Volume:
    """Strokes in the default labels: by the names of a .seg.nrrd's segments, or else by their values."""
    layers, header = read_frames(path)
    segments = stored_segments(layers, header)
    if segments and all(segment.is_cavity or meaning_of(segment.name) for segment in segments):
        values = painted(segments, [meaning_of(segment.name) for segment in segments], layers[0].array.shape)
        for cavity in (segment for segment in segments if segment.is_cavity):
            values[cavity.box][cavity.voxels] = CAVITY_LABEL
        return replace(layers[0], array=values)
    if convention is None:
        _check_numbered(segments, path)
    strokes, convention = only_frame(layers, path), convention or Convention.BRATS_2023
    if foreign := set(np.unique(strokes.array[strokes.array != 0]).tolist()) - {*convention.all_values, NOT_TUMOUR}:
        allowed = ", ".join(map(str, sorted(convention.all_values - {0})))
        raise InputError(
            f"{strokes.name} holds {min(foreign):g}, but strokes are {allowed} ({convention}; see --labels) "
            f"and {NOT_TUMOUR} (not tumour)."
        )
    if convention is Convention.BRATS_2024:
        return replace(strokes, array=strokes.array.astype(np.uint8))
    return replace(strokes, array=Convention.BRATS_2023.from_tissues(convention.to_tissues(strokes.array)))


def _as_mask(volume: Volume, region: Region, any_value: bool) -> LabelFile | None:
    inside = volume.array != 0
    values = volume.array[inside]
    if values.size and not ((values == values[0]).all() and (any_value or values[0] not in (2, 3, 4))):
        return None
    tissues = replace(volume, array=inside * np.uint8(OUTERMOST_TISSUE[region]))
    return LabelFile(tissues, Convention.BRATS_2023, _BY_REGION, (region,))


def _whole_numbers(array: np.ndarray, path: Path, highest: int) -> np.ndarray:
    if array.dtype.kind == "f":
        rounded = np.rint(array)
        if not np.isfinite(array).all() or (np.abs(array - rounded) > _ROUNDING).any():
            raise InputError(f"{path} is not a label image: not all its values are whole numbers.")
        array = rounded
    for value in (array.min(), array.max()):
        if not 0 <= value <= highest:
            hint = " If it is a mask, say of what with --region." if len(np.unique(array)) < 3 else ""
            raise InputError(f"{path} holds the value {value:g}, but tumour labels run from 0 to 4.{hint}")
    return array.astype(np.uint8, copy=False)
