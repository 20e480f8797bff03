"""The steps of `prepare`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stanmake.data.expressions import as_column, is_true, parse
from stanmake.data.functions import GroupedScope, TableScope, is_text
from stanmake.data.levels import combine
from stanmake.data.script import run_script
from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.study.schema import Aggregate, Stack, Step


def apply_step(table: Table, step: Step, sources: dict[str, str]) -> tuple[Table, str]:
    """The table after a step, and the step in words. Adds the files it used to `sources`."""
    if step.filter is not None:
        return table.take(chosen_rows(table, step.filter)), f"filter: {step.filter}"
    if step.aggregate is not None:
        return _aggregate(table, step.aggregate), f"aggregate by {listing(step.aggregate.by)}"
    if step.stack is not None:
        return _stack(table, step.stack), f"stack {listing(step.stack.columns.values())}"
    if step.script is not None:
        frame, used = run_script(Path(step.script), table.frame)
        for path, found in used.items():
            sources.setdefault(path, found)
        return _renumbered(table, frame), f"script: {step.script}"
    derived = step.derive or {}
    for name, text in derived.items():
        table = _with_column(table, name, as_column(parse(text), TableScope(table)))
    return table, "derive: " + "; ".join(f"{name} = {text}" for name, text in derived.items())


def chosen_rows(table: Table, condition: str, whole: Table | None = None) -> np.ndarray:
    """Where a condition holds. For a subset, `whole` has the levels that it may name."""
    tree = parse(condition)
    rows = is_true(as_column(tree, TableScope(table, whole)), tree)
    if not rows.any():
        raise UserError(f"no row of {table.name} has {condition}. Check the spelling of levels.")
    return rows


def _with_column(table: Table, name: str, values: np.ndarray) -> Table:
    frame = table.frame.copy(deep=False)
    frame[name] = pd.array(values, dtype="str") if values.dtype == object else values.copy()
    doubts = {column: doubt for column, doubt in table.doubts.items() if column != name}
    return replace(table, frame=frame, doubts=doubts)


def _aggregate(table: Table, step: Aggregate) -> Table:
    if not step.by:
        raise UserError("aggregate needs at least one column under 'by'.")
    groups, first = combine(table.values(name, as_labels=True) for name in step.by)
    keys = table.frame[list(dict.fromkeys(map(table.find, step.by)))].iloc[first]
    result = _renumbered(table, keys)
    for name, text in step.columns.items():
        values = as_column(parse(text), GroupedScope(table, groups))
        if not pd.Series(values).equals(pd.Series(values[first][groups])):
            raise UserError(f"{text} differs within a group. Sum it up, as in mean({text}).")
        result = _with_column(result, name, values[first])
    return result


def _stack(table: Table, step: Stack) -> Table:
    columns = [table.values(name) for name in step.columns.values()]
    if len({is_text(values) for values in columns}) > 1:
        raise UserError(f"{listing(step.columns.values())} mix text and numbers. Stack one kind.")
    rest = table.frame.drop(columns=[table.find(name) for name in step.columns.values()])
    for name in (step.names, step.values):
        if name in rest or step.names == step.values:
            raise UserError(f"there is already a column '{name}'. Give the new one another name.")
    stacked = table.holding(pd.concat([rest] * len(columns)))
    labels = np.repeat(np.array(list(step.columns), dtype=object), len(table))
    stacked = _with_column(stacked, step.names, labels)
    return _with_column(stacked, step.values, np.concatenate(columns))


def _renumbered(table: Table, frame: pd.DataFrame) -> Table:
    doubts = {
        column: doubt
        for column, doubt in table.doubts.items()
        if column in frame and not pd.api.types.is_numeric_dtype(frame[column])
    }
    numbered = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return replace(table, frame=numbered, unit="prepared row", doubts=doubts)
