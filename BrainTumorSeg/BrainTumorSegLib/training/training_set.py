"""Labelled cases, prepared once, and the models that can be fitted to any part of them."""

import hashlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Convention
from ..core.progress import Progress
from ..core.separable import halve
from ..core.sequences import ALL_SEQUENCES
from ..core.threads import across_cases, in_threads
from ..core.version import VERSION
from ..core.volume import Volume
from ..io.cases import CaseFiles, read_study
from ..io.label_files import read_label_file
from ..io.outputs import written_whole
from ..methods.locator import Locator
from ..methods.model_file import Arrays, Model
from ..methods.novelty import traits
from ..methods.registry import MethodInfo
from ..preprocess.grid import Grid
from ..preprocess.preparation import prepare
from ..preprocess.restore import resample_tissues
from .examples import StoredCase
from .stage_training import fit_locator

_LEAST_TUMOUR_IN_BRAIN = 0.8
_FEWEST_CASES_FOR_RANGES = 20


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`cases` are the prepared `files`, in the same order. They, and fitted locators, are kept in `cache`."""

    files: Sequence[CaseFiles]
    cases: Sequence[StoredCase]
    convention: Convention | None
    cache: Path

    @classmethod
    @contextmanager
    def open(
        cls, files: Sequence[CaseFiles], *, convention: Convention | None, cache: Path | None, progress: Progress
    ) -> Iterator["TrainingSet"]:
        """Without a `cache`, the prepared scans go to a temporary folder that is removed at the end."""
        with tempfile.TemporaryDirectory(prefix="braintumorseg-") as temporary:
            folder = cache or Path(temporary)
            cases = []
            for case in across_cases(lambda case: _stored(case, convention, folder), files):
                cases.append(case)
                progress("Preparing the cases", len(cases) / len(files))
            yield cls(files, cases, convention, folder)

    def locator(self, cases: Sequence[StoredCase], *, seed: int, progress: Progress) -> Locator:
        """The locator of exactly these cases. Every method starts from the same one."""
        return Locator.from_arrays(
            self.kept("locator", cases, seed, lambda: fit_locator(cases, seed=seed, progress=progress).to_arrays())
        )

    def kept(self, name: str, cases: Sequence[StoredCase], key: object, compute: Callable[[], Arrays]) -> Arrays:
        """Arrays that depend only on these cases and on a `key` fit for JSON: computed once, then read from `cache`."""
        path = self.cache / f"{name}-{_digest(key, *((case.name, case.folder.name) for case in cases))}.npz"
        if not path.exists():
            arrays = compute()
            with written_whole(path) as partial:
                np.savez(partial, **arrays)  # type: ignore[arg-type]
        with np.load(path) as stored:
            return dict(stored)

    def train(
        self, method: MethodInfo, cases: Sequence[StoredCase], *, seed: int, progress: Progress, **options: Any
    ) -> Model:
        """`options` go to the method's `fit`."""
        locator = self.locator(cases, seed=seed, progress=progress) if method.uses_locator else None
        fitted = method.load_training().fit(cases, locator, seed=seed, progress=progress, **options)
        sequences = tuple(sequence for sequence in ALL_SEQUENCES if any(sequence in case.sequences for case in cases))
        # Case names can be patients' names, and models get passed on: only a digest of the files is recorded.
        training = {"cases": len(cases), "data": _digest(*(case.folder.name for case in cases)), "seed": seed}
        training["program"] = VERSION
        located = locator.to_arrays() if locator else {}
        return Model(method.name, sequences, located, fitted, training, _trait_ranges(cases))


def check_cases(files: Sequence[CaseFiles], method: MethodInfo) -> None:
    """Refuse, before any work, cases that lack what the method needs."""
    for case in files:
        with _naming_case(case):
            method.sequences_to_use(tuple(case.scans))


def read_truth(case: CaseFiles, convention: Convention | None) -> Volume:
    assert case.labels is not None
    file = read_label_file(case.labels, convention)
    if file.regions != ALL_REGIONS:
        raise InputError(f"{case.labels} does not tell edema, core and enhancing tumour apart, as training needs.")
    return file.tissues


def _trait_ranges(cases: Sequence[StoredCase]) -> dict[str, tuple[float, float]]:
    def of_case(case: StoredCase) -> dict[str, float]:
        return traits(case.brain(), halve(case.example(2).truth[0]) / 8)

    values = defaultdict(list)
    for found in in_threads(of_case, cases):
        for name, value in found.items():
            values[name].append(round(value, 3))
    return {name: (min(seen), max(seen)) for name, seen in values.items() if len(seen) >= _FEWEST_CASES_FOR_RANGES}


def _stored(files: CaseFiles, convention: Convention | None, cache: Path) -> StoredCase:
    assert files.labels is not None
    sequences = tuple(sequence for sequence in ALL_SEQUENCES if sequence in files.scans)
    contents = [_file_digest(path) for path in (*files.scan_files, files.labels)]
    case = StoredCase(files.name, sequences, cache / _digest(contents, sequences, files.frames, convention))
    if not case.is_saved:
        with _naming_case(files):
            prepared = prepare(read_study(files))
            brain, grid = prepared.brain, prepared.grid
            truth = read_truth(files, convention)
            tissues = resample_tissues(truth.array, Grid.of(truth), grid) * brain.mask
            if np.count_nonzero(tissues) < _LEAST_TUMOUR_IN_BRAIN * np.count_nonzero(truth.array) * truth.voxel_mm3:
                raise InputError(f"The labels in {truth.name} do not lie within the brain of the scans.")
        case.save(brain, tissues)
    return case


@contextmanager
def _naming_case(case: CaseFiles) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Case {case.name}: {error}") from error


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps([VERSION, *parts]).encode()).hexdigest()[:24]
