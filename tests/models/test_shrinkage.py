"""horseshoe and R2D2: which slopes they take, their priors, and what is reported."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from stanmake.data.table import Table
from stanmake.models.factory import restore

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
    model = project.build("s-0").main.model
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
