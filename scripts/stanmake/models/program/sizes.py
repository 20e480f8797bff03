"""Works out a program's sizes and bounds from its data, where they are plain arithmetic."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stanmake.models.program.syntax_tree import Declaration, Tree, find, name_of

Shape = tuple[int, ...]
OPERATORS: dict[str, Callable[..., Any]] = {
    "Plus": operator.add,
    "Minus": operator.sub,
    "Times": operator.mul,
    "Divide": lambda a, b: int(a / b) if isinstance(a + b, int | np.integer) else a / b,
    "IntDivide": lambda a, b: int(a / b),
    "Equals": operator.eq,
    "NEquals": operator.ne,
    "Less": operator.lt,
    "Leq": operator.le,
    "Greater": operator.gt,
    "Geq": operator.ge,
    "And": lambda a, b: bool(a and b),
    "Or": lambda a, b: bool(a or b),
    "PMinus": operator.neg,
    "PNot": operator.not_,
    "Paren": lambda inner: inner,
    "TernaryIf": lambda test, yes, no: yes if test else no,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    # Of a matrix, Stan's size counts every value.
    "size": lambda x: len(x) if np.ndim(x) == 1 else None,
    "num_elements": np.size,
    "rows": lambda x: len(x) if np.ndim(x) == 2 else None,
    "cols": lambda x: np.shape(x)[1],
    "sum": np.sum,
    "min": lambda *x: np.min(x),
    "max": lambda *x: np.max(x),
}


def shape_of(declaration: Declaration, known: Mapping[str, Any]) -> Shape | None:
    sizes = [number(size, known) for size in declaration.sizes]
    return None if None in sizes else tuple(int(size or 0) for size in sizes)


def bounds_of(
    declaration: Declaration, known: Mapping[str, Any]
) -> tuple[float | None, float | None]:
    kind = declaration.constraint[0]
    ends = [number(end, known) for end in find(declaration.constraint, "expr")]
    low = ends[0] if kind in ("Lower", "LowerUpper") else None
    return low, ends[-1] if kind in ("Upper", "LowerUpper") else None


def number(tree: Tree, known: Mapping[str, Any]) -> float | None:
    """None for what only Stan can work out."""
    value = value_of(tree, known)
    return float(value) if isinstance(value, int | float | np.number | np.bool) else None


def value_of(tree: Tree, known: Mapping[str, Any]) -> Any:
    node: Tree = next(find(tree, "expr"), [None, [None]])[1]
    kind = node[0]
    if kind in ("IntNumeral", "RealNumeral"):
        return (int if kind == "IntNumeral" else float)(node[1].replace("_", ""))
    if kind == "Variable":
        return known.get(name_of(node))
    operands = [value_of(item, known) for item in find(node, "expr")]
    if kind is None or any(operand is None for operand in operands):
        return None
    try:
        if kind == "Indexed" and all(index[0] == "Single" for index in node[2]):
            return operands[0][tuple(position - 1 for position in operands[1:])]
        if kind == "FunApp":
            return FUNCTIONS[name_of(node)](*operands)
        # Between vectors and matrices, the operators are not NumPy's.
        name = node[2] if kind == "BinOp" else node[1] if kind == "PrefixOp" else kind
        return None if any(map(np.ndim, operands)) else OPERATORS[name](*operands)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        return None
