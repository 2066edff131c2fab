"""Reading labels and strokes: from label images, from .seg.nrrd files, and from DICOM."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import CAVITY_LABEL, NOT_TUMOUR, Convention, Region
from ..core.meanings import Declaration, Declared, Meaning, parse_declaration
from ..core.segmentation import Segmentation, UserSegment
from ..core.sequences import REFERENCE_ORDER
from ..core.volume import Volume
from .cases import CaseFiles, read_study
from .folders import is_dicom
from .images import only_frame, read_frames, with_forms_of
from .label_conventions import NOTES_FIELD, OUR_NOTES
from .label_meanings import Known, from_numbers, from_segments, painted
from .provenance import read_record
from .seg_nrrd import stored_meanings, stored_segments
from .segment_names import NUMBERED_NAME, meaning_of


def read_labels(
    path: str | Path,
    case: CaseFiles | None = None,
    convention: Declared = None,
    *,
    region: Region | str | None = None,
    after_surgery: bool = False,
) -> Segmentation:
    """
    Read an image file, a DICOM Segmentation or an RT Structure Set, with the user's segments and its provenance.

    Parameters
    ----------
    case
        The scans that the labels were drawn on, from `find_case`. Only another program's structure set needs them.
        DICOM labels of another study are refused.
    convention
        What the labels mean, if the file does not declare that: a convention such as "brats2024", or the meanings by
        number or by name, such as "1=edema,2=enhancing" or {"GTV": "whole"}.
    region
        What a file with one label outlines.
    after_surgery
        Whether the scans were taken after an operation, so that a 4 may be a resection cavity.

    Raises
    ------
    InputError
        If the file cannot be read, or if its labels can mean several things.
    """
    path = Path(path)
    known = Known(path, parse_declaration(convention), Region(region) if region else None, after_surgery=after_surgery)
    if is_dicom(path):
        return _read_dicom(known, _grids_of(case), case)
    labels = _read_image(known)
    for scan in (case.scans.get(sequence) for sequence in REFERENCE_ORDER) if case else ():
        tissues = with_forms_of(labels.tissues, scan)  # other formats and most editors drop NIfTI's qform and sform
        if tissues is not labels.tissues and tissues.has_own_forms:
            return replace(labels, tissues=tissues)
    return labels


def read_label_file(
    path: Path,
    convention: Declared = None,
    region: Region | None = None,
    *,
    any_value: bool = True,
    scans: Sequence[Volume] = (),
) -> Segmentation:
    """
    Do as `read_labels`, without a case.

    Parameters
    ----------
    any_value
        Whether any lone value makes a mask of the `region`. If not, a lone 2, 3 or 4 is that label.
    scans
        The grids on which another program's DICOM labels may lie.
    """
    known = Known(path, parse_declaration(convention), region, any_value=any_value)
    return _read_dicom(known, scans, None) if is_dicom(path) else _read_image(known)


def read_strokes(path: Path, convention: Declaration | None = None) -> Volume:
    """Read strokes into the default labels: by the names of a .seg.nrrd's segments, or else by their values."""
    layers, header = read_frames(path)
    segments = stored_segments(layers, header)
    meanings = [meaning_of(segment.name) or Meaning.OTHER for segment in segments]
    if segments and Meaning.OTHER not in meanings:
        values = painted(segments, meanings, layers[0].array.shape)
        for cavity in (segment for segment in segments if segment.is_cavity):
            values[cavity.box][cavity.voxels] = CAVITY_LABEL
        return replace(layers[0], array=values)
    if convention is None and not _are_numbered(segments):
        name = segments[meanings.index(Meaning.OTHER)].name
        raise InputError(
            f'The segment {name!r} of {path} is not understood. Name the strokes\' segments "not tumour", "edema", '
            '"necrosis", "enhancing" or "cavity", or say with --labels which convention their numbers follow.'
        )
    strokes = only_frame(layers, path)
    if isinstance(convention, Mapping):
        return _strokes_by_numbering(strokes, convention)
    return _strokes_by_convention(strokes, convention or Convention.BRATS_2023)


def _strokes_by_numbering(strokes: Volume, numbering: Mapping[str, Meaning]) -> Volume:
    table = {int(label): meaning.stroke_value or CAVITY_LABEL for label, meaning in numbering.items()}
    table |= {0: 0, NOT_TUMOUR: NOT_TUMOUR}
    if foreign := set(np.unique(strokes.array).tolist()) - table.keys():
        raise InputError(f"{strokes.name} holds {min(foreign):g}, which --labels does not name.")

    values = np.zeros(strokes.array.shape, np.uint8)
    for given, value in table.items():
        values[strokes.array == given] = value
    return replace(strokes, array=values)


def _strokes_by_convention(strokes: Volume, convention: Convention) -> Volume:
    if foreign := set(np.unique(strokes.array[strokes.array != 0]).tolist()) - {*convention.all_values, NOT_TUMOUR}:
        allowed = ", ".join(map(str, sorted(convention.all_values - {0})))
        raise InputError(
            f"{strokes.name} holds {min(foreign):g}, but strokes are {allowed} ({convention}; see --labels) "
            f"and {NOT_TUMOUR} (not tumour)."
        )
    if convention is Convention.BRATS_2024:
        return replace(strokes, array=strokes.array.astype(np.uint8))
    return replace(strokes, array=Convention.BRATS_2023.from_tissues(convention.to_tissues(strokes.array)))


def _read_image(known: Known) -> Segmentation:
    layers, header = read_frames(known.path)
    record = read_record(known.path)
    known = replace(known, record=record, notes=header.get(NOTES_FIELD, ""))
    segments, meanings = stored_segments(layers, header), stored_meanings(header)
    if segments and meanings and OUR_NOTES.match(known.notes) and not isinstance(known.declaration, Mapping):
        labels = _read_our_segments(layers[0], segments, meanings, known)
    elif segments and _go_by_names(segments, len(layers), known):
        labels = from_segments(layers[0], segments, known, meanings)
    else:
        labels = from_numbers(only_frame(layers, known.path), known)
    return record.attach_to(labels) if record else labels


def _read_our_segments(
    tumour: Volume, segments: Sequence[UserSegment], meanings: Sequence[Meaning], known: Known
) -> Segmentation:
    """The first layer holds the tumour in a convention's numbers, and perhaps the cavity."""
    labels = from_numbers(tumour, known)
    others = [segment for segment, meaning in zip(segments, meanings, strict=True) if not meaning.is_tumour]
    has_cavity = any(segment.is_cavity for segment in others)
    numbered = [segment for segment in labels.user_segments if not (has_cavity and segment.is_cavity)]
    return replace(labels, user_segments=(*numbered, *others))


def _go_by_names(segments: Sequence[UserSegment], layer_count: int, known: Known) -> bool:
    """Slicer numbers segments in the order of their making, so the numbers of named ones mean nothing."""
    if layer_count > 1:
        return True
    if isinstance(known.declaration, Mapping):
        return not all(map(str.isdecimal, known.declaration))
    return known.declaration is None and not (len(segments) > 1 and _are_numbered(segments))


def _are_numbered(segments: Sequence[UserSegment]) -> bool:
    return all(NUMBERED_NAME.fullmatch(segment.name) for segment in segments)


def _grids_of(case: CaseFiles | None) -> list[Volume]:
    if case is None:
        return []
    scans = {} if case.series.keys() == case.scans.keys() else dict(read_study(case).scans)
    scans |= {sequence: series.grid() for sequence, series in case.series.items()}
    return [scans[sequence] for sequence in REFERENCE_ORDER if sequence in scans]


def _read_dicom(known: Known, scans: Sequence[Volume], case: CaseFiles | None) -> Segmentation:
    from .dicom.label_objects import read_label_object  # pydicom is slow to import

    return read_label_object(known, scans, list(case.series.values()) if case else [])
