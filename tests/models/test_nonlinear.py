"""Non-linear formulas: their posterior against an independent one, and their mistakes."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from oracle import assert_agrees, moments
from stanmake.data.table import Table
from stanmake.models.factory import restore
from stanmake.models.formula.nonlinear import OPERATIONS
from support import posterior

RNG = np.random.default_rng(3)
X, Z, G = RNG.uniform(0, 4, 40), np.arange(40) % 2, np.arange(40) // 8
Y = (5 + 2 * Z) * X / (0.7 + X) + RNG.normal(0, 0.4, 40)
DATA = {"x": X, "z": Z, "g": G, "y": Y}
CURVE = ["y ~ top * x / (half + x)", "top ~ z", "half ~ 1"]
PRIORS = {"top_Intercept": "normal(4, 3)", "half_Intercept": "exponential(1)"}


def curve(*formulas, **settings):
    return {"m": {"nonlinear": True, "formula": list(formulas or CURVE), **settings}}


def test_the_posterior_of_a_saturating_curve(project):
    def log_posterior(p):
        top = p["top_Intercept"][:, None] + p["top_z"][:, None] * Z
        mean = top * X / (p["half_Intercept"][:, None] + X)
        total = stats.norm.logpdf(Y, mean, p["sigma"][:, None]).sum(axis=1)
        total += stats.norm.logpdf(p["top_Intercept"], 4, 3) + stats.norm.logpdf(p["top_z"], 0, 2)
        return total - p["half_Intercept"] - p["sigma"]

    priors = PRIORS | {"top_z": "normal(0, 2)", "sigma": "exponential(1)"}
    draws, _, fit = posterior(project.data(DATA), curve(), priors=priors)
    ranges = dict.fromkeys(["top_Intercept", "top_z"], "real")
    ranges |= dict.fromkeys(["half_Intercept", "sigma"], "positive")
    assert_agrees(draws, moments(log_posterior, ranges, start=[5, 2, 0, -1]))
    assert fit.verdict == "ok"


def test_predictions_follow_the_curve_and_outlast_saving(project):
    formulas = "y ~ ifelse(x < knot, top * x, -exp(top) + pmax(x, 3)^2)", "top ~ z + (1 | g)"
    priors = {"top_Intercept": "normal(0, 1)", "knot_Intercept": "uniform(1, 3)"}
    model = project.data(DATA).model(curve(*formulas, "knot ~ 1"), priors=priors)
    draws = model.prior_draws(50, np.random.default_rng(0))
    p = model.named_values(draws)
    top = p["top_Intercept"] + np.outer(Z, p["top_z"]) + p["r_g_top_Intercept"][G]
    x = X[:, None]
    wanted = np.where(x < p["knot_Intercept"], top * x, -np.exp(top) + np.maximum(x, 3) ** 2)
    table, saved = Table(pd.DataFrame(DATA)), restore(model.saved(), p)
    np.testing.assert_allclose(model.predict(table, draws), wanted)
    np.testing.assert_allclose(saved.predict(table), wanted)
    np.testing.assert_allclose(saved.predict(table, of="top"), top)
    density = stats.norm.logpdf(Y[:, None], wanted, p["sigma"])
    np.testing.assert_allclose(model.log_lik(draws, np.arange(40)), density)


@pytest.mark.parametrize("of_b", ["1", "(1 | p | g)"])
def test_the_average_over_groups_is_taken_through_the_curve(project, of_b):
    priors = dict.fromkeys(["a_Intercept", "b_Intercept"], "normal(0, 1)")
    formulas = "y ~ x * exp(a - b)", "a ~ (1 | p | g)", f"b ~ {of_b}"
    model = project.data(DATA).model(curve(*formulas), priors=priors | {"sd": "uniform(0.2, 0.7)"})
    draws = model.prior_draws(20, np.random.default_rng(0))
    p = model.parameters(draws)
    a, b = p["sd_g_a_Intercept"], p.get("sd_g_b_Intercept", 0)
    variance = a**2 + b**2 - 2 * a * b * p.get("cor_g_a_Intercept_b_Intercept", 0)
    wanted = np.outer(X, np.exp(p["a_Intercept"] - p["b_Intercept"] + variance / 2))
    found = model.predict(Table(pd.DataFrame(DATA)), draws, groups="averaged")
    np.testing.assert_allclose(found, wanted, rtol=1e-6)


def test_default_priors_follow_the_units_of_the_given_ones(project):
    def defaults(scale):
        priors = PRIORS | {"top_Intercept": f"normal({4 * scale}, {3 * scale})"}
        formulas = CURVE[0], "top ~ z + (1 | g)", CURVE[2]
        model = project.data(DATA | {"y": Y * scale}).model(curve(*formulas), priors=priors)
        rows = (row for row in model.prior_rows() if row.source == "default")
        return np.array([float(row.prior.rstrip(")").split()[-1]) for row in rows])

    np.testing.assert_allclose(defaults(1000), 1000 * defaults(1))


def test_operations_mean_what_they_do_in_stan():
    """Each one's Stan text, read by Python with SciPy's functions of those names."""
    names = vars(np) | {"inv_logit": special.expit, "logit": special.logit, "Phi": stats.norm.cdf}
    for name, operation in OPERATIONS.items():
        for values in np.random.default_rng(0).uniform(0.1, 0.9, (5, operation.arity)):
            test, _, choices = operation.in_stan.format(*values).partition(" ? ")
            yes, _, no = choices.partition(" : ")
            text = f"({yes} if {test[1:]} else {no}" if choices else test
            assert operation.in_numpy(*values) == pytest.approx(eval(text, dict(names))), name


@pytest.mark.parametrize(
    ("formulas", "priors", "said"),
    [
        (CURVE, {"top_Intercept": "normal(4, 3)"}, 'priors: {half_Intercept: "normal(100, 50)"}'),
        (CURVE, PRIORS | {"half_Intercept": "flat"}, "needs a prior that says roughly where"),
        (CURVE[:2], PRIORS, "'half' is neither a column nor a parameter"),
        ([*CURVE, "halv ~ 1"], PRIORS, "Did you mean 'half'?"),
        ([*CURVE, "half ~ z"], PRIORS, "half has two formulas"),
        (CURVE[:1], PRIORS, "is followed by one for each of its parameters"),
        (["y ~ top * x + (1 | g)", CURVE[1]], PRIORS, "belongs in the formula of a parameter"),
        (["y ~ floor(top) * x", CURVE[1]], PRIORS, "'floor' cannot be applied to a parameter"),
        (["y ~ sigma * x", "sigma ~ 1"], PRIORS, "sigma is a parameter of gaussian itself"),
    ],
)
def test_mistakes(project, formulas, priors, said):
    assert said in project.data(DATA).study(curve(*formulas), priors=priors).mistake()


def test_a_forgotten_key_is_named(project):
    assert "nonlinear: true" in project.data(DATA).study({"m": CURVE}).mistake()


def test_edits_leave_the_curve_alone(project):
    model = project.data(DATA).model(
        curve("y ~ 1 + top * x", "top ~ z"), priors={"top_Intercept": "normal(0, 1)"}
    )
    assert next(model.edits("group", ["g"])) == {
        "formula": ["y ~ 1 + top * x", "top ~ z + (1 | g)"]
    }
    assert next(model.edits("spread", ["x"]))["formula"] == [
        "y ~ 1 + top * x",
        "top ~ z",
        "sigma ~ x",
    ]
    assert not list(model.edits("bend", ["x"]))


def test_a_curve_lets_go_of_its_arrays_without_the_garbage_collector(project):
    curve_of = project.data(DATA).model(curve(), priors=PRIORS).structure.nonlinear
    etas = {"mu1": np.ones((40, 5)), "mu2": np.ones((40, 5))}
    held = weakref.ref(etas["mu1"])
    gc.disable()
    try:
        curve_of.value(curve_of.rows(Table(pd.DataFrame(DATA))), etas)
        del etas
        assert held() is None
    finally:
        gc.enable()
