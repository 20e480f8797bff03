"""Each finding fires when it should, and stays quiet when it should."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from stanmake.analysis.psis import pointwise
from support import line_data, normal_mean, posterior


def test_predictive_checks_catch_a_wrong_family_and_pass_the_right_one(project):
    rng = np.random.default_rng(21)
    x = rng.normal(size=200)
    y = rng.negative_binomial(0.7, 0.7 / (0.7 + np.exp(1.5 + 0.3 * x)))
    models = {name: {"formula": "y ~ x", "family": name} for name in ("negbinomial", "poisson")}
    project.data({"x": x, "y": y}).study(models, compare={"refit": False}).run()
    off = project.table("predictive_checks", "fit", "check")["off"]
    assert off["poisson"].to_dict() == {"spread": True, "zeros": True, "loo_pit": True}
    assert not off["negbinomial"].any()
    findings = project.findings()
    assert "no fault with negbinomial." in findings
    assert "poisson, which is neither the main model nor the best, has residuals" in findings


def test_loo_pit_matches_its_closed_form(project):
    y = np.random.default_rng(22).normal(size=20)
    _, model, fit = posterior(project.data({"y": y}), {"m": normal_mean()})
    variance = 1 / (19 + 1 / 9)
    exact = stats.norm.cdf(y, variance * (y.sum() - y), np.sqrt(1 + variance))
    below = pointwise(model, fit, True).tails.below
    np.testing.assert_allclose(below, exact, atol=0.035)
    log_weights = array_stats.psislw(fit.draws["log_lik"])[0]
    theirs = array_stats.loo_pit(fit.draws["y_rep"][:, None], y, log_weights[:, None])
    np.testing.assert_allclose(below, theirs, atol=0.01)


def test_power_scaling_and_variants(project):
    data = line_data().assign(noise=lambda d: d["z"] / 1000)
    models = {
        "calm": "y ~ x",
        "conflict": {"formula": "y ~ x", "priors": {"x": "normal(0, 0.2)"}},
        "weak": {"formula": "y ~ x + noise", "priors": {"noise": "normal(0, 1)"}},
    }
    variants = {
        "wide": {"priors": {"slopes": "normal(0, 50)"}},
        "tight": {"priors": {"slopes": "normal(0, 0.1)"}},
        "half": {"filter": "x > 0"},
        "robust": {"family": "student"},
        "more": {"formula": "y ~ x + z"},
    }
    project.data(data).study(models, sensitivity=variants, compare={"refit": False}).run()
    scaling = project.table("power_scaling", "fit", "parameter")
    assert set(scaling["diagnosis"]["calm"]) == {"ok"}
    assert scaling["diagnosis"]["conflict", "x"] == "prior-data conflict"
    assert scaling["diagnosis"]["weak", "noise"] == "weak likelihood"
    assert scaling["pareto_k"].between(-1, 0.7).all()
    findings = project.table("findings").fillna("")
    cautions = findings.query("level == 'caution' and topic in ['Priors', 'Variants']")
    found = set(zip(cautions["kind"], cautions["fit"], strict=True))
    assert found - {("variant_matters", "calm.half")} == {
        ("prior_conflict", "conflict"),
        ("weak_data", "weak"),
        ("variant_matters", "calm.tight"),
    }
    assert (findings["kind"] != "")[findings["topic"].isin(["Priors", "Variants"])].all()

    shifts, parameters = (
        project.table("sensitivity", "fit", "quantity"),
        project.table("parameters", "fit", "parameter"),
    )
    base, tight = parameters.loc["calm", "x"], parameters.loc["calm.tight", "x"]
    assert shifts["shift"]["calm.tight", "x"] == pytest.approx(
        (tight["mean"] - base["mean"]) / base["sd"]
    )
    half = data[data["x"] > 0]
    assert shifts["mean"]["calm.half", "x"] == pytest.approx(
        np.polyfit(half["x"], half["y"], 1)[0], abs=0.05
    )


@pytest.mark.parametrize(
    ("skew", "verdict", "words"),
    [(1, "ok", "Calibration passes"), (3, "failed", "Calibration fails for mu")],
)
def test_calibration_passes_a_right_program_and_catches_a_wrong_one(project, skew, verdict, words):
    settings = {
        "calibrate": {"simulations": 60},
        "sampler": {"chains": 1, "warmup": 200},
        "compare": {"refit": False},
    }
    project.data(line_data(10)).study({"m": normal_mean(skew=skew)}, **settings).run()
    assert project.table("calibration", "parameter")["verdict"].to_dict() == {"mu": verdict}
    assert words in project.findings() and (project / "results/s/figures/calibration.png").exists()


def test_a_formula_with_groups_is_calibrated(project):
    priors = {"Intercept": "normal(0, 1)", "x": "normal(0, 1)", "sd": "normal(0, 1)"}
    settings = {
        "calibrate": {"simulations": 60},
        "sampler": {"chains": 1, "warmup": 300},
        "priors": priors,
    }
    project.data(line_data().assign(y=2, n=5)).study(
        "y | trials(n) ~ x + (1 | site)", family="binomial", **settings
    )
    project.run("results/s/tables/calibration.csv")
    table = project.table("calibration")
    assert list(table["verdict"]) == ["ok"] * 3 and table["simulations"].min() > 55


def test_a_flat_prior_skips_prior_checks_and_says_so(project):
    project.data(line_data()).study(
        "y ~ x", priors={"x": "flat"}, calibrate={"simulations": 20}
    ).run()
    assert "Prior checks are skipped: x has a flat prior" in project.findings()
    assert "Calibration is skipped" in project.findings()
    assert not list((project / "results/s/figures").glob("prior_*"))


def test_for_each_sets_subsets_side_by_side(project):
    data = line_data(90).assign(species=["Parus major", "../up", "b"] * 30)
    project.data(data).study("y ~ x", for_each={"species": "all"}, compare={"refit": False}).run(
        "tables", "results/s/report.html"
    )
    assert {path.name for path in (project / "results").iterdir()} == {
        ".stanmake",
        "s",
        "s.Parus_major",
        "s.___up",
        "s.b",
    }
    slopes = project.table("parameters").query("parameter == 'x'").set_index("subset")["mean"]
    exact = data.groupby("species").apply(lambda rows: np.polyfit(rows["x"], rows["y"], 1)[0])
    pd.testing.assert_series_equal(slopes, exact[slopes.index], check_names=False, atol=0.04)
    assert 'href="../s.Parus_major/report.html"' in project.report()
