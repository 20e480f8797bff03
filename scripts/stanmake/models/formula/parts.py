"""A response of several columns, cbind(a, b, c): counts or shares of one whole."""

import numpy as np

from stanmake.data.levels import label
from stanmake.data.nodes import Call, Node
from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.models.formula.additions import Rows
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.families.base import Family
from stanmake.models.formula.syntax import bare

# Shares that are typed with two decimals may each be off by this.
ROUNDING = 0.005 + 1e-12


def read_parts(left: Node, family: Family) -> dict[str, Node]:
    """Each part's tree by its name, the base first. Empty for a response of one column."""
    is_bound = isinstance(left, Call) and left.function == "cbind"
    if not family.has_parts:
        if is_bound:
            raise UserError(
                f"{family.name} cannot take {bare(left)}. For counts of several kinds use the "
                "family multinomial, for shares dirichlet, and for several responses mvbind()."
            )
        return {}
    if not isinstance(left, Call) or not is_bound or len(left.arguments) + len(left.named) < 2:
        raise UserError(
            f"{family.name} needs three columns or more: cbind(a, b, c) ~ ... For two, use "
            f"{'binomial' if family.has_trials else 'beta'}; for one column of levels, categorical."
        )
    pairs = [*((bare(part), part) for part in left.arguments), *left.named]
    if len(dict(pairs)) < len(pairs):
        raise UserError(f"{bare(left)} names a column twice. Name each once.")
    return dict(pairs)


def part_rows(
    trees: dict[str, Node], family: Family, known: Rows, table: Table, whole: Table
) -> Rows:
    """`y` and `raw`, as rows by parts; and for counts, `trials`."""
    raw = np.column_stack([Expression.learn(t, whole).numbers(table) for t in trees.values()])
    totals, names = raw.sum(axis=1), listing(trees)
    if family.has_trials:
        wrong = totals != known.get("trials", totals)
        table.refuse(wrong, f"{names} do not add up to trials(). Correct these rows, or omit it.")
        return {"raw": raw, "y": raw, "trials": totals}
    wrong = np.abs(totals - 1) > ROUNDING * len(trees)
    table.refuse(
        wrong,
        f"{names} must add up to 1 for {family.name} (found "
        f"{listing(map(label, totals[wrong][:3].round(6)))}). Correct these rows, or divide each "
        "by their sum under prepare. For counts, use multinomial.",
    )
    return {"raw": raw, "y": raw / totals[:, None]}
