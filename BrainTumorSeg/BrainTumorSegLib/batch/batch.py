"""Segmenting a cohort into an output folder, and deciding what of an earlier run still holds."""

import glob
import hashlib
import json
import os
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..core.errors import OUT_OF_MEMORY, InputError, is_out_of_memory
from ..core.labels import Convention, Region
from ..core.meanings import Declaration
from ..core.papers import form_of
from ..core.study import Study
from ..core.version import VERSION
from ..core.volume import Volume
from ..dicom_export import FORMATS, check_dicom_output, save_dicom, series_of
from ..io.cases import CaseFiles, read_study
from ..io.checksums import digest_of, file_digest, is_recorded
from ..io.label_conventions import regions_after_editing
from ..io.label_files import read_label_file
from ..io.label_output import check_image_output, save_labels
from ..io.names import image_ending
from ..io.outputs import overwrite_conflict
from ..io.provenance import provenance_path
from ..measure.grids import in_order_of
from ..methods.model_file import Model
from ..pipeline import segment
from ..processes.pool import Pool
from .discovery import POST_OPERATIVE, Entry
from .output_folder import CaseRecord, OutputFolder, Row, case_folded, dicom_path, printable, record_path
from .summary import COLUMNS, measurements_of, picture_of, scores_of


@dataclass(frozen=True)
class Outcome:
    """
    Attributes
    ----------
    staged
        The folder with the case's new files. None if those in place still hold.
    found
        The digest of the labels that were in place when the work began.
    """

    staged: Path | None = None
    found: str | None = None
    is_segmented: bool = False
    failure: str = ""


@dataclass(frozen=True, eq=False)
class CaseWork:
    """
    What a worker does with one case.

    Attributes
    ----------
    chosen
        The user's choice of method and form, or the digest of their own model. None leaves the choice to the program.
    truth_region, truth_convention
        What a truth with one label outlines; and how the truths are numbered, if that is not left to recognition.
    formats
        The DICOM files to write beside the labels. Those that an earlier run wrote are kept up to date too.
    """

    output: OutputFolder
    model: Model
    chosen: str | None
    convention: Declaration
    trust_sequences: bool
    truth_region: Region | None = None
    formats: tuple[str, ...] = ()
    post_operative: bool = False
    truth_convention: str | None = None

    def __call__(self, entry: Entry) -> Outcome:
        try:
            return self._for(entry)._update(entry)
        except Exception as error:  # one case must not end the batch
            return Outcome(failure=cause_of(error))

    def convention_of(self, entry: Entry) -> Declaration:
        return self._for(entry).convention

    def _for(self, entry: Entry) -> "CaseWork":
        """BraTS 2024's labels are those of 2023, and one more for the cavity."""
        if not (self.post_operative or entry.is_marked(POST_OPERATIVE)):
            return self
        convention = Convention.BRATS_2024 if self.convention is Convention.BRATS_2023 else self.convention
        return replace(self, post_operative=True, convention=convention)

    def _update(self, entry: Entry) -> Outcome:
        case, labels = entry.find(), self.output.labels_of(entry.name)
        truth = _truth_of(entry, case)
        request, recipe = self._digests(case)
        exports = self._exports(case, labels)
        scoring = truth and [truth.name, file_digest(truth), self.truth_convention], self.truth_region
        description = digest_of(VERSION, COLUMNS, *scoring)
        record, found = CaseRecord.of(labels), file_digest(labels)
        is_unedited = record and found in (record.written, record.predecessor)
        if record and found:
            if is_unedited:
                made = (record.recipe, record.written, record.provenance)
                stands = made == (recipe, found, file_digest(provenance_path(labels)))
            else:  # an edit outlasts updates of the program and of its default model
                stands = (
                    recipe == record.recipe or request == record.request or self._fits_old_edit(record, case, labels)
                )
            if (
                stands
                and (record.described, record.description) == (found, description)
                and all(path.exists() for path in exports.values())
            ):
                return Outcome(None, found)
            if stands:
                # The convention and the regions are those that it was written with: an editor may drop the header.
                file = read_label_file(labels, self.convention)
                record = replace(record, described=found, description=description, request=request)
                regions = regions_after_editing(record.regions, file.tissues.array)
                record = self._described(record, file.tissues, regions, read_study(case), truth=truth)
                staged = self._staged(record, labels)
                for format, path in exports.items():
                    save_dicom(replace(file, regions=regions), case, staged / path.name, format)
                return Outcome(staged, found)
        if os.path.lexists(labels) and not (found and is_unedited) and not self.output.overwrite:
            why = "was edited, and its scans, model or options have changed since" if record else "is not a batch's"
            raise InputError(f"{labels.name} {why}. To have the case segmented, move it away or give --overwrite.")
        check_image_output(labels, [*case.scan_files, *filter(None, [truth])], overwrite=True)
        # Not whatever --overwrite replaces: a copy that the user puts back must count as theirs again.
        predecessor = found if is_unedited else None
        record = CaseRecord(recipe, "", "", [], {}, {}, "", request, description, predecessor=predecessor)
        return Outcome(self._segment(record, case, labels, truth=truth, exports=exports), found, is_segmented=True)

    def _exports(self, case: CaseFiles, labels: Path) -> dict[str, Path]:
        paths = {format: dicom_path(labels, format) for format in FORMATS}
        exports = {name: path for name, path in paths.items() if name in self.formats or is_recorded(path)}
        for format, path in exports.items():
            check_dicom_output(path, format, series_of(case, only_reference=True), overwrite=self.output.overwrite)
        return exports

    def _segment(
        self, record: CaseRecord, case: CaseFiles, labels: Path, *, truth: Path | None, exports: dict[str, Path]
    ) -> Path:
        study = read_study(case)
        result = segment(
            study, model=self.model, trust_sequences=self.trust_sequences, post_operative=self.post_operative
        )
        staged = Path(tempfile.mkdtemp(dir=self.output.staging), labels.name)
        save_labels(result, staged, self.convention)
        for format, path in exports.items():
            save_dicom(result, case, staged.with_name(path.name), format)
        written, provenance = file_digest(staged), file_digest(provenance_path(staged))
        assert written
        cells: Row = {
            "confidence": None if result.confidence is None else round(float(result.confidence), 3),
            "doubts": " ".join(result.doubts),
            "notes": " ".join(result.notes),
            "sequences": " ".join(result.provenance.inputs),
            "scans": "; ".join(case.choice),
            "method": result.method,
            "form": form_of(result.method, result.provenance.as_published),
        }
        record = replace(
            record, written=written, described=written, provenance=provenance, regions=[*result.regions], making=cells
        )
        return self._staged(
            self._described(record, result.tissues, result.regions, study, truth=truth), labels, staged.parent
        )

    def _described(
        self, record: CaseRecord, tissues: Volume, regions: tuple[Region, ...], study: Study, *, truth: Path | None
    ) -> CaseRecord:
        scores = (
            scores_of(tissues, regions, truth, convention=self.truth_convention, region=self.truth_region)
            if truth
            else {}
        )
        cells = measurements_of(tissues, regions, study) | scores
        return replace(record, measurements=cells, picture=picture_of(tissues, regions, study))

    def _staged(self, record: CaseRecord, labels: Path, folder: Path | None = None) -> Path:
        folder = folder or Path(tempfile.mkdtemp(dir=self.output.staging))
        record.save(folder / record_path(labels).name)
        return folder

    def _digests(self, case: CaseFiles) -> tuple[str, str]:
        """`CaseRecord`'s request and recipe. They go by content, so that a data set may be copied or moved."""
        contents = [file_digest(path) for path in _files_of(case)]
        given = [contents, sorted(case.scans), sorted(case.frames.items()), self.convention, self.trust_sequences]
        given += [POST_OPERATIVE] if self.post_operative else []
        return digest_of(given, self.chosen), digest_of(
            given, replace(case, unused=()).choice, VERSION, self.model_digest
        )

    @cached_property
    def model_digest(self) -> str:
        return model_digest(self.model)

    def _fits_old_edit(self, record: CaseRecord, case: CaseFiles, labels: Path) -> bool:
        """Release 0.1.0's digest cannot be made without its models. The grid and the numbering can still be checked."""
        if record.request:
            return False
        try:
            tissues = read_label_file(labels, self.convention).tissues
            in_order_of(tissues, read_study(case).reference)
        except InputError:
            return False
        with suppress(InputError):  # the file does not show its numbering
            return np.array_equal(read_label_file(labels).tissues.array, tissues.array)
        return True


@dataclass(frozen=True)
class Finished:
    """`row` is the case's in the summary. It is the same whether this run or an earlier one did the work."""

    position: int
    row: Row
    was_done_before: bool = False
    was_replaced: bool = False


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
            outcome = Outcome(failure=cause_of(returned)) if isinstance(returned, Exception) else returned
            cells = _put_in_place(output, output.labels_of(entry.name), outcome)
            had_labels = bool(outcome.found) and cells["status"] == "done"
            flags = had_labels and not outcome.is_segmented, had_labels and outcome.is_segmented
            yield Finished(positions[number], _row(entry, cells), *flags)


def model_digest(model: Model) -> str:
    digest = hashlib.sha256(json.dumps([model.method, model.fitted.settings, model.training]).encode())
    for arrays in (model.locator, model.fitted.arrays):
        for name in sorted(arrays):
            digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _put_in_place(output: OutputFolder, labels: Path, outcome: Outcome) -> Row:
    """Put a worker's files in place, and give the case's cells."""
    if outcome.failure:
        # os.path's, since the failure may be a name that is too long.
        kept = f" {labels.name} is kept as it was." if os.path.lexists(labels) else ""
        return {"status": "failed", "cause": outcome.failure + kept}
    if outcome.staged:
        if file_digest(labels) != outcome.found:  # the user saved an edit while the worker was busy
            return {"status": "failed", "cause": f"{labels.name} was changed while the batch ran. It is kept."}
        output.accept(outcome.staged, labels)
    record = CaseRecord.of(labels)
    assert record
    status = "done" if record.described == record.written or _was_only_saved_again(labels, record) else "edited"
    return {"status": status, "labels": labels.name, **record.measurements, **record.making}


def _was_only_saved_again(labels: Path, record: CaseRecord) -> bool:
    return record.provenance == file_digest(provenance_path(labels)) and not overwrite_conflict(labels)


def _row(entry: Entry, cells: Row) -> Row:
    row: Row = {**dict.fromkeys(COLUMNS), "case": entry.name, "source": str(entry.source), **cells}
    return {column: printable(cell) if isinstance(cell, str) else cell for column, cell in row.items()}


def _truth_of(entry: Entry, case: CaseFiles) -> Path | None:
    """Not an unedited result of ours that was saved under a name like seg.nii.gz."""
    return next(
        (path for path in (entry.truth, case.labels) if path and (not path.exists() or overwrite_conflict(path))), None
    )


def cause_of(error: Exception) -> str:
    if is_out_of_memory(error):
        return f"{OUT_OF_MEMORY} Fewer --workers need less."
    return str(error) if isinstance(error, InputError | OSError) else f"Unexpected {type(error).__name__}: {error}"


def _files_of(case: CaseFiles) -> Iterator[Path]:
    for path in dict.fromkeys(case.scan_files):
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
        is_header = image_ending(path) in (".nhdr", ".mhd")  # whose voxels lie in a file beside it
        yield from sorted(path.parent.glob(f"{glob.escape(path.stem)}.*")) if is_header else [path]
