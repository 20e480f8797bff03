"""A transformed response, such as log(y + 1): the way back, and the Jacobian."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from stanmake.data.nodes import Call, Name, Node, function_name, parts_of, walk
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.links import LOGARITHMS

Function = Callable[[np.ndarray, float], np.ndarray]
# For each step with its constant c: the inverse, and that inverse's derivative.
INVERSES: dict[str, tuple[Function, Function]] = {
    "I": (lambda t, c: t, lambda t, c: np.ones_like(t)),
    "Add": (lambda t, c: t - c, lambda t, c: np.ones_like(t)),
    "Sub": (lambda t, c: t + c, lambda t, c: np.ones_like(t)),
    "Sub from": (lambda t, c: c - t, lambda t, c: np.ones_like(t)),
    "Mult": (lambda t, c: t / c, lambda t, c: np.full_like(t, 1 / c)),
    "Div": (lambda t, c: t * c, lambda t, c: np.full_like(t, c)),
    "log": (lambda t, c: np.exp(t), lambda t, c: np.exp(t)),
    "log1p": (lambda t, c: np.expm1(t), lambda t, c: np.exp(t)),
    "log to base": (lambda t, c: c**t, lambda t, c: c**t * np.log(c)),
    "log2": (lambda t, c: 2**t, lambda t, c: 2**t * np.log(2)),
    "log10": (lambda t, c: 10**t, lambda t, c: 10**t * np.log(10)),
    "sqrt": (lambda t, c: t**2, lambda t, c: 2 * t),
    "logit": (lambda t, c: special.expit(t), lambda t, c: special.expit(t) * special.expit(-t)),
}
LINEAR = {"I", "Add", "Sub", "Sub from", "Mult", "Div"}
OPERATORS = {"+": "Add", "-": "Sub", "*": "Mult", "/": "Div"}


@dataclass(frozen=True)
class ResponseScale:
    column: str
    # From the outermost step inwards.
    steps: list[tuple[str, float]]

    @property
    def is_linear(self) -> bool:
        return all(step in LINEAR for step, _ in self.steps)

    @property
    def is_logged(self) -> bool:
        return any(step in (*LOGARITHMS, "log to base") for step, _ in self.steps)

    def original(self, values: np.ndarray) -> np.ndarray:
        for step, constant in self.steps:
            values = INVERSES[step][0](values, constant)
        return values

    def log_jacobian(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros(len(values))
        for step, constant in self.steps:
            inverse, slope = INVERSES[step]
            with np.errstate(divide="ignore"):
                total -= np.log(np.abs(slope(values, constant)))
            values = inverse(values, constant)
        return total


def find_scale(response: Expression, table: Table) -> ResponseScale:
    node, steps = response.tree, []
    while not isinstance(node, Name):
        function, parts = function_name(node), parts_of(node)
        if function in INVERSES and len(parts) == 1:
            steps.append((function, 0.0))
            node = parts[0]
            continue
        if isinstance(node, Call) and function == "log":
            given = node.bind("x", "base", required=2)
            if not _varies(given["base"]):
                base = Expression.learn(given["base"], table).numbers(table)[0]
                steps.append(("log to base", float(base)))
                node = given["x"]
                continue
        if function in OPERATORS and len(parts) == 2 and _varies(parts[0]) != _varies(parts[1]):
            step, on_left = OPERATORS[function], _varies(parts[0])
            step += "" if on_left or step in ("Add", "Mult") else " from"
            inner, other = parts if on_left else parts[::-1]
            if step in INVERSES and (constant := Expression.learn(other, table).numbers(table)[0]):
                steps.append((step, float(constant)))
                node = inner
                continue
        raise UserError(
            f"the response {response.text} must be one column, perhaps inside log, sqrt, logit or "
            "scale, or with a constant. For anything else, derive a column under prepare."
        )
    return ResponseScale(node.name, steps)


def _varies(node: Node) -> bool:
    return any(isinstance(part, Name) for part in walk(node))
