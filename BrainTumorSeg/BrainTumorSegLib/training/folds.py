"""Which fold each case is in."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..io.tables import plain_text, read_case_table

GROUP_COLUMNS = ("cohort", "grade")


@dataclass(frozen=True)
class Folds:
    """`rows` holds each case's `fold`, and its cohort and grade where they are known, in the order of the cases."""

    rows: Sequence[Mapping[str, str]]

    def __post_init__(self) -> None:
        if len({row["fold"] for row in self.rows}) < 2:
            raise InputError("Cross-validation needs cases in at least two folds.")

    @classmethod
    def from_argument(cls, folds: str, names: Sequence[str]) -> "Folds":
        """A number deals the cases out in turn; anything else is a table with the columns `case` and `fold`."""
        if folds.isdecimal():
            return cls([{"fold": str(number % max(int(folds), 1))} for number in range(len(names))])
        table = {plain_text(name): row for name, row in read_case_table(Path(folds)).items()}
        rows = [table.get(plain_text(name), {}) for name in names]
        if missing := [name for name, row in zip(names, rows, strict=True) if not row.get("fold")]:
            raise InputError(f"{folds} gives no fold for {len(missing)} of the cases, such as {missing[0]}.")
        first: dict[tuple[str, str], str] = {}  # of the spellings that mean the same, such as 1 and 1.0 or HGG and hgg
        cells = [{column: row[column] for column in ("fold", *GROUP_COLUMNS) if row.get(column)} for row in rows]
        return cls(
            [
                {key: first.setdefault((key, _plain(cell).lower()), _plain(cell)) for key, cell in row.items()}
                for row in cells
            ]
        )

    def splits(self) -> Iterator[tuple[str, list[int], list[int]]]:
        """Each fold's name, the numbers of the cases to train on, and those to test on."""
        folds = [row["fold"] for row in self.rows]
        for fold in sorted(set(folds)):
            training = [number for number, own in enumerate(folds) if own != fold]
            yield fold, training, [number for number, own in enumerate(folds) if own == fold]


def _plain(cell: str) -> str:
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))).is_integer():
            return str(int(number))
    return plain_text(cell).rstrip(".")
