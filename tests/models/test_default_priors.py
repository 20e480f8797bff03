"""Default priors change no conclusion with units or origin, and given ones are kept exactly."""

import numpy as np
import pytest
from scipy import stats

from oracle import assert_agrees, moments
from stanmake.models.formula.priors import read_prior
from support import line_data, posterior

NEW_UNITS = {
    "x": lambda x: 4000 + 30 * x,
    "z": lambda z: 1e-4 * z - 1,
    "y": lambda y: 1e9 + 1e3 * y,
}


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * z",
        "y ~ x + I(x^2) + (1 | site)",
        "y ~ poly(x, 2, raw = TRUE)",
        "y ~ 0 + site + x",
        "y ~ site * x",
    ],
)
def test_units_and_origin_change_no_fitted_value(project, formula):
    """On few rows, where the priors still count."""
    data = line_data(24)
    fitted = []
    for table in (
        data,
        data.assign(**{name: change(data[name]) for name, change in NEW_UNITS.items()}),
    ):
        _, model, fit = posterior(project.data(table), formula, sampler={"draws": 2000})
        fitted.append(model.structure.values(model.table_rows, fit.draws).mu)
    back = dict(enumerate((fitted[1] - 1e9) / 1e3))
    assert_agrees(
        back, {row: (values.mean(), values.std()) for row, values in enumerate(fitted[0])}
    )


def test_perfect_separation_still_gives_a_proper_fit(project):
    x = np.linspace(-1, 1, 30)
    draws, model, _ = posterior(project.data({"x": x, "y": x > 0}), "y ~ x", family="bernoulli")
    intercept, slope = (read_prior(row.prior).arguments for row in model.prior_rows())

    def log_posterior(p):
        eta = np.sign(x)[:, None] * (p["Intercept"] + p["x"] * x[:, None])
        prior = stats.t.logpdf(p["Intercept"], *intercept) + stats.norm.logpdf(p["x"], *slope)
        return stats.logistic.logcdf(eta).sum(0) + prior

    assert_agrees(draws, moments(log_posterior, {"Intercept": "real", "x": "real"}))


@pytest.mark.parametrize(
    ("key", "centre"), [("Intercept", 0), ("Intercept", 48), ("Intercept_at_means", 0)]
)
def test_an_intercept_prior_is_where_its_key_says(project, key, centre):
    rng = np.random.default_rng(14)
    x = rng.normal(50, 2, 30)
    y = rng.normal(3 + 0.1 * (x - 50))
    priors = {key: "normal(1, 0.3)", "x": "normal(0, 0.2)", "sigma": "normal(1, 0.0001)"}
    draws, _, _ = posterior(
        project.data({"x": x, "y": y}), "y ~ x", center={"x": centre}, priors=priors
    )
    design = np.column_stack([np.ones(30), x - centre])
    on = np.array([[1, x.mean() if key == "Intercept_at_means" else 0], [0, 1]]) / [[0.3], [0.2]]
    covariance = np.linalg.inv(design.T @ design + on.T @ on)
    means = covariance @ (design.T @ y + on[0] / 0.3)
    assert_agrees(
        draws,
        dict(
            zip(
                ["Intercept", "x"], zip(means, np.diag(covariance) ** 0.5, strict=True), strict=True
            )
        ),
    )


def test_a_positive_prior_bounds_a_slope(project):
    data = line_data(40)
    priors = {"Intercept": "flat", "z": "exponential(2)", "sigma": "flat"}
    draws, _, _ = posterior(project.data(data), "y ~ z", priors=priors, sampler={"draws": 3000})

    def log_posterior(p):
        mean = p["Intercept"] + p["z"] * data[["z"]].to_numpy()
        return stats.norm.logpdf(data[["y"]].to_numpy(), mean, p["sigma"]).sum(0) - 2 * p["z"]

    assert_agrees(
        draws, moments(log_posterior, {"Intercept": "real", "z": "positive", "sigma": "positive"})
    )


def test_which_prior_wins(project):
    models = {
        "m": {"formula": "y ~ x + z + (1 | site)", "priors": {"z": "normal(0, 3)"}},
        "other": "y ~ x",
    }
    priors = {"x": "normal(0, 1)", "slopes": "normal(0, 2)", "sd_site": "exponential(1)"}
    variants = {"v": {"priors": {"slopes": "normal(0, 4)", "z": "normal(0, 5)"}}}
    study = project.data(line_data()).study(models, priors=priors, sensitivity=variants).build()
    found = {
        (name, r.parameter): (r.prior, r.source)
        for name, f in study.fits.items()
        for r in f.model.prior_rows()
    }
    assert found["m", "x"] == found["other", "x"] == ("normal(0, 1)", "given")
    assert found["m", "z"][0] == "normal(0, 3)"
    assert [found["m.v", name][0] for name in ("x", "z", "sd_site")] == [
        "normal(0, 4)",
        "normal(0, 5)",
        "exponential(1)",
    ]
    assert found["m", "sigma"][1] == "default"


@pytest.mark.parametrize(
    ("text", "link", "exact"),
    [
        ("normal(1, 2)", "identity", stats.norm(1, 2)),
        ("normal(-1, 2)", "log", stats.truncnorm(0.5, np.inf, -1, 2)),
        ("cauchy(0, 5)", "log", stats.halfcauchy(0, 5)),
        ("student_t(3, 1, 2)", "identity", stats.t(3, 1, 2)),
        ("exponential(1 / 4)", "logm1", stats.expon(1, 4)),
        ("gamma(2, 0.1)", "log", stats.gamma(2, scale=10)),
        ("beta(2, 3)", "logit", stats.beta(2, 3)),
    ],
)
def test_prior_draws_follow_their_distribution(text, link, exact):
    assert (
        stats.kstest(read_prior(text).draw(5000, np.random.default_rng(15), link), exact.cdf).pvalue
        > 1e-4
    )
