"""Fits with ar(), against posteriors from the dense multivariate normal."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from oracle import assert_agrees, moments, normal_log_density
from stanmake.engine.compile import compiled
from stanmake.engine.sampling import Sampling, first_tuning

PRIORS = {"Intercept": "normal(0, 2)", "x": "normal(0, 1)"}


def simulated(ar, plots, years, seed):
    rng = np.random.default_rng(seed)
    x, drift = rng.normal(size=(2, years, plots))
    drift[0] /= np.sqrt(1 - ar**2)
    for year in range(1, years):
        drift[year] += ar * drift[year - 1]
    year, plot = np.indices(x.shape).reshape(2, -1)
    table = pd.DataFrame({"year": year, "plot": plot, "x": x.ravel(), "s": 0.3})
    return table.assign(y=(0.5 * x + 0.7 * drift).ravel()).sample(frac=0.85, random_state=seed)


@pytest.mark.parametrize(
    ("left", "sd", "ar"), [("y", "sigma", -0.6), ("y", "sigma", 0.7), ("y | se(s)", "sderr", 0.7)]
)
def test_a_refit_has_the_posterior_of_its_rows(project, left, sd, ar):
    table = simulated(ar, 4, 12, 42)
    priors = PRIORS | {sd: "exponential(1)"}
    plan = project.data(table).study(f"{left} ~ x + ar(year, plot)", priors=priors).build().main
    model, sampler, keep = plan.model, plan.settings.sampler, np.arange(len(table)) % 6 > 0
    sampling = Sampling(model, sampler, compiled(model.program), project / "scratch")
    fit = sampling.fit(first_tuning(sampler), keep)
    year, plot, x, y = (table[name].to_numpy()[keep] for name in ("year", "plot", "x", "y"))
    noise = np.eye(len(y)) * (0.09 if sd == "sderr" else 0)

    def log_posterior(p):
        ar = 2 * p["share"][:, None, None] - 1
        shared = ar ** np.abs(np.subtract.outer(year, year)) * np.equal.outer(plot, plot)
        covariance = p[sd][:, None, None] ** 2 / (1 - ar**2) * shared + noise
        total = normal_log_density(y - p["Intercept"][:, None] - np.outer(p["x"], x), covariance)
        return total + stats.norm.logpdf(p["Intercept"], 0, 2) + stats.norm.logpdf(p["x"]) - p[sd]

    draws = model.parameters(fit.draws)
    ranges = {"Intercept": "real", "x": "real", "share": "unit", sd: "positive"}
    assert_agrees(draws | {"share": (draws["ar"] + 1) / 2}, moments(log_posterior, ranges, 6000))
    assert fit.verdict == "ok"


def test_ar_clears_the_caution_and_forecasts_better(project):
    models = {"independent": "y ~ x", "serial": "y ~ x + ar(year, plot)"}
    keys = {"checks": {"time": "year", "against": ["plot"]}, "compare": {"future": "year"}}
    project.data(simulated(0.8, 30, 6, 43)).study(models, **keys).run("tables")
    findings = project.table("findings")
    cautions = findings[findings["level"] != "info"]
    assert set(cautions["fit"]) <= {"independent"} and len(cautions)
    said = " ".join(findings["text"])
    assert "Residuals 1 unit of year apart within each plot correlate by 0." in said
    assert "serial predicts best by leave-future-out" in said
