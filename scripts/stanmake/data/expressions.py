"""The one expression language, worked out on whole columns or on draws."""

import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmake.data import dates
from stanmake.data.categories import as_character
from stanmake.data.comparisons import (
    MEMBERSHIPS,
    ORDERINGS,
    TESTS,
    compare,
    refuse_unknown,
    spelled_as,
    texts_in,
    with_gaps,
)
from stanmake.data.functions import (
    BUILT_IN,
    GENERAL,
    LABELLING,
    NUMERIC,
    Scope,
    TableScope,
    as_numbers,
    is_text,
    names_a_column,
)
from stanmake.data.levels import as_number, in_order
from stanmake.data.nodes import Call, Constant, Name, Node, flag, function_name, parts_of, walk
from stanmake.data.parser import read_tree
from stanmake.data.summaries import SUMMARIES, WINDOWS
from stanmake.errors import UserError, shorten, suggest
from stanmake.on_disk import OnDisk

LONGEST = 5000
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    **dict.fromkeys(("%", "%%"), np.mod),
    **dict.fromkeys(("//", "%/%"), np.floor_divide),
}
CONNECTIVES = ("&", "|", "||", "!")
PREDICATES = ("notna", "is.na", "between", "grepl", "startsWith", "endsWith")
CHOICES = ("ifelse", "if_else")
FUNCTIONS = NUMERIC | GENERAL | LABELLING
OF_ROWS = SUMMARIES | WINDOWS


def parse(text: str, exact_names: Iterable[str] = ()) -> Node:
    """A syntax tree. `exact_names`, such as `care[mown]`, win over any other reading."""
    if len(text) > LONGEST:
        raise UserError(f"an expression may have {LONGEST:,} characters. Split it with derive.")
    return read_tree(text, exact_names)


def names_in(tree: Node, known: Collection[str] = ()) -> list[str]:
    """The columns or parameters that a tree reads, in order. pi, T and F count if `known`."""
    known = list(known)
    names = dict.fromkeys(node.name for node in walk(tree) if isinstance(node, Name))
    return [name for name in names if name not in BUILT_IN or names_a_column(name, known)]


def evaluate(tree: Node, scope: Scope) -> Any:
    with np.errstate(all="ignore"):
        try:
            return _Evaluator(scope).value(tree)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            reason = "its parts differ in length" if "broadcast" in str(error) else error
            raise UserError(f"cannot work out {shorten(str(tree))}: {reason}.") from None
        except RecursionError:
            raise UserError(f"{shorten(tree.typed)} is too long. Split it with derive.") from None


def as_column(tree: Node, scope: TableScope) -> np.ndarray:
    """One value for each row of the scope's table: numbers, truth values, or objects for text."""
    return _for_each_row(evaluate(tree, scope), tree, scope)


def column_of(tree: Node, scope: TableScope) -> np.ndarray:
    """As `as_column`, and what factor() or cut() made keeps the order of its levels."""
    value = evaluate(tree, scope)
    if isinstance(value, pd.Categorical):
        value = in_order(np.asarray(value, dtype=object), tuple(value.categories))
    return _for_each_row(value, tree, scope)


def _for_each_row(value: Any, tree: Node, scope: TableScope) -> np.ndarray:
    values = np.asarray(value, dtype=object if is_text(value) else None)
    if values.shape not in ((), (len(scope.table),)):
        raise UserError(f"{tree} gives {values.size} values for {len(scope.table)} rows.")
    return np.broadcast_to(values, len(scope.table))


def one_a_group(tree: Node) -> Node:
    """Outside a summary, a pick such as x[time == 0] stands for the one value of each group."""
    if _picks_rows(tree):
        return Call("only", (tree,))
    return tree.with_parts(one_a_group) if isinstance(tree, Call) and not _reduces(tree) else tree


def is_condition(tree: Node) -> bool:
    return function_name(tree) in (*TESTS, *MEMBERSHIPS, *CONNECTIVES, *PREDICATES)


def is_true(value: Any, tree: Node) -> np.ndarray:
    """Where a condition holds. A gap does not."""
    value = np.asarray(value)
    if is_text(value) or not (np.isin(value, (0, 1)) | pd.isna(value)).all():
        raise UserError(f"{tree} is not a condition. Compare it, as in x > 0.")
    return value == 1


def is_summary(node: Node) -> bool:
    """Whether it reads a whole column, as mean(x) and lag(x) do and max(x, 0) does not."""
    return _reduces(node) or function_name(node) in WINDOWS


def _reduces(node: Node) -> bool:
    if not isinstance(node, Call) or node.function not in SUMMARIES:
        return False
    return node.function not in NUMERIC or len(node.arguments) == 1


def spell_out_scale(call: Call) -> Node:
    """scale(x) as (x - mean(x)) / sd(x), and likewise with R's options."""
    given = call.bind("x", "center", "scale")
    x = given["x"]
    centre, spread = (given.get(name, Constant(True)) for name in ("center", "scale"))
    if _truth(centre) is not False:
        x = Call("-", (x, Call("mean", (x,)) if _truth(centre) else centre))
    if _truth(spread) and _truth(centre):
        spread = Call("sd", (given["x"],))
    elif _truth(spread):
        # About any other centre, R divides by the root mean square.
        squares = Call("sum", (Call("^", (x, Constant(2))),))
        freedom = Call("-", (Call("count", (x,)), Constant(1)))
        spread = Call("sqrt", (Call("/", (squares, freedom)),))
    return x if _truth(spread) is False else Call("/", (x, spread))


def _truth(node: Node) -> bool | None:
    return node.value if isinstance(node, Constant) and isinstance(node.value, bool) else None


def _spell_out_between(call: Call) -> Node:
    given = call.bind("x", "left", "right", required=3)
    tests = Call(">=", (given["x"], given["left"])), Call("<=", (given["x"], given["right"]))
    return Call("&", tests)


def _spell_out_cases(call: Call) -> Node:
    """dplyr's case_when(), in which a condition with a gap does not hold."""
    named = dict(call.named)
    result = named.pop(".default", Constant(None))
    for case in reversed(call.arguments):
        if named or function_name(case) != "~":
            raise UserError("write case_when(CONDITION ~ VALUE, ..., .default = VALUE).")
        test, value = parts_of(case)
        result = Call("ifelse", (Call("coalesce", (test, Constant(False))), value, result))
    return result


SPELLED_OUT: dict[str, Callable[[Call], Node]] = {
    "scale": spell_out_scale,
    "between": _spell_out_between,
    "case_when": _spell_out_cases,
}


class _Evaluator:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def value(self, node: Node) -> Any:
        if isinstance(node, Constant):
            return np.nan if node.value is None else node.value
        if isinstance(node, Name):
            is_built_in = node.name in BUILT_IN and not self.scope.has(node.name)
            return BUILT_IN[node.name] if is_built_in else self.scope.lookup(node.name)
        function = node.function
        if function in ARITHMETIC:
            return self.calculate(node)
        if function in CONNECTIVES:
            return self.connect(node)
        if function in TESTS or function in MEMBERSHIPS:
            return self.compare(node)
        if function in CHOICES:
            return self.choose(node)
        if function == "[":
            return self.pick(node)
        if function in SPELLED_OUT:
            return self.value(SPELLED_OUT[function](node))
        return self.summarise(node) if is_summary(node) else self.apply(node)

    def calculate(self, node: Call) -> Any:
        values = [self.value(part) for part in node.arguments]
        may_be_dates = (
            node.function in ("+", "-") and len(values) == 2 and any(map(is_text, values))
        )
        if may_be_dates and (found := dates.arithmetic(node.function, *values)) is not None:
            return found
        numbers = [
            as_numbers(value, str(part) if is_text(value) else "")
            for value, part in zip(values, node.arguments, strict=True)
        ]
        return ARITHMETIC[node.function](*(numbers if len(numbers) == 2 else [0, *numbers]))

    def number(self, node: Node) -> np.ndarray:
        value = self.value(node)
        return as_numbers(value, str(node) if is_text(value) else "")

    def labels(self, node: Node) -> Any:
        is_column = isinstance(node, Name) and self.scope.has(node.name)
        return self.scope.labels(str(node)) if is_column else self.value(node)

    def refuse_doubtful_truths(self, nodes: Iterable[Node]) -> None:
        """Beside a column `t`, the T of `wet == T` could be either."""
        for node in nodes:
            name = node.name if isinstance(node, Name) else ""
            if name in ("T", "F") and self.scope.has(name) and self.scope.spelling(name) != name:
                raise UserError(f"{name} may be a column. Write {name.lower()}, TRUE or FALSE.")

    def connect(self, node: Call) -> Any:
        values = np.broadcast_arrays(*map(self.number, node.arguments))
        true = np.array([is_true(*pair) for pair in zip(values, node.arguments, strict=True)])
        gaps = np.isnan(values)
        if node.function == "!":
            return with_gaps(~true[0], gaps[0])
        if node.function == "&":
            return with_gaps(true.all(0), gaps.any(0) & (true | gaps).all(0))
        return with_gaps(true.any(0), gaps.any(0) & ~true.any(0))

    def choose(self, node: Call) -> Any:
        self.refuse_doubtful_truths(parts_of(node))
        given = node.bind("test", "yes", "no", required=3)
        test, yes, no = (
            self.number(given["test"]),
            self.value(given["yes"]),
            self.value(given["no"]),
        )
        if is_text(yes) or is_text(no):
            yes, no = as_character(yes), as_character(no)
        return with_gaps(np.where(is_true(test, given["test"]), yes, no), np.isnan(test))

    def compare(self, node: Call) -> Any:
        if Constant(None) in node.arguments:
            raise UserError(f"{node} is never true or false. To ask for a gap, write is.na(x).")
        if node.function in ("==", "!="):
            self.refuse_doubtful_truths(node.arguments[1:])
        left, right = map(self.value, node.arguments)
        first, second = node.arguments
        # As in R, the label "3" equals the number 3.
        if node.function not in ORDERINGS and not names_in(second):
            if is_text(left) and not is_text(right) and isinstance(first, Name):
                right = np.asarray(right, dtype=object)
            elif is_text(right) and not is_text(left):
                numbers = np.vectorize(as_number, otypes=[float])(right)
                right = right if np.isnan(numbers).any() else numbers
        if is_text(left) != is_text(right):
            raise UserError(f"{node} compares text with a number. Check the quotes.")
        if is_text(left):
            left, right = np.asarray(left, dtype=object), np.asarray(right, dtype=object)
            if not names_in(second):
                right = self.respelled(right, first, left, node.function)
            elif not names_in(first):
                left = self.respelled(left, second, right, node.function)
            elif node.function not in ORDERINGS:
                left = spelled_as(left, [t for t in texts_in(right) if not t[0].isdigit()])
        return compare(node.function, left, right)

    def respelled(self, typed: Any, column: Node, values: Any, how: str) -> Any:
        known = self.scope.known_levels(column.name) if isinstance(column, Name) else None
        typed = spelled_as(typed, known or texts_in(values))
        if known and how not in ORDERINGS:
            refuse_unknown(typed, known, str(column))
        return typed

    def pick(self, node: Call) -> Any:
        whole, indices = self.value(node.arguments[0]), node.arguments[1:]
        value: Any = whole if isinstance(whole, OnDisk) else np.asarray(whole)
        if _picks_rows(node):
            return self.scope.select(value, is_true(self.value(indices[0]), indices[0]))
        for position in map(self.value, indices):
            if not isinstance(position, int) or not 1 <= position <= len(value):
                raise UserError(f"in {node}, an index runs from 1 to {len(value)}.")
            value = self.scope.element(value, position - 1)
        return value

    def summarise(self, node: Call) -> Any:
        named = dict(node.named)
        if not flag(named.pop("na.rm", Constant(True))):
            raise UserError(f"{node}: summaries always skip gaps. Leave na.rm out.")
        call = Call(node.function, node.arguments, tuple(named.items()))
        if len(call.arguments) == 1 and not named:
            [x] = call.arguments
            if call.function == "count" and is_condition(x):
                return self.scope.reduce("sum", is_true(self.value(x), x))
            if call.function == "sum":
                return self.total(x)
        return self.run(call, OF_ROWS[call.function], self.value, self.scope)

    def total(self, node: Node) -> Any:
        """The sum of no rows is 0, but that of nothing but gaps is a gap."""
        values = self.number(node)
        rows = np.ones(values.shape)
        for pick in filter(_picks_rows, walk(node, stop=is_summary)):
            assert isinstance(pick, Call)
            chosen = is_true(self.value(pick.arguments[1]), pick.arguments[1])
            rows = rows * self.scope.select(np.ones(chosen.shape), chosen)
        reduce = self.scope.reduce
        unknown = (reduce("count", values) == 0) & (reduce("count", rows) > 0)
        return with_gaps(reduce("sum", values), unknown)

    def apply(self, node: Call) -> Any:
        name = node.function
        if name not in FUNCTIONS:
            if not name[0].isalpha() and name[0] not in "._":
                raise UserError(f"'{shorten(str(node))}' is not part of the expression language.")
            choices = [n for n in (*FUNCTIONS, *OF_ROWS, *CHOICES, *SPELLED_OUT) if n != ":"]
            raise UserError(f"unknown function '{shorten(name)}'. {suggest(name, choices)}")
        if name == "seq":
            named = tuple(("start" if key == "from" else key, value) for key, value in node.named)
            node = Call(name, node.arguments, named)
        read = self.number if name in NUMERIC else self.labels if name in LABELLING else self.value
        return self.run(node, FUNCTIONS[name], read)

    def run(
        self, call: Call, function: Callable[..., Any], read: Callable[[Node], Any], *first: Any
    ) -> Any:
        """Call a function with arguments matched to its parameters, whose _ stands for R's dot."""
        call = replace(call, named=tuple((n.replace("_", "."), value) for n, value in call.named))
        parameters = list(inspect.signature(function).parameters.values())[len(first) :]
        names = [parameter.name.replace("_", ".") for parameter in parameters]
        if parameters[0].kind is inspect.Parameter.VAR_POSITIONAL:
            given, listed = dict(call.named), call.arguments
            if given.keys() - set(names[1:]) or not (listed or call.function == "c"):
                raise UserError(f"{call}: {call.function} does not take these arguments.")
        else:
            required = sum(p.default is inspect.Parameter.empty for p in parameters)
            given, listed = call.bind(*names, required=required), ()
        named = {name.replace(".", "_"): read(value) for name, value in given.items()}
        return function(*first, *map(read, listed), **named)


def _picks_rows(node: Node) -> bool:
    if not isinstance(node, Call) or node.function != "[":
        return False
    return len(node.arguments) == 2 and not isinstance(node.arguments[1], Constant)
