"""Connected components, through SimpleITK: importing scipy for them would take a tenth of a whole run."""

import numpy as np

from .itk import sitk


def label_components(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the 26-connected parts of a 3-D mask from 1, and count them."""
    labeller = sitk.ConnectedComponentImageFilter()
    labeller.SetFullyConnected(True)
    labeller.SetNumberOfThreads(1)
    labels = labeller.Execute(sitk.GetImageFromArray(mask.astype(np.uint8), isVector=False))
    return sitk.GetArrayFromImage(labels), labeller.GetObjectCount()
