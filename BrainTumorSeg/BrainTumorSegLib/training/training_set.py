"""Labelled cases, prepared once, and the models that can be fitted to any part of them."""

import hashlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Region
from ..core.meanings import Declared
from ..core.progress import Progress
from ..core.provenance import Evidence
from ..core.separable import halve
from ..core.sequences import ALL_SEQUENCES
from ..core.threads import across_cases, in_threads
from ..core.version import VERSION
from ..core.volume import Volume
from ..io.cases import CaseFiles, read_study
from ..io.label_files import read_label_file
from ..io.whole_files import written_whole
from ..methods.locator import Locator
from ..methods.model_file import Arrays, Model
from ..methods.novelty import traits
from ..methods.registry import DEFAULT_TRAINING_METHOD, MethodInfo
from ..preprocess.grid import Grid, resample
from ..preprocess.preparation import prepare
from ..preprocess.restore import resample_tissues
from .examples import StoredCase
from .resection import can_be_resected, resect
from .stage_training import fit_locator

_LEAST_TUMOUR_IN_BRAIN = 0.7
_FEWEST_CASES_FOR_RANGES = 20

Masks = Mapping[str, Region]
"""By the name of a case, what its label file outlines if that holds only one label."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`cases` are the prepared `files`, in the same order. They, and fitted locators, are kept in `cache`."""

    files: Sequence[CaseFiles]
    cases: Sequence[StoredCase]
    convention: Declared
    cache: Path
    masks: Masks = field(default_factory=dict)

    @classmethod
    @contextmanager
    def open(
        cls,
        files: Sequence[CaseFiles],
        *,
        convention: Declared,
        cache: Path | None,
        progress: Progress,
        masks: Masks | None = None,
    ) -> Iterator["TrainingSet"]:
        """Without a `cache`, the prepared scans go to a temporary folder that is removed at the end."""
        with tempfile.TemporaryDirectory(prefix="braintumorseg-") as temporary:
            folder, masks, cases = cache or Path(temporary), masks or {}, []
            for case in across_cases(lambda case: _stored(case, convention, masks.get(case.name), folder), files):
                cases.append(case)
                progress("Preparing the cases", len(cases) / len(files))
            yield cls(files, cases, convention, folder, masks)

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
        self,
        method: MethodInfo,
        cases: Sequence[StoredCase],
        *,
        seed: int,
        progress: Progress,
        as_published: bool = False,
        resections: bool = False,
        **options: Any,
    ) -> Model:
        """
        Fit a model to some of the cases.

        Parameters
        ----------
        method, as_published
            The method, and for a paper's method its form.
        cases
            Those to learn from.
        seed, progress
            The seed of every random choice, and what is told of each step.
        resections
            Whether to learn from a simulated resection of each case too, where its scans and labels allow one.
        options
            They go to the method's `fit`. A model to `start_from` keeps its locator, and one to `start_from` or
            `continue_from` keeps all that it can tell.
        """
        start: Model | None = options.get("start_from") or options.get("continue_from")
        options |= {"as_published": True} if as_published else {}  # which only the papers' methods take
        regions = _regions_told(cases, method, start)
        # The classifiers find the whole tumour first. If no label tells that, what the labels do tell stands for it.
        outer = ALL_REGIONS[: ALL_REGIONS.index(regions[0])]
        cases = [
            replace(case, regions=outer + case.regions) if case.regions[0] is regions[0] else case for case in cases
        ]
        taught = list(cases)
        if resections:
            taught += _resections(cases, seed, progress)
        locator = None
        if method.uses_locator and start:
            locator = Locator.from_arrays(start.locator)
        elif method.uses_locator:
            locator = self.locator(taught, seed=seed, progress=progress)
        fitted = method.load_training().fit(taught, locator, seed=seed, progress=progress, **options)
        known = {sequence for case in cases for sequence in case.sequences}.union(start.sequences if start else ())
        # Case names can be patients' names, and models get passed on: only a digest of the files is recorded.
        training = {"cases": len(cases), "data": _digest(*(case.folder.name for case in taught)), "seed": seed}
        return Model(
            method.name,
            tuple(sequence for sequence in ALL_SEQUENCES if sequence in known),
            locator.to_arrays() if locator else {},
            fitted,
            training | {"program": VERSION},
            _trait_ranges(cases),
            regions,
        )


def check_cases(files: Sequence[CaseFiles], method: MethodInfo) -> None:
    """Refuse, before any work, cases that lack what the method needs."""
    for case in files:
        with _naming_case(case):
            method.sequences_to_use(tuple(case.scans))


def read_truth(case: CaseFiles, convention: Declared) -> Volume:
    """The tissues of a case that must have a label file."""
    assert case.labels is not None
    return read_label_file(case.labels, convention).tissues


def read_labels(
    case: CaseFiles, convention: Declared, mask: Region | None = None
) -> tuple[Volume | None, tuple[Region, ...]]:
    """The true tissues, or None for a case without a tumour and without a label file, and the regions they tell."""
    if case.labels is None:
        return None, ALL_REGIONS
    file = read_label_file(case.labels, convention, mask, any_value=False)
    if file.provenance.reading and file.provenance.reading.evidence is Evidence.ONE_LABEL:
        raise InputError(f"{case.labels} holds one label. Say what it outlines: --region whole, core or enhancing.")
    is_tumour_free = Region.WHOLE in file.regions and not file.tissues.array.any()
    return file.tissues, ALL_REGIONS if is_tumour_free else file.regions


def _regions_told(cases: Sequence[StoredCase], method: MethodInfo, start: Model | None) -> tuple[Region, ...]:
    needed = () if method.any_labels else ALL_REGIONS[:1] if method.whole_only else ALL_REGIONS
    told = set(start.regions if start else ())
    for case in cases:
        if untold := [region for region in needed if region not in case.regions]:
            raise InputError(
                f"The labels of case {case.name} do not tell the {untold[0].display_name}, as {method.name} needs. "
                f"The method {DEFAULT_TRAINING_METHOD} learns from any labels."
            )
        told.update(case.regions if case.tissues().any() else ())
    return tuple(region for region in ALL_REGIONS if region in told) or ALL_REGIONS


def _trait_ranges(cases: Sequence[StoredCase]) -> dict[str, tuple[float, float]]:
    def of_case(case: StoredCase) -> dict[str, float]:
        return traits(case.brain(), halve(case.example(2).truth[0]) / 8)

    values = defaultdict(list)
    for found in in_threads(of_case, cases):
        for name, value in found.items():
            values[name].append(round(value, 3))
    return {name: (min(seen), max(seen)) for name, seen in values.items() if len(seen) >= _FEWEST_CASES_FOR_RANGES}


def _resections(cases: Sequence[StoredCase], seed: int, progress: Progress) -> list[StoredCase]:
    """A simulated resection of each case that allows one. It keeps the case's name, and so its group in a committee."""

    def resected(case: StoredCase) -> StoredCase:
        folder = case.folder.with_name(f"{case.folder.name}-resected-{seed}")
        simulated = replace(case, folder=folder, is_simulated=True)
        if not simulated.is_saved:
            rng = np.random.default_rng([seed, *case.name.encode(errors="replace")])
            resection = resect(case.brain(), case.tissues(), rng)
            simulated.save(resection.brain, resection.tissues)
        return simulated

    suitable, resections = [case for case in cases if can_be_resected(case)], []
    if not suitable:
        raise InputError("A resection is simulated in a case with all four sequences and a labelled core. None has.")
    for case in across_cases(resected, suitable):
        resections.append(case)
        progress("Simulating resections", len(resections) / len(suitable))
    return resections


def _stored(files: CaseFiles, convention: Declared, mask: Region | None, cache: Path) -> StoredCase:
    sequences = tuple(sequence for sequence in ALL_SEQUENCES if sequence in files.scans)
    contents = [_file_digest(path) for path in (*files.scan_files, files.labels) if path]
    with _naming_case(files):
        truth, regions = read_labels(files, convention, mask)
        folder = cache / _digest(contents, sequences, files.frames, convention, regions)
        case = StoredCase(files.name, sequences, folder, regions)
        if not case.is_saved:
            prepared = prepare(read_study(files))
            tissues = np.zeros(prepared.brain.shape, np.uint8)
            if truth:
                tissues = resample_tissues(truth.array, Grid.of(truth), prepared.grid) * prepared.brain.mask
                # Measured before any threshold, which would thin out a fine outline.
                inside_mm3 = resample(truth.array > 0, Grid.of(truth), prepared.grid)[prepared.brain.mask].sum()
                if inside_mm3 < _LEAST_TUMOUR_IN_BRAIN * np.count_nonzero(truth.array) * truth.voxel_mm3:
                    raise InputError(f"The labels in {truth.name} do not lie within the brain of the scans.")
            case.save(prepared.brain, tissues, prepared.gaps)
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
