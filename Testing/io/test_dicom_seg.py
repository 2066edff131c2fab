import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.segmentation import Segmentation
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import find_case, read_study
from BrainTumorSegLib.io.dicom_seg import check_dicom_output, save_dicom_seg
from BrainTumorSegLib.io.images import write_volume
from support.dicom_seg_reader import read_segments
from support.dicom_writer import write_series
from support.volumes import OBLIQUE, reordered

pytest.importorskip("highdicom")

# The scan holds the labels themselves, so that a result on its grid is simply the scan.
LABELS = np.random.default_rng(0).integers(0, 4, (6, 11, 13)).astype(np.uint8)
LABELS[[0, 3]] = 0
VOLUME = Volume(LABELS, OBLIQUE)
SHEARED = Volume(LABELS, OBLIQUE @ [[1, 0, 0, 0], [0, 1, 0.4, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
ANONYMISED = dict.fromkeys(("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyTime"))


def saved(folder, regions=ALL_REGIONS, change=lambda labels: labels):
    case = find_case(folder)
    scan = read_study(case).reference
    result = Segmentation(replace(scan, array=change(scan.array.astype(np.uint8))), regions, "cascade")
    save_dicom_seg(result, case, folder / "out.dcm")
    return pydicom.dcmread(folder / "out.dcm")


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize(
    ("volume", "fields"),
    [
        (VOLUME, {}),
        (reordered(VOLUME, flips=(0,)), {"PatientName": "Müller^李"}),
        (SHEARED, {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Jörg"}),
        (VOLUME, ANONYMISED | {"SliceThickness": None, "SpacingBetweenSlices": None}),
    ],
)
def test_the_segments_read_back_equal_and_refer_to_their_source(tmp_path, recwarn, volume, fields, enhanced):
    sources = list(map(pydicom.dcmread, write_series(volume, tmp_path, enhanced=enhanced, **fields)))
    write_series(volume, tmp_path, "flair")
    file = saved(tmp_path)
    np.testing.assert_array_equal(read_segments(file, volume), volume.array)
    (referred,) = file.ReferencedSeriesSequence
    assert referred.SeriesInstanceUID == sources[0].SeriesInstanceUID
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID", "PatientID", "PatientName"):
        assert file.get(keyword) == sources[0].get(keyword, "")
    for frame in file.PerFrameFunctionalGroupsSequence:
        (image,) = frame.DerivationImageSequence[0].SourceImageSequence
        (source,) = (one for one in sources if one.SOPInstanceUID == image.ReferencedSOPInstanceUID)
        if enhanced:
            source = source.PerFrameFunctionalGroupsSequence[image.ReferencedFrameNumber - 1].PlanePositionSequence[0]
        np.testing.assert_allclose(frame.PlanePositionSequence[0].ImagePositionPatient, source.ImagePositionPatient)
    assert not [str(warning.message) for warning in recwarn]


def test_a_source_with_two_echoes_in_one_file_will_do(tmp_path):
    (path,) = write_series(VOLUME, tmp_path, "t2", enhanced=True)
    (first,) = write_series(VOLUME, tmp_path / "first", "t2", enhanced=True, EchoTime=10)
    file, other = pydicom.dcmread(path), pydicom.dcmread(first)
    first.unlink()
    file.PerFrameFunctionalGroupsSequence = [
        *other.PerFrameFunctionalGroupsSequence,
        *file.PerFrameFunctionalGroupsSequence,
    ]
    file.NumberOfFrames, file.PixelData = 12, bytes(len(file.PixelData)) + file.PixelData
    file.save_as(path)
    np.testing.assert_array_equal(read_segments(saved(tmp_path), VOLUME), LABELS)


def test_the_segments_carry_their_names_and_codes(tmp_path):
    write_series(VOLUME, tmp_path)

    def described(file):
        return [(one.SegmentLabel, one.SegmentedPropertyTypeCodeSequence[0].CodeValue) for one in file.SegmentSequence]

    assert described(saved(tmp_path)) == [
        ("necrotic or non-enhancing core", "6574001"),
        ("edema", "79654002"),
        ("enhancing tumour", "C113842"),
    ]
    whole = saved(tmp_path, ALL_REGIONS[:1], lambda labels: np.uint8(2) * (labels > 0))
    assert described(whole) == [("whole tumour", "4147007")]
    np.testing.assert_array_equal(read_segments(whole, VOLUME), LABELS > 0)


@pytest.mark.parametrize("kept", [0, 2])
def test_a_result_or_a_segment_may_be_empty(tmp_path, kept):
    write_series(VOLUME, tmp_path)
    file = saved(tmp_path, change=lambda labels: labels * (labels == kept))
    np.testing.assert_array_equal(read_segments(file, VOLUME), LABELS * (kept == LABELS))


def test_what_cannot_be_written_is_refused_beforehand(tmp_path, monkeypatch):
    source = write_series(VOLUME, tmp_path / "a", ending=".dcm")[0]
    other = write_series(VOLUME, tmp_path / "a", ending=".dcm", SeriesNumber=1, SeriesDescription="DWI")[0]
    write_series(VOLUME, tmp_path / "b", FrameOfReferenceUID=None)
    write_volume(VOLUME, tmp_path / "t1c.nii")
    case, output = find_case(tmp_path / "a"), tmp_path / "out.dcm"
    for path, files, cause in [
        (source, case, "one of the inputs"),
        (other, case, "would be lost"),
        (output, find_case(tmp_path / "b"), "no FrameOfReferenceUID"),
        (output, find_case(flair=tmp_path / "a" / source.name, t1c=tmp_path / "t1c.nii"), "is not DICOM"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_dicom_output(path, files)
    with pytest.raises(InputError, match="does not lie on the grid"):
        save_dicom_seg(Segmentation(SHEARED, ALL_REGIONS, "cascade"), case, output)
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(InputError, match=r"braintumorseg\[dicom-seg\]"):
        check_dicom_output(output, case)
