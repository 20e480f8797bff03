"""Every kind of response gets the tests that suit it. Draws near the priors' centre stand in."""

from types import SimpleNamespace

import numpy as np
import pytest

from stanmake.analysis.psis import pointwise
from stanmake.analysis.residuals.checking import residual_checks, residuals_table
from support import line_data

DATA = line_data().assign(
    grade=np.arange(60) % 4,
    seen=["no", "yes", "yes"] * 20,
    size=lambda d: np.exp(d["y"] / 3),
    mass=lambda d: d["size"] * (d["z"] > -0.5),
    side=["none", "none", "right"] * 20,
    share=np.linspace(0, 2.5, 60),
    gappy=lambda d: d["z"].where(d["z"] < 1),
)
PATTERNS = {"curve", "levels", "neighbours"}
SHAPE = PATTERNS | {"outliers", "dispersion", "shape"}


@pytest.mark.parametrize(
    ("formula", "family", "tests"),
    [
        ("grade ~ x", "cumulative", PATTERNS),
        ("seen ~ x", "bernoulli", PATTERNS),
        ("y | weights(share) ~ x", "gaussian", PATTERNS),
        ("grade | trunc(ub = 3) ~ x + offset(log(size))", "poisson", SHAPE | {"zeros"}),
        ("size | cens(side) ~ x", "gamma", SHAPE | {"spread"}),
        ("mass ~ x", "hurdle_lognormal", SHAPE | {"spread", "zeros"}),
        ("mass ~ 1", "gaussian", SHAPE | {"spread", "zeros"}),
        ("bf(log(size) ~ x + (1 | seen), sigma ~ z)", "student", SHAPE | {"spread", "slopes"}),
    ],
)
def test_the_tests_suit_the_response(project, formula, family, tests):
    checks = {"against": ["site", "gappy"], "time": "gappy", "space": ["x", "gappy"]}
    study = project.data(DATA).study(formula, family=family, checks=checks).build()
    model, rng = study.main.model, np.random.default_rng(41)
    draws = {
        name: np.median(values, axis=-1)[:, None] + rng.normal(0, 0.005, (len(values), 200))
        for name, values in model.prior_draws(2001, rng).items()
    }
    fit = SimpleNamespace(draws=draws, tuning=SimpleNamespace(seed=1))
    (check,) = residual_checks(study, study.main, draws, pointwise(model, fit, with_loo=True))
    assert {test.outcome.test for test in check.tests} == tests
    assert all(0 <= test.adjusted_p_value <= 1 for test in check.tests)
    table = residuals_table(study.main, [check])
    assert len(table) == model.copies.sum() and np.isfinite(table["residual"]).all()
