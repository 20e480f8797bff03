"""The methods paragraph says what was done, and nothing else. The data are simulated."""

import html
import re

import numpy as np
import pytest

from stanmake.report import methods_models
from support import line_data


def test_a_reader_could_redo_the_analysis(project):
    data = line_data(60).assign(keep=np.arange(60) >= 10)
    data.loc[[20, 21, 22], "x"] = np.nan
    project.data(data).studies(
        s={
            "data": {"path": "d.csv", "prepare": [{"filter": "keep"}]},
            "priors": {"slopes": "normal(0, 0.2)"},
            "center": {"x": 1},
            "models": {"m": "y ~ x", "short": {"formula": "y ~ 1", "sampler": {"draws": 30}}},
            "compare": {"refit": False},
        }
    )
    output = project.run()
    text = html.unescape(re.search("<h2>Methods</h2>\\s*<p>(.*?)</p>", project.report(), re.S)[1])
    for words in (
        "We read 60 rows",
        "filter: keep (leaving 50 rows)",
        "3 rows with a gap",
        "to 47 rows",
        "the gaussian family and the identity link",
        "x centred at 1",
        "normal(0, 0.2) for x",
        "The priors on Intercept and sigma were stanmake's weakly informative defaults, located",
        "A first run of short fell short",
        "posterior medians with 95% equal-tailed intervals",
        "the prior pulled against the data for x in m",
    ):
        assert words in text
    assert "refitted" not in text and "fold" not in text
    diagnostics = project.table("diagnostics")
    stated = float(re.search(r"R-hat was at most (\d\.\d+)", text)[1])
    assert 0 <= stated - diagnostics["max_r_hat"].max() < 0.001
    findings = project.table("findings")
    assert findings["kind"].notna().all()
    told = findings.query("level != 'info' or kind == 'comparison'")["text"]
    assert len(told) >= 3
    for sentence in told:
        assert " ".join(output.split()).count(sentence) == 1


@pytest.mark.parametrize(
    ("family", "formulas", "scaled"),
    [
        ("gaussian", ["y ~ x + (1 | site)"], ["Intercept", "x", "sd_site", "sigma"]),
        ("gaussian", ["y ~ x", "sigma ~ x"], ["Intercept", "x", "sigma_Intercept"]),
        ("lognormal", ["y ~ x"], ["Intercept", "x", "sigma"]),
        ("negbinomial", ["y ~ x + (1 | site)"], ["Intercept"]),
        ("cumulative", ["y ~ x"], []),
    ],
)
def test_the_priors_called_scaled_are_those_that_move_with_the_response(
    project, family, formulas, scaled
):
    data, priors = line_data(60), []
    for y in (1 + np.arange(60) // 20, 1 + (np.arange(60) % 7) ** 2 // 18):
        model = project.data(data.assign(y=y)).model({"m": {"formula": formulas}}, family=family)
        priors.append({row.parameter: row.prior for row in model.prior_rows()})
    assert sorted(model.scaled_priors()) == sorted(scaled)
    assert {name for name in priors[0] if priors[0][name] != priors[1][name]} == set(scaled)


def test_a_prior_is_called_a_default_only_where_it_is_one(project):
    models = {"a": "y ~ x", "b": {"formula": "y ~ x", "priors": {"x": "normal(0, 3)"}}}
    text = " ".join(methods_models.priors(project.data(line_data()).study(models).build()))
    assert "normal(0, 3) for x" in text and "priors on Intercept, x in a and sigma were" in text
