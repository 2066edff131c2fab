"""Label images, in whichever convention."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, NOT_TUMOUR, OUTERMOST_TISSUE, Convention, Region, Tissue
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from .descriptions import description_of
from .images import check_image_output, only_frame, read_frames, save_image, write_volume
from .names import image_ending
from .outputs import why_kept, written_whole
from .provenance import Provenance, provenance_path, read_provenance
from .segments import check_numbered, named_tissues, named_values, segment_fields

_NOTES = "ITK_FileNotes"  # NIfTI's `descrip`, of 79 characters; an ordinary field in the other formats
_OUR_NOTES = re.compile(rf"BrainTumorSeg labels=({'|'.join(Convention)}) regions=([a-z,]+)")
_BY_HAND = ("corrections", "checked in Slicer", "imported")  # the methods in the records of labels that a person shaped
_ROUNDING = 0.01  # scaled integers come back from a file slightly off
_BRATS_2015_NAME = re.compile(r"\.OT\.\d+\.", re.IGNORECASE)
_BRATS_2023_NAME = re.compile(r"BraTS-[A-Z]+-\d+-\d+-seg\.", re.IGNORECASE)
_AFTER_TREATMENT_NAME = re.compile(r"BraTS-GLI-\d+-1\d\d-seg\.", re.IGNORECASE)
_BY_REGION = "--region"
_BY_SHAPE = "its shape"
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
    """

    tissues: Volume
    convention: Convention
    evidence: str
    regions: tuple[Region, ...] = ALL_REGIONS

    @property
    def reading(self) -> str:
        """What follows "read as"."""
        if self.evidence == _BY_REGION:
            return f"a mask of the {self.regions[0].display_name}"
        untold = " or ".join(region.display_name for region in Region if region not in self.regions)
        return f"{self.convention}, by {self.evidence}" + (f"; it does not tell {untold}" if untold else "")


def read_label_file(
    path: Path, convention: Convention | str | None = None, region: Region | None = None, *, any_value: bool = True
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
        If not, a file whose one value is 2, 3 or 4 holds that label, and is no mask.
    """
    layers, header = read_frames(path)
    notes = _OUR_NOTES.match(header.get(_NOTES, ""))
    if region and not notes and len(layers) == 1 and (mask := _as_mask(layers[0], Region(region), any_value)):
        return mask
    if convention is None and not notes:
        if named := named_tissues(layers, header):
            return LabelFile(replace(layers[0], array=named[0]), Convention.BRATS_2023, "its segments' names", named[1])
        check_numbered(header, str(path))
    volume = only_frame(layers, path)
    box = boxes.around(volume.array != 0) or boxes.whole((1, 1, 1))
    labels = _whole_numbers(volume.array[box], path)
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist())
    if convention is not None:
        convention, evidence = Convention(convention), "the option"
    elif notes:
        convention, evidence = Convention(notes[1]), "its header"
    else:
        convention, evidence = infer_convention(path, labels, values)
    if foreign := values - set(convention.values):
        raise InputError(f"{path} is {convention} by {evidence}, but holds {min(foreign)}, which that does not use.")
    tissues = np.zeros(volume.array.shape, np.uint8)
    tissues[box] = convention.to_tissues(labels)
    if values - {0} == {1} and evidence == _BY_SHAPE:
        evidence, regions = "its one label, which is taken for the whole tumour", ALL_REGIONS[:1]
    elif notes:
        regions = regions_after_editing(notes[2].split(","), tissues[box])
    else:  # many editors drop the header's notes
        record = read_provenance(path)
        regions = regions_after_editing(record.regions, tissues[box]) if record else ALL_REGIONS
    return LabelFile(replace(volume, array=tissues), convention, evidence, regions)


def infer_convention(path: Path, labels: np.ndarray, values: set[int]) -> tuple[Convention, str]:
    """The convention of labels with these values from 0 to 4, and what shows it."""
    if 4 in values and _AFTER_TREATMENT_NAME.match(path.name):
        raise InputError(
            f"{path} has the labels of BraTS 2024, in which 4 is a resection cavity. Set those to 0 first."
        )
    if _BRATS_2015_NAME.search(path.name):
        return Convention.BRATS_2015, "its name"
    if 4 in values:
        return Convention.BRATS_2015 if 3 in values else Convention.BRATS_2021, "its values"
    if (description := description_of(path)) and description.edema_value in (1, 2):
        return Convention.DECATHLON if description.edema_value == 1 else Convention.BRATS_2023, "its dataset.json"
    if not values & {1, 2}:
        return Convention.BRATS_2023, "its values"
    lead = _exposure(labels, 2) - _exposure(labels, 1)
    if abs(lead) >= _CLEAR_LEAD:
        return Convention.BRATS_2023 if lead > 0 else Convention.DECATHLON, _BY_SHAPE
    if _BRATS_2023_NAME.match(path.name):
        return Convention.BRATS_2023, "its name"
    raise InputError(
        f"{path} does not show whether edema is 2 ({Convention.BRATS_2023}) or 1 ({Convention.DECATHLON}): "
        "neither lies around the other. Say which convention it follows."
    )


def regions_after_editing(regions: Collection[str], tissues: np.ndarray) -> tuple[Region, ...]:
    """Those that a result could tell when it was made, and those that were painted into it since."""
    has_edema = bool((tissues == int(Tissue.EDEMA)).any())  # if not, the mask was only renumbered
    return tuple(each for each in Region if each in regions or (has_edema and each.mask(tissues).any()))


def read_strokes(path: Path, convention: Convention | None = None) -> Volume:
    """Strokes in the default labels: by the names of a .seg.nrrd's segments, or else by their values."""
    layers, header = read_frames(path)
    if (named := named_values(layers, header)) is not None:
        return replace(layers[0], array=named)
    if convention is None:
        check_numbered(header, str(path))
    strokes, convention = only_frame(layers, path), convention or Convention.BRATS_2023
    values = set(np.unique(strokes.array[strokes.array != 0]).tolist())
    if foreign := values - {*convention.values, NOT_TUMOUR}:
        allowed = ", ".join(map(str, sorted(set(convention.values[1:]))))
        raise InputError(
            f"{strokes.name} holds {min(foreign):g}, but strokes are {allowed} ({convention}; see --labels) "
            f"and {NOT_TUMOUR} (not tumour)."
        )
    return replace(strokes, array=Convention.BRATS_2023.from_tissues(convention.to_tissues(strokes.array)))


def why_labels_kept(path: Path) -> str | None:
    """The part of `outputs.why_kept` that goes by a label file's provenance."""
    try:
        record = read_provenance(path) if image_ending(path) else None
    except InputError:
        return f"{provenance_path(path)} exists, and is not a record as this program wrote it"
    if not path.is_file():
        return None
    if record is None:
        return f"{path} exists, and is not as this program wrote it"
    with suppress(InputError):  # it was readable as written
        if record.method not in _BY_HAND and not record.was_edited(read_label_file(path).tissues):
            return None
    return f"{path} was edited since it was made"


def is_as_refined(path: Path) -> bool:
    """Whether a file is as `refine` wrote it. Only that may replace it, since it holds the user's corrections."""
    with suppress(InputError):
        if record := read_provenance(path):
            tissues = read_label_file(path).tissues
            return record.is_as_refined(tissues) or (record.method == "corrections" and not record.was_edited(tissues))
    return False


def save_labels(
    result: Segmentation,
    path: str | Path,
    convention: Convention | str = Convention.BRATS_2023,
    provenance: Provenance | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """
    Write a label image whose header records the convention and the regions, with its provenance beside it.

    Parameters
    ----------
    path
        Ends in .nii.gz, .nii, .nrrd or .mha, or in .seg.nrrd for named segments.
    convention
        How to number the labels.
    provenance
        For labels that may have been edited, that of the result as it was made.
    overwrite
        Whether to replace a file that this program did not write, or that was edited since.
    """
    path, convention = Path(path), Convention(convention)
    metadata = {_NOTES: f"BrainTumorSeg labels={convention} regions={','.join(result.regions)}"}
    if path.name.lower().endswith(".seg.nrrd"):
        metadata |= segment_fields(result, convention)
    check_image_output(path, _scans_at(path, result), overwrite=overwrite)
    record = replace(provenance, regions=list(map(str, result.regions))) if provenance else Provenance.of(result)
    with written_whole(provenance_path(path)) as partial:  # the record appears only if the labels do
        partial.write_text(record.to_json(), encoding="utf-8")
        write_volume(result.labels(convention), path, metadata)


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


def _whole_numbers(array: np.ndarray, path: Path) -> np.ndarray:
    if array.dtype.kind == "f":
        rounded = np.rint(array)
        if not np.isfinite(array).all() or (np.abs(array - rounded) > _ROUNDING).any():
            raise InputError(f"{path} is not a label image: not all its values are whole numbers.")
        array = rounded
    for value in (array.min(), array.max()):
        if not 0 <= value <= 4:
            hint = " If it is a mask, say of what with --region." if len(np.unique(array)) < 3 else ""
            raise InputError(f"{path} holds the value {value:g}, but tumour labels run from 0 to 4.{hint}")
    return array.astype(np.uint8, copy=False)
