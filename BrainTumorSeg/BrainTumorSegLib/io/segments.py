"""Named segments, as Slicer and DICOM store them: which are tumour, and which are the user's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, CAVITY_LABEL, NOT_TUMOUR, Convention, Region, Tissue
from ..core.segment_kinds import SEGMENT_IDS, kinds_in
from ..core.segmentation import Segmentation, UserSegment, names_a_cavity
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
_NEVER_TUMOUR = re.compile(
    r"cavity|\bRC\b|\b[CP]TV|whole.?(brain|body|head)(?!.*tumou?r)|^(brain|brain.?stem|body|external|skin)$",
    re.IGNORECASE,
)
_SOME_TUMOUR = re.compile(r"tumou?r|glio|lesion|\bmass\b|neoplas|\bGBM\b|\bGTV", re.IGNORECASE)
_AROUND_TUMOUR = re.compile(r"margin|\+ ?\d|\bbed\b", re.IGNORECASE)  # as in "GTV+5mm"
_OUTSIDE_IN = (Tissue.EDEMA, Tissue.NECROSIS, Tissue.ENHANCING, NOT_TUMOUR)

Meanings = Sequence[str | None]
"""For each segment, a tissue's or a region's name, or "healthy". None for a segment of the user's own."""


class NamedLabels(NamedTuple):
    tissues: np.ndarray
    regions: tuple[Region, ...]
    user_segments: tuple[UserSegment, ...]


def meanings_of(names: Sequence[str]) -> Meanings | None:
    """What other people's segments stand for. None if the tumour cannot be told from their names."""
    meanings = list(map(meaning_of, names))
    if names and all(map(names_a_cavity, names)):  # a complete resection
        return meanings
    others = [name.replace("_", " ") for name, meaning in zip(names, meanings, strict=True) if not meaning]
    vague = [name for name in others if _SOME_TUMOUR.search(name) and may_be_tumour(name)]
    if any(map(NUMBERED_NAME.fullmatch, others)) or bool(vague) == any(meanings):
        return None  # beside "edema", a "tumour" could be the core or the whole
    return ["whole" if name.replace("_", " ") in vague else each for name, each in zip(names, meanings, strict=True)]


def may_be_tumour(name: str) -> bool:
    """Whether a segment that is alone in its file can be taken for the tumour."""
    return not any(pattern.search(name.replace("_", " ")) for pattern in (_NEVER_TUMOUR, _AROUND_TUMOUR))


def meaning_of(name: str) -> str | None:
    words = name.replace("_", " ")
    found = (meaning for meaning, (pattern, _) in _MEANINGS.items() if re.search(pattern, words, re.IGNORECASE))
    return None if _NEVER_TUMOUR.search(words) else next(found, None)


def named_labels(segments: Sequence[UserSegment], meanings: Meanings, shape: tuple[int, ...]) -> NamedLabels:
    """The `Tissue` values that segments add up to on a grid of this shape, and the regions that they can tell."""
    tissues = painted(segments, meanings, shape)
    tissues[tissues == NOT_TUMOUR] = Tissue.HEALTHY
    told = set(meanings) - {"healthy", None}
    alone = tuple(region for region in Region if told == {region.value})
    regions = alone or ALL_REGIONS[: 2 if "core" in told and "enhancing" not in told else 3]
    own = tuple(segment for segment, meaning in zip(segments, meanings, strict=True) if not meaning)
    for cavity in (segment for segment in own if segment.is_cavity):  # radiotherapy's GTV includes it
        tissues[cavity.box][cavity.voxels] = Tissue.HEALTHY
    return NamedLabels(tissues, regions, own)


def painted(segments: Sequence[UserSegment], meanings: Meanings, shape: tuple[int, ...]) -> np.ndarray:
    """The default labels and `NOT_TUMOUR`, as strokes hold them. Where segments overlap, the inner one counts."""
    values = np.zeros(shape, np.uint8)
    for value in _OUTSIDE_IN:
        for segment, meaning in zip(segments, meanings, strict=True):
            if meaning and _MEANINGS[meaning][1] == value:
                values[segment.box][segment.voxels] = value
    return values


def not_understood(names: Sequence[str], source: object) -> InputError:
    return InputError(
        f"The segment {next(name for name in names if not meaning_of(name))!r} of {source} is not understood. "
        'Name the tumour\'s segments "edema", "necrosis", "enhancing", "core" or "whole tumour", or say which '
        "convention their numbers follow."
    )


def stored_segments(layers: Sequence[Volume], header: Mapping[str, str]) -> list[UserSegment]:
    """All segments of a .seg.nrrd file. Other files have none."""
    segments = []
    for number, name in enumerate(_segment_field(header, "Name")):
        layer = layers[int(header.get(f"Segment{number}_Layer", number))]  # before Slicer 4.11, each had its own
        mask = layer.array == int(header.get(f"Segment{number}_LabelValue", 1))
        colour = tuple(map(float, header.get(f"Segment{number}_Color", "").split()))
        segments.append(UserSegment.of(name, mask, colour))
    return segments


def stored_meanings(header: Mapping[str, str]) -> Meanings | None:
    """In a .seg.nrrd of our own segments, their IDs decide, however they were renamed."""
    meanings = [each.rpartition("_")[2] if each in SEGMENT_IDS else None for each in _segment_field(header, "ID")]
    return meanings if any(meanings) else meanings_of(_segment_field(header, "Name"))


def segment_layers(result: Segmentation, convention: Convention) -> tuple[list[Volume], dict[str, str]]:
    """A .seg.nrrd's layers and header. The tumour is the first layer, and the user's segments share further ones."""
    grid = replace(result.tissues, array=convention.from_tissues(result.tissues.array))
    extent = [str(end) for length in grid.array.shape[::-1] for end in (0, length - 1)]
    geometry = ";".join([*map(str, grid.ijk_to_ras.ravel().tolist()), *extent])
    described: list[tuple[str, str, tuple[float, ...], int, int, str]] = [
        (kind.id, kind.name, kind.colour, 0, convention.values[kind.label], f"TerminologyEntry:{kind.terminology}|")
        for kind in kinds_in(result)
    ]
    added: list[np.ndarray] = []
    for value, own in enumerate(result.user_segments, 1):
        if own is result.cavity and convention is Convention.BRATS_2024 and not grid.array[own.box][own.voxels].any():
            grid.array[own.box][own.voxels] = CAVITY_LABEL
            described.append((f"Segment_{value}", own.name, own.colour, 0, CAVITY_LABEL, "|"))
            continue
        layer = next((n for n, array in enumerate(added) if not array[own.box][own.voxels].any()), len(added))
        if layer == len(added):
            added.append(np.zeros_like(grid.array))
        added[layer][own.box][own.voxels] = value
        described.append((f"Segment_{value}", own.name, own.colour, layer + 1, value, "|"))
    # Without a reference geometry, Slicer crops the file when it saves it again.
    fields = {
        "Segmentation_ConversionParameters": f"Reference image geometry|{geometry};|The grid of the scan.&",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for number, (identifier, name, colour, layer, value, tags) in enumerate(described):
        segment: dict[str, object] = {
            "ID": identifier,
            "Name": name,
            "Color": " ".join(map(str, colour)),
            "Layer": layer,
        }
        segment |= {"LabelValue": value, "Extent": " ".join(extent), "Tags": tags}
        fields |= {f"Segment{number}_{key}": str(text) for key, text in segment.items()}
    return [grid, *(Volume(array, grid.ijk_to_ras) for array in added)], fields


def _segment_field(header: Mapping[str, str], field: str) -> list[str]:
    return [header[key] for key in takewhile(header.__contains__, (f"Segment{number}_{field}" for number in count()))]
