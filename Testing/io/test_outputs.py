"""Only our own unedited output is replaced."""

import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from BrainTumorSegLib.core.errors import InputError, WouldReplaceError
from BrainTumorSegLib.core.labels import ALL_REGIONS, Region
from BrainTumorSegLib.core.provenance import Fingerprint
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.checksums import CHECKSUMS
from BrainTumorSegLib.io.label_output import save_image, save_labels, save_probabilities
from BrainTumorSegLib.io.outputs import check_output, overwrite_conflict, write_table
from BrainTumorSegLib.io.provenance import provenance_path
from support.results import result_of
from support.volumes import OBLIQUE

TISSUES = Volume(np.pad(np.random.default_rng(0).integers(0, 4, (5, 6, 7), np.uint8), 3), OBLIQUE)
EDITED = replace(TISSUES, array=np.minimum(TISSUES.array, 2))
RESULT = result_of(TISSUES, ALL_REGIONS, "cascade", probabilities={Region.WHOLE: TISSUES}, inputs={"t2": "t2.nii"})
WRITERS = {
    "labels.nii": lambda path, **options: save_labels(RESULT, path, **options),
    "labels.seg.nrrd": lambda path, **options: save_labels(RESULT, path, **options),
    "probabilities.nii.gz": lambda path, **options: save_probabilities(RESULT, path, **options),
    "growth.mha": lambda path, **options: save_image(TISSUES, path, **options),
    "table.csv": lambda path, **options: write_table(path, [{"case": "a"}], **options),
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_kept(write, path):
    before = contents(path.parent)
    with pytest.raises(WouldReplaceError, match=f"{path.name}.*--overwrite"):
        write(path)
    assert contents(path.parent) == before


@pytest.mark.parametrize("name", WRITERS)
def test_our_output_is_replaced_also_in_a_moved_folder_but_not_once_it_is_changed_or_copied(tmp_path, name):
    write, path = WRITERS[name], tmp_path / "moved" / name
    write(tmp_path / "first" / name)
    (tmp_path / "first").rename(path.parent)
    write(path)
    assert_kept(write, shutil.copy(path, path.with_name(f"copy of {name}")))
    path.write_bytes(path.read_bytes()[:-30] + b"changed")
    assert_kept(write, path)
    write(path, overwrite=True)
    write(path)
    assert b"changed" not in path.read_bytes()


@pytest.mark.parametrize("name", WRITERS)
def test_another_programs_file_is_kept(tmp_path, name):
    (tmp_path / name).write_text("an expert's")
    assert_kept(WRITERS[name], tmp_path / name)


def test_an_edit_that_keeps_our_header_is_kept_under_either_name(tmp_path):
    save_labels(RESULT, tmp_path / "a.nii")
    header = nibabel.load(tmp_path / "a.nii").header
    for name in ("b.nii", "a.nii"):
        nibabel.save(nibabel.Nifti1Image(EDITED.array.T, None, header), tmp_path / name)
        for writer in ("labels.nii", "probabilities.nii.gz"):
            assert_kept(WRITERS[writer], tmp_path / name)


@pytest.mark.parametrize(
    ("method", "history", "refined"),
    [
        ("cascade", {"made": Fingerprint.of(TISSUES)}, False),
        ("imported", {}, False),
        ("cascade", {"made": Fingerprint.of(TISSUES), "refined": Fingerprint.of(EDITED)}, True),
        ("corrections", {}, True),
    ],
)
def test_labels_that_a_person_shaped_are_kept_although_we_wrote_them(tmp_path, method, history, refined):
    save_labels(result_of(EDITED, method=method, **history), tmp_path / "a.nii")
    assert_kept(WRITERS["labels.nii"], tmp_path / "a.nii")
    assert (overwrite_conflict(tmp_path / "a.nii", by_refine=True) is None) == refined


def test_a_foreign_file_in_the_place_of_the_record_is_kept(tmp_path):
    provenance_path(tmp_path / "a.nii").write_text("my notes")
    assert_kept(WRITERS["labels.nii"], tmp_path / "a.nii")


def test_not_even_overwrite_replaces_an_input(tmp_path):
    scan = tmp_path / "t2.nii"
    scan.write_text("a scan")
    for write in (WRITERS["labels.nii"], WRITERS["probabilities.nii.gz"]):
        with pytest.raises(InputError, match="one of the inputs"):
            write(scan, overwrite=True)
    with pytest.raises(InputError, match="one of the inputs"):
        check_output(scan, [scan], overwrite=True)
    for _ in range(2):
        save_labels(RESULT, tmp_path / "results" / "t2.nii")


def test_the_list_of_checksums_holds_no_name_and_does_not_grow_on_a_rerun(tmp_path):
    for _ in range(3):
        WRITERS["table.csv"](tmp_path / "Müller.csv")
    (line,) = (tmp_path / CHECKSUMS).read_text().splitlines()
    assert set(line) <= set("0123456789abcdef")
