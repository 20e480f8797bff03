"""ar(), against the dense multivariate normal."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from stanmake.data.table import Table
from stanmake.models.factory import restore
from stanmake.models.formula.tied_rows import log_sum_of_t

RNG = np.random.default_rng(40)
DATA = pd.DataFrame(
    {
        "t": [1, 2, 3, 6, 7, 2, 3, 5, 6, 1, 2, 3],
        "plot": list("aaaaabbbbccc"),
        "x": RNG.normal(size=12),
        "y": RNG.normal(size=12),
        "s": 0.4,
    }
).sample(frac=1, random_state=1, ignore_index=True)
ROWS, ONCE = np.arange(12), np.ones(12, dtype=int)
T, X, Y = (DATA[name].to_numpy(float) for name in ("t", "x", "y"))
SAME_PLOT = np.equal.outer(*[DATA["plot"].to_numpy(object)] * 2)
PRIORS = {"Intercept": "normal(0, 0.5)", "slopes": "normal(0, 0.3)"}
LEFT_OUT = {
    "a plot": np.flatnonzero(DATA["plot"] == "a"),
    "a time": np.flatnonzero(T == 2),
    "a stretch": np.flatnonzero((T > 1) & (T < 6)),
    "the future": np.flatnonzero(T > 2),
}


def drawn(project, formula, data=DATA, count=5, **settings):
    model = project.data(data).model(formula, priors=PRIORS, **settings)
    draws = model.prior_draws(count, np.random.default_rng(41))
    return model, draws, pd.DataFrame(model.parameters(draws)).to_dict("records")


def stationary(ar, sd, times=T, same=SAME_PLOT):
    sd = np.broadcast_to(sd, len(times))
    return np.outer(sd, sd) / (1 - ar**2) * ar ** np.abs(np.subtract.outer(times, times)) * same


def given(errors, covariance, rows, known):
    """The log density of some errors, given others."""

    def log_density(chosen):
        own = covariance[np.ix_(chosen, chosen)]
        return stats.multivariate_normal.logpdf(errors[chosen], cov=own) if len(chosen) else 0

    known = np.setdiff1d(known, rows).astype(int)
    return log_density(np.union1d(rows, known)) - log_density(known)


def errors(at):
    return Y - at["Intercept"] - at["x"] * X


@pytest.mark.parametrize("stretch", [1, 1.37])
def test_rows_are_scored_as_the_dense_normal_would_be(project, stretch):
    times = T**stretch
    model, draws, named = drawn(project, ["y ~ x + ar(t, plot)", "sigma ~ x"], DATA.assign(t=times))
    kept = (ROWS % 3 > 0).astype(int)
    for draw, at in enumerate(named):
        one = {name: values[:, [draw]] for name, values in draws.items()}
        sigma = np.exp(at["sigma_Intercept"] + at["sigma_x"] * X)
        normal = errors(at), stationary(at["ar"], sigma, times)
        assert model.log_lik(one, ROWS).sum() == pytest.approx(given(*normal, ROWS, []))
        exact = [given(*normal, [row], ROWS) for row in ROWS]
        np.testing.assert_allclose(model.left_out_log_lik(one, ROWS)[:, 0], exact)
        exact = [given(*normal, [row], ROWS[kept > 0]) for row in ROWS[::3]]
        np.testing.assert_allclose(model.left_out_log_lik(one, ROWS[::3], kept)[:, 0], exact)
        for rows in LEFT_OUT.values():
            found = model.joint_log_lik(one, rows, ONCE[rows])
            assert found[0] == pytest.approx(given(*normal, rows, ROWS))
    assert (min(at["ar"] for at in named) < 0) == (stretch == 1)


@pytest.mark.parametrize(("group", "left_out"), [("plot", "a plot"), ("t", "a stretch")])
def test_a_left_out_groups_effect_is_integrated_out_of_a_series(project, group, left_out):
    model, draws, named = drawn(project, f"y ~ x + (1 | {group}) + ar(t, plot)")
    rows, exact = LEFT_OUT[left_out], []
    labels, is_out = DATA[group].to_numpy(object), np.isin(ROWS, rows)
    for at in named:
        effects = np.array([at[f"r_{group}[{label}]"] for label in labels])
        shared = at[f"sd_{group}"] ** 2 * np.equal.outer(labels, labels) * np.outer(is_out, is_out)
        covariance = stationary(at["ar"], at["sigma"]) + shared
        exact.append(given(errors(at) - effects * ~is_out, covariance, rows, ROWS))
    np.testing.assert_allclose(model.joint_log_lik(draws, rows, ONCE[rows]), exact, atol=1e-4)


def test_residuals_are_the_independent_innovations(project):
    model, draws, (at,) = drawn(project, "y ~ x + ar(t, plot)", count=1)
    order = np.argsort(T, kind="stable")
    root = np.linalg.cholesky(stationary(at["ar"], at["sigma"])[np.ix_(order, order)])
    tails = model.tails(draws, ROWS, np.ones((12, 1)), None)
    exact = special.ndtr(np.linalg.solve(root, errors(at)[order]))
    np.testing.assert_allclose(tails.below[order], exact, atol=1e-9)


@pytest.mark.parametrize("left", ["y", "y | se(s)"])
def test_replicates_and_new_rows_have_the_stationary_covariance(project, left):
    priors = {"Intercept": "normal(0, 1e-6)", "ar": "uniform(-0.701, -0.699)"}
    priors["sigma" if left == "y" else "sderr"] = "uniform(0.499, 0.501)"
    model = project.data(DATA).model(f"{left} ~ ar(t, plot)", priors=priors)
    draws = model.prior_draws(40_000, RNG)
    exact = stationary(-0.7, 0.5) + (0 if left == "y" else 0.16 * np.eye(12))
    np.testing.assert_allclose(np.cov(model.replicate(draws, ROWS, RNG)), exact, atol=0.02)
    new = model.predict(Table(DATA[["s"]]), draws, "observation")
    np.testing.assert_allclose(new.var(axis=1), np.diag(exact), atol=0.02)
    np.testing.assert_allclose(model.moments(draws, ROWS)[1], exact[0, 0], atol=0.01)
    np.testing.assert_allclose(model.variance_components(draws)["residual"], exact[0, 0], atol=0.01)


@pytest.mark.parametrize("nu", [1.2, 3, 10, 200])
@pytest.mark.parametrize("x", [0, 2, 12])
def test_the_sum_of_two_student_values(nu, x):
    grid = np.sinh(np.linspace(-9, 9, 40_001))
    exact = integrate.simpson(stats.t.pdf(grid, nu, 0, 0.4) * stats.t.pdf(x - grid, nu), x=grid)
    found = log_sum_of_t(np.array(x), np.array(0.16), np.array(1), np.array(nu))
    assert found == pytest.approx(np.log(exact), abs=2e-3)


def test_a_student_row_is_scored_given_both_neighbours(project):
    model, draws, (at,) = drawn(project, "y ~ x + ar(t, plot)", count=1, family="student")
    row = np.flatnonzero((T == 3) & (DATA["plot"] == "b"))
    before, after = (errors(at)[(t == T) & (DATA["plot"] == "b")][0] for t in (2, 5))
    ar, sigma, nu = at["ar"], at["sigma"], at["nu"]

    def density(error):
        onward = stats.t.pdf(after, nu, ar**2 * error, sigma * np.sqrt(1 + ar**2))
        return stats.t.pdf(error, nu, ar * before, sigma) * onward

    exact = np.log(density(errors(at)[row[0]]) / integrate.quad(density, -np.inf, np.inf)[0])
    assert model.left_out_log_lik(draws, row)[0, 0] == pytest.approx(exact, abs=1e-3)
    assert model.joint_log_lik(draws, row, ONCE[row])[0] == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("rows", [*LEFT_OUT.values(), ROWS[:1]], ids=[*LEFT_OUT, "a row"])
def test_latent_effects_are_integrated_out_given_the_others(project, rows):
    model, draws, named = drawn(project, "y | se(s) ~ x + ar(t, plot)")
    drift = model.predict(Table(DATA), draws, "linear") - model.values(draws, ROWS).eta
    is_out, exact = np.isin(ROWS, rows), []
    for at, effects in zip(named, -drift.T, strict=True):
        covariance = stationary(at["ar"], at["sderr"]) + np.diag(0.16 * is_out)
        exact.append(given(np.where(is_out, errors(at), effects), covariance, rows, ROWS))
    np.testing.assert_allclose(model.joint_log_lik(draws, rows, ONCE[rows]), exact, atol=1e-3)


@pytest.mark.parametrize("family", ["student", "poisson"])
def test_a_saved_series_predicts_the_same(project, family):
    model, draws, named = drawn(project, "t ~ x + ar(gr = plot)", family=family)
    saved = json.loads(json.dumps(model.saved(), allow_nan=False))
    fit = restore(saved, {variable.name: variable.values for variable in model.variables(draws)})
    new = Table(DATA[["x"]])
    for of in ("expected", "observation")[: 2 if family == "student" else 1]:
        np.testing.assert_allclose(fit.predict(new, of), model.predict(new, draws, of))
    if family == "poisson":
        at = named[0]
        log_mean = at["Intercept"] + at["x"] * X + at["sderr"] ** 2 / (1 - at["ar"] ** 2) / 2
        np.testing.assert_allclose(fit.predict(new)[:, 0], np.exp(log_mean))


def dates(start, **keys):
    return pd.date_range(start, periods=12, **keys).astype(str)


UNEVEN = np.cumsum([1, 1.3, 0.6, 2, 0.9, 1, 1.7, 0.4, 1.1, 1, 3, 0.8])


@pytest.mark.parametrize(
    ("times", "step", "prior"),
    [
        (2000 + ROWS + (ROWS > 5), "1 unit of t", "uniform(-1, 1)"),
        (2000 + 5 * ROWS, "5 units of t", "uniform(-1, 1)"),
        ((2000 + ROWS / 12).round(2), "0.0836 units of t", "uniform(-1, 1)"),
        (dates("2020-01-01", freq="7D"), "7 days", "uniform(-1, 1)"),
        (dates("2020-01-31", freq="ME"), "1 month", "uniform(-1, 1)"),
        (dates("2020-06-01", freq="12MS"), "1 year", "uniform(-1, 1)"),
        (dates("2020-06-01", freq="30min"), "30 minutes", "uniform(-1, 1)"),
        (np.cumsum(13 + ROWS % 3), "1 unit of t", "beta(14, 1)"),
        (np.cumsum(0.95 + ROWS % 3 / 20), "1 unit of t", "beta(1, 1)"),
        (UNEVEN, "1 unit of t", "beta(1, 1)"),
        (UNEVEN * 2000, "1,000 units of t", "beta(2, 1)"),
    ],
)
def test_the_step_and_the_default_prior_follow_the_times(project, times, step, prior):
    model = project.data(DATA.assign(t=times)).model("y ~ ar(t)")
    assert f"in steps of {step}," in model.methods[0]
    assert {row.parameter: row.prior for row in model.prior_rows()}["ar"] == prior
    assert f"Residuals {step} apart" in model.remarks(model.placeholder_draws())[0].text


@pytest.mark.parametrize(
    "term", ["ar(time = t, gr = plot, p = 1, cov = TRUE)", "ar(t, group = plot)", "ar(t, plot:s)"]
)
def test_brms_arguments_mean_the_same(project, term):
    model, draws, _ = drawn(project, "y ~ x + ar(t, plot)")
    other = drawn(project, f"y ~ x + {term}")[0]
    np.testing.assert_array_equal(other.log_lik(draws, ROWS), model.log_lik(draws, ROWS))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ ar(t)", "t 1 is repeated, and ar() needs one row for each time"),
        ("y ~ ar(t > 2, plot)", "is repeated in plot a"),
        ("y ~ ar(plot, x)", "a time is a number or a date"),
        ("y ~ ar(t, x)", "each x has one row"),
        ("y ~ ar(t, plot, p = 2)", "p = 1 alone"),
        ("y ~ ar(t, plot + x)", "a column or g:h"),
        ("y ~ x * ar(t, plot)", "a term of its own"),
        ("y ~ ar(t, plot) + ar(x)", "may stand once"),
        (["y ~ x", "sigma ~ ar(t, plot)"], "formula of a mean"),
    ],
)
def test_a_series_that_cannot_be_is_refused(project, formula, message):
    assert message in project.data(DATA).study({"m": {"formula": formula}}).mistake()
