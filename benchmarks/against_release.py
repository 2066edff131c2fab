"""
Compare this checkout's accuracy with a release's, case by case, in one run.

  python benchmarks/against_release.py COMMIT CASES.tsv CASES_DIR HEADS.tsv HEADS_DIR \\
      --models THEN.npz NOW.npz [--twin MODEL NAME...]
  python benchmarks/against_release.py COMMIT CASES.tsv CASES_DIR HEADS.tsv HEADS_DIR --training --further DIR

`accuracy.py` runs with each version's code, and takes the options that are not listed here. The first form scores
models that never saw the cases. The second scores the shipped models, on their training cases and on further studies.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NOTABLE_CHANGE = 0.03

Row = dict[str, Any]


def check_out(commit: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", commit, "BrainTumorSeg"], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def measure(checkout: Path, options: Sequence[str], rows: Path) -> tuple[str, list[Row]]:
    """Run `accuracy.py` with a checkout's library, on one thread. Gives what it prints, and its rows."""
    environment = {"PYTHONPATH": str(checkout / "BrainTumorSeg"), "BRAINTUMORSEG_THREADS": "1"}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    command = [sys.executable, ROOT / "benchmarks" / "accuracy.py", *options, "--rows", rows]
    printed = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True)
    return printed.stdout, json.loads(rows.read_text())


def described(row: Row) -> str:
    """A case's Dice scores; its volumes if it has no label."""
    if "refused" in row:
        return "refused"
    if row["dice"]:
        return " / ".join(f"{score:.2f}" for score in row["dice"].values())
    return " / ".join(f"{volume:.1f}" for volume in row["ml"].values()) + " mL"


def print_changes(then: Sequence[Row], now: Sequence[Row]) -> None:
    """Print each group's mean change, and each case that changed notably or has no label, the worst fall first."""
    changes, notable = defaultdict(list), []
    for before, after in zip(then, now, strict=True):
        differences = [after["dice"][region] - score for region, score in before["dice"].items()]
        if differences and not before["sequences"]:
            changes[before["group"]].append(differences)
        if not differences or max(map(abs, differences)) > NOTABLE_CHANGE:
            name = f"{before['case']} {before['sequences']}".strip()
            notable.append((min(differences, default=0), f"| {name} | {described(before)} | {described(after)} |"))
    print("| cases | n | mean change of Dice |\n|---|---|---|")
    for group, rows in changes.items():
        means = " / ".join(f"{fmean(column):+.3f}" for column in zip(*rows, strict=True))
        print(f"| {group} | {len(rows)} | {means} |")
    print("\n| case | then | now |\n|---|---|---|", *(line for _, line in sorted(notable)), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("--models", nargs=2, metavar=("THEN", "NOW"), help="by default each version's shipped one")
    parser.add_argument("--twin", nargs="+", metavar=("MODEL", "NAME"), help="as in accuracy.py, for this checkout")
    arguments, shared = parser.parse_known_args()
    then_options, now_options = list(shared), list(shared)
    if arguments.models:
        then_options += ["--model", arguments.models[0]]
        now_options += ["--model", arguments.models[1]]
    if arguments.twin:
        now_options += ["--twin", *arguments.twin]

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as pool:
        folder = Path(name)
        check_out(arguments.commit, folder)
        rows = folder / "then.json", folder / "now.json"
        (then_text, then), (now_text, now) = pool.map(measure, (folder, ROOT), (then_options, now_options), rows)
    print(f"# {arguments.commit}", then_text, "# This checkout", now_text, "# Changes", sep="\n\n")
    print_changes(then, now)


if __name__ == "__main__":
    main()
