"""
Time one feature as a script calls it, reading and writing included, once its modules are imported.

  python benchmarks/python_door.py FEATURE FOLDER

FEATURE is a method, or one of the jobs below. FOLDER is one of those of inputs.py, with the labels of `segment` in it.
"""

import sys
import time
from functools import partial
from pathlib import Path

from BrainTumorSegLib import load_study, save_labels, segment
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.corrections import refine
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.measurements import measure
from BrainTumorSegLib.measure.scores import score
from BrainTumorSegLib.preprocess.preparation import prepare
from BrainTumorSegLib.report.content import Report, Visit
from BrainTumorSegLib.report.page import write_page
from layout import Input


def tissues(files: Input, name: str = "labels") -> Volume:
    return read_label_file(files.file(name)).tissues


def segment_with(method: str, files: Input) -> None:
    save_labels(segment(load_study(files.scans), method), files.file("scratch"), overwrite=True)


def refine_labels(files: Input) -> None:
    refined = refine(load_study(files.scans), tissues(files), read_volume(files.file("strokes")))
    write_volume(refined, files.file("scratch"))


def write_report(files: Input) -> None:
    labels = read_label_file(files.file("labels"))
    write_page(Report.of(Visit(labels.tissues, labels.regions, load_study(files.scans))), files.folder / "scratch.html")


JOBS = {
    "prepare": lambda files: prepare(load_study(files.scans)),
    "refine": refine_labels,
    "measure": lambda files: measure(tissues(files)),
    "report": write_report,
    "evaluate": lambda files: score(tissues(files), tissues(files, "truth")),
}

if __name__ == "__main__":
    job = JOBS.get(sys.argv[1]) or partial(segment_with, sys.argv[1])
    start = time.perf_counter()
    job(Input(Path(sys.argv[2])))
    print(time.perf_counter() - start)
