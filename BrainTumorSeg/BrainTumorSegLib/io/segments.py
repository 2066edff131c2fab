"""The named segments in the header of Slicer's .seg.nrrd files."""

import re
from collections.abc import Mapping, Sequence
from itertools import count, takewhile

import numpy as np

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, NOT_TUMOUR, Convention, Region, Tissue
from ..core.segment_kinds import kinds_in
from ..core.segmentation import Segmentation
from ..core.volume import Volume

NUMBERED_NAME = re.compile(r"(?:Segment|Label)?[_ ]?([1-4]|255)")
"""As Slicer names the labels of a file."""

# The first that fits a name decides. The abbreviations are those of BraTS.
_MEANINGS = {
    "healthy": (r"not.tumou?r", NOT_TUMOUR),
    "whole": (r"whole|\bWT\b", Tissue.EDEMA),
    "hyperintensity": (r"flair.hyperintens|\bSNFH\b", Tissue.EDEMA),
    "necrosis": (r"necro|(non.?|un)enhanc|\b(NCR|NETC?)\b", Tissue.NECROSIS),
    "edema": (r"edema|\bED\b", Tissue.EDEMA),
    "enhancing": (r"enhanc|\bET\b", Tissue.ENHANCING),
    "core": (r"core|\bTC\b", Tissue.NECROSIS),
}
_OUTSIDE_IN = (Tissue.EDEMA, Tissue.NECROSIS, Tissue.ENHANCING, NOT_TUMOUR)


def segment_fields(result: Segmentation, convention: Convention) -> dict[str, str]:
    grid = result.tissues
    extent = [str(end) for length in grid.array.shape[::-1] for end in (0, length - 1)]
    geometry = ";".join([*map(str, grid.ijk_to_ras.ravel().tolist()), *extent])
    # Without a reference geometry, Slicer crops the file when it saves it again.
    fields = {
        "Segmentation_ConversionParameters": f"Reference image geometry|{geometry};|The grid of the scan.&",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for number, kind in enumerate(kinds_in(result)):
        segment = {
            "ID": kind.id,
            "Name": kind.name,
            "Color": " ".join(map(str, kind.colour)),
            "LabelValue": str(convention.values[kind.label]),
            "Layer": "0",
            "Extent": " ".join(extent),
            "Tags": f"TerminologyEntry:{kind.terminology}|",
        }
        fields |= {f"Segment{number}_{key}": value for key, value in segment.items()}
    return fields


def named_tissues(layers: Sequence[Volume], header: Mapping[str, str]) -> tuple[np.ndarray, tuple[Region, ...]] | None:
    """The tissues and regions that the segments' names stand for, or None unless every name is understood."""
    if (tissues := named_values(layers, header)) is None:
        return None
    tissues[tissues == NOT_TUMOUR] = Tissue.HEALTHY
    meanings = set(map(_meaning, _segment_field(header, "Name"))) - {"healthy"}
    if meanings == {"whole"}:
        return tissues, ALL_REGIONS[:1]
    return tissues, ALL_REGIONS[:2] if "core" in meanings and "enhancing" not in meanings else ALL_REGIONS


def named_values(layers: Sequence[Volume], header: Mapping[str, str]) -> np.ndarray | None:
    """The default labels and `NOT_TUMOUR`, as strokes hold them, or None unless every name is understood."""
    names = _segment_field(header, "Name")
    values = [_MEANINGS[meaning][1] for meaning in map(_meaning, names) if meaning]
    if not names or len(values) < len(names):
        return None
    painted = np.zeros(layers[0].array.shape, np.uint8)
    for value in _OUTSIDE_IN:  # where segments overlap, the inner one counts
        for number in (number for number, own in enumerate(values) if own == value):
            # Before Slicer 4.11, each segment had its own layer.
            layer = layers[int(header.get(f"Segment{number}_Layer", number))]
            painted[layer.array == int(header.get(f"Segment{number}_LabelValue", 1))] = value
    return painted


def check_numbered(header: Mapping[str, str], file: str) -> None:
    """Slicer numbers segments in the order of their making, so the numbers of named ones mean nothing."""
    names = _segment_field(header, "Name")
    if len(names) > 1 and not all(map(NUMBERED_NAME.fullmatch, names)):
        raise InputError(
            f"The segment {next(name for name in names if not _meaning(name))!r} of {file} is not understood. "
            'Name each one "edema", "necrosis", "enhancing", "core", "whole tumour" or "not tumour", or say which '
            "convention their numbers follow."
        )


def _meaning(name: str) -> str | None:
    words = name.replace("_", " ")
    return next((meaning for meaning, (pattern, _) in _MEANINGS.items() if re.search(pattern, words, re.I)), None)


def _segment_field(header: Mapping[str, str], field: str) -> list[str]:
    return [header[key] for key in takewhile(header.__contains__, (f"Segment{number}_{field}" for number in count()))]
