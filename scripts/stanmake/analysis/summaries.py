"""Parameters, priors and diagnostics as tables."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from stanmake.analysis.intervals import Interval
from stanmake.engine.diagnosis import monte_carlo_error
from stanmake.engine.sampling import Fit
from stanmake.models.base import Draws, Model

# The columns that sum up one estimate, in most tables.
VALUES = ["mean", "sd", "lower", "median", "upper"]


def summarise(draws: np.ndarray, interval: Interval) -> pd.DataFrame:
    """One row for each row of draws."""
    with np.errstate(all="ignore"):
        columns = {"mean": draws.mean(axis=-1), "sd": draws.std(axis=-1, ddof=1)}
        ordered = np.sort(draws)
        lower, upper = interval.bounds(ordered)
        q25, median, q75 = np.quantile(ordered, [0.25, 0.5, 0.75], axis=-1)
    return pd.DataFrame(
        columns | {"lower": lower, "q25": q25, "median": median, "q75": q75, "upper": upper}
    )


def parameter_table(model: Model, fit: Fit, interval: Interval) -> pd.DataFrame:
    parameters = model.parameters(fit.draws)
    table = summarise(np.array(list(parameters.values())), interval)
    table.insert(0, "parameter", list(parameters))
    table["mcse_mean"] = [monte_carlo_error(values, fit.chains) for values in parameters.values()]
    return table.join(fit.convergence, on="parameter")


def group_total_table(model: Model, draws: Draws, interval: Interval) -> pd.DataFrame:
    """Each group's own intercept and slopes: the shared coefficient plus the group's effect."""
    parts = []
    for variable in model.group_totals(draws):
        ((group, levels),) = variable.axes.items()
        keys = pd.DataFrame({"group": group, "level": levels, "parameter": variable.name})
        parts.append(keys.join(summarise(variable.values, interval)[VALUES]))
    columns = ["group", "level", "parameter", *VALUES]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def prior_table(model: Model) -> pd.DataFrame:
    columns = ["parameter", "prior", "source", "applies_to"]
    return pd.DataFrame([asdict(row) for row in model.prior_rows()], columns=columns)


def diagnostics_table(fit: Fit) -> pd.DataFrame:
    diagnosis = fit.diagnosis
    row = {
        "verdict": fit.verdict,
        "remedy": "; then ".join(fit.remedies),
        "divergences": diagnosis.divergences,
        "max_r_hat": diagnosis.max_r_hat,
        "min_ess_bulk": diagnosis.min_ess_bulk,
        "min_ess_tail": diagnosis.min_ess_tail,
        "treedepth_hits": diagnosis.treedepth_hits,
        "min_bfmi": diagnosis.min_bfmi,
        "chains": fit.chains,
        **{name: value for name, value in asdict(fit.tuning).items() if name != "other_form"},
        "seconds": round(fit.seconds, 3),
    }
    return pd.DataFrame([row])
