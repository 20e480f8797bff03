"""Columns whose file declares their types, as in Parquet and in R's, SPSS's and Stata's files."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stanmake.data.levels import label, natural_key
from stanmake.data.read_grid import Grid, Notes, Options, check_size
from stanmake.data.spellings import clean
from stanmake.data.table import same_name
from stanmake.errors import UserError, listing


@dataclass
class Column:
    name: str
    values: pa.Array | pa.ChunkedArray
    # A factor's, in order.
    levels: tuple[str, ...] = ()
    description: str = ""


def typed_grid(name: str, columns: list[Column], options: Options) -> tuple[list[str], Grid]:
    """The cells as text, so that options and gaps work as in any other file."""
    if options.skip_rows:
        raise UserError(f"{name} declares its columns, so all rows are data. Remove `skip_rows`.")
    if not columns or not len(columns[0].values):
        raise UserError(f"{name} has no rows. Export the table again.")
    rows = len(columns[0].values)
    check_size(name, rows=rows, columns=len(columns))
    texts = (pa.string(), pa.large_string(), pa.string_view())
    kinds = [column.values.type for column in columns]
    declared = np.array([[pa.types.is_dictionary(kind) or kind in texts for kind in kinds]])
    cells = [_as_text(column.values) for column in columns]
    grid = Grid(name, cells, np.arange(rows) + 1, declared, is_typed=True)
    for position, column in enumerate(columns):
        if column.levels:
            grid.orders[position] = tuple(dict.fromkeys(map(clean, column.levels)))
        if description := clean(column.description):
            grid.labels[position] = description
    return [column.name for column in columns], grid


def _as_text(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return pa.chunked_array(values.cast(pa.string()).fill_null(""))
    except pa.ArrowException:  # Lists, records and raw bytes.
        return pa.chunked_array(
            [["" if cell is None else str(cell) for cell in values.to_pylist()]]
        )


def coded(
    name: str, values: Any, names: Mapping[Any, str], options: Options, notes: Notes
) -> Column:
    """Codes that all have a value label become a factor, in the order of the codes."""
    column = pd.Series(values)
    column = column.mask(column.map(label).isin(options.missing) | column.isin([""]))
    present = set(column.dropna())
    labelled = sorted(present & names.keys(), key=natural_key)
    if not labelled or same_name(name, options.numbers):
        return Column(name, pa.array(column, from_pandas=True))
    if len(labelled) < len(present):
        told = listing((f"{label(code)} ('{names[code]}')" for code in labelled), 4)
        notes.changes.append(
            f"{name} keeps its codes, since only some have a label: {told}. "
            "If one marks a gap, add it to `missing`."
        )
        return Column(name, pa.array(column, from_pandas=True))
    counts = Counter(clean(names[code]) for code in labelled)
    levels = {
        code: names[code] if counts[clean(names[code])] == 1 else f"{names[code]} ({label(code)})"
        for code in labelled
    }
    return Column(name, pa.array(column.map(levels), from_pandas=True), tuple(levels.values()))


def as_times(times: np.ndarray | pd.Series) -> pa.Array:
    """To the second, which is as far as dates are read."""
    return pa.array(pd.Series(times).dt.round("s").astype("datetime64[s]"), from_pandas=True)
