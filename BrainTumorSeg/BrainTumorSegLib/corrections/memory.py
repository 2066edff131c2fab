"""What corrections need to know of a case, worked out once for all its updates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from .. import pipeline
from ..core import boxes, separable
from ..core.brain import Brain
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Region
from ..core.progress import Progress, silent
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.study import Study
from ..core.volume import Volume
from ..io.outputs import output_file
from ..methods.model_file import Model, nested, part
from ..methods.protocol import Prediction
from ..preprocess.grid import Grid
from ..preprocess.restore import restore_values

_LEVELS = 255


@dataclass(frozen=True, eq=False)
class CaseMemory:
    """
    Attributes
    ----------
    brain, grid
        The prepared scans at 1 mm, and where they lie.
    probabilities
        (3, *brain.shape): the model's probabilities of whole, core and enhancing, from 0 to 255.
    """

    brain: Brain
    grid: Grid
    probabilities: np.ndarray

    @classmethod
    def of(
        cls,
        study: Study,
        model: str | Path | Model | None = None,
        progress: Progress = silent,
        *,
        trust_sequences: bool = False,
        probabilities: Mapping[Region, Volume] | None = None,
    ) -> "CaseMemory":
        """
        Prepare the scans, and segment them unless a result's `probabilities` are given.

        The other arguments are those of `segment`.
        """
        model = pipeline.load_model(None, model)
        progress("Preparing the scans", 0)
        ready = pipeline.prepare_for(model, study, trust_sequences=trust_sequences)
        if probabilities:
            return cls._resampled(ready.brain, ready.grid, probabilities)
        prediction = pipeline.predict_prepared(ready, model, progress)
        calibrated = {region: model.calibrated(values) for region, values in prediction.probabilities.items()}
        return cls.from_prediction(ready.brain, ready.grid, replace(prediction, probabilities=calibrated))

    @classmethod
    def from_result(cls, result: Segmentation) -> "CaseMemory":
        """From ``segment(study, probabilities=True, prepared=True)``, with no further preparing or segmenting."""
        if not (result.prepared and result.prepared.brain_mask and result.probabilities):
            raise InputError("The result must come from segment(..., probabilities=True, prepared=True).")
        mask, images = result.prepared.brain_mask, {name: scan.array for name, scan in result.prepared.scans.items()}
        return cls._resampled(Brain(images, mask.array), Grid.of(mask), result.probabilities)

    @classmethod
    def _resampled(cls, brain: Brain, grid: Grid, probabilities: Mapping[Region, Volume]) -> "CaseMemory":
        levels, working = np.zeros((len(ALL_REGIONS), *brain.shape), np.uint8), Volume(brain.mask, grid.ijk_to_ras)
        for region, volume in probabilities.items():
            if not 0 <= volume.array.min() <= volume.array.max() <= 1 + 0.5 / _LEVELS:
                raise InputError(f"{volume.name} holds no probabilities: its values do not all lie from 0 to 1.")
            if box := boxes.around(volume.array > 0.5 / _LEVELS):
                box = boxes.grown(box, 2, volume.array.shape)
                values = restore_values(volume.array[box], Grid.of(volume).cropped(box), working).array
                levels[ALL_REGIONS.index(region)] = np.rint(values.clip(0, 1) * _LEVELS)
        return cls(brain, grid, levels)

    @classmethod
    def from_prediction(cls, brain: Brain, grid: Grid, prediction: Prediction) -> "CaseMemory":
        levels = np.zeros((len(ALL_REGIONS), *brain.shape), np.uint8)
        for region, probability in prediction.probabilities.items():
            levels[ALL_REGIONS.index(region)][prediction.box] = np.rint(probability * _LEVELS)
        return cls(brain, grid, levels)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """The file holds the prepared scans, so it is patient data."""
        arrays = {"mask": self.brain.mask, "ijk_to_ras": self.grid.ijk_to_ras, "belief": self.probabilities}
        arrays |= nested("images", {str(sequence): image for sequence, image in self.brain.images.items()})
        with output_file(Path(path), overwrite=overwrite) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: str | Path) -> "CaseMemory":
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            brain = Brain({MriSequence(name): image for name, image in part(arrays, "images").items()}, arrays["mask"])
            return cls(brain, Grid(brain.shape, arrays["ijk_to_ras"]), arrays["belief"])
        except (OSError, BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{path} cannot be read as the memory of a case.") from error

    def probabilities_in(self, box: boxes.Box, voxel_mm: int = 1) -> np.ndarray:
        """(3, *box): the probabilities from 0 to 1, in a box of the 1 mm or the 2 mm grid."""
        levels = self.probabilities[:, *boxes.scaled(box, voxel_mm)]
        if voxel_mm == 2:
            levels = separable.halve(levels.astype(np.uint16))
        return levels * np.float32(1 / (_LEVELS * voxel_mm**3))

    def probabilities_at(self, at: tuple[np.ndarray, ...]) -> np.ndarray:
        """(3, count): the probabilities from 0 to 1 of 1 mm voxels, given as one array of indices an axis."""
        return self.probabilities[:, at[0], at[1], at[2]] * np.float32(1 / _LEVELS)

    @cached_property
    def intensities(self) -> np.ndarray:
        """(sequences, *shape) at 2 mm: the scans slightly smoothed, and with their extremes compressed."""
        coarse = self.brain.at(2)
        inside = separable.blur(coarse.mask, 0.5) + 1e-3
        return np.array([np.arcsinh(separable.blur(coarse.images[each], 0.5) / inside) for each in coarse.sequences])
