"""Power-scaling against exact answers, and the findings on priors and variants."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import integrate, stats

from stanmake.analysis import power_scaling
from stanmake.analysis.psis import pointwise
from stanmake.analysis.results import Results
from stanmake.report.prior_findings import priors
from stanmake.report.variant_findings import variants
from support import line_data, normal_mean, posterior, sample


def fitted(project):
    """The study's results in this process, as far as priors and variants need them."""
    study, stages = project.build(), {}
    for name, plan in study.fits.items():
        fit = stages["fit", name] = sample(plan)
        assert fit.verdict != "failed"
        table = power_scaling.power_scaling_table(
            plan.model, fit, pointwise(plan.model, fit, False)
        )
        stages["checks", name] = SimpleNamespace(power_scaling=table)
        stages["prior", name] = SimpleNamespace(why_skipped="")
    return Results(study, lambda stage, name: stages.get((stage, name)))


def cautions(findings):
    return {(f.kind, f.fit, f.subject): f.text for f in findings if f.level != "info"}


def exact_sensitivity(grid, log_posterior, component):
    """Kallioinen et al.'s (2024) derivative of the cumulative Jensen-Shannon distance."""

    def cumulative(power):
        logs = log_posterior + (power - 1) * component
        density = np.exp(logs - logs.max())
        return (np.cumsum(density) - density / 2) / density.sum()

    def distance(p, q):
        divergence = p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))
        return np.sqrt(integrate.trapezoid(divergence, grid) / integrate.trapezoid(p + q, grid))

    base, slopes = cumulative(1), []
    for power in (0.99, 1.01):
        scaled = cumulative(power)
        farthest = max(distance(base, scaled), distance(1 - base, 1 - scaled))
        slopes.append(farthest / abs(np.log2(power)))
    return np.mean(slopes)


@pytest.mark.parametrize("is_program", [False, True])
@pytest.mark.parametrize(
    ("mean", "prior_sd", "diagnosis"),
    [(0.3, 1, "ok"), (3, 0.5, "prior-data conflict"), (0.2, 0.15, "weak likelihood")],
)
def test_a_normal_mean_matches_its_closed_form(project, is_program, mean, prior_sd, diagnosis):
    y = stats.norm.ppf((np.arange(16) + 0.5) / 16) + mean
    model = {"formula": "y | se(s) ~ 1", "priors": {"Intercept": f"normal(0, {prior_sd})"}}
    model = normal_mean(prior_sd=prior_sd) if is_program else model
    _, model, fit = posterior(project.data({"y": y, "s": 1}), {"m": model}, sampler={"draws": 5000})
    row = power_scaling.power_scaling_table(model, fit, pointwise(model, fit, False)).iloc[0]
    variance = 1 / (16 + prior_sd**-2)
    centre, sd = variance * 16 * mean, np.sqrt(variance)
    assert row["diagnosis"] == diagnosis
    assert row["prior_share"] == pytest.approx(variance / prior_sd**2, rel=0.06)
    assert row["distance"] == pytest.approx(mean / np.hypot(prior_sd, 0.25), rel=0.1)
    assert row["pull"] == pytest.approx((centre - mean) / sd, rel=0.15)
    # The distance is taken over the draws' range, which is about this.
    grid = centre + sd * np.linspace(-3.9, 3.9, 4001)
    parts = {"prior": -0.5 * (grid / prior_sd) ** 2, "likelihood": -8 * (grid - mean) ** 2}
    for name, part in parts.items():
        assert row[name] == pytest.approx(exact_sensitivity(grid, sum(parts.values()), part), 0.12)


@pytest.mark.parametrize(
    ("mean", "diagnosis"), [(-2, "prior-data conflict"), (0.3, "weak likelihood")]
)
def test_a_prior_that_pins_its_parameter_is_still_set_against_the_data(project, mean, diagnosis):
    project.data({"y": stats.norm.ppf((np.arange(16) + 0.5) / 16) + mean, "s": 1})
    _, model, fit = posterior(project, "y | se(s) ~ 1", priors={"Intercept": "normal(0, 0.001)"})
    row = power_scaling.power_scaling_table(model, fit, None).iloc[0]
    assert row["diagnosis"] == diagnosis
    assert row["distance"] == pytest.approx(mean / 0.25, rel=0.05)


def grouped(groups, sd, seed):
    rng = np.random.default_rng(seed)
    site, x = np.arange(200) % groups, rng.normal(size=200)
    y = x + rng.normal(0, sd, groups)[site] + rng.normal(size=200)
    return pd.DataFrame({"y": y, "x": x, "site": site})


def test_for_a_groups_sd_the_effects_are_the_data(project):
    models = {
        "tight": {"formula": "y ~ x + (1 | site)", "priors": {"sd": "exponential(1)"}},
        "defaults": "y ~ x + (1 | site)",
    }
    results = fitted(project.data(grouped(20, 50, 33)).study(models))
    found = cautions(priors(results))
    assert list(found) == [("prior_conflict", "tight", "sd_site")]
    assert "far higher" in found["prior_conflict", "tight", "sd_site"]
    # Twenty effects are all but known, so the sd's posterior is that of a normal sample's.
    plan, draws = results.study.main, results.fit("tight").draws
    squares = np.square(plan.model.named_values(draws)["r_site"]).sum(axis=0).mean()
    sds = plan.model.parameters(draws)["sd_site"]
    grid = np.linspace(sds.min(), sds.max(), 4001)
    of_effects = -20 * np.log(grid) - squares / 2 / grid**2
    row = results.checks("tight").power_scaling.set_index("parameter").loc["sd_site"]
    assert row["likelihood"] == pytest.approx(
        exact_sensitivity(grid, of_effects - grid, of_effects), rel=0.2
    )
    project.study(models, **yaml.safe_load(next(iter(found.values())).partition("too: ")[2]))
    assert not cautions(priors(fitted(project))).keys() - found.keys()


def test_the_density_of_correlated_effects_is_scipys(project):
    model = project.data(grouped(6, 1, 34)).model("y ~ x + (x | site)")
    draws = model.prior_draws(5, np.random.default_rng(0))
    named, exact = model.named_values(draws), []
    for k in range(5):
        a, b, r = (named[name][k] for name in ("sd_site", "sd_site_x", "cor_site_Intercept_x"))
        effects = np.column_stack([named["r_site"][:, k], named["r_site_x"][:, k]])
        covariance = [[a * a, a * b * r], [a * b * r, b * b]]
        exact.append(stats.multivariate_normal(cov=covariance).logpdf(effects).sum())
    found = model.effect_densities(draws)["cor_site_Intercept_x"]
    np.testing.assert_allclose(found - found[0], np.array(exact) - exact[0], atol=1e-8)


def test_each_prior_is_standard_normal_on_its_own_scale(project):
    given = {"x": "cauchy(1, 2)", "sigma": "normal(-1, 1)", "cor": "lkj(3)", "z": "uniform(0, 4)"}
    model = project.data(line_data()).model("y ~ x + z + (x + z | site)", priors=given)
    parts = model.prior_parts(model.prior_draws(4000, np.random.default_rng(35)))
    assert len(parts) == 10
    for part in parts:
        assert stats.kstest(part.scores, "norm").pvalue > 0.001, part.parameter


@pytest.mark.parametrize("sd", [0, 0.3, 1, 5])
def test_five_groups_with_default_priors_get_no_caution(project, sd):
    project.data(grouped(5, sd, 36)).study("y ~ x + (1 | site)")
    assert not cautions(priors(fitted(project)))


def test_each_fault_of_a_prior_is_blamed_on_that_prior_alone(project):
    data = line_data().assign(noise=lambda d: d["z"] / 1000, twin=lambda d: d["x"] + d["z"] / 1e3)
    models = {
        "calm": {"formula": "y ~ x", "priors": {"x": "uniform(-10, 10)"}},
        "conflict": {"formula": "y ~ x", "priors": {"x": "normal(0, 0.2)"}},
        "cut": {"formula": "y ~ x", "priors": {"x": "uniform(0, 1)"}},
        "weak": {"formula": "y ~ x + noise", "priors": {"noise": "normal(0, 1)"}},
        "twins": "y ~ x + twin",
    }
    found = cautions(priors(fitted(project.data(data).study(models))))
    assert set(found) == {
        ("prior_conflict", "conflict", "x"),
        ("prior_conflict", "cut", "x"),
        ("weak_data", "weak", "noise"),
        ("weak_data", "twins", "x"),
        ("weak_data", "twins", "twin"),
    }
    assert "hardly tell it from twin" in found["weak_data", "twins", "x"]


def test_a_variant_that_overturns_a_conclusion_matters(project):
    counts = stats.nbinom.ppf((np.arange(200) + 0.5) / 200, 1, 1 / 21)
    data = {"y": [*counts, *(1.1 * counts).round()], "group": np.repeat(["a", "b"], 200)}
    project.data(data).study(
        "y ~ group", family="poisson", sensitivity={"nb": {"family": "negbinomial"}}
    )
    results = fitted(project)
    (finding,) = variants(results)
    assert (finding.level, finding.kind, finding.fit) == ("caution", "variant_matters", "m.nb")
    assert "no longer settled" in finding.text
    row = results.table("sensitivity").set_index("quantity").loc["group[b]"]
    assert row["verdict"] == "conclusion" and abs(row["median_shift"]) < 0.5
    assert row["width_ratio"] == pytest.approx(np.sqrt(counts.var() / counts.mean()), rel=0.15)


def test_what_a_variant_cannot_estimate_or_redefines_is_not_held_against_it(project):
    dose = np.repeat(["control", "high", "low"], 15)
    noise = np.tile(stats.norm.ppf((np.arange(15) + 0.5) / 15), 3)
    data = {"dose": dose, "y": 10 + 5 * (dose == "high") + 2 * (dose == "low") + noise}
    sensitivity = {
        "no_high": {"filter": 'dose != "high"'},
        "no_control": {"filter": 'dose != "control"'},
        "base": {"reference": {"dose": "low"}},
    }
    project.data(data).study(
        "y ~ dose", sensitivity=sensitivity, hypotheses={"h": "dose[high] > 0"}
    )
    results = fitted(project)
    names = results.table("sensitivity").groupby("fit")["quantity"].agg(set)
    assert not any("high" in name or name == "h" for name in names["m.no_high"])
    assert "difference[dose, low, control]" in names["m.no_high"]
    assert not names["m.no_control"] & {"Intercept", "dose[low]", "dose[high]"}
    assert "difference[dose, low, high]" in names["m.no_control"]
    found = list(variants(results))
    assert [finding.level for finding in found] == ["info"] * 3
    assert "cannot estimate dose[high]" in found[0].text
