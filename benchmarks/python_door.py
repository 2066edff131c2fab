"""
Time the features as one script calls them, each with the imports that it is the first to need.

  python benchmarks/python_door.py prepare|evaluate|features FOLDER

FOLDER is one of those of inputs.py, with the labels of `segment` in it. `prepare` and `evaluate` include the reading,
as their peers do. Among the `features` only the follow-up reads scans; for the others that is a step of its own.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

import BrainTumorSegLib as library
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.measure.measurements import measure
from BrainTumorSegLib.measure.scores import Scores, score
from BrainTumorSegLib.preprocess.preparation import prepare
from layout import Input
from timing import print_seconds, seconds_of


def evaluate(files: Input) -> Scores:
    return score(*(library.read_labels(files.file(name)).tissues for name in ("labels", "truth")))


def time_features(files: Input) -> None:
    case, labels, read = library.find_case(files.scans), library.read_labels(files.file("labels")), SimpleNamespace()

    def report(name: str) -> None:
        library.write_report(labels, files.output(name), read.study)

    def follow_up() -> None:
        del read.study
        library.save_follow_up(library.follow_patient([files.scans, files.later]), files.output("follow-up"))

    print_seconds(
        {
            "reading the scans": lambda: setattr(read, "study", library.read_study(case)),
            "segment": lambda: library.segment(read.study),
            "post-operative": lambda: library.segment(read.study, post_operative=True),
            "refine": lambda: library.refine(read.study, labels, read_volume(files.file("strokes"))),
            "measure": lambda: measure(labels.tissues),
            "report": lambda: report("report.html"),
            "PDF": lambda: report("report.pdf"),
            "evaluate": lambda: evaluate(files),
            "convert": lambda: library.save_labels(labels, files.output("labels.seg.nrrd")),
            **{
                kind.upper(): lambda kind=kind: library.save_dicom(labels, case, files.output(f"{kind}.dcm"), kind)
                for kind in ("seg", "rtstruct", "sr")
                if files.is_dicom
            },
            "follow-up": follow_up,
        }
    )


if __name__ == "__main__":
    job, given = sys.argv[1], Input(Path(sys.argv[2]))
    if job == "features":
        time_features(given)
    else:
        jobs = {"prepare": lambda: prepare(library.load_study(given.scans)), "evaluate": lambda: evaluate(given)}
        print(seconds_of(jobs[job]))
