"""Formulas that R users write, and ones that could quietly mean something else. Simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from made_up import results_from
from oracle import assert_agrees, moments, normal_log_density
from stanmake.data.table import Table
from stanmake.models.formula.priors import read_prior
from support import line_data, posterior

RNG = np.random.default_rng(40)
X = RNG.normal(size=80)
RATING = np.digitize(0.9 * X + RNG.logistic(size=80), [-1, 0, 1]) + 1
DATA = pd.DataFrame(
    {"x": X, "y": RNG.gamma(3, 8, 80), "t": RNG.uniform(1, 6, 80), "rating": RATING}
)
DATA["count"] = RNG.poisson(3 * DATA["t"])
EVERY_ROW = np.arange(80)


def at_start(model):
    draws = model.placeholder_draws()
    draws["coefficients"] += 0.1
    return draws, {name: values[0] for name, values in model.parameters(draws).items()}


def priors_of(model):
    return {row.parameter: row.prior for row in model.prior_rows()}


def test_zero_plus_intercept_puts_its_prior_at_zero(project):
    project.data(DATA.assign(x=X + 50))
    model = project.model("y ~ 0 + Intercept + x", priors={"Intercept": "normal(0, 5)"})
    draws = model.prior_draws(2000, np.random.default_rng(41))
    assert stats.kstest(model.parameters(draws)["Intercept"], stats.norm(0, 5).cdf).pvalue > 1e-4


def test_group_effects_with_no_coefficient(project):
    data = line_data(30)
    same = data[["site"]].to_numpy() == data["site"].to_numpy()
    priors = {"sd": "gamma(3, 3)", "sigma": "exponential(1)"}
    draws, _, _ = posterior(project.data(data), "y ~ 0 + (1 | site)", priors=priors)

    def log_posterior(p):
        sd, sigma = p["sd_site"][:, None, None], p["sigma"][:, None, None]
        covariances = sd**2 * same + (sigma**2 + 1e-9) * np.eye(30)
        total = normal_log_density(np.tile(data["y"], (len(sd), 1)), covariances)
        return total + stats.gamma.logpdf(p["sd_site"], 3, scale=1 / 3) - p["sigma"]

    assert "Intercept" not in draws
    assert_agrees(
        draws, moments(log_posterior, dict.fromkeys(["sd_site", "sigma"], "positive"), 9000)
    )


@pytest.mark.parametrize("option", ["", ", sigma = FALSE", ", sigma = T", ", TRUE"])
def test_known_errors_with_and_without_sigma(project, option):
    model = project.data(DATA).model(f"y | se(t{option}) ~ x")
    draws, p = at_start(model)
    assert ("sigma" in p) == ("T" in option)
    exact = stats.norm(p["Intercept"] + p["x"] * X, np.hypot(p.get("sigma", 0), DATA["t"]))
    np.testing.assert_allclose(model.log_lik(draws, EVERY_ROW)[:, 0], exact.logpdf(DATA["y"]))


@pytest.mark.parametrize("link", ["log", "identity"])
def test_rate_multiplies_the_mean_and_the_shape_as_in_brms(project, link):
    model = project.data(DATA).model("count | rate(t) ~ x", family="negbinomial", link=link)
    draws, p = at_start(model)
    eta = p["Intercept"] + p["x"] * X
    mean, shape = DATA["t"] * (np.exp(eta) if link == "log" else eta), DATA["t"] * p["shape"]
    exact = stats.nbinom.logpmf(DATA["count"], shape, shape / (shape + mean))
    np.testing.assert_allclose(model.log_lik(draws, EVERY_ROW)[:, 0], exact)
    np.testing.assert_allclose(model.predict(Table(DATA), draws)[:, 0], mean)
    assert [column.name for column in model.outline.columns if column.is_held] == ["t"]


def test_uniform_priors_bound_coefficients_and_sds(project):
    data = line_data(40)
    x, y = data[["x"]].to_numpy(), data[["y"]].to_numpy()
    bounds = {"Intercept": (-100, 100), "x": (1.2, 1.8), "sigma": (0.5, 1.2)}
    priors = {name: f"uniform{ends}" for name, ends in bounds.items()}
    draws, _, fit = posterior(project.data(data), "y ~ x", priors=priors, sampler={"draws": 3000})
    shares = {name: (draws[name] - low) / (high - low) for name, (low, high) in bounds.items()}

    def log_posterior(p):
        value = {name: low + p[name] * (high - low) for name, (low, high) in bounds.items()}
        return stats.norm.logpdf(y, value["Intercept"] + value["x"] * x, value["sigma"]).sum(0)

    assert not fit.diagnosis.divergences
    assert_agrees(shares, moments(log_posterior, dict.fromkeys(bounds, "unit")))


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"x": "uniform(2, 1)"}, "low must be below high"),
        ({"sigma": "uniform(-2, 0)"}, "lies from 0"),
    ],
)
def test_an_empty_uniform_prior_is_refused(project, priors, words):
    assert words in project.data(DATA).study("y ~ x", priors=priors).mistake()


def test_a_uniform_prior_is_cut_to_its_parameters_range():
    draws = read_prior("uniform(-1, 3)").draw(3000, np.random.default_rng(42), "log")
    assert stats.kstest(draws, stats.uniform(0, 3).cdf).pvalue > 1e-4


def test_reference_leaves_an_ordinal_response_in_order(project):
    plain = project.data(DATA).model("rating ~ x", family="cumulative")
    model = project.model("rating ~ x", family="cumulative", reference={"rating": 4})
    assert model.outline.outcomes == ("1", "2", "3", "4") and model.key == plain.key


@pytest.mark.parametrize("unused", [1, 3, 5])
def test_a_level_that_nobody_chose_keeps_its_threshold(project, unused):
    rating = np.where(unused <= RATING, RATING + 1, RATING)
    draws, model, fit = posterior(
        project.data(DATA.assign(rating=rating, w=1)),
        "rating | weights(w) ~ x",
        family="cumulative",
        levels={"rating": [1, 2, 3, 4, 5]},
    )
    thresholds = np.array([draws[f"Intercept[{n}]"] for n in (1, 2, 3, 4)])
    cuts = np.pad(thresholds, ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
    below = [special.expit(cuts[rating - k] - draws["x"] * X[:, None]) for k in (0, 1)]
    python = np.log(below[0] - below[1]).sum(0) + model.log_prior(fit.draws)
    python += np.log(np.diff(thresholds, axis=0)).sum(0)
    assert np.ptp(fit.statistics["lp__"] - python) < 1e-6


@pytest.mark.parametrize("marks", ["below", "y < 20", "!below"])
def test_true_is_not_taken_for_a_side(project, marks):
    project.data(DATA.assign(below=DATA["y"] < 20))
    assert "does not say on which side" in project.study(f"y | cens({marks}) ~ 1").mistake()
    model = project.model(f'y | cens(ifelse({marks}, "left", "none")) ~ 1')
    count = (DATA["y"] < 20).sum() if marks != "!below" else (DATA["y"] >= 20).sum()
    assert f"{count} rows left-censored" in model.notes[0]


@pytest.mark.parametrize(
    ("left", "family", "exact"),
    [
        (
            "lo | cens(kind, hi)",
            "gamma",
            lambda p: stats.gamma(p["shape"], 0, np.exp(p["Intercept"]) / p["shape"]),
        ),
        (
            "lo | cens(kind, hi)",
            "lognormal",
            lambda p: stats.lognorm(p["sigma"], 0, np.exp(p["Intercept"])),
        ),
        (
            "log(lo) | cens(kind, log(hi))",
            "gaussian",
            lambda p: stats.lognorm(p["sigma"], 0, np.exp(p["Intercept"])),
        ),
    ],
)
def test_an_interval_may_start_at_the_edge_of_the_range(project, left, family, exact):
    low = DATA["y"] // 25 * 25
    project.data({"lo": low, "hi": low + 25, "kind": "interval"})
    model = project.model(f"{left} ~ 1", family=family)
    draws, p = at_start(model)
    mass = exact(p).sf(low) - exact(p).sf(low + 25)
    np.testing.assert_allclose(model.log_lik(draws, EVERY_ROW)[:, 0], np.log(mass), 1e-6)
    assert all(np.isfinite(value).all() for value in model.stan_data().values())


def test_a_point_mass_has_no_jacobian(project):
    project.data({"y": np.where(X > 0, DATA["y"], 0)})
    plain, scaled = (project.model(f"{y} ~ 1", family="hurdle_gamma") for y in ("y", "y / 100"))
    draws = plain.placeholder_draws()
    moved = draws | {"coefficients": draws["coefficients"] - np.log(100)}
    assert scaled.scoring == plain.scoring
    np.testing.assert_allclose(scaled.log_lik(moved, EVERY_ROW), plain.log_lik(draws, EVERY_ROW))


def test_a_rare_indicator_has_one_prior_however_it_is_written(project):
    rare = np.arange(80) < 3
    columns = {"one": rare * 1, "two": rare + 1, "word": np.where(rare, "yes", "no"), "truth": rare}
    project.data(DATA.assign(**columns))
    found = {
        list(priors_of(project.model(f"y ~ {x}")).values())[1] for x in [*columns, "I(t > 5.5)"]
    }
    assert len(found) == 1
    assert read_prior(found.pop()).arguments[1] == pytest.approx(5 * DATA["y"].std(ddof=0), 0.01)


def test_an_exposure_without_its_logarithm(project):
    project.data(DATA.assign(minutes=60 * DATA["t"], logged=np.log(DATA["t"]) + 1))
    for formula, family in [("count", "poisson"), ("y", "lognormal"), ("log(y)", "gaussian")]:
        mistake = project.study(f"{formula} ~ x + offset(minutes)", family=family).mistake()
        assert "offset(log(minutes))" in mistake
    assert "offset(log(t))" in project.model("count ~ offset(t)", family="poisson").notes[0]
    for right in ("offset(logged)", "offset(log(minutes))"):
        assert not project.model(f"count ~ {right}", family="poisson").notes
    assert not project.model("y ~ offset(minutes)").notes


def test_subsets_share_the_whole_tables_bases_and_scaling(project):
    region = np.where(X > 0, "north", "south")
    dose = np.where(X > 0, RNG.choice(["a", "b", "c"], 80), RNG.choice(["a", "c"], 80))
    project.data(DATA.assign(region=region, dose=dose))
    priors = {"dose[b]": "normal(0, 1)"}
    project.study("scale(y) ~ scale(x) + dose", for_each={"region": "all"}, priors=priors)
    model = project.build("s.south").main.model
    draws, p = at_start(model)
    assert list(p) == ["Intercept", "scale(x)", "dose[c]", "sigma"] and "dose[b]" in model.notes[0]
    standard = p["Intercept"] + p["scale(x)"] * (1 - X.mean()) / X.std(ddof=1)
    found = model.predict(Table(pd.DataFrame({"x": [1.0], "dose": ["a"]})), draws)
    assert found[0, 0] == pytest.approx(DATA["y"].mean() + DATA["y"].std() * standard)


def test_a_prior_may_name_what_a_subset_has_renamed(project):
    dose = np.where(
        X > 0, np.array(list("abc"))[EVERY_ROW % 3], np.array(list("bc"))[EVERY_ROW % 2]
    )
    project.data(DATA.assign(region=np.where(X > 0, "north", "south"), dose=dose))
    priors = dict.fromkeys(
        ["dose[b]", "dose[c]", "sd_rating_dose[b]", "sd_rating_dose[c]"], "normal(0, 1)"
    )
    project.study("y ~ dose + (dose | rating)", for_each={"region": "all"}, priors=priors)
    north, south = (priors_of(project.build(f"s.{name}").main.model) for name in ("north", "south"))
    assert north.items() >= priors.items() and not south.keys() & priors.keys()


def test_a_subset_keeps_the_whole_tables_event_and_outcomes(project):
    answer = np.where((X > 0) | (RATING > 2), "yes", "no")
    project.data(DATA.assign(part=np.where(X > 0, "high", "low"), answer=answer))
    project.study("answer ~ t", family="bernoulli", for_each={"part": "all"})
    assert project.build("s.high").main.model.outline.expected.event == "yes"
    project.data(DATA.assign(part=np.where(RATING > 1, "high", "low")))
    project.study("rating ~ t", family="cumulative", for_each={"part": "high"})
    assert project.build("s.high").main.model.outline.outcomes == ("1", "2", "3", "4")


@pytest.mark.parametrize("right", ["x * site", "x + factor(k)", "x + k"])
def test_a_subset_predicts_though_a_predictor_is_constant_in_it(project, right):
    data = line_data().assign(k=np.arange(60) % 6 * 2)
    project.data(data).study(f"y ~ {right}", for_each={"site": ["s1"]})
    study = project.build("s.s1")
    draws = {"m": study.main.model.prior_draws(50, np.random.default_rng(0))}
    assert results_from(study, draws).table("predictions")["median"].notna().all()
