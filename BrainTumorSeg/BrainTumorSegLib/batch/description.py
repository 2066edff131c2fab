"""A case's measurements for the summary, and its picture for the contact sheet."""

import base64
import io

import numpy as np

from ..core.labels import Region
from ..core.sequences import MriSequence
from ..core.study import Study
from ..core.volume import Volume
from ..measure.measurements import measure
from ..measure.overlay import overlay_picture
from .records import Row

MEASUREMENTS = (
    *(f"{region}_ml" for region in Region),
    "side",
    "whole_longest_mm",
    "whole_perpendicular_mm",
    "enhancing_lesions",
    "enhancing_sum_of_products_mm2",
)


def measurements_of(tissues: Volume, regions: tuple[Region, ...], study: Study) -> Row:
    """What the labels cannot tell is left out, never given as 0."""
    sizes = measure(tissues, regions, study.reference)
    row: Row = {f"{region}_ml": round(volume, 3) for region, volume in sizes.volumes_ml.items()}
    row["side"] = sizes.side
    if diameters := sizes.whole_diameters:
        row["whole_longest_mm"], row["whole_perpendicular_mm"] = (round(mm, 1) for mm in diameters.lengths_mm)
    if Region.ENHANCING in regions:
        row["enhancing_lesions"] = len(sizes.lesions)
        row["enhancing_sum_of_products_mm2"] = round(sizes.sum_of_products_mm2(Region.ENHANCING), 1)
    return row


def picture_of(tissues: Volume, regions: tuple[Region, ...], study: Study) -> str:
    """FLAIR shows the edema best, but on a grid of its own it may not lie where the labels do."""
    shown = {study.reference_sequence: study.reference}
    flair = study.scans.get(MriSequence.FLAIR)
    if flair and np.allclose(flair.ijk_to_ras, study.reference.ijk_to_ras, atol=1e-3):
        shown[MriSequence.FLAIR] = flair
    picture = overlay_picture({sequence.display_name: scan for sequence, scan in shown.items()}, tissues, regions)
    jpeg = io.BytesIO()
    picture.reduce(2).save(jpeg, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(jpeg.getvalue()).decode()
