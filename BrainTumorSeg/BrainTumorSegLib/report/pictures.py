"""The report's pictures, each with its caption."""

from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from ..core import boxes
from ..core.labels import Region
from ..core.sequences import MriSequence
from ..core.volume import Volume
from ..measure.change import Growth
from ..measure.diameters import Diameters, Line
from ..measure.grids import middle_of, moved
from ..measure.overlay import overlay_picture, values_picture
from ..preprocess.foreground import are_aligned_brains
from ..preprocess.registration import register_pair
from .content import Comparison, Report, Visit

Picture = tuple[Image.Image, str]

_BLANK_MM = 160
GROWTH_LEGEND = {
    Growth.GROWN.value: ("grown", (1.0, 0.45, 0.1)),
    Growth.KEPT.value: ("tumour at both visits", (0.8, 0.8, 0.8)),
    Growth.SHRUNK.value: ("shrunk", (0.2, 0.55, 1.0)),
}


def visit_pictures(visit: Visit) -> Iterator[Picture]:
    """Through each enhancing target, or else the largest enhancing lesion, and through the whole tumour."""
    found = visit.measurements
    if found.lesion_region is Region.ENHANCING:
        for lesion in found.targets(Region.ENHANCING) or found.lesions[:1]:
            yield _with_diameters(visit, _background(visit), lesion.diameters, f"Enhancing lesion {lesion.number}")
    if found.whole_diameters:
        yield _with_diameters(visit, _background(visit, Region.WHOLE), found.whole_diameters, "Whole tumour")
    elif visit.study:
        yield overlay_picture(_background(visit), visit.tissues, visit.regions), "The labels hold no lesion."


def change_pictures(report: Report, follow_up: Comparison) -> Iterator[Picture]:
    """The earlier visit and the growth map in the same planes, through the lesion whose volume changed most."""
    change = follow_up.change.lesions[follow_up.change.region]
    if not change.matches:
        return
    match = max(change.matches, key=lambda match: abs(match.volume_ml.now - match.volume_ml.before))
    transform, previous = follow_up.alignment.transform, follow_up.previous
    centre = _crossing((match.now or match.before)[0].diameters)
    if not match.now:
        centre = (transform @ (*centre, 1))[:3]
    if previous.study:
        scans = {f"Earlier {title}": moved(scan, transform) for title, scan in _background(previous).items()}
        picture = overlay_picture(scans, moved(previous.tissues, transform), previous.regions, centre=centre)
        yield picture, "The earlier visit, in the planes of the map below."
    growth = report.growth_map(change.region)
    yield (
        values_picture(_background(report.visit, change.region), growth, GROWTH_LEGEND, centre),
        f"Growth and shrinkage of the {change.region.display_name}, through the lesion that changed most.",
    )


def _with_diameters(visit: Visit, scans: Mapping[str, Volume], diameters: Diameters, title: str) -> Picture:
    """Everything is turned so that the axial view is the very slice in which the lines lie."""
    lines = (diameters.longest, diameters.perpendicular)
    along, across = (np.subtract(line.end, line.start) for line in lines)
    normal = np.cross(along, across)
    turn = np.eye(4)
    turn[:3, :3] = rotation = Rotation.align_vectors([(0, 0, 1)], [normal * np.sign(normal[2])])[0].as_matrix()
    picture = overlay_picture(
        {name: moved(scan, turn) for name, scan in scans.items()},
        moved(visit.tissues, turn),
        visit.regions,
        centre=rotation @ _crossing(diameters),
        lines=[Line(tuple(rotation @ line.start), tuple(rotation @ line.end)) for line in lines],
    )
    longest, perpendicular = diameters.lengths_mm
    return picture, f"{title}: {longest:.1f} \N{MULTIPLICATION SIGN} {perpendicular:.1f} mm, drawn on the axial view."


def _crossing(diameters: Diameters) -> np.ndarray:
    start = np.array(diameters.longest.start)
    along = diameters.longest.end - start
    return start + along * ((diameters.perpendicular.start - start) @ along) / (along @ along)


def _background(visit: Visit, region: Region = Region.ENHANCING) -> dict[str, Volume]:
    """The scan that shows a region best, under its title."""
    if visit.study is None:
        return _blank(visit.tissues)
    reference = visit.study.reference
    for sequence in (MriSequence.FLAIR, MriSequence.T2) if region is Region.WHOLE else ():
        if scan := visit.study.scans.get(sequence):
            if scan is reference or are_aligned_brains(reference, scan):
                return {sequence.display_name: scan}
            if (found := register_pair(scan, reference)) and found.same_head:  # the head may move between scans
                return {sequence.display_name: moved(scan, found.transform)}
    return {visit.study.reference_sequence.display_name: reference}


def _blank(labels: Volume) -> dict[str, Volume]:
    """A black background as large as a head, around the tumour."""
    box = boxes.around(labels.array != 0) or boxes.whole(labels.array.shape)
    cube = np.diag([_BLANK_MM, _BLANK_MM, _BLANK_MM, 1.0])
    cube[:3, 3] = middle_of(labels, box) - _BLANK_MM / 2
    return {"no scan was given": Volume(np.zeros((2, 2, 2)), cube)}
