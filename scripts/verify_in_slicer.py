"""
Run the extension's own tests in an installed desktop Slicer. The exit status is 0 if all pass.

  python scripts/verify_in_slicer.py /path/to/Slicer

They run in a Slicer of their own, with this checkout's module and none of your settings, and keep nothing.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve()
MODULE = SCRIPT.parents[1] / "BrainTumorSeg"
ONLY = "BRAINTUMORSEG_TEST_ONLY"


def start_slicer():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slicer", type=Path, help="the program; on macOS, Slicer.app/Contents/MacOS/Slicer")
    parser.add_argument("--study", type=Path, help="a real DICOM study, to take the place of the generated one")
    parser.add_argument("--pictures", type=Path, help="a folder for the manual's pictures")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="WORD", help="run only tests with one of these in their name"
    )
    arguments = parser.parse_args()
    if not arguments.slicer.is_file():
        parser.error(f"{arguments.slicer} is not a program.")
    folders = {"BRAINTUMORSEG_TEST_STUDY": arguments.study, "BRAINTUMORSEG_TEST_PICTURES": arguments.pictures}
    environment = {name: str(folder.resolve()) for name, folder in folders.items() if folder}
    environment[ONLY] = " ".join(arguments.only)
    command = [arguments.slicer.resolve(), "--no-splash", "--disable-settings", "--ignore-slicerrc"]
    command += ["--additional-module-paths", MODULE, "--python-script", SCRIPT]
    return subprocess.run(command, env=os.environ | environment, check=False).returncode


def run_tests():
    from BrainTumorSegTests import run_all

    outcome = run_all(os.environ.get(ONLY, "").split())
    works = outcome.wasSuccessful() and outcome.testsRun > 0
    print(f"BrainTumorSeg {'works' if works else 'does NOT work'} in this Slicer.", flush=True)
    return 0 if works else 1


def main():
    if not hasattr(sys.modules.get("slicer"), "app"):
        return start_slicer()
    try:
        return run_tests()
    except Exception as error:  # or Slicer would stay open
        sys.excepthook(type(error), error, error.__traceback__)
        return 1


if __name__ == "__main__":
    sys.exit(main())
