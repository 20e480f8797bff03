"""The manual's examples of families, held to importance sampling; and responses out of range."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import special, stats

from oracle import (
    INVERSE_LINKS,
    PLAIN,
    assert_agrees,
    family_log_density,
    level_chances,
    moments,
)
from stanmake.models.formula.families import families
from support import ROOT, posterior

WADERS = pd.read_csv(ROOT / "docs/examples/waders_simulated.csv")
TIDE = WADERS[["tide"]].to_numpy()
PAGE = (ROOT / "docs/families.md").read_text(encoding="utf-8")
STUDIES = {
    name: study
    for text in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    for name, study in yaml.safe_load(text)["studies"].items()
}
# Each further parameter: its range, and a prior as stanmake and as SciPy spell it.
FURTHER = {
    "shape": ("positive", "gamma(2, 1)", stats.gamma(2)),
    "sigma": ("positive", "exponential(0.1)", stats.expon(scale=10)),
    "alpha": ("real", "normal(2, 1)", stats.norm(2, 1)),
    "phi": ("positive", "lognormal(1, 1)", stats.lognorm(1, scale=np.e)),
    "power": ("from 1 to 2", "normal(1.4, 0.2)", stats.norm(1.4, 0.2)),
    "kappa": ("positive", "gamma(2, 0.5)", stats.gamma(2, scale=2)),
    "zi": ("unit", "beta(2, 5)", stats.beta(2, 5)),
}
SLOPES, LEVELS = stats.norm(0, 2), stats.t(3, 0, 2)


def fitted(project, name, family_names, intercepts):
    """The manual's study, so that its program is compiled once."""
    study = STUDIES[name]
    priors = {"slopes": "normal(0, 2)"} | dict.fromkeys(intercepts, "student_t(3, 0, 2)")
    for family in family_names:
        priors |= {p.name: FURTHER[p.name][1] for p in families()[family].parameters}
    project.data(WADERS)
    return posterior(project, study["models"], family=study["family"], priors=priors)[0]


def assert_exact(draws, names, log_likelihood):
    """`names` maps the oracle's short names to those of the draws."""

    def log_posterior(p):
        total = log_likelihood(p).sum(axis=0)
        for name, values in p.items():
            prior = SLOPES if "tide" in name else LEVELS
            total += (FURTHER[name][2] if name in FURTHER else prior).logpdf(values)
        return total

    ranges = {name: FURTHER[name][0] if name in FURTHER else "real" for name in names}
    own = {short: draws[name] for short, name in names.items()}
    unbounded = {"real": np.mean, "positive": lambda values: np.log(values.mean())}
    start = [
        unbounded[kind](own[name]) if kind in unbounded else 0 for name, kind in ranges.items()
    ]
    assert_agrees(own, moments(log_posterior, ranges, 6000, start))


def scalar_likelihood(response, name):
    y, link = WADERS[[response]].to_numpy(), families()[name].links[0]

    def log_likelihood(p):
        if families()[name].is_ordinal:
            chances = level_chances(name, link, p["tide"] * TIDE, [p["first"], p["second"]])
            return np.log(chances[y[:, 0] - 1, np.arange(len(y))])
        own = SimpleNamespace(mu=INVERSE_LINKS[link](p["Intercept"] + p["tide"] * TIDE), **p)
        density = family_log_density(name, y, own, events=20)
        if response == "stay":
            return np.where(WADERS[["still_there"]] == "right", PLAIN[name](own).logsf(y), density)
        return density

    return log_likelihood


def test_ten_families_agree_with_importance_sampling(project):
    of_response = STUDIES["waders"]["family"]
    intercepts = ["cut", *(f"{name}_Intercept" for name in of_response)]
    draws = fitted(project, "waders", of_response.values(), intercepts)
    for response, name in of_response.items():
        family, intercept = families()[name], f"{response}_Intercept"
        names = {"tide": f"{response}_tide"}
        names |= {p.name: f"{p.name}_{response}" for p in family.parameters}
        if family.is_ordinal:
            names |= {"first": f"{intercept}[1]", "second": f"{intercept}[2]"}
        else:
            names |= {"Intercept": intercept}
        if family.has_cuts:
            names |= {"low_cut": f"cut_{response}[1]", "high_cut": f"cut_{response}[2]"}
        assert_exact(draws, names, scalar_likelihood(response, name))


def stacked_likelihood(name, y):
    """`y` is levels by rows by 1."""

    def log_likelihood(p):
        odds = [0 * p["a"] * TIDE, p["a"] + p["a_tide"] * TIDE, p["b"] + p["b_tide"] * TIDE]
        chances = special.softmax(odds, axis=0)
        if name != "dirichlet":
            return (y * np.log(chances)).sum(axis=0)
        # A Dirichlet breaks a stick: one beta for the first share, and one for the rest's split.
        a, b, c = chances * p["phi"]
        return stats.beta.logpdf(y[0], a, b + c) + stats.beta.logpdf(y[1] / (y[1] + y[2]), b, c)

    return log_likelihood


@pytest.mark.parametrize(
    ("study", "table"),
    [
        ("first_choice", pd.get_dummies(WADERS["first_prey"])),
        ("diet", WADERS[["worms", "snails", "crabs"]]),
        ("time_spent", WADERS[["mud", "sand", "rock"]]),
    ],
)
def test_levels_and_parts_agree_with_importance_sampling(project, study, table):
    name, (_, a, b), y = STUDIES[study]["family"], table, table.to_numpy(float).T[..., None]
    names = {"a": f"{a}_Intercept", "b": f"{b}_Intercept"}
    draws = fitted(project, study, [name], names.values())
    names |= {"a_tide": f"{a}_tide", "b_tide": f"{b}_tide"}
    if name == "dirichlet":
        names, y = names | {"phi": "phi"}, y / y.sum(axis=0)
    assert_exact(draws, names, stacked_likelihood(name, y))


@pytest.mark.parametrize(
    ("left", "family", "words"),
    [
        ("degrees", "von_mises", "derive atan2(sin(degrees * pi / 180), cos("),
        ("turns", "von_mises", "radians from 0 to 2 pi"),
        ("south", "von_mises", "Use link: identity"),
        ("I(degrees * pi / 180)", "von_mises", "needs a column of radians"),
        ("intake", "gamma", "use hurdle_gamma or tweedie"),
        ("preening", "beta", "use zero_inflated_beta or ordered_beta"),
        ("feeding", "beta", "use ordered_beta or zero_one_inflated_beta"),
        ("feeding", "zero_inflated_beta", "use ordered_beta or zero_one_inflated_beta"),
        ("percent", "ordered_beta", "divide it by 100"),
        ("tide", "tweedie", "must be 0 or more for tweedie"),
        ("first_prey", "gaussian", "use the family categorical"),
        ("first_prey", "bernoulli", "For more, use categorical"),
        ("first_prey", "sratio", "If they have none, use categorical"),
        ("mass", "categorical", "needs 2 to 100 levels"),
        ("caught", "zero_inflated_binomial", "needs the number of trials"),
        ("cbind(mud, sand, preening)", "dirichlet", "must add up to 1"),
        ("cbind(mud, sand, rock)", "multinomial", "For shares, use dirichlet"),
        ("cbind(worms / 10, snails / 10, crabs / 10)", "dirichlet", "No share may be 0"),
        ("cbind(worms, snails, crabs) | trials(probes)", "multinomial", "do not add up to trials"),
        ("cbind(worms, snails, crabs)", "binomial", "use the family multinomial"),
        ("cbind(worms, snails, worms)", "multinomial", "names a column twice"),
        ("worms", "multinomial", "needs three columns or more"),
        ("heading | cens(still_there)", "von_mises", "need numbers on a line"),
        ("feeding | cens(ifelse(feeding == 1, 1, 0))", "ordered_beta", "holds no possible value"),
    ],
)
def test_a_response_that_the_family_cannot_have_is_refused(project, left, family, words):
    heading = WADERS["heading"]
    table = WADERS.assign(
        degrees=np.degrees(heading),
        turns=heading % (2 * np.pi),
        south=np.angle(-np.exp(1j * (heading - 0.55))),
        percent=100 * WADERS["feeding"],
    )
    assert words in project.data(table).study(f"{left} ~ fat", family=family).mistake()


def test_limits_apply_to_a_hurdle_as_a_whole(project):
    table = {"y": [0, 0, 0, 2, 2, 1], "side": [0, -1, 1, -1, 1, 0]}
    model = project.data(table).model(
        "y | cens(side) + trunc(lb = 0, ub = 5) ~ 1", family="hurdle_gamma"
    )
    draws = model.prior_draws(1, np.random.default_rng(0))
    draws["coefficients"][:], draws["scalars"][:, 0] = 0.5, [3, 0.2]
    amount = stats.gamma(3, scale=np.exp(0.5) / 3)
    top, low = amount.cdf([5, 2])
    exact = [0.2, 0.2, 0.8 * top, 0.2 + 0.8 * low, 0.8 * (top - low), 0.8 * amount.pdf(1)]
    found = np.exp(model.log_lik(draws, np.arange(6))[:, 0])
    np.testing.assert_allclose(found, np.array(exact) / (0.2 + 0.8 * top))


def test_disc_has_its_level_held_or_is_refused(project):
    project.data(WADERS)
    model = project.model(["fat ~ tide", "disc ~ first_prey"], family="cumulative")
    priors = {row.parameter: row.prior for row in model.prior_rows()}
    assert priors["disc_Intercept"] == "normal(0, 0.001)"
    assert "disc" not in str(project.model("fat ~ tide", family="cumulative").equations())
    project.study({"m": ["fat ~ tide", "disc ~ 0 + first_prey"]}, family="cumulative")
    assert "nothing sets the thresholds' scale" in project.mistake()


@pytest.mark.parametrize(("name", "rises"), [("cumulative", True), ("sratio", False)])
def test_only_cumulative_thresholds_must_rise(project, name, rises):
    model = project.data(WADERS).model("fat ~ 1", family=name, priors={"Intercept": "normal(0, 1)"})
    draws = model.parameters(model.prior_draws(2000, np.random.default_rng(1)))
    share = (draws["Intercept[2]"] > draws["Intercept[1]"]).mean()
    assert share == pytest.approx(1 if rises else 0.5, abs=0.04)


@pytest.mark.parametrize(
    ("level", "names"), [("snails", "snails_late"), ("crabs", "snails_late, worms_late")]
)
def test_a_level_that_one_group_never_has_is_separated(project, level, names):
    table = WADERS.assign(late=(WADERS["tide"] > 0) & (WADERS["first_prey"] != level))
    study = project.data(table).study("first_prey ~ late", family="categorical").build()
    (caution,) = study.main.model.cautions(study.table)
    assert f"the share of {level} is at one end" in caution.text
    assert f"size of {names}, so" in re.sub(r"\[\w+\]", "", caution.text)


def test_a_factor_orders_the_response_unless_it_is_alphabetical(project):
    def study(*levels):
        made = f"factor(first_prey, levels = c{levels})"
        data = {"path": "d.csv", "prepare": [{"derive": {"prey": made}}]}
        return project.study("prey ~ tide", family="acat", data=data)

    project.data(WADERS)
    model = study("worms", "crabs", "snails").build().main.model
    assert model.categories == ("worms", "crabs", "snails")
    assert "order of prey's levels cannot be told" in study("crabs", "snails", "worms").mistake()
