"""Labels as SEG, RTSTRUCT and SR, from every form of series, checked by readers that did not write them."""

import copy
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom.uid import ImplicitVRLittleEndian, RLELossless
from scipy import ndimage

from BrainTumorSegLib import InputError, Volume, find_case, read_labels, read_study, save_dicom
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.segmentation import UserSegment
from BrainTumorSegLib.io.images import read_volume, write_volume
from support.dicom_seg_reader import read_segments
from support.dicom_writer import write_series
from support.results import result_of
from support.volumes import OBLIQUE, reordered

pytest.importorskip("highdicom")


def ragged_labels(seed):
    """Nested tissues with holes, islands in holes and single voxels, which reach the image's edge."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(6, 24, 29)), (0, 1.5, 1.5))
    labels = np.array([0, 2, 3, 1], np.uint8)[np.digitize(field / field.std(), (-0.6, 0.4, 1.1))]
    labels[[0, 3]] = 0
    return labels


# The scan holds the labels themselves, so that a result on its grid is simply the scan.
LABELS = ragged_labels(0)
VOLUME = Volume(LABELS, OBLIQUE)
THICK = Volume(LABELS, OBLIQUE @ np.diag([0.6, 0.6, 2.5, 1]))
SHEARED = Volume(LABELS, OBLIQUE @ [[1, 0, 0, 0], [0, 1, 0.4, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
REMOVED = dict.fromkeys(("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyTime"))


def rewritten(change):
    def apply(paths):
        for number, path in enumerate(paths):
            file = pydicom.dcmread(path)
            change(file, number)
            file.save_as(path)

    return apply


@rewritten
def placeholders(file, _):
    file.PatientSex, file.SOPClassUID = "0000", "1.3.6.1.4.1.9590.100.1.2.5"
    for tag, kind, text in (
        (0x00100030, "DA", b"ANON"),
        (0x00080030, "TM", b"10:00:00"),
        (0x00080020, "DA", b"00000000"),
    ):
        file[tag] = pydicom.dataelem.RawDataElement(pydicom.tag.Tag(tag), kind, len(text), text, 0, False, True)


@rewritten
def wavering_orientation(file, number):
    file.ImageOrientationPatient = [round(each + 2e-6 * (number % 2), 7) for each in file.ImageOrientationPatient]


@rewritten
def a_series_for_each_slice(file, number):
    file.SeriesInstanceUID = f"1.2.3.4.{number + 1}"


@rewritten
def geometry_in_each_frame(file, _):
    (shared,) = file.SharedFunctionalGroupsSequence
    for keyword in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        element = shared.pop(keyword)
        for frame in file.PerFrameFunctionalGroupsSequence:
            frame.add(copy.deepcopy(element))


@rewritten
def with_a_first_echo(file, _):
    first = copy.deepcopy(file.PerFrameFunctionalGroupsSequence)
    for frame in first:
        frame.MREchoSequence[0].EffectiveEchoTime = 10.0
    file.PerFrameFunctionalGroupsSequence = [*first, *file.PerFrameFunctionalGroupsSequence]
    file.NumberOfFrames, file.PixelData = 12, bytes(len(file.PixelData)) + file.PixelData


def split_in_two(paths):
    for half in (1, 0):
        file = pydicom.dcmread(paths[0])
        file.PixelData = file.pixel_array[3 * half :][:3].tobytes()
        file.PerFrameFunctionalGroupsSequence = file.PerFrameFunctionalGroupsSequence[3 * half :][:3]
        file.NumberOfFrames, file.SOPInstanceUID = 3, f"1.2.3.{half + 1}"
        file.save_as(paths[0].with_name("second") if half else paths[0])


FORMS = {
    "classic": (VOLUME, {}, None),
    "enhanced": (VOLUME, {"enhanced": True}, None),
    "thick and oblique": (THICK, {"syntax": ImplicitVRLittleEndian}, None),
    "sagittal": (VOLUME, {"plane": "sagittal", "syntax": RLELossless}, None),
    "downwards": (reordered(VOLUME, flips=(0,)), {"PatientName": "Müller^李", "enhanced": True}, None),
    "sheared": (SHEARED, {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Jörg"}, None),
    "fields removed": (VOLUME, REMOVED | dict.fromkeys(("SliceThickness", "FrameOfReferenceUID")), None),
    "placeholders": (VOLUME, {}, placeholders),
    "unknown sex": (VOLUME, {"PatientSex": "U", "PatientBirthDate": "00000000"}, None),
    "wavering orientation": (VOLUME, {}, wavering_orientation),
    "a series for each slice": (VOLUME, {}, a_series_for_each_slice),
    "geometry in each frame": (VOLUME, {"enhanced": True}, geometry_in_each_frame),
    "two echoes": (VOLUME, {"enhanced": True, "sequence": "t2"}, with_a_first_echo),
    "split in two": (VOLUME, {"enhanced": True}, split_in_two),
}


def case_of(folder, form="classic"):
    volume, options, change = FORMS[form]
    paths = write_series(volume, folder / "scans", **options)
    if change:
        change(paths)
    return find_case(folder / "scans")


def result_on(case, regions=ALL_REGIONS, change=lambda labels: labels):
    scan = read_study(case).reference
    tissues = replace(scan, array=change(scan.array.astype(np.uint8)))
    return result_of(tissues, regions, "cascade").as_made()


def edited(result):
    """With a corner erased, and a segment of the user's that overlaps the tumour."""
    labels, cavity = result.tissues.array.copy(), np.zeros(result.tissues.array.shape, bool)
    labels[:, :5, :5], cavity[2:4, 2:5, 1:6] = 0, True
    own = UserSegment.of("Resektionshöhle", cavity, (0, 0, 1))
    return replace(result, tissues=replace(result.tissues, array=labels), user_segments=(own,))


def errors_in(path):
    report = subprocess.run(["dciodvfy", path], capture_output=True, encoding="utf-8", errors="replace", check=False)
    return [line for line in report.stderr.splitlines() if line.startswith("Error")]


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
class TestEveryForm:
    @pytest.fixture(scope="class", params=FORMS)
    @classmethod
    def written(cls, request, tmp_path_factory):
        """A folder with the scans and with an edited result in each format; the case; and that result."""
        folder = tmp_path_factory.mktemp("form")
        result = edited(result_on(case := case_of(folder, request.param)))
        for format in ("seg", "rtstruct", "sr"):
            save_dicom(result, case, folder / f"{format}.dcm", format)
        return folder, case, result

    @pytest.mark.parametrize("format", ["seg", "rtstruct"])
    def test_an_edited_result_comes_back_voxel_for_voxel(self, written, format):
        folder, case, result = written
        as_stored = pydicom.dcmread(folder / f"{format}.dcm")
        as_stored.remove_private_tags()  # as many a PACS does
        as_stored.save_as(folder / "plain.dcm")
        for back in (read_labels(folder / f"{format}.dcm"), read_labels(folder / "plain.dcm", case)):
            np.testing.assert_array_equal(back.tissues.array, result.tissues.array)
            np.testing.assert_allclose(back.tissues.ijk_to_ras, result.tissues.ijk_to_ras)
            ((own,), (given,)) = back.user_segments, result.user_segments
            assert (own.name, own.box, own.voxels.tolist()) == (given.name, given.box, given.voxels.tolist())
        assert as_stored.SeriesDescription == "BrainTumorSeg cascade, edited"

    @pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
    @pytest.mark.parametrize("format", ["seg", "rtstruct", "sr"])
    def test_the_validator_finds_no_error(self, written, format):
        assert errors_in(written[0] / f"{format}.dcm") == []

    def test_each_frame_lies_on_the_image_that_it_refers_to(self, written):
        folder, case, result = written
        save_dicom(replace(result, user_segments=()), case, folder / "tumour.dcm")
        file = pydicom.dcmread(folder / "tumour.dcm")
        sources = {each.SOPInstanceUID: each for each in map(pydicom.dcmread, (folder / "scans").iterdir())}
        np.testing.assert_array_equal(read_segments(file, result.tissues), result.tissues.array)
        for frame in file.PerFrameFunctionalGroupsSequence:
            (image,) = frame.DerivationImageSequence[0].SourceImageSequence
            source = sources[image.ReferencedSOPInstanceUID]
            assert source.SeriesInstanceUID in [each.SeriesInstanceUID for each in file.ReferencedSeriesSequence]
            for keyword in ("StudyInstanceUID", "PatientID", "PatientName"):
                assert file.get(keyword) == source.get(keyword, "")
            if number := image.get("ReferencedFrameNumber"):
                source = source.PerFrameFunctionalGroupsSequence[number - 1].PlanePositionSequence[0]
            position = frame.PlanePositionSequence[0].ImagePositionPatient
            np.testing.assert_allclose(position, source.ImagePositionPatient, atol=1e-3)


@pytest.mark.parametrize("seed", range(1, 6))
def test_contours_hold_the_centres_of_their_voxels_and_no_others(tmp_path, seed):
    from matplotlib.path import Path

    write_series(Volume(labels := ragged_labels(seed), THICK.ijk_to_ras), tmp_path / "scans")
    save_dicom(result_on(case := find_case(tmp_path / "scans")), case, tmp_path / "out.dcm", "rtstruct")
    found, to_ijk = np.zeros_like(labels), np.linalg.inv(np.diag([-1, -1, 1, 1]) @ THICK.ijk_to_ras)
    centres = np.argwhere(np.ones(labels.shape[1:]))[:, ::-1] + (0.011, 0.023)  # off the keyholes' cuts
    for roi in pydicom.dcmread(tmp_path / "out.dcm").ROIContourSequence:
        for contour in roi.ContourSequence:  # united, as by a system that knows no holes
            ijk = np.reshape(contour.ContourData, (-1, 3)) @ to_ijk[:3, :3].T + to_ijk[:3, 3]
            inside = Path(ijk[:, :2]).contains_points(centres).reshape(labels.shape[1:])
            found[round(ijk[0, 2])][inside] += np.uint8(roi.ReferencedROINumber)
    np.testing.assert_array_equal(found, labels)


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="plastimatch is not installed")
@pytest.mark.parametrize("volume", [Volume(LABELS, np.diag([-1, -1, 5, 1.0])), THICK], ids=["axial", "oblique"])
def test_plastimatch_reads_the_structure_set(tmp_path, volume):
    write_series(volume, tmp_path / "scans")
    result = result_on(case := find_case(tmp_path / "scans"))
    save_dicom(result, case, tmp_path / "out.dcm", "rtstruct")
    write_volume(result.tissues, tmp_path / "grid.nrrd")
    command = "plastimatch convert --input out.dcm --fixed grid.nrrd --output-prefix masks --prefix-format nrrd"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    for name, label in (("edema", 2), ("enhancing tumour", 3)):
        (path,) = (tmp_path / "masks").glob(f"{name.split()[0]}*")
        mask, true = read_volume(path).array > 0, result.tissues.array == label
        assert 2 * (mask & true).sum() / (mask.sum() + true.sum()) > 0.98


def described(path):
    return [
        (each.SegmentLabel, each.SegmentedPropertyTypeCodeSequence[0].CodeValue, each.SegmentAlgorithmType)
        for each in pydicom.dcmread(path).SegmentSequence
    ]


def test_the_segments_carry_their_names_codes_and_making(tmp_path):
    result = result_on(case := case_of(tmp_path))
    save_dicom(result, case, tmp_path / "out.dcm")
    assert described(tmp_path / "out.dcm") == [
        ("necrotic or non-enhancing core", "6574001", "AUTOMATIC"),
        ("edema", "79654002", "AUTOMATIC"),
        ("enhancing tumour", "C113842", "AUTOMATIC"),
    ]
    save_dicom(
        edited(result_on(case, ALL_REGIONS[:1], lambda labels: np.uint8(2) * (labels > 0))), case, tmp_path / "out.dcm"
    )
    assert described(tmp_path / "out.dcm") == [
        ("whole tumour", "4147007", "SEMIAUTOMATIC"),
        ("Resektionshöhle", "85756007", "MANUAL"),
    ]
    assert read_labels(tmp_path / "out.dcm").regions == ALL_REGIONS[:1]
    with pytest.raises(InputError, match="was edited"):
        save_dicom(result, case, tmp_path / "out.dcm")


@pytest.mark.parametrize("format", ["seg", "rtstruct", "sr"])
@pytest.mark.parametrize("kept", [0, 2])
def test_a_result_or_a_segment_may_be_empty(tmp_path, kept, format):
    result = result_on(case := case_of(tmp_path), change=lambda labels: labels * (labels == kept))
    save_dicom(result, case, tmp_path / "out.dcm", format)
    if format == "sr":
        assert measurement_groups(tmp_path / "out.dcm")["enhancing tumour"] == {"Volume": 0}
    else:
        np.testing.assert_array_equal(read_labels(tmp_path / "out.dcm").tissues.array, result.tissues.array)
    assert not shutil.which("dciodvfy") or errors_in(tmp_path / "out.dcm") == []


def test_labels_may_be_cropped_and_in_another_order(tmp_path):
    result = result_on(case := case_of(tmp_path))
    cropped = Volume(LABELS[1:], OBLIQUE @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]])
    save_dicom(replace(result, tissues=reordered(cropped, (2, 0, 1), (1,))), case, tmp_path / "out.dcm")
    file = pydicom.dcmread(tmp_path / "out.dcm")
    np.testing.assert_array_equal(read_segments(file, VOLUME), LABELS)
    assert file.SeriesDescription.endswith("automatic")


def measurement_groups(path):
    """Each group's numbers by its name, and the ends of its lines, read without the library that wrote them."""

    def named(item):
        return item.ConceptNameCodeSequence[0].CodeMeaning

    file = pydicom.dcmread(path)
    assert file.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    (measurements,) = (item for item in file.ContentSequence if named(item) == "Imaging Measurements")
    groups = {}
    for group in measurements.ContentSequence:
        (name,) = (item.TextValue for item in group.ContentSequence if named(item) == "Tracking Identifier")
        numbers = [item for item in group.ContentSequence if item.ValueType == "NUM"]
        groups[name] = {named(item): float(item.MeasuredValueSequence[0].NumericValue) for item in numbers}
        groups[name] |= {
            f"{named(n)} ends": n.ContentSequence[0].GraphicData for n in numbers if "ContentSequence" in n
        }
    return groups


def test_the_structured_report_holds_the_volumes_and_diameters(tmp_path):
    k, j, i = np.ogrid[:20, :60, :60]
    labels = np.uint8(3) * (((k - 10) / 4) ** 2 + ((j - 30) / 10) ** 2 + ((i - 35) / 20) ** 2 <= 1)
    write_series(Volume(labels, np.diag([-1, -1, 2, 1.0])), tmp_path / "scans")
    save_dicom(edited(result_on(case := find_case(tmp_path / "scans"))), case, tmp_path / "out.dcm", "sr")
    groups = measurement_groups(tmp_path / "out.dcm")
    assert groups["enhancing tumour"]["Volume"] == pytest.approx(np.count_nonzero(labels) * 0.002)
    assert (groups["edema"]["Volume"], groups["Resektionshöhle"]["Volume"]) == (0, 0.06)
    lesion = groups["enhancing tumour, lesion 1"]
    assert (lesion["Long axis"], lesion["Short axis"]) == pytest.approx((41, 21), abs=1)
    np.testing.assert_allclose(np.reshape(lesion["Long axis ends"], (2, 3)).mean(axis=0), (35, 30, 20), atol=1)


def test_what_cannot_be_written_is_refused_beforehand(tmp_path, monkeypatch):
    source = write_series(VOLUME, tmp_path / "a", ending=".dcm")[0]
    other = write_series(VOLUME, tmp_path / "a", ending=".dcm", SeriesNumber=1, SeriesDescription="DWI")[0]
    write_volume(VOLUME, tmp_path / "t1c.nii")
    case, output = find_case(tmp_path / "a"), tmp_path / "out.dcm"
    result = result_on(case)
    for labels, files, path, cause in [
        (result, case, source, "one of the inputs"),
        (result, case, other, "is not as this program wrote it"),
        (result, find_case(t1c=tmp_path / "t1c.nii"), output, "is not DICOM"),
        (replace(result, tissues=SHEARED), case, output, "does not lie on the grid"),
    ]:
        with pytest.raises(InputError, match=cause):
            save_dicom(labels, files, path)
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(InputError, match=r"braintumorseg\[dicom-seg\]"):
        save_dicom(result, case, output)
    assert not output.exists()


@pytest.mark.parametrize("format", ["seg", "rtstruct", "sr"])
@pytest.mark.parametrize(
    ("character_set", "name"), [("ISO_IR 100", "Müller^Jörg"), ("ISO_IR 192", "Yamada^Tarou=山田^太郎")]
)
def test_names_in_any_script_are_written_as_utf_8(tmp_path, format, character_set, name):
    write_series(VOLUME, tmp_path / "scans", SpecificCharacterSet=character_set, PatientName=name)
    case = find_case(tmp_path / "scans")
    save_dicom(edited(result_on(case)), case, tmp_path / "out.dcm", format)
    assert pydicom.dcmread(tmp_path / "out.dcm").SpecificCharacterSet == "ISO_IR 192"
    for text in (name, "Resektionshöhle"):
        assert text.encode() in (tmp_path / "out.dcm").read_bytes()


def test_only_a_structure_set_needs_contourpy(tmp_path, monkeypatch):
    case = case_of(tmp_path)
    monkeypatch.setitem(sys.modules, "contourpy", None)
    monkeypatch.delitem(sys.modules, "BrainTumorSegLib.dicom_export.rtstruct", raising=False)
    for format in ("seg", "sr"):
        save_dicom(result_on(case), case, tmp_path / f"{format}.dcm", format)
    with pytest.raises(InputError, match="takes contourpy"):
        save_dicom(result_on(case), case, tmp_path / "rtstruct.dcm", "rtstruct")


def test_a_folder_of_exports_holds_only_dicom_and_a_changed_or_renamed_report_is_kept(tmp_path):
    case, folder = case_of(tmp_path), tmp_path / "out"
    for format in ("seg", "rtstruct", "sr", "sr"):
        save_dicom(result_on(case), case, folder / f"{format}.dcm", format)
    assert {pydicom.dcmread(path).Modality for path in folder.iterdir()} == {"SEG", "RTSTRUCT", "SR"}
    shutil.copy(folder / "sr.dcm", folder / "copy.dcm")
    verified = pydicom.dcmread(folder / "sr.dcm")
    verified.VerificationFlag = "VERIFIED"
    verified.save_as(folder / "sr.dcm")
    for name in ("sr.dcm", "copy.dcm"):
        with pytest.raises(InputError, match="not as this program wrote it"):
            save_dicom(result_on(case), case, folder / name, "sr")
