"""The steps of `prepare`."""

from pathlib import Path

import numpy as np

from stanmake.data import reshape
from stanmake.data.append import append
from stanmake.data.expressions import as_column, column_of, is_true, one_a_group, parse
from stanmake.data.functions import GroupedScope, TableScope
from stanmake.data.history import Change
from stanmake.data.join import join
from stanmake.data.nodes import Node
from stanmake.data.script import run_script
from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.study.schema import Step


def apply_step(table: Table, step: Step, others: list[Table], merge_case: bool) -> Change:
    """`others` are the tables that the step names."""
    if step.join is not None:
        return join(table, others[0], step.join, merge_case)
    if step.append is not None:
        return append(table, others)
    if step.aggregate is not None:
        return reshape.aggregate(table, step.aggregate)
    if step.stack is not None:
        return reshape.stack(table, step.stack)
    if step.unstack is not None:
        return reshape.unstack(table, step.unstack)
    if step.script is not None:
        frame, used = run_script(Path(step.script), table.frame)
        return Change(table.renumbered(frame), f"script: {step.script}", sources=used)
    groups = reshape.groups_of(table, step.by)[0] if step.by else None
    within = f" within each {listing(step.by)}" if step.by else ""
    if step.filter is not None:
        rows = _where(step.filter, *_read(step.filter, table, groups))
        return Change(table.take(rows), f"filter{within}: {step.filter}")
    derived = step.derive or {}
    for name, text in derived.items():
        table = table.with_column(name, column_of(*_read(text, table, groups)))
    listed = "; ".join(f"{name} = {text}" for name, text in derived.items())
    return Change(table, f"derive{within}: {listed}")


def chosen_rows(table: Table, condition: str, whole: Table | None = None) -> np.ndarray:
    """Where a condition holds. For a subset, `whole` has the levels that it may name."""
    return _where(condition, parse(condition), TableScope(table, whole))


def _read(text: str, table: Table, groups: np.ndarray | None) -> tuple[Node, TableScope]:
    if groups is None:
        return parse(text), TableScope(table)
    return one_a_group(parse(text)), GroupedScope(table, groups)


def _where(condition: str, tree: Node, scope: TableScope) -> np.ndarray:
    rows = is_true(as_column(tree, scope), tree)
    if not rows.any():
        name = scope.table.name
        raise UserError(f"no row of {name} has {condition}. Check the spelling of levels.")
    return rows
