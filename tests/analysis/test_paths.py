"""Direct, indirect and total effects against closed forms and quadrature, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from made_up import made_up
from stanmake.report.effect_findings import effects
from stanmake.report.path_findings import paths

RNG, ROWS = np.random.default_rng(40), 30
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=ROWS),
        "care": np.array(["mown", "wild"])[np.arange(ROWS) % 2],
        "m": RNG.normal(0, 1.2, ROWS),
        "n": RNG.normal(0, 1.2, ROWS),
        "y": RNG.normal(size=ROWS),
        "mass": RNG.lognormal(0, 1, ROWS),
        "count": RNG.poisson(2, ROWS),
        "alive": RNG.integers(0, 2, ROWS),
        "rank": np.arange(ROWS) % 3 + 1,
    }
).round(3)
X = DATA[["x"]].to_numpy()
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def chain(project, formulas, family=None, data=DATA, **settings):
    """Its draws are about as wide as a posterior's."""
    family = family or {}
    priors = {"slopes": "normal(0.4, 0.15)"}
    for name in (formula.split()[0] for formula in formulas):
        if family.get(name) != "cumulative":
            priors[f"{name}_Intercept"] = "normal(0, 0.15)"
        if family.get(name, "gaussian") in ("gaussian", "lognormal"):
            priors[f"sigma_{name}"] = "gamma(80, 100)"
    model = {"formula": formulas, "family": dict.fromkeys(f.split()[0] for f in formulas)}
    model["family"] = {name: family.get(name, "gaussian") for name in model["family"]}
    return made_up(project, data, {"fit": model}, 40, priors, **settings)


def split(results, response, column):
    return {e.path: e.draws for e in results.paths("fit")[response, column]}


def assert_slopes(found, mean, tolerance):
    """`mean` takes the column as the response sees it, and as the mediators do."""
    step = 1e-4
    for path, (own, carried) in {"direct": (1, 0), "indirect": (0, 1), "total": (1, 1)}.items():
        up, down = (mean(X + own * s, X + carried * s).mean(axis=0) for s in (step, -step))
        assert_allclose(found[path], (up - down) / (2 * step), tolerance, 1e-8)


def over_normal(function, centre, sd):
    return sum(w * function(centre + sd * z) for z, w in zip(NODES, WEIGHTS, strict=True))


def test_a_gaussian_chain_gives_the_products_of_its_coefficients(project):
    results, p = chain(project, ["y ~ x + m + n", "n ~ m + x", "m ~ x"])
    found = split(results, "y", "x")
    indirect = p["m_x"] * (p["y_m"] + p["n_m"] * p["y_n"]) + p["n_x"] * p["y_n"]
    assert_allclose(found["indirect"], indirect, 1e-6)
    assert_allclose(found["direct"], p["y_x"], 1e-6)
    assert_allclose(found["total"], indirect + p["y_x"], 1e-6)
    assert_allclose(split(results, "y", "m")["indirect"], p["n_m"] * p["y_n"], 1e-6)
    assert set(results.paths("fit")) == {("y", "x"), ("y", "m"), ("n", "x")}


def test_with_an_interaction_the_direct_effect_keeps_the_mediator_of_the_base_level(project):
    results, p = chain(project, ["m ~ care", "y ~ care * m"])
    found, change = split(results, "y", "care"), p["y_care[wild]:m"]
    assert_allclose(found["direct"], p["y_care[wild]"] + change * p["m_Intercept"])
    assert_allclose(found["indirect"], p["m_care[wild]"] * (p["y_m"] + change))


def test_a_curved_response_is_averaged_over_its_mediator(project):
    results, p = chain(project, ["m ~ x", "alive ~ x + m"], {"alive": "bernoulli"})

    def mean(own, carried):
        def chance(m):
            return expit(p["alive_Intercept"] + p["alive_x"] * own + p["alive_m"] * m)

        return over_normal(chance, p["m_Intercept"] + p["m_x"] * carried, p["sigma_m"])

    assert_slopes(split(results, "alive", "x"), mean, 1e-3)


def test_two_curved_mediators_match_the_lognormal_mean(project):
    formulas = ["m ~ x", "n ~ x + m", "count ~ x + m + n"]
    results, p = chain(project, formulas, {"count": "poisson"})

    def mean(own, carried):
        through_m = p["count_m"] + p["count_n"] * p["n_m"]
        eta = p["count_Intercept"] + p["count_x"] * own
        eta = eta + through_m * (p["m_Intercept"] + p["m_x"] * carried)
        eta = eta + p["count_n"] * (p["n_Intercept"] + p["n_x"] * carried)
        variance = (through_m * p["sigma_m"]) ** 2 + (p["count_n"] * p["sigma_n"]) ** 2
        return np.exp(eta + variance / 2)

    assert_slopes(split(results, "count", "x"), mean, 1e-2)


def test_counts_are_summed_over(project):
    family = {"count": "poisson", "alive": "bernoulli"}
    results, p = chain(project, ["count ~ x", "alive ~ x + count"], family)

    def mean(own, carried):
        rate = np.exp(p["count_Intercept"] + p["count_x"] * carried)
        eta = p["alive_Intercept"] + p["alive_x"] * own
        return sum(
            stats.poisson.pmf(k, rate) * expit(eta + p["alive_count"] * k) for k in range(60)
        )

    assert_slopes(split(results, "alive", "x"), mean, 1e-2)


def test_a_yes_or_no_is_summed_over(project):
    family = {"count": "poisson", "alive": "bernoulli"}
    results, p = chain(project, ["alive ~ x", "count ~ x + alive"], family)

    def mean(own, carried):
        chance = expit(p["alive_Intercept"] + p["alive_x"] * carried)
        without = np.exp(p["count_Intercept"] + p["count_x"] * own)
        return without * (1 - chance + chance * np.exp(p["count_alive"]))

    assert_slopes(split(results, "count", "x"), mean, 1e-6)


def test_a_logged_mediator_carries_the_product_on_its_log_scale(project):
    results, p = chain(project, ["mass ~ x", "y ~ log(mass)"], {"mass": "lognormal"})
    found = split(results, "y", "x")
    assert_allclose(found["indirect"], p["mass_x"] * p["y_log(mass)"], 1e-3)
    assert not found["direct"].any()
    assert "All of it is indirect, through mass" in next(paths(results)).text


def test_the_paths_to_ordered_levels_cancel_over_the_levels(project):
    results, _ = chain(project, ["m ~ x", "rank ~ x + m"], {"rank": "cumulative"})
    found = [e for e in results.paths("fit")["rank", "x"] if e.path == "indirect"]
    assert [e.outcome for e in found] == ["rank: 1", "rank: 2", "rank: 3"]
    assert_allclose(sum(e.draws for e in found), 0, atol=1e-8)
    assert np.median(found[0].draws) < 0 < np.median(found[-1].draws)


def test_a_direct_effect_is_never_told_as_the_total(project):
    gappy = DATA.assign(y=DATA["y"].mask(DATA.index < 4))
    hypotheses = {"share": "indirect[x, y] / total[x, y]", "own": "slope[x, y] - slope[x, m]"}
    results, p = chain(project, ["m ~ x", "y ~ x + m"], data=gappy, hypotheses=hypotheses)
    told = {(f.outcome, f.subject): f.text for f in effects(results)}
    assert "direct path alone" in told["y", "x"]
    assert "direct" not in told["m", "x"] + told["y", "m"]
    notes = results.table("effects").set_index(["outcome", "effect"])["note"]
    assert list(notes.index[notes.str.contains("direct only")]) == [("y", "x")]
    product, tested = p["m_x"] * p["y_m"], results.hypotheses("fit")
    assert_allclose(tested["share"].values, product / (product + p["y_x"]), 1e-6)
    assert_allclose(tested["own"].values, p["y_x"] - p["m_x"], atol=1e-8)
    row = results.table("paths").set_index("path").loc["indirect"]
    assert (row["through"], row["median"]) == ("m", pytest.approx(np.median(product)))
    assert [finding.kind for finding in paths(results)] == ["path", "assumption"]


def test_a_path_that_the_model_lacks_is_refused(project):
    project.data(DATA).study({"m": ["m ~ x", "y ~ x"]}, hypotheses={"h": "indirect[x, y] > 0"})
    assert "x acts through no other response" in project.mistake()
