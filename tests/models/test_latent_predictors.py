"""mo(), me() in interactions and mi(), against models whose latent values integrate out."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from oracle import assert_agrees, moments
from stanmake.data.table import Table
from stanmake.models.factory import restore
from support import posterior

ROWS = 80
RNG = np.random.default_rng(50)
Z, DOSE = RNG.normal(1, 1, ROWS), np.arange(ROWS) % 4
TRUE, ERROR = RNG.normal(2 + 0.6 * Z, 0.8), RNG.uniform(0.3, 0.6, ROWS)
SEEN, GAPS = RNG.normal(TRUE, ERROR), RNG.random(ROWS) < 0.3
STEPS = np.array([0, 0.3, 1.5, 1.8])[DOSE] * (1 + 0.4 * Z) + RNG.normal(0, 0.8, ROWS)
Y = RNG.normal(0.5 * TRUE + 0.3 * Z * TRUE, 0.8)
DATA = pd.DataFrame(
    {"z": Z, "dose": DOSE, "x": SEEN, "e": ERROR, "w": np.where(GAPS, np.nan, TRUE), "y": Y}
).assign(s=STEPS, care=np.where(Z > 1, "mown", "wild"), site=np.arange(ROWS) % 5)
PRIORS = {"slopes": "normal(0, 1)", "sigma": "exponential(1)"}
FILLED = ["y ~ mi(w) * z", "w | mi() ~ z"]
# As a column, against draws.
z = Z[:, None]


def drawn(project, formula, data=DATA, **settings):
    model = project.data(data).model(formula, **settings)
    draws = model.prior_draws(5, np.random.default_rng(51))
    return model, draws, model.named_values(draws)


def normal_priors(p, *names):
    return sum(stats.norm.logpdf(p[name]) for name in names)


def places(shares):
    return len(shares) * np.insert(np.cumsum(shares, axis=0), 0, 0, axis=0)[DOSE]


def test_monotonic_effects_in_an_interaction(project):
    priors = PRIORS | {"Intercept": "normal(0, 1)", "simo_dose:z": "dirichlet(2, 3, 4)"}
    draws, _, _ = posterior(project.data(DATA), "s ~ mo(dose) * z", priors=priors)
    line = ["Intercept", "dose", "z", "dose:z"]

    def shares(p, name):
        return special.softmax([p[f"{name} 1"], p[f"{name} 2"], 0 * p["z"]], axis=0)

    def log_posterior(p):
        own, crossed = shares(p, "simo_dose"), shares(p, "simo_dose:z")
        mean = (
            p["Intercept"] + p["dose"] * places(own) + (p["z"] + p["dose:z"] * places(crossed)) * z
        )
        # With the softmax's Jacobian, each share has its concentration as a power.
        prior = np.log(own).sum(0) + np.array([2, 3, 4]) @ np.log(crossed) - p["sigma"]
        rows = stats.norm.logpdf(STEPS[:, None], mean, p["sigma"])
        return rows.sum(0) + normal_priors(p, *line) + prior

    for name, k in ((name, k) for name in ("simo_dose", "simo_dose:z") for k in (1, 2)):
        draws[f"{name} {k}"] = np.log(draws[f"{name}[{k}]"] / draws[f"{name}[3]"])
    ranges = dict.fromkeys([*line, *(name for name in draws if " " in name)], "real")
    assert_agrees(draws, moments(log_posterior, ranges | {"sigma": "positive"}))


def test_measurement_error_in_an_interaction(project):
    priors = PRIORS | dict.fromkeys(["Intercept", "meanme_x"], "normal(0, 1)")
    priors["sdme_x"] = "exponential(1)"
    draws, model, fit = posterior(project.data(DATA), "y ~ me(x, e) * z", priors=priors)
    line = ["Intercept", "x", "z", "x:z", "meanme_x"]

    def log_lik(p):
        trust = p["sdme_x"] ** 2 / (p["sdme_x"] ** 2 + ERROR[:, None] ** 2)
        true = p["meanme_x"] + trust * (SEEN[:, None] - p["meanme_x"])
        slope = p["x"] + p["x:z"] * z
        spread = np.hypot(p["sigma"], slope * ERROR[:, None] * np.sqrt(trust))
        return stats.norm.logpdf(Y[:, None], p["Intercept"] + p["z"] * z + slope * true, spread)

    def log_posterior(p):
        seen = stats.norm.logpdf(
            SEEN[:, None], p["meanme_x"], np.hypot(p["sdme_x"], ERROR[:, None])
        )
        return (log_lik(p) + seen).sum(0) + normal_priors(p, *line) - p["sigma"] - p["sdme_x"]

    ranges = dict.fromkeys(line, "real") | dict.fromkeys(["sigma", "sdme_x"], "positive")
    assert_agrees(draws, moments(log_posterior, ranges, 9000))
    few = {name: values[..., :20] for name, values in fit.draws.items()}
    found = model.left_out_log_lik(few, np.arange(ROWS))
    np.testing.assert_allclose(found, log_lik(model.parameters(few)), atol=1e-5)


def test_gaps_are_integrated_over(project):
    priors = PRIORS | dict.fromkeys(["y_Intercept", "w_Intercept"], "normal(0, 1)")
    draws, model, fit = posterior(project.data(DATA), FILLED, priors=priors, center={"w": 2})
    line = ["y_Intercept", "y_w", "y_z", "y_w:z", "w_Intercept", "w_z"]

    def log_lik(p):
        gaps, mean = GAPS[:, None], p["w_Intercept"] + p["w_z"] * z
        slope, w = p["y_w"] + p["y_w:z"] * z, np.where(gaps, mean, TRUE[:, None])
        spread = np.hypot(p["sigma_y"], gaps * slope * p["sigma_w"])
        y = stats.norm.logpdf(Y[:, None], p["y_Intercept"] + p["y_z"] * z + slope * (w - 2), spread)
        return y + ~gaps * stats.norm.logpdf(w, mean, p["sigma_w"])

    def log_posterior(p):
        return log_lik(p).sum(0) + normal_priors(p, *line) - p["sigma_y"] - p["sigma_w"]

    ranges = dict.fromkeys(line, "real") | dict.fromkeys(["sigma_y", "sigma_w"], "positive")
    assert_agrees(draws, moments(log_posterior, ranges, 9000))
    few = {name: values[..., :20] for name, values in fit.draws.items()}
    found = model.left_out_log_lik(few, np.arange(ROWS))
    np.testing.assert_allclose(found, log_lik(model.parameters(few)), atol=1e-5)
    assert (model.has_own_effect == GAPS).all()
    # A refit still gives each gap its distribution.
    assert model.stan_data(np.arange(ROWS) != GAPS.argmax())["N_r2"] == ROWS


def test_a_gap_that_two_responses_read_is_not_integrated_out_of_either(project):
    model, draws, p = drawn(project, ["y ~ mi(w)", "s ~ mi(w)", "w | mi() ~ 1"])
    gap = GAPS.argmax()
    answer = sum(
        stats.norm.logpdf(
            DATA[n][gap], p[f"{n}_Intercept"] + p[f"{n}_w"] * p["missing_w"][0], p[f"sigma_{n}"]
        )
        for n in "ys"
    )
    np.testing.assert_allclose(model.left_out_log_lik(draws, np.array([gap]))[0], answer)


def test_latent_values_multiply(project):
    model, draws, p = drawn(project, "y ~ mo(dose):me(x, e) + mo(dose):care")
    mean = p["Intercept"] + p["dose:x"] * places(p["simo_dose:x"]) * p["true_x"]
    for care in ("mown", "wild"):
        own = places(p[f"simo_dose:care[{care}]"]) * (DATA[["care"]] == care).to_numpy()
        mean = mean + p[f"dose:care[{care}]"] * own
    answer = stats.norm.logpdf(Y[:, None], mean, p["sigma"])
    np.testing.assert_allclose(model.log_lik(draws, np.arange(ROWS)), answer)


@pytest.mark.parametrize(
    ("values", "levels", "ranks"),
    [
        ([3, 4, 6, 7], None, [0, 1, 3, 4]),
        ([0, 0.5, 2, 10], None, [0, 1, 2, 3]),
        ([0, 10, 1000, 10], [0, 10, 1000], [0, 1, 2, 1]),
        (["low", "high", "none", "low"], ["none", "low", "some", "high"], [1, 3, 0, 1]),
    ],
)
def test_the_steps_of_a_column(project, values, levels, ranks):
    data = DATA.assign(dose=np.array(values)[DOSE])
    model, draws, p = drawn(
        project, "s ~ mo(dose)", data, levels={"dose": levels} if levels else {}
    )
    steps = np.insert(np.cumsum(p["simo_dose"], axis=0), 0, 0, axis=0)
    assert len(steps) == max(ranks) + 1
    answer = p["Intercept"] + p["dose"] * max(ranks) * steps[ranks]
    np.testing.assert_allclose(model.predict(Table(data[:4]), draws), answer)


@pytest.mark.parametrize(
    ("formula", "simplexes"),
    [
        ("s ~ mo(dose) * care + (1 | site)", ["simo_dose", "simo_dose:care[wild]"]),
        ("s ~ mo(dose, id = 'a') * me(x, e)", ["simo_dose"]),
        (
            ["s ~ mo(dose):mo(site)", "sigma ~ mo(dose)"],
            ["simo_dose:site", "simo_site:dose", "simo_sigma_dose"],
        ),
    ],
)
def test_a_restored_fit_predicts_the_same(project, formula, simplexes):
    model, draws, p = drawn(project, formula)
    saved = json.loads(json.dumps(model.saved(), allow_nan=False))
    assert [name for name in saved["variables"] if name.startswith("simo")] == simplexes
    fit = restore(saved, {name: p[name] for name in saved["variables"]})
    for of in ("expected", "sigma"):
        found = fit.predict(Table(DATA[:9]), of)
        np.testing.assert_allclose(found, model.predict(Table(DATA[:9]), draws, of), 1e-8)


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("s ~ mo(care)", {}, "levels: {care: [mown, wild]}"),
        ("s ~ mo(dose + 1)", {}, "mo() takes a column"),
        ("s ~ mo(dose)", {"priors": {"simo": "dirichlet(1, 2)"}}, "simo_dose has 3 steps"),
        ("s ~ (mo(dose) | site)", {}, "mo() is not supported here"),
        ("y ~ mi(w)", {}, "w | mi() ~ 1"),
        (["y ~ mi(w)", "w ~ z"], {}, "w | mi() ~ 1"),
        (["y ~ mi(w) + I(w^2)", "w | mi() ~ z"], {}, "Write mi(w) wherever it stands"),
        (["y ~ mi(w)", "w | mi() ~ y"], {}, "y predicts w predicts y"),
        (["y ~ mi(care)", "care | mi() ~ z"], {}, "care is text"),
        (FILLED, {"family": "gamma"}, "one of these families"),
        ("y ~ me(care, e)", {}, "care has levels"),
        (["y ~ me(x, e)", "sigma ~ me(x, e)"], {}, "one formula only"),
    ],
)
def test_mistakes_are_named(project, formula, settings, message):
    assert message in project.data(DATA).study(formula, **settings).mistake()


def test_a_graph_has_causes_first_though_the_formulas_do_not(project):
    nodes = drawn(project, FILLED)[0].graph()
    names = [node.name for node in nodes]
    assert all(parent in names[:k] for k, node in enumerate(nodes) for parent in node.parents)
