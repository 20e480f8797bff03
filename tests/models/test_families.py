"""Each family in Python and in Stan, held to SciPy and to each other."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from oracle import (
    INVERSE_LINKS,
    TRIALS,
    TRUE_VALUES,
    assert_agrees,
    family_log_density,
    family_tails,
    level_chances,
    moments,
    stacked_log_density,
)
from stanmake import locations
from stanmake.models.formula.families import families
from stanmake.models.formula.families.base import LimitableFamily, Values
from stanmake.models.formula.likelihood import tail_chances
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
NAMES = [name for name, family in families().items() if not family.is_ordinal | family.is_stacked]
# Each costs a program. test_further_families.py samples the others together.
SAMPLED_ALONE = [
    name
    for name in NAMES
    if not re.search("skew|weib|expon|mises|tweed|ordered|zero_inflated_b", name)
]


def true_values(family, link, eta):
    names = [p.name for p in family.parameters] + (
        ["low_cut", "high_cut"] if family.has_cuts else []
    )
    further = {name: np.full((1, 1), TRUE_VALUES[name]) for name in names}
    trials = {"trials": np.full((eta.shape[-2], 1), float(TRIALS))} if family.has_trials else {}
    values = Values(link, eta, **further, **trials)
    return values, SimpleNamespace(mu=INVERSE_LINKS[link](eta), **further)


def test_each_family_has_its_twin_in_stan():
    assert {path.stem for path in (locations.FORMULA_PIECES / "families").iterdir()} == set(
        families()
    )
    assert len(families()) == 31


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


def masses(name, plain, count=100_000):
    """Points across the family's range, and the oracle's probability of the stretch round each."""
    family = families()[name]
    if family.support.discrete:
        points, widths = np.arange(200.0), 1.0
    else:
        # The cube crowds them near zero, where some densities are steep.
        ends = np.cbrt(np.clip([family.support.low, family.support.high], -150, 150))
        edges = np.linspace(*ends, count + 1) ** 3
        points = np.append((edges[1:] + edges[:-1]) / 2, family.atoms)
        widths = np.append(np.diff(edges), np.ones(len(family.atoms)))
    plain = SimpleNamespace(**{key: value[0, 0] for key, value in vars(plain).items()})
    with np.errstate(all="ignore"):
        return points, np.exp(family_log_density(name, points, plain, events=12)) * widths, plain


@pytest.mark.parametrize("name", [name for name in NAMES if name != "von_mises"])
def test_draws_mean_and_variance_follow_the_density(name):
    family, count = families()[name], 100_000
    values, plain = true_values(family, family.links[0], np.full((1, count), 0.4))
    points, mass, _ = masses(name, plain)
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
    points, mass, plain = masses(name, plain)
    order = np.argsort(points)
    points, mass = points[order], mass[order]
    # Limits that lie between two points, or on a count.
    middle = points if family.support.discrete else (points + np.roll(points, -1)) / 2
    zeros = mass[points == 0].sum()
    low, high = middle[np.searchsorted(mass.cumsum(), zeros + (1 - zeros) * np.array([0.1, 0.65]))]
    low, high = (-np.inf if sides == "high" else low), (np.inf if sides == "low" else high)
    ends, inside = (np.full((1, 1), low), np.full((1, 1), high)), (points > low) & (points <= high)
    mean, first = (
        mass[inside] @ points[inside] / mass[inside].sum(),
        true_values(family, family.links[0], np.full((1, 1), 0.8))[0],
    )
    with np.errstate(all="ignore"):
        chance = np.exp(log_between(family, *ends, first))[0, 0]
        found = mean_between(family, *ends, first)[0, 0] * (TRIALS if family.has_trials else 1)
        draws = draw_between(family, *ends, values, np.random.default_rng(3))
    assert chance == pytest.approx(mass[inside].sum(), 1e-5)
    assert found == pytest.approx(mean, 1e-5)
    assert low < draws.min() and draws.max() <= high
    assert abs(draws.mean() - mean) < 4 * draws.std() / np.sqrt(count)


@pytest.mark.parametrize("name", [n for n in NAMES if isinstance(families()[n], LimitableFamily)])
def test_tails_keep_their_precision_and_quantiles_invert_them(name):
    family = families()[name]
    values, plain = true_values(family, family.links[0], np.full((5, 1), 0.4))
    y = np.array([0, 1, 3, 8, 11] if family.support.discrete else [1e-6, 0.3, 0.7, 0.9, 0.999])
    if np.isinf(family.support.high) and not family.has_trials:
        y[-1] = 40 if family.support.low == 0 else 9
        y[0] = y[0] if family.support.low == 0 else -3
    y = y[:, None].astype(float)
    with np.errstate(all="ignore"):
        below, above = family_tails(name, y, plain)
        np.testing.assert_allclose(np.exp(family.log_below(y, values)), below, 1e-7)
        np.testing.assert_allclose(np.exp(family.log_above(y, values)), above, 1e-7)
        np.testing.assert_allclose(family.at_most(y, values), below, 1e-7)
        # Just short of a step, its quantile is the step's own value.
        np.testing.assert_allclose(family.quantile(below - 1e-11, values)[1:4], y[1:4], 1e-6)
        everything = np.array([[-np.inf], [-5e3], [np.inf], [np.inf], [np.inf]])
        assert family.at_most(everything, values)[:, 0] == pytest.approx([0, 0, 1, 1, 1], abs=1e-9)


@pytest.mark.parametrize("power", [1.01, 1.2, 1.5, 1.9, 1.99])
@pytest.mark.parametrize("phi", [0.002, 0.1, 1, 30])
def test_the_tweedie_series_is_exact_to_rounding(power, phi):
    y = np.array([[0], [1e-3], [0.4], [1.9], [2.0], [2.2], [9]])
    plain = SimpleNamespace(mu=np.full((7, 1), 2.0), phi=phi, power=power)
    values = Values("log", np.log(plain.mu), phi=np.full((1, 1), phi), power=np.full((1, 1), power))
    events = int(2 * 9 ** (2 - power) / (phi * (2 - power))) + 100
    with np.errstate(all="ignore"):
        exact = family_log_density("tweedie", y, plain, events)
        found = families()["tweedie"].log_density(y, values)
    # The terms' logs are up to a thousand times as large as their sum's.
    np.testing.assert_allclose(found, exact, rtol=1e-12, atol=1e-13 * events)


def test_angles_follow_their_density_across_the_seam():
    family, rng = families()["von_mises"], np.random.default_rng(7)
    values, _ = true_values(family, "identity", np.full((4000, 1), 3.0))
    draws = family.draw(values, rng)
    assert family.support.holds(draws).all() and (draws < 0).mean() > 0.3
    exact = stats.vonmises(TRUE_VALUES["kappa"]).cdf(np.angle(np.exp(1j * (draws - 3))))
    np.testing.assert_allclose(family.at_most(draws, values), exact, atol=1e-12)
    assert stats.kstest(exact[:, 0], "uniform").pvalue > 1e-3


@pytest.mark.parametrize("name", ["categorical", "multinomial", "dirichlet"])
def test_stacked_densities_draws_and_margins(name):
    family, rng = families()[name], np.random.default_rng(8)
    values, _ = true_values(family, "logit", rng.normal(size=(2, 3000, 2)))
    y = family.draw(values, rng)[..., 0].T
    exact = [
        stacked_log_density(name, y[i], values.eta[:, i, 0], TRUE_VALUES["phi"]) for i in range(30)
    ]
    np.testing.assert_allclose(family.log_density(y[:, None], values)[:30, 0], exact)
    # Each level's randomised quantiles are uniform only if draws, mean and margin all agree.
    below, above, _ = (tail[..., 0] for tail in tail_chances(family, {"y": y}, values))
    for quantiles in below + rng.random(below.shape) * (1 - above - below):
        assert stats.kstest(quantiles, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "link"),
    [(name, families()[name].links[0]) for name in SAMPLED_ALONE]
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


@pytest.mark.parametrize(
    ("name", "link"), [(n, link) for n, f in families().items() if f.is_ordinal for link in f.links]
)
@pytest.mark.parametrize("further", [{}, {"disc": np.full((1, 1), 1.6)}])
def test_ordinal_density_sums_to_one_and_matches_its_draws(name, link, further):
    family, steps = families()[name], np.array([0, 0.7, 1.2])[:, None, None]
    values, levels = Values(link, np.full((4, 1), 0.5), steps=steps, **further), np.arange(1.0, 5)
    exact = level_chances(name, link, 0.5, steps.ravel(), 1.6 if further else 1)
    np.testing.assert_allclose(np.exp(family.log_density(levels[:, None], values))[:, 0], exact)
    np.testing.assert_allclose(family.mean(values)[:, 0, 0], exact)
    np.testing.assert_allclose(family.at_most(levels[:, None], values)[:, 0], exact.cumsum())
    if not further:
        np.testing.assert_allclose(family.thresholds(exact, link), steps.ravel() - 0.5)
    draws = family.draw(
        Values(link, np.full((1, 50_000), 0.5), steps=steps, **further), np.random.default_rng(5)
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
