"""
Rigid registration of one head's scans by mutual information, and whether they then show the same brain.

Any two heads can be made to match in outline and ventricles, but only one head's edges run parallel throughout, and
stop doing so at a small shift.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import SimpleITK as sitk

from ..core import boxes
from ..core.volume import Volume
from .foreground import find_foreground
from .grid import Grid, resample
from .scan import HeadScan, blurred, transformed, values_at
from .template import GRID, Template
from .template_registration import register_template, rigid

_SURELY_ALIGNED = 0.07
_UNIT_MM = 50  # ITK works in this unit here, in which a radian moves the brain about as far as a shift of 1
_SEED = 1
_LEAST_SHIFT_MM = 0.5

_LEVELS = ((2.0, 14, 8000, 3.0, 0.2), (0.8, 12, 30000, 0.8, 0.05))
"""The blur, how far beyond the brain to look, the number of samples, and the first and the least step. All in mm."""
SAME_HEAD = 0.055
"""An agreement between that of two people's scans and that of one person's different sequences."""

_BLOCK = 8  # template voxels
_DEPTH_MM = 13
_FEWEST_BLOCKS = 6
_SHIFTS = [shift for shift in product((-2, 0, 2), repeat=3) if 0 < np.count_nonzero(shift) < 3]
_SAME_IMAGE = 0.99


@dataclass(frozen=True, eq=False)
class Registration:
    """A rigid transform from the moving scan's RAS to the fixed one's, its mean shift, and whether they then agree."""

    transform: np.ndarray
    distance_mm: float
    same_head: bool


def register_pair(moving: Volume, fixed: Volume) -> Registration | None:
    """Register one scan to another of the same head. None if the fixed scan shows no brain."""
    template = Template.load()
    scan, anchor = (HeadScan.of(find_foreground(each), each.name) for each in (moving, fixed))
    if not (fit := register_template(anchor, template)):
        return None
    target = RegistrationTarget(anchor, template, fit.to_ras)
    transform, agreement = target.register(scan)
    return Registration(transform, target.distance(transform), agreement >= SAME_HEAD)


class RegistrationTarget:
    """Registers scans to an anchor, by the brain and the skull alone: the jaw and the neck move on their own."""

    def __init__(self, anchor: HeadScan, template: Template, to_ras: np.ndarray) -> None:
        coarse = anchor.coarse
        depth = resample(32 - template.height, Grid(GRID.shape, to_ras @ GRID.ijk_to_ras), Grid.of(coarse))
        box = boxes.around(depth > 16) or boxes.whole(depth.shape)
        self._anchor = Volume(coarse.array[box], Grid.of(coarse).cropped(box).ijk_to_ras)
        self._height = 32 - depth[box]
        self._template, self._to_ras = template, to_ras
        self._centre = to_ras[:3, 3]
        self._blocks = _deep_blocks(template, to_ras)
        self._detail = self.detail(anchor)

    def register(self, scan: HeadScan) -> tuple[np.ndarray, float]:
        """The rigid transform to the anchor, and their agreement. No transform, unless one agrees better."""
        best = np.eye(4), self._agreement(scan)
        for start in self._starts(scan):
            try:
                transform = self._registered(scan.moved(start)) @ start
            except RuntimeError:  # ITK's answer to scans that do not overlap
                continue
            agreement = self._agreement(scan.moved(transform))
            if agreement > best[1] and self.distance(transform) > _LEAST_SHIFT_MM:
                best = transform, agreement
            if best[1] > _SURELY_ALIGNED:
                break
        return best

    def distance(self, transform: np.ndarray) -> float:
        """How many millimetres a transform moves the brain's voxels, on average."""
        points = self._blocks[:, 0]
        return float(np.linalg.norm(transformed(transform, points) - points, axis=1).mean())

    def detail(self, scan: HeadScan) -> "Detail":
        return Detail.of(scan, self._blocks)

    def _agreement(self, scan: HeadScan) -> float:
        return float(np.nan_to_num(self._detail.agreement(self.detail(scan))))

    def _starts(self, scan: HeadScan) -> Iterator[np.ndarray]:
        """Where the header puts the scan, and failing that, where its own brain lies on the anchor's."""
        yield np.eye(4)
        if fit := register_template(scan, self._template):
            yield rigid(self._to_ras) @ np.linalg.inv(rigid(fit.to_ras))

    def _registered(self, scan: HeadScan) -> np.ndarray:
        transform = sitk.Euler3DTransform()
        for blur, beyond, samples, first_step, least_step in _LEVELS:
            region = self._height < beyond
            method = sitk.ImageRegistrationMethod()
            method.SetNumberOfWorkUnits(1)  # sums over threads would depend on their number
            method.SetNumberOfThreads(1)
            method.SetMetricAsMattesMutualInformation(32)
            method.SetMetricSamplingStrategy(method.RANDOM)
            method.SetMetricSamplingPercentage(min(samples / max(int(region.sum()), 1), 1), _SEED)
            method.SetMetricFixedMask(self._to_itk(replace(self._anchor, array=region.view(np.uint8))))
            method.SetMetricUseFixedImageGradientFilter(False)
            method.SetMetricUseMovingImageGradientFilter(False)
            method.SetInterpolator(sitk.sitkLinear)
            method.SetOptimizerAsRegularStepGradientDescent(first_step / _UNIT_MM, least_step / _UNIT_MM, 60, 0.6, 1e-9)
            method.SetInitialTransform(transform, inPlace=True)
            method.Execute(self._to_itk(blurred(self._anchor, blur)), self._to_itk(blurred(scan.coarse, blur)))
        to_scan = np.eye(4)
        to_scan[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
        to_scan[:3, 3] = self._centre + _UNIT_MM * np.array(transform.GetTranslation()) - to_scan[:3, :3] @ self._centre
        return np.linalg.inv(to_scan)

    def _to_itk(self, volume: Volume) -> sitk.Image:
        spacing = volume.spacing[::-1]
        image = sitk.GetImageFromArray(volume.array, isVector=False)
        image.SetSpacing((spacing / _UNIT_MM).tolist())
        image.SetDirection((volume.ijk_to_ras[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(((volume.ijk_to_ras[:3, 3] - self._centre) / _UNIT_MM).tolist())
        return image


def _deep_blocks(template: Template, to_ras: np.ndarray) -> np.ndarray:
    """The places of the voxels of 16 mm blocks that lie well inside the brain, one row a block."""
    middles = (slice(_BLOCK // 2, None, _BLOCK),) * 3
    corners = _BLOCK * np.argwhere(template.height[middles] < -_DEPTH_MM)
    return transformed(to_ras @ GRID.ijk_to_ras, (corners[:, None] + np.argwhere(np.ones((_BLOCK,) * 3)))[..., ::-1])


@dataclass(frozen=True, eq=False)
class Detail:
    """The gradient of a scan's fine detail in the `_deep_blocks`, and which of them it covers by about half or more."""

    gradient: np.ndarray
    covered: np.ndarray

    @classmethod
    def of(cls, scan: HeadScan, blocks: np.ndarray) -> "Detail":
        values = values_at(replace(scan.coarse, array=scan.coarse.array - blurred(scan.coarse, 4).array), blocks)
        values[values_at(scan.outline, blocks, order=0) != 1] = np.nan
        gradient = np.array(np.gradient(np.ascontiguousarray(values.T).reshape(*(_BLOCK,) * 3, -1), axis=(0, 1, 2)))
        known = np.isfinite(gradient).all(axis=0)
        return cls(np.where(known, gradient, 0), known.mean(axis=(0, 1, 2)) > 0.45)

    def agreement(self, other: "Detail") -> float:
        """How much more parallel the edges are than at shifts of 4 mm. NaN if the scans share too little."""
        if np.count_nonzero(self.covered & other.covered) < _FEWEST_BLOCKS:
            return np.nan
        return self._parallel(other) - float(np.mean([self._parallel(other, shift) for shift in _SHIFTS]))

    def is_same_image(self, other: "Detail") -> bool:
        return bool((self.covered & other.covered).any()) and self._parallel(other) > _SAME_IMAGE

    def _parallel(self, other: "Detail", shift: tuple[int, ...] = (0, 0, 0)) -> float:
        """The squared cosine between the gradients, weighted by their strength within each block."""
        first, second = (
            each.gradient[:, *(slice(max(sign * step, 0), _BLOCK + min(sign * step, 0)) for step in shift)]
            for each, sign in ((self, 1), (other, -1))
        )
        products = (first * second).sum(axis=0) ** 2
        strengths = (first * first).sum(axis=0) * (second * second).sum(axis=0)
        shares = products.sum(axis=(0, 1, 2)) / (strengths.sum(axis=(0, 1, 2)) + 1e-12)
        return float(shares[self.covered & other.covered].mean())
