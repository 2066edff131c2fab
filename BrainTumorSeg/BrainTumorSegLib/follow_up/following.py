"""Following a patient: each visit is read, segmented and registered once, and only one is in memory whole."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import Region
from ..core.notices import Code, has_code
from ..core.progress import Progress, silent
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence, in_words
from ..core.study import Study
from ..core.version import VERSION
from ..core.volume import Volume
from ..measure.grids import cropped, in_space_of, moved, on_same_grid
from ..measure.location import find_template_transform
from ..measure.measurements import measure
from ..methods.cavity import with_cavity
from ..methods.model_file import Model
from ..pipeline import load_model, prepare_for, prepared_study, segment
from ..report.comparison import Alignment, align, comparable_regions, shared_sequences, to_labels
from ..report.measured_visit import MeasuredVisit
from ..visit import Visit
from .course import FollowedVisit, FollowUp, Origin
from .inputs import CheckedVisit, given_visits, in_order, visit_called
from .packing import PackedLabels, PackedVolume
from .steadying import Evidence, steadied

_SHOWN = (-4, 12)  # the range of a prepared scan that is kept for the pictures


class WorkStore:
    """
    Where a batch keeps the costly steps for its next run. This one keeps nothing.

    A step is known by its name and by the names of the visits that decide it.
    """

    def labels(self, step: str, visits: Sequence[str], make: Callable[[], Segmentation]) -> Segmentation:
        return make()

    def alignment(self, step: str, visits: Sequence[str], make: Callable[[], Alignment]) -> Alignment:
        return make()


def follow_patient(
    visits: Sequence[Visit | str | Path] | str | Path,
    *,
    baseline: str | None = None,
    same_patient: bool = False,
    method: str | None = None,
    model: str | Path | Model | None = None,
    as_published: bool | None = None,
    trust_sequences: bool = False,
    pictures: bool = True,
    store: WorkStore | None = None,
    progress: Progress = silent,
) -> FollowUp:
    """
    Segment the visits that have no reviewed outline, from the sequences that all share, and compare their sizes.

    Parameters
    ----------
    visits
        `Visit`s, or one folder or several as for `find_visits`. They are ordered by date if all have one, and
        else as given.
    baseline
        A visit's name or date (YYYY-MM-DD). By default the first visit after the last operation, or else the first.
    same_patient
        Follow the visits even if their DICOM headers or their scans say that they are of two people.
    method, model, as_published, trust_sequences, progress
        As for `segment`.
    pictures
        Whether to keep what a page needs beyond the numbers: slices of the scans, and the lesions' locations.

    Raises
    ------
    InputError
        If the visits are of two patients, or share no sequence that shows a region, or one cannot be segmented.
    """
    given, marked_baseline = given_visits(visits)
    baseline = baseline or marked_baseline
    checked, is_one_patient = in_order(given, same_patient=same_patient)
    chosen = None
    if baseline is not None:
        chosen = visit_called(str(baseline), [(visit.given.name, visit.identity.date) for visit in checked])
    sequences = shared_sequences([visit.given.sequences for visit in checked])
    model = load_model(method, model, as_published=as_published)
    regions = _regions_to_compare(checked, sequences, model)
    settings = _Settings(sequences, regions, model, trust_sequences, store or WorkStore())
    follower = _Follower(checked, settings, is_one_patient, pictures)
    for index in range(len(checked)):
        progress(f"Visit {index + 1} of {len(checked)}", index / len(checked))
        follower.follow(index)
    progress("Comparing the visits", 1)
    followed = follower.finished()
    return followed if chosen is None else followed.with_baseline(chosen)


def _regions_to_compare(
    visits: Sequence[CheckedVisit], sequences: Sequence[MriSequence], model: Model
) -> tuple[Region, ...]:
    any_automatic = not all(visit.is_reviewed for visit in visits)
    regions = set(comparable_regions([visit.given.sequences for visit in visits], any_automatic=any_automatic))
    if any_automatic:
        regions &= set(model.regions_from(sequences))
    causes = [f"{visit.given.name} has {in_words(visit.given.sequences)}" for visit in visits]
    for visit in visits:
        if visit.is_reviewed and visit.outline and not regions <= set(told := visit.outline.record.regions):
            regions &= set(told)
            names = " and ".join(region.display_name for region in told)
            causes.append(f"the outline of {visit.given.name} tells only the {names} (see --region)")
    if not regions:
        raise InputError(f"The visits have no region to compare: {'; '.join(causes)}.")
    return tuple(region for region in Region if region in regions)


@dataclass(frozen=True, eq=False)
class _Settings:
    sequences: tuple[MriSequence, ...]
    regions: tuple[Region, ...]
    model: Model
    trust_sequences: bool
    store: WorkStore


class _OpenVisit:
    """A visit whose shared scans are in memory. `to_labels` takes their RAS to that of its outline."""

    def __init__(self, visit: CheckedVisit, settings: _Settings) -> None:
        self.visit, self._settings = visit, settings
        study = visit.given.study()
        self.study = study.only(settings.sequences)
        self.outline = visit.outline.unpacked() if visit.outline else None
        self.to_labels, self.mismatch = np.eye(4), None
        if self.outline and visit.is_reviewed:
            drawn = MeasuredVisit(self.outline, in_space_of(self.outline.tissues, study))
            self.to_labels, self.mismatch = to_labels(drawn, self.study.reference_sequence), drawn.mismatch
        self._prepared: Study | None = None

    @cached_property
    def automatic(self) -> Segmentation:
        """The model's own result: the one that was given, if segmenting again would give the same."""
        settings, given = self._settings, self.outline
        if given and not self.visit.is_reviewed and self._is_made_alike(given):
            return given
        step = f"segmented from {in_words(settings.sequences)}"
        result = settings.store.labels(step, [self.visit.given.name], self._segmented)
        self._prepared = self._prepared or result.prepared
        return result

    @property
    def prepared(self) -> Study:
        if self._prepared is None:
            trusted = self._settings.trust_sequences or self.visit.is_reviewed
            self._prepared = prepared_study(prepare_for(self._settings.model, self.study, trust_sequences=trusted))
        return self._prepared

    def evidence(self) -> Evidence:
        return Evidence(self.automatic, self.prepared, self.study)

    def release_scans(self, *, is_guide: bool) -> None:
        """Keep only what later visits need: the reference's voxels, the other grids, and a guide's evidence."""
        if is_guide and not self.mismatch:
            self.evidence()
        scans = self.study.scans.items()
        grids = {sequence: Volume.zeros(scan.array.shape, scan.ijk_to_ras, scan.name) for sequence, scan in scans}
        self.study = replace(self.study, scans=grids | {self.study.reference_sequence: self.study.reference})

    def _segmented(self) -> Segmentation:
        return segment(
            self.study, model=self._settings.model, prepared=True, trust_sequences=self._settings.trust_sequences
        )

    def _is_made_alike(self, given: Segmentation) -> bool:
        model, made = self._settings.model, given.provenance
        return (
            (made.method, made.as_published, made.program) == (model.method, model.as_published, VERSION)
            and set(made.inputs) == set(self.study.scans)
            and json.dumps(dict(made.model)) == json.dumps(model.training)
            and not has_code(made.notes, Code.STEADIED)
            and (self.visit.given.post_operative or not given.cavity)
            and on_same_grid(given.tissues, self.study.reference)
        )


class _Follower:
    """
    A visit is registered to the visit that steadies it, or else to the one that was followed last.

    Until `finished`, transforms lead to the space of the visit that was followed first.
    """

    def __init__(self, visits: list[CheckedVisit], settings: _Settings, is_one_patient: bool, pictures: bool) -> None:
        self._visits, self._settings, self._is_one_patient, self._pictures = visits, settings, is_one_patient, pictures
        self._done: dict[int, FollowedVisit] = {}
        self._target: tuple[int, _OpenVisit] | None = None
        self._template: np.ndarray | None = None

    def follow(self, index: int) -> None:
        if index in self._done:
            return
        if (guide := self._guide_of(index)) is not None:
            self.follow(guide)
        try:
            self._follow(index, guide)
        except InputError as error:
            raise type(error)(f"{self._visits[index].given.name}: {error}") from error

    def finished(self) -> FollowUp:
        to_first = np.linalg.inv(self._done[0].to_first)
        visits = [replace(visit, to_first=to_first @ visit.to_first) for _, visit in sorted(self._done.items())]
        return FollowUp(
            tuple(visits),
            max((index for index, visit in enumerate(visits) if visit.follows_surgery), default=0),
            self._settings.sequences,
            self._settings.regions,
            tuple(frozenset(visit.given.sequences) for visit in self._visits),
            self._visits[-1].identity,
            None if self._template is None else to_first @ self._template,
        )

    def _follow(self, index: int, guide: int | None) -> None:
        visit, settings = self._visits[index], self._settings
        opened = _OpenVisit(visit, settings)
        alignment, to_root = self._register(opened)
        if guide is not None and self._target and self._target[1].mismatch:
            guide = None
        if opened.outline and visit.is_reviewed:
            result = opened.outline
        else:
            result = self._outlined(index, opened, guide, alignment=alignment, to_root=to_root)
        if self._pictures and not self._done:
            self._template = find_template_transform(opened.study.reference)
        is_as_given = result is opened.outline
        choices = visit.given.choices if opened.outline else ()
        dates = [each.identity.date for each in self._visits if each.identity.date]
        origin = Origin.STEADIED if has_code(result.provenance.notes, Code.STEADIED) else Origin.AUTOMATIC
        untold = [region.display_name for region in Region if region not in settings.regions]
        relevant = [doubt for doubt in result.doubts if doubt.values.get("region") not in untold]
        doubts = [opened.mismatch] if visit.is_reviewed else relevant
        self._done[index] = FollowedVisit(
            visit.given.name,
            visit.identity.date,
            (dates[index] - dates[0]).days if len(dates) == len(self._visits) else None,
            visit.source,
            Origin.REVIEWED if visit.is_reviewed else origin,
            guide if origin is Origin.STEADIED else None,
            is_as_given,
            self._follows_surgery(index),
            PackedLabels.of(result),
            measure(result.tissues, settings.regions, choices=choices, user_segments=result.user_segments),
            to_root @ np.linalg.inv(opened.to_labels),
            alignment.sure,
            tuple(filter(None, [*doubts, None if alignment.sure else alignment.note])),
            visit.reading if is_as_given else "",
            self._scans_to_show(opened) if self._pictures else {},
            "" if visit.is_reviewed else opened.study.digest(opened.study.reference_sequence),
        )
        following = next((later for later in range(len(self._visits)) if later not in self._done), None)
        next_guide = None if following is None else self._guide_of(following)
        if not (self._target and next_guide == self._target[0]):
            opened.release_scans(is_guide=next_guide == index)
            self._target = index, opened

    def _register(self, opened: _OpenVisit) -> tuple[Alignment, np.ndarray]:
        """The alignment of the visit's scans to the target's, and their transform to the common space."""
        if self._target is None:
            return Alignment(np.eye(4), True, ""), np.eye(4)
        index, target = self._target
        alignment = self._settings.store.alignment(
            f"registered by {opened.study.reference_sequence}",
            [opened.visit.given.name, target.visit.given.name],
            lambda: align(opened.study.reference, target.study.reference, same_patient=self._is_one_patient),
        )
        return alignment, self._done[index].to_first @ target.to_labels @ alignment.transform

    def _outlined(
        self, index: int, opened: _OpenVisit, guide: int | None, *, alignment: Alignment, to_root: np.ndarray
    ) -> Segmentation:
        """The model's result, steadied if there is a guide, and with a cavity after surgery."""
        guide = guide if alignment.sure else None
        is_post_operative = self._is_post_operative(index)

        def make() -> Segmentation:
            result = opened.automatic
            if guide is not None and self._target:
                target, to_present = self._target[1], np.linalg.inv(alignment.transform)
                outline = moved(self._done[guide].labels.tissues.unpacked(), np.linalg.inv(target.to_labels))
                result = steadied(
                    opened.evidence(), target.evidence(), outline, to_present, regions=self._settings.regions
                )
            if is_post_operative and not result.cavity:
                earlier = self._place_of_cavity(index)
                placed = None if earlier is None else moved(earlier, np.linalg.inv(to_root))
                result = with_cavity(replace(result, prepared=opened.prepared), opened.study, placed)
            return result

        if guide is None and not is_post_operative:
            return opened.automatic
        deciding = [visit.given.name for visit in self._visits[: max(index, guide or 0) + 1]]
        step = f"followed from {in_words(self._settings.sequences)} on {' '.join(self._settings.regions)}, by {guide}"
        return self._settings.store.labels(step, [opened.visit.given.name, *deciding], make)

    def _place_of_cavity(self, index: int) -> Volume | None:
        """In the common space: the tumour's core before an operation, and the last cavity that a visit showed."""
        for earlier in reversed(range(index)):
            visit = self._done[earlier]
            record = visit.labels.record
            if not (record.cavity or self._follows_surgery(earlier + 1)):
                continue
            tissues = visit.labels.tissues.unpacked()
            if not self._follows_surgery(earlier + 1) and record.cavity:
                return moved(replace(cropped(tissues, record.cavity.box), array=record.cavity.voxels), visit.to_first)
            core = Region.CORE.mask(tissues.array)
            removed = core if core.any() else tissues.array != 0
            if record.cavity:
                removed |= record.cavity.mask(removed.shape)
            return moved(replace(tissues, array=removed), visit.to_first) if removed.any() else None
        return None

    def _scans_to_show(self, opened: _OpenVisit) -> dict[MriSequence, PackedVolume]:
        prepared, (low, high) = opened.prepared, _SHOWN
        assert prepared.brain_mask is not None
        shown = {}
        for sequence in set(filter(None, map(prepared.best_for, self._settings.regions))) or {
            prepared.reference_sequence
        }:
            scan = prepared.scans[sequence]
            grey = ((scan.array - low) * (255 / (high - low))).clip(0, 255) * prepared.brain_mask.array
            shown[sequence] = PackedVolume.of(moved(replace(scan, array=grey), opened.to_labels))
        return shown

    def _follows_surgery(self, index: int) -> bool:
        """As declared, or by a cavity that the reviewed outline before did not have."""
        visit, before = self._visits[index], self._visits[index - 1] if index else None
        if before and before.given.post_operative:
            return False
        is_first_cavity = (
            before and before.is_reviewed and visit.shows_cavity and not self._is_post_operative(index - 1)
        )
        return bool(visit.given.post_operative or is_first_cavity)

    def _is_post_operative(self, index: int) -> bool:
        return any(visit.given.post_operative or visit.shows_cavity for visit in self._visits[: index + 1])

    def _guide_of(self, index: int) -> int | None:
        """
        Of the visits with no operation between them and this one: the last reviewed one before it, or else the first
        after it, or else the earliest. A chain from each visit to the next would let errors add up.
        """
        if self._visits[index].is_reviewed:
            return None
        others = (*reversed(range(index)), *range(index + 1, len(self._visits)))
        alike = [other for other in others if not self._is_surgery_between(*sorted((index, other)))]
        earliest = min((other for other in alike if other < index), default=None)
        return next((other for other in alike if self._visits[other].is_reviewed), earliest)

    def _is_surgery_between(self, first: int, last: int) -> bool:
        differ = self._is_post_operative(first) != self._is_post_operative(last)
        return differ or any(map(self._follows_surgery, range(first + 1, last + 1)))
