"""
What users would run in place of this product, written as the libraries' own examples write it.

  python benchmarks/peers.py NAME FOLDER

FOLDER is one of those of inputs.py. The last line printed is the seconds that the job took, reading included.
"""

import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import surface_distance
from sklearn.ensemble import RandomForestClassifier

from BrainTumorSegLib import load_study
from BrainTumorSegLib.core.labels import ALL_REGIONS
from layout import Input
from support.plain_wavelet import plain_features


def plain_wavelet_forest(files: Input) -> float:
    """The paper's features over the brain's box, and a forest's prediction. Fitting the forest is not counted."""
    start = time.perf_counter()
    scans = {name: scan.array.astype(np.float32) for name, scan in load_study(files.scans).scans.items()}
    box = tuple(slice(along.min(), along.max() + 1) for along in np.nonzero(scans["flair"]))
    brain = scans["flair"][box] != 0
    features = plain_features({name: scan[box] for name, scan in scans.items()})
    samples = np.stack([values[brain] for values in features.values()], axis=1)
    seconds = time.perf_counter() - start
    truth = sitk.GetArrayFromImage(sitk.ReadImage(files.file("truth")))[box][brain]
    forest = RandomForestClassifier(25, n_jobs=-1, random_state=0).fit(samples[::50], truth[::50])
    start = time.perf_counter()
    forest.predict(samples)
    return seconds + time.perf_counter() - start


def surface_distances(files: Input) -> float:
    """Dice, Hausdorff and HD95 of each region; no lesion-wise scores."""
    start = time.perf_counter()
    images = [sitk.ReadImage(files.file(name)) for name in ("truth", "labels")]
    for region in ALL_REGIONS:
        masks = [region.mask(sitk.GetArrayViewFromImage(image)) for image in images]
        surface_distance.compute_dice_coefficient(*masks)
        if all(mask.any() for mask in masks):
            distances = surface_distance.compute_surface_distances(*masks, images[0].GetSpacing()[::-1])
            for percent in (95, 100):
                surface_distance.compute_robust_hausdorff(distances, percent)
    return time.perf_counter() - start


def stock_preparation(files: Input) -> float:
    """N4 and a rigid registration of each DICOM series; no brain extraction."""
    start = time.perf_counter()
    series = [sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)) for folder in files.scans.iterdir()]
    fixed, *others = (_n4(sitk.ReadImage(names, sitk.sitkFloat32)) for names in sorted(series, key=len, reverse=True))
    for moving in others:
        sitk.Resample(moving, fixed, _registration(fixed, moving))
    return time.perf_counter() - start


def _n4(image: sitk.Image) -> sitk.Image:
    small = sitk.Shrink(image, [max(round(4 / spacing), 1) for spacing in image.GetSpacing()])
    corrector = sitk.N4BiasFieldCorrectionImageFilter()
    corrector.Execute(small, sitk.OtsuThreshold(small, 0, 1, 200))
    return sitk.Cast(image / sitk.Exp(corrector.GetLogBiasFieldAsImage(image)), sitk.sitkFloat32)


def _registration(fixed: sitk.Image, moving: sitk.Image) -> sitk.Transform:
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.01, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsGradientDescent(1.0, 100, convergenceMinimumValue=1e-6, convergenceWindowSize=10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    method.SetInitialTransform(sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform()))
    return method.Execute(fixed, moving)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (plain_wavelet_forest, surface_distances, stock_preparation)}
    print(jobs[sys.argv[1]](Input(Path(sys.argv[2]))))
