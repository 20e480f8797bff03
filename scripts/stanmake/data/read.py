"""Reads a data table as people save it: CSV, TSV, a workbook or Parquet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from stanmake.data.cells import ColumnReader, clean
from stanmake.data.read_binary import read_parquet, read_workbook
from stanmake.data.read_grid import Grid, check_size
from stanmake.data.read_layout import find_table
from stanmake.data.read_text import read_text
from stanmake.errors import UserError, listing

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_START = b"PAR1\x15"


@dataclass
class SourceTable:
    # The index is each row's line in the file, or row in the sheet, from 1.
    frame: pd.DataFrame
    # Column to a message, to be raised only if a study uses that column.
    doubts: dict[str, str]
    # What was skipped or assumed.
    notes: list[str]
    # Doubted columns that would still do as labels, such as plots 1, 2 and 2b.
    fit_for_labels: frozenset[str] = frozenset()


def read_table(
    path: Path,
    *,
    name: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    missing: Sequence[str] = (),
) -> SourceTable:
    """Read a table, whose format is told by its first bytes. Messages call the file `name`."""
    name = name or path.name
    if decimal not in (None, ".", ","):
        raise UserError(f'{name}: `decimal` must be "." or ",".')
    check_file(path, name)
    raw = path.read_bytes()
    start = raw[: len(PARQUET_START)]
    notes: list[str] = []
    if start.startswith(WORKBOOK_STARTS):
        names, grid = find_table(read_workbook(path, name, sheet, decimal), header_row, notes)
    elif sheet is not None:
        raise UserError(f"{name} is not a workbook, so it has no sheets. Remove `sheet`.")
    elif start == PARQUET_START:
        names, grid = read_parquet(path, name)
        decimal = "."
        if not len(grid.lines):
            raise UserError(f"{name} has no rows. Export the table again.")
    else:
        grid = read_text(raw, name, separator, encoding, notes)
        names, grid = find_table(grid, header_row, notes)
    return _build_table(
        [clean(text) for text in names], ColumnReader(grid, decimal, missing), notes
    )


def check_file(path: Path, name: str) -> None:
    """Refuse what is absent, too large or closed to us, before any of it is read."""
    try:
        if not path.exists():
            raise UserError(f"{name} does not exist (looked for {path}). Check the path in `data`.")
        if not path.is_file():
            raise UserError(f"{name} is a folder or a device. Give the path of the table's file.")
        check_size(name, bytes=path.stat().st_size)
        path.open("rb").close()
    except OSError as error:
        raise UserError(f"{name} cannot be opened ({error.strerror}). Check the file.") from None


def _build_table(names: list[str], reader: ColumnReader, notes: list[str]) -> SourceTable:
    grid, counts = reader.grid, Counter(names)
    columns, unnamed = {}, []
    for position, (given, cells) in enumerate(zip(names, grid.columns, strict=True), 1):
        name = given
        while not name or name in columns or (name != given and name in counts):
            name = f"{name or 'column'}_{position}"
        values = reader.read(name, cells)
        if given or not pd.isna(values).all():
            columns[name] = values
            unnamed += [] if given else [name]
        if given and name != given:
            reader.doubts[given] = (
                f"{grid.name}: {counts[given]} columns are named '{given}'. "
                "Give each its own name in the file."
            )
    if unnamed:
        notes.append(f"Columns without a name were named by position: {listing(unnamed)}.")
    frame = pd.DataFrame(columns, index=grid.lines, copy=False)
    doubts = _doubt_totals(columns, grid) | reader.doubts
    labels = frozenset(n for n in reader.doubts if counts[n] < 2 and frame[n].dtype == "str")
    return SourceTable(frame, doubts, notes + reader.notes, labels)


def _doubt_totals(columns: dict[str, np.ndarray], grid: Grid) -> dict[str, str]:
    """Catch a last row of sums that no known word marks as such."""
    summed, others = [], 0
    for name, values in columns.items():
        if values.dtype.kind in "if" and not np.isnan(last := values[-1]):
            above = values[:-1]
            # With few or negative terms, a sum can equal the last value by chance.
            is_largest = len(above) > 2 and last > 0 and not (above >= last).any()
            if is_largest and (above > 0).sum() > 2 and abs(np.nansum(above) / last - 1) < 1e-4:
                summed.append(name)
            else:
                others += 1
    has_gap = any(pd.isna(values[-1]) for values in columns.values())
    if len(summed) <= others or len(summed) + has_gap < 2:
        return {}
    return {
        name: f"{grid.place(-1)}: {columns[name][-1]} in column '{name}' is the sum of the values "
        f"above it. Delete the {grid.unit} if it holds totals; if it is data, move it up."
        for name in summed
    }
