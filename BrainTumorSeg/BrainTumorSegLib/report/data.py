"""Plain data, as JSON and tables take it."""

from typing import Any

from ..measure.change import Trend

Data = dict[str, Any]


def trend_data(trend: Trend) -> Data:
    return {"before": trend.before, "now": trend.now, "percent": trend.percent}


def rounded(row: Data) -> Data:
    return {column: round(cell, 3) if isinstance(cell, float) else cell for column, cell in row.items()}
