"""From DICOM files to series, through pydicom."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from ...core.errors import InputError
from ..recognition import DICOM_FIELDS
from .parser import HeaderParser
from .series import Frame, PlainPixels, Series, is_volume, main_frames

Lookup = Callable[[str], Any]

LABEL_MODALITIES = ("SEG", "RTSTRUCT")

_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
_MR_IMAGES = ("1.2.840.10008.5.1.4.1.1.4", "1.2.840.10008.5.1.4.1.1.4.1", "1.2.840.10008.5.1.4.1.1.4.4")

_ADMINISTERED = "ContrastBolusAgentAdministered"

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
    "AcquisitionContrast": ("MRImageFrameTypeSequence", "AcquisitionContrast"),
    _ADMINISTERED: ("ContrastBolusUsageSequence", _ADMINISTERED),
}
_SCAN = ("PatientID", "StudyDate", "SeriesDescription")
_TIMING = ("SeriesNumber", "SeriesTime", "ProtocolName", "RepetitionTime", "InversionTime", "ContrastBolusAgent")
_PLAIN_SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
_FEWEST_LONE_SLICES = 5  # fewer are localisers or key images


@dataclass(frozen=True)
class _File:
    """One without `frames` is damaged, and `series` is empty if even that is unknown."""

    path: Path
    series: str = ""
    frames: Sequence[Frame] = ()
    lookups: Sequence[Lookup] = ()

    def text(self, *keywords: str) -> tuple[str, ...]:
        with suppress(Exception):  # a corrupt field is refused where it matters
            return tuple(_text(self.lookups[0](keyword)) for keyword in keywords)
        return ()


def find_series(paths: Iterable[Path]) -> list[Series]:
    """The series of images among these files, in the order of their numbers."""
    with quietly():
        files = list(filter(None, map(partial(_read_file, parser=HeaderParser()), paths)))
        found = [_series(group, damaged) for group, damaged in _grouped(files)]
    return sorted(found, key=lambda series: series.number or 0)


@contextmanager
def quietly() -> Iterator[None]:
    """Clinical files are full of harmless breaches of the standard, and a warning of one may quote the patient."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom|highdicom")
        yield


def read_header(path: Path) -> Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def modality_of(path: Path) -> str:
    """Empty if the file is damaged."""
    with quietly(), suppress(Exception):  # pydicom has no one error for a broken file
        return _text(pydicom.dcmread(path, force=True, specific_tags=["Modality"]).get("Modality"))
    return ""


def series_in(path: Path) -> Series | None:
    """Give the series that one file belongs to, as far as that file tells. None if it is unreadable."""
    with suppress(InputError):
        for series in find_series([path]):
            return series
    return None


def rescaling(value: Lookup) -> tuple[float, float]:
    """A frame's slope and intercept."""
    return float(value("RescaleSlope") or 1), float(value("RescaleIntercept") or 0)


def frame_lookups(header: Dataset, get: Callable[[Dataset, str], Any] = Dataset.get) -> list[Lookup]:
    """For each frame, a function from a classic keyword to its value."""
    if not get(header, "PerFrameFunctionalGroupsSequence"):
        return [partial(get, header)]
    shared = list(header.get("SharedFunctionalGroupsSequence") or [])

    def value(frame: Dataset, keyword: str) -> Any:
        macro, inner = _FUNCTIONAL_GROUPS.get(keyword, ("", ""))
        values = (get(item, inner) for group in (frame, *shared) if macro for item in get(group, macro) or [])
        stated = (value for value in values if value is not None)
        if keyword == _ADMINISTERED:  # there is an item for each agent
            return list(stated)
        return next(stated, get(header, keyword))

    return [partial(value, frame) for frame in get(header, "PerFrameFunctionalGroupsSequence")]


def _read_file(path: Path, parser: HeaderParser) -> _File | None:
    """None for what holds no scan: a DICOMDIR, an outline, a report, a presentation state."""
    series = ""
    try:
        parsed = parser.parse(path)
        header, value = parsed.dataset, partial(parser.value, parsed.dataset)
        if value("Modality") == "SEG":
            return None
        if value("BitsAllocated") is not None or "SeriesNumber" in header:  # which follow it, so the UID is not cut off
            series = _text(value("SeriesInstanceUID"))
        if value("BitsAllocated") is not None:
            lookups = frame_lookups(header, parser.value)
            place = parsed.pixel_bytes if parsed.syntax in _PLAIN_SYNTAXES else None
            pixels = _plain_pixels(value, len(lookups), *place) if place else None
            frames = [_frame(path, index, lookup, pixels) for index, lookup in enumerate(lookups)]
            return _File(path, series or str(path.parent), frames, lookups)
        kind = _text(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID"))
    except MemoryError:
        raise
    except Exception:  # pydicom has no one error for a broken file
        return _File(path, series)
    return _File(path, series) if any(image.startswith(kind) for image in _MR_IMAGES) else None


def _plain_pixels(value: Lookup, frames: int, offset: int, length: int) -> PlainPixels | None:
    """Only for 16-bit grey pixels that fill their field exactly. pydicom judges all others."""
    if value("BitsAllocated") != 16 or length != 2 * frames * value("Rows") * value("Columns"):
        return None
    unused_bits = 16 - (value("BitsStored") or 0)
    dtype = "<i2" if value("PixelRepresentation") else "<u2"
    return PlainPixels(offset, dtype, unused_bits) if 0 <= unused_bits < 16 else None


def _frame(path: Path, index: int, value: Lookup, pixels: PlainPixels | None) -> Frame:
    uid, shape = str(value("SOPInstanceUID") or path), (int(value("Rows")), int(value("Columns")))
    position, orientation, spacing = (
        _numbers(value(keyword)) for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    echo = max(_numbers(value("EchoTime")), default=0)
    kind = (*_text(value("ImageType")).split("\\")[2:], _text(value("ComplexImageComponent")))
    return Frame(path, index, uid, shape, position, orientation, spacing, echo, kind, *rescaling(value), pixels)


def _grouped(files: Sequence[_File]) -> Iterator[tuple[list[_File], list[_File]]]:
    """
    The files of each series, and the damaged ones that may belong to it.

    That is by UID, unless an anonymiser has given each slice its own, or all series the same.
    """
    unknown = [file for file in files if not file.series]
    by_uid = _split([file for file in files if file.series], lambda file: file.series)
    lone = [first for first, *more in by_uid if not more and len(first.frames) == 1]
    pools = [pool for pool in _split(lone, lambda file: file.text(*_SCAN)) if len(pool) >= _FEWEST_LONE_SLICES]
    pooled = {file.path for pool in pools for file in pool}
    nameless = unknown + [first for first, *more in by_uid if not more and not first.frames]
    yield from ((scan, nameless) for pool in pools for scan in _scans_in(pool))
    for group in (group for group in by_uid if group[0].path not in pooled):
        parts = _split([file for file in group if file.frames], lambda file: file.text(*_SCAN, "SeriesNumber"))
        scans = [scan for part in parts for scan in _scans_in(part)] if len(by_uid) == 1 else parts
        if len(scans) > 1:
            yield from ((scan, unknown + [file for file in group if not file.frames]) for scan in scans)
        else:
            yield group, unknown


def _scans_in(files: list[_File]) -> list[list[_File]]:
    """Files that no UID tells apart, by their timing and then, where that gives no volume, by grid and by folder."""

    def main(part: list[_File]) -> Sequence[Frame]:
        return main_frames([frame for file in part for frame in file.frames])

    if is_volume(stack := main(files)) and len(stack) == sum(len(file.frames) for file in files):
        return [files]
    parts = _split(files, lambda file: file.text(*_TIMING))
    for key in (_grid_of, lambda file: file.path.parent):
        parts = [each for part in parts for each in ([part] if is_volume(main(part)) else _split(part, key))]
    return parts


def _grid_of(file: _File) -> Hashable:
    frame = file.frames[0]
    return frame.shape, *(round(number, 2) for number in (*frame.orientation, *frame.spacing))


def _split(files: Iterable[_File], key: Callable[[_File], Hashable]) -> list[list[_File]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return list(groups.values())


def _series(files: Sequence[_File], damaged: Sequence[_File]) -> Series:
    frames = main_frames([frame for file in files for frame in file.frames])
    first = next(file for file in files if not frames or file.path == frames[0].path)
    try:
        lookups = first.lookups or frame_lookups(read_header(first.path))
        return _described(lookups[frames[0].index if frames else 0], frames, files, damaged)
    except Exception as error:  # pydicom decodes a field only when it is asked for
        raise InputError(f"{first.path} cannot be read: its header is corrupt.") from error


def _described(value: Lookup, frames: tuple[Frame, ...], files: Sequence[_File], damaged: Sequence[_File]) -> Series:
    fields = {keyword: _text(value(keyword)) for keyword in DICOM_FIELDS}
    if agents := value("ContrastBolusAgentSequence"):
        fields["ContrastBolusAgent"] = fields["ContrastBolusAgent"] or _text(agents[0].get("CodeMeaning"))
    if _text(value("SOPClassUID")).startswith(_SECONDARY_CAPTURE):
        fields["ImageType"] = fields["ImageType"] or "DERIVED\\SECONDARY"
    folders = {file.path.parent for file in files}
    number = value("SeriesNumber")
    return Series(
        uid=files[0].series,
        number=int(number) if isinstance(number, int) else None,
        patient=_text(value("PatientID") or value("PatientName")),
        study=_text(value("StudyInstanceUID")),
        date=_text(value("StudyDate")),
        is_grey=value("PhotometricInterpretation") in (None, "MONOCHROME2"),
        fields=fields,
        frames=frames,
        files=tuple(file.path for file in files),
        damaged=(
            *(file.path for file in files if not file.frames),
            *(file.path for file in damaged if file.path.parent in folders),
        ),
    )


def _values(value: Any) -> Sequence[Any]:
    return () if value is None else value if isinstance(value, MultiValue | list) else () if value == "" else (value,)


def _numbers(value: Any) -> tuple[float, ...]:
    return tuple(map(float, _values(value)))


def _text(value: Any) -> str:
    return "\\".join(map(str, _values(value))).strip()
