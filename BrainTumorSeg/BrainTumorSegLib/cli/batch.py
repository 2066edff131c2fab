"""
Segment every case of a data set, or of a list.

  braintumorseg batch data_set/ -o results/
  braintumorseg batch cases.csv -o results/ --scheduler tcp://head-node:8786

It reads BraTS, BIDS, nnU-Net, Decathlon and DICOM layouts. A list has the column case, and the column folder or some of
t1, t1c, t2 and flair.

OUT_DIR gets CASE.nii.gz, summary.csv and contact-sheet.html. Run the same command again to resume: it does only the
cases that are new, failed or changed, and keeps labels that you have edited. If a case fails, the others are
still done, and the exit status is 1.

Patients with several visits are followed, in follow-up.csv, responses.csv and two plots. Visits are grouped by
DICOM's patient, by BIDS subject, or by a list's column patient. A list may also have the columns date, baseline,
post_operative, disease, radiotherapy_end, steroid_dose and clinical_status.
If a patient cannot be followed, the exit status is 1 too.
"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path

from ..batch.batch import CaseWork, Finished, model_digest, segment_cases
from ..batch.cohort_follow_up import RESPONSES, PatientWork, follow_cohort
from ..batch.discovery import find_cohort
from ..batch.output_folder import CONTACT_SHEET, SUMMARY, OutputFolder, Row
from ..batch.summary import write_overviews
from ..core.errors import InputError
from ..core.labels import Convention
from ..core.progress import Progress
from ..dicom_export import FORMATS
from ..methods.registry import METHODS
from ..pipeline import load_model
from ..processes.cluster import SCHEDULER_HELP, cluster_pool
from ..processes.pool import Pool, core_count, in_processes
from .options import (
    add_criteria_arguments,
    add_declaration_argument,
    add_labels_argument,
    add_model_arguments,
    add_overwrite_argument,
    add_region_argument,
    add_same_patient_argument,
    add_trust_argument,
)
from .progress_bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cases", metavar="DATASET_DIR|LIST.csv", type=Path, help="a folder of cases, or a table of them"
    )
    parser.add_argument("-o", "--output", metavar="OUT_DIR", type=Path, required=True, help="a folder for the results")
    add_model_arguments(parser)
    add_labels_argument(parser)
    parser.add_argument(
        "--format", choices=FORMATS, action="append", default=[], help="also write CASE.FORMAT.dcm; may be repeated"
    )
    parser.add_argument("--post-operative", action="store_true", help="propose a resection cavity in every case")
    add_criteria_arguments(parser, for_one_patient=False)
    add_same_patient_argument(parser)
    add_trust_argument(parser)
    add_declaration_argument(parser, "--truth-labels", "the true labels")
    add_region_argument(parser)
    add_overwrite_argument(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", metavar="N", type=_positive, help="how many cases to work on at once (one a core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help=SCHEDULER_HELP)


def run(arguments: argparse.Namespace) -> None:
    if arguments.output.resolve() == arguments.cases.resolve():
        raise InputError(f"{arguments.output} holds the cases; give the results a folder of their own.")
    model = load_model(arguments.method, arguments.model, as_published=arguments.as_published)
    cohort = find_cohort(arguments.cases.absolute())
    for note in cohort.notes:
        print(note, file=sys.stderr)
    finished: list[Finished] = []
    with (
        progress_bar() as progress,
        _pool(arguments, progress) as pool,
        OutputFolder.open(arguments.output, [arguments.cases], overwrite=arguments.overwrite) as output,
    ):
        named = arguments.method and METHODS[arguments.method].model_name(model.as_published)
        work = CaseWork(
            output,
            model,
            model_digest(model) if arguments.model else named,
            arguments.labels or Convention.BRATS_2023,
            arguments.trust_sequences,
            arguments.region,
            tuple(arguments.format),
            arguments.post_operative,
            arguments.truth_labels,
        )
        progress("Segmenting", 0)
        with closing(segment_cases(cohort.entries, work, pool)) as cases:
            for case in cases:
                finished.append(case)
                progress("Segmenting", len(finished) / len(cohort.entries))
                if not sys.stderr.isatty():
                    count = f"{len(finished)} of {len(cohort.entries)}"
                    print(f"{count}: {case.row['case']} {case.row['status']}", file=sys.stderr)
        finished.sort(key=lambda case: case.position)
        write_overviews(output, [case.row for case in finished])
        failed = {str(case.row["case"]) for case in finished if case.row["status"] == "failed"}
        patient_work = PatientWork(work, arguments.same_patient, arguments.disease, arguments.measure, failed)
        rows = follow_cohort(cohort.entries, patient_work, pool, progress)
    not_followed = _conclude_follow_up(rows, arguments.output)
    _conclude(finished, arguments.output)
    if not_followed:
        raise ChildProcessError(f"These patients were not followed: {', '.join(not_followed)}.")


def _pool(arguments: argparse.Namespace, progress: Progress) -> AbstractContextManager[Pool]:
    if arguments.scheduler:
        return cluster_pool(arguments.scheduler, progress)
    return nullcontext(partial(in_processes, arguments.workers or core_count()))


def _conclude_follow_up(rows: Sequence[Row], output: Path) -> list[str]:
    """Say how the follow-up went, and give the names of the patients who were not followed."""
    causes = {row["patient"]: row["cause"] for row in rows}
    for patient, cause in causes.items():
        if cause:
            print(f"{patient} was not followed: {cause}", file=sys.stderr)
    if causes:
        followed = sum(not cause for cause in causes.values())
        print(f"{followed} of {len(causes)} patients were followed: see {output / RESPONSES}.")
    return [str(patient) for patient, cause in causes.items() if cause]


def _conclude(finished: Sequence[Finished], output: Path) -> None:
    failed = [case.row for case in finished if case.row["status"] == "failed"]
    counts = {
        "done before": sum(case.was_done_before for case in finished),
        "made anew for other scans, options or a new version": sum(case.was_replaced for case in finished),
        "edited and kept": sum(case.row["status"] == "edited" for case in finished),
        "with a doubt": sum(bool(case.row["doubts"]) for case in finished),
    }
    details = "".join(f", {count} {what}" for what, count in counts.items() if count)
    print(f"{len(finished) - len(failed)} of {len(finished)} cases have labels{details}.")
    print(f"See {output / SUMMARY} and {output / CONTACT_SHEET}.")
    if failed:
        causes = "".join(f"\n  {row['case']}: {row['cause']}" for row in failed)
        raise ChildProcessError(f"{len(failed)} of {len(finished)} cases failed:{causes}")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)
