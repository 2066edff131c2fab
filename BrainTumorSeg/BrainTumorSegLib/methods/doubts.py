"""What the probabilities say against a result, as sentences for the user."""

from collections.abc import Collection, Mapping

from ..core.labels import Region

_LEAST_DICE = {Region.WHOLE: 0.8, Region.CORE: 0.65, Region.ENHANCING: 0.65}
_WORTH_A_LOOK_MM3 = 1000


def of_expected_dice(expected: Mapping[Region, float], absent: Collection[Region]) -> tuple[str, ...]:
    return tuple(
        f"No {region.display_name} is outlined, but there may be some."
        if region in absent
        else f"The outline of the {region.display_name} is uncertain: expect a Dice score of about {dice:.1f}."
        for region, dice in expected.items()
        if dice < _LEAST_DICE[region]
    )


def of_left_out(cubic_mm: int) -> tuple[str, ...]:
    if cubic_mm < _WORTH_A_LOOK_MM3:
        return ()
    return (f"A suspicious place of {cubic_mm / 1000:.0f} ml was left out; the probabilities show it.",)
