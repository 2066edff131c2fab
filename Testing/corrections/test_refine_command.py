import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import BrainTumorSegLib
from BrainTumorSegLib import MriSequence, pipeline, save_labels
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import ALL_REGIONS, Convention, Tissue
from BrainTumorSegLib.io.images import read_frames, read_volume, write_frames, write_volume
from BrainTumorSegLib.io.label_files import read_labels
from support.clinical import rigid
from support.mistakes import mirrored_ball, relabelled, stroke_in
from support.results import result_of

WITHOUT_DOWNLOADS = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "skimage", "pywt", "matplotlib", "tqdm", "PIL", "filelock", "optuna"]))
from BrainTumorSegLib.cli import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def folder(phantom, tmp_path_factory):
    """Two scans, labels with a false lesion, and a stroke on that."""
    folder, truth = tmp_path_factory.mktemp("refine"), phantom.tissues
    (folder / "case").mkdir()
    for sequence in (MriSequence.T1C, MriSequence.FLAIR):
        write_volume(phantom.study.scans[sequence], folder / "case" / f"{sequence}.nii")
    false = mirrored_ball(truth, 10)
    save_labels(result_of(relabelled(truth, false, Tissue.EDEMA), ALL_REGIONS, "cascade"), folder / "labels.nii.gz")
    write_volume(stroke_in(false, truth, Tissue.HEALTHY), folder / "strokes.nii.gz")
    return folder


def command(folder, output, labels="labels.nii.gz", strokes="strokes.nii.gz"):
    words = ["refine", folder / "case", "--segmentation", folder / labels, "--strokes", folder / strokes, "-o", output]
    return list(map(str, words))


def test_it_corrects_with_slicers_own_packages_and_shows_as_an_edit(phantom, folder, tmp_path):
    output = tmp_path / "out.nii.gz"
    words = [sys.executable, "-c", WITHOUT_DOWNLOADS, *command(folder, output)]
    run = subprocess.run(
        words, cwd=Path(BrainTumorSegLib.__file__).parents[1], capture_output=True, text=True, check=True
    )
    result = read_volume(output)
    assert np.array_equal(result.array, phantom.tissues.array)
    assert f"whole tumour: {np.count_nonzero(result.array) / 1000:.1f} mL" in run.stdout
    assert (read_labels(output).method, read_labels(output).status) == ("cascade", "edited")


def test_its_own_output_is_replaced_until_someone_edits_it(folder, tmp_path, capsys):
    output = tmp_path / "out.nii.gz"
    assert [main(command(folder, output)) for _ in range(2)] == [0, 0]
    edited = relabelled(read_volume(output), read_volume(output).array == Tissue.NECROSIS, Tissue.ENHANCING)
    write_volume(edited, output)
    assert main(command(folder, output)) == 2
    assert "was edited" in capsys.readouterr().err
    assert np.array_equal(read_volume(output).array, edited.array)


def test_strokes_and_output_follow_the_chosen_convention(phantom, folder, tmp_path):
    truth = phantom.tissues
    old = replace(truth, array=Convention.BRATS_2021.from_tissues(truth.array))
    write_volume(relabelled(old, old.array == 4, 1), tmp_path / "old.nii.gz")
    write_volume(stroke_in(old.array == 4, old, 4), tmp_path / "four.nii.gz")
    words = command(folder, tmp_path / "out.nrrd", tmp_path / "old.nii.gz", tmp_path / "four.nii.gz")
    assert main(words) == 2
    assert main([*words, "--labels", "brats2021"]) == 0
    result = read_volume(tmp_path / "out.nrrd").array
    assert np.unique(result).tolist() == [0, 1, 2, 4]
    assert (result[old.array == 4] == 4).mean() > 0.6


@pytest.mark.parametrize("fault", ["missing", "another grid", "a scan", "ambiguous"])
def test_bad_input_gets_one_message_and_no_file(phantom, folder, tmp_path, capsys, fault):
    truth, labels, strokes = phantom.tissues, "labels.nii.gz", tmp_path / "strokes.nii.gz"
    if fault == "another grid":
        write_volume(replace(truth, array=truth.array[:, ::2].copy()), strokes)
    elif fault == "a scan":
        strokes = "case/flair.nii"
    elif fault == "ambiguous":
        labels, strokes = tmp_path / "decathlon.nii.gz", "strokes.nii.gz"
        write_volume(replace(truth, array=Convention.DECATHLON.from_tissues(truth.array)), labels)
    assert main(command(folder, tmp_path / "out.nii.gz", labels, strokes)) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("name", ["labels.nii.gz", "strokes.nii.gz", "case/flair.nii"])
def test_no_input_is_overwritten(folder, name):
    before = (folder / name).read_bytes()
    assert main(command(folder, folder / name)) == 2
    assert (folder / name).read_bytes() == before


def test_labels_on_the_flair_are_corrected_there_though_the_head_moved_before_the_contrast_t1(
    phantom, folder, tmp_path
):
    scan = phantom.study.scans[MriSequence.T1C]
    write_volume(replace(scan, ijk_to_ras=rigid((0, 0, 6), (60, 90, 0)) @ scan.ijk_to_ras), tmp_path / "moved.nii")
    assert main([*command(folder, tmp_path / "out.nii"), "--t1c", str(tmp_path / "moved.nii")]) == 0
    assert np.count_nonzero(read_volume(tmp_path / "out.nii").array != phantom.tissues.array) < 100


def test_the_users_brain_mask_is_used(folder, tmp_path, capsys):
    assert main([*command(folder, tmp_path / "out.nii"), "--brain-mask", str(folder / "labels.nii.gz")]) == 2
    assert "not the size of a brain" in capsys.readouterr().err


def test_a_file_of_probabilities_spares_segmenting_again(phantom, folder, tmp_path, monkeypatch, capsys):
    file, output = tmp_path / "probabilities.nii", tmp_path / "out.nii"
    assert main(["segment", str(folder / "case"), "-o", str(tmp_path / "own.nii"), "--probabilities", str(file)]) == 0
    monkeypatch.delattr(pipeline, "predict_prepared")
    frames = read_frames(file)[0]
    for spoiled, message in (
        (frames[:1], "one frame"),
        ([replace(frame, array=frame.array * 100) for frame in frames], "from 0 to 1"),
        ([replace(frame, array=frame.array[1:]) for frame in frames], "same grid"),
    ):
        write_frames(spoiled, tmp_path / "spoiled.nii")
        assert main([*command(folder, output), "--probabilities", str(tmp_path / "spoiled.nii")]) == 2
        assert message in capsys.readouterr().err
    assert main([*command(folder, output), "--probabilities", str(file)]) == 0
    assert np.array_equal(read_volume(output).array, phantom.tissues.array)
