"""What a formula suggests for a first study: a family, and a baseline to compare it with."""

import numpy as np
import pandas as pd

from stanmake.data.expressions import as_column
from stanmake.data.functions import TableScope, is_text
from stanmake.data.nodes import function_name, parts_of
from stanmake.data.table import Table
from stanmake.models.formula.syntax import claim, read_formula


def baseline_formula(formula: str) -> str | None:
    """The same response and offsets with no predictor, unless the formula has none already."""
    syntax = read_formula(formula)
    offsets, terms = claim(syntax.terms, "offset")
    if not any(terms):
        return None
    return " + ".join([f"{syntax.left_as_typed} ~ 1", *(offset.typed for offset in offsets)])


def likely_family(formula: str, table: Table) -> str:
    syntax = read_formula(formula)
    if function_name(syntax.left) == "cbind":
        parts = np.array([as_column(part, TableScope(table)) for part in parts_of(syntax.left)])
        is_counted = is_text(parts) or (np.nan_to_num(parts) % 1 == 0).all()
        return "multinomial" if is_counted else "dirichlet"
    if function_name(syntax.left) == "mvbind":
        return "gaussian"
    if "trials" in syntax.additions:
        return "binomial"
    if "rate" in syntax.additions:
        return "negbinomial"
    values = as_column(syntax.left, TableScope(table))
    values = values[pd.notna(values)]
    if is_text(values) and len(set(values)) > 2:
        return "categorical"
    if is_text(values) or np.isin(values, (0, 1)).all():
        return "bernoulli"
    # Large whole numbers are more often rounded measurements than counts.
    is_count = (values % 1 == 0).all() and 0 <= values.min() <= 5
    return "negbinomial" if is_count and "se" not in syntax.additions else "gaussian"
