"""Follows a program's transformed data block, as far as the sizes of its variables need."""

from collections.abc import Iterable, Mapping
from typing import Any

from stanmake.models.program.sizes import OPERATORS, number, value_of
from stanmake.models.program.syntax_tree import (
    Declaration,
    Tree,
    declared_by,
    find,
    name_of,
    names_in,
    part,
)

# Rounds of loops, in all. This many take a few seconds.
MOST_ROUNDS = 100_000


def with_transformed_data(
    data: Mapping[str, Any], tree: Tree, declared: dict[str, Declaration]
) -> dict[str, Any]:
    """The data, and the transformed data. What only Stan can work out is None."""
    sizes = {name for own in declared.values() for name in names_in(own.sizes)} - data.keys()
    follower = _Follower(dict(data), follows_loops=bool(sizes))
    for statement in find(part(tree, "transformeddatablock"), "stmt"):
        follower.run(statement)
    return follower.known


class _Follower:
    def __init__(self, known: dict[str, Any], follows_loops: bool) -> None:
        self.known = known
        self.rounds_left = MOST_ROUNDS if follows_loops else 0

    def run(self, tree: Tree) -> None:
        """The first statement in a tree, which for a loop is its body."""
        statement = next(find(tree, "stmt"), [None, "Skip"])[1]
        if not self._followed(statement):
            self.known |= dict.fromkeys(map(name_of, find(statement, "Assignment")))

    def _followed(self, statement: Tree) -> bool:
        kind = statement[0]
        if kind == "VarDecl":
            for own in declared_by(statement, ""):
                self.known[own.name] = value_of(own.value, self.known)
            return True
        if kind == "Assignment":
            return self._assign(statement)
        if kind == "Block":
            for inner in find(statement, "stmt"):
                self.run(inner)
            return True
        if kind == "IfThenElse" and (test := number(statement[1], self.known)) is not None:
            self.run(statement[2 if test else 3])
            return True
        if kind == "For":
            low, high = (
                number(part(statement, f"{end}_bound"), self.known) for end in ("lower", "upper")
            )
            if low is not None and high is not None:
                return self._loop(statement, range(int(low), int(high) + 1))
        if (
            kind == "ForEach"
            and getattr(values := value_of(statement[2], self.known), "ndim", 0) == 1
        ):
            return self._loop(statement, values)
        return False

    def _assign(self, statement: Tree) -> bool:
        name, how = name_of(statement), part(statement, "assign_op")
        value = value_of(part(statement, "assign_rhs"), self.known)
        if any(find(statement[1], "LIndexed")) or value is None:
            return False
        if how != "Assign":
            before = self.known.get(name)
            if how[1] not in ("Plus", "Minus") or before is None:
                return False
            value = OPERATORS[how[1]](before, value)
        self.known[name] = value
        return True

    def _loop(self, statement: Tree, values: Iterable[Any]) -> bool:
        whole = (a for a in find(statement, "Assignment") if not any(find(a[1], "LIndexed")))
        if not any(whole) or _jumps(statement):
            return False
        for value in values:
            self.rounds_left -= 1
            if self.rounds_left < 0:
                return False
            self.known[name_of(statement)] = value
            self.run(statement)
        return True


def _jumps(tree: Tree) -> bool:
    return tree in ("Break", "Continue") or (isinstance(tree, list) and any(map(_jumps, tree)))
