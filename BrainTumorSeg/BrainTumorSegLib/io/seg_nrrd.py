"""The segments of a .seg.nrrd file, as Slicer stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile

import numpy as np

from ..core.labels import CAVITY_LABEL, Convention
from ..core.meanings import Meaning
from ..core.segment_kinds import SEGMENT_IDS, kinds_in
from ..core.segmentation import Segmentation, UserSegment, names_a_cavity
from ..core.volume import Volume


def stored_segments(layers: Sequence[Volume], header: Mapping[str, str]) -> list[UserSegment]:
    """All segments of a .seg.nrrd file. Other files have none."""
    segments = []
    for number, name in enumerate(_segment_field(header, "Name")):
        layer = layers[int(header.get(f"Segment{number}_Layer", number))]  # before Slicer 4.11, each had its own
        mask = layer.array == int(header.get(f"Segment{number}_LabelValue", 1))
        colour = tuple(map(float, header.get(f"Segment{number}_Color", "").split()))
        segments.append(UserSegment.of(name, mask, colour))
    return segments


def stored_meanings(header: Mapping[str, str]) -> list[Meaning] | None:
    """Give the meanings of our own segments, which their IDs tell however they were renamed. None in another's file."""
    identifiers = _segment_field(header, "ID")
    if not any(identifier in SEGMENT_IDS for identifier in identifiers):
        return None
    meanings = []
    for identifier, name in zip(identifiers, _segment_field(header, "Name"), strict=True):
        if identifier in SEGMENT_IDS:
            meanings.append(Meaning(identifier.rpartition("_")[2]))
        else:
            meanings.append(Meaning.CAVITY if names_a_cavity(name) else Meaning.OTHER)
    return meanings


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
