"""horseshoe and R2D2: which slopes they take, their priors, and what is reported."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from oracle import assert_agrees, normal_log_density
from stanmake.data.table import Table
from stanmake.models.factory import restore
from support import posterior

RNG = np.random.default_rng(50)
NAMES = [f"x{number}" for number in range(1, 21)]
WIDE = pd.DataFrame(RNG.normal(5, 2, (12, 20)), columns=NAMES)
WIDE = WIDE.assign(y=RNG.normal(size=12), k=np.arange(12) % 3 + 1, g=list("abcd") * 3)
ALL = " + ".join(NAMES)


def drawn(project, formula, prior, data=WIDE, count=5, priors=(), **settings):
    priors = {"slopes": prior, **dict(priors)}
    model = project.data(data).model(formula, priors=priors, **settings)
    draws = model.prior_draws(count, np.random.default_rng(51))
    return model, draws, model.parameters(draws)


@pytest.mark.parametrize("prior", ["horseshoe(par_ratio = 0.1)", "R2D2()"])
@pytest.mark.parametrize("family", ["gaussian", "cumulative"])
def test_more_slopes_than_rows_are_reported_in_their_own_units(project, prior, family):
    priors = {"g": "normal(0, 1)"}
    model, draws, named = drawn(project, f"k ~ g + {ALL}", prior, priors=priors, family=family)
    level = named["Intercept"] if family == "gaussian" else -named["Intercept[1]"]
    effects = np.array([named.get(f"g[{g}]", 0 * level) for g in WIDE["g"]])
    exact = level + effects + WIDE[NAMES].to_numpy() @ [named[name] for name in NAMES]
    np.testing.assert_allclose(model.values(draws, np.arange(12)).eta, exact)
    saved = json.loads(json.dumps(model.saved(), allow_nan=False))
    fit = restore(saved, {variable.name: variable.values for variable in model.variables(draws)})
    for of in ("expected", "linear"):
        np.testing.assert_allclose(
            fit.predict(Table(WIDE), of), model.predict(Table(WIDE), draws, of)
        )
    stated = {row.parameter: row.prior for row in model.prior_rows()}
    assert (stated["x20"], stated["g[b]"]) == (prior, "normal(0, 1)")
    assert set(NAMES) < set(model.covariates) and not model.cautions(Table(WIDE))


@pytest.mark.parametrize("prior", ["horseshoe()", "R2D2(autoscale = FALSE)"])
def test_the_priors_are_free_of_units(project, prior):
    named = drawn(project, f"y ~ {ALL}", prior)[2]
    other = WIDE.assign(x1=1000 * WIDE["x1"] + 7, y=100 * WIDE["y"])
    rescaled = drawn(project, f"y ~ {ALL}", prior, other)[2]
    np.testing.assert_allclose(
        [rescaled["x1"] * 10, rescaled["x2"] / 100], [named["x1"], named["x2"]]
    )


def test_r2d2_puts_its_prior_on_the_explained_share(project):
    named = drawn(project, f"y ~ {ALL}", "R2D2(0.3, 10, 0.2)", count=40_000)[2]
    assert stats.kstest(named["R2D2_R2"], stats.beta(3, 7).cdf).pvalue > 0.001
    squares = sum((named[name] * WIDE[name].std() / named["sigma"]) ** 2 for name in NAMES)
    odds = named["R2D2_R2"] / (1 - named["R2D2_R2"])
    assert np.mean(squares / odds) == pytest.approx(1, abs=0.02)


def test_the_horseshoe_has_the_slopes_of_its_definition(project):
    prior = "horseshoe(df = 3, par_ratio = 0.5, scale_slab = 0.4, df_slab = 6)"
    named = drawn(project, f"k ~ {ALL}", prior, count=20_000, family="poisson")[2]
    own = RNG.standard_t(3, 20_000) * RNG.standard_cauchy(20_000) * 0.5 / 12**0.5
    slab = 0.4**2 * 3 / RNG.gamma(3, size=20_000)
    exact = RNG.normal(0, np.sqrt(slab * own**2 / (slab + own**2)))
    assert stats.ks_2samp(named["x3"] * WIDE["x3"].std(), exact).pvalue > 0.001


def test_a_subset_keeps_all_its_shrunk_slopes(project):
    data = WIDE.assign(half=np.arange(12) // 6)
    project.data(data).study(f"y ~ {ALL}", priors={"slopes": "R2D2()"}, for_each={"half": [0]})
    model = project.build("s.0").main.model
    assert set(NAMES) < model.parameters(model.placeholder_draws()).keys()


@pytest.mark.parametrize(
    ("formula", "priors", "message"),
    [
        ("y ~ x1", {"sigma": "horseshoe()"}, "sigma cannot take horseshoe"),
        ("y ~ x1 + x2", {"x1": "horseshoe()", "x2": "R2D2()"}, "share one shrinking prior"),
        ("y ~ x1", {"slopes": "horseshoe(scale = 2)"}, "write horseshoe(df, scale_global"),
        ("y ~ x1", {"slopes": "R2D2(mean_R2 = 1)"}, "mean_R2 is one number from 0 to 1"),
        ("y ~ I(k > 2):I(k < 2)", {"slopes": "R2D2()"}, "the same in every row"),
        (f"y ~ {ALL}", {}, "horseshoe"),
    ],
)
def test_mistakes_with_shrinking_priors(project, formula, priors, message):
    assert message in project.data(WIDE).study(formula, priors=priors).mistake()


def own_sds(prior, sigma, unit, rng):
    """Twenty standardised slopes' prior sds for each sigma, as the papers define them."""
    size = len(sigma), 20
    if prior == "R2D2()":
        share = rng.random(len(sigma))
        return np.sqrt(rng.dirichlet([0.5] * 20, len(sigma)).T * share / (1 - share)).T * sigma
    own = (rng.standard_cauchy(size) * rng.standard_cauchy(sigma.shape) * 0.2 * sigma) ** 2
    slab = (2 * unit) ** 2 * 2 / rng.gamma(2, size=sigma.shape)
    return np.sqrt(slab * own / (slab + own))


@pytest.mark.parametrize("prior", ["horseshoe(scale_global = 0.2)", "R2D2()"])
def test_the_posterior_is_the_weighted_prior(project, prior):
    """Given their sds, the intercept and slopes are normal, and are integrated out."""
    rng, x = np.random.default_rng(52), stats.zscore(WIDE[NAMES].to_numpy(), ddof=1)
    y = WIDE["y"].to_numpy() + 0.8 * x[:, 0]
    priors = {"slopes": prior, "Intercept_at_means": "normal(0, 1)", "sigma": "lognormal(0, 0.3)"}
    draws, _, fit = posterior(project.data(WIDE.assign(y=y)), f"y ~ {ALL}", priors=priors)
    sigma = rng.lognormal(0, 0.3, (100_000, 1))
    variances = own_sds(prior, sigma, y.std(), rng) ** 2
    covariance = 1 + (x * variances[:, None]) @ x.T + sigma[:, None] ** 2 * np.eye(12)
    weights = special.softmax(normal_log_density(y, covariance))
    given = np.linalg.solve(covariance, np.column_stack([y, x[:, :2]]))
    means = variances[:, :2] * (given[..., 0] @ x[:, :2])
    spreads = variances[:, :2] * (1 - variances[:, :2] * (given[..., 1:] * x[:, :2]).sum(axis=1))
    mean, square = weights @ means, weights @ (means**2 + spreads)
    sds = WIDE[NAMES[:2]].std().to_numpy()
    exact = {NAMES[k]: (mean[k] / sds[k], np.sqrt(square - mean**2)[k] / sds[k]) for k in (0, 1)}
    centre = weights @ sigma[:, 0]
    assert_agrees(
        draws, exact | {"sigma": (centre, np.sqrt(weights @ (sigma[:, 0] - centre) ** 2))}
    )
    assert fit.verdict == "ok" and 1 / (weights @ weights) > 2000
