"""Training the U-Net. It alone needs torch, which is imported only when training starts."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from ....core.errors import InputError
from ....core.progress import Progress
from ....training.examples import LabelledCase
from ...model_file import Fitted, Model

_CHECKPOINT_SECONDS = 120


def fit(
    cases: Sequence[LabelledCase],
    locator: object = None,
    *,
    seed: int,
    progress: Progress,
    start_from: Model | None = None,
    continue_from: Model | None = None,
    steps: int | None = None,
    checkpoints: Path | None = None,
) -> Fitted:
    """
    Train from random weights, or go on from those of a model.

    Parameters
    ----------
    cases, seed, progress
        As for every method. The U-Net uses no `locator`.
    start_from
        The `unet` model to fine-tune: only its last layers change, and only the cases' own tumours are shown.
    continue_from
        The `unet` model whose training goes on: all layers change, and it is shown all that a new network is.
    steps
        In place of the usual number of batches.
    checkpoints
        A folder in which training of all layers keeps its state until it ends. The same training resumes there.
    """
    require_torch()
    from .fine_tuner import FineTuner, FineTunerConfig
    from .trainer import CONTINUED, Trainer, TrainerConfig

    if not any(case.tissues().any() for case in cases):
        raise InputError("The labels hold no tumour to learn from.")
    if start_from:
        tuning = FineTunerConfig()
        steps = steps or max(tuning.steps, tuning.steps_a_view * len(cases))  # every case is seen
        tuner = FineTuner(cases, start_from.fitted.arrays, replace(tuning, steps=steps), seed)
        while tuner.done < steps:
            tuner.step()
            progress("Fine-tuning", tuner.done / steps)
        return Fitted(tuner.network.to_arrays(), (), {"fine-tuning": asdict(tuner.config), "of": start_from.training})

    config, weights, origin = TrainerConfig(), None, {}
    if continue_from:
        config, weights, origin = CONTINUED, continue_from.fitted.arrays, {"of": continue_from.training}
    config = replace(config, steps=steps or config.steps)
    trainer, saved = Trainer(cases, config, seed, weights), time.monotonic()
    checkpoint = checkpoints and checkpoints / f"unet-{_digest(cases, seed, config, origin)}.checkpoint"
    if checkpoint and checkpoint.exists():
        trainer.resume(checkpoint)
    while trainer.done < config.steps:
        trainer.step()
        if checkpoint and time.monotonic() - saved >= _CHECKPOINT_SECONDS:
            trainer.save(checkpoint)
            saved = time.monotonic()
        progress(f"Training on the {'CPU' if trainer.device.type == 'cpu' else 'GPU'}", trainer.done / config.steps)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    return Fitted(trainer.network.to_arrays(), (), asdict(config) | origin)


def require_torch() -> None:
    if find_spec("torch") is None:
        raise InputError("Training the U-Net needs torch: pip install 'braintumorseg[unet-training]'.")


def _digest(cases: Sequence[LabelledCase], *settings: object) -> str:
    digest = hashlib.sha256(repr([settings, [case.regions for case in cases]]).encode())
    for case in cases:
        for array in (case.tissues(), *case.brain().images.values()):
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]
