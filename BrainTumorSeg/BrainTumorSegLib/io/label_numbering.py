"""Label images in a numbering of the user's own, such as ``1=edema,2=enhancing,3=necrosis``."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.labels import Region, Tissue
from ..core.meanings import Meaning
from ..core.segmentation import Segmentation
from ..core.volume import Volume

NOTES_PREFIX = "BrainTumorSeg numbers "

_NUMBERS = {str(value) for value in range(1, 256)}


def check_numbering(numbering: Mapping[str, Meaning]) -> None:
    """Refuse what cannot number an output: each tissue, and the cavity, takes one number of its own."""
    parts = [meaning.stroke_value if meaning.is_tumour else meaning for meaning in numbering.values()]
    are_parts = all(meaning.is_tumour or meaning is Meaning.CAVITY for meaning in numbering.values())
    if not (numbering.keys() <= _NUMBERS and are_parts and len(set(parts)) == len(parts)):
        raise InputError(
            f"{numbering_text(numbering)} cannot number an output. Give edema, necrosis, enhancing and cavity each "
            "one number from 1 to 255, as in 1=edema,2=necrosis,3=enhancing."
        )


def renumbered(result: Segmentation, numbering: Mapping[str, Meaning]) -> tuple[Volume, str]:
    """
    Give a result as a label image in the user's numbers, and the text that declares what they mean in it.

    Raises
    ------
    InputError
        If the result holds something that has no number.
    """
    check_numbering(numbering)
    numbers = {meaning.stroke_value: int(label) for label, meaning in numbering.items()}
    labels, declared = np.zeros(result.tissues.array.shape, np.uint8), {}

    for tissue, name in result.names.items():
        voxels = np.isin(result.tissues.array, _with_old_core(tissue))
        if tissue in numbers:
            labels[voxels] = numbers[tissue]
            declared[str(numbers[tissue])] = _meaning_in(result.regions, tissue)
        elif voxels.any():
            raise InputError(f"{numbering_text(numbering)} has no number for the {name}.")

    for segment in result.user_segments:
        if segment is result.cavity and None in numbers:
            labels[segment.box][segment.voxels] = numbers[None]
            declared[str(numbers[None])] = Meaning.CAVITY
        elif segment.voxels.any():
            raise InputError(f"{numbering_text(numbering)} has no number for {segment.name!r}. Write .seg.nrrd.")

    return replace(result.tissues, array=labels), numbering_text(declared or numbering)


def numbering_text(numbering: Mapping[str, Meaning]) -> str:
    return ",".join(f"{label}={meaning}" for label, meaning in numbering.items())


def _with_old_core(tissue: Tissue) -> list[Tissue]:
    """Only BraTS 2015 tells non-enhancing core from necrosis."""
    return [tissue, Tissue.NON_ENHANCING] if tissue is Tissue.NECROSIS else [tissue]


def _meaning_in(regions: tuple[Region, ...], tissue: Tissue) -> Meaning:
    """A result that outlines fewer regions must not be read back as one that outlines all."""
    if len(regions) == 1:
        return Meaning(regions[0].value)
    if tissue is Tissue.NECROSIS:
        return Meaning.NECROSIS if Region.ENHANCING in regions else Meaning.CORE
    return Meaning.EDEMA if tissue is Tissue.EDEMA else Meaning.ENHANCING
