"""An expression of columns that has learnt the data's summaries, so that it suits any new row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stanmake.data.categories import cut_points
from stanmake.data.expressions import as_column, evaluate, is_summary, spell_out_scale
from stanmake.data.functions import BUILT_IN, TableScope, as_numbers
from stanmake.data.nodes import (
    Call,
    Constant,
    Name,
    Node,
    node_from_json,
    node_to_json,
    walk,
)
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula.centring import Centring
from stanmake.models.formula.syntax import refuse_unsupported


class _NewRows(TableScope):
    """A few rows need not have every level that an expression names."""

    def known_levels(self, name: str) -> None:
        return None


@dataclass(frozen=True)
class Expression:
    """`tree` works row by row: `center` is written into it, and summaries are now constants."""

    text: str
    tree: Node
    # The columns that `center` moved, and by how much.
    shifts: dict[str, float]

    @classmethod
    def learn(cls, tree: Node, table: Table, center: Mapping[str, float] | None = None) -> Self:
        for node in walk(tree):
            refuse_unsupported(node)
        centring, scope = Centring(center or {}), TableScope(table)
        if isinstance(tree, Name) and scope.has(tree.name):
            return cls(str(tree), centring.centred(tree), centring.shifts)
        # Mistakes are told in the user's words, before the tree is rewritten.
        as_column(tree, scope)
        pinned = _pinned(centring.centred(tree), scope)
        if np.size(evaluate(pinned, _NewRows(table.holding(table.frame[:1])))) > 1:
            raise UserError(f"{tree} pairs the rows with a list, so suits no new row. Derive it.")
        return cls(str(tree), pinned, centring.shifts)

    @classmethod
    def learn_offset(cls, call: Call, table: Table, center: Mapping[str, float]) -> Self:
        """The argument of offset(), which no centred column may stand in."""
        tree = call.bind("x")["x"]
        Centring(center).refuse(tree, "offset()")
        return cls.learn(tree, table)

    @property
    def columns(self) -> list[str]:
        """Those that new rows need."""
        return list(dict.fromkeys(node.name for node in walk(self.tree) if isinstance(node, Name)))

    def values(self, table: Table) -> np.ndarray:
        for name in self.columns:
            table.find(name)
        return as_column(self.tree, _NewRows(table))

    def numbers(self, table: Table) -> np.ndarray:
        values = as_numbers(self.values(table), self.text)
        table.refuse(
            ~np.isfinite(values),
            f"{self.text} is not a finite number. Correct or filter these rows, "
            "or change the expression.",
        )
        return values

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "tree": node_to_json(self.tree), "shifts": dict(self.shifts)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["text"], node_from_json(saved["tree"]), saved["shifts"])


def _pinned(node: Node, scope: TableScope) -> Node:
    """The tree with all that depends on other rows replaced by its value."""
    if isinstance(node, Name) and node.name in BUILT_IN and not scope.has(node.name):
        return Constant(BUILT_IN[node.name])
    if not isinstance(node, Call):
        return node
    if node.function == "index":
        raise UserError("index() is for a Stan program's inputs. In a formula, use factor().")
    if node.function == "scale":
        return _pinned(spell_out_scale(node), scope)
    if is_summary(node) or node.function == "[":
        if node.function == "[" and np.size(evaluate(node, scope)) != 1:
            raise UserError(f"{node} picks rows, so in a formula it must stand inside a summary.")
        return _literal(evaluate(node, scope))
    if node.function == "cut":
        given = node.bind("x", "breaks", "labels", "include.lowest", "right", "dig.lab")
        ends = cut_points(evaluate(given["x"], scope), evaluate(given["breaks"], scope))
        node = Call("cut", (), tuple((given | {"breaks": _literal(ends)}).items()))
    if node.function in ("factor", "relevel"):
        node = _pinned_levels(node, scope)
    return node.with_parts(lambda part: _pinned(part, scope))


def _pinned_levels(call: Call, scope: TableScope) -> Call:
    """Which level gets which label, or comes first, must not depend on the rows at hand."""
    if call.function == "relevel":
        return Call("factor", (call.bind("x", "ref")["x"],))
    given = call.bind("x", "levels", "labels", "ordered")
    if "labels" in given and "levels" not in given:
        given["levels"] = _literal(evaluate(Call("factor", (given["x"],)), scope).categories)
    return Call("factor", (), tuple(given.items()))


def _literal(value: Any) -> Node:
    items = [
        Constant(None if item != item else item) for item in np.ravel(np.asarray(value)).tolist()
    ]
    return items[0] if len(items) == 1 else Call("c", tuple(items))
