"""Where a tumour lies, by an atlas in the template's space. scripts/build_atlas.py makes the atlas file."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.volume import Volume
from ..preprocess.template import GRID, VOXEL_MM
from ..preprocess.template_registration import template_transform
from .grids import moved, points_of

SHIPPED_ATLAS = Path(__file__).parents[1] / "models" / "atlas.npz"

_MOST_POINTS = 50_000
_LEAST_LOBE_SHARE = 0.05
_ONE_SIDED, _MAINLY = 0.9, 0.65
_MIDLINE_MM = 4  # the plane is known no better, so a voxel this near counts partly for each side
_LEAST_ACROSS_ML, _LEAST_ACROSS_SHARE = 0.5, 0.1
_OF_STRUCTURE, _OF_LESION = 0.1, 0.25  # an overlap of either share involves a structure


class Side(StrEnum):
    """The patient's own."""

    LEFT = "left"
    RIGHT = "right"
    BOTH = "both"


@dataclass(frozen=True)
class Location:
    """
    Attributes
    ----------
    right_share
        The share of the volume on the patient's right.
    lobes
        The share of the volume in each lobe, or in the insula, deep nuclei, brainstem or cerebellum; largest first.
        Shares under 5% are left out.
    structures
        The deep structures that are involved: a tenth of one side's, or by a quarter of the volume.
    precentral_mm
        The least distance from the precentral gyrus of either side; 0 within it.
    crosses_midline
        Whether one lesion has 0.5 mL, or a tenth of its volume, over 4 mm to each side of the midline.
    """

    right_share: float
    lobes: Mapping[str, float]
    structures: tuple[str, ...]
    precentral_mm: int
    crosses_midline: bool

    @property
    def side(self) -> Side:
        """The side that holds nine tenths of the volume, or both."""
        if max(self.right_share, 1 - self.right_share) < _ONE_SIDED:
            return Side.BOTH
        return Side.RIGHT if self.right_share > 0.5 else Side.LEFT

    @property
    def description(self) -> str:
        """Such as "left frontal (62%), temporal (30%)"."""
        shares = ", ".join(f"{name} ({share:.0%})" for name, share in self.lobes.items())
        if self.side is not Side.BOTH:
            return f"{self.side} {shares}"
        if max(self.right_share, 1 - self.right_share) < _MAINLY:
            return f"bilateral {shares}"
        return f"mainly {Side.RIGHT if self.right_share > 0.5 else Side.LEFT} {shares}"


def find_template_transform(scan: Volume) -> np.ndarray | None:
    """The 4 x 4 matrix from the template's RAS to the scan's, or None if the scan shows no brain."""
    try:
        return template_transform(scan)
    except InputError:  # a blank image
        return None


def locate(mask: Volume, template_to_ras: np.ndarray) -> Location:
    """
    The location of a boolean mask that is not empty.

    `template_to_ras` is the 4 x 4 template transform of a scan in the mask's space.
    """
    atlas, indices = _atlas(), np.flatnonzero(mask.array)
    in_template = moved(mask, np.linalg.inv(template_to_ras))
    volume_ml = len(indices) * mask.voxel_mm3 / 1000
    if len(indices) > _MOST_POINTS:
        indices = np.random.default_rng(0).choice(indices, _MOST_POINTS)
    points = points_of(in_template, np.column_stack(np.unravel_index(indices, mask.array.shape)))
    to_ijk = np.linalg.inv(GRID.ijk_to_ras)
    voxels = np.rint(points @ to_ijk[2::-1, :3].T + to_ijk[2::-1, 3]).astype(int)
    at = np.ravel_multi_index(tuple(voxels.T), GRID.shape, mode="clip")
    scale = abs(np.linalg.det(template_to_ras)) ** (1 / 3)

    def shares(kind: str) -> np.ndarray:
        return np.bincount(atlas[f"{kind}s"].take(at), minlength=len(atlas[f"{kind}_names"]) + 1)[1:] / len(at)

    lobes = sorted(zip(atlas["lobe_names"].tolist(), shares("lobe").tolist(), strict=True), key=lambda lobe: -lobe[1])
    one_side_ml = np.bincount(atlas["structures"].ravel())[1:] * (scale * VOXEL_MM) ** 3 / 2000
    involved = shares("structure") >= np.minimum(_OF_STRUCTURE * one_side_ml / volume_ml, _OF_LESION)
    rightwards = points[:, 0] * scale
    right = (rightwards / (2 * _MIDLINE_MM) + 0.5).clip(0, 1).mean()
    across = min((rightwards > _MIDLINE_MM).mean(), (rightwards < -_MIDLINE_MM).mean())
    return Location(
        round(float(right), 2),
        {name: round(share, 2) for name, share in lobes if share >= _LEAST_LOBE_SHARE},
        tuple(atlas["structure_names"][involved].tolist()),
        round(float(atlas["precentral_mm"].take(at).min() * scale)),
        bool(across >= min(_LEAST_ACROSS_ML / volume_ml, _LEAST_ACROSS_SHARE)),
    )


@cache
def _atlas() -> dict[str, np.ndarray]:
    """Maps on the template's grid: `lobes` and `structures`, numbered from 1 as their names are, and a distance."""
    with np.load(SHIPPED_ATLAS) as stored:
        return dict(stored)
