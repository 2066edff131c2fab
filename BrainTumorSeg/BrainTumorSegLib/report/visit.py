"""A segmentation with its scans, and the check that the two belong together."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Region
from ..core.places import standing_doubts
from ..core.segmentation import UserSegment
from ..core.sequences import MriSequence
from ..core.study import SHOWN_BY, Identity, ScansOnDemand, Study
from ..core.volume import Volume
from ..io.provenance import Provenance
from ..measure.edge_agreement import FOLLOWS_EDGES, edge_agreement
from ..measure.grids import cropped, middle_of, moved, nearest_values, on_same_grid
from ..measure.measurements import NO_SCAN, LesionChoice, Measurements, measure
from ..preprocess.foreground import are_aligned_brains
from ..preprocess.registration import register_pair
from .wording import ANONYMISED, NOT_THESE_SCANS, UNCONFIRMED_SCANS

_PLAINLY_VISIBLE_ML = 5  # a smaller region may be right and yet follow no edge of a noisy or thick-sliced scan


@dataclass(frozen=True, eq=False)
class Visit:
    """
    A segmentation as it stands.

    Attributes
    ----------
    tissues
        `Tissue` values in the space of the study's reference scan.
    regions
        Those that the labels can tell.
    provenance
        The record of the labels as they were made, by which an edit is told.
    reading
        How a label file's numbers were understood, if the labels come from one.
    user_segments, choices
        The segments that the user added, on the grid of `tissues`; and the user's lines and targets.
    labels_identity
        What DICOM labels say of their patient and date. It counts where the scans say nothing.

    Raises
    ------
    InputError
        If the labels lie on another grid than the scans, and were clearly not drawn on them.
    """

    tissues: Volume
    regions: tuple[Region, ...] = ALL_REGIONS
    study: Study | None = None
    provenance: Provenance | None = None
    reading: str | None = None
    user_segments: tuple[UserSegment, ...] = ()
    choices: tuple[LesionChoice, ...] = ()
    labels_identity: Identity | None = None
    _registered: dict[MriSequence, Volume | None] = field(default_factory=dict, init=False, repr=False)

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
    def identity(self) -> Identity:
        return (self.study.identity if self.study else None) or self.labels_identity or Identity()

    @cached_property
    def edited(self) -> bool | None:
        """None if there is no record to compare with."""
        return (self.provenance.was_edited(self.tissues) or self._is_proposal_edited) if self.provenance else None

    @property
    def method(self) -> str | None:
        """The method that made the labels in the first place, if one did, with its form."""
        return self.provenance.method_title if self.provenance and self.provenance.is_of_a_method else None

    @property
    def method_notes(self) -> list[str]:
        """What the method noted, less what an edit has settled: a place now outlined, or that it found no tumour."""
        made = self.provenance
        if not (made and self.edited):
            return list(map(str, made.notes)) if made else []
        from ..methods.cavity import PROPOSED
        from ..pipeline import NO_TUMOUR

        settled = [NO_TUMOUR, *(place.description for place in made.places if place.is_outlined_in(self.tissues))]
        settled += [PROPOSED] if self._is_proposal_edited else []
        return [note for note in map(str, made.notes) if not any(words in note for words in settled)]

    @property
    def doubts(self) -> tuple[str, ...]:
        """The method's warnings that still apply."""
        return standing_doubts(map(str, self.provenance.doubts), self.tissues) if self.provenance else ()

    @cached_property
    def masks(self) -> dict[Region, Volume]:
        """Of the regions that are not empty, on a box around the tumour."""
        tumour = cropped(self.tissues, boxes.occupied(self.tissues.array, 1))
        masks = {region: replace(tumour, array=region.mask(tumour.array)) for region in self.regions}
        return {region: mask for region, mask in masks.items() if mask.array.any()}

    @cached_property
    def mismatch(self) -> str | None:
        """Why the scans cannot be trusted to be those of the labels. The side and the location are then not told."""
        if not (self.scan and self.masks):
            return None
        if on_same_grid(self.tissues, self.scan):
            return NOT_THESE_SCANS if self._should_show and not self._follows_edges else None
        return None if self._follows_edges else UNCONFIRMED_SCANS

    @cached_property
    def measurements(self) -> Measurements:
        scan = None if self.mismatch else self.scan
        found = measure(self.tissues, self.regions, scan, choices=self.choices, user_segments=self.user_segments)
        return replace(found, notes=tuple(self.mismatch or note if note == NO_SCAN else note for note in found.notes))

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

    def anonymised(self) -> "Visit":
        """Without the patient, the dates, and the names of files and series, which often hold them too."""
        study, made = self.study, self.provenance
        names = [self.tissues.name, *(study.names.values() if study else ()), *(made.inputs.values() if made else ())]
        pattern = "|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in sorted(names, key=len, reverse=True) if name)

        def scrubbed(text: str) -> str:
            return re.sub(pattern, ANONYMISED, text) if pattern else text

        if study:
            nameless = ScansOnDemand(dict.fromkeys(study.scans, ANONYMISED), study.scans.__getitem__)
            study = replace(study, scans=nameless, identity=None)
        if made:
            notes, doubts = ([scrubbed(text) for text in texts] for texts in (made.notes, made.doubts))
            inputs = dict.fromkeys(made.inputs, ANONYMISED)
            made = replace(made, inputs=inputs, preparation=[ANONYMISED], notes=notes, doubts=doubts)
        return replace(
            self,
            tissues=replace(self.tissues, name=ANONYMISED),
            study=study,
            provenance=made,
            labels_identity=None,
            reading=scrubbed(self.reading) if self.reading else None,
        )

    @property
    def _is_proposal_edited(self) -> bool:
        """Whether a proposed cavity has been changed or erased."""
        was_proposed = self.provenance is not None and self.provenance.had_proposed_cavity
        return was_proposed and not any(own.is_proposed for own in self.user_segments)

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
