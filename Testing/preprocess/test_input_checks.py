from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import InputError, MriSequence, Volume, load_study
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.preprocess.foreground import find_foreground
from BrainTumorSegLib.preprocess.input_checks import check_scan
from BrainTumorSegLib.preprocess.preparation import prepare
from support.patients import patient
from support.perturbations import cropped


def with_voxels(scan, sides_mm):
    """A 1 mm scan on another grid; the sides are those along i, j and k."""
    steps = np.array(sides_mm[::-1], float)
    blurred = ndimage.uniform_filter(scan.array.astype(np.float32), np.rint(steps).astype(int))
    array = ndimage.affine_transform(blurred, steps, 0, tuple((scan.array.shape // steps).astype(int)), order=1)
    return replace(scan, array=array, ijk_to_ras=scan.ijk_to_ras @ np.diag([*sides_mm, 1]))


def refusal(folder, capsys, **scans):
    for name, scan in scans.items():
        write_volume(scan, folder / "case" / f"{name}.nii")
    assert main(["segment", str(folder / "case"), "-o", str(folder / "out.nii")]) == 2
    assert not (folder / "out.nii").exists()
    return capsys.readouterr().err


@pytest.mark.parametrize("sides_mm", [(1.1, 1.1, 1.1), (1, 1, 5)])
def test_a_resampled_copy_is_refused_as_the_same_image(tmp_path, capsys, sides_mm):
    t1 = cropped(patient().study).scans["t1"]
    message = refusal(tmp_path, capsys, t1=t1, t1c=with_voxels(t1, sides_mm))
    assert "same image was given as the T1 (t1.nii) and as the contrast T1 (t1c.nii)" in message


@pytest.mark.parametrize(("name", "sides_mm"), [("t2", (3, 3, 3)), ("flair", (2.4, 2.4, 4))])
def test_a_functional_or_diffusion_volume_is_refused(tmp_path, capsys, name, sides_mm):
    volume = with_voxels(cropped(patient().study).scans["t2"], sides_mm)
    assert "functional or diffusion" in refusal(tmp_path, capsys, **{name: volume})


def test_a_sharp_flair_with_thick_slices_is_a_head(real_case):
    flair = load_study(real_case("MS_Bashiri_104252")).only([MriSequence.FLAIR])
    assert 1.0e6 < prepare(flair).brain.mask.sum() < 1.8e6


@pytest.mark.parametrize("voxel_mm", [3, 4])
def test_noise_in_large_voxels_is_no_head(tmp_path, capsys, voxel_mm):
    noise = np.random.default_rng(0).random((162 // voxel_mm,) * 3, np.float32)
    assert "not an MRI of a head" in refusal(tmp_path, capsys, t1=Volume(noise, np.diag([*[voxel_mm] * 3, 1.0])))


@pytest.mark.parametrize("window", [(0, 80), (-20, 180), (-160, 240)])
def test_a_windowed_ct_is_refused_but_not_an_mri_with_its_fat_cut_off(window):
    radius = np.linalg.norm(np.moveaxis(np.indices((80, 100, 86)), 0, -1) / (40, 50, 43) - 1, axis=-1)
    layers, noise = [radius < 0.8, radius < 0.88, radius < 0.96], np.random.default_rng(0).normal(0, 3, radius.shape)

    def check(brain, skull, scalp):
        array = np.clip(np.select(layers, [brain, skull, scalp], -1000) + noise, *window)
        check_scan(find_foreground(Volume(array, np.diag([2.0, 2, 2, 1]))), MriSequence.T1, "it")

    check(33 + noise * np.ptp(window) / 40, window[0] + 5, 1000)
    with pytest.raises(InputError, match="CT"):
        check(33, 1100, 20)
