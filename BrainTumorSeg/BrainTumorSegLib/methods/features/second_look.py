"""All that a pass can learn from the belief of the one before."""

import numpy as np

from ...core.brain import Brain
from ...core.threads import in_threads
from .appearance import channels
from .context import enclosure, lesion, surroundings
from .contrast import local_contrast, own_appearance
from .points import Features, Points


def second_look(brain: Brain, belief: np.ndarray, points: Points) -> Features:
    """`belief` covers the points' box, on the brain's grid of 2 or 4 mm."""
    images = {name: np.ascontiguousarray(image[points.box]) for name, image in channels(brain).items()}
    scans = {str(sequence): images[sequence] for sequence in brain.sequences}
    mask = brain.mask[points.box]
    doublings = {4: 3, 2: 4}[brain.voxel_mm]
    families = (
        lambda: local_contrast("whole", images, belief[0], mask, points, 2.5),
        lambda: local_contrast("core", images, belief[1], mask, points, 2.5),
        lambda: own_appearance(scans, belief, points),
        lambda: surroundings(belief, points, (1, 2, 4)),
        lambda: enclosure("enhancing", belief[2], points, doublings),
        lambda: enclosure("whole", belief[0], points, doublings),
        lambda: lesion(belief, points, brain.voxel_mm),
    )
    return {
        name: values for family in in_threads(lambda compute: compute(), families) for name, values in family.items()
    }
