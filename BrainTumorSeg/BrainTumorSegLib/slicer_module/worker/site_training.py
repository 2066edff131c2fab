"""The tasks that build a site's own training set and model."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.labels import Region
from ...core.progress import Progress, prefixed
from ...core.provenance import CHECKED, Provenance
from ...core.segmentation import Segmentation
from ...core.study import Study
from ...methods.registry import MethodInfo, method_named

if TYPE_CHECKING:
    from ...training.fine_tuning import FineTuned
    from ...training.training_set import TrainingSet

_FOLDS = 5


@dataclass(frozen=True)
class Trained:
    """
    A site's model, as saved.

    Attributes
    ----------
    dice
        For it and for the models that it is compared with, each region's mean Dice on cases that it had not seen.
    is_better, verdict
        Whether it is the one to use, and that as a sentence.
    """

    model: Path
    method: str
    as_published: bool
    dice: dict[str, dict[Region, float]]
    is_better: bool
    verdict: str


def add_case(study: Study, labels: Segmentation, draft: Path, progress: Progress) -> tuple[Path, bool]:
    """
    Write a case in the hidden folder `draft` and move it beside that. Gives its folder, and whether it is new.

    It is named by its voxels. So the name is no patient's, and a case that is added twice cannot be in two folds.
    """
    from ...io.images import write_volume
    from ...io.label_output import save_labels

    name = f"case{hashlib.sha256(study.reference.array.tobytes()).hexdigest()[:12]}"
    for done, (sequence, scan) in enumerate(study.scans.items()):
        progress("Saving the case", done / len(study.scans))
        write_volume(scan, draft / f"{name}_{sequence}.nii.gz")
    save_labels(Segmentation(labels.tissues, labels.regions, Provenance(CHECKED)), draft / f"{name}_seg.nii.gz")
    folder = draft.with_name(name)
    if not folder.exists():
        return draft.rename(folder), True
    for file in draft.iterdir():
        file.replace(folder / file.name)
    return folder, False


def train(
    folder: Path, method: str, start_from: str | Path | None, as_published: bool, *, progress: Progress
) -> Trained:
    """Make a model of the folder's cases, and save it there under a new name. `Logic.start_train` has the rest."""
    from ...io.datasets import find_labelled_cases
    from ...io.outputs import check_output
    from ...pipeline import load_model
    from ...training import fine_tuning
    from ...training.training_set import TrainingSet, check_cases

    info = method_named(method)
    path = folder / f"{info.model_name(as_published)}-{datetime.now():%Y-%m-%d-%H%M%S}.npz"
    files, fewest = find_labelled_cases(folder), fine_tuning.FEWEST_CASES
    if len(files) < fewest:
        raise InputError(f"Training and testing a model takes {fewest} cases or more; {folder} has {len(files)}.")
    check_cases(files, info)
    start = load_model(method, None if start_from == "shipped" else start_from) if start_from else None
    if start:
        fine_tuning.check_fine_tuning(start, len(files))
    check_output(path)
    with TrainingSet.open(files, convention=None, cache=None, progress=progress) as data:
        if start:
            made = fine_tuning.fine_tune(data, start, seed=0, progress=progress)
        else:
            made = _from_scratch(data, info, as_published, progress)
    made.model.save(path)
    return Trained(path, method, as_published, made.dice, made.is_better, made.verdict)


def _from_scratch(data: "TrainingSet", method: MethodInfo, as_published: bool, progress: Progress) -> "FineTuned":
    """A model of all the cases. Each is held back in one fold of a cross-validation, which scores the method."""
    from ...pipeline import load_model
    from ...training.cross_validation import cross_validate, dice_by_region
    from ...training.fine_tuning import DEFAULT, NEW, FineTuned
    from ...training.folds import Folds

    names = [case.name for case in data.cases]
    folds = Folds.from_argument(str(_FOLDS), names)
    rows = cross_validate(data, method, folds, seed=0, progress=progress, as_published=as_published)
    model = data.train(method, data.cases, seed=0, progress=prefixed(progress, "All cases"), as_published=as_published)
    progress("Scoring the shipped model", 0)
    shipped = dice_by_region(data, load_model(None, None), range(len(names)))
    scored = {region: [float(row[key]) for row in rows if (key := f"{region}_dice") in row] for region in shipped}
    new = {region: fmean(scores) for region, scores in scored.items() if scores}
    return FineTuned(model, tuple(names), {NEW: new, DEFAULT: {region: shipped[region] for region in new}})
