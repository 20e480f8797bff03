"""One variable of a formula, which remembers the data's levels, scaling or basis for new rows."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from stanmake.data.expressions import evaluate, is_summary, names_in
from stanmake.data.functions import LABELLING, TableScope, is_text
from stanmake.data.levels import encode, find_level, label, matching_levels, order_of, recode
from stanmake.data.nodes import Call, Constant, Name, Node, flag, function_name, parts_of, walk
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError, listing, shorten
from stanmake.models.formula.curves import CURVES, Curve, Polynomial, curve_from_json
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.syntax import bare
from stanmake.study.schema import Settings

__all__ = ["Expression", "Variable", "ordered_levels", "scale_levels"]

MOST_LEVELS = 1000
MOST_STEPS = 100
# The function that stands in for mo() in a design. Users cannot call it.
RANK = "rank of"
# These make a category of their first argument, whose name the coefficients take.
FACTORS = ("factor", "as.factor", "C", "relevel", "as.character")


def scale_levels(values: np.ndarray, column: str, settings: Settings) -> list[str]:
    """The levels from lowest to highest: all that `levels` lists, or else in natural order."""
    return _declared_order(encode(values)[1], column, settings)


def _declared_order(levels: list[str], column: str, settings: Settings) -> list[str]:
    if not (given := same_name(column, settings.levels)):
        return levels
    wanted = [_spelt_as_in(label(level), levels) for level in settings.levels[given]]
    if absent := [level for level in levels if level not in wanted]:
        raise UserError(f"levels of '{column}' lacks {listing(absent)}. List every level.")
    if len(set(wanted)) < len(wanted):
        raise UserError(f"levels of '{column}' lists a level twice. List each once.")
    return wanted


def _spelt_as_in(typed: str, levels: list[str]) -> str:
    """A level that no row has stays as typed."""
    if typed in levels:
        return typed
    found = matching_levels(typed, levels)
    return levels[found[0]] if len(found) == 1 else typed


def ordered_levels(values: np.ndarray, column: str, settings: Settings) -> list[str]:
    """The levels that occur, in the order of `scale_levels`; `reference` then comes first."""
    natural = encode(values)[1]
    present = set(natural)
    levels = [level for level in _declared_order(natural, column, settings) if level in present]
    if given := same_name(column, settings.reference):
        levels.insert(0, levels.pop(find_level(settings.reference[given], levels, column)))
    return levels


@dataclass(frozen=True, eq=False)
class Variable:
    """A number, a category, or a basis of several columns."""

    name: str
    # One, but for poly(x, z).
    inputs: tuple[Expression, ...]
    levels: list[str] | None = None
    curve: Curve | None = None
    # For scale() round a basis: what is taken from each column, and what it is divided by.
    scaling: list[list[float]] | None = None
    # A bare column, perhaps inside factor() or a basis.
    is_plain: bool = False
    # A category that is worked out as true or false, such as I(x > 5).
    is_condition: bool = False
    # For mo(): the levels in order. Its number is a level's rank among them, from 0.
    steps: list[str] | None = None

    @classmethod
    def learn(cls, node: Node, table: Table, settings: Settings) -> "Variable":
        inner = parts_of(node)[0] if parts_of(node) else node
        if function_name(node) == RANK:
            return _learn_ranks(inner, table, settings)
        if isinstance(node, Call) and node.function in CURVES:
            return _learn_basis(node, table, settings)
        if isinstance(node, Call) and node.function == "scale" and function_name(inner) in CURVES:
            return _scaled_basis(node, table, settings)
        if nested := [part for part in walk(node) if function_name(part) in CURVES]:
            raise UserError(f"{nested[0]} has several columns, so only scale() may go round it.")
        expression = Expression.learn(node, table, settings.center)
        values = expression.values(table)
        if is_text(values) or values.dtype == bool:
            return _learn_category(node, expression, values, table, settings)
        _refuse_constant(expression, table, bare(node))
        return cls(bare(node), (expression,), is_plain=isinstance(node, Name))

    @property
    def expression(self) -> Expression:
        return self.inputs[0]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.inputs for name in part.columns))

    @property
    def is_factor(self) -> bool:
        """Whether it reads its columns as labels, even those that hold numbers."""
        calls = (node for node in walk(self.expression.tree) if function_name(node) in LABELLING)
        labelled = {
            str(part) for call in calls for part in parts_of(call) if isinstance(part, Name)
        }
        return bool(self.steps) or (bool(labelled) and labelled == set(self.columns))

    @property
    def is_basis(self) -> bool:
        return self.curve is not None

    @property
    def is_raw(self) -> bool:
        """Whether its columns are plain powers."""
        return isinstance(self.curve, Polynomial) and self.curve.centres is None

    def names(self, every_level: bool) -> list[str]:
        """Those of its columns. Unless `every_level`, a category has none for its base."""
        if self.curve:
            return [f"{self.name}[{text}]" for text in self.curve.labels(len(self.inputs))]
        if self.levels is None or (self.is_condition and not every_level):
            return [self.name]
        return [f"{self.name}[{level}]" for level in self.levels[0 if every_level else 1 :]]

    def name_at(self, position: int) -> str:
        """That of the column at one of `Column.positions`."""
        if self.is_condition and position:
            return self.name
        return self.names(every_level=True)[position]

    def codes(self, table: Table) -> np.ndarray:
        """Each row's position among the levels."""
        values = self.expression.values(table)
        table.refuse(
            pd.isna(values), f"{self.name} has no level here. Correct or filter these rows."
        )
        if self.levels and set(self.levels) == {"False", "True"} and not is_text(values):
            values = values.astype(bool)
        return recode(values, self.levels or self.steps or [], self.name)

    def numbers(self, table: Table) -> np.ndarray:
        """A number's or a basis's values, as rows by columns."""
        if self.steps:
            return self.codes(table)[:, None].astype(float)
        inputs = [part.numbers(table) for part in self.inputs]
        matrix = self.curve.matrix(inputs) if self.curve else inputs[0][:, None]
        return (matrix - self.scaling[0]) / self.scaling[1] if self.scaling else matrix

    def to_json(self) -> dict[str, Any]:
        inputs = [part.to_json() for part in self.inputs]
        return vars(self) | {"inputs": inputs, "curve": asdict(self.curve) if self.curve else None}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        inputs = tuple(map(Expression.from_json, saved["inputs"]))
        curve = saved["curve"] and curve_from_json(saved["curve"])
        return replace(cls(**saved), inputs=inputs, curve=curve)


def _refuse_constant(expression: Expression, table: Table, name: str) -> None:
    if np.ptp(expression.numbers(table)) == 0:
        raise UserError(f"{name} is constant, so it can have no effect. Remove it.")


def _learn_category(
    node: Node, expression: Expression, values: np.ndarray, table: Table, settings: Settings
) -> Variable:
    subject, has_own_order = node, False
    while isinstance(subject, Call) and subject.function in FACTORS:
        has_own_order |= len(parts_of(subject)) > 1
        subject = dict(subject.named).get("x") or subject.arguments[0]
    name = bare(node) if subject is node else str(subject)
    made = None if isinstance(node, Name) else evaluate(node, TableScope(table))
    table.refuse(pd.isna(values), f"{name} has no level here. Filter these rows, or change it.")
    if isinstance(made, pd.Categorical) and (has_own_order or not isinstance(subject, Name)):
        levels = list(made.remove_unused_categories().categories)
    elif subject is not node and isinstance(subject, Name):
        levels = ordered_levels(table.values(name, as_labels=True), name, settings)
    else:
        levels = ordered_levels(values, name, settings)
    if len(levels) == 1:
        raise UserError(f"{name} is constant (always '{levels[0]}'). Remove it.")
    if len(levels) > MOST_LEVELS:
        raise UserError(
            f"{name} has {len(levels):,} levels, and a predictor may have {MOST_LEVELS:,}. "
            f"Make it a group: (1 | {name})."
        )
    return Variable(
        name,
        (expression,),
        levels,
        is_plain=isinstance(subject, Name),
        is_condition=values.dtype == bool and not isinstance(node, Name),
    )


def _learn_ranks(column: Node, table: Table, settings: Settings) -> Variable:
    """As in brms, whole numbers have a step for each unit, even one that no row has."""
    name, expression = bare(column), Expression.learn(column, table)
    values = expression.values(table)
    steps = scale_levels(values, name, settings)
    if len(encode(values)[1]) == 1:
        raise UserError(f"{name} is constant, so it can have no effect. Remove it.")
    count = len(steps) - 1
    if not same_name(name, settings.levels) and values.dtype != bool:
        if is_text(values) and not order_of(pd.unique(values)):
            raise UserError(
                f"mo({name}) needs the order of its levels. List them from lowest to highest: "
                f"levels: {{{name}: [{shorten(', '.join(steps))}]}}."
            )
        if not is_text(values) and not (values % 1).any():
            low, count = int(values.min()), int(np.ptp(values))
            steps = [str(low + step) for step in range(min(count, MOST_STEPS) + 1)]
    if count > MOST_STEPS:
        raise UserError(
            f"mo({name}) would have {count:,} steps, and may have {MOST_STEPS}. If {name} has few "
            f"values, list them under levels. If it has many, use s({name})."
        )
    return Variable(name, (expression,), is_plain=True, steps=steps)


def _learn_basis(call: Call, table: Table, settings: Settings) -> Variable:
    names, learn = CURVES[call.function]
    further = []
    if call.function == "poly":
        further = [part for part in call.arguments[1:] if _varies(part, table)]
    rest = tuple(part for k, part in enumerate(call.arguments) if not k or part not in further)
    given = replace(call, arguments=rest).bind("x", *names)
    nodes = [given.pop("x"), *further]
    # Knots are in the table's own units, and the basis is the same wherever zero is.
    center = settings.center if call.function == "poly" else {}
    inputs = tuple(Expression.learn(node, table, center) for node in nodes)
    for part in inputs:
        _refuse_constant(part, table, part.text)
    options = {
        name: flag(value) if name in ("raw", "intercept") else evaluate(value, TableScope(table))
        for name, value in given.items()
    }
    numbers = [part.numbers(table) for part in inputs]
    try:
        if texts := [name for name, value in options.items() if is_text(value)]:
            raise UserError(f"{texts[0]} takes numbers.")
        curve = learn(numbers, options)
    except UserError as error:
        raise UserError(f"{bare(call)}: {error}") from None
    is_plain = all(isinstance(node, Name) for node in nodes)
    return Variable(bare(call), inputs, curve=curve, is_plain=is_plain)


def _varies(node: Node, table: Table) -> bool:
    """Whether it may differ from row to row."""
    names = (part for part in walk(node, stop=is_summary) if isinstance(part, Name))
    return any(names_in(name, table.frame.columns) for name in names)


def _scaled_basis(call: Call, table: Table, settings: Settings) -> Variable:
    given = call.bind("x", "center", "scale")
    basis = Variable.learn(given["x"], table, settings)
    matrix = basis.numbers(table)
    centres, spreads = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1])
    if flag(given.get("center", Constant(True))):
        centres = matrix.mean(axis=0)
    if flag(given.get("scale", Constant(True))):
        spreads = np.sqrt(np.sum((matrix - centres) ** 2, axis=0) / (len(matrix) - 1))
    scaling = [centres.tolist(), np.where(spreads > 0, spreads, 1).tolist()]
    return replace(basis, name=bare(call), scaling=scaling)
