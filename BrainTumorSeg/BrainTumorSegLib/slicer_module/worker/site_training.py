"""The tasks that build a site's own training set and model."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ...core.errors import InputError
from ...core.progress import Progress, prefixed
from ...core.segmentation import Segmentation
from ...core.study import Study

_FOLDS = 5
_FEWEST_CASES = 3


@dataclass(frozen=True)
class Trained:
    """`scores` has a row for each case, from a model that had not seen it, as `train --scores` writes them."""

    model: Path
    method: str
    scores: list[dict[str, str | float]]


def add_case(study: Study, labels: Segmentation, draft: Path, progress: Progress) -> tuple[Path, bool]:
    """
    Write a case in the hidden folder `draft` and move it beside that. Gives its folder, and whether it is new.

    It is named by its voxels. So the name is no patient's, and a case that is added twice cannot be in two folds.
    """
    from ...io.images import write_volume
    from ...io.label_files import save_labels

    name = f"case{hashlib.sha256(study.reference.array.tobytes()).hexdigest()[:12]}"
    for done, (sequence, scan) in enumerate(study.scans.items()):
        progress("Saving the case", done / len(study.scans))
        write_volume(scan, draft / f"{name}_{sequence}.nii.gz")
    save_labels(Segmentation(labels.tissues, labels.regions, "checked in Slicer"), draft / f"{name}_seg.nii.gz")
    folder = draft.with_name(name)
    if not folder.exists():
        return draft.rename(folder), True
    for file in draft.iterdir():
        file.replace(folder / file.name)
    return folder, False


def train(folder: Path, method_name: str, progress: Progress) -> Trained:
    """Cross-validate on the folder's cases, then fit a model to all of them and save it there under a new name."""
    from ...io.datasets import find_labelled_cases
    from ...io.outputs import check_output
    from ...methods.registry import method_named
    from ...training.cross_validation import cross_validate
    from ...training.folds import Folds
    from ...training.training_set import TrainingSet, check_cases

    method, files = method_named(method_name), find_labelled_cases(folder)
    if len(files) < _FEWEST_CASES:
        raise InputError(
            f"Training and testing a model takes {_FEWEST_CASES} cases or more; {folder} has {len(files)}."
        )
    check_cases(files, method)
    path = folder / f"{method.name}-{datetime.now():%Y-%m-%d-%H%M%S}.npz"
    check_output(path)
    folds = Folds.from_argument(str(_FOLDS), [case.name for case in files])
    with TrainingSet.open(files, convention=None, cache=None, progress=progress) as data:
        scores = cross_validate(data, method, folds, seed=0, progress=progress)
        data.train(method, data.cases, seed=0, progress=prefixed(progress, "All cases")).save(path)
    return Trained(path, method.name, scores)
