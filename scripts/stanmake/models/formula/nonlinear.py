"""A non-linear formula's right side: an expression of parameters and columns, in NumPy and Stan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from stanmake.data.nodes import (
    Call,
    Constant,
    Name,
    Node,
    function_name,
    node_from_json,
    node_to_json,
    walk,
)
from stanmake.data.table import Table
from stanmake.errors import UserError, shorten, suggest
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.response import Rows
from stanmake.models.formula.syntax import BARS, bare


class Operation(NamedTuple):
    in_numpy: Callable[..., Any]
    # With {0}, {1}... for its arguments.
    in_stan: str

    @property
    def arity(self) -> int:
        return self.in_stan.count("{")


SAME_IN_BOTH = (
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "square", "abs"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
)
# What may be done to a parameter. Columns alone have the whole expression language.
OPERATIONS = {
    "+": Operation(np.add, "({0} + {1})"),
    "-": Operation(np.subtract, "({0} - {1})"),
    "*": Operation(np.multiply, "({0} * {1})"),
    "/": Operation(np.divide, "({0} / {1})"),
    "<": Operation(lambda a, b: 1.0 * (a < b), "({0} < {1} ? 1.0 : 0.0)"),
    "<=": Operation(lambda a, b: 1.0 * (a <= b), "({0} <= {1} ? 1.0 : 0.0)"),
    ">": Operation(lambda a, b: 1.0 * (a > b), "({0} > {1} ? 1.0 : 0.0)"),
    ">=": Operation(lambda a, b: 1.0 * (a >= b), "({0} >= {1} ? 1.0 : 0.0)"),
    **{name: Operation(getattr(np, name), name + "({0})") for name in SAME_IN_BOTH},
    **dict.fromkeys(("^", "pow"), Operation(np.power, "pow({0}, {1})")),
    **dict.fromkeys(("inv_logit", "plogis"), Operation(special.expit, "inv_logit({0})")),
    **dict.fromkeys(("logit", "qlogis"), Operation(special.logit, "logit({0})")),
    **dict.fromkeys(("Phi", "pnorm"), Operation(special.ndtr, "Phi({0})")),
    **dict.fromkeys(("pmin", "fmin"), Operation(np.minimum, "fmin({0}, {1})")),
    **dict.fromkeys(("pmax", "fmax"), Operation(np.maximum, "fmax({0}, {1})")),
    "step": Operation(lambda x: 1.0 * (x >= 0), "({0} >= 0 ? 1.0 : 0.0)"),
    "ifelse": Operation(np.where, "({0} != 0 ? {1} : {2})"),
    "I": Operation(lambda x: x, "{0}"),
}
ONLY_IN_STAN = ("square", "pow", "Phi", "pnorm", "fmin", "fmax", "step")


def target_of(number: int) -> str:
    """Of a predictor that is one of several behind the mean, counted from 0."""
    return f"mu{number + 1}"


@dataclass(frozen=True)
class Nonlinear:
    """In `tree`, the parameters are mu1, mu2... and what the columns give is given1, given2..."""

    text: str
    link: str
    parameters: tuple[str, ...]
    tree: Node
    given: tuple[Expression, ...]

    @classmethod
    def learn(
        cls,
        right: Node,
        link: str,
        parameters: Sequence[str],
        table: Table,
        center: Mapping[str, float],
    ) -> Self:
        given: dict[Node, Name] = {}

        def rewritten(node: Node) -> Node:
            if isinstance(node, Name) and node.name in parameters:
                return Name(target_of(parameters.index(node.name)))
            if isinstance(node, Constant) and isinstance(node.value, int | float):
                if np.isfinite(node.value):
                    return Constant(float(node.value))
            elif isinstance(node, Call) and _needs_stan(node, parameters):
                return _checked(node).with_parts(rewritten)
            return given.setdefault(node, Name(f"given{len(given) + 1}"))

        tree = rewritten(right)
        expressions = tuple(Expression.learn(node, table, center) for node in given)
        return cls(bare(right), link, tuple(parameters), tree, expressions)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.given for name in part.columns))

    @property
    def given_names(self) -> list[str]:
        return [f"given{number}" for number in range(1, len(self.given) + 1)]

    def rows(self, table: Table) -> Rows:
        pairs = zip(self.given_names, self.given, strict=True)
        return {name: expression.numbers(table) for name, expression in pairs}

    def value(self, rows: Rows, etas: Mapping[str, np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _value_of(self.tree, rows, etas)

    def in_stan(self) -> str:
        """For one row, with {NAME} wherever a name stands."""

        def of(node: Node) -> str:
            if isinstance(node, Call):
                return OPERATIONS[node.function].in_stan.format(*map(of, node.arguments))
            return f"{{{node}}}" if isinstance(node, Name) else f"{node.value!r}"

        return of(self.tree)

    def saved(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "link": self.link,
            "parameters": list(self.parameters),
            "tree": node_to_json(self.tree),
            "given": [expression.to_json() for expression in self.given],
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        given = tuple(map(Expression.from_json, saved["given"]))
        tree = node_from_json(saved["tree"])
        return cls(saved["text"], saved["link"], tuple(saved["parameters"]), tree, given)


def _needs_stan(call: Call, parameters: Sequence[str]) -> bool:
    return any(
        function_name(node) in (*ONLY_IN_STAN, "|")
        or (isinstance(node, Name) and node.name in parameters)
        for node in walk(call)
    )


def _checked(call: Call) -> Call:
    """The call with its arguments by position, and a sign as a subtraction from zero."""
    function = call.function
    if function in BARS:
        raise UserError(
            f"({shorten(bare(call))}) belongs in the formula of a parameter, as in "
            "top ~ 1 + (1 | group)."
        )
    if function not in OPERATIONS:
        named = [name for name in OPERATIONS if name[0].isalpha()]
        hint = {"min": "Write pmin.", "max": "Write pmax."}.get(function) or suggest(
            function, named
        )
        raise UserError(
            f"'{function}' cannot be applied to a parameter, in {shorten(bare(call))}. {hint}"
        )
    if function in ("+", "-") and len(call.arguments) == 1:
        return Call(function, (Constant(0.0), *call.arguments))
    if function == "ifelse":
        given = call.bind("test", "yes", "no", required=3)
        return Call(function, (given["test"], given["yes"], given["no"]))
    if call.named or len(call.arguments) != OPERATIONS[function].arity:
        count = "one argument" if OPERATIONS[function].arity == 1 else "two arguments"
        raise UserError(f"in {shorten(bare(call))}, {function}() takes {count}, by position.")
    return call


def _value_of(node: Node, rows: Rows, etas: Mapping[str, np.ndarray]) -> Any:
    # No closure: one that calls itself is a cycle, and would keep these arrays alive.
    if isinstance(node, Name):
        return etas[node.name] if node.name in etas else rows[node.name][:, None]
    if isinstance(node, Constant):
        return node.value
    return OPERATIONS[node.function].in_numpy(*(_value_of(n, rows, etas) for n in node.arguments))
