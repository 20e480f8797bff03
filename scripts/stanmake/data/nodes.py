"""The syntax tree of formulas and expressions. As in R, an operator is a call."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from stanmake.errors import UserError, shorten

# How tightly each operator binds. These are R's, with Python's `if`, `in`, `//` and `%` added.
BINDING = {
    "~": 1,
    "if": 2,
    **dict.fromkeys(("|", "||"), 3),
    "&": 4,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in", "not in"), 6),
    **dict.fromkeys(("+", "-"), 7),
    **dict.fromkeys(("*", "/", "//", "%"), 8),
    **dict.fromkeys(("%in%", "%%", "%/%"), 9),
    ":": 10,
    "^": 12,
}
PREFIX_BINDING = {"!": 5, "-": 11, "+": 11}
TIGHTEST = 13
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
TRUTHS = {"TRUE": True, "true": True, "True": True, "FALSE": False, "false": False, "False": False}


@dataclass(frozen=True, kw_only=True)
class _Written:
    """How a node was written, which has no bearing on whether it equals another."""

    typed: str = field(default="", compare=False, repr=False)
    bracketed: bool = field(default=False, compare=False, repr=False)


@dataclass(frozen=True)
class Name(_Written):
    """A column or a parameter."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Constant(_Written):
    """A number, a truth value, text, or None for a gap."""

    value: float | bool | str | None

    def __str__(self) -> str:
        return "NA" if self.value is None else repr(self.value)


@dataclass(frozen=True)
class Call(_Written):
    """A function or an operator. A list is a call of `c`, and picking one of `[`."""

    function: str
    arguments: tuple["Node", ...] = ()
    named: tuple[tuple[str, "Node"], ...] = ()

    def bind(self, *names: str, required: int = 1) -> dict[str, "Node"]:
        """The arguments by name, matched as R does: by name or its start, then by position."""
        usage = UserError(f"{shorten(str(self))}: write {self.function}({', '.join(names)}).")
        bound: dict[str, Node] = {}
        for given, value in self.named:
            matches = [given] if given in names else [n for n in names if n.startswith(given)]
            if len(matches) != 1 or matches[0] in bound:
                raise usage
            bound[matches[0]] = value
        free = [name for name in names if name not in bound]
        bound |= zip(free, self.arguments, strict=False)
        if len(self.arguments) > len(free) or not bound.keys() >= set(names[:required]):
            raise usage
        return bound

    def with_parts(self, change: Callable[["Node"], "Node"]) -> "Call":
        named = tuple((name, change(value)) for name, value in self.named)
        return replace(self, arguments=tuple(map(change, self.arguments)), named=named)

    def __str__(self) -> str:
        function, parts, binding = self.function, self.arguments, _binding(self)
        if function == "[":
            return f"{_within(parts[0], TIGHTEST)}[{', '.join(map(str, parts[1:]))}]"
        if binding == TIGHTEST:
            named = (f"{name}={value}" for name, value in self.named)
            return f"{function}({', '.join([*map(str, parts), *named])})"
        if len(parts) == 1:
            return function + _within(parts[0], binding)
        if function == "^":
            return f"{_within(parts[0], binding + 1)}^{_within(parts[1], binding)}"
        joint = ":" if function == ":" else f" {function} "
        return _within(parts[0], binding) + joint + _within(parts[1], binding + 1)


Node = Name | Constant | Call


def _binding(node: Node) -> int:
    if not isinstance(node, Call):
        return TIGHTEST
    return (PREFIX_BINDING if len(node.arguments) == 1 else BINDING).get(node.function, TIGHTEST)


def _within(node: Node, binding: int) -> str:
    return f"({node})" if _binding(node) < binding else str(node)


def function_name(node: Node) -> str:
    return node.function if isinstance(node, Call) else ""


def parts_of(node: Node) -> tuple[Node, ...]:
    """A call's arguments, named or not."""
    return (*node.arguments, *(value for _, value in node.named)) if isinstance(node, Call) else ()


def walk(tree: Node, stop: Callable[[Node], bool] = lambda node: False) -> Iterator[Node]:
    """Every node in the order written, but none inside one at which `stop` holds."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if not stop(node):
            waiting += reversed(parts_of(node))


def flag(node: Node) -> bool:
    """An option that is TRUE or FALSE."""
    if not isinstance(node, Constant) or node.value not in (True, False):
        raise UserError(f"expected TRUE or FALSE, not {shorten(str(node))}.")
    return bool(node.value)


def node_to_json(node: Node) -> dict[str, Any]:
    if isinstance(node, Name):
        return {"name": node.name}
    if isinstance(node, Constant):
        # JSON has no infinity.
        is_infinite = isinstance(node.value, float) and abs(node.value) == float("inf")
        return {"number": str(node.value)} if is_infinite else {"value": node.value}
    return {
        "call": node.function,
        "arguments": [node_to_json(argument) for argument in node.arguments],
        "named": {name: node_to_json(value) for name, value in node.named},
    }


def node_from_json(saved: dict[str, Any]) -> Node:
    if "name" in saved:
        return Name(saved["name"])
    if "call" not in saved:
        return Constant(float(saved["number"]) if "number" in saved else saved["value"])
    named = tuple((name, node_from_json(value)) for name, value in saved["named"].items())
    return Call(saved["call"], tuple(map(node_from_json, saved["arguments"])), named)
