"""Sentences on estimates must be true of the simulated data, or made-up draws, behind them."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from made_up import made_up, results_from
from stanmake.analysis.evidence import doubt, rivals
from stanmake.report.effect_findings import effects, hypotheses
from support import line_data, sample

NUMBER = r"(−?[\d,]+\.?\d*)"
DATA = line_data().assign(care=["mown", "wild"] * 30, k=np.arange(60) % 5)


def fitted(project, data, formula, **settings):
    study = project.data(data).study(formula, **settings).build()
    return results_from(study, {"m": sample(study.main).draws})


def told(results):
    return {finding.subject: finding.text for finding in effects(results)}


def numbers(pattern, text):
    match = re.search(re.escape(pattern).replace(r"\#", NUMBER), text)
    assert match, text
    return [float(group.replace("−", "-").replace(",", "")) for group in match.groups()]


def test_a_conditional_effect_is_told_on_average_and_with_its_condition(project):
    rng = np.random.default_rng(34)
    temp, treated = rng.uniform(15, 25, 120), np.arange(120) % 2
    y = 10 + treated * (0.5 * temp - 7) + rng.normal(size=120)
    data = {"y": y, "temp": temp, "group": np.array(["control", "treated"])[treated]}
    text = told(fitted(project, data, "y ~ group * temp"))["group"]
    _, lower, upper = numbers("treated from control is # (95% interval # to #)", text)
    assert 2 < lower < 0.5 * temp.mean() - 7 < upper < 4
    assert text.startswith("Averaged over temp") and "higher for treated than for control" in text
    _, lower, upper, at = numbers("depends on temp: it is # (# to #) where temp is #", text)
    assert lower < 0.5 * at - 7 < upper


def test_a_skewed_estimate_is_told_by_its_median(project):
    priors = {"Intercept": "normal(0, 1)", "slopes": "normal(5, 4)"}
    results, p = made_up(
        project, DATA, "y ~ care", 4000, priors, hypotheses={"h": "exp(care[wild])"}
    )
    (finding,) = hypotheses(results)
    middle, lower, upper = numbers("is # (95% interval # to #)", finding.text)
    true = np.quantile(np.exp(p["care[wild]"]), [0.5, 0.025, 0.975])
    assert [middle, lower, upper] == pytest.approx(true, rel=0.05)


def test_a_logged_response_is_told_in_ratios(project):
    data = DATA.assign(y=np.exp(DATA["y"]))
    results, p = made_up(
        project,
        data,
        "log(y) ~ care + x",
        4000,
        {"slopes": "normal(1, 0.2)", "sigma": "gamma(9, 9)"},
    )
    texts = told(results)
    ratio = numbers("ratio of wild to mown is #", texts["care"])
    factor = numbers("Each unit of x multiplies it by #", texts["x"])
    true = np.exp(np.median([p["care[wild]"], p["x"]], axis=1))
    assert [*ratio, *factor] == pytest.approx(true, rel=0.01)


def test_the_event_is_named_and_labels_are_used(project):
    rng = np.random.default_rng(35)
    practice = rng.normal(size=150)
    answer = np.where(rng.random(150) < expit(1 + practice), "correct", "incorrect")
    settings = {"family": "bernoulli", "labels": {"practice": "Practice (h)"}}
    results = fitted(
        project, {"practice": practice, "answer": answer}, "answer ~ practice", **settings
    )
    text = told(results)["practice"]
    assert text.startswith("The probability that answer is incorrect is")
    assert "where Practice (h) is" in text and numbers("average slope is #", text)[0] < 0


def test_a_curves_sentence_names_its_peak(project):
    priors = {"x": "normal(1, 0.1)", "I(x^2)": "normal(-1, 0.1)"}
    results, p = made_up(project, DATA, "y ~ x + I(x^2)", 4000, priors)
    found = numbers("peaks where x is # (95% interval # to #)", told(results)["x"])
    true = np.quantile(-p["x"] / (2 * p["I(x^2)"]), [0.5, 0.025, 0.975])
    assert found == pytest.approx(true, abs=0.002)


def test_a_curve_that_may_be_straight_has_no_peak(project):
    priors = {"x": "normal(1, 0.1)", "I(x^2)": "normal(-0.1, 0.2)"}
    assert "peaks" not in told(made_up(project, DATA, "y ~ x + I(x^2)", 4000, priors)[0])["x"]


def test_a_likely_peak_is_told_with_its_probability(project):
    priors = {"x": "normal(0, 0.0001)", "I(x^2)": "normal(-0.17, 0.1)"}
    results, p = made_up(project, DATA, "y ~ x + I(x^2)", 4000, priors)
    found = numbers("may turn: with probability # it peaks", told(results)["x"])
    assert found == pytest.approx([np.mean(p["I(x^2)"] < 0)], abs=0.005)


def test_a_slope_that_varies_by_group_is_as_unsure_as_that_of_groups_in_general(project):
    results, p = made_up(project, DATA, "y ~ x + z + (x | site)", 4000)
    texts = told(results)
    found = numbers("changes by # (95% interval # to #)", texts["x"])
    assert found == pytest.approx(np.quantile(p["x"], [0.5, 0.025, 0.975]), abs=0.01)
    assert texts["x"].startswith("For a typical site") and "typical" not in texts["z"]


def test_the_largest_of_many_null_effects_is_not_settled(project):
    names = [f"x{k}" for k in range(40)]
    data = pd.DataFrame(np.random.default_rng(36).normal(size=(80, 41)), columns=["y", *names])
    priors = {"slopes": "normal(0, 0.1)", "x7": "normal(0.25, 0.1)"}
    texts = told(made_up(project, data, f"y ~ {' + '.join(names)}", 4000, priors)[0])
    assert list(texts) == ["", "x7"] and "None of the 40 effects is settled" in texts[""]
    assert "may be chance" in texts["x7"]
    priors["x7"] = "normal(0.5, 0.1)"
    texts = told(made_up(project, data, f"y ~ {' + '.join(names)}", 4000, priors)[0])
    assert next(iter(texts)) == "x7" and "settled" not in texts["x7"]


def test_null_effects_are_rarely_settled_however_many_there_are():
    rng = np.random.default_rng(37)
    noise, wrong = rng.normal(size=1000), 0
    for _ in range(200):
        doubts = [doubt(noise + estimate) for estimate in rng.normal(size=20)]
        wrong += min(rivals(doubts, 0.95)) < 20
    # 10 are expected, and over 20 has a probability of 0.001.
    assert wrong <= 20


def test_the_largest_effect_leads_and_a_slight_one_says_so(project):
    priors = {
        "x": "normal(0.01, 0.0001)",
        "z": "normal(1, 0.2)",
        "sigma_care[wild]": "normal(3, 0.1)",
    }
    texts = told(made_up(project, DATA, ["y ~ x + z", "sigma ~ care"], 4000, priors)[0])
    assert list(texts) == ["z", "x", "sigma_care"]
    assert "slight" in texts["x"] and "slight" not in texts["z"]


def test_all_that_was_asked_for_is_told(project):
    asked = {f"e{k}": {"of": "care", "at": {"x": k}} for k in range(6)}
    asked |= {
        "split": {"of": "x", "by": ["care", "site"]},
        "ends": {"of": "x", "at": {"x": [0, 1]}},
    }
    tested = {f"h{k}": f"x > {k}" for k in range(10)}
    predict = {"quantities": dict.fromkeys("abc", "expected")}
    settings = {"effects": asked, "hypotheses": tested, "predict": predict}
    results, _ = made_up(project, DATA, "y ~ care * x + (x | site)", **settings)
    found = {f.subject: f.text for f in [*effects(results), *hypotheses(results)] if f.is_asked}
    assert list(found) == [*asked, *"abc", *tested]
    assert found["e3"].startswith("Where x is 3, the mean of y is")
