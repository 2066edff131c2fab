"""One patient over the visits in the scene."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.criteria import Criteria, read_clinical_status, read_steroid_dose
from ...core.errors import InputError
from ...core.segmentation import Segmentation
from ...core.sequences import MriSequence
from ...methods.registry import DEFAULT_METHOD
from ...visit import Visit
from ..worker import tasks
from .choices import choices_of
from .comparison import keep_change_map
from .export import check_page
from .geometry import ijk_to_frame
from .inputs import Inputs, given_scans, identified_study, reference_of
from .job import Job
from .nodes import (
    Node,
    Table,
    keep_table,
    module_node,
    remove_table,
    remove_with_display,
    removed_on_failure,
    set_reference,
)
from .outline import Outline
from .packages import require_packages
from .segmenting import write_result
from .visits import REVIEWED, SceneVisit, is_from_follow_up, scene_visits, supersede
from .volumes import add_difference

if TYPE_CHECKING:
    from ...follow_up import FollowUp

_VISITS_ROLE, _LESIONS_ROLE = "FollowUp", "FollowUpLesions"
_SUBTRACTION_ROLE = "Subtraction"


@dataclass(frozen=True)
class SceneFollowUp:
    """`found` is the library's `FollowUp`. `visits` are in its order, each with the outline that was measured."""

    found: FollowUp
    visits: tuple[SceneVisit, ...]

    def with_baseline(self, index: int | None) -> SceneFollowUp:
        """Nothing is segmented or registered again."""
        return replace(self, found=self.found.with_baseline(index))

    def reassessed(self, criteria: Criteria, given: Sequence[SceneVisit]) -> SceneFollowUp:
        """Take other criteria, and the steroid doses and clinical statuses of the visits, in the order first given."""
        visits = tuple(
            replace(
                visit,
                steroid_dose=read_steroid_dose(given[visit.source].steroid_dose),
                clinical_status=read_clinical_status(given[visit.source].clinical_status),
            )
            for visit in self.found.visits
        )
        return replace(self, found=replace(self.found, visits=visits).with_criteria(criteria))

    def keep_tables(self) -> tuple[Table, Table]:
        """Of the visits and of the lesions. They replace those of the follow-up before in the scene."""
        from ...report.course.tables import lesion_table, visit_table

        texts = visit_table(self.found), lesion_table(self.found, self.found.region)
        visits, lesions = (Table(tuple(text.header), [tuple(map(str, row)) for row in text.rows]) for text in texts)
        keep_table(visits, _VISITS_ROLE, "Follow-up visits")
        keep_table(lesions, _LESIONS_ROLE, "Follow-up lesions")
        return visits, lesions

    def withdraw(self) -> bool:
        """Remove its tables once they are out of date. False if its scene has gone, and they with it."""
        if is_open := any(visit.reference.GetScene() for visit in self.visits):
            remove_table(_VISITS_ROLE)
            remove_table(_LESIONS_ROLE)
        return is_open

    def add_change_map(self, before: int, now: int) -> Node:
        """A labelmap of what has grown and shrunk between the visits of these indices, on the outline of `now`."""
        outline = self.visits[now].as_outline()
        assert outline is not None
        return keep_change_map(self.found.growth_map(before, now), outline)

    def add_subtraction(self, before: int, now: int, sequence: MriSequence) -> Node:
        """A volume of the later prepared scan less the earlier one, on the visit of `now`. The scene has one."""
        difference = self.found.subtraction(before, now, sequence)
        if difference is None:
            raise InputError(f"The two visits were not compared on the {sequence.display_name}.")
        if older := module_node().GetNodeReference(_SUBTRACTION_ROLE):
            remove_with_display(older)
        node = add_difference(difference, self.visits[now].reference, f"{sequence.display_name} subtraction")
        set_reference(module_node(), _SUBTRACTION_ROLE, node)
        return node


def visits_to_follow(visits: Sequence[SceneVisit | Node] | None = None) -> list[SceneVisit]:
    """A result stands for its visit. By default all in the scene that the user has not left out."""
    if visits is None:
        visits = [visit for visit in scene_visits() if not visit.is_left_out]
    checked = []
    taken: set[Node] = set()
    for given in visits:
        if not isinstance(given, SceneVisit):
            inputs, is_ticked = Outline.of(given).inputs, bool(given.GetAttribute(REVIEWED))
            visit = SceneVisit(inputs.scans, given, None, inputs.post_operative, is_ticked)
        else:
            visit = replace(given, scans=given_scans(**{str(name): scan for name, scan in given.scans.items()}))
        Inputs(visit.scans).check()
        visit.as_outline()
        nodes = set(filter(None, (*visit.scans.values(), visit.outline)))
        if twice := taken & nodes:
            raise InputError(f"{twice.pop().GetName()} is given for two visits.")
        taken |= nodes
        checked.append(visit)
    if len(checked) < 2:
        raise InputError("A follow-up takes two visits or more. Load the scans of each.")
    return checked


def signature_of(visits: Sequence[SceneVisit]) -> Hashable:
    return tuple(visit.signature() for visit in visits)


def start_following(
    visits: list[SceneVisit], method: str | None, model: Path | None, trust_sequences: bool, **options: Any
) -> Job:
    """The job's result is a `SceneFollowUp`. `options` are the others of `follow_patient`."""
    if method or not model:
        require_packages(method or DEFAULT_METHOD)
    signature = signature_of(visits)

    def finish(found: FollowUp) -> SceneFollowUp:
        if signature_of(visits) != signature:
            raise InputError("A scan or an outline was changed during the follow-up. Start it again.")
        followed = []
        with removed_on_failure():
            for each in found.visits:
                visit, settings = visits[each.source], Inputs({}, None, model, trust_sequences)
                outline = visit.outline if each.is_as_given else _add_result(each.result, visit, settings)
                followed.append(replace(visit, outline=outline))
            result = SceneFollowUp(found, tuple(followed))
            result.keep_tables()
        return result

    job = Job(node for visit in visits for node in (*visit.scans.values(), visit.outline) if node)
    options |= {"method": method, "model": model, "trust_sequences": trust_sequences}
    return job.start(tasks.follow_patient, list(map(_copy, visits)), options, then=finish)


def start_page(followed: SceneFollowUp, path: Path, anonymous: bool, overwrite: bool) -> Job:
    path = path.absolute()
    check_page(path, overwrite)
    return Job().start(tasks.follow_up_page, followed.found, path, anonymous, overwrite)


def _copy(visit: SceneVisit) -> Visit:
    """Give the visit as plain data, for a worker."""
    copy = Visit(
        visit.name,
        identified_study(visit.scans),
        visit.date,
        post_operative=visit.post_operative,
        steroid_dose=visit.steroid_dose,
        clinical_status=visit.clinical_status,
    )
    if outline := visit.as_outline():
        return replace(copy, outline=outline.read(), reviewed=visit.is_reviewed, choices=choices_of(outline.node))
    return replace(copy, reviewed=False)


def _add_result(result: Segmentation, visit: SceneVisit, settings: Inputs) -> Node:
    """It replaces only that of an earlier follow-up, and only if nobody has checked or changed that."""
    shared = {sequence: scan for sequence, scan in visit.scans.items() if sequence in result.provenance.inputs}
    is_warped = ijk_to_frame(reference_of(shared), visit.reference) is None  # and so was read on the reference's grid
    inputs = replace(settings, scans=visit.scans if is_warped else shared, post_operative=visit.post_operative)
    old = visit.outline
    is_ours = old and not visit.is_reviewed and is_from_follow_up(old)
    node = write_result(result, (), inputs, old if is_ours else None, kind="follow-up")
    node.SetDisplayVisibility(False)  # the visits' outlines would lie over each other
    supersede(visit, node)
    return node
