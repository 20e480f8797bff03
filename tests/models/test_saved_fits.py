"""A model saved as JSON predicts as the model itself does; and where a model's variance lies."""

import json

import numpy as np
import pandas as pd
import pytest

from stanmake.data.table import Table
from stanmake.models.factory import restore

RNG = np.random.default_rng(30)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(1, 3, 60),
        "t": RNG.uniform(1, 2, 60),
        "care": RNG.choice(["wild", "mown", "grazed"], 60),
        "site": [f"s{n % 4}" for n in range(60)],
        "plot": np.arange(60) % 3,
        "y": RNG.lognormal(size=60),
        "count": RNG.integers(1, 6, 60),
        "n": RNG.integers(6, 9, 60),
        "answer": RNG.choice(["no", "yes"], 60),
        "rating": RNG.integers(1, 5, 60),
        "w": RNG.integers(0, 4, 60),
    }
)


def drawn(project, formula, data=DATA, **settings):
    model = project.data(data).model(formula, **settings)
    rng = np.random.default_rng(31)
    draws = {
        name: values[:, :1] + rng.uniform(0.05, 0.3, (len(values), 7))
        for name, values in model.placeholder_draws().items()
    }
    return model, draws, model.parameters(draws)


@pytest.mark.parametrize(
    ("formula", "settings"),
    [
        ("y ~ scale(x) * care + poly(t, 2) + (1 + x + t | site) + (1 | site:plot)", {}),
        ("log(y + 1) ~ x + I(x^2) + (x || site)", {"center": {"x": 2}}),
        ("y | se(t, sigma = TRUE) ~ 0 + (1 | gr(site, cov = A))", {"matrices": {"A": "a.csv"}}),
        (["y ~ me(x, t / 10)", "sigma ~ care + (1 | site)"], {"family": "student"}),
        ("count | trunc(lb = 1) ~ x + offset(log(t))", {"family": "negbinomial"}),
        ("count | rate(t) ~ care", {"family": "negbinomial"}),
        ("count | trials(n) ~ bs(x, df = 4) + (1 | site)", {"family": "binomial"}),
        ("answer ~ factor(plot)", {"family": "bernoulli", "reference": {"plot": 2}}),
        ("rating ~ x + (1 | site)", {"family": "cumulative"}),
    ],
)
def test_a_restored_fit_predicts_the_same(project, formula, settings):
    sites = sorted(set(DATA["site"]))
    project.data({"name": sites} | dict(zip(sites, np.eye(4) + 1, strict=True)), "a.csv")
    model, draws, _ = drawn(project, formula, **settings)
    saved = json.loads(json.dumps(model.saved(), allow_nan=False))
    reported = {v.name: v.values for v in model.variables(draws) if v.name in saved["variables"]}
    fit = restore(saved, reported)
    assert fit.outline == model.outline
    rows = Table(DATA.drop(columns=["y", "count", "answer", "rating", "n"]).iloc[[7, 2, 9]])
    for of in ("expected", "linear", "observation", *model.outline.modelled):
        for groups in ("observed", "typical", "new", "averaged"):
            np.testing.assert_allclose(
                fit.predict(rows, of, groups), model.predict(rows, draws, of, groups), 1e-9, 1e-12
            )


def test_variance_components_of_a_gaussian_model(project):
    formula = "y ~ x + care + offset(t) + (1 + x | site) + (1 | plot)"
    model, draws, p = drawn(project, formula)
    found = model.variance_components(draws)
    x, care = DATA[["x"]].to_numpy(), DATA[["care"]].to_numpy()
    fixed = x * p["x"] + (care == "mown") * p["care[mown]"] + (care == "wild") * p["care[wild]"]
    both = 2 * p["cor_site_Intercept_x"] * p["sd_site"] * p["sd_site_x"]
    exact = {
        "fixed": fixed.var(axis=0, ddof=1),
        "plot": p["sd_plot"] ** 2,
        "site": (p["sd_site"] ** 2 + both * x + p["sd_site_x"] ** 2 * x**2).mean(axis=0),
        "residual": p["sigma"] ** 2,
    }
    assert list(found) == list(exact)
    np.testing.assert_allclose(list(found.values()), list(exact.values()))


@pytest.mark.parametrize(
    ("left", "family", "link", "residual"),
    [
        ("count", "poisson", "log", lambda mu, p: np.log1p(1 / mu)),
        ("count", "poisson", "sqrt", lambda mu, p: 0.25),
        ("count", "negbinomial", "log", lambda mu, p: np.log1p(1 / mu + 1 / p["shape"])),
        ("y", "gamma", "log", lambda mu, p: np.log1p(1 / p["shape"])),
        ("y", "gamma", "inverse", lambda mu, p: 1 / (p["shape"] * mu**2)),
        ("y", "lognormal", "identity", lambda mu, p: p["sigma"] ** 2),
        ("answer", "bernoulli", "logit", lambda mu, p: np.pi**2 / 3),
        ("count | trials(n)", "binomial", "cloglog", lambda mu, p: np.pi**2 / 6),
        ("rating", "cumulative", "probit", lambda mu, p: 1),
        ("t - 1", "beta", "logit", lambda mu, p: 1 / (mu * (1 - mu) * (1 + p["phi"]))),
    ],
)
def test_residual_variances_are_those_of_nakagawa_2017(project, left, family, link, residual):
    model, draws, p = drawn(project, f"{left} ~ x + (1 | site)", family=family, link=link)
    mu = model.predict(Table(DATA), draws, "mu").mean(axis=0)
    np.testing.assert_allclose(model.variance_components(draws)["residual"], residual(mu, p), 1e-6)


def test_a_frequency_table_has_the_components_of_its_rows_written_out(project):
    right, priors = "x + (1 + x | site)", {"Intercept": "normal(0, 1)", "x": "normal(0, 1)"}
    settings = {"family": "poisson", "priors": priors, "center": {"x": 0}}
    model, draws, _ = drawn(project, f"count | weights(w) ~ {right}", **settings)
    long = drawn(project, f"count ~ {right}", DATA.loc[DATA.index.repeat(DATA["w"])], **settings)[0]
    for name, values in long.variance_components(draws).items():
        np.testing.assert_allclose(model.variance_components(draws)[name], values)


def test_the_fixed_variance_is_that_of_true_values(project):
    model, draws, p = drawn(project, "y ~ me(x, t / 10)")
    true = model.named_values(draws)["true_x"]
    exact = p["x"] ** 2 * true.var(axis=0, ddof=1)
    np.testing.assert_allclose(model.variance_components(draws)["fixed"], exact)


def test_group_totals_add_the_coefficient_that_an_effect_varies(project):
    model, draws, p = drawn(project, ["y ~ x + (1 + x + t | site)", "sigma ~ (1 | plot)"])
    totals = dict(pair for variable in model.group_totals(draws) for pair in variable.flat())
    exact = {
        "total_site[s1]": p["Intercept"] + p["r_site[s1]"],
        "total_site_x[s2]": p["x"] + p["r_site_x[s2]"],
        "total_site_t[s3]": p["r_site_t[s3]"],
        "total_plot_sigma_Intercept[0]": p["sigma_Intercept"] + p["r_plot_sigma_Intercept[0]"],
    }
    np.testing.assert_allclose([totals[name] for name in exact], list(exact.values()))
