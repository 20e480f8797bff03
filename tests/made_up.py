"""Results from made-up draws, so that what follows from draws is tested without sampling."""

from types import SimpleNamespace

import numpy as np

from stanmake.analysis.checks import run_checks
from stanmake.analysis.netcdf import STATISTICS
from stanmake.analysis.prior_checks import prior_check
from stanmake.analysis.psis import pointwise
from stanmake.analysis.results import Results

PRIORS = {"Intercept": "normal(0, 0.5)", "slopes": "normal(0, 0.4)"}


def results_from(study, draws):
    """`draws` maps each fit's name to its draws."""

    def read(stage, name):
        count = next(iter(draws[name].values())).shape[-1]
        return SimpleNamespace(
            draws=draws[name],
            verdict="ok",
            chains=4,
            tuning=SimpleNamespace(draws=count // 4, seed=1),
            diagnosis=SimpleNamespace(min_ess_tail=count),
            statistics=dict.fromkeys(STATISTICS, np.zeros(count)),
        )

    return Results(study, read)


def checked(results):
    """The same with its checks, though no cross-validation."""
    stages = {}
    for name, plan in results.study.fits.items():
        fit = results.fit(name)
        checks = run_checks(results.study, plan, fit, pointwise(plan.model, fit, False))
        prior = prior_check(SimpleNamespace(model=plan.model, sampler=plan.settings.sampler), None)
        stages[name] = {"fit": fit, "checks": checks, "prior": prior}
    return Results(results.study, lambda stage, name: stages[name].get(stage))


def made_up(project, data, models, count=400, priors=PRIORS, **settings):
    """A study's results with its priors in the place of its posteriors, and the main parameters."""
    study = project.data(data).study(models, priors=priors, **settings).build()
    rng = np.random.default_rng(31)
    draws = {name: fit.model.prior_draws(count, rng) for name, fit in study.fits.items()}
    return results_from(study, draws), study.main.model.parameters(draws[study.main.name])


def estimate(results, effect, measure, level="", against="", by="", outcome="", fit="m"):
    keys = (measure, level, against, by, outcome)
    (found,) = (
        e
        for e in results.estimates(fit, effect)
        if (e.measure, e.level, e.against, e.by_text, e.outcome) == keys
    )
    return found
