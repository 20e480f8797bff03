"""The table's columns that a response's formulas read."""

from typing import NamedTuple

from stanmake.data.expressions import names_in
from stanmake.data.nodes import Call, Node
from stanmake.models.formula import syntax
from stanmake.models.formula.additions import read_additions
from stanmake.models.formula.arrangement import ResponseSyntax
from stanmake.models.formula.stand_ins import Special
from stanmake.models.formula.terms import kinds


class Columns(NamedTuple):
    # Those in which a gap costs the response its row.
    needed: list[str]
    optional: list[str]
    # Those of the optional ones that stand in mi().
    filled: list[str]


def claims(formula: syntax.FormulaSyntax) -> tuple[dict[str, list[Call]], list[syntax.Term]]:
    """Each kind of term's calls, and the products that are left for the coefficients."""
    calls, products = {}, formula.terms
    for name, kind in kinds().items():
        calls[name], products = kind.claim(products)
    return calls, products


def columns_of(response: ResponseSyntax, known: list[str]) -> Columns:
    def names(trees: list[Node]) -> list[str]:
        return [name for tree in trees for name in names_in(tree, known)]

    additions = read_additions(response.formula)
    optional = [additions.pop("y2")] if "y2" in additions else []
    optional += [response.formula.left] if response.fills_gaps else []
    needed = [] if response.fills_gaps else names([response.formula.left])
    filled: list[Node] = []
    if response.nonlinear:
        needed += [n for n in names([response.formula.right]) if n not in response.nonlinear]
    for formula in response.linear_formulas:
        calls, products = claims(formula)
        own = [(kinds()[name], call) for name, some in calls.items() for call in some]
        with_gaps = [tree for kind, call in own for tree in kind.reads_with_gaps(call)]
        needed += names([node for product in products for node in product if node not in with_gaps])
        needed += names([tree for kind, call in own for tree in kind.reads(call)])
        optional += with_gaps
        filled += [Special.read(call).subject for _, call in own if call.function == "mi"]
    needed += names(list(additions.values()))
    return Columns(list(dict.fromkeys(needed)), names(optional), names(filled))
