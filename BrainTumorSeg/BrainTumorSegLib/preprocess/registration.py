"""Rigid alignment of one head's scans, by mutual information."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ..core import boxes
from ..core.volume import Volume
from .agreement import Detail, deep_blocks
from .grid import Grid, resample
from .scan import Scan, blurred, transformed
from .template import GRID, Template
from .template_registration import find_pose, rigid

_SURELY_ALIGNED = 0.07
_UNIT_MM = 50  # ITK works in this unit here, in which a radian moves the brain about as far as a shift of 1
_SEED = 1
_LEAST_MOTION_MM = 0.5

_LEVELS = ((2.0, 14, 8000, 3.0, 0.2), (0.8, 12, 30000, 0.8, 0.05))
"""The blur, how far beyond the brain to look, the number of samples, and the first and the least step. All in mm."""


class Aligner:
    """Lays scans on an anchor, by the brain and the skull alone: the jaw and the neck move on their own."""

    def __init__(self, anchor: Scan, template: Template, to_ras: np.ndarray) -> None:
        coarse = anchor.coarse
        depth = resample(32 - template.height, Grid(GRID.shape, to_ras @ GRID.ijk_to_ras), Grid.of(coarse))
        box = boxes.around(depth > 16) or boxes.whole(depth.shape)
        self._anchor = Volume(coarse.array[box], Grid.of(coarse).cropped(box).ijk_to_ras)
        self._height = 32 - depth[box]
        self._template, self._to_ras = template, to_ras
        self._centre = to_ras[:3, 3]
        self._blocks = deep_blocks(template, to_ras)
        self._detail = self.detail(anchor)

    def align(self, scan: Scan) -> tuple[np.ndarray, float]:
        """The motion that lays the scan on the anchor, and their agreement. No motion, unless one agrees better."""
        best = np.eye(4), self._agreement(scan)
        for start in self._starts(scan):
            try:
                motion = self._registered(scan.moved(start)) @ start
            except RuntimeError:  # ITK's answer to scans that do not overlap
                continue
            agreement = self._agreement(scan.moved(motion))
            if agreement > best[1] and self.distance(motion) > _LEAST_MOTION_MM:
                best = motion, agreement
            if best[1] > _SURELY_ALIGNED:
                break
        return best

    def distance(self, motion: np.ndarray) -> float:
        """How many millimetres a motion moves the brain's voxels, on average."""
        points = self._blocks[:, 0]
        return float(np.linalg.norm(transformed(motion, points) - points, axis=1).mean())

    def detail(self, scan: Scan) -> Detail:
        return Detail.of(scan, self._blocks)

    def _agreement(self, scan: Scan) -> float:
        return float(np.nan_to_num(self._detail.agreement(self.detail(scan))))

    def _starts(self, scan: Scan) -> Iterator[np.ndarray]:
        """Where the header puts the scan, and failing that, where its own brain lies on the anchor's."""
        yield np.eye(4)
        if pose := find_pose(scan, self._template):
            yield rigid(self._to_ras) @ np.linalg.inv(rigid(pose.to_ras))

    def _registered(self, scan: Scan) -> np.ndarray:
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
