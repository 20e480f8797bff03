"""What the stages of reading share: a file's cells as text, the options, the notes and limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from stanmake.errors import UserError

LIMITS = {"bytes": 4 * 10**9, "rows": 20_000_000, "columns": 20_000, "cells": 250_000_000}
# How many rows are enough to tell a file's habits.
SAMPLE_ROWS = 200


class NotTheTable(UserError):
    """The file is something else, or damaged: no option would make it readable."""


@dataclass(frozen=True)
class Options:
    """The keys of `data` that say how to read a file."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    skip_rows: int | None = None
    row_names: bool | None = None
    totals: str | None = None
    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    numbers: Sequence[str] = ()


@dataclass
class Notes:
    """Sentences on what was left out or reinterpreted, and on harmless choices."""

    changes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


@dataclass
class Grid:
    """A file's cells as text. A null stands for an NA that is not in quotes."""

    name: str
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    # For the first rows at least: which cells the file declares to be text.
    declared: np.ndarray
    # Text files only: what parts the cells, and how many each line has.
    separator: str | None = None
    widths: np.ndarray | None = None
    # Whether every column has a type, as in Parquet.
    is_typed: bool = False
    # By a column's position: a factor's levels in order, and the column's description.
    orders: dict[int, tuple[str, ...]] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        return "line" if self.separator else "row"

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[row]}"

    def take(self, rows: np.ndarray) -> Self:
        """These rows, given in rising order."""
        is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1
        return replace(
            self,
            columns=[c.slice(rows[0], len(rows)) if is_run else c.take(rows) for c in self.columns],
            lines=self.lines[rows],
            declared=self.declared[rows[rows < len(self.declared)]],
            widths=None if self.widths is None else self.widths[rows],
        )


def check_size(name: str, **sizes: int) -> None:
    sizes["cells"] = sizes.get("rows", 0) * sizes.get("columns", 0)
    for what, size in sizes.items():
        if size > LIMITS[what]:
            raise UserError(
                f"{name} has {size:,} {what}; the limit is {LIMITS[what]:,}. "
                "Save only the part that the study needs."
            )
