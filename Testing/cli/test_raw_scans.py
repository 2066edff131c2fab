"""Scans as a clinic has them, through the command line."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.io.provenance import read_record
from support.capped import assert_refused, needs_cap
from support.clinical import dice, mask_on, rigid
from support.dicom_writer import write_study
from support.patients import healthy_stranger, patient, patient_in_clinic
from support.real_head import BRAIN, HEAD, needs_real_head


def segmented(folder, *arguments, **scans):
    for sequence, scan in scans.items():
        write_volume(scan, folder / f"{sequence}.nii")
    assert main(["segment", str(folder), "-o", str(folder / "out" / "labels.nii"), *map(str, arguments)]) == 0
    return read_volume(folder / "out" / "labels.nii")


def moved(scan, motion):
    return replace(scan, ijk_to_ras=motion @ scan.ijk_to_ras)


def test_a_raw_dicom_study_is_segmented_on_its_own_grid_and_says_what_was_done(tmp_path, capsys):
    case, saved = patient_in_clinic(), tmp_path / "out" / "prepared"
    labels = segmented(write_study(case.study, tmp_path), "--save-prepared", saved)
    np.testing.assert_allclose(labels.ijk_to_ras, case.study.reference.ijk_to_ras, atol=1e-2)
    assert dice(labels.array > 0, mask_on(case.as_scanned(patient().tissues), labels)) > 0.75
    brain = mask_on(case.as_scanned(case.brain), labels)
    assert not labels.array[~ndimage.binary_dilation(brain, iterations=2)].any()

    assert dice(mask_on(read_volume(saved / "prepared_brain_mask.nii.gz"), labels), brain) > 0.94
    flair = read_volume(saved / "prepared_flair.nii.gz")
    assert np.median(flair.array[mask_on(case.as_scanned(patient().tissues), flair)]) > 1
    steps = read_record(tmp_path / "out" / "labels.nii").provenance.preparation
    assert "\n".join(steps) in capsys.readouterr().out
    assert all(any(word in step for step in steps) for word in ("FLAIR was registered", "extracted", "straightened"))


def test_skull_in_one_sequence_only(tmp_path):
    labels = segmented(tmp_path, t1c=patient().study.scans["t1c"], flair=patient_in_clinic().study.scans["flair"])
    assert dice(labels.array > 0, patient().tissues.array > 0) > 0.75


def test_a_sequence_that_misses_half_of_the_tumour_is_used_where_it_has_data(tmp_path, capsys):
    scans, tumour = patient().study.scans, patient().tissues.array > 0
    end = int(np.median(np.nonzero(tumour)[0]))
    labels = segmented(
        tmp_path, t2=scans["t2"], t1c=scans["t1c"], flair=replace(scans["flair"], array=scans["flair"].array[:end])
    )
    assert "The FLAIR misses" in capsys.readouterr().out
    for half in (slice(None, end), slice(end, None)):
        assert dice(labels.array[half] > 0, tumour[half]) > 0.7


def test_the_users_own_mask_bounds_the_labels(tmp_path):
    case = patient_in_clinic()
    reference, brain = case.study.reference, case.as_scanned(case.brain)
    tumour = mask_on(case.as_scanned(patient().tissues), brain)
    own = replace(brain, array=brain.array * np.uint8(7))
    own.array[int(np.quantile(np.nonzero(tumour)[0], 0.8)) :] = 0
    write_volume(own, tmp_path / "out" / "own.nrrd")
    labels = segmented(tmp_path, "--brain-mask", tmp_path / "out" / "own.nrrd", t1c=reference)
    assert np.count_nonzero(labels.array) > 5000
    assert not labels.array[~ndimage.binary_dilation(mask_on(own, labels), iterations=2)].any()
    assert "taken from own.nrrd" in read_record(tmp_path / "out" / "labels.nii").provenance.preparation[0]


def test_a_healthy_brain_gives_an_empty_result_that_says_so_unless_it_points_to_a_place(tmp_path, capsys):
    assert not segmented(tmp_path, **healthy_stranger().study.scans).array.any()
    # The U-Net suspects one thick fold of this generated cortex.
    places = read_record(tmp_path / "out" / "labels.nii").places
    assert len(places) <= 1
    assert (Notice(Code.NO_TUMOUR) in capsys.readouterr().out) == (not places)


@needs_real_head
def test_a_real_head_gives_its_brain_and_no_tumour(tmp_path):
    labels = segmented(tmp_path, "--save-prepared", tmp_path / "out", t1c=read_volume(HEAD))
    assert not labels.array.any()
    mask = read_volume(tmp_path / "out" / "prepared_brain_mask.nii.gz")
    assert dice(mask_on(mask, labels), read_volume(BRAIN).array > 0) > 0.95


@needs_cap
def test_what_cannot_be_prepared_is_refused_in_one_message_under_a_cap_on_memory(tmp_path):
    case, rng, scans = patient_in_clinic(), np.random.default_rng(0), patient().study.scans
    radius = np.linalg.norm(np.moveaxis(np.indices((76, 100, 84)), 0, -1) / (38, 50, 42) - 1, axis=-1)
    noise, texture = rng.normal(size=radius.shape), ndimage.gaussian_filter(rng.normal(size=radius.shape), 2)
    objects = {
        "ct": np.select([radius < 0.8, radius < 0.87, radius < 0.95], [35, 1100, 20], -1000) + 5 * noise,
        "noise": np.abs(noise),
        "egg": (radius < 0.85) * (1 + 4 * texture),
        "bottle": ((radius < 0.78) | (np.abs(radius - 0.9) < 0.05)) + 0.02 * np.abs(noise),
    }
    files = {name: Volume(array.astype(np.float32), np.diag([2.0, 2, 2, 1])) for name, array in objects.items()}
    files |= {
        "t1c": scans["t1c"],
        "stranger": healthy_stranger().study.scans["t2"],
        "thick": case.study.scans["flair"],
        "copy": moved(case.study.scans["flair"], np.eye(4)),
        "far": moved(files["noise"], rigid((0, 0, 0), (900, 0, 0))),
        "astray": moved(case.brain, rigid((0, 0, 0), (0, 70, 0))),
        "tumour": patient().tissues,
    }
    for name, volume in files.items():
        write_volume(volume, tmp_path / f"{name}.nii")
    causes = {
        "--t1 ct.nii": "the T1 (ct.nii) look like those of a CT",
        **{f"--t2 {name}.nii": f"({name}.nii): it is not an MRI of a head" for name in ("noise", "egg", "bottle")},
        "--t1c t1c.nii --t2 stranger.nii": "register the contrast T1 (t1c.nii) with the T2 (stranger.nii)",
        "--flair thick.nii --t2 far.nii": "register the FLAIR (thick.nii) with the T2 (far.nii)",
        "--flair thick.nii --t2 copy.nii": "same image was given as the T2 (copy.nii) and as the FLAIR (thick.nii)",
        "--flair thick.nii --brain-mask astray.nii": "astray.nii does not lie on the FLAIR",
        "--flair thick.nii --brain-mask tumour.nii": "not the size of a brain",
        "--flair thick.nii --brain-mask astray.nii -o astray.nii": "one of the inputs",
        "--flair thick.nii --save-prepared thick.nii": "cannot be written",
    }
    assert_refused(causes, tmp_path)
