"""Following a patient: each visit is read, registered and outlined once, from its own scans."""

import datetime
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.criteria import Criteria
from ..core.errors import InputError
from ..core.labels import Region
from ..core.notices import Code, has_code
from ..core.progress import Progress, silent
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence, in_words
from ..core.study import Study
from ..core.version import VERSION
from ..measure.grids import in_space_of, on_same_grid
from ..measure.measurements import measure as measure_sizes
from ..measured_visit import MeasuredVisit
from ..methods.cavity import with_cavity
from ..methods.model_file import Model
from ..pipeline import load_model, prepare_for, prepared_study, segment
from ..visit import Visit
from .builder import FollowUpBuilder, WorkStore
from .course import PARTS_THAT_COUNT, FollowUp, Request
from .course_rules import default_baseline
from .edits import with_edits
from .inputs import CheckedVisit, given_visits, in_order, visit_called
from .likeness import complete_visits, regions_to_compare, shared_sequences, shown_by


def follow_patient(
    visits: Sequence[Visit | str | Path] | str | Path,
    *,
    disease: str | None = None,
    measure: str | None = None,
    radiotherapy_end: datetime.date | str | None = None,
    baseline: str | None = None,
    folder: str | Path | None = None,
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
    Segment the visits that have no reviewed outline, from the sequences that they share, and give each its response.

    Parameters
    ----------
    visits
        `Visit`s, or one folder or several as for `find_visits`. They are ordered by date if all have one, and
        else as given.
    disease
        Which part of the tumour counts: "enhancing", "non-enhancing", or by default "mixed".
    measure
        Which size decides: the targets' "volume", by default, or their sum of "products".
    radiotherapy_end
        Its last day. It sets the baseline, and makes progression within 12 weeks preliminary.
    baseline
        A visit's name or date (YYYY-MM-DD). By default the first after radiotherapy, else the first after the last
        operation, else the first of all.
    folder
        Where `save_follow_up` wrote an earlier run. The outlines that were edited there count as reviewed.
    same_patient
        Follow the visits even if their DICOM headers or their scans say that they are of two people.
    method, model, as_published, trust_sequences, progress
        As for `segment`.
    pictures
        Whether to keep what a page needs beyond the numbers: the scans, their subtraction, and the lesions' locations.

    Raises
    ------
    InputError
        If the visits are of two patients, or share no sequence that shows a region, or one cannot be segmented.
    """
    given, listed = given_visits(visits)
    criteria = Criteria.of(disease or listed.disease, measure, radiotherapy_end or listed.radiotherapy_end)
    if without_scans := [visit.name for visit in given if not visit.sequences]:
        raise InputError(f"A follow-up needs the scans of every visit, and there are none of {without_scans[0]}.")
    if folder is not None:
        given = with_edits(given, Path(folder), warnings.warn)
    checked, is_one_patient = in_order(given, same_patient=same_patient)
    builder = FollowUpBuilder(checked, criteria, is_one_patient=is_one_patient, store=store or WorkStore())

    chosen = None
    if name := baseline or listed.baseline:
        chosen = visit_called(str(name), [(visit.given.name, visit.identity.date) for visit in checked])
    default = default_baseline(builder.days, builder.follows_surgery, builder.radiotherapy_end_day)
    complete = complete_visits(checked, default if chosen is None else chosen, PARTS_THAT_COUNT[criteria.disease])
    sequences = shared_sequences([visit.given.sequences for visit in complete])
    loaded = load_model(method, model, as_published=as_published)
    regions = regions_to_compare(complete, loaded)

    outliner = _Outliner(builder, checked, loaded, trust_sequences, pictures, store or WorkStore())
    for index, visit in enumerate(checked):
        progress(f"Visit {index + 1} of {len(checked)}", index / len(checked))
        shared = visit.given.sequences.intersection(sequences)
        shown = visit.available_regions.intersection(shown_by(shared))
        own_regions = [region for region in regions if visit in complete or region in shown]
        try:
            outliner.add(index, shared or visit.given.sequences, own_regions)
        except InputError as error:
            raise type(error)(f"{visit.given.name}: {error}") from error
    progress("Comparing the visits", 1)

    options = {"same_patient": same_patient, "trust_sequences": trust_sequences, "pictures": pictures, "model": loaded}
    return replace(builder.finish(sequences, regions, chosen), request=Request(given, options))


def followed_again(followed: FollowUp, visits: Sequence[Visit]) -> FollowUp:
    """Follow the visits of its request again, some now with another outline. The automatic ones are used again."""
    assert followed.request is not None
    visits = list(visits)
    for visit in followed.visits:
        if visits[visit.source].outline is None:
            visits[visit.source] = replace(visits[visit.source], outline=visit.result, reviewed=False)
    baseline = None if followed.chosen_baseline is None else followed.visits[followed.chosen_baseline].name
    return follow_patient(visits, baseline=baseline, **vars(followed.criteria), **followed.request.options)


@dataclass(frozen=True, eq=False)
class _Outliner:
    """Gives each visit its outline, and hands it to the builder. The attributes are as for `follow_patient`."""

    builder: FollowUpBuilder
    visits: Sequence[CheckedVisit]
    model: Model
    trust_sequences: bool
    pictures: bool
    store: WorkStore

    def add(self, index: int, sequences: set[MriSequence], regions: Sequence[Region]) -> None:
        """
        Follow one visit.

        Parameters
        ----------
        index
            Its position, which must be the next.
        sequences, regions
            Those to segment it from, and those to measure.
        """
        visit = self.visits[index]
        given = visit.outline.unpacked() if visit.outline else None
        if given and visit.is_reviewed:
            outlined = MeasuredVisit(given, in_space_of(given.tissues, visit.given.study()))
            assert outlined.study is not None
            study = outlined.study.only({*sequences, outlined.study.reference_sequence})
            self.builder.register(study)
        else:
            study = visit.given.study().only(sequences)
            self.builder.register(study)
            outlined = MeasuredVisit(self._automatic(index, study, given), study)

        result = outlined.segmentation
        prepared = result.prepared
        if self.pictures and prepared is None:
            prepared = self._prepared(study, is_trusted=visit.is_reviewed)
        choices = visit.given.choices if given else ()
        measured = tuple(region for region in regions if region in result.regions)
        sizes = measure_sizes(result.tissues, measured, choices=choices, user_segments=result.user_segments)
        self.builder.add(outlined, sizes, is_as_given=result is given, prepared=prepared if self.pictures else None)

    def _automatic(self, index: int, study: Study, given: Segmentation | None) -> Segmentation:
        """Give the model's result, with a cavity after surgery. A given one stands if it was made alike."""
        so_far = self.visits[: index + 1]
        is_post_operative = any(visit.given.post_operative or visit.shows_cavity for visit in so_far)
        name, step = self.visits[index].given.name, f"segmented from {in_words(study.sequences)}"
        if given and self._is_made_alike(given, study) and (is_post_operative or not given.cavity):
            result = given
        else:
            result = self.store.labels(
                step,
                [name],
                lambda: segment(study, model=self.model, prepared=True, trust_sequences=self.trust_sequences),
            )
        if result.cavity or not is_post_operative:
            return result

        def add_cavity() -> Segmentation:
            prepared = result.prepared or self._prepared(study, is_trusted=False)
            return with_cavity(replace(result, prepared=prepared), study, self.builder.place_of_cavity())

        return self.store.labels(f"{step}, with a cavity", [name, *(visit.given.name for visit in so_far)], add_cavity)

    def _prepared(self, study: Study, *, is_trusted: bool) -> Study:
        return prepared_study(prepare_for(self.model, study, trust_sequences=self.trust_sequences or is_trusted))

    def _is_made_alike(self, given: Segmentation, study: Study) -> bool:
        made = given.provenance
        return (
            (made.method, made.as_published, made.program) == (self.model.method, self.model.as_published, VERSION)
            and set(made.inputs) == set(study.scans)
            and json.dumps(dict(made.model)) == json.dumps(self.model.training)
            and not has_code(made.notes, Code.STEADIED)
            and on_same_grid(given.tissues, study.reference)
        )
