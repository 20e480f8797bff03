"""How far each declared variant moves each estimate."""

import numpy as np
import pandas as pd

from stanmake.analysis.hypotheses import Hypothesis
from stanmake.analysis.intervals import Interval
from stanmake.analysis.predictions import shown_draws
from stanmake.analysis.study import FitPlan
from stanmake.analysis.summaries import summarise
from stanmake.engine.sampling import Fit

COLUMNS = [
    "quantity",
    "base_mean",
    "mean",
    "lower",
    "upper",
    "shift",
    "base_lower",
    "base_upper",
    "base_sd",
]
# In posterior standard deviations: less than this changes no reading of an interval.
SMALL_SHIFT = 0.5
Fitted = tuple[FitPlan, Fit, dict[str, Hypothesis]]


def _estimates(plan: FitPlan, fit: Fit, tested: dict[str, Hypothesis]) -> dict[str, np.ndarray]:
    hypotheses = {n: h.values for n, h in tested.items() if h.values is not None}
    parameters = plan.model.parameters(fit.draws, effects=False)
    return (
        parameters
        | shown_draws(plan, fit.draws)
        | {n: v for n, v in hypotheses.items() if n not in parameters}
    )


def sensitivity_table(base: Fitted, variant: Fitted, interval: Interval) -> pd.DataFrame:
    before, after = _estimates(*base), _estimates(*variant)
    shared = [name for name in before if name in after]
    if not shared:
        return pd.DataFrame(columns=COLUMNS)
    old, new = (
        summarise(np.array([d[name] for name in shared]), interval) for d in (before, after)
    )
    shift = (new["mean"] - old["mean"]) / old["sd"].where(old["sd"] > 0)
    return pd.concat([new, old.add_prefix("base_")], axis=1).assign(quantity=shared, shift=shift)[
        COLUMNS
    ]
