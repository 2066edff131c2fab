"""Where the segments of other programs' DICOM labels lie, and when they are refused."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from BrainTumorSegLib import InputError, Volume, find_case, read_labels
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import write_volume
from support.dicom_writer import write_series
from support.volumes import OBLIQUE

highdicom = pytest.importorskip("highdicom")

SHAPE = (20, 24, 28)
GRID = OBLIQUE @ np.diag([1, 1, -1, 1])  # right-handed, so that the series is read in the order of its writing
SCAN = Volume(np.random.default_rng(0).integers(1, 200, SHAPE).astype(np.int16), GRID)
VOXEL_ML = SCAN.voxel_mm3 / 1000


def block(slices, first=5, last=14):
    """Make a mask of a square on these slices."""
    mask = np.zeros(SHAPE, bool)
    mask[list(slices), first : last + 1, first : last + 1] = True
    return mask


def squares(slices, first=5, last=14):
    """Give the contours of `block`, as points of (i, j, k)."""
    low, high = first - 0.4, last + 0.4
    return [[(low, low, k), (high, low, k), (high, high, k), (low, high, k)] for k in slices]


TUMOUR = block(range(6, 11))
GTV = squares(range(6, 11))
BRAIN = squares(range(20), 1, 22)


@pytest.fixture
def scans(tmp_path, monkeypatch):
    """Write a series into `scans` in the working folder, and give its images."""
    monkeypatch.chdir(tmp_path)
    return [pydicom.dcmread(path) for path in write_series(SCAN, tmp_path / "scans")]


def dataset(**fields):
    item = Dataset()
    item.update(fields)
    return item


def write_structures(image, geometry="CLOSED_PLANAR", **structures):
    """Write labels.dcm with plain pydicom, as a structure set in the study of an image."""
    file = dataset(SOPClassUID=RTStructureSetStorage, SOPInstanceUID=generate_uid(), Modality="RTSTRUCT")
    file.PatientID, file.StudyDate = image.PatientID, image.StudyDate
    frame = image.FrameOfReferenceUID
    file.ReferencedFrameOfReferenceSequence = [dataset(FrameOfReferenceUID=frame)]
    file.StructureSetROISequence, file.ROIContourSequence = [], []
    for number, (name, polygons) in enumerate(structures.items(), 1):
        contours = []
        for polygon in polygons:
            lps = (np.array(polygon) @ GRID[:3, :3].T + GRID[:3, 3]) * (-1, -1, 1)
            contours.append(dataset(ContourGeometricType=geometry, ContourData=lps.round(3).ravel().tolist()))
        file.StructureSetROISequence.append(
            dataset(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        )
        file.ROIContourSequence.append(dataset(ReferencedROINumber=number, ContourSequence=contours))
    file.file_meta = pydicom.dataset.FileMetaDataset(dataset(TransferSyntaxUID=ImplicitVRLittleEndian))
    file.save_as("labels.dcm", enforce_file_format=True)


def write_seg(images, pixels, kind="BINARY", without=()):
    """Write labels.dcm with highdicom, as one segment, and without some of its pixel measures."""
    description = highdicom.seg.SegmentDescription(1, "whole tumour", codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
    file = highdicom.seg.Segmentation(
        images, pixels, kind, [description], generate_uid(), 1, generate_uid(), 1, "Other", "Other", "1", "1"
    )
    for keyword in without:
        delattr(file.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0], keyword)
    file.save_as("labels.dcm")
    return file


def tumour_on(folder="scans"):
    return read_labels("labels.dcm", find_case(folder)).tissues.array > 0


def reported_ml(capsys, *options):
    capsys.readouterr()
    assert main(["report", "labels.dcm", "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)["volumes_ml"]["whole"]


def assert_refused(capsys, cause, folder="scans"):
    """Check that Python and both commands refuse labels.dcm, and name the cause."""
    with pytest.raises(InputError, match=cause):
        read_labels("labels.dcm", find_case(folder) if folder else None)
    images = ["--images", folder] if folder else []
    for command in (["convert", "labels.dcm", "-o", "out.seg.nrrd"], ["report", "labels.dcm"]):
        assert main([*command, *images]) == 2
        assert cause in capsys.readouterr().err
    assert not Path("out.seg.nrrd").exists()


class TestFractionalSegmentations:
    @staticmethod
    def write(scans, inside, outside=0):
        file = write_seg(scans, TUMOUR.astype(float), "FRACTIONAL")
        assert file.MaximumFractionalValue == 255
        file.PixelData = np.where(file.pixel_array > 0, inside, outside).astype(np.uint8).tobytes()
        file.save_as("labels.dcm")

    @pytest.mark.parametrize(("inside", "outside"), [(1, 0), (255, 0), (128, 127), (200, 1)])
    def test_a_mask_or_the_likelier_half_is_the_outline(self, scans, capsys, inside, outside):
        self.write(scans, inside, outside)
        np.testing.assert_array_equal(tumour_on(), TUMOUR)
        assert reported_ml(capsys) == pytest.approx(TUMOUR.sum() * VOXEL_ML, abs=0.01)

    def test_low_probabilities_are_no_tumour(self, scans):
        self.write(scans, 40, 1)
        assert not tumour_on().any()

    def test_one_low_value_is_refused(self, scans, capsys):
        self.write(scans, 100)
        assert_refused(capsys, "only 0 and 100 out of 255")


class TestSegmentationsWithoutSpacing:
    APART = block([2, 10, 18])

    @pytest.mark.parametrize("without", [["SpacingBetweenSlices"], ["SpacingBetweenSlices", "SliceThickness"]])
    def test_separate_slices_lie_on_the_scans_or_are_refused(self, scans, capsys, without):
        write_seg(scans, self.APART, without=without)
        assert_refused(capsys, "does not tell the spacing", folder=None)
        np.testing.assert_array_equal(tumour_on(), self.APART)
        assert reported_ml(capsys, "--images", "scans") == pytest.approx(300 * VOXEL_ML, abs=0.01)

    def test_a_spacing_that_the_writer_took_from_the_gaps_does_not_count(self, scans, capsys):
        for image in scans:
            del image.SpacingBetweenSlices
        file = write_seg(scans[2::8], self.APART[2::8])
        (measures,) = file.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence
        assert measures.SpacingBetweenSlices == pytest.approx(8 * SCAN.spacing[0])
        assert_refused(capsys, "does not tell the spacing", folder=None)
        np.testing.assert_array_equal(tumour_on(), self.APART)

    def test_separate_slices_with_their_spacing_need_no_scans(self, scans, capsys):
        write_seg(scans, self.APART)
        assert reported_ml(capsys) == pytest.approx(300 * VOXEL_ML, abs=0.01)
        np.testing.assert_array_equal(tumour_on(), self.APART)

    @pytest.mark.parametrize("slices", [[4], [4, 5, 9]])
    def test_a_lone_frame_or_neighbouring_ones_need_no_scans(self, scans, capsys, slices):
        write_seg(scans, block(slices), without=["SpacingBetweenSlices"])
        assert reported_ml(capsys) == pytest.approx(100 * len(slices) * VOXEL_ML, abs=0.01)

    @pytest.mark.parametrize("without", [[], ["SpacingBetweenSlices"]])
    @pytest.mark.parametrize("slices", [[1], [1, 2], [0, 2]])
    def test_thick_slices_are_not_put_on_thin_ones(self, scans, slices, without):
        thick = Volume(SCAN.array[::3], GRID @ np.diag([1, 1, 3, 1]))
        images = [pydicom.dcmread(path) for path in write_series(thick, Path("scans/thick"), "flair")]
        write_seg(images, block(slices)[:7], without=without)
        volume = read_labels("labels.dcm", find_case("scans")).volumes_ml["whole"]
        assert volume == pytest.approx(300 * len(slices) * VOXEL_ML, rel=1e-3)


class TestContoursListedTwice:
    OUTER, HOLE, ISLAND = (squares(range(6, 11), *sides) for sides in ((3, 18), (6, 15), (9, 12)))
    RING = block(range(6, 11), 3, 18) & ~block(range(6, 11), 6, 15)

    @pytest.mark.parametrize("geometry", ["CLOSED_PLANAR", "CLOSEDPLANAR_XOR"])
    @pytest.mark.parametrize(
        "copy",
        [list, lambda points: points[::-1], lambda points: [*points[1:], *points[:2]]],
        ids=["the same", "reversed", "closed at another point"],
    )
    def test_holes_and_islands_stay(self, scans, geometry, copy):
        contours = self.OUTER + self.HOLE + self.ISLAND
        write_structures(scans[0], geometry, GTV=contours + [copy(points) for points in contours])
        np.testing.assert_array_equal(tumour_on(), self.RING | block(range(6, 11), 9, 12))

    def test_keyholes_stay(self, scans, capsys):
        pairs = zip(self.OUTER, self.HOLE, strict=True)
        keyholes = [[*outer, outer[0], hole[0], *hole[::-1]] for outer, hole in pairs]
        write_structures(scans[0], GTV=keyholes * 2)
        np.testing.assert_array_equal(tumour_on(), self.RING)
        assert reported_ml(capsys, "--images", "scans") == pytest.approx(self.RING.sum() * VOXEL_ML, abs=0.01)

    def test_copies_that_differ_slightly_do_not_cancel_in_silence(self, scans, capsys):
        write_structures(scans[0], GTV=GTV + squares(range(6, 11), 5.02, 14))
        assert_refused(capsys, "enclose no voxel")


class TestSkippedSlices:
    @pytest.mark.parametrize(
        ("slices", "gaps"), [([4, 6, 8, 10], "6, 8, 10."), ([4, 7], "6, 7."), ([2, 3, 4, 6, 8, 10], "8, 10.")]
    )
    def test_the_tumours_gaps_are_named(self, scans, capsys, slices, gaps):
        write_structures(scans[0], Brain=BRAIN, GTV=squares(slices))
        assert_refused(capsys, f"'GTV' of labels.dcm has gaps: of the 20 slices, it skips {gaps}")

    def test_another_lesion_on_the_skipped_slices_hides_nothing(self, scans, capsys):
        write_structures(scans[0], GTV=squares([4, 6, 8]) + squares(range(4, 9), 18, 21))
        assert_refused(capsys, "it skips 6, 8.")

    def test_a_cavitys_gaps_matter_because_it_is_taken_out_of_the_tumour(self, scans, capsys):
        write_structures(scans[0], GTV=GTV, Cavity=squares([6, 8, 10], 7, 9))
        assert_refused(capsys, "'Cavity' of labels.dcm has gaps")

    def test_an_organs_gaps_do_not_matter(self, scans):
        write_structures(scans[0], Brain=BRAIN[::2], GTV=GTV)
        np.testing.assert_array_equal(tumour_on(), TUMOUR)

    def test_separate_lesions_are_no_gaps(self, scans):
        write_structures(scans[0], GTV=squares([2, 3, 6, 7]) + squares([10], 1, 8) + squares([12], 12, 20))
        np.testing.assert_array_equal(tumour_on(), block([2, 3, 6, 7]) | block([10], 1, 8) | block([12], 12, 20))

    def test_one_contour_of_a_thicker_scan_is_not_put_on_a_thin_slice(self, scans, capsys):
        write_structures(scans[0], Brain=BRAIN[::3], GTV=squares([6]))
        assert_refused(capsys, "'GTV' of labels.dcm may have gaps")

    def test_a_thick_scan_that_closes_the_gaps_is_not_taken_if_the_organs_miss_it(self, scans, capsys):
        thick = Volume(SCAN.array[::2], GRID @ np.diag([1, 1, 2, 1]))
        write_series(thick, Path("scans/thick"), "flair")
        write_structures(scans[0], Brain=BRAIN, GTV=squares([4, 6, 8]))
        assert_refused(capsys, "has gaps")


class TestContoursBeyondTheScan:
    def test_the_body_is_cut_to_the_scan(self, scans):
        write_structures(scans[0], Body=squares([-7.5, *range(-3, 26)], -5, 40), GTV=GTV)
        assert main(["convert", "labels.dcm", "--images", "scans", "-o", "out.seg.nrrd"]) == 0
        result = read_labels("out.seg.nrrd")
        np.testing.assert_array_equal(result.tissues.array > 0, TUMOUR)
        assert result.user_segments[0].mask(SHAPE).all()

    @pytest.mark.parametrize(
        "contours",
        [squares(range(17, 21)), squares(range(-1, 3)), squares([22, 23]), squares([6, 7], -1), squares([6, 7], 5, 24)],
        ids=["top", "bottom", "wholly", "first row", "last row"],
    )
    def test_a_tumour_that_would_be_cut_off_is_refused(self, scans, capsys, contours):
        write_structures(scans[0], Brain=BRAIN, GTV=contours)
        assert_refused(capsys, "'GTV' of labels.dcm reaches beyond")

    def test_a_tumour_may_touch_every_edge(self, scans):
        write_structures(scans[0], GTV=squares(range(20), 0, 23))
        np.testing.assert_array_equal(tumour_on(), block(range(20), 0, 23))

    def test_the_scan_that_holds_the_tumour_is_taken(self, scans):
        write_series(Volume(SCAN.array[:9], GRID), Path("study/slab"))
        write_series(SCAN, Path("study/whole"), "flair")
        write_structures(scans[0], Body=squares(range(-3, 26), 1, 22), GTV=GTV)
        np.testing.assert_array_equal(tumour_on("study"), TUMOUR)

    def test_contours_between_the_slices_matter_only_in_the_tumour(self, scans, capsys):
        between = squares([6, 6.5, 7])
        write_structures(scans[0], Lens=between, GTV=GTV)
        np.testing.assert_array_equal(tumour_on(), TUMOUR)
        write_structures(scans[0], Brain=BRAIN, GTV=between)
        assert_refused(capsys, "'GTV' of labels.dcm does not lie in the slices")


class TestFramesOfReference:
    @pytest.mark.parametrize("format", ["seg", "rtstruct"])
    def test_labels_of_another_are_refused(self, scans, capsys, format):
        for image in scans:
            image.FrameOfReferenceUID = "1.2.3.4"
        if format == "seg":
            write_seg(scans, TUMOUR)
        else:
            write_structures(scans[0], GTV=GTV)
        assert_refused(capsys, "another frame of reference")

    def test_a_structure_of_another_is_refused_though_the_file_lists_both(self, scans, capsys):
        write_structures(scans[0], GTV=GTV)
        file = pydicom.dcmread("labels.dcm")
        file.ReferencedFrameOfReferenceSequence.append(dataset(FrameOfReferenceUID="1.2.3.4"))
        file.save_as("labels.dcm")
        np.testing.assert_array_equal(tumour_on(), TUMOUR)
        file.StructureSetROISequence[0].ReferencedFrameOfReferenceUID = "1.2.3.4"
        file.save_as("labels.dcm")
        assert_refused(capsys, "another frame of reference")

    def test_that_of_any_scan_will_do(self, scans):
        write_series(SCAN, Path("scans/flair"), "flair", FrameOfReferenceUID="1.2.3.4")
        scans[0].FrameOfReferenceUID = "1.2.3.4"
        write_structures(scans[0], GTV=GTV)
        np.testing.assert_array_equal(tumour_on(), TUMOUR)

    @pytest.mark.parametrize("format", ["seg", "rtstruct"])
    def test_our_export_opens_on_a_scan_that_has_lost_its_own(self, scans, format):
        write_series(SCAN, Path("anonymous/t1c"), FrameOfReferenceUID=None)
        write_series(SCAN, Path("anonymous/flair"), "flair")
        write_volume(Volume(TUMOUR.astype(np.uint8), GRID), Path("mask.nii.gz"))
        options = ["--images", "anonymous", "--region", "whole", "--format", format]
        assert main(["convert", "mask.nii.gz", *options, "-o", "labels.dcm"]) == 0
        np.testing.assert_array_equal(tumour_on("anonymous"), TUMOUR)


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="plastimatch is not installed")
def test_plastimatchs_structure_set_is_read_and_its_gaps_are_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    axial = np.diag([-1, -1, 2, 1.0])
    write_series(Volume(SCAN.array, axial), tmp_path / "scans")
    Path("masks").mkdir()

    def write_with_plastimatch(tumour):
        for name, mask in {"Brain": block(range(20), 1, 22), "GTV": tumour}.items():
            write_volume(Volume(mask.astype(np.uint8), axial), Path(f"masks/{name}.nrrd"))
        command = "plastimatch convert --input-prefix masks --referenced-ct scans --output-dicom written"
        subprocess.run(command.split(), check=True, capture_output=True)
        (written,) = Path("written").glob("rtss*")
        written.replace("labels.dcm")

    ring = TUMOUR & ~block(range(7, 10), 8, 11)
    write_with_plastimatch(ring)
    np.testing.assert_array_equal(tumour_on(), ring)
    write_with_plastimatch(block([6, 8, 10]))
    assert_refused(capsys, "it skips 8, 10.")


class TestSegmentationsOfOtherImages:
    def test_one_of_a_2d_image_is_called_that(self, scans, capsys):
        image = scans[8]
        image.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
        del image.FrameOfReferenceUID, image.ImagePositionPatient, image.ImageOrientationPatient
        write_seg([image], TUMOUR[8])
        assert_refused(capsys, "is a Segmentation of a 2-D image", folder=None)

    def test_one_of_a_slide_is_called_that(self, scans, capsys):
        image = scans[8]
        del image.ImagePositionPatient, image.ImageOrientationPatient
        image.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
        image.Modality, image.NumberOfFrames, image.DimensionOrganizationType = "SM", 1, "TILED_FULL"
        image.TotalPixelMatrixRows, image.TotalPixelMatrixColumns = SHAPE[1:]
        image.TotalPixelMatrixFocalPlanes, image.NumberOfOpticalPaths = 1, 1
        image.OpticalPathSequence = [dataset(OpticalPathIdentifier="1")]
        image.ImageOrientationSlide = [0, -1, 0, -1, 0, 0]
        origin = dataset(XOffsetInSlideCoordinateSystem=20, YOffsetInSlideCoordinateSystem=20)
        image.TotalPixelMatrixOriginSequence = [origin]
        measures = dataset(PixelSpacing=[0.001, 0.001], SliceThickness=0.004)
        image.SharedFunctionalGroupsSequence = [dataset(PixelMeasuresSequence=[measures])]
        image.ContainerIdentifier = "1"
        image.SpecimenDescriptionSequence = [dataset(SpecimenIdentifier="1", SpecimenUID=generate_uid())]
        write_seg([image], TUMOUR[8])
        assert_refused(capsys, "is a Segmentation of a microscope slide", folder=None)

    def test_one_that_lost_its_positions_with_its_end_is_called_truncated(self, scans, capsys):
        file = write_seg(scans, TUMOUR)
        del file.PerFrameFunctionalGroupsSequence, file.PixelData
        file.save_as("labels.dcm")
        assert_refused(capsys, "truncated", folder=None)
