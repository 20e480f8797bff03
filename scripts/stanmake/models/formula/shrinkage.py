"""Which of a formula's columns have a prior that shrinks many slopes together."""

from dataclasses import replace

from stanmake.data.expressions import names_in
from stanmake.data.nodes import function_name, walk
from stanmake.models.formula.design import Column, Design
from stanmake.models.formula.prior_book import Entry
from stanmake.models.formula.terms.base import Context

# Other terms find these predictors' slopes among the plain coefficients.
KEPT_PLAIN = ("me", "mi", "mo")


def shrunk_columns(design: Design, context: Context) -> list[tuple[Column, Entry]]:
    calls = [node for node in walk(context.formula.right) if function_name(node) in KEPT_PLAIN]
    plain = {name.casefold() for call in calls for name in names_in(call)}
    prefix, found = context.prefix, []
    for column in (c for c in design.columns if c.variables and not c.sources & plain):
        ranks = [prefix + column.name], [prefix + column.term]
        entry = context.book.find(*ranks, classes=[f"{prefix}slopes", "slopes"])
        if entry and entry.prior.shrinks:
            found.append((column, entry))
    return found


def plain_design(context: Context) -> Design:
    """The design of the products, less the columns that are shrunk.

    Those may be collinear, or more than the rows, since their prior tells them apart.
    """
    if not context.book.has_shrinkage:
        return context.design(context.products)
    design = Design.learn(context.products, context.whole, context.settings)
    shrunk = {column for column, _ in shrunk_columns(design, context)}
    design = replace(design, columns=[column for column in design.columns if column not in shrunk])
    return design.within(context.table, context.whole)
