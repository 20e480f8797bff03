"""Where `center` may reach into an expression without changing what it says."""

from collections.abc import Mapping

from stanmake.data.expressions import is_condition, is_summary, names_in
from stanmake.data.functions import LABELLING
from stanmake.data.nodes import Call, Constant, Name, Node, parts_of, walk
from stanmake.data.table import same_name
from stanmake.errors import UserError

# These sort values into classes, or measure their spread, in the table's own units.
OWN_UNITS = {*LABELLING, "cut", "sd", "var", "count", "n_levels"}


class Centring:
    """Sums of columns, products and whole powers are centred. Conditions read the column itself.

    Anywhere else, as in 1 / x or x - 30, either reading could be meant, so it is refused.
    """

    def __init__(self, center: Mapping[str, float]) -> None:
        self.center = center
        # The columns that were centred, and by how much.
        self.shifts: dict[str, float] = {}

    def centred(self, node: Node) -> Node:
        if isinstance(node, Name) and (name := same_name(node.name, self.center)):
            shift = self.shifts[node.name] = self.center[name]
            return Call("-", (node, Constant(shift))) if shift else node
        if not isinstance(node, Call) or _reads_own_units(node):
            return node
        for part in _off_limits(node):
            self.refuse(part, f"{node.function}()" if node.function[0].isalpha() else str(node))
        return node.with_parts(self.centred)

    def refuse(self, node: Node, place: str) -> None:
        for part in walk(node, stop=_reads_own_units):
            if isinstance(part, Name) and self.center.get(same_name(part.name, self.center) or ""):
                raise UserError(
                    f"'{part.name}' is in center, so it may not stand inside {place}. "
                    "Take it out of center, or derive a new column."
                )


def _reads_own_units(node: Node) -> bool:
    return is_condition(node) or (isinstance(node, Call) and node.function in OWN_UNITS)


def _off_limits(call: Call) -> tuple[Node, ...]:
    """The arguments in which no centred column may stand."""
    parts = parts_of(call)
    if call.function in ("+", "-"):
        return () if all(map(names_in, parts)) else parts
    if call.function == "^":
        is_whole = isinstance(parts[1], Constant) and parts[1].value in range(1, 100)
        return () if is_whole else parts
    if call.function == "scale":
        is_standard = all(isinstance(p, Constant) and p.value is True for p in parts[1:])
        return () if is_standard or call.named == (("scale", Constant(False)),) else parts
    if call.function in ("/", "["):
        return parts[1:]
    return () if call.function in ("*", "I", "as.numeric") or is_summary(call) else parts
