"""Scores as a table for the terminal."""

from ..batch.statistics import Estimate, Estimates
from ..measure.scores import Scores

_HEADINGS = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "hausdorff": "Hausdorff (mm)",
    "hd95": "HD95 (mm)",
    "lesion_dice": "lesion-wise Dice",
    "lesion_hd95": "lesion-wise HD95 (mm)",
}


def score_table(scores: Scores, title: str = "") -> str:
    """A row for each score and a column for each region."""
    alone = {region: {key: Estimate(value) for key, value in column.items()} for region, column in scores.items()}
    return _table(alone, title, 11)


def summary_table(estimates: Estimates, title: str) -> str:
    """The same, with confidence intervals."""
    return _table(estimates, f"{title} (95% CI)", 25)


def _table(estimates: Estimates, title: str, width: int) -> str:
    lines = [f"{title:<24}" + "".join(f"{region:>{width}}" for region in estimates)]
    for key, heading in _HEADINGS.items():
        cells = (_cell(column[key], 2 if heading.endswith("(mm)") else 4) for column in estimates.values())
        lines.append(f"{heading:<24}" + "".join(cell.rjust(width) for cell in cells))
    return "\n".join(lines)


def _cell(estimate: Estimate, decimals: int) -> str:
    ends = "-".join(f"{end:.{decimals}f}" for end in estimate.interval or ())
    return f"{estimate.value:.{decimals}f}" + (f" ({ends})" if ends else "")
