"""Comparing like with like: which sequences the visits are segmented from, and which regions they are compared on."""

from collections.abc import Collection, Sequence

from ..core.errors import InputError
from ..core.labels import Region
from ..core.sequences import ALL_SEQUENCES, MriSequence, in_words
from ..core.study import SHOWN_BY
from ..methods.model_file import Model
from .inputs import CheckedVisit


def shared_sequences(sequences: Sequence[Collection[MriSequence]]) -> tuple[MriSequence, ...]:
    return tuple(sequence for sequence in ALL_SEQUENCES if all(sequence in own for own in sequences))


def shown_by(sequences: Collection[MriSequence]) -> list[Region]:
    return [region for region in Region if set(sequences).intersection(SHOWN_BY[region])]


def comparable_regions(sequences: Sequence[Collection[MriSequence]], *, any_automatic: bool) -> list[Region]:
    """Those that the visits' shared sequences can tell. People may have outlined more than the scans given show."""
    shared = shared_sequences(sequences)
    if not any_automatic and all(len(own) == len(shared) for own in sequences):
        return list(Region)
    return shown_by(shared)


def complete_visits(visits: Sequence[CheckedVisit], baseline: int, needed: Collection[Region]) -> list[CheckedVisit]:
    """
    Give the visits whose shared sequences are used, so that one incomplete visit does not cost all others a region.

    Parameters
    ----------
    visits, baseline
        All visits, and the baseline's index. Earlier visits have the first say in which sequences are shared.
    needed
        The regions that the response rests on.
    """
    first = visits[baseline]
    wanted = first.available_regions.intersection(needed)
    # If no other visit shows all that the baseline does, a part of it must do.
    for is_enough in (wanted.issubset, wanted.intersection):
        complete, sequences, regions = [first], first.given.sequences, first.available_regions
        for visit in (*visits[baseline + 1 :], *visits[:baseline]):
            shared = sequences & visit.given.sequences
            shown = regions.intersection(visit.available_regions, shown_by(shared))
            if is_enough(shown):
                complete, sequences, regions = [*complete, visit], shared, shown
        if len(complete) > 1:
            return [visit for visit in visits if visit in complete]
    return list(visits)


def regions_to_compare(visits: Sequence[CheckedVisit], model: Model) -> tuple[Region, ...]:
    """Give the regions that the visits' shared sequences, the model and all reviewed outlines can tell."""
    sequences = [visit.given.sequences for visit in visits]
    any_automatic = not all(visit.is_reviewed for visit in visits)
    regions = set(comparable_regions(sequences, any_automatic=any_automatic))
    if any_automatic:
        regions &= set(model.regions_from(shared_sequences(sequences)))

    causes = [f"{visit.given.name} has {in_words(visit.given.sequences)}" for visit in visits]
    for visit in visits:
        if visit.is_reviewed and visit.outline and not regions <= set(visit.outline.record.regions):
            regions &= set(visit.outline.record.regions)
            names = " and ".join(region.display_name for region in visit.outline.record.regions)
            causes.append(f"the outline of {visit.given.name} tells only the {names} (see --region)")
    if not regions:
        raise InputError(f"The visits have no region to compare: {'; '.join(causes)}.")
    return tuple(region for region in Region if region in regions)
