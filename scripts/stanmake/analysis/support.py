"""Which values of the predictors a fit has data for. Elsewhere only its priors would speak."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from stanmake.data.levels import combine, label, recode
from stanmake.data.table import Table
from stanmake.models.base import Model, PredictorColumn


@dataclass
class ThinTerm:
    """A term whose fitted rows lack some combination of levels, or never vary a number in one."""

    categories: list[PredictorColumn]
    # The combinations that have rows, as positions among the levels.
    seen: pd.MultiIndex
    # Number to its only value in each of those combinations; NaN where it has several.
    only_values: dict[str, np.ndarray]

    @property
    def columns(self) -> list[str]:
        return [*(column.name for column in self.categories), *self.only_values]

    def lacks(self, table: Table) -> np.ndarray:
        cells = self.seen.get_indexer(_cells(self.categories, table))
        lacking = cells < 0
        for name, only in self.only_values.items():
            lacking |= ~np.isnan(only[cells]) & (only[cells] != table.values(name))
        return lacking

    def reason(self, table: Table, row: int) -> str:
        cell = self.seen.get_indexer(_cells(self.categories, table))[row]
        levels = " and ".join(
            f"{column.name} {label(table.values(column.name, as_labels=True)[row])}"
            for column in self.categories
        )
        if cell < 0:
            return f"no fitted row has {levels}"
        name = next(name for name, only in self.only_values.items() if not np.isnan(only[cell]))
        return f"{name} has one value in all fitted rows" + (f" with {levels}" if levels else "")


@dataclass(frozen=True)
class Support:
    thin_terms: Sequence[ThinTerm] = ()

    @classmethod
    def of(cls, model: Model, table: Table) -> "Support":
        columns = {c.name: c for c in model.outline.columns if not c.is_held}
        fitted = table.take(model.fitted & (model.observations().weights > 0))
        terms = [*((name,) for name in columns), *model.outline.interactions]
        found = (_thin_term(term, columns, fitted) for term in terms)
        return cls([term for term in found if term])

    def covers(self, table: Table) -> np.ndarray:
        covered = np.ones(len(table), dtype=bool)
        for term in self.thin_terms:
            covered &= ~term.lacks(table)
        return covered


def _cells(categories: list[PredictorColumn], table: Table) -> pd.MultiIndex:
    codes = [recode(table.values(c.name, as_labels=True), c.levels, c.name) for c in categories]
    return pd.MultiIndex.from_arrays(codes or [np.zeros(len(table), dtype=int)])


def _thin_term(
    term: Sequence[str], columns: Mapping[str, PredictorColumn], fitted: Table
) -> ThinTerm | None:
    members = [columns[name] for name in term if name in columns]
    categories = [column for column in members if column.is_category]
    if categories:
        codes, first = combine(fitted.values(c.name, as_labels=True) for c in categories)
    else:
        codes, first = np.zeros(len(fitted), dtype=int), np.zeros(1, dtype=int)
    only_values = {}
    for name in (column.name for column in members if not column.is_category):
        values = fitted.values(name)
        varies = np.zeros(len(first), dtype=bool)
        varies[codes[values != values[first][codes]]] = True
        if not varies.all():
            only_values[name] = np.where(varies, np.nan, values[first])
    if not only_values and len(first) == prod(len(column.levels) for column in categories):
        return None
    return ThinTerm(categories, _cells(categories, fitted.take(first)), only_values)
