"""What one slice cannot show: the locator's probabilities, nearby slices, the other hemisphere and the position."""

import numpy as np

from ...core import boxes
from ...core.boxes import Box
from ...core.separable import blur, enlarge
from ..features.contrast import local_contrast
from ..features.points import Points
from ..locator import VOXEL_MM, Located
from .slices import BRIGHTEST, DARKEST

NAMES = (  # as they stand in model files, where the locator's probability is called belief
    *("belief in tumour", "belief in core", "belief within 5 mm", "belief within 12 mm"),
    *("belief against its peak", "belief opposite"),
    *("intensity within 1.5 mm", "intensity within 4 mm", "roughness", "mirror difference"),
    *("intensity above the tumour's", "intensity across the tumour's edge"),
    *("intensity against the brightest healthy", "odds of this intensity in the tumour"),
    *("depth in the brain", "height", "distance backwards", "distance from the midline", "distance from the centre"),
)

_INTENSITY_BINS = 28


def context_maps(located: Located, slices: slice) -> list[np.ndarray]:
    """One array for each of `NAMES`, over the locator's box in these slices, which are counted within the box."""
    box, mask, (image,) = located.box, located.brain.mask, located.brain.images.values()
    assert box is not None
    whole, core, _ = located.probability_in(box)
    chosen = range(box[0].start, box[0].stop)[slices]
    in_scan = (slice(chosen.start, chosen.stop, chosen.step), *box[1:])
    in_box = (slice(*slices.indices(len(whole))), *boxes.whole(whole.shape)[1:])
    coarse, near = located.output.probabilities[0], blur(whole, 5, in_box)
    smooth, depth = blur(image, 1.5, in_scan), blur(mask, 4, in_scan)
    certainty = whole * whole * mask[box]
    typical = (image[box] * certainty).sum() / (certainty.sum() + np.float32(1e-6))
    points = Points(box, np.arange(whole.size).reshape(whole.shape)[slices])
    contrast = local_contrast("whole", {"scan": image[box]}, whole, points, mask=mask[box], sigma=7)
    return [
        *map(_log_odds, (whole[slices], core[slices], near, blur(whole, 12, in_box))),
        near / (peak_probability(located) + 0.05),
        enlarge(blur(coarse[..., ::-1], 6 / VOXEL_MM), VOXEL_MM, box)[slices],
        smooth,
        blur(image, 4, in_scan) / (depth + 0.05),
        np.log(np.maximum(blur(image * image, 1.5, in_scan) - smooth**2, 0) + 0.03),
        blur(image, 2, in_scan) - blur(image[..., ::-1], 2, in_scan),
        image[in_scan] - typical,
        np.asarray(contrast["scan across whole edge"]),
        *_against_this_brain(smooth, located),
        depth,
        *_place(located.brain.at(VOXEL_MM).mask, in_scan),
    ]


def peak_probability(located: Located) -> float:
    """The highest of the locator's probabilities of tumour, smoothed over 5 mm."""
    return float(blur(located.output.probabilities[0], 5 / VOXEL_MM).max())


def _against_this_brain(intensity: np.ndarray, located: Located) -> tuple[np.ndarray, np.ndarray]:
    """On T2 the brightest healthy tissue is fluid, whose level differs much between scanners."""
    brain = located.brain.at(2)
    (image,) = brain.images.values()
    values, tumour = image[brain.mask].clip(DARKEST, BRIGHTEST), enlarge(located.output.probabilities[0], 2)[brain.mask]
    edges = np.linspace(DARKEST, BRIGHTEST, _INTENSITY_BINS + 1)

    def shares(weights: np.ndarray) -> np.ndarray:
        counts = np.histogram(values, _INTENSITY_BINS, (DARKEST, BRIGHTEST), weights=weights)[0]
        return np.convolve(counts, [0.25, 0.5, 0.25], "same") / (counts.sum() + 1e-6) + 0.003

    brightest = np.quantile(values[tumour <= max(tumour.min(), 0.1)], 0.99)
    log_odds = np.log(shares(tumour**2) / shares((1 - tumour) ** 2))
    return intensity / np.float32(max(brightest, 1)), np.interp(intensity, (edges[:-1] + edges[1:]) / 2, log_odds)


def _place(coarse_mask: np.ndarray, where: Box) -> list[np.ndarray]:
    """In standard deviations of the brain's voxels, so that a head's size does not matter."""
    voxels = (np.argwhere(coarse_mask) + 0.5) * VOXEL_MM - 0.5
    axes = zip(np.ogrid[where], voxels.mean(axis=0), voxels.std(axis=0) + 1, strict=True)
    up, back, across = (((at - mean) / spread).astype(np.float32) for at, mean, spread in axes)
    return list(np.broadcast_arrays(up, back, np.log(np.abs(across) + 0.1), np.sqrt(up**2 + back**2 + across**2)))


def _log_odds(probability: np.ndarray) -> np.ndarray:
    """Softly bounded, so that degrees of near certainty do not outweigh everything else in the kernel."""
    return np.log((probability + 0.01) / (1.01 - probability))
