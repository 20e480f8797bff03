"""The outline of a model, and its predictions, against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from stanmake.analysis.predictions import quantity_draws
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Expected

RNG = np.random.default_rng(20)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(1, 3, 60),
        "t": RNG.uniform(1, 2, 60),
        "k": np.arange(60) % 3,
        "care": np.array(["wild", "mown"])[np.arange(60) // 30],
        "site": [f"s{n % 5}" for n in range(60)],
        "id": np.arange(60),
        "y": RNG.lognormal(size=60),
        "count": RNG.integers(0, 6, 60),
        "n": RNG.integers(6, 9, 60),
        "answer": RNG.choice(["correct", "incorrect"], 60),
        "rating": RNG.integers(1, 4, 60),
    }
)
PRIORS = {"slopes": "normal(0, 0.3)", "sd": "gamma(4, 4)"}


def drawn(project, formula, count=5, priors=PRIORS, **settings):
    """A model, some draws from its priors, and those by parameter."""
    model = project.data(DATA).model(formula, priors=priors, **settings)
    draws = model.prior_draws(count, np.random.default_rng(21))
    return model, draws, model.parameters(draws)


def rows(**columns):
    return Table(pd.DataFrame(columns))


def test_the_outline_names_what_predictions_depend_on(project):
    formulas = [
        "count ~ log(x) * care + factor(k) + offset(log(t)) + (1 | id) + (1 | site)",
        "zi ~ I(y > 1)",
    ]
    settings = {"family": "zero_inflated_negbinomial", "reference": {"care": "wild"}}
    outline = project.data(DATA).model(formulas, **settings).outline
    columns = {column.name: column for column in outline.columns}
    assert columns.keys() == {"x", "care", "k", "t", "y"}
    assert columns["care"].levels == ("wild", "mown") and columns["k"].values == (0, 1, 2)
    assert [name for name, column in columns.items() if column.is_logged] == ["x"]
    assert [name for name, column in columns.items() if column.is_held] == ["t"]
    assert [name for name, column in columns.items() if column.has_steps] == ["y"]
    assert columns["y"].parameters == ("zi",)
    assert outline.interactions == (("x", "care"),)
    assert [(g.name, g.is_row_effect) for g in outline.groupings] == [("site", False), ("id", True)]
    assert (outline.modelled, outline.constants) == ({"mu": "log", "zi": "logit"}, ("shape",))


@pytest.mark.parametrize(
    ("left", "family", "expected"),
    [
        ("y", "gaussian", Expected()),
        ("log(y)", "gaussian", Expected(is_positive=True, is_logged=True)),
        ("log(y)", "student", Expected("median", is_positive=True, is_logged=True)),
        ("log(y + 1)", "gaussian", Expected(is_logged=True)),
        ("count | trials(n)", "binomial", Expected("mean", True, True, True)),
        ("answer", "bernoulli", Expected("mean", False, True, True, event="incorrect")),
    ],
)
def test_what_expected_is(project, left, family, expected):
    assert project.data(DATA).model(f"{left} ~ x", family=family).outline.expected == expected


def test_observations_stand_beside_expected(project):
    project.data(DATA)
    seen = project.model("count | trials(n) + weights(t) ~ x", family="binomial").observations()
    np.testing.assert_allclose(seen.values, DATA["count"] / DATA["n"])
    np.testing.assert_allclose(seen.weights, DATA["n"] * DATA["t"])
    np.testing.assert_allclose(project.model("log(y) ~ x").observations().values, DATA["y"])
    seen = project.model("rating ~ x", family="cumulative").observations()
    np.testing.assert_array_equal(seen.values, pd.get_dummies(DATA["rating"]).T)


def test_a_column_changes_as_a_predictor_and_not_as_a_group(project):
    model, draws, p = drawn(project, "y ~ k + (1 | k)")
    line = p["Intercept"] + 0.5 * p["k"]
    np.testing.assert_allclose(model.predict(rows(k=[0.5]), draws, groups="typical")[0], line)
    own = model.predict(rows(k=[0.5]), draws, members=rows(k=[2]))
    np.testing.assert_allclose(own[0], line + p["r_k[2]"])


def test_a_years_effect_stays_out_of_other_predictions(project):
    study = project.data(DATA).study("y ~ x + k + (1 | k)", predict={"grid": {"x": [0]}}).build()
    model = study.main.model
    draws = model.prior_draws(5, np.random.default_rng(22))
    found = quantity_draws(model, draws, study.main.sweeps[0].table(), {})["expected"][0]
    np.testing.assert_allclose(found, sum(map(model.parameters(draws).get, ["Intercept", "k"])))


@pytest.mark.parametrize(
    ("left", "family", "link", "mean"),
    [
        ("y", "gaussian", "identity", lambda eta, p: eta),
        ("y", "lognormal", "identity", lambda eta, p: np.exp(eta + p["sigma"] ** 2 / 2)),
        ("count", "poisson", "log", lambda eta, p: np.exp(eta)),
        ("count", "poisson", "sqrt", lambda eta, p: eta**2),
        ("answer", "bernoulli", "logit", lambda eta, p: special.expit(eta)),
        ("answer", "bernoulli", "probit", lambda eta, p: special.ndtr(eta)),
        ("answer", "bernoulli", "cloglog", lambda eta, p: -np.expm1(-np.exp(eta))),
        (
            "count",
            "hurdle_poisson",
            "log",
            lambda eta, p: (1 - p["hu"]) * np.exp(eta) / -np.expm1(-np.exp(eta)),
        ),
    ],
)
def test_the_average_over_groups_matches_quadrature(project, left, family, link, mean):
    formula = f"{left} ~ x + (1 + x | site) + (1 | k)"
    model, draws, p = drawn(project, formula, family=family, link=link)
    found = model.predict(rows(x=[1.5]), draws, groups="averaged")[0]
    for draw, value in enumerate(found):
        one = {name: values[draw] for name, values in p.items()}
        a, b = one["sd_site"], 1.5 * one["sd_site_x"]
        sd = np.sqrt(a**2 + b**2 + 2 * a * b * one["cor_site_Intercept_x"] + one["sd_k"] ** 2)
        normal = stats.norm(one["Intercept"] + 1.5 * one["x"], sd)
        exact = integrate.quad(
            lambda eta, one=one, normal=normal: mean(eta, one) * normal.pdf(eta),
            *(normal.mean() + sd * np.array([-10, 14])),
        )[0]
        assert value == pytest.approx(exact, 1e-4)


def test_new_groups_vary_as_the_model_says_and_agree_between_blocks(project):
    formulas = ["y ~ x + (1 + x | site)", "hu ~ (1 | site)"]
    model, draws, _ = drawn(project, formulas, 1, family="hurdle_gamma")
    draws = {name: np.repeat(values, 40_000, axis=-1) for name, values in draws.items()}
    table = rows(x=[1.0, 1.0, 1.0], site=["a", "b", "a"])
    new = model.predict(table, draws, groups="new")
    np.testing.assert_array_equal(new[0], new[2])
    assert abs(stats.spearmanr(new[0], new[1])[0]) < 4 / 200
    np.testing.assert_allclose(
        model.predict(table.take(np.array([1])), draws, groups="new")[0], new[1]
    )
    first = {name: values[..., :1] for name, values in draws.items()}
    for of in ("expected", "hu", "observation"):
        values = model.predict(table, draws, of, "new")[0]
        exact = model.predict(table, first, of.replace("observation", "expected"), "averaged")[0, 0]
        assert abs(values.mean() - exact) < 4 * values.std() / 200


def test_parameters_and_observations(project):
    model, draws, p = drawn(project, ["log(y) ~ x + (1 | site)", "sigma ~ x"], 4000)
    table = rows(x=[2.0], site=["s1"])
    mu = p["Intercept"] + 2 * p["x"] + p["r_site[s1]"]
    sigma = np.exp(p["sigma_Intercept"] + 2 * p["sigma_x"])
    np.testing.assert_allclose(model.predict(table, draws, "linear")[0], mu)
    np.testing.assert_allclose(model.predict(table, draws, "sigma")[0], sigma)
    with np.errstate(divide="ignore"):
        standard = (np.log(model.predict(table, draws, "observation")[0]) - mu) / sigma
    assert stats.kstest(standard[(sigma < 50) & (sigma > 1e-9)], "norm").pvalue > 1e-4
    with pytest.raises(UserError, match="Did you mean 'sigma'"):
        model.predict(table, draws, "sigm")


def test_an_ordinal_model_predicts_each_level(project):
    model, draws, p = drawn(project, "rating ~ x + (1 | site)", family="cumulative", link="probit")
    cuts = np.array([p["Intercept[1]"], p["Intercept[2]"]]) - 2 * p["x"]
    below = special.ndtr(cuts / np.sqrt(1 + p["sd_site"] ** 2))
    found = model.predict(rows(x=[2.0]), draws, groups="averaged")[:, 0]
    np.testing.assert_allclose(found, np.diff(below, axis=0, prepend=0, append=1), atol=1e-5)
    linear = model.predict(rows(x=[2.0]), draws, "linear", "typical")[0]
    np.testing.assert_allclose(linear, 2 * p["x"])
