"""Formulas for further parameters, censoring, truncation, weights and measurement error."""

import numpy as np
import pytest
from scipy import stats

from oracle import assert_agrees, moments
from stanmake.analysis.predictions import quantity_draws
from stanmake.analysis.r_squared import r_squared
from support import narrowing, posterior

PRIORS = {"Intercept": "normal(0, 2)", "slopes": "normal(0, 1)"}
LINE = {"Intercept": "real", "x": "real"}


def line_prior(p):
    return stats.norm.logpdf(p["Intercept"], 0, 2) + stats.norm.logpdf(p["x"])


def test_formulas_for_sigma_and_hu(project):
    rng = np.random.default_rng(9)
    x = rng.normal(size=150)
    y = rng.lognormal(0.5 * x, np.exp(-0.5 + 0.3 * x)) * (rng.logistic(size=150) > -1 + x)
    priors = PRIORS | {"sigma_Intercept": "normal(0, 1)", "hu_Intercept": "normal(0, 1)"}
    formulas = ["y ~ x", "sigma ~ x", "hu ~ x"]
    draws, model, _ = posterior(
        project.data({"x": x, "y": y, "g": np.arange(150) % 5}),
        formulas,
        family="hurdle_lognormal",
        priors=priors,
    )
    further = ["sigma_Intercept", "sigma_x", "hu_Intercept", "hu_x"]

    def log_posterior(p):
        mu, log_sigma, logit_hu = (
            p[f"{n}Intercept"] + p[f"{n}x"] * x[:, None] for n in ("", "sigma_", "hu_")
        )
        total = stats.bernoulli.logpmf((y == 0)[:, None], stats.logistic.cdf(logit_hu)).sum(0)
        total += stats.lognorm.logpdf(
            y[y > 0, None], np.exp(log_sigma[y > 0]), scale=np.exp(mu[y > 0])
        ).sum(0)
        return total + line_prior(p) + sum(stats.norm.logpdf(p[name]) for name in further)

    assert_agrees(draws, moments(log_posterior, LINE | dict.fromkeys(further, "real")))

    # Group effects are data too, and a tiny sd leaves the answer where it was.
    formulas[1] += " + (1 | g)"
    priors["sd_g_sigma_Intercept"] = "normal(0, 0.001)"
    grouped, other, _ = posterior(project, formulas, family="hurdle_lognormal", priors=priors)
    assert other.program == model.program
    assert_agrees(grouped, {name: (draws[name].mean(), draws[name].std()) for name in further})
    assert grouped["r_g_sigma_Intercept[3]"].std() == pytest.approx(0.001, 0.15)


@pytest.mark.parametrize("kind", ["censored", "truncated", "all at once"])
def test_censoring_truncation_and_weights(project, kind):
    rng = np.random.default_rng(10)
    x = rng.normal(size=120)
    y = stats.truncnorm.rvs(-1 - x, 3 - x, x, random_state=rng)
    mark = rng.choice(["none", "left", "right", "interval"], 120, p=[0.55, 0.15, 0.15, 0.15])
    mark = np.full(120, "none") if kind == "truncated" else mark
    top, weights = np.where(mark == "interval", y + 0.5, np.nan), rng.uniform(0.2, 2, 120)
    added, low, high, used = {
        "censored": ("cens(mark, top)", -np.inf, np.inf, np.ones(120)),
        "truncated": ("trunc(lb = -1)", -1, np.inf, np.ones(120)),
        "all at once": ("cens(mark, top) + trunc(lb = -1, ub = 3) + weights(w)", -1, 3, weights),
    }[kind]
    project.data({"x": x, "y": y, "mark": mark, "top": top, "w": weights})
    draws, model, fit = posterior(
        project, f"y | {added} ~ x", priors=PRIORS | {"sigma": "exponential(1)"}
    )
    starts = np.where(mark == "left", low, y)[:, None]
    ends = np.select([mark == "left", mark == "interval"], [y, np.minimum(top, high)], high)[
        :, None
    ]

    def log_lik(p):
        normal = stats.norm(p["Intercept"] + p["x"] * x[:, None], p["sigma"])
        with np.errstate(divide="ignore", invalid="ignore"):
            between = np.log(normal.cdf(ends) - normal.cdf(starts))
        rows = np.where((mark == "none")[:, None], normal.logpdf(y[:, None]), between)
        return used[:, None] * (rows - np.log(normal.cdf(high) - normal.cdf(low)))

    exact = moments(
        lambda p: log_lik(p).sum(0) + line_prior(p) - p["sigma"], LINE | {"sigma": "positive"}, 9000
    )
    assert_agrees(draws, exact)
    np.testing.assert_allclose(model.log_lik(fit.draws, np.arange(120)), log_lik(draws), atol=1e-6)
    python = log_lik(draws).sum(0) + model.log_prior(fit.draws) + np.log(draws["sigma"])
    assert np.ptp(fit.statistics["lp__"] - python - narrowing(model, draws)) < 1e-5
    completed = model.observed(fit.draws, rng)
    assert ((completed >= starts[:, 0]) & (completed <= ends[:, 0])).all()


def test_a_truncated_count_includes_its_bound(project):
    rng = np.random.default_rng(11)
    x = rng.normal(size=300)
    y = rng.poisson(np.exp(0.2 + 0.5 * x))
    x, y = x[y > 0], y[y > 0]
    settings = {"family": "poisson", "priors": PRIORS, "predict": {"grid": {"x": [0]}}}
    draws, model, fit = posterior(
        project.data({"x": x, "y": y}), "y | trunc(lb = 1) ~ x", **settings
    )

    def log_posterior(p):
        rate = np.exp(p["Intercept"] + p["x"] * x[:, None])
        return (stats.poisson.logpmf(y[:, None], rate) - np.log(-np.expm1(-rate))).sum(
            0
        ) + line_prior(p)

    assert_agrees(draws, moments(log_posterior, LINE, 9000))
    grid, rate = project.build().main.sweeps[0].table(), np.exp(draws["Intercept"])
    np.testing.assert_allclose(
        quantity_draws(model, fit.draws, grid, {})["expected"][0], rate / -np.expm1(-rate)
    )
    assert model.replicate(fit.draws, np.arange(len(y)), rng).min() == 1


def test_measurement_error(project):
    rng = np.random.default_rng(12)
    true, error = rng.normal(2, 1, 100), rng.uniform(0.3, 0.7, 100)
    seen, y = rng.normal(true, error), rng.normal(1 + 0.8 * true, 0.8)
    priors = PRIORS | {
        "sigma": "exponential(1)",
        "meanme_x": "normal(0, 3)",
        "sdme_x": "exponential(1)",
    }
    draws, model, fit = posterior(
        project.data({"x": seen, "e": error, "y": y}), "y ~ me(x, e)", priors=priors
    )

    def log_posterior(p):
        total = p["sdme_x"] ** 2 + error[:, None] ** 2
        share = p["sdme_x"] ** 2 / total
        mean = p["Intercept"] + p["x"] * (p["meanme_x"] + share * (seen[:, None] - p["meanme_x"]))
        spread = np.sqrt(p["sigma"] ** 2 + p["x"] ** 2 * share * error[:, None] ** 2)
        rows = stats.norm.logpdf(y[:, None], mean, spread) + stats.norm.logpdf(
            seen[:, None], p["meanme_x"], total**0.5
        )
        return (
            rows.sum(0)
            + line_prior(p)
            + stats.norm.logpdf(p["meanme_x"], 0, 3)
            - p["sigma"]
            - p["sdme_x"]
        )

    assert_agrees(
        draws,
        moments(
            log_posterior, LINE | {"sigma": "positive", "meanme_x": "real", "sdme_x": "positive"}
        ),
    )

    # Draw by draw, Stan's log density is the joint one, with the Jacobian of the true values.
    true, sd = model.named_values(fit.draws)["true_x"], draws["sdme_x"]
    joint = model.log_lik(fit.draws, np.arange(100)) + stats.norm.logpdf(
        true, draws["meanme_x"], sd
    )
    joint += stats.norm.logpdf(seen[:, None], true, error[:, None])
    joint += np.log(sd / np.hypot(sd, error[:, None]))
    python = joint.sum(0) + model.log_prior(fit.draws) + np.log(sd * draws["sigma"])
    assert np.ptp(fit.statistics["lp__"] - python - narrowing(model, draws)) < 1e-6


def test_a_modelled_shape_and_a_rate(project):
    rng = np.random.default_rng(17)
    x, t = rng.normal(size=200), rng.uniform(0.5, 2, 200)
    mean, shape = t * np.exp(1.5 + 0.3 * x), t * np.exp(1 + 0.5 * x)
    y = rng.negative_binomial(shape, shape / (shape + mean))
    project.data({"x": x, "t": t, "y": y.clip(max=15), "over": np.where(y > 15, "right", "none")})
    formulas = ["y | rate(t) + cens(over) ~ x", "shape ~ x"]
    priors = PRIORS | {"shape_Intercept": "normal(0, 1)"}
    draws, _, fit = posterior(project, formulas, family="negbinomial", priors=priors)
    further = ["shape_Intercept", "shape_x"]

    def log_posterior(p):
        mean, shape = (
            t[:, None] * np.exp(p[f"{n}Intercept"] + p[f"{n}x"] * x[:, None])
            for n in ("", "shape_")
        )
        counts = stats.nbinom(shape, shape / (shape + mean))
        rows = np.where(y[:, None] > 15, counts.logsf(15), counts.logpmf(y[:, None]))
        return rows.sum(0) + line_prior(p) + sum(stats.norm.logpdf(p[name]) for name in further)

    assert_agrees(draws, moments(log_posterior, LINE | dict.fromkeys(further, "real"), 6000))
    assert np.ptp(fit.statistics["lp__"] - log_posterior(draws)) < 1e-6


def test_r_squared_is_explained_over_total_variance(project):
    rng = np.random.default_rng(13)
    x = rng.normal(size=400)
    settings = {"sampler": {"draws": 250}}
    draws, model, fit = posterior(
        project.data({"x": x, "y": 1e6 + x + rng.normal(size=400)}), "y ~ x", **settings
    )
    explained = draws["x"] ** 2 * x.var(ddof=1)
    exact = explained / (explained + draws["sigma"] ** 2)
    assert r_squared(model, fit.draws).mean() == pytest.approx(exact.mean(), abs=0.004)


def test_a_program_has_only_the_pieces_that_it_needs(project):
    project.data({"x": [1, 2, 3, 5], "y": [1, 3, 2, 4], "g": list("aabb"), "c": [0, 0, 1, 0]})
    plain = project.model("y ~ x").program
    assert project.model("y ~ log(x) + (x | g)", priors={"sd": "gamma(2, 1)"}).program == plain
    for piece, formula in [
        ("log_between", "y | cens(c) ~ x"),
        ("raw_latent", "y ~ me(x, c)"),
        ("x_sigma", ["y ~ x", "sigma ~ x"]),
    ]:
        assert piece in project.model(formula).program.text
        assert piece not in plain.text
