from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.segmentation import Segmentation
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io import label_output
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.io.label_output import save_labels
from BrainTumorSegLib.io.provenance import Provenance, provenance_path, read_provenance
from support.volumes import OBLIQUE, reordered

TISSUES = Volume(np.pad(np.random.default_rng(0).integers(0, 4, (5, 6, 7), np.uint8), 3), OBLIQUE)
RESULT = Segmentation(TISSUES, ALL_REGIONS, "cascade", doubts=("Faint.",), model={"cases": 3}, inputs={"t2": "é.nii"})


@pytest.mark.parametrize(("name", "convention"), [("a.nii.gz", "decathlon"), ("a.seg.nrrd", "brats2021")])
def test_saved_labels_come_back_with_their_record_and_unedited(tmp_path, name, convention):
    save_labels(RESULT, tmp_path / name, convention)
    record = read_provenance(tmp_path / name)
    assert (record.method, record.model, record.inputs) == ("cascade", {"cases": 3}, {"t2": "é.nii"})
    assert record.doubts == ["Faint."]
    assert not record.was_edited(read_label_file(tmp_path / name).tissues)


def test_one_changed_voxel_is_an_edit_but_another_order_or_margin_is_not():
    record = Provenance.of(RESULT)
    assert not record.was_edited(reordered(TISSUES, (2, 0, 1), (0, 2)))
    assert not record.was_edited(replace(TISSUES, array=TISSUES.array[2:, :-1]))
    edited = TISSUES.array.copy()
    edited[5, 5, 5] ^= 1
    assert record.was_edited(replace(TISSUES, array=edited))
    assert record.was_edited(replace(TISSUES, array=edited * 0))


def test_labels_that_fail_to_be_written_leave_no_record(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("full")

    monkeypatch.setattr(label_output, "write_frames", fail)
    with pytest.raises(OSError, match="full"):
        save_labels(RESULT, tmp_path / "a.nii")
    assert not list(tmp_path.iterdir())
    assert read_provenance(tmp_path / "a.nii") is None


@pytest.mark.parametrize("text", ["", "[]", "{}", Provenance.of(RESULT).to_json().replace("[]", "7")])
def test_a_damaged_record_is_refused(tmp_path, text):
    provenance_path(tmp_path / "a.nii").write_text(text)
    with pytest.raises(InputError, match=r"a\.nii\.provenance\.json cannot be read"):
        read_provenance(tmp_path / "a.nii")
