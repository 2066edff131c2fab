from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io import label_output
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.io.label_output import save_labels
from BrainTumorSegLib.io.provenance import Record, provenance_path, read_record
from BrainTumorSegLib.measure.grids import cropped
from support.results import result_of
from support.volumes import OBLIQUE, reordered

TISSUES = Volume(np.pad(np.random.default_rng(0).integers(0, 4, (5, 6, 7), np.uint8), 3), OBLIQUE)
RESULT = result_of(TISSUES, ALL_REGIONS, "cascade", doubts=("Faint.",), model={"cases": 3}, inputs={"t2": "é.nii"})


@pytest.mark.parametrize(("name", "convention"), [("a.nii.gz", "decathlon"), ("a.seg.nrrd", "brats2021")])
def test_saved_labels_come_back_with_their_record_and_unedited(tmp_path, name, convention):
    save_labels(RESULT, tmp_path / name, convention)
    record = read_record(tmp_path / name).provenance
    assert (record.method, record.model, record.inputs) == ("cascade", {"cases": 3}, {"t2": "é.nii"})
    assert record.doubts == ("Faint.",)
    assert read_label_file(tmp_path / name).status == "automatic"


def test_one_changed_voxel_or_a_shift_is_an_edit_but_another_order_or_margin_is_not():
    def is_an_edit(tissues):
        return replace(RESULT.as_made(), tissues=tissues).is_edited

    assert not is_an_edit(reordered(TISSUES, (2, 0, 1), (0, 2)))
    assert not is_an_edit(cropped(TISSUES, np.s_[2:, 0:-1, 0:]))
    assert is_an_edit(replace(TISSUES, array=np.roll(TISSUES.array, 1, axis=0)))
    edited = TISSUES.array.copy()
    edited[5, 5, 5] ^= 1
    assert is_an_edit(replace(TISSUES, array=edited))
    assert is_an_edit(replace(TISSUES, array=edited * 0))


def test_labels_that_fail_to_be_written_leave_no_record(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("full")

    monkeypatch.setattr(label_output, "write_frames", fail)
    with pytest.raises(OSError, match="full"):
        save_labels(RESULT, tmp_path / "a.nii")
    assert not list(tmp_path.iterdir())
    assert read_record(tmp_path / "a.nii") is None


@pytest.mark.parametrize("text", ["", "[]", "{}", Record.of(RESULT).to_json().replace("[]", "7")])
def test_a_damaged_record_is_refused(tmp_path, text):
    provenance_path(tmp_path / "a.nii").write_text(text)
    with pytest.raises(InputError, match=r"a\.nii\.provenance\.json cannot be read"):
        read_record(tmp_path / "a.nii")
