"""The rows of `predict.data`, and which of them belong to groups that were observed."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from stanmake.analysis.grid import MOST_POINTS, Grid, own_groupings
from stanmake.data.levels import combine, label, rows_by_code
from stanmake.data.source import load_table
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Grouping, Outline
from stanmake.study.schema import Data
from stanmake.study.yaml_file import Located


def read_new_rows(data: Data, written: Located) -> tuple[Grid, dict[str, str]]:
    """The rows, and the fingerprints of the files that they were made from."""
    table, provenance = load_table(data, written)
    if not 1 <= len(table) <= MOST_POINTS:
        raise UserError(
            f"{table.name} has {len(table):,} rows to predict, and may have 1 to {MOST_POINTS:,}."
        )
    given = {field.name: getattr(table, field.name) for field in fields(table) if field.init}
    return Grid(**given, whole=table.frame), provenance.sources


def by_own_groups(
    outline: Outline, table: Table, groups: str
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Sets of rows, each with the groupings in which those rows name an observed level."""
    named = own_groupings(outline, table.frame.columns)
    known = {g.name: _is_known(g, table, groups) for g in outline.groupings if g.name in named}
    if not known:
        yield [], np.arange(len(table))
        return
    for rows in rows_by_code(combine(known.values())[0]):
        yield [name for name, marks in known.items() if marks[rows[0]]], rows


def _is_known(grouping: Grouping, table: Table, groups: str) -> np.ndarray:
    """A gap names no group. An unknown label may be a slip, unless new groups were asked for."""
    columns = [table.values(name, as_labels=True) for name in grouping.columns]
    codes, first = combine(columns)
    levels = set(map(str.casefold, grouping.levels))
    cells = [[label(values[row]) for values in columns] for row in first]
    if grouping.is_multiple:
        # Each column names a level, and a row is told by the first that is unknown.
        labels = [min(cell, key=lambda text: text.casefold() in levels) for cell in cells]
    else:
        labels = [":".join(cell) for cell in cells]
    is_known = np.array([text.casefold() in levels for text in labels])[codes]
    is_gap = table.frame[list(map(table.find, grouping.columns))].isna().any(axis=1).to_numpy()
    if groups != "new" and (unknown := ~is_known & ~is_gap).any():
        text = labels[codes[unknown.argmax()]]
        table.refuse(
            unknown,
            f"'{grouping.name}' has no level '{text}'. If it is a new group, "
            "add groups: new under predict.",
        )
    return is_known & ~is_gap
