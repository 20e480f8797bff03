"""Predictions, intervals and shares of variance, on simulated data with made-up draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from made_up import estimate, made_up
from stanmake import late
from stanmake.analysis.curves import curve_table
from stanmake.analysis.intervals import Interval
from stanmake.analysis.predictions import shown_draws
from stanmake.analysis.r_squared import r_squared, without_row_effects
from stanmake.analysis.variance import link_r_squared
from support import line_data

DATA = line_data().assign(id=range(60), k=np.arange(60) % 5)
# So narrow that each parameter is all but known.
KNOWN = {
    "Intercept": "normal(1, 0.0001)",
    "slopes": "normal(2, 0.0001)",
    "sd": "normal(4, 0.0001)",
    "sigma": "normal(3, 0.0001)",
}
Z = stats.norm.ppf(0.975)


def test_highest_density_intervals_are_arvizs_and_shortest():
    draws = np.random.default_rng(33).exponential(size=(5, 4001))
    lower, upper = Interval(0.9, True).bounds(draws)
    assert_allclose(np.stack([lower, upper], -1), late.arviz().hdi(draws, 0.9))
    assert lower.max() < 0.01 and upper == pytest.approx(stats.expon.ppf(0.9), abs=0.15)


def test_every_table_takes_the_kind_of_interval_that_is_asked_for(project):
    settings = {"hypotheses": {"h": "exp(x)"}, "interval": 0.9, "family": "poisson"}
    kinds = [
        made_up(project, DATA, "k ~ x + (1 | site)", interval_type=kind, **settings)[0]
        for kind in ("equal_tailed", "highest_density")
    ]
    for name in ("means", "effects", "predictions", "variance", "group_totals", "hypotheses"):
        equal, shortest = (results.table(name)["upper"] for results in kinds)
        assert not np.allclose(equal, shortest), name
    slope = late.arviz().hdi(estimate(kinds[1], "x", "slope").draws, 0.9)
    assert_allclose(kinds[1].table("effects").loc[0, ["lower", "upper"]].astype(float), slope)


@pytest.mark.parametrize(("groups", "sd"), [("typical", 3), ("new", 5)])
def test_the_interval_of_a_new_observation(project, groups, sd):
    predict = {"grid": {"x": [1]}, "groups": groups}
    results, _ = made_up(project, DATA, "y ~ x + (1 | site)", 20_000, KNOWN, predict=predict)
    row = results.table("predictions").iloc[0]
    assert [row["lower"], row["upper"]] == pytest.approx([3, 3], abs=0.01)
    assert [row["new_lower"], row["new_upper"]] == pytest.approx([3 - Z * sd, 3 + Z * sd], abs=0.3)
    if groups == "new":
        assert row["group_upper"] == pytest.approx(3 + Z * 4, abs=0.25)


def test_rows_of_a_file_have_their_own_groups_where_those_were_observed(project):
    project.write("new.csv", "name,X,site\na,1,s2\nb,2,\nc,3,elsewhere\n")
    predict = {"data": "new.csv", "groups": "new"}
    results, p = made_up(project, DATA, "y ~ x + (1 | site)", priors=KNOWN, predict=predict)
    table = results.table("predictions").set_index("name")
    assert_allclose(table["median"], [3 + np.median(p["r_site[s2]"]), 5, 7], atol=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,site\n1,s2\n2,s9\n", "new.csv, line 3: 'site' has no level 's9'"),
        ("x,site\n1,s2\n,s1\n", "new.csv, line 3: 'x' has a gap"),
        ("z,site\n1,s2\n2,s1\n", "new.csv has no column 'x'"),
    ],
)
def test_rows_that_cannot_be_predicted_are_refused(project, text, message):
    project.write("new.csv", text).data(DATA)
    assert message in project.study("y ~ x + (1 | site)", predict={"data": "new.csv"}).mistake()


def test_all_stands_for_every_level(project):
    predict = {"grid": {"site": "all", "k": "all"}}
    results, p = made_up(project, DATA, "y ~ k + (1 | site)", priors=KNOWN, predict=predict)
    table = results.table("predictions").set_index(["site", "k"])
    assert len(table) == 30
    assert table.loc[("s3", 2), "mean"] == pytest.approx(5 + p["r_site[s3]"].mean(), abs=0.01)


def test_a_quantity_may_read_other_points_of_the_whole_grid(project):
    quantities = {"gain": "expected - expected[1]", "twice": "2 * expected"}
    grid = {"x": {"from": 0, "to": 300, "step": 1}}
    predict = {"grid": grid, "quantities": quantities, "show": {"x": [7]}}
    results, p = made_up(project, DATA, "y ~ x", 4000, predict=predict)
    table = results.table("predictions").query("quantity == 'gain'")
    assert_allclose(table["mean"], table["x"] * p["x"].mean(), atol=1e-9)
    assert_allclose(
        shown_draws(results.study.main, results.fit("m").draws)["gain[x=7]"], 7 * p["x"]
    )
    observed = results.table("observed")
    assert "gain" not in observed and (observed["twice"] == 2 * observed["y"]).all()
    grid["x"]["step"] = 0.1
    assert "may have 2,000 points" in project.study("y ~ x", predict=predict).mistake()


def test_a_curve_runs_along_one_predictor_for_each_value_of_another(project):
    results, _ = made_up(
        project, DATA.assign(x=np.exp(DATA["x"])), "y ~ log(x) * z + (1 | site)", priors=KNOWN
    )
    study = results.study
    curve = curve_table(study, study.main, results.fit("m").draws, "x", ["z"])
    logs = np.log(curve["x"])
    assert len(curve) == 150 and np.ptp(np.diff(logs[:50])) < 1e-9
    assert_allclose(curve["median"], 1 + 2 * (logs + curve["z"] + logs * curve["z"]), atol=0.01)


def test_shares_of_variance_and_r_squared_leave_a_rows_own_effect_unexplained(project):
    results, _ = made_up(project, DATA, "y ~ x + (1 | site) + (1 | id)", priors=KNOWN)
    parts = pd.Series({"fixed": 4 * DATA["x"].var(), "site": 16, "id": 16, "residual": 9})
    shares = parts / parts.sum()
    table = results.table("variance").set_index("component")
    assert_allclose(table.loc[shares.index, "median"], shares, 1e-3)
    model = results.study.main.model
    row = link_r_squared(model, model.variance_components(results.fit("m").draws), Interval()).iloc[
        0
    ]
    assert row["marginal"] == pytest.approx(shares["fixed"], 1e-3)
    assert row["conditional"] == pytest.approx(shares["fixed"] + shares["site"], 1e-3)


def test_bayesian_r_squared_leaves_a_rows_own_effect_unexplained(project):
    results, p = made_up(project, DATA, "y ~ x + (1 | id)", 20, KNOWN)
    model, draws = results.study.main.model, results.fit("m").draws
    explained = DATA["x"].var() * p["x"] ** 2
    own = np.var([p[f"r_id[{k}]"] for k in range(60)], axis=0, ddof=1)
    found = without_row_effects(model, results.study.table, draws, r_squared(model, draws))
    assert_allclose(found, explained / (explained + own + p["sigma"] ** 2))
