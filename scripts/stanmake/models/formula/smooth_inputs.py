"""The inputs of s(), t2() and gp(), and their `by`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stanmake.data.expressions import names_in
from stanmake.data.nodes import Call
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula import syntax
from stanmake.models.formula.terms.base import (
    Context,
    Product,
)
from stanmake.models.formula.variables import Variable as FormulaVariable

MOST_BY_LEVELS = 30
# Two inputs whose spreads differ by more than this are probably in different units.
MOST_STRETCH = 10


@dataclass(frozen=True)
class Inputs:
    """What a term is a function of, and what multiplies it: a number, or being of one level."""

    numbers: tuple[FormulaVariable, ...]
    by: FormulaVariable | None = None
    # The level's position, where `by` is a category.
    code: int = 0

    @classmethod
    def learn(cls, call: Call, context: Context) -> Self:
        if len(call.arguments) not in (1, 2) or not all(map(names_in, call.arguments)):
            raise UserError(
                f"it takes one or two inputs, and options by name: {call.function}(x, k = 10)."
            )
        # Where zero lies makes no difference to a curve, and its figure has the table's units.
        uncentred = context.settings.model_copy(update={"center": {}})
        numbers = [FormulaVariable.learn(node, context.whole, uncentred) for node in call.arguments]
        for variable in (variable for variable in numbers if variable.levels or variable.is_basis):
            raise UserError(
                f"{variable.name} is not a number. For a curve in each level of a category, write"
                f" {call.function}(x, by = CATEGORY); for a group, (1 | GROUP); for dates, derive"
                " a number of days under prepare."
            )
        node = dict(call.named).get("by")
        by = FormulaVariable.learn(node, context.whole, context.settings) if node else None
        if by and (by.is_basis or len(by.levels or ()) > MOST_BY_LEVELS):
            raise UserError(f"by takes a number, or a category of up to {MOST_BY_LEVELS} levels.")
        return cls(tuple(numbers), by)

    def each_level(self, table: Table) -> Iterator[Self]:
        """One for each level that the table has; itself, unless `by` is a category."""
        codes = np.unique(self.by.codes(table)) if self.by and self.by.levels else [0]
        return (replace(self, code=int(code)) for code in codes)

    @property
    def level(self) -> str:
        return self.by.levels[self.code] if self.by and self.by.levels else ""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.numbers)

    @property
    def is_by_number(self) -> bool:
        return self.by is not None and not self.by.levels

    @property
    def every(self) -> Product:
        return (*self.numbers, self.by) if self.by else self.numbers

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for variable in self.every for name in variable.columns))

    def stem(self, prefix: str) -> str:
        """What its parameters are named after, in all levels."""
        return prefix + "_".join(variable.name for variable in self.every)

    def own_stem(self, prefix: str) -> str:
        return f"{self.stem(prefix)}[{self.level}]" if self.level else self.stem(prefix)

    def name(self, function: str) -> str:
        """As in `s(x)`, or `s(x):site[a]`."""
        name = f"{function}({', '.join(self.names)})"
        by = f":{self.by.name}" if self.by else ""
        return f"{name}{by}[{self.level}]" if self.level else name + by

    def points(self, table: Table) -> np.ndarray:
        return np.hstack([variable.numbers(table) for variable in self.numbers])

    def multiplier(self, table: Table) -> np.ndarray:
        if self.by is None:
            return np.ones(len(table))
        if self.by.levels:
            return 1.0 * (self.by.codes(table) == self.code)
        return self.by.numbers(table)[:, 0]

    def doubts_on_units(self, call: Call, table: Table) -> tuple[str, ...]:
        """For a term that measures distance alike along both inputs."""
        spreads = self.points(table).std(axis=0)
        if spreads.max() <= MOST_STRETCH * spreads.min():
            return ()
        names = ", ".join(self.names)
        return (
            f"{syntax.bare(call)} takes a step of 1 in either input for the same distance, but"
            f" one has {spreads.max() / spreads.min():,.0f} times the spread of the other. If"
            f" their units differ, write t2({names}).",
        )

    def to_json(self) -> dict[str, Any]:
        numbers = [variable.to_json() for variable in self.numbers]
        return {"numbers": numbers, "by": self.by and self.by.to_json(), "code": self.code}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        by = saved["by"] and FormulaVariable.from_json(saved["by"])
        return cls(tuple(map(FormulaVariable.from_json, saved["numbers"])), by, saved["code"])
