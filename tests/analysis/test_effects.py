"""Means, contrasts and slopes against closed forms and quadrature. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit

from made_up import PRIORS, estimate, made_up

RNG = np.random.default_rng(30)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(1, 3, 60),
        "t": RNG.uniform(1, 4, 60),
        "care": np.array(["grazed", "mown", "wild"])[np.arange(60) % 3],
        "soil": np.array(["clay", "sand"])[np.arange(60) // 40],
        "site": [f"s{n % 5}" for n in range(60)],
        "plot": np.arange(60) // 30,
        "year": np.arange(60) % 4,
        "y": RNG.normal(size=60),
        "mass": RNG.lognormal(size=60) * (np.arange(60) % 7 > 0),
        "count": RNG.integers(0, 6, 60),
        "n": RNG.integers(6, 30, 60),
        "w": RNG.integers(1, 5, 60),
        "rating": RNG.integers(1, 4, 60),
    }
)
X = DATA[["x"]].to_numpy()
GROUPED = PRIORS | {"sd": "gamma(4, 4)"}


def test_rows_count_by_trials_and_weights_and_keep_their_own_groups(project):
    formula = "count | trials(n) + weights(w) ~ soil + x + (1 | site)"
    results, p = made_up(project, DATA, formula, priors=GROUPED, family="binomial")
    eta = p["Intercept"] + X * p["x"] + np.array([p[f"r_site[{s}]"] for s in DATA["site"]])
    weights = DATA["n"] * DATA["w"]
    clay, sand = (np.average(expit(eta + b), 0, weights) for b in (0, p["soil[sand]"]))
    assert_allclose(estimate(results, "soil", "mean", "sand").draws, sand)
    for measure, value in {
        "difference": sand - clay,
        "ratio": sand / clay,
        "odds_ratio": sand / (1 - sand) / (clay / (1 - clay)),
    }.items():
        assert_allclose(estimate(results, "soil", measure, "sand", "clay").draws, value)
    chance = expit(eta + np.outer(DATA["soil"] == "sand", p["soil[sand]"]))
    slope = np.average(chance * (1 - chance), 0, weights) * p["x"]
    assert_allclose(estimate(results, "x", "slope").draws, slope, 1e-5, 1e-9)
    row = results.table("effects").query("measure == 'ratio'").iloc[0]
    assert row["median"] == pytest.approx(np.median(sand / clay))
    assert (row["p_positive"], row["error"], row["note"]) == (np.mean(sand > clay), 0, "")


def test_typical_and_new_groups(project):
    effects = {name: {"of": "soil", "groups": name} for name in ("typical", "new")}
    formula, settings = "count | trials(n) ~ soil + (1 | site)", {"family": "binomial"}
    results, p = made_up(project, DATA, formula, 12, GROUPED, effects=effects, **settings)
    assert_allclose(estimate(results, "typical", "mean", "clay").draws, expit(p["Intercept"]))
    averaged = integrate.quad_vec(
        lambda z: expit(p["Intercept"] + z * p["sd_site"]) * stats.norm.pdf(z), -9, 9
    )[0]
    assert_allclose(estimate(results, "new", "mean", "clay").draws, averaged, 1e-5)


def test_offsets_keep_their_values_unless_fixed_and_slopes_are_in_the_tables_units(project):
    effects = {"rate": {"of": "x", "at": {"t": 1, "X": 2}}}
    formula = "count ~ scale(log(x)) + offset(log(t))"
    results, p = made_up(project, DATA, formula, family="poisson", effects=effects)
    logs = np.log(DATA["x"])
    power = p["scale(log(x))"] / logs.std()
    factor = np.exp(p["Intercept"] - power * logs.mean())
    slopes = DATA[["t"]].to_numpy() * factor * power * X ** (power - 1)
    assert_allclose(estimate(results, "x", "slope").draws, slopes.mean(0), 1e-4)
    assert_allclose(estimate(results, "rate", "mean", "2").draws, factor * 2**power)
    assert_allclose(
        estimate(results, "rate", "slope").draws, factor * power * 2 ** (power - 1), 1e-5
    )
    assert "t" not in results.study.main.effects


def test_predictors_that_interact_are_split_by_each_other(project):
    effects = {"chosen": {"of": "soil", "by": "x", "at": {"x": [1.5, 2.5]}}}
    results, p = made_up(project, DATA, "y ~ soil * x", center={"x": 2}, effects=effects)
    step, tilt = p["soil[sand]"], p["soil[sand]:x"]
    contrast = {"measure": "difference", "level": "sand", "against": "clay"}
    assert_allclose(estimate(results, "soil", **contrast).draws, step + tilt * (X.mean() - 2))
    assert_allclose(estimate(results, "chosen", **contrast, by="x: 2.5").draws, step + tilt / 2)
    assert_allclose(
        estimate(results, "x", "slope", by="soil: sand").draws, p["x"] + tilt, atol=1e-8
    )
    assert_allclose(estimate(results, "x", "slope").draws, p["x"] + tilt / 3, atol=1e-8)
    table = results.table("effects")
    assert set(table["measure"]) == {"difference", "slope"}
    assert table.query("effect == 'soil'")["by"].nunique() == 4


def test_a_year_that_is_trend_and_group_moves_only_as_the_trend(project):
    results, p = made_up(project, DATA, "y ~ year + (1 | year)", priors=GROUPED)
    own = np.mean([p[f"r_year[{year}]"] for year in range(4)], axis=0)
    assert_allclose(
        estimate(results, "year", "mean", "3").draws, p["Intercept"] + 3 * p["year"] + own
    )
    assert_allclose(estimate(results, "year", "slope").draws, p["year"], atol=1e-8)


def test_an_effect_by_a_group_has_that_groups_slope(project):
    effects = {"each": {"of": "x", "by": "site"}}
    results, p = made_up(project, DATA, "y ~ x + (x | site)", priors=GROUPED, effects=effects)
    total = p["x"] + p["r_site_x[s2]"]
    assert_allclose(estimate(results, "each", "slope", by="site: s2").draws, total, atol=1e-8)
    totals = results.table("group_totals").set_index(["parameter", "level"])
    assert totals.loc[("total_site_x", "s2"), "median"] == pytest.approx(np.median(total))


def test_a_modelled_hurdle_acts_on_the_mean_and_has_effects_of_its_own(project):
    priors = PRIORS | {"hu_soil[sand]": "normal(1, 1)"}
    results, p = made_up(
        project, DATA, ["mass ~ 1", "hu ~ soil"], 20, priors, family="hurdle_gamma"
    )
    clay, sand = expit(p["hu_Intercept"]), expit(p["hu_Intercept"] + p["hu_soil[sand]"])
    ratio = estimate(results, "soil", "ratio", "sand", "clay")
    assert_allclose(ratio.draws, (1 - sand) / (1 - clay))
    odds = estimate(results, "hu_soil", "odds_ratio", "sand", "clay")
    assert_allclose(odds.draws, np.exp(p["hu_soil[sand]"]))


def test_a_column_that_moves_only_sigma_has_no_direction_on_the_mean(project):
    results, p = made_up(project, DATA, ["y ~ x", "sigma ~ soil"])
    row = results.table("effects").query("effect == 'soil'").iloc[0]
    assert row["upper"] == row["lower"] == 0 and np.isnan(row["p_positive"])
    ratio = estimate(results, "sigma_soil", "ratio", "sand", "clay")
    assert_allclose(ratio.draws, np.exp(p["sigma_soil[sand]"]))


def test_ordinal_effects_are_on_each_levels_probability(project):
    results, p = made_up(project, DATA, "rating ~ soil", 20, {}, family="cumulative")
    top = [1 - expit(p["Intercept[2]"] - shift) for shift in (0, p["soil[sand]"])]
    found = estimate(results, "soil", "difference", "sand", "clay", outcome="3")
    assert_allclose(found.draws, top[1] - top[0], atol=1e-12)
    assert list(results.table("means")["outcome"].unique()) == ["1", "2", "3"]


def test_every_pair_up_to_twelve_levels_and_then_each_against_the_base(project):
    data = DATA.assign(
        few=[f"a{n % 12}" for n in range(60)], many=[f"b{n % 13}" for n in range(60)]
    )
    table = made_up(project, data, "y ~ few + many", 20)[0].table("effects")
    assert table.groupby("effect").size().to_dict() == {"few": 66, "many": 12}
    assert set(table.query("effect == 'many'")["against"]) == {"b0"}


def test_a_step_has_contrasts_and_no_slope(project):
    results, p = made_up(project, DATA, "y ~ I(x > 2) + plot")
    assert "acts by steps" in estimate(results, "x", "slope").note
    low, *_, high = results.study.main.effects["x"].of.labels
    (jump,) = (values for name, values in p.items() if name.startswith("I(x"))
    assert_allclose(estimate(results, "x", "difference", high, low).draws, jump)
    assert_allclose(estimate(results, "plot", "difference", "1", "0").draws, p["plot"])


def test_a_root_has_no_average_slope_where_rows_lie_at_zero(project):
    results, p = made_up(project, DATA, "y ~ sqrt(mass) + sqrt(x)", priors={})
    assert "infinite" in estimate(results, "mass", "slope").note
    slope = np.mean(0.5 / np.sqrt(X)) * p["sqrt(x)"]
    assert_allclose(estimate(results, "x", "slope").draws, slope, 1e-5)


def test_a_level_that_a_variant_has_no_rows_of_is_marked(project):
    variant = {"tame": {"filter": 'care != "wild"'}}
    hypotheses = {"wilder": "difference[care, wild, mown] > 0"}
    results, _ = made_up(project, DATA, "y ~ care + x", sensitivity=variant, hypotheses=hypotheses)
    for name, level in (("means", "level"), ("effects", "level"), ("predictions", "care")):
        table = results.table(name, "m.tame")
        assert (table["median"].isna() == (table[level] == "wild")).all()
    assert (
        "no fitted row has care wild"
        in estimate(results, "care", "mean", "wild", fit="m.tame").note
    )
    assert list(results.table("hypotheses")["fit"]) == ["m"]
    p = results.study.fits["m.tame"].model.parameters(results.fit("m.tame").draws)
    level = results.study.main.effects["x"].of.labels[0]
    mean = p["Intercept"] + p["care[mown]"] / 2 + float(level) * p["x"]
    assert_allclose(estimate(results, "x", "mean", level, fit="m.tame").draws, mean)


def test_an_empty_cell_leaves_no_average_over_it(project):
    variant = {"gap": {"filter": 'care != "wild" or soil != "sand"'}}
    table = made_up(project, DATA, "y ~ care * soil", sensitivity=variant)[0].table(
        "means", "m.gap"
    )
    marked = table[table["median"].isna()]
    assert set(zip(marked["level"], marked["by"], strict=True)) == {
        ("wild", ""),
        ("wild", "soil: sand"),
        ("sand", ""),
        ("sand", "care: wild"),
    }


def test_a_setting_for_which_the_formula_has_no_value_is_marked(project):
    results, p = made_up(project, DATA.assign(t=DATA["x"] + DATA["t"] / 9), "y ~ log(t - x) + soil")
    assert not estimate(
        results, "x", "mean", results.study.main.effects["x"].of.labels[-1]
    ).is_estimable
    assert_allclose(estimate(results, "soil", "difference", "sand", "clay").draws, p["soil[sand]"])


@pytest.mark.parametrize("few_pilot_rows", [False, True])
def test_a_sample_of_rows_is_as_close_as_it_says(project, monkeypatch, few_pilot_rows):
    if few_pilot_rows:
        monkeypatch.setattr("stanmake.analysis.averages.PILOT_BUDGET", 100_000)
    rng, rows = np.random.default_rng(32), 20_000
    x, z, sand = rng.normal(size=(rows, 1)), rng.normal(size=(rows, 1)), rng.random((rows, 1)) < 0.3
    data = {"x": x[:, 0], "z": z[:, 0], "sand": sand[:, 0], "y": np.arange(rows) % 2}
    # As narrow as so many rows make a posterior, so that a plain sample would be far off.
    priors = {"Intercept": "normal(-1, 0.02)", "slopes": "normal(1, 0.02)"}
    results, p = made_up(project, data, "y ~ x + z + sand", 200, priors, family="bernoulli")
    eta, step = p["Intercept"] + x * p["x"] + z * p["z"], p["sand[True]"]
    chance = expit(eta + sand * step)
    for found, exact in (
        (estimate(results, "sand", "mean", "True"), expit(eta + step)),
        (estimate(results, "sand", "difference", "True", "False"), expit(eta + step) - expit(eta)),
        (estimate(results, "x", "slope"), chance * (1 - chance) * p["x"]),
    ):
        exact = exact.mean(axis=0)
        miss = np.sqrt(np.mean((found.draws - exact) ** 2))
        assert "sample" in found.note and miss < 3 * found.error
        assert few_pilot_rows or miss < 0.15 * exact.std()


def test_hypotheses_name_effects_as_their_rows_do(project):
    hypotheses = {
        "reversed": "ratio[care, grazed, Wild] > 1",
        "gap": "slope[x, soil=sand] - slope[x, soil = clay]",
        "level": "mean[care, mown]",
    }
    results, p = made_up(
        project, DATA, "count ~ care + x * soil", family="poisson", hypotheses=hypotheses
    )
    tested = results.hypotheses("m")
    assert (tested["reversed"].holds == (p["care[wild]"] < 0)).all()
    clay, sand = (estimate(results, "x", "slope", by=f"soil: {s}").draws for s in ("clay", "sand"))
    assert_allclose(tested["gap"].values, sand - clay)
    assert_allclose(tested["level"].values, estimate(results, "care", "mean", "mown").draws)


def test_a_coefficient_of_a_column_named_slope_is_no_effect(project):
    data = DATA.rename(columns={"soil": "slope"})
    results, p = made_up(project, data, "y ~ slope", hypotheses={"h": "slope[sand]"})
    assert_allclose(results.hypotheses("m")["h"].values, p["slope[sand]"])


def test_what_one_subset_cannot_estimate_is_left_out_of_it_alone(project):
    data = DATA.query("care != 'wild' or soil == 'clay'")
    hypotheses = {"a": "care[wild] > 0", "b": "difference[care, wild, mown] > 0"}
    settings = {"for_each": {"soil": "all"}, "priors": {"care[wild]": "normal(0, 1)"}}
    project.data(data).study("y ~ care", hypotheses=hypotheses, **settings)
    assert list(project.build("s.clay").main.hypotheses) == ["a", "b"]
    assert not project.build("s.sand").main.hypotheses
    project.study("y ~ care", hypotheses={"a": "care[wlid] > 0"}, **settings)
    assert "Choose from: Intercept, care[mown], care[wild]" in project.mistake()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"effects": {"e": {"of": "caer"}}}, "no column 'caer'. Did you mean 'care'?"),
        ({"effects": {"e": {"of": "t"}}}, "does not use 't'"),
        ({"effects": {"e": {"of": "x", "by": "t"}}}, "does not use 't'"),
        ({"effects": {"e": {"of": "x", "at": {"t": 1}}}}, "no model uses 't'"),
        ({"effects": {"e": {"of": "x", "at": {"care": "mwon"}}}}, "Did you mean 'mown'?"),
        ({"effects": {"e": {"of": "care", "at": {"x": "high"}}}}, "'high' is not one"),
        ({"effects": {"e": {"of": "care", "at": {"x": -1}}}}, "cannot estimate this effect"),
        ({"effects": {"e": {"of": "care", "by": "care"}}}, "cannot both change and be fixed"),
        ({"effects": {"e": {"of": "x", "by": "site"}}}, "Add groups: typical"),
        ({"effects": {"e": {"of": "x", "parameter": "sigma"}}}, "'sigma' has no formula"),
        ({"hypotheses": {"h": "slope[z] > 0"}}, "there is no effect 'z'"),
        ({"hypotheses": {"h": "mean[care, mwon] > 0"}}, "Did you mean 'mean[care, mown]'?"),
    ],
)
def test_mistakes_are_refused_before_sampling(project, settings, message):
    found = project.data(DATA).study("y ~ care + log(x) + (1 | site/plot)", **settings).mistake()
    assert message in found and found.startswith("config.yaml")
