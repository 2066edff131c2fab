"""A trained model, and its file: arrays and JSON in one `.npz`, which can run no code."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, NoReturn
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Region
from ..core.sequences import MriSequence
from ..io.outputs import output_file
from .registry import METHODS, method_named

FORMAT_VERSION = 1
SHIPPED_MODELS = Path(__file__).resolve().parents[1] / "models"

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a method's training gives: arrays, the names of the features used, and settings fit for JSON."""

    arrays: Arrays
    features: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Model:
    """
    Attributes
    ----------
    sequences
        Those that it was trained on.
    locator
        The arrays of the locator whose regions the method was trained on.
    training
        The number of cases, a digest of their files, the seed and the program's version.
    traits
        The lowest and highest value of each of `novelty.traits` among the training cases.
    regions
        Those that its training labels told.
    """

    method: str
    sequences: tuple[MriSequence, ...]
    locator: Arrays
    fitted: Fitted
    training: Mapping[str, Any]
    traits: Mapping[str, Sequence[float]] = field(default_factory=dict)
    regions: tuple[Region, ...] = ALL_REGIONS

    @property
    def as_published(self) -> bool:
        """Whether it is of a paper's method as published, rather than of the hybrid or of a method of our own."""
        return bool(self.fitted.settings.get("as_published"))

    def regions_from(self, sequences: Sequence[MriSequence]) -> tuple[Region, ...]:
        """What it can tell from these scans. Without a contrast T1 the core would be a guess."""
        has_parts = MriSequence.T1C in sequences and not method_named(self.method).whole_only
        return tuple(region for region in self.regions if has_parts or region is Region.WHOLE)

    def calibrated(self, probability: np.ndarray) -> np.ndarray:
        """For users: of the voxels that get a value, that share lies in the region, if training could fit this."""
        (slope, offset), probability = self.fitted.settings.get("calibration", (1, 0)), probability.clip(0, 1)
        favouring = math.exp(offset) * probability**slope
        return favouring / (favouring + (1 - probability) ** slope)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        header = {"format": FORMAT_VERSION, "features": self.fitted.features, "settings": self.fitted.settings}
        header |= {name: getattr(self, name) for name in ("method", "sequences", "training", "traits", "regions")}
        arrays = nested("locator", self.locator) | nested("method", self.fitted.arrays)
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with output_file(path, overwrite=overwrite) as partial, ZipFile(partial, "w") as archive:
            for name, array in arrays.items():
                entry = ZipInfo(f"{name}.npy")
                # Weights of 16 bits hardly shrink, and inflating them would slow every run.
                entry.compress_type = ZIP_STORED if array.dtype == np.float16 else ZIP_DEFLATED
                with archive.open(entry, "w") as file:
                    np.lib.format.write_array(file, array, allow_pickle=False)

    @classmethod
    def load(cls, path: Path) -> "Model":
        if not path.is_file():
            raise InputError(f"The model file {path} does not exist.")
        try:
            with np.lib.npyio.NpzFile(BytesIO(path.read_bytes()), allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes(), object_hook=ModelEntries)
                if header["format"] > FORMAT_VERSION:
                    raise InputError(f"The model file {path} was made by a newer BrainTumorSeg; update this one.")
                arrays = dict(archive)
            if header["method"] not in METHODS:
                raise InputError(f"The model file {path} is for {header['method']!r}, which is no known method.")
            if broken := next((name for name, array in arrays.items() if not _is_sound(name, array)), None):
                raise InputError(f"The model file {path} is damaged: {broken} holds values that are not finite.")
            fitted = Fitted(part(arrays, "method"), tuple(header["features"]), header["settings"])
            sequences = tuple(map(MriSequence, header["sequences"]))
            recorded = header["training"], header["traits"], tuple(map(Region, header.get("regions", ALL_REGIONS)))
            return cls(header["method"], sequences, part(arrays, "locator"), fitted, *recorded)
        except InputError:
            raise
        except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"The model file {path} is damaged, or is not a BrainTumorSeg model.") from error


def nested(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """Arrays under a common name, so that several parts can share one file."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def part(arrays: Arrays, prefix: str) -> dict[str, np.ndarray]:
    """The inverse of `nested`."""
    start = f"{prefix}/"
    return ModelEntries((name.removeprefix(start), array) for name, array in arrays.items() if name.startswith(start))


class ModelEntries(dict):
    """Only a method knows which entries it needs, so one that a file lacks is refused when it is asked for."""

    def __missing__(self, name: str) -> NoReturn:
        raise InputError(f"The model is damaged, or is not a BrainTumorSeg model: it lacks the entry {name!r}.")


def _is_sound(name: str, array: np.ndarray) -> bool:
    if array.dtype == np.float16:  # by the exponent's bits, as numpy computes slowly in this type
        return (array.view(np.uint16) & 0x7C00).max(initial=0) < 0x7C00
    if array.dtype.kind != "f":
        return True
    return not np.isnan(array).any() if name.endswith("threshold") else np.isfinite(array).all()  # a leaf's is infinite
