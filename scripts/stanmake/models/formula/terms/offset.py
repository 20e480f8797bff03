"""offset(x): a term whose coefficient is 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from stanmake.data.nodes import Call, function_name, walk
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.links import LOGARITHMS, UNIT_LINKS
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.response import Rows
from stanmake.models.formula.terms.base import Context, Description, GroupChoice, Learnt, Term

# On a logarithmic scale this is a factor of 7e10, which no two exposures differ by.
WIDEST = 25
# Over a narrower range, an exposure and its exponential are too alike to tell apart.
NARROWEST_DOUBTED = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Offset(Term):
    kind = "offset"
    functions = ("offset",)
    position = 3
    explains = False

    expression: Expression

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        found: list[Learnt] = []
        for number, call in enumerate(calls):
            expression = Expression.learn_offset(call, context.whole, context.settings.center)
            values = expression.numbers(context.table)
            key, notes = f"offset {context.target} {number}", _doubts(expression, values, context)
            term = cls(key=key, target=context.target, expression=expression, notes=notes)
            found.append((term, {"offsets": values}))
        return found

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return rows["offsets"][:, None]

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray:
        return self.expression.numbers(table)[:, None]

    def held_columns(self) -> list[str]:
        return self.expression.columns

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description = Description([self.expression.text])
        description.add_columns(self.expression.columns)
        return description

    def saved(self) -> dict[str, Any]:
        return {"expression": self.expression.to_json()}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(key=key, target=target, expression=Expression.from_json(saved["expression"]))


def _doubts(expression: Expression, values: np.ndarray, context: Context) -> tuple[str, ...]:
    """Catches an exposure whose logarithm was forgotten."""
    is_mean, link = context.parameter == "mu", context.link
    scale = "log" if link == "logm1" or (is_mean and context.response.is_logged) else link
    is_logged = any(function_name(node) in LOGARITHMS for node in walk(expression.tree))
    if is_logged or scale not in ("log", *UNIT_LINKS):
        return ()
    offset, remedy = f"offset({expression.text})", f"write offset(log({expression.text}))"
    if np.ptp(values) > WIDEST:
        raise UserError(
            f"{offset} runs from {values.min():g} to {values.max():g}, but is added on the {scale}"
            f" scale, where no data could follow it. For an exposure, {remedy}."
        )
    y = context.y
    if not is_mean or link != "log" or min(values.min(), y.min() + 1e-300) <= 0:
        return ()
    # How well each reading shares the response's total out among the rows.
    as_written, as_exposure = (y @ special.log_softmax(v) for v in (values, np.log(values)))
    if np.ptp(values) < NARROWEST_DOUBTED or as_written >= as_exposure:
        return ()
    return (
        f"{offset} multiplies the mean by exp({expression.text}), but the response rises more"
        f" nearly in proportion to {expression.text}. If that is an exposure, {remedy}.",
    )


KINDS = [Offset]
