"""From DICOM files to series, through pydicom."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset
from pydicom.multival import MultiValue

from ...core.errors import InputError
from ..recognition import DICOM_FIELDS
from .series import Frame, Series, main_frames

Lookup = Callable[[str], Any]

_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
_MR_IMAGES = ("1.2.840.10008.5.1.4.1.1.4", "1.2.840.10008.5.1.4.1.1.4.1", "1.2.840.10008.5.1.4.1.1.4.4")

# Where a multi-frame file keeps what a classic one has at its top level, and under which keyword.
_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": ("PlanePositionSequence", "ImagePositionPatient"),
    "ImageOrientationPatient": ("PlaneOrientationSequence", "ImageOrientationPatient"),
    "PixelSpacing": ("PixelMeasuresSequence", "PixelSpacing"),
    "RescaleSlope": ("PixelValueTransformationSequence", "RescaleSlope"),
    "RescaleIntercept": ("PixelValueTransformationSequence", "RescaleIntercept"),
    "ImageType": ("MRImageFrameTypeSequence", "FrameType"),
    "ComplexImageComponent": ("MRImageFrameTypeSequence", "ComplexImageComponent"),
    "EchoTime": ("MREchoSequence", "EffectiveEchoTime"),
    "RepetitionTime": ("MRTimingAndRelatedParametersSequence", "RepetitionTime"),
    "InversionTime": ("MRModifierSequence", "InversionTimes"),
}


@dataclass(frozen=True)
class _File:
    """One without `frames` is damaged, and `series` is empty if even that is unknown."""

    path: Path
    series: str = ""
    frames: Sequence[Frame] = ()


def find_series(paths: Iterable[Path]) -> list[Series]:
    """The series of images among these files, in the order of their numbers."""
    by_series = defaultdict(list)
    with quietly():
        for file in filter(None, map(_read_file, paths)):
            by_series[file.series].append(file)
        unknown = [file.path for file in by_series.pop("", [])]
        found = [_series(files, unknown) for files in by_series.values()]
    return sorted(found, key=lambda series: series.number or 0)


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom warns of every breach of the standard, and clinical files are full of harmless ones."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield


def read_header(path: Path) -> Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def fields_of(path: Path) -> dict[str, str]:
    """The `DICOM_FIELDS` of a file, for `recognise`, wherever an enhanced one keeps them. Empty if it is unreadable."""
    with suppress(InputError):
        for series in find_series([path]):
            return series.fields
    return {}


def rescaling(value: Lookup) -> tuple[float, float]:
    """A frame's slope and intercept."""
    return float(value("RescaleSlope") or 1), float(value("RescaleIntercept") or 0)


def _read_file(path: Path) -> _File | None:
    """None for what holds no image: a DICOMDIR, a report, a presentation state."""
    series = ""
    try:
        header = read_header(path)
        if "SeriesNumber" in header:  # which follows it, so the UID is not cut off
            series = _text(header.get("SeriesInstanceUID"))
        if "BitsAllocated" in header:
            return _File(path, _text(header.get("SeriesInstanceUID")) or str(path.parent), _frames(header, path))
        kind = _text(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID"))
    except Exception:  # pydicom has no one error for a broken file
        return _File(path, series)
    return _File(path, series) if any(image.startswith(kind) for image in _MR_IMAGES) else None


def _frames(header: Dataset, path: Path) -> list[Frame]:
    uid, shape = str(header.get("SOPInstanceUID", path)), (int(header.Rows), int(header.Columns))
    frames = []
    for index, value in enumerate(frame_lookups(header)):
        echo = max(_numbers(value("EchoTime")), default=0)
        position, orientation, spacing = (
            _numbers(value(keyword)) for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        )
        kind = (*_text(value("ImageType")).split("\\")[2:], _text(value("ComplexImageComponent")))
        frames.append(Frame(path, index, uid, shape, position, orientation, spacing, echo, kind, *rescaling(value)))
    return frames


def frame_lookups(header: Dataset) -> list[Lookup]:
    """For each frame, a function from a classic keyword to its value."""
    if not header.get("PerFrameFunctionalGroupsSequence"):
        return [header.get]
    shared = list(header.get("SharedFunctionalGroupsSequence") or [])

    def lookup(own: Dataset) -> Lookup:
        def value(keyword: str) -> Any:
            if keyword not in _FUNCTIONAL_GROUPS:
                return header.get(keyword)
            macro, inner = _FUNCTIONAL_GROUPS[keyword]
            items = (item for group in (own, *shared) for item in group.get(macro) or [])
            return next((item.get(inner) for item in items if inner in item), header.get(keyword))

        return value

    return [lookup(own) for own in header.PerFrameFunctionalGroupsSequence]


def _series(files: Sequence[_File], unknown: Sequence[Path]) -> Series:
    frames = main_frames([frame for file in files for frame in file.frames])
    first = frames[0].path if frames else files[0].path
    try:
        return _described(read_header(first), frames, files, unknown)
    except Exception as error:  # pydicom decodes a field only when it is asked for
        raise InputError(f"{first} cannot be read: its header is corrupt.") from error


def _described(header: Dataset, frames: tuple[Frame, ...], files: Sequence[_File], unknown: Sequence[Path]) -> Series:
    value = frame_lookups(header)[frames[0].index if frames else 0]
    fields = {keyword: _text(value(keyword)) for keyword in DICOM_FIELDS}
    if agents := header.get("ContrastBolusAgentSequence"):
        fields["ContrastBolusAgent"] = fields["ContrastBolusAgent"] or _text(agents[0].get("CodeMeaning"))
    if _text(header.get("SOPClassUID")).startswith(_SECONDARY_CAPTURE):
        fields["ImageType"] = fields["ImageType"] or "DERIVED\\SECONDARY"
    folders = {file.path.parent for file in files}
    number = header.get("SeriesNumber")
    return Series(
        uid=files[0].series,
        number=int(number) if isinstance(number, int) else None,
        patient=_text(header.get("PatientID") or header.get("PatientName")),
        study=_text(header.get("StudyInstanceUID")),
        date=_text(header.get("StudyDate")),
        is_grey=header.get("PhotometricInterpretation", "MONOCHROME2") == "MONOCHROME2",
        fields=fields,
        frames=frames,
        files=tuple(file.path for file in files),
        damaged=(
            *(file.path for file in files if not file.frames),
            *(path for path in unknown if path.parent in folders),
        ),
    )


def _values(value: Any) -> Sequence[Any]:
    return value if isinstance(value, MultiValue | list) else () if value is None or value == "" else (value,)


def _numbers(value: Any) -> tuple[float, ...]:
    return tuple(map(float, _values(value)))


def _text(value: Any) -> str:
    return "\\".join(map(str, _values(value))).strip()
