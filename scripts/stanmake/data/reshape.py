"""The steps that change a table's shape: aggregate, stack and unstack."""

import numpy as np
import pandas as pd

from stanmake.data.expressions import column_of, parse
from stanmake.data.functions import GroupedScope, is_text
from stanmake.data.history import Change
from stanmake.data.levels import combine, encode, label
from stanmake.data.read_grid import check_size
from stanmake.data.table import Table
from stanmake.errors import UserError, counted, listing
from stanmake.study.schema import Aggregate, Stack, Unstack


def groups_of(table: Table, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row's combination of these columns, and a row of each combination."""
    return combine(table.values(name, as_labels=True) for name in columns)


def key_in_words(table: Table, columns: list[str], row: int) -> str:
    """Such as: site 'A', year '2020'."""
    cells = {name: table.frame[table.find(name)].iloc[row] for name in columns}
    return ", ".join(f"{name} '{label(cell)}'" for name, cell in cells.items())


def aggregate(table: Table, step: Aggregate) -> Change:
    if not step.by:
        raise UserError("aggregate needs at least one column under 'by'.")
    groups, first = groups_of(table, step.by)
    result = table.renumbered(
        table.frame[list(dict.fromkeys(map(table.find, step.by)))].iloc[first]
    )
    for name, text in step.columns.items():
        values = column_of(parse(text), GroupedScope(table, groups))
        if not pd.Series(values).equals(pd.Series(values[first][groups])):
            raise UserError(f"{text} differs within a group. Sum it up, as in mean({text}).")
        result = result.with_column(name, values[first])
    return Change(result, f"aggregate by {listing(step.by)}")


def stack(table: Table, step: Stack) -> Change:
    columns = [table.values(name) for name in step.columns.values()]
    if len({is_text(values) for values in columns}) > 1:
        raise UserError(f"{listing(step.columns.values())} mix text and numbers. Stack one kind.")
    rest = table.frame.drop(columns=[table.find(name) for name in step.columns.values()])
    for name in (step.names, step.values):
        if name in rest or step.names == step.values:
            raise UserError(f"there is already a column '{name}'. Give the new one another name.")
    check_size("the stacked table", rows=len(table) * len(columns), columns=rest.shape[1] + 2)
    stacked = table.holding(pd.concat([rest] * len(columns)))
    labels = np.repeat(np.array(list(step.columns), dtype=object), len(table))
    stacked = stacked.with_column(step.names, labels)
    stacked = stacked.with_column(step.values, np.concatenate(columns))
    return Change(stacked, f"stack {listing(step.columns.values())}")


def unstack(table: Table, step: Unstack) -> Change:
    names, values = table.find(step.names), table.find(step.values)
    others = [name for name in table.frame if name not in (names, values)]
    by = list(dict.fromkeys(map(table.find, step.by))) or others
    if not by or names == values or {names, values} & set(by):
        raise UserError("unstack needs different columns under names, values and by.")
    places, labels = encode(table.values(names, as_labels=True))
    table.refuse(
        places < 0, f"'{names}' is empty, so there is no column for these rows. Filter them."
    )
    rows = pd.factorize(groups_of(table, by)[0])[0]
    first = np.unique(rows, return_index=True)[1]
    check_size("the unstacked table", rows=len(first), columns=len(others) + len(labels))
    _refuse_repeats(table, rows * len(labels) + places, [*by, names])
    steady = [name for name in others if name in by or _is_steady(table.frame[name], first[rows])]
    if taken := [name for name in labels if name in steady]:
        raise UserError(f"there is already a column '{taken[0]}'. Rename that level of {names}.")
    source = np.full((len(labels), len(first)), -1)
    source[places, rows] = np.arange(len(table))
    given = table.values(values)
    if step.fill is not None and isinstance(step.fill, str) != is_text(given):
        raise UserError(f"fill must be {'text' if is_text(given) else 'a number'}, like {values}.")
    cells = given if source.min() >= 0 else np.append(given, _filler(step, given))
    wide = table.renumbered(table.frame[steady].iloc[first])
    wide = wide.with_columns(dict(zip(labels, cells[source], strict=True)))
    change = Change(wide, f"unstack {values} by {names}")
    if absent := int((source < 0).sum()):
        outcome = "left as gaps" if step.fill is None else f"filled with {label(step.fill)}"
        change.detail = f"{counted(absent, 'cell')} with no row {outcome}"
    if varying := [name for name in others if name not in steady]:
        change.remarks.append(f"unstack left out {listing(varying)}, which vary within a new row.")
    return change


def _filler(step: Unstack, given: np.ndarray) -> np.ndarray:
    return np.array(
        [np.nan if step.fill is None else step.fill], object if is_text(given) else None
    )


def _is_steady(column: pd.Series, first_of_each: np.ndarray) -> bool:
    codes = pd.factorize(column)[0]
    return bool((codes == codes[first_of_each]).all())


def _refuse_repeats(table: Table, cells: np.ndarray, columns: list[str]) -> None:
    if (repeated := pd.Series(cells).duplicated().to_numpy()).any():
        row = int(repeated.argmax())
        table.refuse(
            cells == cells[row],
            f"{key_in_words(table, columns, row)} is there more than once, so unstack has several "
            "values for one cell. Add a column to by, or aggregate first.",
        )
