"""What a worker does with one case of a batch."""

import glob
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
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
from .description import measurements_of, picture_of
from .entry import Entry
from .output_folder import OutputFolder
from .records import Record, Row, file_digest, record_path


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
    output: OutputFolder
    model: Model
    convention: Convention
    trust_sequences: bool

    def __call__(self, entry: Entry) -> Outcome:
        outdated = None
        try:
            case, labels = entry.find(), self.output.labels_of(entry.name)
            recipe, record, present = self._recipe(case), Record.of(labels), file_digest(labels)
            is_as_written = record is not None and record.written == present
            if record and present and record.recipe == recipe:
                if present != record.described:
                    return Outcome(self._describe_again(case, labels, replace(record, described=present)))
                if not is_as_written or provenance_path(labels).exists():
                    return Outcome()
            if os.path.lexists(labels) and not is_as_written:
                raise _refusal_to_overwrite(labels, was_ours=record is not None)
            check_image_output(labels, case.scan_files)
            outdated = present
            return Outcome(self._segment(case, labels, recipe), outdated)
        except Exception as error:  # one case must not end the batch
            return Outcome(outdated=outdated, failure=cause_of(error))

    def _segment(self, case: CaseFiles, labels: Path, recipe: str) -> Path:
        study = read_study(case)
        result = segment(study, model=self.model, trust_sequences=self.trust_sequences)
        staged = Path(tempfile.mkdtemp(dir=self.output.staging))
        save_labels(result, staged / labels.name, self.convention)
        digest = file_digest(staged / labels.name)
        assert digest
        making: Row = {
            "confidence": None if result.confidence is None else round(float(result.confidence), 3),
            "doubts": " ".join(result.doubts),
            "notes": " ".join(result.notes),
            "sequences": " ".join(result.inputs),
            "scans": "; ".join(case.choice),
        }
        shown = (result.tissues, result.regions, study)
        record = Record(recipe, digest, digest, [*result.regions], making, measurements_of(*shown), picture_of(*shown))
        record.save(staged / record_path(labels).name)
        return staged

    def _describe_again(self, case: CaseFiles, labels: Path, record: Record) -> Path:
        # The convention and the regions are those that it was written with: an editor may have dropped the header.
        tissues = read_label_file(labels, self.convention).tissues
        shown = (tissues, regions_after_editing(record.regions, tissues.array), read_study(case))
        record = replace(record, measurements=measurements_of(*shown), picture=picture_of(*shown))
        staged = Path(tempfile.mkdtemp(dir=self.output.staging))
        record.save(staged / record_path(labels).name)
        return staged

    def _recipe(self, case: CaseFiles) -> str:
        """By content, so that a data set may be copied or moved."""
        model, contents = self.model, [file_digest(path) for path in _files_of(case)]
        options = [VERSION, self.convention, self.trust_sequences, model.method, model.fitted.settings, model.training]
        digest = hashlib.sha256(json.dumps([options, case.choice, contents]).encode())
        for arrays in (model.locator, model.fitted.arrays):
            for name in sorted(arrays):
                digest.update(arrays[name].tobytes())
        return digest.hexdigest()


def cause_of(error: Exception) -> str:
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
