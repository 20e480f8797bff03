"""Each family in Python and in Stan, held to SciPy and to each other."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from oracle import (
    INVERSE_LINKS,
    PLAIN,
    TRIALS,
    TRUE_VALUES,
    assert_agrees,
    family_log_density,
    moments,
)
from stanmake import locations
from stanmake.models.formula.families import families
from stanmake.models.formula.families.base import LimitableFamily, Values
from stanmake.models.formula.limits import draw_between, log_between, mean_between
from support import narrowing, posterior, sample

# Each further parameter: its range, and a prior as stanmake and as SciPy spell it.
FURTHER = {
    "sigma": ("positive", "cauchy(0, 2)", stats.cauchy(0, 2)),
    "nu": ("above 1", "gamma(4, 0.5)", stats.gamma(4, scale=2)),
    "shape": ("positive", "lognormal(1, 0.5)", stats.lognorm(0.5, scale=np.e)),
    "phi": ("positive", "inv_gamma(6, 40)", stats.invgamma(6, scale=40)),
    "zi": ("unit", "beta(2, 5)", stats.beta(2, 5)),
    "hu": ("unit", "normal(0, 0.5)", stats.norm(0, 0.5)),
    "zoi": ("unit", "exponential(2)", stats.expon(scale=0.5)),
    "coi": ("unit", "flat", stats.uniform()),
}
NAMES = [name for name in families() if name != "cumulative"]


def true_values(family, link, eta):
    further = {p.name: np.full((1, 1), TRUE_VALUES[p.name]) for p in family.parameters}
    trials = {"trials": np.full((len(eta), 1), float(TRIALS))} if family.has_trials else {}
    values = Values(link, eta, **further, **trials)
    return values, SimpleNamespace(mu=INVERSE_LINKS[link](eta), **further)


def test_each_family_has_its_twin_in_stan():
    assert {path.stem for path in (locations.FORMULA_PIECES / "families").iterdir()} == set(
        families()
    )
    assert len(families()) == 18


@pytest.mark.parametrize(
    ("name", "link"), [(n, link) for n in NAMES for link in families()[n].links]
)
def test_density_matches_scipy(name, link):
    family, rng = families()[name], np.random.default_rng(1)
    values, plain = true_values(family, link, rng.uniform(0.2, 1.5, (200, 3)))
    y = family.draw(values, rng)[:, :1]
    assert family.support.holds(y).all()
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            family.log_density(y, values), family_log_density(name, y, plain), 1e-8, 1e-10
        )


@pytest.mark.parametrize("name", NAMES)
def test_draws_mean_and_variance_follow_the_density(name):
    family, count = families()[name], 100_000
    values, plain = true_values(family, family.links[0], np.full((1, count), 0.4))
    plain.mu = plain.mu[0, 0]
    if family.support.discrete:
        points, widths = np.arange(200.0), 1.0
    else:
        edges = np.linspace(max(family.support.low, -80), min(family.support.high, 80), 400_001)
        points = np.append((edges[1:] + edges[:-1]) / 2, family.atoms)
        widths = np.append(np.diff(edges), np.ones(len(family.atoms)))
    with np.errstate(all="ignore"):
        mass = (np.exp(family_log_density(name, points, plain)) * widths).ravel()
    mean = mass @ points
    variance, fourth = (mass @ (points - mean) ** power for power in (2, 4))
    assert family.mean(values)[0, 0] * (TRIALS if family.has_trials else 1) == pytest.approx(
        mean, 1e-4
    )
    assert np.ravel(family.variance(values))[0] == pytest.approx(variance, 1e-3)
    draws = family.draw(values, np.random.default_rng(2))
    assert abs(draws.mean() - mean) < 4 * np.sqrt(variance / count)
    assert abs(draws.var() - variance) < 4 * np.sqrt((fourth - variance**2) / count)


@pytest.mark.parametrize("name", [n for n in NAMES if isinstance(families()[n], LimitableFamily)])
@pytest.mark.parametrize("sides", ["low", "high", "both"])
def test_truncated_probability_mean_and_draws(name, sides):
    family, count = families()[name], 20_000
    values, plain = true_values(family, family.links[0], np.full((1, count), 0.8))
    base = PLAIN[name](SimpleNamespace(**{k: v[0, 0] for k, v in vars(plain).items()}))
    low = base.ppf(0.3) if sides != "high" else -np.inf
    high = base.ppf(0.85) if sides != "low" else np.inf
    ends, (first, last) = (np.full((1, 1), low), np.full((1, 1), high)), base.support()
    mean = base.expect(
        lb=max(low + family.support.discrete, first), ub=min(high, last), conditional=True
    )
    with np.errstate(all="ignore"):
        assert np.exp(log_between(family, *ends, values))[0, 0] == pytest.approx(
            base.cdf(high) - base.cdf(low)
        )
        found = mean_between(family, *ends, values)[0, 0] * (TRIALS if family.has_trials else 1)
        draws = draw_between(family, *ends, values, np.random.default_rng(3))
    assert found == pytest.approx(mean, 1e-6)
    assert low < draws.min() and draws.max() <= high
    assert abs(draws.mean() - mean) < 4 * draws.std() / np.sqrt(count)


@pytest.mark.parametrize(
    ("name", "link"),
    [(name, families()[name].links[0]) for name in NAMES]
    + [("binomial", "cloglog"), ("gamma", "inverse")],
)
def test_stan_agrees_with_python_and_with_importance_sampling(project, name, link):
    family, rng = families()[name], np.random.default_rng(4)
    x = rng.uniform(-1, 1, 120)
    y = family.draw(true_values(family, link, (0.7 + 0.4 * x)[:, None])[0], rng)[:, 0]
    further = {parameter.name: FURTHER[parameter.name] for parameter in family.parameters}
    priors = {"Intercept": "student_t(4, 0.5, 1)", "x": "normal(0.2, 0.3)"}
    draws, model, fit = posterior(
        project.data({"x": x, "y": y, "n": TRIALS}),
        "y | trials(n) ~ x" if family.has_trials else "y ~ x",
        family=name,
        link=link,
        priors=priors | {key: entry[1] for key, entry in further.items()},
    )

    def log_posterior(p):
        mu = INVERSE_LINKS[link](p["Intercept"] + p["x"] * x[:, None])
        total = family_log_density(
            name, y[:, None], SimpleNamespace(mu=mu, **{k: p[k] for k in further})
        ).sum(0)
        total += stats.t.logpdf(p["Intercept"], 4, 0.5, 1) + stats.norm.logpdf(p["x"], 0.2, 0.3)
        return total + sum(entry[2].logpdf(p[key]) for key, entry in further.items())

    ranges = {"Intercept": "real", "x": "real"} | {key: entry[0] for key, entry in further.items()}
    assert_agrees(draws, moments(log_posterior, ranges, 12_000, [0.7, 0.3] + [0] * len(further)))

    # Draw by draw, Stan's log density is Python's plus a Jacobian and a constant.
    volume = {
        "positive": np.log,
        "above 1": lambda v: np.log(v - 1),
        "unit": lambda v: np.log(v - v**2),
    }
    python = model.log_lik(fit.draws, np.arange(len(y))).sum(axis=0) + model.log_prior(fit.draws)
    python += sum(volume[entry[0]](draws[key]) for key, entry in further.items())
    assert np.ptp(fit.statistics["lp__"] - python - narrowing(model, draws)) < 1e-7


@pytest.mark.parametrize("name", ["poisson", "negbinomial", "bernoulli"])
def test_a_formula_with_no_coefficient(project, name):
    """Stan's quick forms of these densities then get a matrix with no column."""
    family, rng = families()[name], np.random.default_rng(18)
    x = rng.normal(size=40)
    y = family.draw(true_values(family, family.links[0], x[:, None])[0], rng)[:, 0]
    project.data({"x": x, "y": y, "g": np.arange(40) % 4})
    plan = project.study("y ~ 0 + offset(x) + (1 | g)", family=name).build().main
    draws = plan.model.parameters(sample(plan).draws)
    # The offset is all there is to it.
    assert all(abs(draws[f"r_g[{k}]"].mean()) < 3 * draws[f"r_g[{k}]"].std() for k in range(4))
    assert 0.02 < draws["r_g[0]"].std() < 1


def test_a_huge_shape_keeps_its_precision(project):
    """Counts with no overdispersion leave the shape to its prior, however far that reaches."""
    y = np.random.default_rng(26).poisson(3, 200)
    priors = {"shape": "lognormal(20, 5)"}
    draws, _, _ = posterior(project.data({"y": y}), "y ~ 1", family="negbinomial", priors=priors)
    assert_agrees({"log": np.log(draws["shape"])}, {"log": (20, 5)})


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordinal_density_sums_to_one_and_matches_its_draws(link):
    family, steps = families()["cumulative"], np.array([0, 0.7, 2.0])[:, None, None]
    values = Values(link, np.full((4, 1), 0.5), steps=steps)
    exact = np.diff(INVERSE_LINKS[link](np.array([-np.inf, -0.5, 0.2, 1.5, np.inf])))
    np.testing.assert_allclose(
        np.exp(family.log_density(np.arange(1.0, 5)[:, None], values))[:, 0], exact
    )
    np.testing.assert_allclose(family.mean(values)[:, 0, 0], exact)
    draws = family.draw(
        Values(link, np.full((1, 50_000), 0.5), steps=steps), np.random.default_rng(5)
    )
    assert stats.chisquare(np.bincount(draws[0].astype(int))[1:], 50_000 * exact).pvalue > 1e-4


def test_ordinal_posterior_with_named_levels_and_weights(project):
    rng = np.random.default_rng(6)
    x, weights = rng.normal(1, 1, 150), rng.integers(0, 3, 150)
    level = np.digitize(0.8 * x + rng.logistic(size=150), [0, 1.5])
    words = ["low", "medium", "high"]
    draws, model, fit = posterior(
        project.data({"x": x, "w": weights, "y": np.array(words)[level]}),
        "y | weights(w) ~ x",
        family="cumulative",
        levels={"y": words},
        priors={"Intercept": "normal(0, 1)", "x": "normal(0, 1)"},
    )

    def log_posterior(p):
        far = np.full(len(p["x"]), np.inf)
        cuts = np.array([-far, p["Intercept[1]"], p["Intercept[2]"], far])
        below = [special.expit(cuts[level + k] - p["x"] * x[:, None]) for k in (0, 1)]
        return weights @ np.log(below[1] - below[0]) + stats.norm.logpdf(list(p.values())).sum(0)

    ranges = dict.fromkeys(["Intercept[1]", "Intercept[2]", "x"], "real")
    assert_agrees(draws, moments(log_posterior, ranges, start=[0, 1.5, 0.8]))
    python = model.log_lik(fit.draws, np.arange(150)).sum(axis=0) + model.log_prior(fit.draws)
    gap = np.log(draws["Intercept[2]"] - draws["Intercept[1]"])
    assert np.ptp(fit.statistics["lp__"] - python - gap) < 1e-7
