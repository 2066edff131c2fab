"""From a study to a `Brain`: scans that are ready are only put on one grid and one scale, and others go to `raw`."""

from collections.abc import Mapping

import numpy as np

from ..core.sequences import MriSequence
from ..core.study import Study
from ..core.threads import in_threads
from . import input_checks
from .foreground import (
    Foreground,
    find_foreground,
    have_one_outline,
    is_straight,
    is_whole_stripped_brain,
    with_holes_filled,
)
from .grid import Grid, resample
from .normalisation import on_common_scale
from .prepared import Prepared
from .template import Template

LEFT_ALONE = "The scans were already aligned and free of skull, and were left as they are."


def prepare(study: Study, template: Template | None = None) -> Prepared:
    """Register the scans, extract the brain and straighten it, as far as they need it."""
    names = {sequence: f"the {sequence.display_name} ({study.scans[sequence].name})" for sequence in study.sequences}

    def checked_foreground(sequence: MriSequence) -> Foreground:
        foreground = find_foreground(study.scans[sequence])
        input_checks.check_scan(foreground, names[sequence])
        return foreground

    foregrounds = dict(zip(names, in_threads(checked_foreground, names), strict=True))
    if study.brain_mask is None and (prepared := _as_given(foregrounds, study.reference_sequence, names)):
        return prepared
    from .raw import prepare_raw

    by_rank = {sequence: foregrounds[sequence] for sequence in study.preference if sequence in foregrounds}
    return prepare_raw(by_rank, study.brain_mask, names, template or Template.load())


def _as_given(
    foregrounds: Mapping[MriSequence, Foreground], reference: MriSequence, names: input_checks.Names
) -> Prepared | None:
    """None unless the scans show one straight, whole brain without skull."""
    if not all(map(is_whole_stripped_brain, foregrounds.values())):
        return None
    grid = foregrounds[reference].working_grid
    images, outlines = zip(*in_threads(lambda found: _on_grid(found, grid), foregrounds.values()), strict=True)
    mask = with_holes_filled(np.logical_or.reduce(outlines))
    if not (have_one_outline(outlines, foregrounds.values()) and is_straight(mask)):
        return None
    brain = on_common_scale(dict(zip(foregrounds, images, strict=True)), mask, names)
    input_checks.check_distinct(brain, names)
    return Prepared(brain, grid, (LEFT_ALONE,))


def _on_grid(foreground: Foreground, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The scan's values, NaN where it has none, and its outline."""
    source, values = Grid.of(foreground.scan), foreground.scan.array
    outline = resample(foreground.mask, source, grid) > 0.5
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return resample(values, source, grid), outline
    image, known = resample(np.where(finite, values, 0), source, grid), resample(finite, source, grid)
    return np.divide(image, known, out=np.full_like(image, np.nan), where=known > 0.25), outline
