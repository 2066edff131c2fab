"""The 75 features of the wavelet forest."""

from collections.abc import Mapping

import numpy as np

from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import in_threads
from ..features.neighbourhood import neighbourhood, neighbourhood_names
from ..features.points import Features, Points
from .wavelets import wavelet_names, wavelet_texture

_T1, _T1C, _T2, _FLAIR = ALL_SEQUENCES
_DIFFERENCES = {f"{first}-{second}": (first, second) for first, second in ((_T1C, _FLAIR), (_T1, _T1C), (_T2, _T1C))}
_TEXTURED = (str(_T1C), *_DIFFERENCES)

GROUPS = {
    "intensity": tuple(map(str, ALL_SEQUENCES)),
    "difference": tuple(_DIFFERENCES),
    "neighbourhood": tuple(name for sequence in ALL_SEQUENCES for name in neighbourhood_names(sequence)),
    "wavelet": tuple(name for image in _TEXTURED for name in wavelet_names(image)),
}
NAMES = tuple(name for group in GROUPS.values() for name in group)


def usman_features(scans: Mapping[MriSequence, np.ndarray], points: Points) -> Features:
    def of_image(name: str) -> Features:
        if name in _DIFFERENCES:
            first, second = _DIFFERENCES[name]
            image, features = scans[first] - scans[second], {}
        else:
            image = scans[MriSequence(name)]
            features = neighbourhood(name, image, points)
        features[name] = points.pick(image[points.box])
        return features | wavelet_texture(name, image, points) if name in _TEXTURED else features

    slowest_first = dict.fromkeys((*_TEXTURED, *GROUPS["intensity"]))
    features = {name: values for part in in_threads(of_image, slowest_first) for name, values in part.items()}
    return {name: features[name] for name in NAMES}
