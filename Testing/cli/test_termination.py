"""A command that is told to end leaves no temporary scan, no partial file and no worker behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.cohorts import ENVIRONMENT, start_batch, wait_until

STORED_CASES = Path(__file__).resolve().parents[1] / "stored" / "6ba9d5f" / "cases"

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows ends a process without telling it")

# The signal comes twice, as from `timeout`, just when a file that matches the pattern has been written.
SIGNALLED = """
import os, sys
from pathlib import Path
from BrainTumorSegLib.cli import main

number, pattern = int(sys.argv[1]), sys.argv[2]
sent = []

def signal_once_it_exists(event, arguments):
    if event in ("os.rename", "os.remove", "open") and len(sent) < 2 and (sent or any(Path().glob(pattern))):
        sent.append(event)
        os.kill(os.getpid(), number)

sys.addaudithook(signal_once_it_exists)
sys.exit(main(sys.argv[3:]))
"""


def run_signalled(folder, number, pattern, *arguments, **options):
    (folder / "temporary").mkdir()
    environment = ENVIRONMENT | {"TMPDIR": str(folder / "temporary"), "BRAINTUMORSEG_THREADS": "2"}
    command = [sys.executable, "-c", SIGNALLED, str(int(number)), pattern, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False, **options)


def test_training_removes_its_prepared_scans(tmp_path):
    arguments = ("train", STORED_CASES.with_name("training-set"), "--method", "cascade", "-o", "model.npz")
    done = run_signalled(tmp_path, signal.SIGTERM, "temporary/*/*/*", *arguments)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "braintumorseg: interrupted")
    assert list(tmp_path.rglob("*")) == [tmp_path / "temporary"]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_saving_leaves_no_partial_file(tmp_path, name):
    arguments = ("segment", STORED_CASES / "b", "--method", "cascade", "-o", "out.nii", "--save-prepared", "prepared")
    done = run_signalled(tmp_path, getattr(signal, name), "prepared/.partial*", *arguments)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "braintumorseg: interrupted")
    assert not [*(tmp_path / "prepared").iterdir(), *(tmp_path / "temporary").iterdir()]


def test_a_signal_that_nohup_ignores_stays_ignored(tmp_path):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    labels = STORED_CASES.with_name("batch") / "a.nii.gz"
    assert run_signalled(tmp_path, signal.SIGHUP, "*", "evaluate", labels, labels, preexec_fn=nohup).returncode == 0


@pytest.mark.parametrize("send", ["kill", "killpg"])
def test_a_batch_ends_its_workers_and_removes_their_files(tmp_path, monkeypatch, send):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setitem(ENVIRONMENT, "TMPDIR", str(temporary))
    with start_batch(STORED_CASES, "-o", tmp_path / "out", "--workers", 1, start_new_session=True) as batch:
        wait_until(lambda: any(temporary.glob("*/pid")))
        (worker,) = psutil.Process(batch.pid).children()
        getattr(os, send)(batch.pid, signal.SIGTERM)
    assert (batch.returncode, worker.is_running()) == (1, False)
    assert not [*temporary.iterdir(), *tmp_path.rglob("*partial*")]
