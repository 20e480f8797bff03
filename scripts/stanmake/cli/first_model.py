"""A sensible first model for a table."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanmake.data.levels import encode
from stanmake.data.nodes import Name
from stanmake.data.parser import read_tree
from stanmake.data.table import Table
from stanmake.errors import UserError, counted, listing
from stanmake.models.suggestions import baseline_formula, likely_family

MOST_PREDICTORS = 2
MOST_CATEGORIES = 5


@dataclass(frozen=True)
class FirstModel:
    formula: str
    family: str
    # The same response with no predictor, to compare with.
    baseline: str | None


def describe_column(table: Table, name: str) -> str:
    column = table.frame[name]
    gaps = f"; {counted(int(column.isna().sum()), 'gap')}" if column.hasnans else ""
    if name in table.doubts:
        return f"{name}: needs care. {table.doubts[name]}"
    if column.dtype.kind in "if":
        return f"{name}: numbers from {column.min():g} to {column.max():g}{gaps}"
    levels = encode(column.to_numpy(dtype=object))[1]
    return f"{name}: {counted(len(levels), 'level')} ({listing(levels, 4, 20)}){gaps}"


def choose_model(table: Table, formula: str | None, family: str | None) -> Iterator[FirstModel]:
    """Candidates, best first. A guess gives way to simpler ones."""
    for text in [formula] if formula else _guesses(table):
        yield FirstModel(text, family or likely_family(text, table), baseline_formula(text))


def _guesses(table: Table) -> list[str]:
    usable = {
        str(name): column.dropna()
        for name, column in table.frame.items()
        if name not in table.doubts and "`" not in str(name) and column.nunique() > 1
    }
    # Row numbers and tags explain nothing.
    filled = {
        n: len(c) for n, c in usable.items() if c.dtype.kind in "ifb" and not _is_row_number(c)
    }
    if not filled:
        raise UserError(f"{table.name} has no column of numbers to model. Give --formula.")
    full = {n: c for n, c in usable.items() if len(c) >= 0.8 * max(filled.values())}
    numbers = [name for name in filled if name in full]
    # Tables tend to end with what was measured.
    response = ([name for name in numbers if full[name].nunique() > MOST_CATEGORIES] or numbers)[-1]
    numbers.remove(response)
    labels = {n: c.nunique() for n, c in full.items() if c.dtype.kind not in "ifb"}
    categories = [name for name, count in labels.items() if count <= MOST_CATEGORIES]
    groups = [n for n, count in labels.items() if MOST_CATEGORIES < count <= len(table) / 2]
    numbers.sort(key=lambda name: -full[name].nunique())
    terms = [_typed(name) for name in [*categories[:1], *numbers][:MOST_PREDICTORS]]
    rights = [[*terms, *(f"(1 | {_typed(name)})" for name in groups[:1])], terms[:1], []]
    return [f"{_typed(response)} ~ {' + '.join(right) or 1}" for right in rights]


def _is_row_number(column: pd.Series) -> bool:
    return column.dtype.kind == "i" and len(column) > 3 and bool((np.diff(column) == 1).all())


def _typed(name: str) -> str:
    with suppress(UserError):
        if name.isidentifier() and read_tree(name) == Name(name):
            return name
    return f"`{name}`"
