"""Each mistake in a study or its table is named, with its place, before anything is compiled."""

import numpy as np
import pytest

from support import line_data

DATA = line_data(12).assign(
    n=5,
    k=[0, 1, 2, 9] * 3,
    twice=lambda d: 2 * d["x"],
    year=np.arange(2000, 2012),
    stage=["low", "high", "mid"] * 4,
    stray=[1.5, 2.5, "n.d.", *range(9)],
    care=["Mown", "mown", "grazed"] * 4,
)


@pytest.mark.parametrize(
    ("models", "settings", "words"),
    [
        ("y ~ x", {"prios": {}}, "unknown key 'prios'. Did you mean 'priors'?"),
        ("y ~ x", {"sampler": {"chain": 2}}, "Did you mean 'chains'?"),
        ("y ~ x", {"sampler": {"draws": "many"}}, "draws: expected a whole number"),
        ("y ~ x", {"interval": 95}, "interval: it must be below 1"),
        ("y ~ xx", {}, "d.csv has no column 'xx'. Did you mean 'x'?"),
        ("y ~ x", {"family": "binomal"}, "unknown family 'binomal'. Did you mean 'binomial'?"),
        ("y ~ x", {"link": "logit"}, "gaussian has no link 'logit'"),
        (
            "y ~ x",
            {"priors": {"x": "nromal(0, 1)"}},
            "unknown prior 'nromal'. Did you mean 'normal'?",
        ),
        ("y ~ x", {"priors": {"x": "normal(0)"}}, "Write normal(location, scale)"),
        ("y ~ x", {"priors": {"x": "normal(0, -1)"}}, "scale must be finite and above 0"),
        (
            "y ~ x",
            {"priors": {"sigm": "flat"}},
            "'sigm' matches nothing in any model. Did you mean 'sigma'?",
        ),
        (
            {"a": {"formula": "y ~ 1", "priors": {"x": "flat"}}, "b": "y ~ x"},
            {},
            "'x' matches nothing in a",
        ),
        ("y ~ x", {"priors": {"sigma": "beta(1, 1)"}}, "sigma is not a probability"),
        ("y ~ x", {"priors": {"x": "lkj(2)"}}, "is for correlations"),
        ("y ~ year", {"priors": {"Intercept": "normal(0, 1)"}}, "Key it Intercept_at_means"),
        (
            "y ~ x",
            {"priors": {"Intercept": "flat", "Intercept_at_means": "flat"}},
            "set the same prior",
        ),
        ("y ~ log(year)", {"center": {"year": 2000}}, "may not stand inside log()"),
        (
            "k | trials(n) ~ x",
            {"family": "binomial"},
            "lines 5, 9, 13: k (found 9, 9, 9) has more successes than trials",
        ),
        ("k ~ x", {"family": "binomial"}, "needs the number of trials"),
        ("k ~ x", {"family": "gamma"}, "lines 2, 6, 10: k (found 0, 0, 0) must be above 0"),
        ("y ~ x", {"family": "poisson"}, "must be a whole number"),
        ("y ~ log(k)", {}, "lines 2, 6, 10: log(k) is not a finite number"),
        ("y ~ x + z + twice", {}, "x, twice are collinear"),
        ("y ~ x + n", {}, "n is constant"),
        ("n ~ x", {}, "n is constant"),
        ("y ~ site * stage", {}, "no row has"),
        ("y ~ stray", {}, "line 4: 'n.d.' in column 'stray' is not a number"),
        ("y ~ care", {}, "differ only by case: 'Mown' (line 2) and 'mown' (line 3)"),
        ("y ~ te(x, z)", {}, "your own Stan program"),
        (f"y ~ ({' + '.join('abcdefghijkl')})^12", {}, "over 2,000 coefficients"),
        ("y ~ x^2", {}, "write I(x^2)"),
        ("y ~ .", {}, "Name each predictor"),
        ("y ~ (1 | site", {}, "has no partner"),
        ("y ~ x z", {}, "'z' is out of place"),
        ("y = x", {}, "is not a formula"),
        ("cbind(k, n) ~ x", {}, "goes with the family binomial"),
        ("y ~ x + (1 | site) + (x | site)", {}, "sd_site would stand twice"),
        (["y ~ x", "phi ~ x"], {}, "'phi' is neither"),
        ("stage ~ x", {"family": "cumulative"}, "levels: {stage:"),
        ("k | trunc(lb = 1) ~ x", {"family": "poisson"}, "lies outside its truncation"),
        ("k | trunc(lb = 0) ~ x", {"family": "cumulative"}, "need numbers on a line"),
        ("y | cens(stage) ~ x", {}, "must be left, none, right or interval"),
        ("y ~ me(x, n) + x:z", {}, "read the same column in different ways"),
        ("y ~ (1 | gr(site, cov = A))", {}, "no matrix 'A'"),
        ("y ~ x", {"sensitivity": {"same": {"family": "gaussian"}}}, "changes nothing"),
        ("y ~ x", {"hypotheses": {"h": "xx > 0"}}, "no parameter 'xx'"),
        ("y ~ x", {"predict": {"quantities": {"q": "1 / expectd"}}}, "Did you mean 'expected'?"),
        ("y ~ x", {"predict": {"limits": {"q": [0, 1]}}}, "'q' is not predicted"),
        ("y ~ stage", {"predict": {"grid": {"stage": ["hgh"]}}}, "no level 'hgh'"),
        (
            "y ~ x",
            {"predict": {"grid": {"x": {"from": 0, "to": 1e9, "step": 1e-3}}}},
            "may have 50,000",
        ),
        ("y ~ x", {"compare": {"kfold": 13}}, "only 12 rows"),
        ("y ~ x", {"tests": {"t": {"value": "y", "by": "site"}}}, "Name two under levels"),
        (
            "y ~ x",
            {"data": {"path": "d.csv", "prepare": [{"filter": "x > 99"}]}},
            "no row of d.csv has x > 99",
        ),
        ("y ~ x", {"data": {"path": "d.csv", "sha256": "a" * 64}}, "has the checksum"),
        ("y ~ x", {"data": "absent.csv"}, "absent.csv does not exist"),
        ({"../up": "y ~ x"}, {}, "a name becomes a file name"),
    ],
)
def test_a_mistake_is_named_with_its_place(project, models, settings, words):
    message = project.data(DATA).study(models, **settings).mistake()
    assert words in message
    assert ", line" in message and len(message.splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("n,s0,s1\ns0,1,0\ns1,0,1", "lacks these levels of 'site': s2"),
        ("n,s0,s1,s2\ns0,1,2,0\ns1,2,1,0\ns2,0,0,1", "not positive definite"),
        ("n,s0,s1,s2\ns0,1,0.5,0\ns1,0,1,0\ns2,0,0,1", "not symmetric"),
        ("((s0,s1),s2);", "no length"),
        ("((s0:1,s1:1):1,s2:2", "not a readable Newick tree"),
    ],
)
def test_a_bad_matrix(project, text, words):
    project.data(DATA[DATA["site"] < "s3"]).write("a.txt", text)
    assert words in project.study("y ~ (1 | gr(site, cov = A))", matrices={"A": "a.txt"}).mistake()


def test_all_mistakes_come_at_once_and_nothing_is_made(project, tmp_path):
    project.data(DATA).write(
        "config.yaml",
        """
        studies:
          a:
            data: d.csv
            family: gausian
            priors: {x: nromal(0, 1)}
            models:
              m: y ~ xx + zz
          b:
            data: d.csv
            data: d.csv
            modles: {}
        """,
    )
    for command in ("run", "check"):
        output = project.call(command, succeeds=False, STANMAKE_CACHE=str(tmp_path / "cache"))
        for words in (
            "line 4: unknown family",
            "line 5: unknown prior",
            "'xx'",
            "'zz'",
            "line 10: 'data' is repeated",
            "line 11: unknown key 'modles'",
        ):
            assert words in output
    assert not (project / "results").exists() and not (tmp_path / "cache").exists()


def test_many_mistakes_stay_under_25_lines(project):
    message = project.data(DATA).study({f"m{k}": f"y ~ absent{k}" for k in range(60)}).mistake()
    assert len(message.splitlines()) < 25 and "40 more" in message


def test_an_input_is_never_overwritten(project):
    (project / "results/s").mkdir(parents=True)
    project.data(DATA, "results/s/data.csv").study("y ~ x", data="results/s/data.csv")
    assert "would overwrite" in project.mistake()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"sampler": {"chains": 65}}, "chains: it may be at most 64 (found 65)."),
        ({"sampler": {"draws": 10**7}}, "draws: it may be at most 1,000,000 (found 10000000)."),
        ({"sampler": {"draws": 5}}, "draws: it must be at least 10 (found 5)."),
        ({"sampler": {"adapt_delta": 0}}, "adapt_delta: it must be above 0 (found 0)."),
        ({"sampler": {"repair": 7}}, "repair: expected true or false (found 7)."),
        ({"levels": {"site": []}}, "site: give at least 1 (found [])."),
        ({"interval_type": "hdi"}, "choose 'equal_tailed' or 'highest_density' (found 'hdi')."),
        (
            {"models": {f"m{n}": "y ~ x" for n in range(201)}},
            "models: there may be at most 200.",
        ),
    ],
)
def test_a_limit_is_refused_in_plain_words(project, settings, words):
    assert project.study(**{"models": "y ~ x"} | settings).mistake().endswith(words)
