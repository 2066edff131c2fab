"""A trained model, and its file: arrays and JSON in one `.npz`, which can run no code."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..core.errors import InputError
from ..core.sequences import MriSequence
from ..io.outputs import output_file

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
    calibration
        The slope and offset that correct the log odds of the probabilities that users get.
    """

    method: str
    sequences: tuple[MriSequence, ...]
    locator: Arrays
    fitted: Fitted
    training: Mapping[str, Any]
    traits: Mapping[str, Sequence[float]] = field(default_factory=dict)
    calibration: Sequence[float] = (1, 0)

    def calibrated(self, probability: np.ndarray) -> np.ndarray:
        """The probability for users: of the voxels that get a value, that share lies in the region."""
        (slope, offset), probability = self.calibration, probability.clip(0, 1)
        favouring = math.exp(offset) * probability**slope
        return favouring / (favouring + (1 - probability) ** slope)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        header = {"format": FORMAT_VERSION, "features": self.fitted.features, "settings": self.fitted.settings}
        header |= {name: getattr(self, name) for name in ("method", "sequences", "training", "traits", "calibration")}
        arrays = nested("locator", self.locator) | nested("method", self.fitted.arrays)
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with output_file(path, overwrite=overwrite) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> "Model":
        if not path.is_file():
            raise InputError(f"The model file {path} does not exist.")
        try:
            with np.lib.npyio.NpzFile(BytesIO(path.read_bytes()), allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["format"] > FORMAT_VERSION:
                    raise InputError(f"The model file {path} was made by a newer BrainTumorSeg; update this one.")
                arrays = dict(archive)
            fitted = Fitted(part(arrays, "method"), tuple(header["features"]), header["settings"])
            sequences = tuple(map(MriSequence, header["sequences"]))
            if (header["method"], header["training"].get("data")) == ("cascade", "aaa6711acdf13ce0ea562d2e"):
                header.setdefault("calibration", (1.25, 0.45))  # the first shipped file does not hold its own yet
            recorded = header["training"], header["traits"], header.get("calibration", cls.calibration)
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
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
