"""Real worker processes."""

import os
import signal
import stat
from contextlib import suppress

import numpy as np
import psutil
import pytest

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.processes.cluster import in_order
from BrainTumorSegLib.processes.pool import WorkerLost, in_processes
from support.cohorts import contents, start_batch, summary, wait_until


def test_batch_writes_what_segment_does(phantom_cases, unbroken, tmp_path):
    assert main(["segment", str(phantom_cases / "a"), "-o", str(tmp_path / "a.nii.gz")]) == 0
    alone = contents(tmp_path)
    assert len(alone) == 2
    assert alone.items() <= contents(unbroken).items()
    assert float(summary(unbroken)["a"]["enhancing_ml"]) > 1


def test_the_summary_has_the_tissues_the_location_and_the_scores(phantom_cases, unbroken):
    row = summary(unbroken)["a"]
    found, truth = (read_volume(path).array for path in (unbroken / "a.nii.gz", phantom_cases / "a" / "a_seg.nii"))
    for value, tissue in enumerate(("necrosis", "edema", "enhancing"), 1):
        assert float(row[f"{tissue}_ml"]) == pytest.approx((found == value).sum() * 0.008, abs=0.001)
    overlap = 2 * np.count_nonzero(found * truth) / (np.count_nonzero(found) + np.count_nonzero(truth))
    assert float(row["whole_dice"]) == pytest.approx(overlap, abs=1e-4)
    assert row["location"].startswith(f"{row['side']} ")


def test_a_worker_has_one_thread_and_may_print():
    names = ["BRAINTUMORSEG_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"]
    assert dict(in_processes(2, os.getenv, names)) == dict.fromkeys(range(3), "1")
    assert list(in_processes(1, print, ["noise"])) == [(0, None)]


def test_no_thread_of_a_worker_waits_on_standard_input():
    """On Windows that would hang the loading of OpenBLAS."""
    [(_, standard_input)] = in_processes(1, os.fstat, [0])
    assert stat.S_ISCHR(standard_input.st_mode)  # the null device, not a pipe


def test_an_item_that_kills_its_worker_costs_no_other():
    harmless, earlier = signal.SIGINT, set(psutil.Process().children())  # workers ignore that signal
    results = dict(in_processes(1, signal.raise_signal, [harmless, signal.SIGTERM, harmless]))
    assert [type(results[position]) for position in range(3)] == [type(None), WorkerLost, type(None)]
    assert set(psutil.Process().children()) <= earlier


def test_results_can_be_put_back_in_order():
    def backwards(function, items):
        return reversed(list(enumerate(map(function, items))))

    assert list(in_order(backwards, str.upper, "abc")) == ["A", "B", "C"]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_killing_the_batch_and_then_a_worker_changes_nothing_in_the_end(phantom_cases, unbroken, tmp_path):
    with start_batch(phantom_cases, "-o", tmp_path, "--workers", 1) as batch:
        wait_until((tmp_path / "a.nii.gz").exists)
        (worker,) = psutil.Process(batch.pid).children()
        batch.kill()
    wait_until(lambda: has_ended(worker))
    assert not (tmp_path / "summary.csv").exists()
    with start_batch(phantom_cases, "-o", tmp_path, "--workers", 1) as batch:
        wait_until((tmp_path / "b.nii.gz").exists)
        (worker,) = psutil.Process(batch.pid).children()
        worker.kill()
    assert batch.returncode == 0
    assert contents(tmp_path) == contents(unbroken)
