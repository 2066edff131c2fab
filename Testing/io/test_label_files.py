import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS, Convention, Region
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import find_case
from BrainTumorSegLib.io.images import OUTPUT_ENDINGS, read_frames, write_frames, write_volume
from BrainTumorSegLib.io.label_files import read_label_file, read_strokes
from BrainTumorSegLib.io.label_output import save_labels, save_probabilities
from support.results import result_of
from support.volumes import OBLIQUE


def read_tissues(path, convention=None):
    file = read_label_file(path, convention)
    return file.tissues, file.provenance.reading.convention


def shells(*values, radii=(12, 8, 5, 3)):
    """Balls within each other, the outermost first."""
    distance = np.linalg.norm(np.indices((30, 31, 32)) - 15, axis=0)
    labels = np.zeros(distance.shape, np.uint8)
    for value, radius in zip(values, radii, strict=False):
        labels[distance <= radius] = value
    return labels


def saved(path, labels, **metadata):
    write_volume(Volume(labels, OBLIQUE), path, metadata)
    return path


def ours(tissues, regions=ALL_REGIONS, **more):
    return result_of(Volume(tissues, OBLIQUE), regions, "any", **more)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
@pytest.mark.parametrize(
    ("stored", "convention", "tissues"),
    [
        ((2, 3, 1), "brats2023", (2, 3, 1)),
        ((2, 4, 1), "brats2021", (2, 3, 1)),
        ((1, 3, 2), "decathlon", (2, 3, 1)),
        ((2, 1), "brats2023", (2, 1)),
        ((1,), "decathlon", (2,)),
        ((2,), "brats2023", (2,)),
        ((), "brats2023", ()),
    ],
)
def test_the_convention_is_told_from_values_and_shape(tmp_path, dtype, stored, convention, tissues):
    volume, used = read_tissues(saved(tmp_path / "a.nii", shells(*stored).astype(dtype)))
    assert used == convention
    np.testing.assert_array_equal(volume.array, shells(*tissues))


def test_a_core_with_more_outer_surface_than_its_thin_edema_is_still_the_core(tmp_path):
    tissues = shells(2, 1, 3, radii=(14, 12, 9))
    tissues[:21][tissues[:21] == 2] = 0
    for convention in (Convention.BRATS_2023, Convention.DECATHLON):
        assert read_tissues(saved(tmp_path / "a.nii", convention.from_tissues(tissues)))[1] is convention


@pytest.mark.parametrize("name", ["BraTS2021_01484", "Brats18_TCIA13_654_1"])
def test_real_tumours_with_a_large_core_are_read_in_every_convention(tmp_path, real_case, name):
    tissues = read_tissues(find_case(real_case(name)).labels, Convention.BRATS_2021)[0].array
    for convention in Convention:
        name = "BRATS_001.nii" if convention is Convention.DECATHLON else "a.nii"
        read = read_tissues(saved(tmp_path / name, convention.from_tissues(tissues)))[0]
        assert np.array_equal(read.array, tissues)


def test_labels_that_could_be_either_are_refused_until_told(tmp_path):
    halves = np.zeros((8, 8, 8), np.uint8)
    halves[2:4, 2:6, 2:6], halves[4:6, 2:6, 2:6] = 1, 2
    path = saved(tmp_path / "a.nii", halves)
    with pytest.raises(InputError, match="whether edema is 2"):
        read_tissues(path)
    assert read_tissues(path, Convention.DECATHLON)[0].array[2, 2, 2] == 2
    assert read_tissues(saved(tmp_path / "BraTS-SSA-00002-000-seg.nii", halves))[1] == "brats2023"


@pytest.mark.parametrize(
    "labels",
    [{"0": "background", "1": "edema", "2": "non-enhancing"}, {"whole tumor": [1, 2, 3], "tumor core": [2, 3]}],
)
def test_a_data_sets_description_beats_the_shape(tmp_path, labels):
    (tmp_path / "dataset.json").write_text(json.dumps({"modality": {"0": "FLAIR"}, "labels": labels}))
    tissues, _ = read_tissues(saved(tmp_path / "labelsTr" / "a.nii", shells(2, 1)))
    np.testing.assert_array_equal(tissues.array, shells(1, 2))


def test_a_brats_2015_file_without_enhancement_is_known_by_its_name(tmp_path):
    volume, _ = read_tissues(saved(tmp_path / "VSD.Brain_3more.XX.O.OT.54517.mha", shells(2, 3, 1)))
    assert not Region.ENHANCING.mask(volume.array).any()


@pytest.mark.parametrize(
    ("name", "labels", "convention", "cause"),
    [
        ("a.nii", shells(2, 7), None, "value 7"),
        ("a.nii", shells(2).astype(np.int16) * 129, None, "value 258"),
        ("a.nii", -shells(2).astype(np.int16), None, "value -2"),
        ("a.nii", shells(2, 1) / 2, None, "whole numbers"),
        ("a.nrrd", np.where(shells(2), np.nan, 0), None, "whole numbers"),
        ("a.nii", shells(2, 4), "brats2023", "holds 4"),
    ],
)
def test_unknown_values_are_refused(tmp_path, name, labels, convention, cause):
    with pytest.raises(InputError, match=cause):
        read_tissues(saved(tmp_path / name, labels), convention)


@pytest.mark.parametrize("ending", [*OUTPUT_ENDINGS, ".seg.nrrd"])
@pytest.mark.parametrize("convention", [convention.value for convention in Convention])
def test_our_own_files_are_never_misread(tmp_path, ending, convention):
    inside_out = shells(1, 2)
    save_labels(ours(inside_out), tmp_path / f"a{ending}", convention)
    file = read_label_file(tmp_path / f"a{ending}")
    assert (file.provenance.reading.convention, file.regions) == (convention, ALL_REGIONS)
    np.testing.assert_array_equal(file.tissues.array, inside_out)


def test_saved_values_and_regions_follow_the_options(tmp_path):
    save_labels(ours(shells(2, 3, 1)), str(tmp_path / "a.nii.gz"), "brats2021")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii.gz").dataobj, shells(2, 4, 1).T)
    save_labels(ours(shells(2), (Region.WHOLE,)), tmp_path / "b.nii.gz")
    assert read_label_file(tmp_path / "b.nii.gz").regions == (Region.WHOLE,)


@pytest.mark.parametrize("regions", [ALL_REGIONS[:1], ALL_REGIONS[:2], ALL_REGIONS])
def test_slicer_opens_our_segments_and_we_open_what_it_saves(tmp_path, regions):
    slicer = pytest.importorskip("slicer")
    result = ours(shells(*(2, 1, 3)[: len(regions)]), regions)
    save_labels(result, tmp_path / "ours.seg.nrrd", Convention.DECATHLON)
    scene = slicer.vtkMRMLScene()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "ours.seg.nrrd"))
    assert storage.ReadData(node)
    segments = node.GetSegmentation()
    assert [segments.GetSegment(key).GetName() for key in segments.GetSegmentIDs()] == list(result.names.values())
    assert all("~SCT^12738006^Brain~" in segments.GetSegment(key).GetTerminology() for key in segments.GetSegmentIDs())
    storage.SetFileName(str(tmp_path / "theirs.seg.nrrd"))
    assert storage.WriteData(node)
    file = read_label_file(tmp_path / "theirs.seg.nrrd")
    assert file.regions == regions
    np.testing.assert_array_equal(file.tissues.array, result.tissues.array)


def test_overlapping_segments_are_read_by_their_names(tmp_path):
    layers = [Volume(shells(1, radii=(radius,)), OBLIQUE) for radius in (5, 12, 8)]
    names = {f"Segment{n}_Name": name for n, name in enumerate(["Enhancing Tumor", "Whole tumor", "Tumor core"])}
    write_frames(layers, tmp_path / "a.seg.nrrd", names | {"Segment0_ID": "a"})
    np.testing.assert_array_equal(read_tissues(tmp_path / "a.seg.nrrd")[0].array, shells(2, 1, 3))


@pytest.mark.parametrize("ending", OUTPUT_ENDINGS)
def test_probabilities_are_one_frame_a_region(tmp_path, ending):
    arrays = np.random.default_rng(0).random((3, 30, 31, 32), np.float32)
    probabilities = {region: Volume(array, OBLIQUE) for region, array in zip(Region, arrays, strict=True)}
    save_probabilities(ours(shells(2), probabilities=probabilities), tmp_path / f"p{ending}")
    stored = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"p{ending}"))
    np.testing.assert_array_equal(stored if "nii" in ending else np.moveaxis(stored, -1, 0), arrays)
    np.testing.assert_allclose(read_frames(tmp_path / f"p{ending}")[0][2].ijk_to_ras, OBLIQUE, atol=1e-4)


@pytest.mark.parametrize("keeps_header", [True, False])
@pytest.mark.parametrize(
    ("made", "edited", "told"),
    [(1, (2,), 1), (2, (2, 1), 2), (1, (2, 1), 2), (1, (2, 3), 3), (2, (2, 1, 3), 3), (1, (1,), 1), (3, (2,), 3)],
)
def test_an_edited_result_tells_what_it_could_and_what_was_painted(tmp_path, keeps_header, made, edited, told):
    path = tmp_path / "a.nii"
    save_labels(ours(shells(2), ALL_REGIONS[:made]), path)
    image = nibabel.load(path)
    nibabel.save(nibabel.Nifti1Image(shells(*edited).T, image.affine, image.header if keeps_header else None), path)
    assert read_label_file(path).regions == ALL_REGIONS[:told]


def test_a_mask_of_ones_tells_only_the_whole_tumour_unless_its_convention_is_given(tmp_path):
    path = saved(tmp_path / "a.nii", shells(1))
    assert read_label_file(path).regions == (Region.WHOLE,)
    assert read_label_file(path, "decathlon").regions == ALL_REGIONS


def with_segments(folder, *names):
    """Numbered in their order, as Slicer does, from the outermost inwards."""
    fields = {}
    for number, name in enumerate(names):
        segment = {"Name": name, "Layer": "0", "LabelValue": str(number + 1)}
        fields |= {f"Segment{number}_{key}": value for key, value in segment.items()}
    return saved(folder / "a.seg.nrrd", shells(*range(1, len(names) + 1)), **fields)


@pytest.mark.parametrize(
    ("names", "tissues", "told"),
    [
        (("Surrounding non-enhancing FLAIR hyperintensity", "Enhancing tumor", "Non-enhancing core"), (2, 3, 1), 3),
        (("ED", "ET", "NCR_NET"), (2, 3, 1), 3),
        (("WT", "TC"), (2, 1), 2),
        (("Whole Tumor",), (2,), 1),
        (("Meningioma",), (2,), 1),
    ],
)
def test_other_peoples_names_for_segments(tmp_path, names, tissues, told):
    file = read_label_file(with_segments(tmp_path, *names))
    np.testing.assert_array_equal(file.tissues.array, shells(*tissues))
    assert file.regions == ALL_REGIONS[:told]


@pytest.mark.parametrize("read", [read_label_file, read_strokes])
def test_a_segment_that_is_not_understood_is_not_read_by_its_number(tmp_path, read):
    with pytest.raises(InputError, match=r"'tumour' of .* is not understood"):
        read(with_segments(tmp_path, "edema", "enhancing", "tumour"))


def test_strokes_that_slicer_saved_are_read_by_their_names(tmp_path):
    path = with_segments(tmp_path, "This is not tumour", "This is enhancing tumour", "This is edema")
    np.testing.assert_array_equal(read_strokes(path).array, shells(255, 3, 2))


@pytest.mark.parametrize(("stored", "convention"), [((1, 3, 2), "decathlon"), ((2, 4, 1), "brats2021")])
def test_our_file_is_read_rightly_after_a_script_renumbered_it_under_our_header(tmp_path, stored, convention):
    save_labels(ours(shells(2, 3, 1)), tmp_path / "a.nii")
    nibabel.save(
        nibabel.Nifti1Image(shells(*stored).T, None, nibabel.load(tmp_path / "a.nii").header), tmp_path / "a.nii"
    )
    tissues, found = read_tissues(tmp_path / "a.nii")
    assert found == convention
    np.testing.assert_array_equal(tissues.array, shells(2, 3, 1))
