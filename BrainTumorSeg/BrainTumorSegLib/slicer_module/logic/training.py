"""A site's own training set and model."""

import os
import shutil
from pathlib import Path

from ...core.errors import InputError
from ...core.labels import ALL_REGIONS
from ...io.outputs import check_output
from ...methods.registry import method_named
from ..worker import site_training
from .job import Job
from .outline import Outline
from .packages import require_packages
from .scans import read_study


def start_adding(outline: Outline, folder: Path) -> Job:
    """The job's result is the case's folder, and whether the training set lacked it before."""
    labels = outline.read()
    if labels.regions != ALL_REGIONS:
        raise InputError(f"{outline.node.GetName()} does not tell edema, core and enhancing apart, as training needs.")
    draft = folder.absolute() / f".partial-{os.urandom(6).hex()}"
    check_output(draft)
    study = read_study(outline.inputs.scans)
    return Job().start(
        site_training.add_case, study, labels, draft, tidy=lambda: shutil.rmtree(draft, ignore_errors=True)
    )


def start_training(folder: Path, method: str) -> Job:
    """The job's result is a `Trained`. It needs nothing of the scene, and goes on if that is closed."""
    require_packages(method_named(method), training=True)
    return Job().start(site_training.train, folder.absolute(), method)
