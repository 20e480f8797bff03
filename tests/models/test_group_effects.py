"""Group effects against Gaussian models in which they integrate out exactly."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from oracle import assert_agrees, moments, normal_log_density
from stanmake.engine.compile import compiled
from stanmake.engine.sampling import Sampling, first_tuning
from stanmake.models.formula import condense, cross_products
from support import posterior

ROWS = 48
PRIORS = {
    "Intercept": "normal(0, 2)",
    "slopes": "normal(0, 1)",
    "sd": "gamma(3, 3)",
    "sigma": "exponential(1)",
}
RNG = np.random.default_rng(7)
X = RNG.uniform(0, 3, ROWS)
G, H = np.arange(ROWS) // 8, RNG.integers(0, 4, ROWS)
Y = 1 + 0.5 * X + RNG.normal(0, 1, 6)[G] + RNG.normal(0, 0.6, 6)[G] * X + RNG.normal(0, 0.7, 4)[H]
Y = Y + RNG.normal(0, 0.5, ROWS)
DATA = {"x": X, "g": G, "h": H, "y": Y}
SAME_G, SAME_H = G[:, None] == G, H[:, None] == H


def exact(covariance, names, extra=lambda p: 0):
    """`covariance` gives the group effects' share of the response's covariance."""

    def log_posterior(p):
        cube = {name: values[:, None, None] for name, values in p.items()}
        residuals = Y - p["Intercept"][:, None] - p["x"][:, None] * X
        total = normal_log_density(
            residuals, covariance(cube) + (cube["sigma"] ** 2 + 1e-9) * np.eye(ROWS)
        )
        total += stats.norm.logpdf(p["Intercept"], 0, 2) + stats.norm.logpdf(p["x"]) - p["sigma"]
        sds = [
            stats.gamma.logpdf(p[name], 3, scale=1 / 3) for name in names if name.startswith("sd")
        ]
        return total + sum(sds) + extra(p)

    ranges = {name: "positive" if name.startswith("sd") else "correlation" for name in names}
    return moments(
        log_posterior, {"Intercept": "real", "x": "real", "sigma": "positive"} | ranges, 12_000
    )


def test_correlated_slopes(project):
    def covariance(p):
        both = p["sd_g"] * p["sd_g_x"] * p["cor_g_Intercept_x"] * (X[:, None] + X)
        return SAME_G * (p["sd_g"] ** 2 + both + p["sd_g_x"] ** 2 * np.outer(X, X))

    draws, _, _ = posterior(
        project.data(DATA), "y ~ x + (1 + x | g)", priors=PRIORS | {"cor": "lkj(3)"}
    )
    names = ["sd_g", "sd_g_x", "cor_g_Intercept_x"]
    assert_agrees(draws, exact(covariance, names, lambda p: 2 * np.log1p(-(p[names[2]] ** 2))))


@pytest.mark.parametrize(
    ("groups", "parts"),
    [
        ("(x || g)", {"sd_g": SAME_G, "sd_g_x": SAME_G * np.outer(X, X)}),
        ("(1 | g) + (1 | h)", {"sd_g": SAME_G, "sd_h": SAME_H}),
        ("(1 | g/h)", {"sd_g": SAME_G, "sd_g:h": SAME_G & SAME_H}),
    ],
)
def test_independent_crossed_and_nested(project, groups, parts):
    draws, _, _ = posterior(project.data(DATA), f"y ~ x + {groups}", priors=PRIORS)
    assert_agrees(
        draws, exact(lambda p: sum(p[n] ** 2 * part for n, part in parts.items()), list(parts))
    )


@pytest.mark.parametrize("levels_to_collapse", [5, 1000])
def test_cross_products_leave_the_posterior_as_it_is(project, monkeypatch, levels_to_collapse):
    monkeypatch.setattr(condense, "ROWS_FOR_PRODUCTS", 10)
    monkeypatch.setattr(cross_products, "LEVELS_TO_COLLAPSE", levels_to_collapse)
    draws, model, _ = posterior(project.data(DATA), "y ~ x + (1 | g) + (1 | h)", priors=PRIORS)
    assert model.stan_data()["sampled_effects"] == (4 if levels_to_collapse == 5 else 10)
    answer = exact(lambda p: p["sd_g"] ** 2 * SAME_G + p["sd_h"] ** 2 * SAME_H, ["sd_g", "sd_h"])
    assert_agrees(draws, answer)


def test_the_other_parameterisation_has_the_same_posterior(project):
    plan = project.data(DATA).study("y ~ x + (1 | h)", priors=PRIORS).build().main
    with tempfile.TemporaryDirectory() as scratch:
        sampling = Sampling(
            plan.model, plan.settings.sampler, compiled(plan.model.program), Path(scratch)
        )
        fit = sampling.fit(
            dataclasses.replace(first_tuning(plan.settings.sampler), other_form=True, draws=3000)
        )
    assert not plan.model.stan_data(other_form=True)["info"][:4].any()
    assert_agrees(
        plan.model.parameters(fit.draws), exact(lambda p: p["sd_h"] ** 2 * SAME_H, ["sd_h"])
    )


def test_related_levels_are_matched_by_name(project):
    # Tips 0 to 5, in another order than the table's.
    project.write("tree.nwk", "((5:0.4,(3:0.1,0:0.1):0.3):0.6,((4:0.5,1:0.5):0.2,2:0.7):0.3);")
    related = np.eye(6)
    for a, b, shared in [
        (3, 0, 0.9),
        (5, 0, 0.6),
        (5, 3, 0.6),
        (4, 1, 0.5),
        (2, 1, 0.3),
        (2, 4, 0.3),
    ]:
        related[a, b] = related[b, a] = shared
    formula = "y ~ x + (1 | gr(g, cov = A))"
    draws, model, _ = posterior(
        project.data(DATA), formula, priors=PRIORS, matrices={"A": "tree.nwk"}
    )
    assert_agrees(draws, exact(lambda p: p["sd_g"] ** 2 * related[G][:, G], ["sd_g"]))

    rows, columns = [2, 5, 0, 1, 4, 3], [4, 0, 3, 5, 1, 2]
    project.data(
        {"name": rows} | {str(column): related[rows, column] for column in columns}, "a.csv"
    )
    from_table = project.model(formula, matrices={"A": "a.csv"}).structure.groups[0].root
    np.testing.assert_allclose(from_table, model.structure.groups[0].root, atol=1e-12)


def test_three_correlated_terms_keep_their_lkj_prior(project):
    """With next to no data the posterior is the prior, under which correlations are beta."""
    priors = PRIORS | {"cor": "lkj(2)"}
    plan = project.data(DATA).study("y ~ x + (1 + x + h | g)", priors=priors).build().main
    with tempfile.TemporaryDirectory() as scratch:
        sampling = Sampling(
            plan.model, plan.settings.sampler, compiled(plan.model.program), Path(scratch)
        )
        by_stan = sampling.fit(first_tuning(plan.settings.sampler), np.arange(ROWS) == 0).draws
    by_numpy = plan.model.prior_draws(4000, np.random.default_rng(8))
    marginal = stats.beta(2.5, 2.5, -1, 2)
    # One row says next to nothing about a correlation.
    for draws in (by_stan, by_numpy):
        names = ["cor_g_Intercept_x", "cor_g_Intercept_h", "cor_g_x_h"]
        assert_agrees(plan.model.parameters(draws), dict.fromkeys(names, (0, marginal.std())))
    prior = plan.model.parameters(by_numpy)
    standard = prior["r_g_x[2]"] / prior["sd_g_x"] * prior["r_g_h[2]"] / prior["sd_g_h"]
    assert np.polyfit(prior["cor_g_x_h"], standard, 1)[0] == pytest.approx(1, abs=0.17)


def test_effects_match_their_closed_form(project):
    """With known errors and a pinned sd, every effect is normal."""
    effect, error = np.array([28, 8, -3, 7, -1, 1.0]), np.array([15, 1, 16, 0.2, 9, 11.0])
    priors = {"Intercept": "normal(0, 5)", "sd": "normal(4, 0.001)"}
    project.data({"y": effect, "s": error, "g": list("abcdef")})
    draws, _, _ = posterior(project, "y | se(s) ~ (1 | g)", priors=priors)
    design = np.column_stack([np.ones(6), np.eye(6)]) / error[:, None]
    covariance = np.linalg.inv(design.T @ design + np.diag([1 / 25] + [1 / 16] * 6))
    names = ["Intercept", *(f"r_g[{level}]" for level in "abcdef")]
    answers = zip(
        covariance @ design.T @ (effect / error), np.sqrt(np.diag(covariance)), strict=True
    )
    assert_agrees(draws, dict(zip(names, answers, strict=True)))
    assert "sigma" not in draws
