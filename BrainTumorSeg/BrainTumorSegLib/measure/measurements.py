"""The sizes and the location of a segmentation, in physical space. docs/measurements.md has the definitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core import boxes
from ..core.components import label_components
from ..core.labels import ALL_REGIONS, Region, Tissue
from ..core.notices import Code, Notice
from ..core.segmentation import UserSegment
from ..core.volume import Volume
from .diameters import Diameters, Line, Point, find_diameters, users_diameters
from .grids import Plane, cropped, nearest_values, points_of
from .location import Location, Side, find_template_transform, locate

SMALLEST_LESION_MM3 = 10.0
SMALLEST_FOCUS_ML = 0.1
_SMALLEST_EDEMA_FOCUS_ML = 0.5
MOST_TARGETS = 3
_LESION_REGIONS: tuple[Region, ...] = (Region.ENHANCING, Region.WHOLE)
_CHOICE_REACH_MM = 5

SUMMARY_COLUMNS = (
    *(f"{name}_ml" for name in (*Region, "necrosis", "edema")),
    *("side", "location", "deep_structures", "precentral_mm", "crosses_midline", "foci"),
    *("whole_longest_mm", "whole_perpendicular_mm", "enhancing_lesions", "enhancing_sum_of_products_mm2"),
)


@dataclass(frozen=True)
class LesionChoice:
    """
    What a user decided about the lesion at `point` (RAS): its two lines, and whether it is a target.

    None leaves either to the program.
    """

    region: Region
    point: Point
    lines: tuple[Line, Line] | None = None
    target: bool | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "LesionChoice":
        """From `dataclasses.asdict`, also after a passage through JSON."""
        lines = [Line(tuple(line["start"]), tuple(line["end"])) for line in stored["lines"] or ()]
        pair = (lines[0], lines[1]) if lines else None
        return cls(Region(stored["region"]), tuple(stored["point"]), pair, stored["target"])


@dataclass(frozen=True, eq=False)
class Lesion:
    """
    A 26-connected part of a region.

    Attributes
    ----------
    number
        From 1, by falling volume within its region.
    location
        None if it cannot be told.
    mask
        Its voxels, on the box of the labels' grid that holds them.
    choice
        The user's, where one is in force.
    """

    region: Region
    number: int
    volume_ml: float
    location: Location | None
    diameters: Diameters
    mask: Volume = field(repr=False)
    choice: LesionChoice | None = None
    target: bool = False
    _by_plane: dict[Plane, Diameters] = field(default_factory=dict, repr=False)

    @property
    def side(self) -> Side | None:
        return self.location.side if self.location else None

    @property
    def target_by_user(self) -> bool:
        """Whether the user decided that it is a target, or that it is none."""
        return self.choice is not None and self.choice.target is not None

    def diameters_in(self, plane: Plane | None) -> Diameters:
        """Give the diameters in a certain plane, where the slices allow that. The user's own lines always stand."""
        if plane is None or plane is self.diameters.plane or self.diameters.by_user:
            return self.diameters
        if plane not in self._by_plane:
            self._by_plane[plane] = find_diameters(self.mask, solid=self.region is Region.ENHANCING, plane=plane)
        return self._by_plane[plane]

    def choose(self, **decided: Any) -> LesionChoice:
        """The choice in force, with `lines` or `target` set anew."""
        points = points_of(self.mask, np.argwhere(self.mask.array))
        inside = points[np.linalg.norm(points - self.diameters.middle, axis=1).argmin()]
        return replace(self.choice or LesionChoice(self.region, tuple(inside.tolist())), **decided)


@dataclass(frozen=True, eq=False)
class Measurements:
    """
    Attributes
    ----------
    volumes_ml
        Of the regions that the labels can tell. They include specks too small to be listed as lesions.
    tissues_ml
        Of "enhancing", "necrosis" and "edema", as far as the labels tell them; and of "non_enhancing" core, where
        the labels hold it apart from necrosis.
    user_segments_ml
        The name and the volume of each segment that the user added. They count in no other volume.
    proposed_segments
        The names of those among them that the program proposed, and nobody has changed.
    lesions_by_region
        Of the enhancing tumour and then of the whole tumour, as far as the labels tell them, or else of the core.
        Largest first.
    foci
        The separate parts of the outermost region: the largest, and any other of 0.1 mL, or 0.5 mL of edema alone.
    core_diameters
        Of the core's largest part, with its necrosis: the size of the mass, where RANO's lines span only a nodule.
    location
        Of all the tumour. None if there is none, or if it cannot be told, which `notes` then says.
    """

    volumes_ml: Mapping[Region, float]
    tissues_ml: Mapping[str, float]
    user_segments_ml: tuple[tuple[str, float], ...]
    proposed_segments: tuple[str, ...]
    lesions_by_region: Mapping[Region, tuple[Lesion, ...]]
    foci: int
    core_diameters: Diameters | None
    location: Location | None
    notes: tuple[Notice, ...]

    @property
    def side(self) -> Side | None:
        return self.location.side if self.location else None

    @property
    def lesion_region(self) -> Region:
        """What `lesions` are parts of: the enhancing tumour, if the labels can tell that."""
        return next(iter(self.lesions_by_region))

    @property
    def all_lesions(self) -> list[Lesion]:
        """Of every region, one region after the other."""
        return [lesion for lesions in self.lesions_by_region.values() for lesion in lesions]

    @property
    def lesions(self) -> tuple[Lesion, ...]:
        return self.lesions_by_region[self.lesion_region]

    @property
    def whole_diameters(self) -> Diameters | None:
        """Those of the whole tumour's part that ranks first."""
        parts = (lesion.diameters for lesion in self.lesions_by_region.get(Region.WHOLE, ()))
        return max(parts, key=lambda diameters: diameters.rank, default=None)

    @property
    def choices(self) -> tuple[LesionChoice, ...]:
        """The user's choices that are in force."""
        return tuple(each.choice for lesions in self.lesions_by_region.values() for each in lesions if each.choice)

    def targets(self, region: Region) -> tuple[Lesion, ...]:
        """Those that the user chose, and up to three in all, the measurable lesions with the largest products."""
        targets = (lesion for lesion in self.lesions_by_region[region] if lesion.target)
        return tuple(sorted(targets, key=lambda lesion: -lesion.diameters.product_mm2))

    def sum_of_products_mm2(self, region: Region) -> float:
        return sum((lesion.diameters.product_mm2 for lesion in self.targets(region)), 0.0)


def measure(
    tissues: Volume,
    regions: tuple[Region, ...] = ALL_REGIONS,
    scan: Volume | None = None,
    *,
    choices: Sequence[LesionChoice] = (),
    user_segments: Sequence[UserSegment] = (),
) -> Measurements:
    """
    Measure a volume of `Tissue` values.

    Parameters
    ----------
    regions
        Those that the labels can tell. No others are reported.
    scan
        Any scan of the same visit in the same space, on any grid. It is needed only for the side and the location.
    choices
        The user's lines and targets. Each goes to the lesion within 5 mm of its point; a later one wins.
    user_segments
        On the grid of `tissues`.
    """
    box = boxes.around(tissues.array)
    tumour = cropped(tissues, box or boxes.whole((1, 1, 1)))
    masks = {region: replace(tumour, array=region.mask(tumour.array)) for region in regions}
    transform = find_template_transform(scan) if box and scan else None
    notes = [Notice(Code.NO_BRAIN if scan else Code.NO_SCAN)] if box and transform is None else []
    lesions = {}
    for region in [each for each in _LESION_REGIONS if each in regions] or regions:
        parts = _parts(masks[region])
        chosen = _choices_by_part(parts, [choice for choice in choices if choice.region is region], notes)
        lesions[region] = _with_targets(
            [
                _lesion(region, index + 1, part, choice=chosen.get(index), transform=transform)
                for index, part in enumerate(parts)
            ]
        )
    *_, outermost = (), *lesions.values()
    cores = _parts(masks[Region.CORE]) if Region.CORE in regions else []
    foci = [lesion for lesion in outermost if _is_focus(lesion, cores)]
    return Measurements(
        {region: _millilitres(mask.array, mask) for region, mask in masks.items()},
        {name: _millilitres(tumour.array == tissue, tumour) for name, tissue in _told(tumour, regions).items()},
        tuple((segment.name, _millilitres(segment.voxels, tissues)) for segment in user_segments),
        tuple(segment.name for segment in user_segments if segment.is_proposed),
        lesions,
        len(foci),
        find_diameters(cores[0]) if cores else None,
        None if transform is None else _overall(locate(replace(tumour, array=tumour.array != 0), transform), foci),
        tuple(dict.fromkeys(notes)),
    )


def summary_row(found: Measurements) -> dict[str, Any]:
    """A case's `SUMMARY_COLUMNS`. What the labels cannot tell is left out, never given as 0."""
    volumes = [*found.volumes_ml.items(), *found.tissues_ml.items()]
    row: dict[str, Any] = {f"{name}_ml": round(volume, 3) for name, volume in volumes}
    row |= {"side": found.side, "foci": found.foci}
    if location := found.location:
        row["location"], row["deep_structures"] = location.description, ", ".join(location.structures)
        row["precentral_mm"], row["crosses_midline"] = location.precentral_mm, location.crosses_midline
    if diameters := found.whole_diameters:
        row["whole_longest_mm"], row["whole_perpendicular_mm"] = (round(mm, 1) for mm in diameters.lengths_mm)
    if found.lesion_region is Region.ENHANCING:
        row["enhancing_lesions"] = len(found.lesions)
        row["enhancing_sum_of_products_mm2"] = round(found.sum_of_products_mm2(Region.ENHANCING), 1)
    return {column: row[column] for column in SUMMARY_COLUMNS if column in row}


def _told(tumour: Volume, regions: tuple[Region, ...]) -> dict[str, int]:
    """A tissue is the difference between two regions, so the labels must tell both."""
    tissues = [Tissue.ENHANCING] if Region.ENHANCING in regions else []
    if Region.CORE in regions and tissues:
        tissues.append(Tissue.NECROSIS)
        tissues += [Tissue.NON_ENHANCING] if (tumour.array == int(Tissue.NON_ENHANCING)).any() else []
    if Region.CORE in regions and Region.WHOLE in regions:
        tissues.append(Tissue.EDEMA)
    return {tissue.name.lower(): int(tissue) for tissue in tissues}


def _parts(region_mask: Volume) -> list[Volume]:
    """The masks of the lesions, largest first, each on its own box."""
    box = boxes.around(region_mask.array)
    if box is None:
        return []
    occupied = cropped(region_mask, box)
    numbers = replace(occupied, array=label_components(occupied.array)[0])
    indices = np.flatnonzero(occupied.array)
    owners = numbers.array.take(indices)
    counts = np.bincount(owners)
    parts = []
    for number in np.argsort(-counts, kind="stable").tolist():
        if round(counts[number] * occupied.voxel_mm3, 3) < SMALLEST_LESION_MM3:
            break
        voxels = np.unravel_index(indices[owners == number], occupied.array.shape)
        own = cropped(numbers, tuple(slice(at.min(), at.max() + 1) for at in voxels))
        parts.append(replace(own, array=own.array == number))
    return parts


def _choices_by_part(parts: list[Volume], choices: list[LesionChoice], notes: list[Notice]) -> dict[int, LesionChoice]:
    """Lines with an end far from their lesion are from before an edit there: they are dropped, with a note."""
    points = [points_of(part, np.argwhere(part.array)) for part in parts] if choices else []
    chosen = {}
    for choice in choices if parts else ():
        distances = [np.linalg.norm(each - choice.point, axis=1).min() for each in points]
        nearest = int(np.argmin(distances))
        if distances[nearest] > _CHOICE_REACH_MM:
            continue
        ends = [end for line in choice.lines or () for end in (line.start, line.end)]
        stale = any(np.linalg.norm(points[nearest] - end, axis=1).min() > 2 * _CHOICE_REACH_MM for end in ends)
        notes += [Notice(Code.LINES_DROPPED)] if stale else []
        chosen[nearest] = replace(choice, lines=None) if stale else choice
    return {index: choice for index, choice in chosen.items() if choice.lines or choice.target is not None}


def _lesion(
    region: Region, number: int, mask: Volume, *, choice: LesionChoice | None, transform: np.ndarray | None
) -> Lesion:
    """
    Measure one lesion.

    Parameters
    ----------
    region, number, mask
        Its region, its rank there by size, and its voxels on their own box.
    choice
        What the user decided about it. The user's lines take the place of the program's.
    transform
        The 4 x 4 matrix from the template's RAS to the scan's. Without it, the lesion gets no location.
    """
    if choice and choice.lines:
        diameters = users_diameters(choice.lines, mask)
    else:
        diameters = find_diameters(mask, solid=region is Region.ENHANCING)
    location = None if transform is None else locate(mask, transform)
    return Lesion(region, number, _millilitres(mask.array, mask), location, diameters, mask, choice)


def _with_targets(lesions: list[Lesion]) -> tuple[Lesion, ...]:
    targets = [lesion for lesion in lesions if lesion.choice and lesion.choice.target]
    others = [lesion for lesion in lesions if lesion.diameters.measurable and not lesion.target_by_user]
    targets += sorted(others, key=lambda lesion: -lesion.diameters.product_mm2)[: max(MOST_TARGETS - len(targets), 0)]
    return tuple(replace(lesion, target=lesion in targets) for lesion in lesions)


def _is_focus(lesion: Lesion, cores: Sequence[Volume]) -> bool:
    """Beside a tumour with a core, a small island of edema is no focus of its own."""
    is_edema = cores and not any(
        nearest_values(lesion.mask, points_of(core, np.array(np.unravel_index(core.array.argmax(), core.array.shape))))
        for core in cores
    )
    return lesion.number == 1 or lesion.volume_ml >= (_SMALLEST_EDEMA_FOCUS_ML if is_edema else SMALLEST_FOCUS_ML)


def _overall(location: Location, lesions: Sequence[Lesion]) -> Location:
    """The side and the lobes are those of all the voxels. The rest is of the foci: one on each side is no crossing."""
    foci = [lesion.location for lesion in lesions if lesion.location] or [location]
    return replace(
        location,
        structures=tuple(dict.fromkeys(name for focus in foci for name in focus.structures)),
        precentral_mm=min(focus.precentral_mm for focus in foci),
        crosses_midline=any(focus.crosses_midline for focus in foci),
    )


def _millilitres(mask: np.ndarray, grid: Volume) -> float:
    return int(np.count_nonzero(mask)) * grid.voxel_mm3 / 1000
