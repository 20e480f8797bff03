"""Effects integrated out, and distribution functions, against SciPy and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

from stanmake.models.formula.families import families

PRIORS = {"Intercept": "normal(1, 1)", "slopes": "normal(0, 0.5)", "sd": "lognormal(0, 0.7)"}
ROWS = np.arange(6)
ONCE = np.ones(6, dtype=int)
X = np.array([-1.0, -0.5, 0.2, 0.4, 1.0, 1.5])


def drawn(project, columns, formula, count=4, **settings):
    """A model, draws from its priors, and those draws by name."""
    model = project.data({"x": X, "id": ROWS, **columns}).model(formula, **settings)
    draws = model.prior_draws(count, np.random.default_rng(3))
    return model, draws, model.parameters(draws)


def log_integral(log_density, centre, sd):
    """Of exp(log_density(eta)) over a normal eta, split at the integrand's peak."""

    def joint(eta):
        return log_density(eta) + stats.norm.logpdf(eta, centre, sd)

    grid = np.linspace(-30, 30, 6001)
    near = grid[np.argmax(joint(grid))]
    peak = optimize.minimize_scalar(lambda eta: -joint(eta), bounds=(near - 0.01, near + 0.01)).x
    steps = np.geomspace(1e-4, 40, 4000)
    points = peak + np.concatenate([-steps[::-1], steps])
    return joint(peak) + np.log(integrate.simpson(np.exp(joint(points) - joint(peak)), x=points))


@pytest.mark.parametrize("of_refit", [False, True])
@pytest.mark.parametrize(
    ("family", "left", "y", "density"),
    [
        (
            "poisson",
            "y",
            [0, 1, 7, 300, 415524, 0],
            lambda y, e: stats.poisson.logpmf(y, np.exp(e)),
        ),
        (
            "binomial",
            "y | trials(n)",
            [0, 40, 1, 20, 39, 5],
            lambda y, e: stats.binom.logpmf(y, 40, special.expit(e)),
        ),
        ("gaussian", "y | se(s)", X * 3, lambda y, e: stats.norm.logpdf(y, e, 0.1)),
    ],
)
def test_a_row_effect_is_integrated_out(project, family, left, y, density, of_refit):
    columns, formula = {"y": y, "n": 40, "s": 0.1}, f"{left} ~ x + (1 | id)"
    model, draws, named = drawn(project, columns, formula, family=family, priors=PRIORS)
    exact = [
        [
            log_integral(lambda eta, seen=seen: density(seen, eta), a + b * x, sd)
            for a, b, sd in zip(named["Intercept"], named["x"], named["sd_id"], strict=True)
        ]
        for seen, x in zip(y, X, strict=True)
    ]
    found = model.left_out_log_lik(draws, ROWS, 0 * ONCE if of_refit else None)
    np.testing.assert_allclose(found, exact, atol=2e-3)


def test_only_a_row_that_is_alone_in_its_group_is_integrated(project):
    columns = {"y": X, "g": list("aabbcd")}
    model, draws, named = drawn(project, columns, "y ~ 1 + (1 | g)", priors={"sd": PRIORS["sd"]})
    found, spread = model.left_out_log_lik(draws, ROWS), np.hypot(named["sigma"], named["sd_g"])
    assert model.has_own_effect.tolist() == [False] * 4 + [True] * 2
    np.testing.assert_allclose(found[:4], model.log_lik(draws, ROWS[:4]))
    exact = stats.norm.logpdf(X[4:, None], named["Intercept"], spread)
    np.testing.assert_allclose(found[4:], exact, atol=1e-3)


@pytest.mark.parametrize("left_out", [[0, 1, 2], [1], [0, 1, 2, 3, 4, 5]])
def test_correlated_effects_are_integrated_out_of_a_joint_score(project, left_out):
    y, groups = np.array([0.3, 2, -1, 4, 2.5, 3]), np.repeat([0, 1], 3)
    model, draws, named = drawn(
        project, {"y": y, "g": groups}, "y ~ x + (1 + x | g)", priors=PRIORS
    )
    rest, design, exact = np.delete(ROWS, left_out), np.column_stack([ONCE, X]), []
    for at in pd.DataFrame(named).to_dict("records"):
        sds, cor = np.diag([at["sd_g"], at["sd_g_x"]]), at["cor_g_Intercept_x"]
        shared = design @ sds @ [[1, cor], [cor, 1]] @ sds @ design.T
        covariance = shared * np.equal.outer(groups, groups) + at["sigma"] ** 2 * np.eye(6)
        error = y - at["Intercept"] - at["x"] * X
        exact.append(stats.multivariate_normal.logpdf(error, cov=covariance))
        if len(rest):
            exact[-1] -= stats.multivariate_normal.logpdf(
                error[rest], cov=covariance[rest][:, rest]
            )
    found = model.joint_log_lik(draws, np.array(left_out), ONCE[left_out])
    np.testing.assert_allclose(found, exact, atol=1e-3)


@pytest.mark.parametrize("left_out", [[0, 1, 2, 3], [0, 1, 2, 3, 4, 5]])
def test_nested_effects_are_integrated_out_together(project, left_out):
    y, sites, plots = np.array([0.3, 2, -1, 4, 2.5, 3]), ROWS // 4, ROWS // 2
    formula = "y ~ x + (1 + x || site) + (1 | plot)"
    columns = {"y": y, "site": sites, "plot": plots}
    model, draws, named = drawn(project, columns, formula, priors=PRIORS)
    exact = []
    for at in pd.DataFrame(named).to_dict("records"):
        of_site = at["sd_site"] ** 2 + at["sd_site_x"] ** 2 * np.outer(X, X)
        covariance = of_site * np.equal.outer(sites, sites) + at["sigma"] ** 2 * np.eye(6)
        covariance += at["sd_plot"] ** 2 * np.equal.outer(plots, plots)
        error = (y - at["Intercept"] - at["x"] * X)[left_out]
        exact.append(stats.multivariate_normal.logpdf(error, cov=covariance[left_out][:, left_out]))
    found = model.joint_log_lik(draws, np.array(left_out), ONCE[left_out])
    np.testing.assert_allclose(found, exact, atol=1e-3)


def test_many_nested_effects_of_counts_are_integrated_out(project):
    y = np.array([0, 3, 12, 1, 5, 2])
    formula, columns = "y ~ 1 + (1 | site) + (1 | id)", {"y": y, "site": ROWS // 5}
    priors = {"Intercept": "normal(1, 0.1)", "sd": "lognormal(-0.3, 0.1)"}
    model, draws, named = drawn(project, columns, formula, 1, family="poisson", priors=priors)
    grid = np.linspace(-7, 7, 281)
    weights = stats.norm.pdf(grid) * (grid[1] - grid[0])
    eta = named["Intercept"] + named["sd_site"] * grid[:, None] + named["sd_id"] * grid
    given_site = stats.poisson.pmf(y[:5, None, None], np.exp(eta)) @ weights
    same = {name: np.repeat(values, 200, axis=-1) for name, values in draws.items()}
    found = model.joint_log_lik(same, ROWS[:5], ONCE[:5])
    assert found.mean() == pytest.approx(np.log(given_site.prod(axis=0) @ weights), abs=0.02)
    assert found.std() < 0.1


def test_a_related_level_is_integrated_given_the_others(project):
    related = 0.6 ** np.abs(np.subtract.outer(ROWS, ROWS))
    labels = list("abcdef")
    pd.DataFrame(related, labels, labels).to_csv(project / "a.csv")
    formula, settings = "y ~ 1 + (1 | gr(g, cov = A))", {"matrices": {"A": "a.csv"}}
    model, draws, named = drawn(project, {"y": X, "g": labels}, formula, **settings)
    # In such a chain, the first level hangs on the second alone.
    spread = np.hypot(named["sigma"], 0.8 * named["sd_g"])
    exact = stats.norm.logpdf(X[0], named["Intercept"] + 0.6 * named["r_g[b]"], spread)
    np.testing.assert_allclose(model.left_out_log_lik(draws, ROWS)[0], exact, atol=1e-3)


def test_a_true_value_is_integrated_given_its_measurement(project):
    model, draws, named = drawn(project, {"y": X**2, "e": 0.5}, "y ~ me(x, e)")
    precision = named["sdme_x"] ** -2 + 4
    true = (named["meanme_x"] / named["sdme_x"] ** 2 + 4 * X[:, None]) / precision
    spread = np.sqrt(named["sigma"] ** 2 + named["x"] ** 2 / precision)
    exact = stats.norm.logpdf(X[:, None] ** 2, named["Intercept"] + named["x"] * true, spread)
    np.testing.assert_allclose(model.left_out_log_lik(draws, ROWS), exact, atol=1e-3)


def test_tails_are_averaged_over_a_row_effect(project):
    y = np.array([-4.5, -2, 0, 0.5, 3, 4.5])
    model, draws, _ = drawn(project, {"y": y, "s": 0.05}, "y | se(s) ~ 1 + (1 | id)", count=1)
    same = {name: np.repeat(values, 1000, axis=-1) for name, values in draws.items()}
    same["coefficients"][:], same["scalars"][:] = 0, 1
    tails = model.tails(same, ROWS, np.ones((6, 1000)), np.random.default_rng(0))
    centre = model.parameters(same)["Intercept"][0]
    np.testing.assert_allclose(
        special.ndtri(tails.below), (y - centre) / np.hypot(1, 0.05), atol=0.01
    )


@pytest.mark.parametrize("family", [n for n, f in families().items() if not f.is_stacked])
def test_every_family_has_the_tails_of_its_own_draws(project, family):
    support = families()[family].support
    y = (
        np.array([0, 1, 1, 2, 0, 3])
        if support.discrete
        else np.array([0.1, 0.3, 0.5, 0.6, 0.8, 0.9])
    )
    y = np.minimum(y, support.high) if support.discrete else y
    y[: len(families()[family].atoms)] = families()[family].atoms
    left = "y | trials(n)" if families()[family].has_trials else "y"
    settings = {"family": family, "priors": {"x": "normal(0, 0.5)"}}
    if not families()[family].is_ordinal:
        settings["priors"]["Intercept"] = "normal(0, 0.5)"
    model, draws, _ = drawn(project, {"y": y, "n": 4}, f"{left} ~ x", 20_000, **settings)
    rng = np.random.default_rng(4)
    tails = model.tails(draws, ROWS, np.ones((6, 20_000)), rng)
    replicates, seen = model.replicate(draws, ROWS, rng), model.observed(draws, rng)[:, None]
    np.testing.assert_allclose(tails.below, (replicates < seen).mean(axis=1), atol=0.015)
    np.testing.assert_allclose(tails.above, (replicates > seen).mean(axis=1), atol=0.015)
    np.testing.assert_allclose(tails.zero, (replicates == 0).mean(axis=1), atol=0.015)


def test_the_beta_binomial_has_scipys_tails_for_any_number_of_trials(project):
    y, n = np.array([0, 3, 10, 40, 700, 4990]), np.array([10, 10, 10, 5000, 5000, 5000])
    priors = {"Intercept": "normal(-1.5, 0.1)", "phi": "lognormal(2, 0.1)"}
    settings = {"family": "beta_binomial", "priors": priors}
    model, draws, named = drawn(project, {"y": y, "n": n}, "y | trials(n) ~ 1", 1, **settings)
    mean, phi = special.expit(named["Intercept"]), named["phi"]
    tails = model.tails(draws, ROWS, np.ones((6, 1)), None)
    exact = stats.betabinom.sf(y, n, mean * phi, (1 - mean) * phi)
    np.testing.assert_allclose(tails.above, exact, atol=2e-3)
    np.testing.assert_allclose(tails.above[:4], exact[:4], atol=1e-9)


def test_tails_allow_for_censoring_and_truncation(project):
    columns = {"y": X, "c": ["left", "none", "none", "none", "right", "none"]}
    priors = {"Intercept": "normal(0, 0.3)", "sigma": "lognormal(0, 0.1)"}
    model, draws, named = drawn(
        project, columns, "y | cens(c) + trunc(lb = -2) ~ 1", 1, priors=priors
    )
    mean, sd = named["Intercept"], named["sigma"]
    exact = stats.truncnorm.cdf(X, (-2 - mean) / sd, np.inf, mean, sd)
    tails = model.tails(draws, ROWS, np.ones((6, 1)), None)
    np.testing.assert_allclose(tails.below, np.where(ROWS == 0, 0, exact), atol=1e-9)
    np.testing.assert_allclose(tails.above, np.where(ROWS == 4, 0, 1 - exact), atol=1e-9)
