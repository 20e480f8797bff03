"""Reads the syntax tree that stanc prints: declarations, their sizes and their bounds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# A word, or a list whose first item usually says what it is.
Tree = Any


def read_tree(text: str) -> Tree:
    stack: list[list[Tree]] = [[]]
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|[()]|[^\s()]+', text, re.DOTALL):
        if token == "(":
            stack.append([])
        elif token == ")":
            finished = stack.pop()
            if len(stack) == 1:
                return finished
            stack[-1].append(finished)
        else:
            stack[-1].append(token)
    return []


def find(tree: Tree, *kinds: str) -> Iterator[Tree]:
    """The outermost nodes of these kinds, in order."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, list) and node:
            if node[0] in kinds:
                yield node
            else:
                pending.extend(reversed(node))


def part(node: Tree, label: str) -> Tree:
    return next((item[1] for item in node if isinstance(item, list) and item[:1] == [label]), [])


def name_of(node: Tree) -> str:
    return next(find(node, "name"))[1]


def names_in(tree: Tree) -> list[str]:
    return list(dict.fromkeys(name_of(node) for node in find(tree, "Variable")))


@dataclass
class Declaration:
    name: str
    block: str
    sizes: list[Tree]
    constraint: Tree
    value: Tree


def declared_by(node: Tree, block: str) -> Iterator[Declaration]:
    for variable in part(node, "variables"):
        name, value = name_of(part(variable, "identifier")), part(variable, "initial_value")
        sizes = _sizes(part(node, "decl_type"))
        yield Declaration(name, block, sizes, part(node, "transformation"), value)


def _sizes(kind: Tree) -> list[Tree]:
    if kind[0] == "SArray":
        return [*find(kind[2], "expr"), *_sizes(kind[1])]
    return list(find(kind, "expr"))


def declarations(tree: Tree) -> dict[str, Declaration]:
    """The variables that stand directly in a block."""
    return {
        declaration.name: declaration
        for block, body in tree
        for node in find(body, "VarDecl")
        if part(node, "is_global") == "true"
        for declaration in declared_by(node, block)
    }
