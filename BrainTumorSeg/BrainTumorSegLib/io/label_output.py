"""Writing label images, and telling which label files a new one may replace."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import FIRST_USER_VALUE, Convention, Region
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from .folders import is_dicom
from .images import check_image_output, save_image, write_frames
from .label_conventions import NOTES_FIELD
from .label_files import read_label_file
from .names import image_ending
from .outputs import why_kept, written_whole
from .provenance import Provenance, digest, provenance_path, read_provenance, segment_digests
from .segments import segment_layers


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
    metadata = {NOTES_FIELD: f"BrainTumorSeg labels={convention} regions={','.join(result.regions)}"}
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
    save_image(frames, Path(path), {NOTES_FIELD: notes}, overwrite=overwrite)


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
                and not file.result.has_edited_segments
                and segment_digests(file.result) == record.segment_digests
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


def _with_user_segments(result: Segmentation, convention: Convention, path: Path) -> Volume:
    labels, others = result.labels(convention), [own for own in result.user_segments if own is not result.cavity]
    for value, own in enumerate(others, FIRST_USER_VALUE):
        if labels.array[own.box][own.voxels].any():
            raise InputError(f"The segment {own.name!r} overlaps another, which {path} cannot hold. Write .seg.nrrd.")
        labels.array[own.box][own.voxels] = value
    return labels


def _scans_at(path: Path, result: Segmentation) -> list[Path]:
    """A result knows its scans by name only, and an output in another folder may be named after one."""
    is_scan = path.name in result.inputs.values() and not provenance_path(path).exists() and why_kept(path)
    return [path] if is_scan else []
