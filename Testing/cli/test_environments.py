"""The command line with too little memory, and with a code page that lacks a file's name."""

import gzip
import io
import json
import sys

import nibabel
import numpy as np
import pytest

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.errors import OUT_OF_MEMORY
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import write_volume
from support.capped import needs_cap, run_python
from support.dicom_writer import write_series

_WITH_LITTLE_TO_SPARE = """
import contextlib, io, json, resource, sys
import BrainTumorSegLib.cli.evaluate, BrainTumorSegLib.cli.segment, BrainTumorSegLib.io.dicom.voxels
from BrainTumorSegLib.cli import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (90 << 20),) * 2)
for arguments in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as message, contextlib.redirect_stdout(io.StringIO()):
        status = main(arguments.split())
    print(json.dumps([status, message.getvalue()]))
"""


@needs_cap
def test_a_sound_file_that_does_not_fit_in_memory_is_not_called_corrupt(tmp_path):
    voxels = np.zeros((200, 400, 400), np.int16)
    voxels[::9, ::9] = 1
    packed = gzip.compress(nibabel.Nifti1Image(voxels.T, np.eye(4)).to_bytes(), 1)
    (tmp_path / "a.nii.gz").write_bytes(packed)
    write_series(Volume(voxels, np.eye(4)), tmp_path / "dicom", enhanced=True)
    commands = ["segment --t2 a.nii.gz -o out.nii", "segment dicom -o out.nii", "evaluate a.nii.gz a.nii.gz"]
    done = run_python(_WITH_LITTLE_TO_SPARE, tmp_path, *commands)
    assert list(map(json.loads, done.stdout.splitlines())) == [[1, f"braintumorseg: {OUT_OF_MEMORY}\n"]] * 3
    assert not list(tmp_path.glob("*out*"))


def test_another_error_is_not_blamed_on_memory(monkeypatch):
    def fail(_):
        raise RuntimeError("a bug")

    monkeypatch.setattr("BrainTumorSegLib.cli.evaluate.run", fail)
    with pytest.raises(RuntimeError, match="a bug"):
        main(["evaluate", "a", "b"])


def test_a_chinese_name_is_printed_in_a_western_code_page(tmp_path, monkeypatch):
    labels = Volume(np.pad(np.full((3, 3, 3), 2, np.uint8), 2), np.eye(4))
    for folder in ("found", "truth"):
        write_volume(labels, tmp_path / "Müller" / folder / "脑.nii.gz")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["evaluate", str(tmp_path / "Müller" / "found"), str(tmp_path / "Müller" / "truth")]) == 0
    assert b"\\u8111" in sys.stdout.buffer.getvalue()
