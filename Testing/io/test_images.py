import gc
import gzip
import os
from dataclasses import replace
from itertools import product

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import (
    OUTPUT_ENDINGS,
    read_frames,
    read_volume,
    with_forms_of,
    write_frames,
    write_volume,
)
from BrainTumorSegLib.io.label_output import check_image_output
from BrainTumorSegLib.io.whole_files import written_whole
from support.volumes import OBLIQUE

VOXELS = np.random.default_rng(0).integers(1, 900, (30, 40, 50)).astype(np.int16)
VOLUME = Volume(VOXELS, OBLIQUE)


def save_nifti(path, array=VOXELS.T, affine=OBLIQUE):
    nibabel.save(nibabel.Nifti1Image(array, affine), path)
    return path


def assert_is_the_volume(volume):
    np.testing.assert_array_equal(volume.array, VOXELS)
    np.testing.assert_allclose(volume.ijk_to_ras, OBLIQUE, atol=1e-4)


@pytest.mark.parametrize("ending", [*OUTPUT_ENDINGS, ".NII.GZ", ".NII.gz", ".Nii", ".NRRD", ".MHA"])
def test_a_volume_survives_every_format_and_name(tmp_path, ending):
    path = tmp_path / "né 脑" / f"Scan 1.5T{ending}"
    write_volume(VOLUME, path)
    volume = read_volume(path)
    gc.collect()
    assert_is_the_volume(volume)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("ending", [".mhd", ".nhdr"])
def test_a_header_with_its_data_beside_it_is_read(tmp_path, ending):
    write_volume(VOLUME, tmp_path / "a.nrrd")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nrrd"), tmp_path / f"b{ending}")
    assert_is_the_volume(read_volume(tmp_path / f"b{ending}"))


def test_an_output_overlays_its_input_in_another_reader(tmp_path):
    write_volume(read_volume(save_nifti(tmp_path / "in.nii.gz")), tmp_path / "out.nii.gz")
    written = nibabel.load(tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(written.dataobj, VOXELS.T)
    np.testing.assert_allclose([written.get_sform(), written.get_qform()], [OBLIQUE] * 2, atol=1e-4)


def test_one_frame_of_four_dimensions_is_a_volume(tmp_path):
    assert_is_the_volume(read_volume(save_nifti(tmp_path / "a.nii.gz", VOXELS.T[..., None])))


def test_scaled_big_endian_voxels_in_several_gzip_members_are_read(tmp_path):
    image = nibabel.Nifti1Image((VOXELS.T * 2 - 20).astype(">i2"), OBLIQUE, nibabel.Nifti1Header(endianness=">"))
    image.set_data_dtype(">i2")
    image.header.set_slope_inter(0.5, 10)
    data = image.to_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(data[:50_000]) + gzip.compress(data[50_000:]))
    assert_is_the_volume(read_volume(tmp_path / "a.nii.gz"))


@pytest.mark.parametrize("ending", [".nii", ".nii.gz"])
@pytest.mark.parametrize(("kind", "slope"), [("<f4", 1), (">f8", 1), ("<f4", 2)])
def test_voxels_that_are_not_numbers_stay_missing(tmp_path, ending, kind, slope):
    stored = VOXELS.astype(kind)
    stored[0], stored[3, 4, 5], stored[6, 7, 8], stored[9, 9, 9] = np.nan, np.inf, -np.inf, 0
    image = nibabel.Nifti1Image(stored.T, OBLIQUE, nibabel.Nifti1Header(endianness=kind[0]))
    image.set_data_dtype(kind)
    image.header.set_slope_inter(slope, 0)
    path, data = tmp_path / f"a{ending}", (gzip.compress if ending == ".nii.gz" else bytes)(image.to_bytes())
    path.write_bytes(data)
    np.testing.assert_array_equal(read_volume(path).array, np.where(np.isfinite(stored), stored * slope, np.nan))
    path.write_bytes(data[:-20])
    with pytest.raises(InputError, match="truncated"):
        read_volume(path)


@pytest.mark.parametrize("codes", [(1, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 1)])
def test_the_qform_and_the_sform_are_weighed_as_in_slicer(tmp_path, codes):
    slicer = pytest.importorskip("slicer")
    image = nibabel.Nifti1Image(VOXELS.T, None)
    image.set_qform(OBLIQUE, codes[0])
    image.set_sform(np.diag([-1, 1, 1, 1]) @ OBLIQUE, codes[1])
    nibabel.save(image, tmp_path / "a.nii")
    scene = slicer.vtkMRMLScene()
    node, storage = map(scene.AddNewNodeByClass, ("vtkMRMLScalarVolumeNode", "vtkMRMLVolumeArchetypeStorageNode"))
    storage.SetFileName(str(tmp_path / "a.nii"))
    assert storage.ReadData(node)
    volume = read_volume(tmp_path / "a.nii")
    bounds = np.zeros(6)
    node.GetRASBounds(bounds)
    corners = np.array([[*corner, 1] for corner in product(*((-0.5, side - 0.5) for side in VOXELS.T.shape))])
    places = (corners @ volume.ijk_to_ras.T)[:, :3]
    np.testing.assert_allclose(np.transpose([places.min(0), places.max(0)]).ravel(), bounds, atol=1e-3)


def test_an_unpacked_namesake_does_not_lend_its_voxels(tmp_path):
    save_nifti(tmp_path / "a.nii", VOXELS.T // 2)
    assert_is_the_volume(read_volume(save_nifti(tmp_path / "a.nii.gz")))


@pytest.mark.parametrize("skew", [0.004, 0.2])
@pytest.mark.parametrize("ending", OUTPUT_ENDINGS)
def test_skewed_axes_are_kept_quietly(tmp_path, capfd, skew, ending):
    skewed = OBLIQUE.copy()
    skewed[0, 1] += skew
    environment = dict(os.environ)
    volume = read_volume(save_nifti(tmp_path / "a.nii", affine=skewed))
    output = tmp_path / f"out{ending}"
    write_volume(volume, output)
    written = nibabel.load(output).affine if "nii" in ending else skewed
    np.testing.assert_allclose([written, read_volume(output).ijk_to_ras], [skewed] * 2, atol=1e-4)
    np.testing.assert_array_equal(read_volume(output).array, VOXELS)
    assert capfd.readouterr().err == ""
    assert os.environ == environment


DAMAGE = {
    "halved": lambda data: data[: len(data) // 2],
    "short by a few bytes": lambda data: data[:-20],
    "empty": lambda data: b"",
    "text": lambda data: b"not an image\n" * 100,
    "overwritten": lambda data: data[:-9000] + bytes(20) + data[-8980:],
}


@pytest.mark.parametrize(
    ("ending", "damage"),
    [(e, d) for e in OUTPUT_ENDINGS for d in DAMAGE if (e, d) != (".nii", "overwritten")],  # that has no checksum
)
def test_a_damaged_file_is_refused_in_one_message(tmp_path, capfd, ending, damage):
    path = tmp_path / f"scan{ending}"
    write_volume(VOLUME, path)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with pytest.raises(InputError, match=r"scan.* truncated, corrupt"):
        read_volume(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((8, 8), np.int16), "single slice"),
        (np.ones((8, 8, 1), np.int16), "single slice"),
        (np.ones((8, 8, 8, 5), np.int16), "5 volumes"),
        (np.ones((8, 8, 8), np.complex64), "complex"),
        (np.zeros((8, 8, 8), [("R", "u1"), ("G", "u1"), ("B", "u1")]), "colour"),
    ],
)
def test_what_is_not_a_volume_is_called_what_it_is(tmp_path, array, cause):
    with pytest.raises(InputError, match=cause):
        read_volume(save_nifti(tmp_path / "a.nii", array))


def test_an_oversize_header_is_refused_before_the_voxels_are_read(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="the limit is"):
        read_volume(tmp_path / "a.nii")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("scan.nii", "one of the inputs"),
        ("link.nii", "one of the inputs"),
        ("out.png", "must end in"),
        ("out.mhd", "must end in"),
        (".", "is a folder"),
        ("scan.nii/out.nii", "cannot be written"),
        ("x" * 300 + ".nii", "cannot be written"),
        ("caf\udce9.nii", "not valid Unicode"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_bad_output_is_refused(tmp_path, name, cause):
    scan = save_nifti(tmp_path / "scan.nii")
    (tmp_path / "link.nii").symlink_to(scan)
    with pytest.raises(InputError, match=cause):
        check_image_output(tmp_path / name, [scan])


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")

    def fail():
        with written_whole(path) as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("ending", OUTPUT_ENDINGS)
def test_running_out_of_room_is_an_error_and_leaves_no_file(tmp_path, ending):
    resource = pytest.importorskip("resource")
    write_volume(VOLUME, tmp_path / f"whole{ending}")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / f"whole{ending}").stat().st_size - 100, limits[1]))
    try:
        with pytest.raises(OSError, match="could not be written"):
            write_volume(VOLUME, tmp_path / f"cut{ending}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == [f"whole{ending}"]


def with_two_forms(path, codes, order="<"):
    image = nibabel.Nifti1Image(VOXELS.T, None, nibabel.Nifti1Header(endianness=order))
    image.set_qform(OBLIQUE, codes[0])
    image.set_sform(nibabel.affines.from_matvec(np.eye(3), (15, 0, 0)) @ OBLIQUE, codes[1])
    nibabel.save(image, path)
    return nibabel.load(path)


@pytest.mark.parametrize("codes", [(1, 2), (1, 1), (2, 4), (1, 0), (0, 2), (0, 0)])
@pytest.mark.parametrize(("ending", "order"), [(".nii.gz", "<"), (".nii", ">")])
def test_an_output_lies_on_its_scan_whichever_form_a_viewer_uses(tmp_path, codes, ending, order):
    scan, output = with_two_forms(tmp_path / f"scan{ending}", codes, order), tmp_path / f"out{ending}"
    volume = read_volume(tmp_path / f"scan{ending}")
    in_slicer = with_forms_of(Volume(VOXELS, volume.ijk_to_ras), tmp_path / f"scan{ending}")
    for frames in ([volume], [in_slicer] * 2):
        write_frames(frames, output)
        written = nibabel.load(output)
        np.testing.assert_allclose(written.affine, scan.affine, atol=1e-4)
        if all(codes):
            np.testing.assert_allclose(written.get_qform(), OBLIQUE, atol=1e-4)
            assert (written.header["qform_code"], written.header["sform_code"]) == codes
        again = read_frames(output)[0][-1]
        np.testing.assert_array_equal(again.array, VOXELS)
        np.testing.assert_allclose(again.ijk_to_ras, volume.ijk_to_ras, atol=1e-4)


def test_a_volume_that_was_moved_does_not_take_its_files_forms_along(tmp_path):
    with_two_forms(tmp_path / "scan.nii", (1, 2))
    write_volume(replace(read_volume(tmp_path / "scan.nii"), ijk_to_ras=np.eye(4)), tmp_path / "out.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "out.nii").affine, np.eye(4))


@pytest.mark.parametrize(("shift", "is_exact"), [(0, True), (15, False)])
def test_a_sheared_sform_counts_unless_the_qform_lies_elsewhere(tmp_path, capfd, shift, is_exact):
    sheared = OBLIQUE.copy()
    sheared[:, 2] += np.tan(np.radians(10)) * OBLIQUE[:, 1]
    write_volume(Volume(VOXELS, sheared), tmp_path / "a.nii")
    image = nibabel.load(tmp_path / "a.nii")
    image.header["qoffset_x"] += shift
    nibabel.save(nibabel.Nifti1Image(VOXELS.T, None, image.header), tmp_path / "b.nii")
    expected = sheared if is_exact else image.header.get_qform()
    np.testing.assert_allclose(read_volume(tmp_path / "b.nii").ijk_to_ras, expected, atol=1e-4)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("ending", [".nii", ".nii.gz"])
def test_nifti_2_is_named_for_what_it_is(tmp_path, ending):
    nibabel.save(nibabel.Nifti2Image(VOXELS.T, OBLIQUE), tmp_path / f"a{ending}")
    with pytest.raises(InputError, match="is NIfTI-2"):
        read_volume(tmp_path / f"a{ending}")
