"""Effects linked across formulas, multiple membership, and a covariance for each stratum."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from oracle import assert_agrees, moments, normal_log_density
from stanmake.data.table import Table
from stanmake.models.factory import restore
from support import posterior

ROWS = 48
RNG = np.random.default_rng(40)
X, W = RNG.uniform(0, 2, ROWS), RNG.uniform(0.2, 2, (ROWS, 2))
G, H = np.arange(ROWS) % 12, RNG.integers(0, 12, ROWS)
SEX = np.where(G % 2, "f", "m")
EFFECTS = RNG.normal(0, np.where(np.arange(12) % 2, 0.4, 1.5))
Y = 1 + EFFECTS[G] + 0.5 * EFFECTS[H] + RNG.normal(0, 0.5, ROWS)
DATA = pd.DataFrame({"x": X, "g": G, "h": H, "sex": SEX, "u": W[:, 0], "v": W[:, 1], "y": Y})
DATA["z"] = np.exp(0.3 * Y)
PRIORS = {"Intercept": "normal(0, 2)", "sd": "gamma(3, 3)", "sigma": "exponential(1)"}
LINKED = ["z ~ x + (1 + x | p | g) + (1 | h)", "sigma ~ (1 | p | g)"]
MULTIPLE = "y ~ (1 | mm(g, h, weights = cbind(u, v)))"
STRATIFIED = "y ~ (1 + x | gr(g, by = sex))"
SHARES = (np.eye(12)[G] * W[:, :1] + np.eye(12)[H] * W[:, 1:]) / W.sum(axis=1, keepdims=True)


def drawn(project, formula, count=5, **settings):
    priors = {"sd": "gamma(8, 16)", "Intercept": "normal(0, 0.1)"} | settings.pop("priors", {})
    model = project.data(DATA).model(formula, priors=priors, **settings)
    draws = model.prior_draws(count, np.random.default_rng(41))
    return model, draws, model.parameters(draws)


def linked(project, count=5):
    priors = {
        "slopes": "normal(0, 0.1)",
        "sd_g_sigma_Intercept": "gamma(8, 64)",
        "sigma_Intercept": "normal(-1, 0.1)",
    }
    return drawn(project, LINKED, count, family="lognormal", priors=priors)


def covariance_of(p, blocks):
    """Of one level of g, as draws by blocks by blocks."""
    sds = np.array([p["sd_g" if b == "Intercept" else f"sd_g_{b}"] for b in blocks]).T
    found = sds[:, :, None] * sds[:, None]
    for m, k in zip(*np.tril_indices(len(blocks), -1), strict=True):
        found[:, m, k] = found[:, k, m] = found[:, m, k] * p[f"cor_g_{blocks[k]}_{blocks[m]}"]
    return found


def exact(covariance, names, y=Y):
    def log_posterior(p):
        cube = {name: values[:, None, None] for name, values in p.items()}
        noise = (cube["sigma"] ** 2 + 1e-9) * np.eye(ROWS)
        total = normal_log_density(y - p["Intercept"][:, None], covariance(cube) + noise)
        sds = (stats.gamma.logpdf(p[n], 3, scale=1 / 3) for n in names if n.startswith("sd"))
        return total + stats.norm.logpdf(p["Intercept"], 0, 2) - p["sigma"] + sum(sds)

    ranges = {name: "positive" if name.startswith("sd") else "correlation" for name in names}
    return moments(log_posterior, {"Intercept": "real", "sigma": "positive"} | ranges, 9000)


def test_multiple_membership_has_its_closed_form(project):
    draws, _, _ = posterior(project.data(DATA), MULTIPLE, priors=PRIORS)
    assert_agrees(draws, exact(lambda p: p["sd_mmgh"] ** 2 * (SHARES @ SHARES.T), ["sd_mmgh"]))


def test_each_stratum_has_its_own_covariance(project):
    def names(sex):
        one, slope = f"Intercept:sex[{sex}]", f"x:sex[{sex}]"
        return f"sd_g_{one}", f"sd_g_{slope}", f"cor_g_{one}_{slope}"

    def covariance(p):
        total = 0
        for sex in "fm":
            one, slope, cor = (p[name] for name in names(sex))
            own = one**2 + one * slope * cor * (X[:, None] + X) + slope**2 * np.outer(X, X)
            total = total + own * ((G[:, None] == G) & (sex == SEX))
        return total

    draws, _, _ = posterior(project.data(DATA), STRATIFIED, priors=PRIORS)
    assert_agrees(draws, exact(covariance, [*names("f"), *names("m")]))


def test_linked_terms_need_not_be_neighbours(project):
    """(1 | h) stands between them, as it has as many levels."""
    names = ["sd_g", "sd_g_x", "cor_g_Intercept_x", "sd_h"]

    def covariance(p):
        one, slope, cor, other = (p[name] for name in names)
        own = one**2 + one * slope * cor * (X[:, None] + X) + slope**2 * np.outer(X, X)
        return own * (G[:, None] == G) + other**2 * (H[:, None] == H)

    formula = "y ~ (1 | p | g) + (1 | h) + (0 + x | gr(g, id = 'p'))"
    draws, model, _ = posterior(project.data(DATA), formula, priors=PRIORS)
    assert [term.name for term in model.structure.groups] == ["g", "h", "g"]
    assert_agrees(draws, exact(covariance, names))


def test_linked_effects_are_drawn_with_their_covariance(project):
    model, draws, p = linked(project, 3000)
    blocks = ["Intercept", "x", "sigma_Intercept"]
    roots = np.linalg.cholesky(covariance_of(p, blocks))
    row = Table(pd.DataFrame({"x": [0.0, 1.0], "g": "new", "h": 0}))
    new, typical = (
        np.vstack(
            [
                model.predict(row, draws, "linear", groups, own=["h"]),
                np.log(model.predict(row, draws, "sigma", groups)[:1]),
            ]
        )
        for groups in ("new", "typical")
    )
    fresh = new - typical
    fresh[1] -= fresh[0]
    by_prior = np.array([p["r_g[3]"], p["r_g_x[3]"], p["r_g_sigma_Intercept[3]"]])
    for effects in (by_prior, fresh):
        standard = np.linalg.solve(roots, effects.T[..., None])[..., 0]
        np.testing.assert_allclose(np.cov(standard.T), np.eye(3), atol=0.09)

    model, draws, p = linked(project)
    values = model.named_values(draws)
    effects = np.array([values[name] for name in ("r_g", "r_g_x", "r_g_sigma_Intercept")]).T
    pairs = zip(covariance_of(p, blocks), effects, strict=True)
    density = [stats.multivariate_normal(cov=cov).logpdf(own).sum() for cov, own in pairs]
    assert np.ptp(model.effect_densities(draws)["sd_g_sigma_Intercept"] - density) < 1e-8


def test_an_average_over_linked_groups_keeps_their_correlation(project):
    model, draws, p = linked(project)
    row = Table(pd.DataFrame({"x": [0.0], "h": 0}))
    nodes, weights = np.polynomial.hermite_e.hermegauss(12)
    grid = np.array(np.meshgrid(nodes, nodes)).reshape(2, -1)
    effects = np.linalg.cholesky(covariance_of(p, ["Intercept", "sigma_Intercept"])) @ grid
    mu = (p["Intercept"] + p["r_h[0]"])[:, None] + effects[:, 0]
    sigma = np.exp(p["sigma_Intercept"][:, None] + effects[:, 1])
    answer = np.exp(mu + sigma**2 / 2) @ np.outer(weights, weights).ravel() / (2 * np.pi)
    found = model.predict(row, draws, groups="averaged", own=["h"])[0]
    np.testing.assert_allclose(found, answer, 1e-6)


def test_a_row_is_left_out_with_its_effect_given_the_linked_one(project):
    project.data(DATA.assign(g=np.arange(ROWS)))
    priors = {"sd": "gamma(8, 16)", "Intercept": "normal(0, 1)", "sigma_Intercept": "normal(0, .1)"}
    model = project.model(["y ~ (1 | p | g)", "sigma ~ (1 | p | g)"], priors=priors)
    draws = model.prior_draws(5, np.random.default_rng(42))
    p = model.named_values(draws)
    cor, other = p["cor_g_Intercept_sigma_Intercept"], p["r_g_sigma_Intercept"]
    mean = p["Intercept"] + cor * p["sd_g"] * other / p["sd_g_sigma_Intercept"]
    sd = np.hypot(np.exp(p["sigma_Intercept"] + other), p["sd_g"] * np.sqrt(1 - cor**2))
    found = model.left_out_log_lik(draws, np.arange(ROWS))
    np.testing.assert_allclose(found, stats.norm.logpdf(Y[:, None], mean, sd), atol=1e-5)


def test_members_share_a_row(project):
    model, draws, p = drawn(project, MULTIPLE)
    effects, table = model.named_values(draws)["r_mmgh"], Table(DATA)
    np.testing.assert_allclose(model.predict(table, draws), p["Intercept"] + SHARES @ effects)
    variance = (SHARES**2).sum(axis=1)[:, None] * p["sd_mmgh"] ** 2
    np.testing.assert_allclose(model.variance_components(draws)["mmgh"], variance.mean(axis=0))
    model, draws, p = drawn(project, "z ~ (1 | mm(g, h))", family="gamma")
    for rows, share in [(table, np.where(G == H, 1, 0.5)[:, None]), (Table(DATA[["x"]]), 0.5)]:
        answer = np.exp(p["Intercept"] + share * p["sd_mmgh"] ** 2 / 2) * np.ones((ROWS, 1))
        np.testing.assert_allclose(model.predict(rows, draws, groups="averaged"), answer)


def test_new_groups_vary_as_their_stratum_does(project):
    formula, priors = "y ~ (1 | gr(g, by = sex))", {"sd_g_Intercept:sex[f]": "gamma(800, 80)"}
    model, draws, p = drawn(project, formula, 3000, priors=priors)
    new = model.predict(Table(pd.DataFrame({"sex": ["m", "f"]})), draws, groups="new")
    sds = np.array([p["sd_g_Intercept:sex[m]"], p["sd_g_Intercept:sex[f]"]])
    np.testing.assert_allclose(sds.mean(axis=1), [0.5, 10], 0.03)
    np.testing.assert_allclose(((new - p["Intercept"]) / sds).std(axis=1), 1, 0.05)
    np.testing.assert_allclose(model.variance_components(draws)["g"], (sds**2).mean(axis=0))


@pytest.mark.parametrize(
    "formula",
    [
        LINKED,
        MULTIPLE,
        STRATIFIED,
        ["y ~ (x | p | gr(g, by = sex))", "sigma ~ (1 | p | gr(g, by = sex))"],
    ],
)
def test_a_restored_fit_predicts_the_same(project, formula):
    model, draws, _ = drawn(project, formula)
    saved = json.loads(json.dumps(model.saved(), allow_nan=False))
    fit = restore(saved, {variable.name: variable.values for variable in model.variables(draws)})
    rows = Table(DATA.iloc[[7, 2, 9]])
    for of in ("expected", "sigma"):
        for groups in ("observed", "typical", "new", "averaged"):
            found = fit.predict(rows, of, groups)
            np.testing.assert_allclose(found, model.predict(rows, draws, of, groups), 1e-8)


def test_a_group_saved_by_an_earlier_release_is_restored(project):
    model, draws, _ = drawn(project, "y ~ (1 + x | g)")
    saved = model.saved()
    term = saved["predictors"][0]["terms"][1]
    kept = ("columns", "levels", "design", "correlated", "level_variance")
    term["own"] = {name: term["own"][name] for name in kept}
    fit = restore(saved, {variable.name: variable.values for variable in model.variables(draws)})
    found = fit.predict(Table(DATA), groups="new")
    np.testing.assert_allclose(found, model.predict(Table(DATA), draws, groups="new"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (["y ~ (1 | p | g)", "sigma ~ (1 | p | h)"], "|p| stands with different groups"),
        (["y ~ (1 | p | g)", "sigma ~ (1 | p | gr(g, by = sex))"], "differ in by, cov or cor"),
        ("y ~ (1 | gr(h, by = sex))", "has more than one sex: f"),
        ("y ~ (1 | gr(g, by = x))", "by takes a category"),
        ("y ~ (1 | mm(g))", "two or more columns"),
        ("y ~ (1 | mm(g, h, weights = u))", "weights = cbind(w1, w2)"),
        ("y ~ (1 | mm(g, h, weights = cbind(u - 1, v)))", "scale = FALSE"),
        ("y ~ (1 | mm(g, k))", "no column 'k'"),
    ],
)
def test_mistakes_are_named(project, formula, message):
    assert message in project.data(DATA).study(formula).mistake()


def test_strata_that_are_numbers_stay_categories(project):
    project.data(DATA.assign(sex=G % 2))
    columns = project.model(STRATIFIED, predict={"groups": "new"}).outline.columns
    assert [(column.name, column.levels) for column in columns] == [("x", ()), ("sex", ("0", "1"))]
