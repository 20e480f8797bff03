"""Shares of the variance on the link scale, and the two kinds of R² that follow from them."""

import numpy as np
import pandas as pd

from stanmake.analysis.intervals import Interval
from stanmake.analysis.summaries import summarise
from stanmake.models.base import Draws, Model, thinned

BOUNDED = ["median", "lower", "upper"]
# Past this many rows the shares are so sure that fewer draws tell them as well.
MANY_ROWS, FEWER_DRAWS = 2000, 1000


def components_of(model: Model, draws: Draws) -> dict[str, np.ndarray]:
    return model.variance_components(
        thinned(draws, FEWER_DRAWS) if model.rows > MANY_ROWS else draws
    )


def shares_of(components: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    total = sum(components.values())
    with np.errstate(all="ignore"):
        return {name: values / total for name, values in components.items()}


def variance_table(components: dict[str, np.ndarray], interval: Interval) -> pd.DataFrame:
    if not components:
        return pd.DataFrame(columns=["component", *BOUNDED, "variance"])
    table = summarise(np.array(list(shares_of(components).values())), interval)[BOUNDED]
    table.insert(0, "component", list(components))
    return table.assign(variance=[np.median(values) for values in components.values()])


def link_r_squared(
    model: Model, components: dict[str, np.ndarray], interval: Interval
) -> pd.DataFrame:
    """Marginal R² is the predictors' share. Conditional R² adds the groups', but no row's own."""
    if not components:
        return pd.DataFrame()
    shares = shares_of(components)
    unexplained = ["residual", *(g.name for g in model.outline.groupings if g.is_row_effect)]
    conditional = sum(values for name, values in shares.items() if name not in unexplained)
    row: dict[str, object] = {}
    for name, draws in {"marginal": shares["fixed"], "conditional": conditional}.items():
        lower, upper = interval.bounds(np.asarray(draws))
        row |= {name: np.median(draws), f"{name}_lower": lower, f"{name}_upper": upper}
    return pd.DataFrame([row], dtype=float)
