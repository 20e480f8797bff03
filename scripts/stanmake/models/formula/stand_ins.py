"""mo(), me() and mi() in a formula, and the plain variables that stand in for them."""

from dataclasses import dataclass

from stanmake.data.expressions import names_in
from stanmake.data.functions import is_text
from stanmake.data.nodes import Call, Name, Node, function_name
from stanmake.data.table import Table
from stanmake.errors import UserError, shorten
from stanmake.models.formula.algebra import Term
from stanmake.models.formula.variables import RANK, Variable

ARGUMENTS = {"mo": ("x", "id"), "me": ("x", "sdx"), "mi": ("x",)}


@dataclass(frozen=True)
class Special:
    """One such call."""

    function: str
    subject: Node
    # The sd of me(), or the id under which terms of mo() share their steps.
    option: Node | None

    @classmethod
    def read(cls, call: Call) -> "Special":
        names = ARGUMENTS[call.function]
        given = call.bind(*names, required=2 if call.function == "me" else 1)
        if call.function == "mo" and not isinstance(given["x"], Name):
            raise UserError(
                f"mo() takes a column, not {shorten(str(given['x']))}. Derive it under prepare, "
                "and give its order under levels."
            )
        return cls(call.function, given.pop("x"), next(iter(given.values()), None))

    @property
    def stand_in(self) -> Node:
        return Call(RANK, (self.subject,)) if self.function == "mo" else self.subject

    def is_of(self, variable: Variable) -> bool:
        is_ranked = variable.steps is not None
        same = variable.expression.text == str(self.subject) and not variable.is_basis
        return same and is_ranked == (self.function == "mo")


def with_stand_ins(products: list[Term]) -> tuple[list[Call], list[Term]]:
    """The calls, once each, and the products with a stand-in for each call."""
    nodes = dict.fromkeys(node for product in products for node in product)
    calls = [node for node in nodes if isinstance(node, Call) and function_name(node) in ARGUMENTS]
    if not calls:
        return [], products
    stand_ins: dict[Node, Node] = {call: Special.read(call).stand_in for call in calls}
    readers: dict[str, list[Node]] = {}
    for node in nodes:
        for name in _columns(stand_ins.get(node, node)):
            readers.setdefault(name, []).append(node)
    for call in calls:
        others = (node for name in _columns(stand_ins[call]) for node in readers[name])
        for other in (node for node in others if node != call):
            # An ordered column may also stand as it is, since its values are known.
            if call.function != "mo" or other in stand_ins:
                raise UserError(
                    f"{shorten(str(call))} and {shorten(str(other))} read the same column in "
                    f"different ways. Write {shorten(str(call))} wherever it stands."
                )
    return calls, [tuple(stand_ins.get(node, node) for node in product) for product in products]


def with_gaps_filled(table: Table, columns: list[str]) -> Table:
    """The median stands in for each gap in a column of mi()."""
    names = list(map(table.find, columns))
    if texts := [name for name in names if is_text(table.values(name))]:
        raise UserError(
            f"mi() fills gaps in numbers, and {texts[0]} is text. Write it without mi(), or derive "
            "a level that stands for a gap."
        )
    medians = {name: table.frame[name].median() for name in names}
    return table.holding(table.frame.fillna(medians)) if medians else table


def _columns(node: Node) -> list[str]:
    return [name.casefold() for name in names_in(node)]
