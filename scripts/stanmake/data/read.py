"""Reads a data table as people save it: CSV, a workbook, Parquet, or R's, SPSS's or Stata's."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stanmake.data.cells import ColumnReader
from stanmake.data.read_binary import read_parquet, read_workbook
from stanmake.data.read_grid import Grid, Notes, Options, check_size
from stanmake.data.read_labelled import is_labelled, read_labelled
from stanmake.data.read_layout import find_table
from stanmake.data.read_r import is_from_r, read_r
from stanmake.data.read_text import read_text
from stanmake.data.read_totals import find_totals
from stanmake.data.read_typed import typed_grid
from stanmake.data.spellings import clean
from stanmake.data.table import SourceTable, same_name
from stanmake.errors import UserError, listing, suggest

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_START = b"PAR1\x15"
HEADING_COLUMNS = 2


def read_table(path: Path, *, name: str | None = None, **given: Any) -> SourceTable:
    """Read a table by the `Options` given. Messages call the file `name`."""
    name, options, notes = name or path.name, Options(**given), Notes()
    check_file(path, name)
    names, grid = _cells(path.read_bytes(), name, options, notes)
    names = [clean(text) for text in names]
    table = _read_columns(names, grid, options)
    if (totals := find_totals(table.frame, grid, options, notes)).any():
        # A total's label may have made a column of numbers look like text.
        table = _read_columns(names, grid.take(np.flatnonzero(~totals)), options)
    table.notes[:0], table.remarks[:0] = notes.changes, notes.remarks
    return table


def _cells(raw: bytes, name: str, options: Options, notes: Notes) -> tuple[list[str], Grid]:
    """The column names and the cells. A file's kind is told by its content."""
    if raw.startswith(WORKBOOK_STARTS):
        return find_table(read_workbook(raw, name, options, notes), options, notes)
    if is_from_r(raw):
        return typed_grid(name, read_r(raw, name, options, notes), options)
    if options.sheet is not None:
        raise UserError(f"{name} is not a workbook, so it has no sheets. Remove `sheet`.")
    if raw.startswith(PARQUET_START):
        return typed_grid(name, read_parquet(raw, name), options)
    if is_labelled(raw):
        return typed_grid(name, read_labelled(raw, name, options, notes), options)
    return find_table(read_text(raw, name, options, notes), options, notes)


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


def _read_columns(given: list[str], grid: Grid, options: Options) -> SourceTable:
    counts, names = Counter(given), dict[str, str]()
    for position, written in enumerate(given, 1):
        name = written
        while not name or name in names or (name != written and name in counts):
            name = f"{name or 'column'}_{position}"
        names[name] = written
    kinds: dict[str, str] = {}
    for kind, listed in (("text", options.text), ("numbers", options.numbers)):
        for wanted in listed:
            if (found := same_name(wanted, names)) is None:
                hint = suggest(wanted, names)
                raise UserError(f"`{kind}`: {grid.name} has no column '{wanted}'. {hint}")
            kinds[found] = kind
    reader, columns = ColumnReader(grid, options), {}
    for position, (name, written) in enumerate(names.items()):
        reader.declared[position] &= bool(written)  # R quotes its rows' numbers too.
        declared = kinds.get(name, "factor" if position in grid.orders else None)
        values = reader.read(position, name, declared)
        if written or not pd.isna(values).all():
            columns[name] = values
    frame = pd.DataFrame(columns, index=grid.lines, copy=False)
    labels = {name for name in reader.doubts if frame[name].dtype == "str" and counts[name] < 2}
    doubts = reader.doubts | _doubt_headings(frame, grid, kinds)
    for name, count in counts.items():
        if name and count > 1:
            doubts[name] = f"{grid.name}: {count} columns are named '{name}'. Rename one of them."
    notes = reader.notes()
    if unnamed := [name for name in columns if not names[name]]:
        notes.remarks.append(f"Columns without a name were named by position: {listing(unnamed)}.")
    table, listed = (
        SourceTable(frame, doubts, notes.changes, notes.remarks, frozenset(labels)),
        [*names],
    )
    table.orders = {listed[place]: order for place, order in grid.orders.items()}
    table.labels = {listed[place]: text for place, text in grid.labels.items()}
    return table


def _doubt_headings(frame: pd.DataFrame, grid: Grid, kinds: dict[str, str]) -> dict[str, str]:
    """Labels that stand only in the first of their rows, as merged cells do once exported."""
    doubts = {}
    for name in frame.columns[:HEADING_COLUMNS].difference(list(kinds)):
        filled = frame[name].notna().to_numpy()
        is_spaced = filled[0] and not (filled[1:] & filled[:-1]).any() and filled.sum() > 1
        if is_spaced and frame[name].dtype == "str" and not grid.is_typed:
            doubts[name] = (
                f"{grid.place(1)}: '{name}' is filled only at the top of each group of rows. "
                f"Repeat its value in every row, or if these are gaps, add `text: [{name}]`."
            )
    return doubts
