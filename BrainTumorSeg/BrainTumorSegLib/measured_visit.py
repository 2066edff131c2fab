"""A segmentation with its scans, and the check that the two belong together."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .core import boxes
from .core.errors import InputError
from .core.labels import Region
from .core.notices import Code, Notice, without
from .core.provenance import ANONYMISED
from .core.segmentation import Segmentation
from .core.sequences import MriSequence
from .core.study import SHOWN_BY, Identity, ScansOnDemand, Study
from .core.volume import Volume
from .io.cases import CaseFiles, open_study
from .measure.edge_agreement import FOLLOWS_EDGES, edge_agreement
from .measure.grids import cropped, in_space_of, middle_of, moved, nearest_values, on_same_grid
from .measure.measurements import LesionChoice, Measurements, measure
from .preprocess.foreground import are_aligned_brains
from .preprocess.registration import register_pair
from .visit import Visit

_PLAINLY_VISIBLE_ML = 5  # a smaller region may be right and yet follow no edge of a noisy or thick-sliced scan


@dataclass(frozen=True, eq=False)
class MeasuredVisit:
    """
    What follows from a `Visit`'s outline and scans. Each part is worked out when it is first asked for.

    Attributes
    ----------
    segmentation
        In the space of the study's reference scan.
    choices
        The user's lines and targets.

    Raises
    ------
    InputError
        If the labels lie on another grid than the scans, and were clearly not drawn on them.
    """

    segmentation: Segmentation
    study: Study | None = None
    choices: tuple[LesionChoice, ...] = ()
    _registered: dict[MriSequence, Volume | None] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, visit: Visit) -> "MeasuredVisit":
        segmentation = visit.segmentation()
        if segmentation is None:
            raise InputError(f"The visit {visit.name} has no outline.")
        study = open_study(visit.scans) if isinstance(visit.scans, CaseFiles) else visit.scans
        if study and visit.date:
            study = replace(study, identity=visit.identity())
        return cls(segmentation, study and in_space_of(segmentation.tissues, study), visit.choices)

    def __post_init__(self) -> None:
        scan, name = self.scan, self.tissues.name
        if not scan or on_same_grid(self.tissues, scan) or not (box := boxes.around(self.tissues.array)):
            return
        everywhere = Volume(np.broadcast_to(True, scan.array.shape), scan.ijk_to_ras)
        if not nearest_values(everywhere, middle_of(self.tissues, box)):
            raise InputError(f"The tumour in {name} lies outside {scan.name}: they do not match.")
        shifted = sorted(scan.array.shape) == sorted(self.tissues.array.shape)
        if not self._follows_edges and (shifted or self._should_show):
            raise InputError(
                f"{name} was not drawn on {scan.name}: their grids differ, and the outline follows no edge in the "
                "scans. They are of another person or visit, or a header's position is wrong."
            )

    @property
    def scan(self) -> Volume | None:
        return self.study.reference if self.study else None

    @property
    def tissues(self) -> Volume:
        return self.segmentation.tissues

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.segmentation.regions

    @property
    def identity(self) -> Identity:
        """What the scans say of the patient and the date, or else what DICOM labels do."""
        reading = self.segmentation.provenance.reading
        return (self.study and self.study.identity) or (reading and reading.identity) or Identity()

    @property
    def method(self) -> str | None:
        """The method that made the labels in the first place, if one did, with its form."""
        provenance = self.segmentation.provenance
        return provenance.method_title if provenance.is_of_a_method else None

    @cached_property
    def masks(self) -> dict[Region, Volume]:
        """Of the regions that are not empty, on a box around the tumour."""
        tumour = cropped(self.tissues, boxes.occupied(self.tissues.array, 1))
        masks = {region: replace(tumour, array=region.mask(tumour.array)) for region in self.regions}
        return {region: mask for region, mask in masks.items() if mask.array.any()}

    @cached_property
    def mismatch(self) -> Notice | None:
        """Why the scans cannot be trusted to be those of the labels. The side and the location are then not told."""
        if not (self.scan and self.masks):
            return None
        if on_same_grid(self.tissues, self.scan):
            return Notice(Code.NOT_THESE_SCANS) if self._should_show and not self._follows_edges else None
        return None if self._follows_edges else Notice(Code.UNCONFIRMED_SCANS)

    @cached_property
    def measurements(self) -> Measurements:
        scan = None if self.mismatch else self.scan
        segments = self.segmentation.user_segments
        found = measure(self.tissues, self.regions, scan, choices=self.choices, user_segments=segments)
        if self.mismatch is None:
            return found
        return replace(found, notes=(self.mismatch, *without(found.notes, Code.NO_SCAN)))

    def scan_showing(self, region: Region) -> tuple[MriSequence, Volume] | None:
        """The scan that shows a region best, in the labels' space; failing that the reference."""
        if self.study is None:
            return None
        for sequence in SHOWN_BY[region]:
            if scan := self.registered(sequence):
                return sequence, scan
        return self.study.reference_sequence, self.study.reference

    def registered(self, sequence: MriSequence) -> Volume | None:
        """A scan in the labels' space, since the head may move between scans. None if missing or of another head."""
        if self.study is None or sequence not in self.study.scans:
            return None
        if sequence not in self._registered:
            scan, reference = self.study.scans[sequence], self.study.reference
            if scan is reference or are_aligned_brains(reference, scan):
                self._registered[sequence] = scan
            else:
                found = register_pair(scan, reference)
                self._registered[sequence] = moved(scan, found.transform) if found and found.same_head else None
        return self._registered[sequence]

    def anonymised(self) -> "MeasuredVisit":
        """Leave out the patient, the dates, and the names of files, series and segments."""
        study = self.study
        if study:
            nameless = ScansOnDemand(dict.fromkeys(study.scans, ANONYMISED), study.scans.__getitem__)
            study = replace(study, scans=nameless, identity=None)
        return replace(self, segmentation=self.segmentation.anonymised(), study=study)

    @cached_property
    def _should_show(self) -> bool:
        """Whether a region is large, and its best sequence is given. On T2, right outlines can follow no edge."""
        return any(
            np.count_nonzero(mask.array) * mask.voxel_mm3 >= 1000 * _PLAINLY_VISIBLE_ML
            for region, mask in self.masks.items()
            if region is not Region.CORE and self.study and SHOWN_BY[region][0] in self.study.scans
        )

    @cached_property
    def _follows_edges(self) -> bool:
        """In any scan as its header places it, or failing that as registered to the reference."""
        assert self.study is not None
        scans = self.study.scans
        sequences = [each for each in (MriSequence.FLAIR, *self.study.preference) if each in scans]
        return any(
            edge_agreement(mask, scan) >= FOLLOWS_EDGES
            for placed in (scans.get, self.registered)
            for scan in filter(None, map(placed, dict.fromkeys(sequences)))
            for mask in self.masks.values()
        )


def measure_tumour(segmentation: Segmentation, scans: Study | CaseFiles | None = None) -> Measurements:
    """Give the volumes and each lesion's diameters, as a report does. The scans add the side and the location."""
    return MeasuredVisit.of(Visit("", scans, outline=segmentation)).measurements
