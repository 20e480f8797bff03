"""What the data cannot settle is named before anything is compiled. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from stanmake.models.formula import separation
from support import line_data


def is_separated(x, sides):
    """Konis's (2007) linear program."""
    signed = np.vstack([x[sides >= 0], -x[sides <= 0]])
    best = linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1))
    return -best.fun > 1e-6


@pytest.mark.parametrize("sample", [2000, 10])
def test_separation_agrees_with_linear_programming(monkeypatch, sample):
    monkeypatch.setattr(separation, "LEAST_SAMPLE", sample)
    rng, found = np.random.default_rng(31), []
    for _ in range(300):
        rows = rng.integers(8, 70)
        numbers = rng.normal(size=(rows, rng.integers(0, 4))).round(rng.integers(0, 3))
        x = np.column_stack([np.ones(rows), numbers, np.arange(rows) < rng.integers(1, 7)])
        eta = x @ rng.normal(0, rng.choice([0.5, 3]), x.shape[1]) + rng.logistic(size=rows)
        sides = np.sign(eta) * (np.abs(eta) > rng.choice([0, 0, 0.5]))
        found.append(is_separated(x, sides))
        assert (separation.separating(x, sides) is not None) == found[-1]
    assert 60 < sum(found) < 240


@pytest.fixture
def table(project):
    data = line_data(60)
    level = np.array(["a", "b", "c"])[np.arange(60) % 3]
    coin = (np.arange(60) // 3) % 2
    project.data(
        data.assign(
            level=level,
            step=(data["x"] > 0.2) * 1,
            both=(data["x"] + data["z"] > 0) * 1,
            coin=coin,
            none_in_c=np.where(level == "c", 0, coin),
            count=np.where(level == "c", 0, np.arange(60) % 7),
            zeros_in_c=np.where(level == "c", 0, np.exp(data["y"]) * coin),
            rating=np.where(level == "c", 3, 1 + (np.arange(60) // 3) % 3),
            lost=np.where(level == "c", "right", "none"),
            row=[f"r{k}" for k in range(60)],
            plot=data["site"] + "p",
            pair=np.arange(60) // 2,
            after=np.arange(60) % 2,
            line=1 + 2 * data["x"],
            growth=np.exp(data["x"]),
            of_site=data.groupby("site")["y"].transform("first"),
            error=0.3,
        )
    )
    return project


@pytest.mark.parametrize(
    ("formula", "family", "kind", "subject", "words"),
    [
        ("step ~ z + x", "bernoulli", "separation", "x", "x predicts step without error"),
        ("both ~ x + z + level", "bernoulli", "separation", None, "together predict"),
        ("none_in_c ~ x + level", "bernoulli", "separation", "level", "20 rows with level c"),
        ("count ~ x + level", "poisson", "separation", "level", "20 rows with level c"),
        ("rating ~ level", "cumulative", "separation", "level", "20 rows with level c"),
        (["zeros_in_c ~ x", "hu ~ level"], "hurdle_gamma", "separation", "level", "hu_level[c]"),
        ("y | cens(lost) ~ level", "gaussian", "separation", "level", "20 rows with level c"),
        ("y ~ x + (1 | row)", "gaussian", "unidentified", "sd_row", "Drop the group: y ~ x"),
        ("coin ~ x + (1 | row)", "bernoulli", "unidentified", "sd_row", "one row"),
        ("y ~ after + (after | pair)", "gaussian", "unidentified", "sd_pair", "(1 | pair)"),
        ("y ~ (1 | site) + (1 | plot)", "gaussian", "unidentified", "sd_plot", "y ~ (1 | site)"),
        ("y ~ site + (1 | site)", "gaussian", "unidentified", "sd_site", "predictor site"),
        ("growth ~ x + z", "gamma", "unidentified", "shape", "fitted exactly by x,"),
        ("y ~ row", "gaussian", "unidentified", "sigma", "60 coefficients for 60 rows"),
    ],
)
def test_a_caution_names_its_cause(table, formula, family, kind, subject, words):
    (caution,) = table.study({"m": {"formula": formula}}, family=family).build().main.cautions
    assert caution.kind == kind and subject in (None, caution.subject) and words in caution.text


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("coin ~ x + level + (1 | site)", "bernoulli"),
        ("count ~ x + (1 | row)", "poisson"),
        ("y | se(error) ~ x + (1 | row)", "gaussian"),
        ("line | se(error) ~ x", "gaussian"),
        ("y ~ x + (x | pair)", "gaussian"),
        ("y ~ after + (1 | pair)", "gaussian"),
        ("zeros_in_c ~ x", "hurdle_lognormal"),
    ],
)
def test_a_sound_design_gets_none(table, formula, family):
    assert not table.study(formula, family=family).build().main.cautions


@pytest.mark.parametrize(
    ("formula", "settings", "words"),
    [
        ("line ~ x + z", {}, "fitted exactly by x, which leaves no noise"),
        ("line ~ x + z", {}, "line ~ z"),
        ("log(growth) ~ x", {"family": "student"}, "fitted exactly by x"),
        ("of_site ~ x + (1 | site)", {}, "measured once for each site"),
        ("step ~ x", {"family": "bernoulli", "priors": {"x": "flat", "Intercept": "flat"}}, "flat"),
        ("y ~ row + x + z", {}, "62 coefficients for 60 rows"),
    ],
)
def test_what_has_no_posterior_is_refused(table, formula, settings, words):
    assert words in table.study(formula, **settings).mistake()


def test_a_prior_that_keeps_sigma_from_zero_leaves_an_exact_fit_proper(table):
    study = table.study("line ~ x", priors={"sigma": "lognormal(0, 1)"}).build()
    assert [caution.subject for caution in study.main.cautions] == ["sigma"]


def test_a_rare_level_is_found_in_a_long_table(project):
    rng = np.random.default_rng(32)
    data = pd.DataFrame({"x": rng.normal(size=60_000), "y": rng.integers(2, size=60_000)})
    data["kind"] = "common"
    data.loc[[5, 77, 901], ["kind", "y"]] = "rare", 1
    project.data(data).study("y ~ x + kind", family="bernoulli")
    assert "3 rows with kind rare" in project.build().main.cautions[0].text
    data.loc[901, "y"] = 0
    assert not project.data(data).build().main.cautions


def test_check_names_them(table):
    table.study({"a": {"formula": "step ~ x", "family": "bernoulli"}, "b": "y ~ (1 | row)"})
    output = table.call("check")
    assert "(separation)" in output and "cannot be told from sigma" in output
    assert "No mistakes found." in output and "2 cautions" in output
