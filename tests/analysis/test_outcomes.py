"""Outcomes in no order, ordered levels, directions and curves. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

from drawn import drawn
from made_up import checked, estimate, made_up
from stanmake.report.effect_findings import effects
from stanmake.report.residual_findings import residuals
from stanmake.report.variance_findings import variance

RNG, ROWS = np.random.default_rng(42), 400
X = RNG.uniform(-2, 2, ROWS)
PREY = np.array(["crab", "fish", "worm"])
LINES = {"fish_Intercept": "normal(0, 0.02)", "worm_Intercept": "normal(0, 0.02)"}
LINES |= {"fish_x": "normal(1, 0.02)", "worm_x": "normal(0, 0.02)"}


def meals(bend, trials):
    chances = softmax(np.column_stack([0 * X, X, bend * (X**2 - 1.3)]), axis=1)
    counts = np.random.default_rng(43).multinomial(trials, chances)
    return pd.DataFrame(counts, columns=PREY).assign(x=X, prey=PREY[counts.argmax(axis=1)])


def cautions(results):
    return [finding for finding in residuals(checked(results)) if finding.level == "caution"]


@pytest.mark.parametrize(
    ("family", "response", "trials"),
    [("categorical", "prey", 1), ("multinomial", "cbind(crab, fish, worm)", 10)],
)
def test_each_outcome_is_checked_against_the_rest(project, family, response, trials):
    right, _ = made_up(project, meals(0, trials), f"{response} ~ x", 100, LINES, family=family)
    assert cautions(right) == []
    wrong, _ = made_up(project, meals(1, trials), f"{response} ~ x", 100, LINES, family=family)
    fault = cautions(wrong)[0]
    assert (fault.kind, fault.subject, fault.outcome) == ("curvature", "x", "worm")
    assert "above the fit at both ends" in fault.text
    results = checked(right)
    assert results.table("residuals").groupby("outcome").size().to_dict() == dict.fromkeys(
        PREY, ROWS
    )
    (why,) = variance(results)
    assert "no Bayesian R² and no share of the variance" in why.text
    axis = drawn(project, results, "posterior_predictive", ["csv"]).sheet.axes[0].xaxis
    assert [text.get_text() for text in axis.get_ticklabels()] == list(PREY)


def test_shares_are_told_for_every_outcome_and_bound_a_new_row(project):
    formula, grid = "cbind(crab, fish, worm) ~ x", {"grid": {"x": [1]}}
    results, _ = made_up(
        project, meals(0, 20), formula, 4000, LINES, family="multinomial", predict=grid
    )
    text = next(effects(results)).text
    assert text.startswith("The mean share of fish is") and "for crab and" in text
    row = results.table("predictions").set_index("quantity").loc["expected[fish]"]
    ends = stats.binom.ppf([0.025, 0.975], 20, softmax([0, 1, 0])[1]) / 20
    assert [row["new_lower"], row["new_upper"]] == pytest.approx(ends, abs=0.051)


def test_a_new_ordered_level_has_its_chances_and_bounds(project):
    data = pd.DataFrame({"x": X, "rank": np.arange(ROWS) % 5 + 1})
    settings = {"family": "cumulative", "interval": 0.8, "predict": {"grid": {"x": [-1, 0, 2]}}}
    results, p = made_up(project, data, "rank ~ x", priors={"x": "normal(2, 0.1)"}, **settings)
    for x, rows in results.table("predictions").groupby("x"):
        at_most = [expit(p[f"Intercept[{k}]"] - x * p["x"]).mean() for k in range(1, 5)] + [1]
        assert_allclose(rows["new_probability"].cumsum(), at_most)
        low, high = (str(np.searchsorted(at_most, tail) + 1) for tail in (0.1, 0.9))
        assert set(zip(rows["new_from"], rows["new_to"], strict=True)) == {(low, high)}


def test_directions_are_averaged_and_compared_on_the_circle(project):
    side, hour = np.arange(40) % 2, np.arange(40) // 20
    data = pd.DataFrame({"wind": RNG.uniform(-1, 1, 40), "side": side, "hour": hour})
    priors = {"Intercept": "normal(0, 0.01)", "side": "normal(20, 0.1)", "hour": "normal(1, 0.1)"}
    settings = {"family": "von_mises", "center": {"side": 0.5}}
    results, p = made_up(project, data, "wind ~ side + hour", priors=priors, **settings)

    def mean(side, hour):
        eta = p["Intercept"] + np.outer(side - 0.5, p["side"]) + np.outer(hour, p["hour"])
        return np.exp(2j * np.arctan(eta)).mean(axis=0)

    # Both sides blow from nearly half a turn, whose plain average would be the opposite way.
    found = estimate(results, "hour", "mean", "0").draws
    assert_allclose(np.exp(1j * found), np.sign(mean(side, 0 * hour)))
    assert np.ptp(found) < 0.1
    turn = np.angle(mean(1 + 0 * side, hour) / mean(0 * side, hour))
    assert_allclose(estimate(results, "side", "difference", "1", "0").draws, turn)
    assert set(results.table("effects")["measure"]) == {"slope", "difference"}


def test_a_curves_parameters_lead_its_findings(project):
    data = pd.DataFrame({"dose": np.abs(X), "state": ["fed", "starved"] * (ROWS // 2), "rate": X})
    formulas = ["rate ~ top * dose / (half + dose)", "top ~ state", "half ~ 1"]
    priors = {"top_Intercept": "normal(200, 5)", "top_state": "normal(-40, 5)"}
    priors["half_Intercept"] = "normal(0.5, 0.01)"
    results, p = made_up(
        project, data, {"m": {"formula": formulas, "nonlinear": True}}, priors=priors
    )
    found = estimate(results, "top_state", "difference", "starved", "fed")
    assert_allclose(found.draws, p["top_state[starved]"])
    top, half, *rest = effects(results)
    assert top.text.startswith("The parameter top is") and "for starved" in top.text
    assert half.text.startswith(f"The parameter half is {np.median(p['half_Intercept']):.4f} (")
    assert {finding.subject for finding in rest} == {"dose", "state"}
    curves = drawn(project, results, "predictions", ["csv"]).table.query("mark == 'estimate'")
    assert set(curves.query("along == 'dose'")["colour"]) == {"fed", "starved"}
    assert set(curves["quantity"]) == {"expected", "top"}
