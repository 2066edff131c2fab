"""
The resection cavity: fluid where the other hemisphere has none.

No labelled cavities were at hand to learn from, so this is a rule, and its result is a proposal to review.
"""

from dataclasses import replace

import numpy as np

from ..core.brain import Brain
from ..core.components import label_components
from ..core.labels import Region, Tissue
from ..core.notices import Code, Notice
from ..core.segmentation import CAVITY, Segmentation, UserSegment
from ..core.separable import blur
from ..core.sequences import MriSequence
from ..core.study import Study
from ..core.volume import Volume
from ..preprocess.grid import Grid, resample
from ..preprocess.preparation import prepare
from ..preprocess.restore import restore_tissues

_FLUID_PERCENTILE = 2  # of a brain's voxels, that many are pure fluid even in the young
_FLUID, _FLUID_IN_CORE = 0.6, 0.25  # of the way from tissue to fluid
_THICKNESS_MM = 2.5  # a Gaussian, under which sulci vanish and a cavity does not
_SMALLEST_MM3 = 500
_REACH_MM = 30  # from a stroke


def with_cavity(result: Segmentation, study: Study, earlier: Volume | None = None) -> Segmentation:
    """
    A post-operative result with its resection cavity as a segment of its own, and no longer as tumour.

    Parameters
    ----------
    result
        Of this study. One that has a cavity is returned as it is.
    earlier
        A mask of the cavity at an earlier visit, or of the tumour before surgery, placed in this study's space.
    """
    if result.cavity:
        return result
    if result.prepared and result.prepared.brain_mask:
        scans, mask = result.prepared.scans, result.prepared.brain_mask
        brain, grid = Brain({sequence: scan.array for sequence, scan in scans.items()}, mask.array), Grid.of(mask)
    else:
        ready = prepare(study)
        brain, grid = ready.brain, ready.grid
    tissues = restore_tissues(result.tissues.array, Grid.of(result.tissues), Volume(brain.mask, grid.ijk_to_ras)).array
    known = None if earlier is None else resample(earlier.array != 0, Grid.of(earlier), grid) > 0.5
    found = on_grid_of(result.tissues, proposed_cavity(brain, tissues, known), grid)
    found &= result.tissues.array != Tissue.ENHANCING
    notes = result.provenance.notes
    if not found.any():
        return result.with_provenance(notes=(*notes, Notice(Code.CAVITY_NOT_FOUND)))
    cavity = replace(UserSegment.of(CAVITY, found), is_proposed=True)
    tumour = replace(result.tissues, array=result.tissues.array * ~found)
    proposed = replace(result, tissues=tumour, user_segments=(cavity, *result.user_segments))
    proposed = proposed.with_provenance(had_proposed_cavity=True, notes=(*notes, Notice(Code.CAVITY_PROPOSED)))
    return proposed if result.has_edited_tissues else proposed.as_made()


def proposed_cavity(brain: Brain, tissues: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """The one-sided fluid that overlaps the `known` place; without one, the part most in the tumour, or the largest."""
    core, share = Region.CORE.mask(tissues), _fluid_share(brain)
    # Protein and blood make a cavity brighter than the ventricles, so less is asked of what passed for necrosis.
    fluid = (share > np.where(core, _FLUID_IN_CORE, _FLUID)) & brain.mask & (tissues != Tissue.ENHANCING)
    expected = core if known is None else known
    parts, count = label_components(_thick(fluid & (expected | (blur(fluid[..., ::-1], 3) < 0.15))))
    sizes = np.bincount(parts.ravel(), minlength=count + 1)
    sizes[0] = 0
    sizes[sizes < _SMALLEST_MM3] = 0
    if known is not None:
        kept = (sizes > 0) & (np.bincount(parts[known], minlength=count + 1) > 0.2 * sizes)
    else:
        near = blur(core if core.any() else tissues != 0, 3) > 0.1
        beside_tumour = np.bincount(parts[near], minlength=count + 1) * (sizes > 0)
        kept = (sizes > 0) & (np.arange(count + 1) == (beside_tumour if beside_tumour.any() else sizes).argmax())
    return _with_rim(kept[parts], fluid)


def painted_cavity(brain: Brain, seeds: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """What looks like the voxels of a stroke and is connected to them. `seeds` is (count, 3), and `barred` a mask."""
    alike = brain.mask & ~barred
    for image in brain.images.values():
        smooth = blur(image, 1)
        values = smooth[*seeds.T]
        middle = np.median(values)
        alike &= np.abs(smooth - middle) < max(0.4 * abs(middle), 2 * values.std(), 0.8)
    near = np.zeros_like(alike)
    near[
        *(
            slice(max(low - _REACH_MM, 0), high + _REACH_MM)
            for low, high in zip(seeds.min(0), seeds.max(0), strict=True)
        )
    ] = True
    mirrored = blur(alike[..., ::-1], 3) > 0.15  # such as the ventricles, into which a cavity often opens
    parts, _ = label_components(_thick(alike & near & (~mirrored | (mirrored[*seeds.T].mean() > 0.5))))
    return _with_rim(np.isin(parts, np.setdiff1d(parts[*seeds.T], 0)), alike)


def on_grid_of(like: Volume, mask: np.ndarray, grid: Grid) -> np.ndarray:
    return restore_tissues(mask * np.uint8(Tissue.EDEMA), grid, like).array != 0


def _fluid_share(brain: Brain) -> np.ndarray:
    """From 0 at the brain's median to 1 at its own fluid. FLAIR does not count beside others: protein brightens it."""
    shares = []
    for sequence in [each for each in brain.sequences if each is not MriSequence.FLAIR] or brain.sequences:
        image = blur(brain.images[sequence], 1) * (1 if sequence is MriSequence.T2 else -1)
        shares.append(image / max(np.percentile(image[brain.mask][::7], 100 - _FLUID_PERCENTILE), 1))
    return np.min(shares, axis=0)


def _thick(mask: np.ndarray) -> np.ndarray:
    return mask & (blur(mask, _THICKNESS_MM) > 0.7)


def _with_rim(middle: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Gives back what `_thick` took off."""
    return candidates & (blur(middle, _THICKNESS_MM) > 0.08)
