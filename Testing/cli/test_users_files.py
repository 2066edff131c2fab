"""One case, saved as users save it, through the command line."""

from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.methods import model_file
from BrainTumorSegLib.pipeline import load_model, segment
from BrainTumorSegLib.preprocess.alignment import LEFT_ALONE
from support.capped import assert_refused, needs_cap, run_python
from support.clinical import rigid
from support.dicom_seg_reader import read_segments
from support.dicom_writer import in_plane, write_series
from support.patients import patient
from support.volumes import reordered


@pytest.fixture(scope="module")
def scans():
    """Without most of the background, which only takes time to write."""
    whole = patient().study.scans
    box = boxes.grown(boxes.around(whole["t1"].array > 0), 4, whole["t1"].array.shape)
    return {sequence: replace(scan, array=scan.array[box]) for sequence, scan in whole.items()}


@pytest.fixture(scope="module")
def clean(scans):
    return segment(Study(scans)).labels()


def run(*arguments):
    return main(["segment", *map(str, arguments)])


def save(path, array, matrix):
    nibabel.save(nibabel.Nifti1Image(array.T, matrix), path)


def assert_same(labels, clean, share=0.995):
    """`share` is of the voxels that either calls tumour."""
    found, expected = (in_plane(volume, "axial").array for volume in (labels, clean))
    assert np.count_nonzero(expected) > 10_000
    assert (found == expected)[(found > 0) | (expected > 0)].mean() >= share


def test_formats_orders_types_scales_and_names_do_not_matter(tmp_path, scans, clean, capsys):
    case = tmp_path / "病例 é"
    t1c = reordered(scans["t1c"], (2, 0, 1), (0, 2))
    write_volume(replace(t1c, array=t1c.array * np.float32(0.01) - 7), case / "P_T1GD.NRRD")
    write_volume(
        reordered(replace(scans["t2"], array=scans["t2"].array.astype(np.uint16)), flips=(1,)), case / "P_T2.mha"
    )
    save(case / "P_T1.NII", scans["t1"].array[None].astype(float), scans["t1"].ijk_to_ras)
    scaled = nibabel.Nifti1Image(scans["flair"].array.T, scans["flair"].ijk_to_ras)
    scaled.header.set_slope_inter(3.5, -100)
    nibabel.save(scaled, case / "P_FLAIR.nii")
    for name in (".DS_Store", "._P_T1.nii.gz", "P_T1.json", "P_segm.nii.gz"):
        (case / name).touch()
    assert run(case, "-o", tmp_path / "out.nii") == 0
    assert "contrast T1: P_T1GD.NRRD, by its name" in capsys.readouterr().out
    np.testing.assert_allclose(nibabel.load(tmp_path / "out.nii").affine, t1c.ijk_to_ras, atol=1e-4)
    assert_same(read_volume(tmp_path / "out.nii"), clean)


def test_a_z_scored_decathlon_file_on_slightly_skewed_axes_gives_the_same(tmp_path, scans, clean):
    frames = np.array([scans[sequence].array for sequence in ("flair", "t1", "t1c", "t2")], np.float32)
    skewed = clean.ijk_to_ras.copy()
    skewed[0, 1] += 0.001
    save(tmp_path / "BRATS_001.nii", (frames - frames.mean()) / frames.std(), skewed)
    assert run(tmp_path / "BRATS_001.nii", "-o", tmp_path / "out.nii") == 0
    np.testing.assert_allclose(nibabel.load(tmp_path / "out.nii").affine, skewed, atol=1e-4)
    assert_same(read_volume(tmp_path / "out.nii"), clean, 0.97)


def test_voxels_that_are_not_numbers_count_as_missing(tmp_path, scans, clean):
    rng = np.random.default_rng(0)
    for sequence, scan in scans.items():
        values = np.where(scan.array == 0, np.nan if sequence == "t1c" else -300, scan.array).astype(np.float32)
        values.put(rng.integers(values.size, size=values.size // 200), [np.nan, np.inf, -np.inf])
        save(tmp_path / f"{sequence}.nii", values, scan.ijk_to_ras)
    assert run(tmp_path, "-o", tmp_path / "out.nii") == 0
    assert_same(read_volume(tmp_path / "out.nii"), clean, 0.97)


def test_dicom_gives_the_same_as_a_dicom_segmentation(tmp_path, scans, clean, capsys):
    pytest.importorskip("highdicom")
    write_series(scans["t1c"], tmp_path, "t1c", plane="sagittal")
    write_series(scans["t1"], tmp_path, "t1", enhanced=True)
    write_series(scans["t2"], tmp_path / "more", "t2", plane="coronal")
    write_series(scans["flair"], tmp_path, "flair")
    write_series(replace(scans["t1"], array=scans["t1"].array[:3]), tmp_path, SeriesNumber=1, SeriesDescription="scout")
    assert run(tmp_path, "-o", tmp_path / "out.dcm") == 0
    shown = capsys.readouterr().out
    assert 'FLAIR: series 5 "AX T2 FLAIR"' in shown
    assert 'Not used: series 1 "scout": a localiser' in shown
    assert_same(replace(clean, array=read_segments(pydicom.dcmread(tmp_path / "out.dcm"), clean)), clean)


def test_an_oblique_header_gives_the_same(tmp_path, scans, clean):
    turn = rigid((20, -10, 15), (5, 0, 30))
    for sequence, scan in scans.items():
        save(tmp_path / f"{sequence}.nii", scan.array, turn @ scan.ijk_to_ras)
    assert run(tmp_path, "-o", tmp_path / "out.nii") == 0
    assert_same(read_volume(tmp_path / "out.nii"), clean)


def test_prepared_scans_are_left_alone_without_importing_scipy(tmp_path, scans):
    for sequence in ("t1c", "flair"):
        write_volume(scans[sequence], tmp_path / f"{sequence}.nii")
    script = "import sys; from BrainTumorSegLib.cli import main; main(); print('scipy' in sys.modules)"
    lines = run_python(script, tmp_path, "segment", ".", "-o", "out.nii").stdout.splitlines()
    assert LEFT_ALONE in lines
    assert lines[-1] == "False"


def test_without_a_contrast_t1_no_enhancement_is_invented(tmp_path, scans, capsys):
    write_volume(scans["flair"], tmp_path / "flair.nii")
    assert run(tmp_path, "-o", tmp_path / "out.nii") == 0
    assert Notice(Code.NO_CONTRAST) in capsys.readouterr().out
    assert read_volume(tmp_path / "out.nii").array.max() == 2


def test_wrong_sequences_are_refused_unless_trusted(tmp_path, scans, capsys):
    write_volume(scans["t1"], tmp_path / "a.nii")
    arguments = ("--flair", tmp_path / "a.nii", "-o", tmp_path / "out.nii")
    assert run(*arguments) == 2
    assert "the FLAIR (a.nii) looks like a T1" in capsys.readouterr().err
    assert not (tmp_path / "out.nii").exists()
    assert run(*arguments, "--trust-sequences") == 0


def test_a_model_that_cannot_serve_is_refused(tmp_path, scans, monkeypatch, capsys):
    write_volume(scans["flair"], tmp_path / "flair.nii")
    shipped = load_model(None, None)
    replace(shipped, sequences=(MriSequence.T2,)).save(tmp_path / "other.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "other.npz").read_bytes()[:-100])
    with monkeypatch.context() as later:
        later.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        shipped.save(tmp_path / "newer.npz")
    for name, cause in {"other": "trained on T2", "cut": "cut.npz is damaged", "newer": "a newer"}.items():
        assert run(tmp_path, "--model", tmp_path / f"{name}.npz", "-o", tmp_path / "out.nii") == 2
        assert cause in capsys.readouterr().err


@needs_cap
def test_bad_files_are_refused_in_one_message_under_a_cap_on_memory(tmp_path):
    small = Volume(np.random.default_rng(0).integers(0, 99, (9, 9, 9)).astype(np.int16), np.eye(4))
    write_volume(small, tmp_path / "small.nii")
    for name, shape in {"huge": (3000,) * 3, "cut": (1024, 1024, 600), "series": (128, 128, 60, 600)}.items():
        header = nibabel.Nifti1Header()
        header.set_data_shape(shape)
        (tmp_path / f"{name}.nii").write_bytes(header.binaryblock + bytes(400))
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 3000 3000 3000\nencoding: raw\n\n0"
    )
    (tmp_path / "huge.mha").write_text(
        "NDims = 3\nDimSize = 3000 3000 3000\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    )
    write_series(small, tmp_path / "huge", Rows=30000, Columns=30000)
    write_series(small, tmp_path / "cut", Rows=8000, Columns=8000)
    write_series(small, tmp_path / "gap")[4].unlink()
    write_series(small, tmp_path / "ct", Modality="CT")
    write_volume(replace(small, array=small.array[:1]), tmp_path / "slice.nii")
    write_volume(replace(small, array=0 * small.array), tmp_path / "flat.nii")
    sitk.WriteImage(sitk.Image([9, 9, 9], sitk.sitkVectorUInt8, 3), tmp_path / "colour.mha")
    for name in ("a_flair.nii", "a_t2f.nii"):
        write_volume(small, tmp_path / "two" / name)
    causes = {
        **dict.fromkeys(("--t1 huge.nii", "--t1 huge.nrrd", "--t1 huge.mha", "huge"), "the limit is"),
        **dict.fromkeys(("--t1 cut.nii", "cut"), "truncated"),
        "--t1 series.nii": "time series",
        "--t1 slice.nii": "single slice",
        "--t1 flat.nii": "constant image",
        "--t1 colour.mha": "colour",
        "--t1 small.nii": "not a head",
        "two": "two/a_flair.nii and two/a_t2f.nii",
        "gap": "missing",
        "ct": "CT, not MRI",
        "--t1 small.nii --t2 small.nii": "both T1 and T2",
        "--t1 small.nii -o small.nii": "one of the inputs",
        "--t1 small.nii -o small.nii/out.nii": "cannot be written",
        "--t1 small.nii -o out.dcm": "is not DICOM",
    }
    assert_refused(causes, tmp_path)


def test_a_result_is_replaced_only_until_it_is_edited(tmp_path, scans, capsys):
    write_volume(scans["flair"], tmp_path / "flair.nii")
    output = tmp_path / "out.nii"
    assert run(tmp_path, "-o", output) == run(tmp_path, "-o", output) == 0
    labels = read_volume(output)
    write_volume(replace(labels, array=np.roll(labels.array, 1, 0) & labels.array), output)
    edited = output.read_bytes()
    assert run(tmp_path, "-o", output) == 2
    assert "out.nii was edited" in capsys.readouterr().err
    assert output.read_bytes() == edited


def test_every_output_of_segment_spares_other_files(tmp_path, scans, capsys):
    flair = nibabel.Nifti1Image(scans["flair"].array.T, None)
    flair.set_qform(scans["flair"].ijk_to_ras, 1)
    flair.set_sform(nibabel.affines.from_matvec(np.eye(3), (15, 0, 0)) @ scans["flair"].ijk_to_ras, 2)
    (tmp_path / "case").mkdir()
    nibabel.save(flair, tmp_path / "case" / "flair.nii")
    outputs = [tmp_path / "case" / "seg.nii.gz", tmp_path / "chances.nii", tmp_path / "prepared_flair.nii.gz"]
    arguments = (tmp_path / "case", "-o", outputs[0], "--probabilities", outputs[1], "--save-prepared", tmp_path)
    for output in outputs[1:]:
        output.write_text("mine")
        assert run(*arguments) == 2
        assert (capsys.readouterr().out, output.read_text()) == ("", "mine")
        output.unlink()
    outputs[1].write_text("mine")
    assert run(*arguments, "--overwrite") == run(*arguments) == 0


def test_labels_of_sheared_dicom_are_read_back_where_they_were(tmp_path, scans, capsys):
    sheared = scans["flair"].ijk_to_ras.copy()
    sheared[:, 2] += np.tan(np.radians(10)) * sheared[:, 1]
    write_series(replace(scans["flair"], ijk_to_ras=sheared), tmp_path / "study", "flair")
    assert run(tmp_path / "study", "-o", tmp_path / "out.nii.gz") == 0
    labels = read_volume(tmp_path / "out.nii.gz")
    np.testing.assert_allclose(labels.ijk_to_ras, sheared, atol=1e-3)
    write_volume(replace(labels, ijk_to_ras=sheared), tmp_path / "truth.nrrd")
    assert main(["evaluate", str(tmp_path / "out.nii.gz"), str(tmp_path / "truth.nrrd")]) == 0
