"""A real scheduler and two workers, each a process, on loopback."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.threads import across_cases
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.methods import stages
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.locator import LOCATOR_STAGES, empty_prior
from BrainTumorSegLib.processes.cluster import cases_on_cluster
from BrainTumorSegLib.training.stage_training import fit_stages
from BrainTumorSegLib.training.training_set import TrainingSet
from BrainTumorSegLib.training.voxel_table import draw_table
from support.cohorts import ENVIRONMENT, contents, wait_until
from support.tiny_cases import tiny_case

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    file, nodes = folder / "scheduler.json", []
    environment = ENVIRONMENT | {"DASK_TEMPORARY_DIRECTORY": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    try:
        for role in ("scheduler", "worker", "worker"):
            command = [sys.executable, "-m", "support.dask_node", role, file]
            nodes.append(subprocess.Popen(command, env=environment, cwd=folder))
        address = json.loads(wait_until(lambda: file.exists() and file.read_text()))["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
            yield SimpleNamespace(address=address, file=file, client=client, workers=nodes[1:])
    finally:
        for node in nodes:
            node.kill()
            node.wait()


def test_cases_go_to_the_workers_and_refusals_come_back(cluster):
    def refuse(item):
        raise InputError(f"No {item}.")

    with cases_on_cluster(str(cluster.file), silent):
        results = list(across_cases(lambda item: (item, os.getpid()), range(6)))
        with pytest.raises(InputError, match="No x"):
            list(across_cases(refuse, "x"))
    assert [item for item, _ in results] == list(range(6))
    assert {pid for _, pid in results} <= {worker.pid for worker in cluster.workers}
    assert list(across_cases(lambda _: os.getpid(), [0])) == [os.getpid()]


def test_training_computes_the_same_numbers_on_the_cluster(cluster, phantom_cases, tmp_path):
    cases = [tiny_case(tmp_path, seed) for seed in range(3)]
    configs = [replace(config, views=2, samples=100, hidden=(4,), epochs=1) for config in LOCATOR_STAGES]

    def source(case):
        brain = case.brain()
        return Points.of(brain.mask), lambda points: {"t2": points.pick(brain.images["t2"][points.box])}

    def train(cache):
        files = find_labelled_cases(phantom_cases / "b")
        with TrainingSet.open(files, convention=None, cache=cache, progress=silent):
            table = draw_table(cases, source, seed=1, progress=silent)
        fitted = fit_stages(configs, empty_prior, cases, seed=1, progress=silent)
        return contents(cache), vars(table), stages.to_arrays(fitted)

    here = train(tmp_path / "here")
    with cases_on_cluster(cluster.address, silent):
        np.testing.assert_equal(train(tmp_path / "there"), here)
    assert here[1]["true_sizes"].all()


def test_a_batch_survives_a_worker_killed_in_the_middle_of_a_case(cluster, phantom_cases, unbroken, tmp_path):
    def busy(dask_worker):
        return any("apply" in task.key for task in dask_worker.state.executing) and os.getpid()

    with ThreadPoolExecutor(1) as thread:
        status = thread.submit(main, ["batch", str(phantom_cases), "-o", str(tmp_path), "--scheduler", cluster.address])
        victim = wait_until(lambda: status.done() or max(cluster.client.run(busy).values()))
        (worker,) = (worker for worker in cluster.workers if worker.pid == victim)
        worker.kill()
    assert status.result() == 0
    assert contents(tmp_path) == contents(unbroken)


def test_a_scheduler_that_does_not_answer_is_refused(phantom_cases, tmp_path, capsys):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["batch", str(phantom_cases), "-o", str(tmp_path / "out"), "--scheduler", address]) == 2
        assert main(["train", str(phantom_cases), "-o", str(tmp_path / "model.npz"), "--scheduler", address]) == 2
    assert not contents(tmp_path)
    messages = capsys.readouterr().err
    assert "No Dask scheduler answers" in messages
    assert "needs --cache" in messages
