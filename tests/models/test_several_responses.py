"""Several responses: joint densities against SciPy's, with gaps in either."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from oracle import assert_agrees, moments
from stanmake.data.table import Table
from stanmake.models.factory import restore
from support import posterior

ROWS = 50
RNG = np.random.default_rng(5)
X, G = RNG.normal(size=ROWS), np.arange(ROWS) % 5
NOISE = RNG.multivariate_normal([0, 0, 0], [[1, 0.6, 0.3], [0.6, 1, -0.2], [0.3, -0.2, 1]], ROWS)
Y = np.array([1, -1, 0]) + np.outer(X, [0.5, 0, 1]) + NOISE
Y[:8, 0], Y[8:14, 1], Y[5:10, 2] = np.nan, np.nan, np.nan
DATA = {"x": X, "g": G, "a": Y[:, 0], "b": Y[:, 1], "c": Y[:, 2], "n": RNG.poisson(3, ROWS)}
EVERY_ROW = np.arange(ROWS)


def model_of(formula, **settings):
    return {"m": {"formula": formula, **settings}}


def test_the_posterior_of_correlated_residuals_with_gaps(project):
    def log_posterior(p):
        p = {name: values[:, None] for name, values in p.items()}
        a = (Y[:, 0] - p["a_Intercept"] - p["a_x"] * X) / p["sigma_a"]
        b, r = (Y[:, 1] - p["b_Intercept"]) / p["sigma_b"], p["rescor_a_b"]
        b_given_a = np.where(
            np.isnan(a), stats.norm.logpdf(b), stats.norm.logpdf(b, r * a, np.sqrt(1 - r**2))
        )
        densities = [stats.norm.logpdf(a) - np.log(p["sigma_a"]), b_given_a - np.log(p["sigma_b"])]
        priors = sum(stats.norm.logpdf(p[n], 0, 2) for n in ("a_Intercept", "a_x", "b_Intercept"))
        priors += np.log1p(-(r**2)) - p["sigma_a"] - p["sigma_b"]
        return np.nansum(densities, axis=(0, 2)) + priors[:, 0]

    priors = dict.fromkeys(["a_Intercept", "b_Intercept", "slopes"], "normal(0, 2)")
    priors |= {"sigma": "exponential(1)", "rescor": "lkj(2)"}
    models = model_of(["a ~ x", "b ~ 1"], rescor=True)
    draws, _, _ = posterior(project.data(DATA), models, priors=priors)
    ranges = dict.fromkeys(["a_Intercept", "a_x", "b_Intercept"], "real")
    ranges |= {"sigma_a": "positive", "sigma_b": "positive", "rescor_a_b": "correlation"}
    assert_agrees(draws, moments(log_posterior, ranges))


@pytest.mark.parametrize("family", ["gaussian", "student"])
def test_a_row_is_scored_by_the_joint_density_of_the_responses_that_it_has(project, family):
    model = project.data(DATA).model(model_of("mvbind(a, b, c) ~ x", rescor=True, family=family))
    draws = model.prior_draws(3, np.random.default_rng(1))
    found = model.log_lik(draws, EVERY_ROW)
    for draw in range(3):
        p = {name: values[draw] for name, values in model.parameters(draws).items()}
        cor = np.eye(3)
        for j, k in ((0, 1), (0, 2), (1, 2)):
            cor[j, k] = cor[k, j] = p[f"rescor_{'abc'[j]}_{'abc'[k]}"]
        sds = np.array([p[f"sigma_{name}"] for name in "abc"])
        for row, seen in enumerate(~np.isnan(Y)):
            mean = np.array([p[f"{name}_Intercept"] + p[f"{name}_x"] * X[row] for name in "abc"])
            shape = (cor * np.outer(sds, sds))[seen][:, seen]
            exact = stats.multivariate_t(mean[seen], shape, p.get("nu", np.inf))
            assert found[row, draw] == pytest.approx(exact.logpdf(Y[row, seen]))


def test_replicates_carry_the_correlation(project):
    model = project.data(DATA).model(model_of("mvbind(b, c) ~ 1", rescor=True))
    one = model.prior_draws(1, np.random.default_rng(2))
    many = {name: np.repeat(values, 4000, axis=-1) for name, values in one.items()}
    b, c = model.replicate(many, np.array([model.rows - 1]), np.random.default_rng(3))[:, 0]
    wanted = model.parameters(one)["rescor_b_c"][0]
    assert np.corrcoef(b, c)[0, 1] == pytest.approx(wanted, abs=4 / np.sqrt(4000))


def test_each_response_has_its_own_family_rows_and_names(project):
    formulas = ["a ~ x + (1 | g)", "sigma ~ x", "n ~ a"]
    model = project.data(DATA).model(model_of(formulas, family={"a": "gaussian", "n": "poisson"}))
    draws = model.prior_draws(4, np.random.default_rng(4))
    p = model.named_values(draws)
    assert {"a_x", "sigma_a_x", "sd_g_a_Intercept", "n_a"} <= p.keys()
    x, a, n = X[8:, None], Y[8:, :1], DATA["n"][8:, None]
    mean = p["a_Intercept"] + p["a_x"] * x + p["r_g_a_Intercept"][G[8:]]
    rate = np.exp(p["n_Intercept"] + p["n_a"] * a)
    wanted = stats.norm.logpdf(a, mean, np.exp(p["sigma_a_Intercept"] + p["sigma_a_x"] * x))
    np.testing.assert_allclose(
        model.log_lik(draws, np.arange(42)), wanted + stats.poisson.logpmf(n, rate)
    )
    saved, table = restore(model.saved(), p), Table(pd.DataFrame(DATA)[8:])
    np.testing.assert_allclose(saved.responses["a"].predict(table), mean)
    np.testing.assert_allclose(saved.responses["n"].predict(table), rate)


def test_only_a_row_with_no_response_is_left_out(project):
    study = project.data(DATA).study(model_of("mvbind(a, c) ~ x")).build()
    assert study.left_out == 3
    assert [len(part.rows) for part in study.main.model.responses.values()] == [42, 45]


def test_the_order_of_responses_does_not_bar_a_comparison(project):
    models = {"one": ["a ~ x", "b ~ x"], "other": ["b ~ 1", "a ~ 1"], "third": ["a ~ x", "n ~ x"]}
    one, other, third = (
        f.model.scoring for f in project.data(DATA).study(models).build().fits.values()
    )
    assert one == other != third


def test_an_edit_of_one_response_keeps_the_others(project):
    part = project.data(DATA).model(model_of("mvbind(a, b) ~ x")).responses["b"].model
    assert next(part.edits("group", ["g"])) == {"formula": ["a ~ x", "b ~ x + (1 | g)"]}
    assert next(part.edits("heavier_tails")) == {"family": {"a": "gaussian", "b": "student"}}


@pytest.mark.parametrize(
    ("formulas", "settings", "said"),
    [
        (["a ~ x", "a ~ 1"], {}, "a is the response of two formulas"),
        (["a ~ x", "sigmaa ~ x"], {}, "Did you mean 'sigma'?"),
        (["a ~ x", "n ~ x"], {"family": {"a": "gaussian"}}, "family has none for 'n'"),
        (["a ~ x", "b ~ x"], {"link": {"bb": "log"}}, "'bb' is not a response"),
        (
            ["a ~ x", "n ~ x"],
            {"family": {"a": "gaussian", "n": "poisson"}, "rescor": True},
            "(1 | p | row)",
        ),
        (["a | weights(n) ~ x", "b ~ x"], {"rescor": True}, "cannot have weights() with rescor"),
        (["bf(a ~ x) + bf(b ~ x) + set_rescor(TRUE)"], {}, "give the model rescor: true"),
    ],
)
def test_mistakes(project, formulas, settings, said):
    assert said in project.data(DATA).study(model_of(formulas, **settings)).mistake()
