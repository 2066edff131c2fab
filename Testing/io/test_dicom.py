import gzip
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import find_case, load_study, read_study
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.dicom.choice import series_at
from BrainTumorSegLib.io.dicom.headers import series_in
from BrainTumorSegLib.io.dicom.parser import HeaderParser
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.recognition import recognise
from support.dicom_writer import in_plane, write_series
from support.volumes import OBLIQUE, reordered

GRID = OBLIQUE @ np.diag([5, -5, 5, 1])  # right-handed, with slices 10 mm apart
VOXELS = np.random.default_rng(0).integers(-50, 900, (10, 12, 14)).astype(np.int16)
VOLUME = Volume(VOXELS, GRID)
PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"


def flat(value, slices=10):
    return Volume(np.full((slices, 12, 14), value, np.int16), GRID)


def write_case(folder, **fields):
    return {
        sequence: write_series(flat(value), folder, sequence, **fields) for value, sequence in enumerate(ALL_SEQUENCES)
    }


def values_of(study):
    return {str(sequence): scan.array.max() for sequence, scan in study.scans.items()}


def edit(path, change):
    file = pydicom.dcmread(path)
    change(file)
    file.save_as(path)


def assert_same(volume, expected=VOLUME, tolerance=0):
    volume, expected = in_plane(volume, "axial"), in_plane(expected, "axial")
    np.testing.assert_allclose(volume.array, expected.array, atol=tolerance)
    np.testing.assert_allclose(volume.ijk_to_ras, expected.ijk_to_ras, atol=1e-3)


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize("plane", [None, "axial", "coronal", "sagittal"])
@pytest.mark.parametrize("flips", [(), (0,)])
def test_a_series_is_read_in_any_plane_and_order(tmp_path, plane, flips, enhanced):
    write_series(reordered(VOLUME, flips=flips), tmp_path / "né 脑" / "1", plane=plane, enhanced=enhanced)
    assert_same(load_study(tmp_path).scans["t1c"])


def test_the_grid_is_the_one_that_itk_gives(tmp_path):
    write_series(reordered(VOLUME, flips=(0,)), tmp_path / "in")
    write_volume(load_study(t2=tmp_path / "in").reference, tmp_path / "out.nii")
    ours, theirs = map(
        sitk.ReadImage, (tmp_path / "out.nii", sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "in")))
    )
    assert not sitk.GetArrayFromImage(sitk.NotEqual(*[sitk.Cast(one, sitk.sitkInt16) for one in (ours, theirs)])).any()


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless])
def test_scaled_values_are_read_in_each_syntax(tmp_path, syntax, enhanced):
    scaled = replace(VOLUME, array=VOXELS * 0.37 - 1000)
    write_series(scaled, tmp_path, syntax=syntax, enhanced=enhanced)
    assert_same(load_study(tmp_path).reference, scaled, 0.01)


@pytest.mark.parametrize("kind", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless", "padded"])
def test_a_real_scanners_file_is_decoded_in_each_syntax(tmp_path, kind):
    for number in range(3):
        file = pydicom.dcmread(PYDICOM_FILES / f"MR_small_{kind}.dcm")
        file.ImagePositionPatient[2] += number
        file.save_as(tmp_path / str(number))
    expected = pydicom.dcmread(PYDICOM_FILES / "MR_small.dcm").pixel_array
    np.testing.assert_array_equal(load_study(t2=tmp_path).reference.array, [expected] * 3)


@pytest.mark.filterwarnings("ignore:The DICOM readers")
def test_a_real_enhanced_file_lies_where_nibabel_puts_it(tmp_path):
    from nibabel.nicom.dicomwrappers import wrapper_from_file

    packed = Path(nibabel.__file__).parent / "nicom" / "tests" / "data" / "philips_mprage.dcm.gz"
    (tmp_path / "a").write_bytes(gzip.decompress(packed.read_bytes()))
    scan = load_study(tmp_path).scans["t1"]
    assert scan.array.shape == (176, 256, 256)
    expected = np.diag([-1, -1, 1, 1]) @ wrapper_from_file(tmp_path / "a").affine[:, [1, 0, 2, 3]]
    np.testing.assert_allclose(reordered(scan, flips=(0,)).ijk_to_ras, expected, atol=1e-3)


def test_each_slice_has_its_own_slope(tmp_path):
    for number, path in enumerate(write_series(VOLUME, tmp_path), 1):
        edit(path, lambda file, slope=number: file.update({"RescaleSlope": slope, "RescaleIntercept": -slope}))
    assert_same(load_study(tmp_path).reference, replace(VOLUME, array=(VOXELS - 1) * np.arange(1, 11)[:, None, None]))


def test_sheared_slices_keep_their_places(tmp_path):
    sheared = GRID.copy()
    sheared[:, 2] += 0.5 * GRID[:, 1]
    write_series(Volume(VOXELS, sheared), tmp_path)
    assert_same(load_study(tmp_path).reference, Volume(VOXELS, sheared))


def test_files_without_a_preamble_are_read(tmp_path):
    for path in write_series(VOLUME, tmp_path, syntax=uid.ImplicitVRLittleEndian):
        data = path.read_bytes()
        path.write_bytes(data[data.index(b"\x08\0\5\0") :])
    assert_same(load_study(tmp_path).reference)


@pytest.mark.parametrize(
    "other",
    [
        {"volume": flat(7), "EchoTime": 12},
        {"volume": flat(7), "ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"volume": Volume(VOXELS[:1], np.eye(4))},
        {"volume": VOLUME},
    ],
    ids=["first echo", "phase", "planning image", "copies"],
)
def test_other_images_within_a_series_are_left_out(tmp_path, other):
    write_series(folder=tmp_path / "a", sequence="t2", **other)
    write_series(VOLUME, tmp_path / "b", "t2")
    assert_same(load_study(tmp_path).scans["t2"])


def test_the_four_are_found_in_a_whole_examination(tmp_path, capfd):
    write_case(tmp_path / "DICOM")
    derived = {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]}
    others = [
        {"SeriesDescription": "3 Plane Loc"},
        {"SeriesDescription": "AX DWI"},
        {"SeriesDescription": "AX T1 POST SUB"},
        {"SeriesDescription": "COR T1 POST", **derived},
        {"SeriesDescription": "AX T1 MPRAGE POST_ND"},
        {"SeriesDescription": "T1 POST", "SOPClassUID": uid.SecondaryCaptureImageStorage, "PixelSpacing": None},
        {"SeriesDescription": "T1 POST fused", "PhotometricInterpretation": "PALETTE COLOR"},
        {"SeriesDescription": "HEAD", "Modality": "CT", "StudyDate": "20200101"},
        {"SeriesDescription": None},
    ]
    for number, fields in enumerate(others, 20):
        write_series(flat(9), tmp_path / "DICOM", SeriesNumber=number, **fields)
    write_series(flat(9, slices=4), tmp_path / "DICOM", SeriesNumber=40, SeriesDescription="T1 POST PITUITARY")
    for name in ("dicomdirtests/DICOMDIR", "test-SR.dcm", "rtplan.dcm"):
        shutil.copy(PYDICOM_FILES / name, tmp_path / "DICOM")
    for name in ("README.TXT", "DICOM/VERSION", "DICOM/._IM1.dcm", "DICOM/notes.dcm", "earlier.nii.gz"):
        (tmp_path / name).write_text("stray")
    case = pickle.loads(pickle.dumps(find_case(tmp_path)))
    assert values_of(read_study(case)) == {"t1": 0, "t1c": 1, "t2": 2, "flair": 3}
    assert case.choice[1] == (
        'contrast T1: series 9 "AX T1 MPRAGE POST" (10 axial slices 10 mm apart), by its description'
    )
    assert 'Not used: series 21 "AX DWI": diffusion' in case.choice
    assert case.choice[-1].startswith("Not used: earlier.nii.gz")
    assert (len(case.choice), len(case.scan_files), capfd.readouterr()) == (15, 40, ("", ""))


def test_folders_name_series_that_have_lost_their_descriptions(tmp_path):
    for value, sequence in enumerate(ALL_SEQUENCES):
        write_series(flat(value), tmp_path / sequence, sequence, SeriesDescription=None, ContrastBolusAgent=None)
    assert values_of(load_study(tmp_path)) == {"t1": 0, "t1c": 1, "t2": 2, "flair": 3}


def test_two_candidates_are_refused_until_one_is_chosen(tmp_path):
    write_case(tmp_path)
    other = write_series(flat(9), tmp_path, SeriesNumber=12, SeriesDescription="COR T1 +C")
    with pytest.raises(InputError, match=r'(?s)--t1c 9 .*"AX T1 MPRAGE POST".*--t1c 12 .*"COR T1 \+C"'):
        find_case(tmp_path)
    for choice in ("12", other[3], pydicom.dcmread(other[0]).SeriesInstanceUID):
        assert values_of(load_study(tmp_path, t1c=choice)) == {"t1": 0, "t1c": 9, "t2": 2, "flair": 3}
    assert values_of(load_study(tmp_path, t1c="3", t2="none")) == {"t1c": 0, "flair": 3}
    for choice, cause in [({"t1c": "77"}, "no series 77"), ({"t1c": tmp_path}, "more than one series")]:
        with pytest.raises(InputError, match=cause):
            load_study(tmp_path, **choice)
    with pytest.raises(InputError, match=r"series 9 .* both T1 and contrast T1"):
        load_study(tmp_path, t1="9", t1c="9")


def test_two_studies_are_never_mixed(tmp_path):
    write_series(flat(1), tmp_path, "t1c")
    write_series(flat(2), tmp_path, "t2")
    write_series(flat(3), tmp_path, "flair", StudyDate="20240601")
    with pytest.raises(InputError, match=r"(?s)more than one study.*20240102.*20240601"):
        find_case(tmp_path)
    assert values_of(load_study(tmp_path, t2="4")) == {"t1c": 1, "t2": 2}


def test_scans_of_one_day_that_each_have_a_study_of_their_own_are_one_case(tmp_path):
    for value, sequence in enumerate(ALL_SEQUENCES):
        write_series(flat(value), tmp_path, sequence, StudyInstanceUID=f"1.2.{value}")
    expected = {"t1": 0, "t1c": 1, "t2": 2, "flair": 3}
    assert values_of(load_study(tmp_path)) == values_of(load_study(tmp_path, t2="4")) == expected


def test_a_scan_during_the_operation_is_not_mixed_with_that_mornings(tmp_path):
    write_series(flat(1), tmp_path, "t1c")
    write_series(flat(2), tmp_path, "t2")
    write_series(flat(3), tmp_path, "flair", StudyInstanceUID="1.2.3")
    with pytest.raises(InputError, match="more than one study"):
        find_case(tmp_path)


def test_two_patients_are_refused_even_if_chosen(tmp_path):
    write_series(VOLUME, tmp_path / "a", "t1c")
    write_series(VOLUME, tmp_path / "b", "flair", PatientID="0002")
    for arguments in ({"folder": tmp_path}, {"t1c": tmp_path / "a", "flair": tmp_path / "b"}):
        with pytest.raises(InputError, match="two patients"):
            find_case(**arguments)


@pytest.mark.parametrize("lost", [[1], [5], [8], [3, 4, 5]])
def test_missing_slices_are_refused_and_the_series_can_be_left_out(tmp_path, lost):
    files = write_case(tmp_path)["t2"]
    for number in lost:
        files[number].unlink()
    with pytest.raises(InputError, match=rf"AX T2 TSE.* missing .* after {files[lost[0] - 1].name}"):
        find_case(tmp_path)
    assert len(load_study(tmp_path, t2="none").scans) == 3


@pytest.mark.parametrize("syntax", [None, uid.RLELossless])
def test_a_last_slice_cut_off_anywhere_is_refused(tmp_path, capfd, syntax):
    last = write_series(Volume(VOXELS[:3], GRID), tmp_path, syntax=syntax, ending=".dcm")[-1]
    data = last.read_bytes()
    for length in range(0, len(data) - 10, 13):
        if not 128 < length < 132:
            last.write_bytes(data[:length])
            with pytest.raises(InputError, match=rf"{last.name}.* truncated"):
                load_study(tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("enhanced", [False, True])
def test_any_corruption_of_a_header_is_harmless_or_refused(tmp_path, enhanced):
    path = write_series(Volume(VOXELS[:3, :4, :4], GRID), tmp_path, enhanced=enhanced)[0]
    rng, data, refusals = np.random.default_rng(0), np.fromfile(path, np.uint8), 0
    for _ in range(60):
        corrupt = data.copy()
        corrupt[rng.integers(132, len(data), 2)] = rng.integers(256, size=2)
        corrupt.tofile(path)
        try:
            load_study(tmp_path)
        except InputError:
            refusals += 1
    assert 0 < refusals < 60


@pytest.mark.parametrize(
    ("volumes", "fields", "cause"),
    [
        ([VOLUME], {"Modality": "CT"}, "CT, not MRI"),
        ([VOLUME], {"PhotometricInterpretation": "RGB"}, "colour"),
        ([flat(1, slices=1)], {}, "a single slice"),
        ([VOLUME, VOLUME], {}, "a time series"),
        ([VOLUME], {"ImageOrientationPatient": None}, "not a stack"),
        ([VOLUME], {"ImageOrientationPatient": [0] * 6}, "not a stack"),
        ([VOLUME], {"Rows": 30000, "Columns": 30000}, "the limit is"),
    ],
)
def test_what_is_no_mr_volume_is_called_what_it_is(tmp_path, volumes, fields, cause):
    for number, volume in enumerate(volumes):
        for path in write_series(volume, tmp_path, ending=f".{number}", **fields):
            edit(path, lambda file: setattr(file, "SOPInstanceUID", uid.generate_uid()))
    for arguments in ({"folder": tmp_path}, {"t1c": tmp_path}):
        with pytest.raises(InputError, match=cause):
            find_case(**arguments)


def test_a_data_set_may_be_folders_of_dicom(tmp_path):
    for name in "ab":
        write_case(tmp_path / name / "DICOM", PatientID=name)
    labels = [tmp_path / "a" / "seg.nii", tmp_path / "b_seg.nii"]
    for path in labels:
        path.touch()
    found = [(case.name, len(case.series), case.labels) for case in find_labelled_cases(tmp_path)]
    assert found == [("a", 4, labels[0]), ("b", 4, labels[1])]


def test_image_files_are_read_without_pydicom(tmp_path):
    write_volume(VOLUME, tmp_path / "t1.nii")
    code = "import sys, BrainTumorSegLib.cli.segment; BrainTumorSegLib.load_study(sys.argv[1]); print(*sys.modules)"
    library = Path(sys.modules["BrainTumorSegLib"].__file__).parents[1]
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True, cwd=library).split()
    assert "SimpleITK" in modules
    assert "pydicom" not in modules


ANONYMISERS = {
    "one UID": lambda: {"SeriesInstanceUID": "1.2.3"},
    "no UID": lambda: {"SeriesInstanceUID": ""},
    "a UID a slice": lambda: {"SeriesInstanceUID": uid.generate_uid()},
    "a study a slice": lambda: {"SeriesInstanceUID": uid.generate_uid(), "StudyInstanceUID": uid.generate_uid()},
}
NAMELESS = {"SeriesDescription": "", "SeriesNumber": 1}


@pytest.mark.parametrize("anonymiser", ANONYMISERS)
@pytest.mark.parametrize(
    ("fields", "in_folders"),
    [({}, False), (NAMELESS, False), (NAMELESS | {"SeriesTime": "", "ContrastBolusAgent": ""}, True)],
    ids=["described", "by timing", "by folder"],
)
def test_series_are_told_apart_without_their_uids(tmp_path, anonymiser, fields, in_folders):
    for value, sequence in enumerate(ALL_SEQUENCES):
        for path in write_series(flat(value), tmp_path / (sequence * in_folders), sequence):
            edit(path, lambda file: file.update(fields | ANONYMISERS[anonymiser]()))
    assert values_of(load_study(tmp_path)) == {"t1": 0, "t1c": 1, "t2": 2, "flair": 3}


@pytest.mark.parametrize("anonymiser", ANONYMISERS)
def test_two_planes_without_their_uids_are_two_series_and_a_cut_off_slice_is_noticed(tmp_path, anonymiser):
    files = [write_series(VOLUME, tmp_path, plane=plane, ending=f".{plane}") for plane in ("axial", "coronal")]
    for path in files[0] + files[1]:
        edit(path, lambda file: file.update(ANONYMISERS[anonymiser]()))
    assert sorted(sorted(series.files) for series in series_at(tmp_path)) == sorted(map(sorted, files))
    assert_same(load_study(t1c=files[1][0]).reference)
    data = files[1][-1].read_bytes()
    files[1][-1].write_bytes(data[: data.index(b"\x28\0\x10\0")])
    with pytest.raises(InputError, match="truncated"):
        load_study(t1c=files[1][0])


def test_an_enhanced_file_is_recognised_by_its_nested_fields_and_a_field_map_is_set_aside(tmp_path):
    unnamed = {"enhanced": True, "SeriesDescription": None}
    (contrast,) = write_series(flat(1), tmp_path, "t1c", **unnamed)
    field_map = {"RepetitionTime": 3.8, "InversionTime": None, "AcquisitionContrast": "T1"}
    write_series(flat(2), tmp_path, "t1", **unnamed, **field_map)
    assert recognise([("", series_in(contrast).fields)])[0].sequence == "t1c"
    assert series_in(tmp_path / "gone") is None
    assert values_of(load_study(tmp_path)) == {"t1c": 1}


@pytest.mark.parametrize("signed", [0, 1])
def test_bits_that_are_not_stored_are_dropped(tmp_path, signed):
    stored = VOXELS if signed else np.abs(VOXELS)
    with_overlay = replace(VOLUME, array=(stored & 0xFFF) | 0x2000)
    write_series(with_overlay, tmp_path, BitsStored=12, HighBit=11, PixelRepresentation=signed)
    assert_same(load_study(tmp_path).reference, replace(VOLUME, array=stored))


@pytest.mark.filterwarnings("ignore")
def test_headers_that_share_a_parser_are_as_pydicom_reads_each_alone():
    parser = HeaderParser()
    paths = sorted([*PYDICOM_FILES.glob("[MC][RT]_*.dcm"), *PYDICOM_FILES.glob("dicomdirtests/98892003/*/*")])
    assert len(paths) > 20
    for path in paths:
        alone, header = pydicom.dcmread(path, force=True), parser.parse(path)
        for element in alone:
            if element.keyword and element.tag < 0x7FE00010:
                assert parser.value(header.dataset, element.keyword) == element.value, (path.name, element.keyword)
        if not header.syntax.startswith(("1.2.840.10008.1.2.4", uid.RLELossless)):
            offset, length = header.pixel_bytes
            assert path.read_bytes()[offset : offset + length] == alone.PixelData
