"""Cross-validation against a conjugate model's closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from stanmake.analysis.comparison import refusals, stacking_weights
from stanmake.analysis.folds import HeldOut, splits
from stanmake.analysis.psis import smoothed_weights
from stanmake.analysis.refits import bridge
from stanmake.analysis.scores import approximate_groups
from stanmake.engine.compile import compiled
from stanmake.engine.sampling import Sampling, first_tuning
from support import Project, line_data, normal_mean

Y = np.append(np.random.default_rng(18).normal(size=11), 17.0)
DATA = pd.DataFrame({"y": Y, "one": 1, "g": np.arange(12) // 3, "x": np.arange(12) % 2})
# The days run backwards, two rows to each.
DATA["day"] = [f"{20 - row // 2}/02/2021" for row in range(12)]
FORMULA = {"formula": "y | se(one) ~ 1", "priors": {"Intercept": "normal(0, 3)"}}
MODELS = {"formula": FORMULA, "program": normal_mean()}


def exact(held_out, joint):
    rest = np.delete(Y, held_out)
    variance = 1 / (len(rest) + 1 / 9)
    mean, count = variance * rest.sum(), len(held_out)
    if joint:
        return stats.multivariate_normal.logpdf(
            Y[held_out], np.full(count, mean), np.eye(count) + variance
        )
    return stats.norm.logpdf(Y[held_out], mean, np.sqrt(1 + variance))


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("scored")).data(DATA)
    compare = {"kfold": 4, "group": "g", "future": "day"}
    # With the usual draws, the outlying group's score has a Monte Carlo error of about 0.17.
    project.study(MODELS, compare=compare, sampler={"draws": 5000}).run("tables")
    return project


@pytest.mark.parametrize("model", MODELS)
def test_every_method_matches_its_closed_form(scored, model):
    rows = scored.table("pointwise", "method", "model").sort_index()
    loo = rows.loc["loo", model]
    np.testing.assert_allclose(loo["elpd"], [exact([row], True) for row in range(12)], atol=0.25)
    assert loo["refitted"].tolist()[-1] and not loo["refitted"].all()
    groups = [exact(np.arange(3) + 3 * group, True) for group in range(4)]
    np.testing.assert_allclose(rows.loc["group", model]["elpd"], groups, atol=0.25)
    assert rows.loc["group", model]["row"].tolist() == [0, 1, 2, 3]
    folds, study = np.empty(12), scored.build()
    for held_out in splits(study, study.main.model, "kfold").values():
        folds[held_out.rows] = exact(held_out.rows, False)
    # A plain average of draws cannot reach as far out as the last row.
    np.testing.assert_allclose(rows.loc["kfold", model]["elpd"][:-1], folds[:-1], atol=0.1)


@pytest.mark.parametrize("model", MODELS)
def test_forecasts_rest_on_earlier_rows_alone(scored, model):
    rows = scored.table("pointwise", "method", "model").sort_index().loc["future", model]
    assert rows["row"].tolist() == [1, 2, 3, 4, 5, 6]
    from_earlier = [exact(np.arange(row // 2 * 2 + 2), False)[row] for row in range(6)]
    np.testing.assert_allclose(rows["elpd"], from_earlier, atol=0.1)
    assert "last 3 values of day, from 3 refits" in " ".join(scored.table("findings")["text"])


@pytest.mark.parametrize(
    ("column", "message"), [("one", "none is later"), ("site", "a time is a number or a date")]
)
def test_a_future_needs_times(project, column, message):
    project.data(line_data().assign(one=1)).study("y ~ x", compare={"future": column})
    assert message in project.mistake()


def test_a_score_with_a_large_monte_carlo_error_is_not_sound(scored):
    rows = scored.table("pointwise").query("method == 'kfold' and model == 'formula'")
    assert rows["unreliable"].tolist() == [False] * 11 + [True]
    assert rows["mcse"].iloc[-1] > 0.3 > rows["mcse"].iloc[:-1].max()


def test_totals_come_from_the_repaired_values(scored):
    rows = (
        scored.table("pointwise")
        .query("method == 'loo'")
        .pivot(index="row", columns="model", values="elpd")
    )
    table = scored.table("comparison").query("method == 'loo'").set_index("model")
    gaps = rows.sub(rows[rows.sum().idxmax()], axis=0)
    for column, values in {
        "elpd": rows.sum(),
        "se": rows.std() * 12**0.5,
        "elpd_diff": gaps.sum(),
        "se_diff": gaps.std() * 12**0.5,
    }.items():
        np.testing.assert_allclose(table[column], values[table.index], atol=1e-9)
    assert table["unreliable"].sum() == 0 < table["refits"].min()


def test_past_max_refits_folds_rank_the_models(project):
    rival = FORMULA | {"formula": "y | se(one) ~ x"}
    # The last row alone tells the slope.
    data = DATA.assign(y=np.append(Y[:-1], 1), x=np.arange(12) // 11)
    rival["priors"] = FORMULA["priors"] | {"x": "normal(0, 20)"}
    project.data(data).study({"a": FORMULA, "b": rival}, compare={"max_refits": 0}).run()
    table = project.table("comparison", "method")
    assert table["unreliable"]["loo"].max() > 0 and list(table["refits"]["kfold"]) == [10, 10]
    assert (
        "predicts best by K-fold" in project.findings()
        and "best by leave-one-out" not in project.findings()
    )


def test_a_row_with_no_trials_scores_zero(project):
    project.data({"k": [0, 2, 3, 1, 4], "n": [0, 5, 6, 4, 7]}).study(
        "k | trials(n) ~ 1", family="binomial"
    ).run("tables")
    assert project.table("pointwise").loc[0, ["elpd", "pareto_k"]].tolist() == pytest.approx(
        [0, 0], abs=1e-9
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_bridge_finds_a_normal_predictive_density(seed):
    rng = np.random.default_rng(seed)
    y = rng.uniform(0, 5)
    before, after = rng.normal(0, 1, 4000), rng.normal(y / 2, 0.5**0.5, 1500)
    estimate, error = bridge(stats.norm.logpdf(y, after), stats.norm.logpdf(y, before))
    assert abs(estimate - stats.norm.logpdf(y, 0, 2**0.5)) < 4 * error < 0.5


def test_a_bridge_with_no_overlap_says_so():
    rng = np.random.default_rng(19)
    assert (
        bridge(
            stats.norm.logpdf(30, rng.normal(15, 0.7, 4000)),
            stats.norm.logpdf(30, rng.normal(size=4000)),
        )[1]
        > 0.5
    )


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_finds_a_known_tail(shape):
    ratios = stats.genpareto.rvs(shape, size=200_000, random_state=20)
    assert smoothed_weights(np.log(ratios))[1] == pytest.approx(shape, abs=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_stacking_weights_are_the_best_mixture_at_any_offset(seed):
    elpd = np.random.default_rng(seed).normal(size=(2, 40))
    best = optimize.minimize_scalar(
        lambda w: -np.log([w, 1 - w] @ np.exp(elpd)).sum(), bounds=(0, 1)
    ).x
    assert stacking_weights(elpd - 5000) == pytest.approx([best, 1 - best], abs=1e-4)


@pytest.mark.parametrize(
    ("rival", "reason"),
    [
        (
            {"formula": "k ~ x", "family": "poisson"},
            "a probability where the other gives a density",
        ),
        ("k | weights(k) ~ x", "weights differ"),
        ("k | cens(c) ~ x", "censoring differs"),
        ("y ~ x", "different responses"),
        ("sqrt(k - 1) ~ x", "no density on the original scale"),
        ("log(k) ~ x", None),
        ({"formula": "k ~ x", "family": "gamma"}, None),
    ],
)
def test_only_like_scores_are_ranked(project, rival, reason):
    project.data(line_data().assign(k=np.arange(60) % 5 + 1, c=np.arange(60) % 2))
    found = refusals(project.study({"a": "k ~ x", "b": rival}).build())
    assert (len(found) == 1 and reason in found[0]) if reason else not found


def test_nested_groups_need_no_refit_and_agree_with_one(project):
    rng, rows = np.random.default_rng(21), np.arange(150)
    eta = 1 + rng.normal(0, 0.7, 25)[rows // 6] + rng.normal(0, 0.5, 75)[rows // 2]
    project.data({"site": rows // 6, "plot": rows // 2, "y": rng.poisson(np.exp(eta))})
    plan = project.study("y ~ 1 + (1 | site / plot)", family="poisson").build().main
    model, sampler = plan.model, plan.settings.sampler
    sampling = Sampling(model, sampler, compiled(model.program), project / "scratch")
    sites = [HeldOut(rows[6 * site : 6 * site + 6], np.ones(6, dtype=int)) for site in range(25)]
    found = approximate_groups(model, sampling.fit(first_tuning(sampler)).draws, sites)
    assert not found.is_doubtful.any()
    # A refit draws the left-out site's effects from their priors, so a plain average is exact.
    worst = int(found.elpd.argmin())
    refit = model.parameters(sampling.fit(first_tuning(sampler), sites[worst].kept(model)).draws)
    new = rng.normal(size=(4, 200, len(refit["Intercept"])))
    eta = refit["Intercept"] + refit["sd_site"] * new[0] + refit["sd_site:plot"] * new[1:]
    y = model.response_values[sites[worst].rows].reshape(3, 2, 1, 1)
    exact = np.log(stats.poisson.pmf(y, np.exp(eta)[:, None]).prod(axis=(0, 1)).mean())
    assert found.elpd[worst] == pytest.approx(exact, abs=0.15)
