"""A file's cells as text, before anything is known about them, and the limits on their number."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from stanmake.errors import UserError

LIMITS = {"bytes": 4 * 10**9, "rows": 20_000_000, "columns": 20_000, "cells": 250_000_000}


class NotTheTable(UserError):
    """The file is something else, or damaged: no option would make it readable."""


@dataclass
class Grid:
    name: str
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    unit: str = "row"
    # Text files only: what parts the cells, and how many each line has.
    separator: str | None = None
    widths: np.ndarray | None = None
    quoted: bool = False

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[row]}"


def check_size(name: str, **sizes: int) -> None:
    sizes["cells"] = sizes.get("rows", 0) * sizes.get("columns", 0)
    for what, size in sizes.items():
        if size > LIMITS[what]:
            raise UserError(
                f"{name} has {size:,} {what}; the limit is {LIMITS[what]:,}. "
                "Save only the part that the study needs."
            )


def transpose(rows: Sequence[Sequence[str]]) -> list[pa.ChunkedArray]:
    return [pa.chunked_array([cells], pa.string()) for cells in zip_longest(*rows, fillvalue="")]
