"""Label images, in whichever convention."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, CAVITY_LABEL, NOT_TUMOUR, OUTERMOST_TISSUE, Convention, Region, Tissue
from ..core.segmentation import CAVITY, Segmentation, UserSegment
from ..core.sequences import REFERENCE_ORDER
from ..core.volume import Volume
from .cases import CaseFiles, read_study
from .descriptions import description_of
from .dicom.series import Series
from .folders import is_dicom
from .images import check_image_output, only_frame, read_frames, save_image, write_frames
from .names import image_ending
from .outputs import why_kept, written_whole
from .provenance import IMPORTED, Provenance, digest, provenance_path, read_provenance, segment_digests
from .segments import (
    NUMBERED_NAME,
    Meanings,
    may_be_tumour,
    meaning_of,
    named_labels,
    not_understood,
    painted,
    segment_layers,
    stored_meanings,
    stored_segments,
)

_NOTES = "ITK_FileNotes"  # NIfTI's `descrip`, of 79 characters; an ordinary field in the other formats
_OUR_NOTES = re.compile(rf"BrainTumorSeg labels=({'|'.join(Convention)}) regions=([a-z,]+)")
_FIRST_USER_VALUE = 5  # after those of every convention
_ROUNDING = 0.01  # scaled integers come back from a file slightly off
_BRATS_2015_NAME = re.compile(r"\.OT\.\d+\.", re.IGNORECASE)
_BRATS_2023_NAME = re.compile(r"BraTS-[A-Z]+-\d+-\d+-seg\.", re.IGNORECASE)
_AFTER_TREATMENT_NAME = re.compile(r"BraTS-GLI-\d+-1\d\d(-seg)?\.", re.IGNORECASE)
_BY_REGION = "--region"
_BY_SHAPE = "its shape"
BY_VALUES = "its values"
_CLEAR_LEAD = 0.05  # in the share of a label's surface that faces healthy tissue
_EXPOSURE_OF_EITHER = 0.4  # stands in for a label that is absent: edema's is nearly always higher, a core's lower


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
    """`read_label_file` for labels that were drawn on a case's scans. Refuses DICOM labels of another study."""
    if case is None or not is_dicom(path):
        return read_label_file(path, convention, region)
    scans = {} if case.series.keys() == case.scans.keys() else dict(read_study(case).scans)
    scans |= {sequence: grid_of(series) for sequence, series in case.series.items()}
    file = read_label_file(path, convention, region, scans=[scans[each] for each in REFERENCE_ORDER if each in scans])
    for series in case.series.values():
        if file.patient and series.patient and file.patient != series.patient:
            raise InputError(f"{path} is of another patient than the {series}.")
        if file.date and series.date and file.date != re.sub(r"\D", "", series.date):
            raise InputError(f"{path} belongs to a study of another day than the {series}.")
    return file


def grid_of(series: Series) -> Volume:
    """A volume of zeros on a series' voxels, without reading them."""
    ijk_to_ras = series.ijk_to_ras()
    return Volume(np.broadcast_to(np.uint8(0), (len(series.frames), *series.frames[0].shape)), ijk_to_ras, str(series))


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
    record, notes = read_provenance(path), _OUR_NOTES.match(header.get(_NOTES, ""))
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
    box = boxes.around(volume.array != 0) or boxes.whole((1, 1, 1))
    labels = _whole_numbers(volume.array[box], path, 255 if notes or record else _FIRST_USER_VALUE - 1)
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist())
    if added := sorted(value for value in values if value >= _FIRST_USER_VALUE):
        names = dict(enumerate(record.user_segments if record else (), _FIRST_USER_VALUE))
        own += tuple(UserSegment.of(names.get(each, f"label {each}"), np.rint(volume.array) == each) for each in added)
        labels, values = labels * (labels < _FIRST_USER_VALUE), values.difference(added)
    if convention is not None:
        convention, evidence = Convention(convention), "the option"
        if (
            convention is Convention.BRATS_2023 and notes and notes[1] == Convention.BRATS_2024
        ):  # the same, and a cavity
            convention, evidence = Convention.BRATS_2024, "its header"
    elif notes:
        convention, evidence = _own_convention(Convention(notes[1]), replace(volume, array=labels), values, record)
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
    if values - {0} == {1} and evidence == _BY_SHAPE:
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
    file = _by_names(found.grid, found.segments, meanings, found.provenance, region)
    return replace(file, patient=found.patient, date=found.date)


def _by_names(
    grid: Volume, segments: Sequence[UserSegment], meanings: Meanings, record: Provenance | None, region: Region | None
) -> LabelFile:
    """`region` says what someone else's lone "tumour" is."""
    tissues, regions, own = named_labels(segments, meanings, grid.array.shape)
    if record:  # a model may tell fewer regions than its segments' names do
        regions = tuple(each for each in regions_after_editing(record.regions, tissues) if each in regions) or regions
    elif region and (mask := _as_mask(replace(grid, array=tissues), Region(region), True)):
        if regions == ALL_REGIONS[:1] or tissues.max() == OUTERMOST_TISSUE[Region(region)]:  # unless its name denies it
            return replace(mask, user_segments=own)
    return LabelFile(replace(grid, array=tissues), Convention.BRATS_2023, "its segments' names", regions, own, record)


def _check_numbered(segments: Sequence[UserSegment], path: Path) -> None:
    """Slicer numbers segments in the order of their making, so the numbers of named ones mean nothing."""
    names = [segment.name for segment in segments]
    if not all(map(NUMBERED_NAME.fullmatch if len(names) > 1 else may_be_tumour, names)):
        raise not_understood(names, path)


def infer_convention(path: Path, labels: np.ndarray, values: set[int]) -> tuple[Convention, str]:
    """The convention of labels with these values from 0 to 4, and what shows it."""
    if _AFTER_TREATMENT_NAME.match(path.name):
        return Convention.BRATS_2024, "its name"
    if _is_described_with_cavity(path, values):
        return Convention.BRATS_2024, "its dataset.json"
    if _BRATS_2015_NAME.search(path.name):
        return Convention.BRATS_2015, "its name"
    if 4 in values:
        return Convention.BRATS_2015 if 3 in values else Convention.BRATS_2021, BY_VALUES
    if (description := description_of(path)) and description.edema_value in (1, 2):
        return Convention.DECATHLON if description.edema_value == 1 else Convention.BRATS_2023, "its dataset.json"
    if not values & {1, 2}:
        return Convention.BRATS_2023, BY_VALUES
    lead = _exposure(labels, 2) - _exposure(labels, 1)
    if abs(lead) >= _CLEAR_LEAD:
        return Convention.BRATS_2023 if lead > 0 else Convention.DECATHLON, _BY_SHAPE
    if _BRATS_2023_NAME.match(path.name):
        return Convention.BRATS_2023, "its name"
    raise InputError(
        f"{path} does not show whether edema is 2 ({Convention.BRATS_2023}) or 1 ({Convention.DECATHLON}): "
        "neither lies around the other. Say which convention it follows."
    )


def has_a_challenges_name(path: Path) -> bool:
    return any(name.search(path.name) for name in (_BRATS_2015_NAME, _BRATS_2023_NAME, _AFTER_TREATMENT_NAME))


def convention_of_a_four(record: Provenance, values: set[int]) -> Convention | None:
    """
    The recorded convention of one of our files that lost its header, where the values would pass for another.

    A 4 without a 3 is left to `infer_convention` unless a cavity was possible: scripts renumber 3 to 4.
    """
    if record.convention and 4 in values and (3 in values or record.convention == Convention.BRATS_2024):
        return Convention(record.convention)
    return None


def regions_after_editing(regions: Collection[str], tissues: np.ndarray) -> tuple[Region, ...]:
    """Those that a result could tell when it was made, and those that were painted into it since."""
    has_edema = bool((tissues == int(Tissue.EDEMA)).any())  # if not, the mask was only renumbered
    written = {OUTERMOST_TISSUE[each] for each in Region if each in regions}

    def was_painted(region: Region) -> bool:
        return any((tissues == int(tissue)).any() for tissue in region.tissues if tissue not in written)

    return tuple(each for each in Region if each in regions or (has_edema and was_painted(each)))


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


def why_labels_kept(path: Path) -> str | None:
    """The part of `outputs.why_kept` that goes by a label file's provenance."""
    try:
        record = read_provenance(path) if image_ending(path) else None
    except InputError:
        return f"{provenance_path(path)} exists, and is not a record as this program wrote it"
    if not path.is_file():
        return None
    with suppress(InputError):  # it was readable as written
        if record or is_dicom(path):
            record = (file := read_label_file(path)).provenance
            if (
                record
                and record.is_of_a_method
                and not file.result.has_users_own
                and segment_digests(file.result) == record.segment_digests  # a proposed cavity may have been erased
                and not record.was_edited(file.tissues)
            ):
                return None
    return f"{path} was edited since it was made" if record else f"{path} exists, and is not as this program wrote it"


def holds(path: Path, result: Segmentation) -> bool:
    """Whether a file is one of ours with just these labels, so that writing them again loses nothing."""
    with suppress(InputError):
        file = read_label_file(path)
        return (
            file.provenance is not None
            and digest(file.tissues) == digest(result.tissues)
            and segment_digests(file.result) == segment_digests(result)
        )
    return False


def is_as_refined(path: Path) -> bool:
    """Whether a file is as `refine` wrote it. Only that may replace it, since it holds the user's corrections."""
    with suppress(InputError):
        file = read_label_file(path)
        if (record := file.provenance) and segment_digests(file.result) == record.segment_digests:
            is_first_outline = record.method == "corrections" and not record.was_edited(file.tissues)
            return is_first_outline or record.is_as_refined(file.tissues)
    return False


def save_labels(
    result: Segmentation,
    path: str | Path,
    convention: Convention | str | None = None,
    provenance: Provenance | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """
    Write a label image whose header records the convention and the regions, with its provenance beside it.

    Parameters
    ----------
    path
        Ends in .nii.gz, .nii, .nrrd or .mha, or in .seg.nrrd for named segments. In the former, the user's own
        segments are numbered from 5, and cannot overlap anything.
    convention
        How to number the labels: by default brats2023, or brats2024 if there is a resection cavity.
    provenance
        For labels that may have been edited, that of the result as it was made.
    overwrite
        Whether to replace a file that this program did not write, or that was edited since.
    """
    path, convention = Path(path), Convention(convention or result.convention)
    metadata = {_NOTES: f"BrainTumorSeg labels={convention} regions={','.join(result.regions)}"}
    if path.name.lower().endswith(".seg.nrrd"):
        layers, fields = segment_layers(result, convention)
    else:
        layers, fields = [_with_user_segments(result, convention, path)], {}
    check_image_output(path, _scans_at(path, result), overwrite=overwrite)
    record = replace((provenance or Provenance.of(result)).beside(result), convention=convention.value)
    with written_whole(provenance_path(path)) as partial:  # the record appears only if the labels do
        partial.write_text(record.to_json(), encoding="utf-8")
        write_frames(layers, path, metadata | fields)


def save_probabilities(result: Segmentation, path: str | Path, *, overwrite: bool = False) -> None:
    """Write one image with a frame for each region that the result knows, from the whole tumour inwards."""
    regions = [region for region in Region if region in result.probabilities]
    if not regions:
        raise ValueError("The result holds no probabilities: segment with probabilities=True.")
    check_image_output(Path(path), _scans_at(Path(path), result), overwrite=True)
    volumes = (result.probabilities[region] for region in regions)
    frames = [replace(volume, array=volume.array.astype(np.float32, copy=False)) for volume in volumes]
    notes = f"BrainTumorSeg probabilities regions={','.join(regions)}"
    save_image(frames, Path(path), {_NOTES: notes}, overwrite=overwrite)


def _with_user_segments(result: Segmentation, convention: Convention, path: Path) -> Volume:
    labels, others = result.labels(convention), [own for own in result.user_segments if own is not result.cavity]
    for value, own in enumerate(others, _FIRST_USER_VALUE):
        if labels.array[own.box][own.voxels].any():
            raise InputError(f"The segment {own.name!r} overlaps another, which {path} cannot hold. Write .seg.nrrd.")
        labels.array[own.box][own.voxels] = value
    return labels


def _scans_at(path: Path, result: Segmentation) -> list[Path]:
    """A result knows its scans by name only, and an output in another folder may be named after one."""
    is_scan = path.name in result.inputs.values() and not provenance_path(path).exists() and why_kept(path)
    return [path] if is_scan else []


def _as_mask(volume: Volume, region: Region, any_value: bool) -> LabelFile | None:
    inside = volume.array != 0
    values = volume.array[inside]
    if values.size and not ((values == values[0]).all() and (any_value or values[0] not in (2, 3, 4))):
        return None
    tissues = replace(volume, array=inside * np.uint8(OUTERMOST_TISSUE[region]))
    return LabelFile(tissues, Convention.BRATS_2023, _BY_REGION, (region,))


def _own_convention(
    noted: Convention, labels: Volume, values: set[int], record: Provenance | None
) -> tuple[Convention, str]:
    """Scripts that renumber one of our files keep its header, but the record's digest shows what they did."""
    if record and len(values - {0}) > 1:
        for each in (each for each in (noted, *Convention) if values <= each.all_values):
            if not record.was_edited(replace(labels, array=each.to_tissues(labels.array))):
                return each, "its header" if each is noted else "its provenance"
    return noted, "its header"


def _is_described_with_cavity(path: Path, values: set[int]) -> bool:
    """Whether a dataset.json calls 4 a cavity. Refuses one that numbers the labels as no convention does."""
    description = None
    with suppress(InputError):  # refused where the convention depends on it
        description = description_of(path)
    cavity = values & description.values_of(r"cavity|^rc$") if description else set()
    if cavity - {CAVITY_LABEL}:
        raise InputError(f"In {path}, {min(cavity)} is a resection cavity, by its dataset.json. Renumber it to 4.")
    if description and len(values - {0}) > 1 and (found := description.values_of(r"^enhanc|^et$") & values & {1, 2}):
        raise InputError(
            f"In {path}, enhancing tumour is {min(found)} by its dataset.json, as in no convention. "
            "Renumber it: 1 necrosis, 2 edema, 3 enhancing."
        )
    return bool(cavity)


def _exposure(labels: np.ndarray, value: int) -> float:
    """The share of a label's surface that faces healthy tissue. Unlike its area, this tells thin edema from a core."""
    padded = np.pad(labels, 1)
    inside, healthy = padded == value, padded == 0
    surface = exposed = 0
    for axis in range(3):
        own, free = inside.swapaxes(0, axis), healthy.swapaxes(0, axis)
        surface += int(np.count_nonzero(own[1:] != own[:-1]))
        exposed += int(np.count_nonzero((own[1:] & free[:-1]) | (own[:-1] & free[1:])))
    return exposed / surface if surface else _EXPOSURE_OF_EITHER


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
