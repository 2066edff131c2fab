"""Segmenting a cohort into an output folder, and deciding what of an earlier run still holds."""

import glob
import hashlib
import json
import os
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import InputError
from ..core.labels import Convention
from ..core.version import VERSION
from ..io.cases import CaseFiles, read_study
from ..io.images import check_image_output
from ..io.label_files import read_label_file, regions_after_editing, save_labels
from ..io.names import image_ending
from ..io.provenance import provenance_path
from ..methods.model_file import Model
from ..pipeline import segment
from ..processes.pool import Pool
from .discovery import Entry
from .output_folder import CaseRecord, OutputFolder, Row, case_folded, file_digest, printable, record_path
from .summary import COLUMNS, measurements_of, picture_of


@dataclass(frozen=True)
class Outcome:
    """
    Attributes
    ----------
    staged
        The folder with the case's new files. None if it failed, or if those in place still hold.
    outdated
        The digest of the labels in place, if the batch wrote them from other inputs and nobody has changed them.
    """

    staged: Path | None = None
    outdated: str | None = None
    failure: str = ""


@dataclass(frozen=True, eq=False)
class CaseWork:
    """What a worker does with one case."""

    output: OutputFolder
    model: Model
    convention: Convention
    trust_sequences: bool

    def __call__(self, entry: Entry) -> Outcome:
        outdated = None
        try:
            case, labels = entry.find(), self.output.labels_of(entry.name)
            inputs, record, present = self._input_digest(case), CaseRecord.of(labels), file_digest(labels)
            is_as_written = record is not None and record.written == present
            if record and present and record.recipe == inputs:
                if present != record.described:
                    return Outcome(self._describe_again(case, labels, replace(record, described=present)))
                if not is_as_written or provenance_path(labels).exists():
                    return Outcome()
            if os.path.lexists(labels) and not is_as_written:
                raise _refusal_to_overwrite(labels, was_ours=record is not None)
            check_image_output(labels, case.scan_files)
            outdated = present
            return Outcome(self._segment(case, labels, inputs), outdated)
        except Exception as error:  # one case must not end the batch
            return Outcome(outdated=outdated, failure=_cause_of(error))

    def _segment(self, case: CaseFiles, labels: Path, inputs: str) -> Path:
        study = read_study(case)
        result = segment(study, model=self.model, trust_sequences=self.trust_sequences)
        staged = Path(tempfile.mkdtemp(dir=self.output.staging))
        save_labels(result, staged / labels.name, self.convention)
        digest = file_digest(staged / labels.name)
        assert digest
        cells: Row = {
            "confidence": None if result.confidence is None else round(float(result.confidence), 3),
            "doubts": " ".join(result.doubts),
            "notes": " ".join(result.notes),
            "sequences": " ".join(result.inputs),
            "scans": "; ".join(case.choice),
        }
        shown = (result.tissues, result.regions, study)
        record = CaseRecord(
            inputs, digest, digest, [*result.regions], cells, measurements_of(*shown), picture_of(*shown)
        )
        record.save(staged / record_path(labels).name)
        return staged

    def _describe_again(self, case: CaseFiles, labels: Path, record: CaseRecord) -> Path:
        # The convention and the regions are those that it was written with: an editor may have dropped the header.
        tissues = read_label_file(labels, self.convention).tissues
        shown = (tissues, regions_after_editing(record.regions, tissues.array), read_study(case))
        record = replace(record, measurements=measurements_of(*shown), picture=picture_of(*shown))
        staged = Path(tempfile.mkdtemp(dir=self.output.staging))
        record.save(staged / record_path(labels).name)
        return staged

    def _input_digest(self, case: CaseFiles) -> str:
        """By content, so that a data set may be copied or moved."""
        model, contents = self.model, [file_digest(path) for path in _files_of(case)]
        options = [VERSION, self.convention, self.trust_sequences, model.method, model.fitted.settings, model.training]
        digest = hashlib.sha256(json.dumps([options, case.choice, contents]).encode())
        for arrays in (model.locator, model.fitted.arrays):
            for name in sorted(arrays):
                digest.update(arrays[name].tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class Finished:
    """`row` is the case's in the summary. It is the same whether this run or an earlier one did the work."""

    position: int
    row: Row
    was_done_before: bool = False


def segment_cases(entries: Sequence[Entry], work: CaseWork, pool: Pool) -> Generator[Finished, None, None]:
    """Yields every case once, as it ends."""
    output = work.output
    files = [case_folded(output.labels_of(entry.name)) for entry in entries]
    sharing = Counter(files)
    for position, entry in enumerate(entries):
        if sharing[files[position]] > 1:
            cause = f"Another case would also be written to {output.labels_of(entry.name).name}. Rename one of them."
            yield Finished(position, _row(entry, {"status": "failed", "cause": cause}))
    positions = [position for position, file in enumerate(files) if sharing[file] == 1]
    with closing(pool(work, [entries[position] for position in positions])) as outcomes:
        for number, returned in outcomes:
            entry = entries[positions[number]]
            outcome = Outcome(failure=_cause_of(returned)) if isinstance(returned, Exception) else returned
            cells = _put_in_place(output, output.labels_of(entry.name), outcome)
            yield Finished(positions[number], _row(entry, cells), outcome == Outcome())


def _put_in_place(output: OutputFolder, labels: Path, outcome: Outcome) -> Row:
    """Put a worker's files in place, and give the case's cells."""
    # Looked at again, since the user may have saved an edit while the worker was busy.
    if outcome.outdated and outcome.outdated == file_digest(labels):
        output.discard(labels)
    if outcome.failure:
        return {"status": "failed", "cause": outcome.failure}
    if outcome.staged:
        if (outcome.staged / labels.name).exists() and os.path.lexists(labels):
            return {"status": "failed", "cause": f"{labels.name} was changed while the batch ran. It is kept."}
        output.accept(outcome.staged, labels)
    record = CaseRecord.of(labels)
    assert record
    status = "done" if record.described == record.written else "edited"
    return {"status": status, "labels": labels.name, **record.measurements, **record.making}


def _row(entry: Entry, cells: Row) -> Row:
    row: Row = {**dict.fromkeys(COLUMNS), "case": entry.name, "source": str(entry.source), **cells}
    return {column: printable(cell) if isinstance(cell, str) else cell for column, cell in row.items()}


def _cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, InputError | OSError) else f"Unexpected {type(error).__name__}: {error}"


def _files_of(case: CaseFiles) -> Iterator[Path]:
    for path in dict.fromkeys(case.scan_files):
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
        is_header = image_ending(path) in (".nhdr", ".mhd")  # whose voxels lie in a file beside it
        yield from sorted(path.parent.glob(f"{glob.escape(path.stem)}.*")) if is_header else [path]


def _refusal_to_overwrite(labels: Path, *, was_ours: bool) -> InputError:
    why = "was edited, and its scans, model or options have changed since" if was_ours else "was not made by a batch"
    return InputError(f"{labels.name} {why}. It is kept; move it away to have the case segmented.")
