"""A 3-D image that knows where it lies."""

from dataclasses import dataclass

import numpy as np

from .errors import InputError

MAX_VOXELS = 1024 * 1024 * 640

FLIP_LPS_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class NiftiForms:
    """The qform and the sform of a NIfTI header, as `io.nifti` reads them, and the matrix that they were taken for."""

    fields: np.ndarray
    ijk_to_ras: np.ndarray


@dataclass(frozen=True, eq=False)
class Volume:
    """
    Attributes
    ----------
    array
        Voxels indexed ``[k, j, i]``, as Slicer and SimpleITK give them. The library never writes to it.
    ijk_to_ras
        4 x 4 matrix from ``(i, j, k, 1)`` to millimetres in RAS.
    name
        What messages call it: a file's or a node's name.
    forms
        Those of the NIfTI file that the grid comes from. Viewers differ in which they use, so an output carries both.
    """

    array: np.ndarray
    ijk_to_ras: np.ndarray
    name: str = "image"
    forms: NiftiForms | None = None

    def __post_init__(self) -> None:
        if self.array.ndim != 3 or self.array.dtype.kind not in "buif":
            raise InputError(f"{self.name} is not a 3-D grey-scale volume.")
        refuse_oversize(self.name, self.array.shape)
        if self.ijk_to_ras.shape != (4, 4) or not np.isfinite(self.ijk_to_ras).all() or self.voxel_mm3 == 0:
            raise InputError(f"{self.name} has no valid voxel spacing and orientation.")

    @classmethod
    def zeros(cls, shape: tuple[int, ...], ijk_to_ras: np.ndarray, name: str) -> "Volume":
        """A grid alone: its voxels take no memory."""
        return cls(np.broadcast_to(np.uint8(0), shape), ijk_to_ras, name)

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between voxels along the array's axes, that is k, j, i."""
        return np.linalg.norm(self.ijk_to_ras[:3, 2::-1], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(self.ijk_to_ras[:3, :3])))

    @property
    def has_own_forms(self) -> bool:
        """Whether it has `forms`, and lies on the grid that they were taken for."""
        return self.forms is not None and np.allclose(self.forms.ijk_to_ras, self.ijk_to_ras, atol=1e-4)


def refuse_oversize(name: str, shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        size = " x ".join(map(str, shape[::-1]))
        raise InputError(f"{name} has {size} voxels; the limit is {MAX_VOXELS:,} (1024 x 1024 x 640).")
