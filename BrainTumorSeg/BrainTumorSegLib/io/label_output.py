"""Labels, probabilities and other images as outputs of the user's choosing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import FIRST_USER_VALUE, Convention, Region
from ..core.meanings import Declaration, Declared, parse_declaration
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from .images import check_image_name, write_frames, write_in_place_of
from .label_conventions import NOTES_FIELD
from .label_numbering import NOTES_PREFIX, renumbered
from .outputs import check_output, output_file, overwrite_conflict
from .provenance import Record, provenance_path
from .seg_nrrd import segment_layers
from .whole_files import check_writable, written_whole


def save_labels(
    result: Segmentation,
    path: str | Path,
    convention: Declared = None,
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
        How to number the labels: by default brats2023, or brats2024 if there is a resection cavity. Numbers of your
        own are given as "1=edema,2=enhancing,3=necrosis".
    overwrite
        Whether to replace a file that this program did not write, or that was edited since.
    """
    path = Path(path)
    layers, fields, record = _as_image(result, parse_declaration(convention) or result.convention, path)
    check_image_output(path, _scans_at(path, result), overwrite=overwrite)

    with written_whole(provenance_path(path)) as partial:  # the record appears only if the labels do
        partial.write_text(record.to_json(), encoding="utf-8")
        write_frames(layers, path, fields)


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


def save_image(
    image: Volume | Sequence[Volume], path: Path, metadata: Mapping[str, str] | None = None, *, overwrite: bool = False
) -> None:
    """Write a volume, or frames as `write_frames` does, as an output of the user's choosing: see `check_output`."""
    check_image_output(path, overwrite=True)
    with output_file(path, overwrite=overwrite) as partial:
        write_in_place_of([image] if isinstance(image, Volume) else image, partial, metadata, path)


def check_image_output(path: Path, inputs: Iterable[Path] = (), *, overwrite: bool = False) -> None:
    """Do as `check_output`, and refuse a name under which no image can be written."""
    check_writable(path, inputs)
    check_image_name(path)
    check_output(path, overwrite=overwrite)


def _as_image(result: Segmentation, numbering: Declaration, path: Path) -> tuple[list[Volume], dict[str, str], Record]:
    """Give the layers of a label file, its header's fields, and the record to keep beside it."""
    has_names = path.name.lower().endswith(".seg.nrrd")
    if isinstance(numbering, Mapping) and not has_names:
        labels, text = renumbered(result, numbering)
        return [labels], {NOTES_FIELD: NOTES_PREFIX + text}, replace(Record.of(result), numbering=text)

    convention = numbering if isinstance(numbering, Convention) else result.convention
    notes = {NOTES_FIELD: f"BrainTumorSeg labels={convention} regions={','.join(result.regions)}"}
    if has_names:
        layers, fields = segment_layers(result, convention)
        return layers, notes | fields, Record.of(result, convention)
    return [_with_user_segments(result, convention, path)], notes, Record.of(result, convention)


def _with_user_segments(result: Segmentation, convention: Convention, path: Path) -> Volume:
    labels, others = result.labels(convention), [own for own in result.user_segments if own is not result.cavity]
    for value, own in enumerate(others, FIRST_USER_VALUE):
        if labels.array[own.box][own.voxels].any():
            raise InputError(f"The segment {own.name!r} overlaps another, which {path} cannot hold. Write .seg.nrrd.")
        labels.array[own.box][own.voxels] = value
    return labels


def _scans_at(path: Path, result: Segmentation) -> list[Path]:
    """A result knows its scans by name only, and an output in another folder may be named after one."""
    is_scan = (
        path.name in result.provenance.inputs.values()
        and not provenance_path(path).exists()
        and overwrite_conflict(path)
    )
    return [path] if is_scan else []
