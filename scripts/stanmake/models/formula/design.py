"""A design matrix that can be made again for new rows, and saved without its table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np

from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula.algebra import Term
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

    def matrix(self, table: Table) -> np.ndarray:
        """Rows by columns, for any table that has the variables' columns."""
        values = {v: v.codes(table) if v.levels else v.numbers(table) for v in self.variables}
        matrix = np.ones((len(table), len(self.columns)), order="F")
        for k, column in enumerate(self.columns):
            for variable, position in zip(column.variables, column.positions, strict=True):
                own = values[variable]
                matrix[:, k] *= own == position if variable.levels else own[:, position]
        return matrix

    def to_json(self) -> dict[str, Any]:
        numbers = {variable: number for number, variable in enumerate(self.variables)}
        columns = [
            vars(c) | {"variables": [numbers[v] for v in c.variables], "positions": [*c.positions]}
            for c in self.columns
        ]
        return {"variables": [v.to_json() for v in self.variables], "columns": columns}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        variables = tuple(map(Variable.from_json, saved["variables"]))
        columns = []
        for column in saved["columns"]:
            own = tuple(variables[number] for number in column["variables"])
            columns.append(
                Column(**column | {"variables": own, "positions": tuple(column["positions"])})
            )
        return cls(variables, columns)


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
