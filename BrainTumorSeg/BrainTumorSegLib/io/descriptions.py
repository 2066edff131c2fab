"""The dataset.json with which nnU-Net and the Medical Segmentation Decathlon describe a data set."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import MriSequence
from .names import image_stem, sequence_named
from .tables import plain_text

DESCRIPTION_FILE = "dataset.json"
DECATHLON_FRAMES = {MriSequence.FLAIR: 0, MriSequence.T1: 1, MriSequence.T1C: 2, MriSequence.T2: 3}


@dataclass(frozen=True)
class Description:
    channels: dict[MriSequence, int]
    labels: dict[str, set[int]]
    """The values of each label or region, by its name in lower case."""

    @property
    def edema_value(self) -> int | None:
        edema = self.values_of("edema") or self.values_of("whole") - self.values_of("core")
        return min(edema) if len(edema) == 1 else None

    def values_of(self, pattern: str) -> set[int]:
        """Of the first label in whose name the pattern is found."""
        return next((values for name, values in self.labels.items() if re.search(pattern, name)), set())


def description_of(image: Path) -> Description | None:
    """The description beside an image file, or beside its folder. None for another program's file of this name."""
    paths = (folder / DESCRIPTION_FILE for folder in image.absolute().parents[:2])
    if not (path := next(filter(Path.is_file, paths), None)):
        return None
    try:
        fields = json.loads(path.read_bytes())
        if not isinstance(fields, dict) or not (names := fields.get("channel_names") or fields.get("modality")):
            return None
        known = [
            (sequence, int(number)) for number, name in names.items() if (sequence := sequence_named(plain_text(name)))
        ]
        description = Description(dict(known), _label_values(fields.get("labels", {})))
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is not a valid description of a data set: {error}.") from error
    if not known or len(known) != len(description.channels):
        raise InputError(f"The channels in {path} must name T1, T1ce, T2 or FLAIR once each: {list(names.values())}.")
    return description


def numbered_channel(path: Path) -> tuple[str, int] | None:
    """The case and the channel in a name such as BraTS_001_0002.nii.gz."""
    match = re.fullmatch(r"(.+)_(000\d)", image_stem(path))
    return (match[1], int(match[2])) if match else None


def _label_values(labels: dict) -> dict[str, set[int]]:
    # Older files map values to names; newer ones map names to a value, or to a region's list of values.
    values = {}
    for key, entry in labels.items():
        name, value = (entry, key) if key.isdigit() else (key, entry)
        values[plain_text(name).lower()] = {int(one) for one in (value if isinstance(value, list) else [value])}
    return values
