"""The command that starts the tests in desktop Slicer. Those tests themselves run only there."""

import json
import subprocess
import sys
import types
import unittest
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
SCRIPT = ROOT / "scripts" / "verify_in_slicer.py"


@pytest.mark.skipif(sys.platform == "win32", reason="The program here is a script.")
@pytest.mark.parametrize("status", [0, 1])
def test_it_starts_the_given_slicer_on_this_checkout_and_passes_its_status_on(tmp_path, status):
    program = tmp_path / "A Slicer"
    program.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv))\nsys.exit({status})")
    program.chmod(0o755)
    run = subprocess.run([sys.executable, SCRIPT, program], capture_output=True, text=True, check=False)
    arguments = json.loads(run.stdout)
    assert run.returncode == status
    assert "--disable-settings" in arguments
    assert arguments[-4:] == ["--additional-module-paths", str(ROOT / "BrainTumorSeg"), "--python-script", str(SCRIPT)]


def test_reload_and_test_fails_if_one_test_does(desktop, monkeypatch):
    from BrainTumorSeg import BrainTumorSegTest

    outcome = unittest.TestResult()
    monkeypatch.setitem(sys.modules, "BrainTumorSegTests", types.SimpleNamespace(run_all=lambda: outcome))
    BrainTumorSegTest().runTest()
    unittest.FunctionTestCase(lambda: 1 / 0).run(outcome)
    with pytest.raises(AssertionError, match="These tests failed"):
        BrainTumorSegTest().runTest()
