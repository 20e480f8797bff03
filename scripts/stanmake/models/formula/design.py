"""A design matrix that can be made again for new rows, and saved without its table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from math import prod
from typing import Any, Self

import numpy as np

from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula.algebra import Term
from stanmake.models.formula.aliases import alias_weights, aliased_columns, combined_name
from stanmake.models.formula.coding import Block, code_terms
from stanmake.models.formula.variables import Variable
from stanmake.study.schema import Settings

MOST_COLUMNS = 2000
MOST_CELLS = 400_000_000


@dataclass(frozen=True)
class Column:
    """The product of one level, or one column, of each of its variables."""

    name: str
    term: str
    variables: tuple[Variable, ...]
    positions: tuple[int, ...]

    @property
    def sources(self) -> frozenset[str]:
        return frozenset(name.casefold() for v in self.variables for name in v.columns)


@dataclass(frozen=True)
class Design:
    variables: tuple[Variable, ...]
    columns: list[Column]
    # What a subset cannot estimate, and each as a combination of `columns` in the subset's rows.
    left_out: list[Column] = field(default_factory=list)
    aliases: list[list[float]] = field(default_factory=list)

    @classmethod
    def learn(cls, terms: Sequence[Term], table: Table, settings: Settings) -> Self:
        """Take levels, scaling and bases from this table, once and for all."""
        nodes = dict.fromkeys(node for term in terms for node in term)
        numbers = {node: number for number, node in enumerate(nodes)}
        variables = tuple(Variable.learn(node, table, settings) for node in nodes)
        numbered = sorted((tuple(numbers[node] for node in term) for term in terms), key=len)
        widths = [len(variable.names(every_level=True)) for variable in variables]
        # No term can span more than the whole design, so this spares coding a huge one.
        _refuse_size(max((prod(widths[k] for k in term) for term in numbered), default=0), table)
        categories = {k for k, variable in enumerate(variables) if variable.levels}
        blocks = list(code_terms(numbered, categories))
        sizes = (prod(len(variables[k].names(every)) for k, every in b.items()) for b in blocks)
        _refuse_size(sum(sizes), table)
        return cls(variables, [c for block in blocks for c in _columns(block, variables)])

    def within(self, subset: Table, whole: Table) -> Self:
        """This design of the whole table, without the columns that a subset cannot estimate.

        A coefficient keeps its name only if it keeps its meaning. Columns that are collinear in
        the whole table are a mistake in the formula, and stay for the caller to refuse.
        """
        if len(subset) == len(whole) or not self.columns:
            return self
        # Within a term the first level goes, so that it stands in for a base that is absent.
        terms = groupby(range(len(self.columns)), lambda k: self.columns[k].variables)
        order = [k for _, members in terms for k in reversed(list(members))]
        matrix = self.matrix(subset)
        if not (dropped := aliased_columns(matrix, order)):
            return self
        mistakes = aliased_columns(self.matrix(whole), order)
        kept = [k for k in range(len(order)) if k not in dropped]
        if mistakes:
            return replace(self, columns=[self.columns[k] for k in sorted({*kept, *mistakes})])
        weights = alias_weights(matrix[:, kept], matrix[:, dropped])
        left_out = [self.columns[k] for k in dropped]
        others = [column.name for column in left_out]
        columns = [
            replace(column, name=combined_name(column.name, row, others, subset.name))
            for column, row in zip((self.columns[k] for k in kept), weights, strict=True)
        ]
        return replace(self, columns=columns, left_out=left_out, aliases=weights.T.tolist())

    def idle_columns(self, categories_only: bool = False) -> list[str]:
        """Those that `matrix` reads though a subset has left them no coefficient."""
        used = {variable for column in self.columns for variable in column.variables}
        idle = (v for v in self.variables if v not in used and (v.is_factor or not categories_only))
        return [name for variable in idle for name in variable.columns]

    def matrix(self, table: Table, ones: Mapping[Variable, np.ndarray] | None = None) -> np.ndarray:
        """Rows by columns, for any table that has the variables' columns.

        After `within`, a row that the subset cannot estimate is all NaN. `ones` marks rows in
        which a number counts as 1.
        """
        values = {v: v.codes(table) if v.levels else v.numbers(table) for v in self.variables}
        for variable, rows in (ones or {}).items():
            values[variable] = np.where(rows[:, None], 1, values[variable])
        matrix = _products(self.columns, values, len(table))
        if self.left_out and self.columns:
            weights = np.array(self.aliases).T
            gap = np.abs(matrix @ weights - _products(self.left_out, values, len(table)))
            sizes = np.maximum(np.abs(matrix) @ np.abs(weights), 1e-3)
            matrix[(gap > 1e-6 * sizes).any(axis=1)] = np.nan
        return matrix

    def to_json(self) -> dict[str, Any]:
        numbers = {variable: number for number, variable in enumerate(self.variables)}

        def saved(column: Column) -> dict[str, Any]:
            own = [numbers[variable] for variable in column.variables]
            return vars(column) | {"variables": own, "positions": list(column.positions)}

        return {
            "variables": [variable.to_json() for variable in self.variables],
            "columns": list(map(saved, self.columns)),
            "left_out": list(map(saved, self.left_out)),
            "aliases": self.aliases,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        variables = tuple(map(Variable.from_json, saved["variables"]))

        def restored(column: dict[str, Any]) -> Column:
            own = tuple(variables[number] for number in column["variables"])
            return Column(column["name"], column["term"], own, tuple(column["positions"]))

        columns, left_out = (list(map(restored, saved[key])) for key in ("columns", "left_out"))
        return cls(variables, columns, left_out, saved["aliases"])


def _products(columns: list[Column], values: dict[Variable, np.ndarray], rows: int) -> np.ndarray:
    matrix = np.ones((rows, len(columns)), order="F")
    for k, column in enumerate(columns):
        for variable, position in zip(column.variables, column.positions, strict=True):
            own = values[variable]
            matrix[:, k] *= own == position if variable.levels else own[:, position]
    return matrix


def _refuse_size(width: int, table: Table) -> None:
    if width > MOST_COLUMNS or width * len(table) > MOST_CELLS:
        raise UserError(
            f"the formula has about {width:,} coefficients for {len(table):,} rows; the "
            f"limits are {MOST_COLUMNS:,} and {MOST_CELLS:,} cells. Make a large category a "
            "group, as in (1 | g)."
        )


def _columns(block: Block, variables: tuple[Variable, ...]) -> Iterator[Column]:
    """As in R, the first variable's levels change fastest."""
    own = tuple(variables[k] for k in block)
    choices = [
        list(enumerate(variable.names(every), 1 if variable.levels and not every else 0))
        for variable, every in zip(own, block.values(), strict=True)
    ]
    term = ":".join(variable.name for variable in own) or "Intercept"
    for backwards in product(*reversed(choices)):
        chosen = backwards[::-1]
        name = ":".join(name for _, name in chosen) or "Intercept"
        yield Column(name, term, own, tuple(position for position, _ in chosen))
