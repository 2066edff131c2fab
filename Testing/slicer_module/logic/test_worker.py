"""Every job ends in a result or a reason, and leaves neither a process nor a patient's images behind."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

import BrainTumorSegLib
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.processes.worker import TaskDirectory, WorkerError
from BrainTumorSegLib.slicer_module.logic.job import Cancelled
from BrainTumorSegLib.slicer_module.logic.segmenting import Request
from BrainTumorSegLib.slicer_module.worker import pool
from support.desktop import settle, wait_until
from support.mrml import add_scan, node_ids, segmentations
from support.segmenter import STAGE

pytestmark = pytest.mark.usefixtures("desktop")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


def half_way(segmenter, scan):
    segmenter.hold()
    job = Request(t2=scan, method="any-scan").start()
    wait_until(lambda: job.poll() or job.stage == STAGE)
    assert (job.done, job.fraction) == (False, 0.5)
    return job, segmenter.calls[-1].pid


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_work_is_done_in_one_other_process_that_is_kept(segment, segmenter):
    scan = add_scan("scan")
    for _ in range(2):
        segment(t2=scan)
    [pid] = {call.pid for call in segmenter.calls}
    assert pid != os.getpid()
    pool.dismiss_idle()
    assert has_ended(pid)


def test_cancelling_ends_a_worker_that_would_never_finish(segment, segmenter):
    scan = add_scan("scan")
    before = node_ids()
    job, pid = half_way(segmenter, scan)
    job.cancel()
    assert has_ended(pid)
    with pytest.raises(Cancelled):
        job.wait()
    assert node_ids() == before


@pytest.mark.skipif(os.name != "posix", reason="the launcher is a shell script")
def test_cancelling_ends_the_child_of_a_launcher_too(segmenter, tmp_path, monkeypatch):
    launcher = tmp_path / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    pool.dismiss_idle()
    job, pid = half_way(segmenter, add_scan("scan"))
    assert psutil.Process(pid).ppid() != os.getpid()
    job.cancel()
    wait_until(lambda: has_ended(pid))


def test_a_killed_worker_is_reported_and_replaced(segment, segmenter):
    scan = add_scan("scan")
    job, pid = half_way(segmenter, scan)
    psutil.Process(pid).kill()
    with pytest.raises(WorkerError, match="ended before it had finished"):
        job.wait()
    assert not segmentations()
    segmenter.release()
    assert [segment(t2=scan)] == segmentations()


def test_a_fault_in_the_worker_keeps_its_traceback(segment, segmenter):
    segmenter.error = KeyError("lost")
    with pytest.raises(WorkerError, match="KeyError: 'lost'") as caught:
        segment(t2=add_scan("scan"))
    assert "in _segment" in caught.value.__notes__[0]


def test_removing_a_scan_ends_the_worker(scene, segmenter):
    scan = add_scan("scan")
    job, pid = half_way(segmenter, scan)
    scene.RemoveNode(scan)
    with pytest.raises(InputError, match="scan is no longer in the scene"):
        job.wait()
    assert has_ended(pid)


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int16, np.float32])
@pytest.mark.parametrize("occupied", [np.s_[:0], np.s_[3:5, 9:, :7], np.s_[:]])
def test_volumes_arrive_equal_and_only_what_is_occupied_is_written(kind, occupied):
    array, directory = np.zeros((20, 30, 40), kind), TaskDirectory.create()
    array[occupied] = np.random.default_rng(0).integers(1, 99, array[occupied].shape)
    directory.put("task", {"volume": array[:, ::-1]})
    assert (directory.path / "task").stat().st_size < array[occupied].nbytes + 1000
    arrived = directory.get("task")["volume"]
    directory.remove()
    assert arrived.dtype == kind
    assert np.array_equal(arrived, array[:, ::-1])


def test_a_full_disk_is_reported(segment, monkeypatch):
    def fill_up(directory, name, value):
        (directory.path / name).write_bytes(b"voxels")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(TaskDirectory, "put", fill_up)
    with pytest.raises(OSError, match="No space left"):
        segment(t2=add_scan("scan"))
    assert not segmentations()


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")
def test_a_worker_ends_and_tidies_up_after_slicer_has_crashed(temporary):
    script = f"""
import os, time
from BrainTumorSegLib.processes.worker import Worker
worker = Worker()
worker.submit(dict)
while not worker.poll(print):
    time.sleep(0.01)
os.kill(os.getpid(), {signal.SIGKILL:d})
"""
    folder = Path(BrainTumorSegLib.__file__).parents[1]
    crash = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | {"TMPDIR": str(temporary)}, check=False
    )
    assert crash.returncode == -signal.SIGKILL
    wait_until(lambda: not list(temporary.iterdir()))


def test_the_console_can_start_a_run_without_waiting(entry, segmenter):
    segmenter.hold()
    ended = []
    job = entry.BrainTumorSegLogic().start_segment(t2=add_scan("scan"), method="any-scan", on_done=ended.append)
    wait_until(lambda: job.stage == STAGE)
    assert not ended
    segmenter.release()
    settle()
    assert ended == [job]
    assert [job.wait()] == segmentations()
