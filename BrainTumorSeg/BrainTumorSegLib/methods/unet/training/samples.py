"""Drawing training samples: which brain, which tumour and which sequences, as the network's input and target."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....core.boxes import Shape
from ....core.labels import ALL_REGIONS, Region
from ....core.separable import blur
from ....core.sequences import ALL_SEQUENCES, MriSequence
from ....training.examples import LabelledCase
from ...registry import EVERY_SUBSET, Subset
from ..network import CHANNELS, INPUT_SCALE
from . import anatomy, scanning
from .anatomy import FIRST_SCAN, MASK, UNTOLD, WHOLE, Anatomy
from .tensors import blurred

SAMPLE_SHAPE = (144, 176, 144)

_T1, _T1C, _T2, _FLAIR = ALL_SEQUENCES
_SUBSETS = {ALL_SEQUENCES: 0.42, (_T1C,): 0.14, (_FLAIR,): 0.07, (_T2,): 0.05, (_T1C, _FLAIR): 0.07, (_T1C, _T2): 0.07}
"""How often each set of sequences is shown. The rest are any set."""
_GRAFT_IN_HEALTHY, _GRAFT_BESIDE_TUMOUR, _NO_TUMOUR = np.cumsum((0.14, 0.14, 0.08))  # the rest: a patient
_LESSER_WEIGHT = 0.55  # of a case whose label tells only a part, or that is simulated
_CORE_WEIGHT_WITHOUT_CONTRAST = 0.3
_SMALL_LESION_WEIGHT = 8
_CASE_BYTES = 80e6


class Sample(NamedTuple):
    """`cells` is [z, y, x, channel] at 2 mm. `truth` and its `weights` in the loss are [region, z, y, x] at 1 mm."""

    cells: Tensor
    truth: Tensor
    weights: Tensor


@dataclass(frozen=True, eq=False)
class _Role:
    """What a case can serve for. `sites` are (n, 3) voxels in the brain and away from its tumour, for grafts."""

    patient: bool
    healthy: bool
    donor: bool
    has_core: bool
    healable: bool
    sites: np.ndarray

    @classmethod
    def of(cls, case: LabelledCase) -> "_Role":
        tissues, mask = case.tissues()[::4, ::4, ::4], case.brain().mask[::4, ::4, ::4]
        tumour = blur(tissues > 0, 1) > 0.15
        healthy = Region.WHOLE in case.regions and not case.tissues().any()
        donor = _is_complete(case) or case.regions == (Region.WHOLE,)
        donor = donor and bool(tumour.any()) and not case.gaps()
        has_core = _is_complete(case) and np.count_nonzero(Region.CORE.mask(tissues)) > 20
        healable = donor and (tumour & tumour[..., ::-1]).sum() < 0.015 * tumour.sum()
        depth = blur(mask & ~tumour, 1.2)
        return cls(
            not healthy, healthy, donor, bool(has_core), bool(healable), 4 * np.argwhere(depth >= 0.8 * depth.max())
        )


class Sampler:
    """Draws augmented samples of a `shape` at 1 mm. As many cases as fill half of a GPU's memory are kept there."""

    def __init__(self, cases: Sequence[LabelledCase], shape: Shape, device: torch.device) -> None:
        self._cases, self._shape = cases, shape
        self._roles = [_Role.of(case) for case in cases]
        kept = torch.cuda.mem_get_info(device)[0] / 2 / _CASE_BYTES if device.type == "cuda" else 2
        self._anatomy = lru_cache(int(kept))(lambda number: Anatomy.of(cases[number], device))
        self._weights = np.array([1 if _is_complete(case) else _LESSER_WEIGHT for case in cases])

    def draw(self, rng: np.random.Generator) -> Sample:
        """A patient, a tumour grafted into another brain, or a brain without a tumour."""
        return self._sample(self._draw_anatomy(rng), rng)

    def of_case(self, number: int, rng: np.random.Generator) -> Sample:
        """One case with its own tumour."""
        return self._sample(self._patient(number, rng), rng)

    def _sample(self, shown: Anatomy, rng: np.random.Generator) -> Sample:
        return _scanned(anatomy.moved(shown, self._shape, rng, resample=rng.random() < 0.85), rng)

    def _draw_anatomy(self, rng: np.random.Generator) -> Anatomy:
        kind, patient = rng.random(), self._pick("patient", rng) or 0
        beside = _GRAFT_IN_HEALTHY <= kind < _GRAFT_BESIDE_TUMOUR
        host = self._pick("donor", rng) if beside else self._pick("healthy" if rng.random() < 0.4 else "healable", rng)
        if kind >= _NO_TUMOUR or host is None:
            return self._patient(patient, rng)
        donor = self._pick("donor", rng) if kind < _GRAFT_BESIDE_TUMOUR else None
        common = self._cases[host].sequences
        if donor is not None and not (common := tuple(s for s in common if s in self._cases[donor].sequences)):
            return self._patient(patient, rng)
        result = self._anatomy(host).copy(_draw_sequences(common, rng))
        if result.tumour and not beside:
            anatomy.heal(result)
        if donor is not None:
            self._graft(result, rng.choice(self._roles[host].sites), donor, rng, largest=0.5 if beside else 1.05)
        return result

    def _patient(self, number: int, rng: np.random.Generator) -> Anatomy:
        result, change = self._anatomy(number).copy(_draw_sequences(self._cases[number].sequences, rng)), rng.random()
        if self._roles[number].has_core and change < 0.05:
            anatomy.enhance_evenly(result, rng)
        elif self._roles[number].has_core and change < 0.1 and {_T1, _T1C} <= set(result.sequences):
            anatomy.remove_enhancement(result)
        if result.tumour and rng.random() < 0.4:
            anatomy.vary_tumour_contrast(result, rng)
        return result

    def _graft(self, host: Anatomy, site: np.ndarray, number: int, rng: np.random.Generator, *, largest: float) -> None:
        """Graft the tumour of case `number` at a site of the host, scaled by `largest` at most."""
        source = self._anatomy(number)
        donor, contrast = source.copy(host.sequences, source.tumour or ()), _T1C in host.sequences
        if mass := self._roles[number].has_core and rng.random() < (0.55 if contrast else 0.15):
            anatomy.remove_edema(donor)
            if rng.random() < 0.6:
                anatomy.enhance_evenly(donor, rng)
        anatomy.vary_tumour_contrast(donor, rng)
        # Only enhancement tells the smallest tumours from the plaques of multiple sclerosis.
        smallest = 0.23 if contrast and self._roles[number].has_core else 0.45
        scale = np.exp(rng.uniform(np.log(smallest), np.log(largest)))
        anatomy.graft(host, donor, site, rng, scale=scale, edge_mm=0.7 if mass else 1.5)

    def _pick(self, role: str, rng: np.random.Generator) -> int | None:
        weights = self._weights * [getattr(each, role) for each in self._roles]
        return int(rng.choice(len(weights), p=weights / weights.sum())) if weights.any() else None


def _is_complete(case: LabelledCase) -> bool:
    """Whether it is a real case whose label tells every region."""
    return case.regions == ALL_REGIONS and not case.is_simulated


def _draw_sequences(available: Subset, rng: np.random.Generator) -> Subset:
    choices = [*_SUBSETS, EVERY_SUBSET[rng.integers(len(EVERY_SUBSET))]]
    wanted = choices[rng.choice(len(choices), p=[*_SUBSETS.values(), 1 - sum(_SUBSETS.values())])]
    return tuple(each for each in available if each in wanted) or (available[rng.integers(len(available))],)


def _scanned(shown: Anatomy, rng: np.random.Generator) -> Sample:
    brain = shown.layers[MASK] > 0.5
    mask = scanning.varied_mask(brain, rng) if rng.random() < 0.3 else brain
    if rng.random() < 0.04:
        mask = scanning.without_slab(mask, 0.25, rng)
    slices = scanning.thick_slices(mask.shape, mask.device, rng) if rng.random() < 0.2 else None
    several = len(shown.sequences) > 1
    partial = shown.sequences[rng.integers(len(shown.sequences))] if several and rng.random() < 0.1 else None
    scans = {}
    for sequence, original in zip(shown.sequences, shown.layers[FIRST_SCAN:], strict=True):
        has_data = ~original.isnan()
        scan = scanning.with_surroundings(original, brain & has_data, rng)
        if slices or rng.random() < 0.7:
            scan = scanning.rescanned(scan, slices, rng)
        if several and sequence is not _T1C and rng.random() < 0.12:
            scan = scanning.misregistered(scan, rng)
        seen = mask & has_data
        if sequence is partial:
            seen = scanning.without_slab(seen, 0.5, rng)
        scans[sequence] = scanning.equalised(scan, seen), seen
    shown.layers[WHOLE:FIRST_SCAN] *= brain
    sample = encoded(scans, shown.layers, mask, shown.regions)
    sample.weights.mul_(_small_lesion_weights(shown.layers[WHOLE]))
    return sample


def _small_lesion_weights(whole: Tensor) -> Tensor:
    """Over 1 in and around small, separate lesions, which beside a large tumour would hardly count in the loss."""
    coarse = functional.avg_pool3d(whole[None], 4)[0]
    small = coarse * (1 - blurred(coarse, 2.5) / 0.2).clamp_(min=0)
    weights = 1 + _SMALL_LESION_WEIGHT * (3 * blurred(small, 1)).clamp_(max=1)
    return functional.interpolate(weights[None, None], scale_factor=4)[0, 0]


def encoded(
    scans: dict[MriSequence, tuple[Tensor, Tensor]], layers: Tensor, mask: Tensor, regions: tuple[Region, ...]
) -> Sample:
    """From each scan with the voxels that it shows, and the layers of its `Anatomy`."""
    depth, height, width = (length // 2 for length in mask.shape)
    precision = torch.bfloat16 if mask.is_cuda else torch.float32
    cells = torch.zeros((CHANNELS, depth, height, width), dtype=precision, device=mask.device)
    for sequence, (scan, seen) in scans.items():
        number = ALL_SEQUENCES.index(sequence)
        voxels = torch.where(seen, scan, 0).view(depth, 2, height, 2, width, 2).permute(1, 3, 5, 0, 2, 4)
        torch.mul(voxels, INPUT_SCALE, out=cells[8 * number : 8 * number + 8].view(voxels.shape))
        cells[32 + number] = functional.avg_pool3d(seen[None].float(), 2)[0]
    cells[-1] = cells[32:36].amax(0)
    parts = regions == (Region.WHOLE,)  # they are still known to be absent outside the whole tumour
    told = [float(parts or region in regions) for region in ALL_REGIONS]
    if _T1C not in scans:
        told[1:] = told[1] * _CORE_WEIGHT_WITHOUT_CONTRAST, 0
    in_parts = mask & (layers[UNTOLD] < 0.1)
    weights = torch.stack(
        [where.to(precision) * weight for where, weight in zip((mask, in_parts, in_parts), told, strict=True)]
    )
    return Sample(cells.movedim(0, -1), layers[WHOLE:UNTOLD].to(precision), weights)
