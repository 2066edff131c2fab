"""Other programs' label files: read as they are declared, or else only if one meaning fits."""

import json
import shlex

import numpy as np
import pytest
import SimpleITK as sitk

from BrainTumorSegLib import InputError, Volume, find_case, read_labels, save_labels, score
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.meanings import Meaning
from BrainTumorSegLib.core.segmentation import CAVITY, UserSegment
from BrainTumorSegLib.io.images import write_frames, write_volume
from BrainTumorSegLib.io.label_files import read_strokes
from BrainTumorSegLib.io.provenance import provenance_path
from support.results import result_of

DISTANCE = np.linalg.norm(np.indices((40, 40, 40)) - 20, axis=0)
OUTER, MIDDLE, INNER = (np.count_nonzero(radius >= DISTANCE) / 1000 for radius in (12, 8, 5))
THREE_TISSUES = {"whole": OUTER, "core": MIDDLE, "enhancing": MIDDLE - INNER}


def shells(*values):
    """Balls within each other, the outermost first."""
    labels = np.zeros(DISTANCE.shape, np.uint8)
    for value, radius in zip(values, (12, 8, 5, 3), strict=False):
        labels[radius >= DISTANCE] = value
    return Volume(labels, np.eye(4))


def saved(path, *values):
    write_volume(shells(*values), path)
    return path


def with_structures(folder, radii):
    """A .seg.nrrd with a layer for each ball."""
    layers = [Volume(np.uint8(radius >= DISTANCE), np.eye(4)) for radius in radii.values()]
    fields = {}
    for layer, name in enumerate(radii):
        segment = {"ID": f"s{layer}", "Name": name, "Layer": str(layer), "LabelValue": "1"}
        fields |= {f"Segment{layer}_{key}": value for key, value in segment.items()}
    write_frames(layers, folder / "a.seg.nrrd", fields)
    return folder / "a.seg.nrrd"


@pytest.fixture
def volumes(capsys):
    """Those that `report` gives, which must be those that Python reads."""

    def reported(path, declared=None):
        capsys.readouterr()
        assert main(["report", str(path), "--json", *(["--labels", declared] if declared else [])]) == 0
        found = json.loads(capsys.readouterr().out)["volumes_ml"]
        assert read_labels(path, convention=declared).volumes_ml == pytest.approx(found)
        return pytest.approx(found)

    return reported


@pytest.fixture
def refusal(capsys):
    """The option that the refusal shows."""

    def refused(path):
        with pytest.raises(InputError):
            read_labels(path)
        capsys.readouterr()
        assert main(["report", str(path), "--json"]) == 2
        printed = capsys.readouterr()
        assert not printed.out
        return shlex.split(printed.err.partition("--labels ")[2].partition(" (in Python")[0])[0]

    return refused


def test_a_cavity_in_edema_is_not_taken_for_enhancing_tumour(tmp_path, volumes, refusal):
    path = saved(tmp_path / "visit2_seg.nii.gz", 2, 4)
    assert refusal(path) == "2=edema,4=?"
    for declared in ("brats2024", "2=edema,4=cavity"):
        assert volumes(path, declared) == {"whole": OUTER - MIDDLE, "core": 0, "enhancing": 0}


def test_after_surgery_no_shape_makes_a_four_enhancing_tumour(tmp_path):
    path = saved(tmp_path / "a.nii.gz", 2, 4, 1)
    assert read_labels(path).volumes_ml == pytest.approx(THREE_TISSUES)
    with pytest.raises(InputError, match="resection cavity"):
        read_labels(path, after_surgery=True)


def test_our_result_with_a_cavity_is_refused_once_it_has_lost_header_and_record(tmp_path, refusal):
    cavity = UserSegment.of(CAVITY, DISTANCE <= 3)
    save_labels(result_of(shells(2, 3, 1, 0), user_segments=(cavity,)), tmp_path / "ours.nii.gz")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "ours.nii.gz") + 0, tmp_path / "anew.nii.gz")
    assert refusal(tmp_path / "anew.nii.gz") == "1=necrosis,2=edema,3=?,4=?"


@pytest.mark.parametrize(
    ("values", "shown", "declared", "expected"),
    [
        ((1, 2), "1=edema,2=?", "1=edema,2=enhancing", {"whole": OUTER, "core": MIDDLE, "enhancing": MIDDLE}),
        ((3, 1, 2), "1=?,2=?,3=edema", "1=enhancing,2=necrosis,3=edema", THREE_TISSUES),
        ((3, 1), "1=?,3=edema", "brats2023", {"whole": OUTER, "core": OUTER, "enhancing": OUTER - MIDDLE}),
        ((3, 2), "2=?,3=edema", "2=core,3=edema", {"whole": OUTER, "core": MIDDLE}),
        ((10, 30, 20), "10=?,20=?,30=?", "10=Oedema, 20=necrosis, 30=enhancing", THREE_TISSUES),
    ],
)
def test_other_numbers_are_refused_until_declared(tmp_path, volumes, refusal, values, shown, declared, expected):
    path = saved(tmp_path / "a.nii.gz", *values)
    assert refusal(path) == shown
    assert volumes(path, declared) == expected


def test_a_declaration_must_cover_every_value(tmp_path):
    with pytest.raises(InputError, match="holds 3"):
        read_labels(saved(tmp_path / "a.nii", 1, 2, 3), convention={1: "edema", 2: "enhancing"})


def test_two_labels_with_the_core_inside_do_not_claim_that_nothing_enhances(tmp_path, volumes):
    assert volumes(saved(tmp_path / "a.nii", 2, 1)) == {"whole": OUTER, "core": MIDDLE}


def test_a_prediction_without_enhancement_is_scored_on_it(tmp_path, capsys):
    prediction, truth = saved(tmp_path / "a.nii", 2, 1), saved(tmp_path / "truth.nii", 2, 3, 1)
    assert main(["evaluate", str(prediction), str(truth), "--json"]) == 0
    assert [scores["dice"] for scores in json.loads(capsys.readouterr().out).values()] == [1, 1, 0]


def test_brats_2015_needs_its_name_or_the_option(tmp_path, volumes, refusal):
    assert "4=?" in refusal(saved(tmp_path / "a.mha", 2, 4, 3, 1))
    assert volumes(tmp_path / "a.mha", "brats2015") == THREE_TISSUES
    assert volumes(saved(tmp_path / "VSD.Brain_3more.XX.O.OT.54517.mha", 2, 4, 3, 1)) == THREE_TISSUES


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        ({"edema": 1, "enhancing": 2, "necrosis": 3}, (1, 2, 3)),
        ({"NETC": 1, "SNFH": 2, "ET": 4, "RC": 3}, (2, 4, 1)),
        ({"whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 2}, (1, 2, 3)),
    ],
)
def test_a_data_sets_description_is_read(tmp_path, volumes, labels, values):
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T2"}, "labels": labels}))
    assert volumes(saved(tmp_path / "labelsTr" / "a.nii", *values)) == THREE_TISSUES


def test_voxels_to_ignore_are_no_tumour_and_are_not_scored(tmp_path, volumes):
    labels = {"background": 0, "edema": 1, "necrosis": 2, "enhancing": 3, "ignore": 4}
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T2"}, "labels": labels}))
    path = saved(tmp_path / "labelsTr" / "a.nii", 1, 3, 4)
    assert volumes(path) == {"whole": OUTER - INNER, "core": MIDDLE - INNER, "enhancing": MIDDLE - INNER}
    scores = score(result_of(shells(2, 3)), read_labels(path))
    assert [region["dice"] for region in scores.values()] == [1, 1, 1]


@pytest.mark.parametrize("table", ["dseg.tsv", "sub-01/anat/sub-01_dseg.tsv"])
def test_a_bids_table_is_read(tmp_path, volumes, table):
    path = saved(tmp_path / "sub-01" / "anat" / "sub-01_dseg.nii.gz", 1, 2, 3)
    (tmp_path / table).write_text("index\tname\n1\tEdema\n2\tEnhancing tumour\n3\tNecrosis\n")
    assert volumes(path) == THREE_TISSUES


@pytest.mark.parametrize(
    ("name", "values", "table"),
    [
        ("sub-01_dseg", (2, 3, 1), "index\tname\n1\tGray matter\n2\tWhite matter\n3\tCSF\n"),
        ("sub-01_dseg", (2, 3, 1), None),
        ("sub-01_label-WM_mask", (1,), None),
        ("sub-01_desc-brain_mask", (1,), None),
    ],
)
def test_bids_labels_of_anatomy_are_no_tumour(tmp_path, refusal, name, values, table):
    folder = tmp_path / "sub-01" / "anat"
    path = saved(folder / f"{name}.nii.gz", *values)
    saved(folder / "sub-01_FLAIR.nii.gz", 9)
    if table:
        (tmp_path / "dseg.tsv").write_text(table)
    assert "1=?" in refusal(path)
    assert find_case(folder).labels is None


@pytest.mark.parametrize(
    ("radii", "expected", "not_counted"),
    [
        ({"GTV": 8, "CTV": 12, "Brain": 19, "Brain-GTV": 19}, {"whole": MIDDLE}, "CTV, Brain, Brain-GTV"),
        ({"GTV": 8, "GTV_20mm": 12}, {"whole": MIDDLE}, "GTV_20mm"),
        ({"GTV": 8, "GTV+5mm": 12, "tumour bed": 13}, {"whole": MIDDLE}, "GTV+5mm, tumour bed"),
        ({"Brainstem": 5, "GTV": 8, "CTV tumour bed": 12}, {"whole": MIDDLE}, "Brainstem, CTV tumour bed"),
        (
            {"edema": 12, "enhancing": 8, "WholeVentricle": 15},
            {"whole": OUTER, "core": MIDDLE, "enhancing": MIDDLE},
            "WholeVentricle",
        ),
        (
            {"edema": 12, "resection cavity (non-enhancing)": 8},
            {"whole": OUTER, "core": 0, "enhancing": 0},
            "resection cavity (non-enhancing)",
        ),
    ],
)
def test_only_what_is_plainly_tumour_counts(tmp_path, volumes, capsys, radii, expected, not_counted):
    path = with_structures(tmp_path, radii)
    assert volumes(path) == expected
    assert main(["report", str(path)]) == 0
    assert f"not counted: {not_counted}" in "".join(capsys.readouterr())


@pytest.mark.parametrize("names", [["Hippocampus_L"], ["Liver"], ["Lens", "Chiasm"]])
def test_organs_alone_are_refused(tmp_path, refusal, names):
    assert refusal(with_structures(tmp_path, dict.fromkeys(names, 8))) == ",".join(f"{name}=?" for name in names)


def test_a_flair_abnormality_that_does_not_enhance_is_edema(tmp_path, volumes):
    path = with_structures(tmp_path, {"Non-enhancing T2/FLAIR abnormality": 12, "Enhancing tumor": 8})
    assert volumes(path) == {"whole": OUTER, "core": MIDDLE, "enhancing": MIDDLE}


@pytest.mark.parametrize(
    ("radii", "shown", "declared", "expected"),
    [
        ({"GTV": 8, "Edema": 12}, "GTV=?,Edema=edema", "gtv=core,Edema=edema", {"whole": OUTER, "core": MIDDLE}),
        ({"GTV": 12, "Edema": 8}, "GTV=?,Edema=edema", "GTV=whole,Edema=edema", {"whole": OUTER}),
        ({"edema": 12, "Segment_2": 8}, "edema=edema,Segment_2=?", "edema=whole", {"whole": OUTER}),
        (
            {"Segment 1": 12, "Segment 2": 8, "Segment 3": 5},
            "Segment 1=?,Segment 2=?,Segment 3=?",
            "Segment 1=edema,Segment 2=core,Segment 3=enhancing",
            {"whole": OUTER, "core": MIDDLE, "enhancing": INNER},
        ),
    ],
)
def test_the_user_can_say_what_each_segment_means(tmp_path, volumes, refusal, radii, shown, declared, expected):
    path = with_structures(tmp_path, radii)
    assert refusal(path) == shown
    assert volumes(path, declared) == expected


@pytest.mark.parametrize("loses", ["nothing", "header", "record"])
@pytest.mark.parametrize(("regions", "tissues", "numbers"), [(3, (2, 3, 1), (3, 1, 20)), (1, (2,), (3,))])
def test_an_output_takes_the_users_numbers_and_is_read_back_by_them(tmp_path, loses, regions, tissues, numbers):
    result, path = result_of(shells(*tissues), ALL_REGIONS[:regions]), tmp_path / "own.nii.gz"
    save_labels(result, tmp_path / "a.nii.gz")
    words = ["convert", str(tmp_path / "a.nii.gz"), "-o", str(path), "--labels", "1=enhancing,20=necrosis,3=edema"]
    assert main(words) == 0
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), shells(*numbers).array)

    if loses == "header":
        sitk.WriteImage(sitk.ReadImage(path) + 0, path)
    if loses == "record":
        provenance_path(path).unlink()
    assert read_labels(path).volumes_ml == result.volumes_ml
    assert read_labels(path).status == ("imported" if loses == "record" else "automatic")


@pytest.mark.parametrize("numbering", ["1=edema,2=enhancing", "1=edema,2=whole", "GTV=whole", "1=other"])
def test_numbers_that_would_lose_a_tissue_are_refused(tmp_path, numbering):
    with pytest.raises(InputError, match="number"):
        save_labels(result_of(shells(2, 3, 1)), tmp_path / "a.nii", numbering)
    assert not list(tmp_path.iterdir())


def test_strokes_follow_the_users_numbers(tmp_path):
    numbering = {"1": Meaning.ENHANCING, "7": Meaning.EDEMA}
    strokes = read_strokes(saved(tmp_path / "a.nii", 255, 7, 1), numbering)
    np.testing.assert_array_equal(strokes.array, shells(255, 2, 3).array)
    with pytest.raises(InputError, match="holds 2"):
        read_strokes(saved(tmp_path / "a.nii", 2), numbering)


@pytest.mark.parametrize(
    ("radii", "expected"),
    [
        ({"Edema": 12, "Ring-enhancing tumor": 8}, {"whole": OUTER, "core": MIDDLE, "enhancing": MIDDLE}),
        ({"GTV": 8, "Brain_GTV": 19, "Not GTV": 19}, {"whole": MIDDLE}),
        ({"Tumor": 8, "Non-tumor": 19, "Whole brain mask": 19}, {"whole": MIDDLE}),
        ({"GTV1": 8, "GTV2": 5, "Boost": 12}, {"whole": MIDDLE}),
        ({"Brain tumor": 8}, {"whole": MIDDLE}),
    ],
)
def test_names_that_are_near_each_other_are_told_apart(tmp_path, volumes, radii, expected):
    assert volumes(with_structures(tmp_path, radii)) == expected


@pytest.mark.parametrize(
    "shown",
    [
        "Tumor=?,Brain-Tumor=?",
        "GTV=?,GTV_5=?",
        "Whole brain volume=?",
        "CET=?,Necrosis=necrosis,Edema=edema",
        "Edema=edema,Enhancing cavity wall=?",
        "Optic glioma=?",
    ],
)
def test_a_name_that_may_be_tumour_is_asked_about(tmp_path, refusal, shown):
    names = [pair.partition("=")[0] for pair in shown.split(",")]
    assert refusal(with_structures(tmp_path, dict.fromkeys(names, 8))) == shown


@pytest.mark.parametrize("name", ["BraTS-GLI-02063-105_pred", "BraTS-GLI-02063-105/seg", "BraTS-MET-00001-100-seg"])
def test_a_later_challenges_name_does_not_make_a_four_enhancing_tumour(tmp_path, refusal, name):
    assert refusal(saved(tmp_path / f"{name}.nii.gz", 2, 4)) == "2=edema,4=?"


def test_a_core_that_was_repainted_as_four_is_not_taken_for_renumbering(tmp_path, volumes, refusal):
    save_labels(result_of(shells(2, 3, 1)), tmp_path / "a.nii")
    assert volumes(saved(tmp_path / "a.nii", 2, 4, 1)) == THREE_TISSUES
    assert refusal(saved(tmp_path / "a.nii", 2, 4)) == "2=edema,4=?"


@pytest.mark.parametrize(
    ("name", "numbers"), [("BraTS-SSA-00046-000", (0, 2, 3, 1)), ("BraTS-GLI-00000-000", (0, 0, 1, 2))]
)
def test_real_tumours_in_other_numbers_are_refused(tmp_path, real_case, refusal, name, numbers):
    tissues = read_labels(find_case(real_case(name)).labels).tissues
    write_volume(Volume(np.uint8(numbers)[tissues.array], tissues.ijk_to_ras), tmp_path / f"{name}.nii")
    assert "?" in refusal(tmp_path / f"{name}.nii")
