"""Names, levels and scaling, on the data and on new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from stanmake.analysis.predictions import quantity_draws
from stanmake.data.table import Table
from support import line_data

DATA = line_data().assign(
    t=np.arange(60) % 7 + 1,
    care=np.tile(["plot10", "plot2", "mown", "plot2", "mown"], 12),
    k=np.arange(60) // 20 + 9,
)
DATA = DATA.assign(
    **{"mass (g)": np.exp(DATA["y"] / 3), "sigma": DATA["z"] ** 2, "höhe.m": DATA["x"] ** 3}
)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("x * care", "Intercept x care[plot2] care[plot10] x:care[plot2] x:care[plot10]"),
        ("factor(k) + log(t) + I(t^2)", "Intercept k[10] k[11] log(t) I(t^2)"),
        ("0 + care", "care[mown] care[plot2] care[plot10]"),
        ("x - 1 + offset(log(t))", "x"),
        ("(x + z + t)^2 - x:z", "Intercept x z t x:t z:t"),
        (
            "poly(x, 2) + bs(z, df = 4)",
            "Intercept poly(x,2)[1] poly(x,2)[2] "
            + " ".join(f"bs(z,df=4)[{k}]" for k in range(1, 5)),
        ),
        ("`mass (g)` + höhe.m + sigma + X", "Intercept mass(g) höhe.m b_sigma X"),
        ("(1 + x | site)", "Intercept sd_site sd_site_x cor_site_Intercept_x"),
        ("(x || site) + (1 | care/k)", "Intercept sd_care sd_site sd_site_x sd_care:k"),
    ],
)
def test_parameter_names(project, right, names):
    model = project.data(DATA).model(f"y ~ {right}")
    found = [
        name.replace(" ", "") for name in model.parameters(model.placeholder_draws(), effects=False)
    ]
    assert [name for name in found if name != "sigma"] == names.split()


def test_a_caret_is_a_power_on_whole_numbers(project):
    design = project.data(DATA).model("y ~ I(t^2)").structure.mean.coefficients.design
    assert list(design.matrix(Table(pd.DataFrame({"t": [3, 4]})))[:, 1]) == [9, 16]


def test_levels_do_not_depend_on_row_order_and_follow_reference(project):
    for table in (DATA, DATA[::-1]):
        model = project.data(table).model("y ~ care + (1 | k)", reference={"Care": "PLOT2"})
        assert [c.name for c in model.structure.coefficients] == [
            "Intercept",
            "care[mown]",
            "care[plot10]",
        ]
        assert model.structure.groups[0].levels == ["9", "10", "11"]


@pytest.mark.parametrize("seed", range(5))
def test_any_rows_predicted_alone_match_the_full_table(project, seed):
    formula = (
        "y ~ scale(x) * care + poly(z, 3) + bs(t, df = 4) + I(höhe.m - mean(höhe.m)) + factor(k) +"
        " offset(log(t)) + (scale(z) | site)"
    )
    study = project.data(DATA).study(formula, center={"x": 2}).build()
    model, rng = study.main.model, np.random.default_rng(seed)
    draws, rows = model.prior_draws(5, rng), rng.choice(60, rng.integers(1, 4))
    alone = quantity_draws(model, draws, study.table.take(rows), {})["expected"]
    np.testing.assert_allclose(alone, model.structure.values(model.table_rows, draws).mu[rows])


def test_expected_is_for_a_typical_group_unless_the_grid_names_one(project):
    formula, rng = "y ~ x + z + care + (1 | site)", np.random.default_rng(0)
    for grid in ({"x": [2]}, {"x": [2], "site": ["S3"]}):
        plan = (
            project.data(DATA)
            .study(formula, center={"x": 0.5}, predict={"grid": grid})
            .build()
            .main
        )
        draws = plan.model.prior_draws(5, rng)
        p = plan.model.parameters(draws)
        exact = (
            p["Intercept"]
            + 1.5 * p["x"]
            + DATA["z"].mean() * p["z"]
            + p["r_site[s3]"] * ("site" in grid)
        )
        np.testing.assert_allclose(
            quantity_draws(plan.model, draws, plan.sweeps[0].table(), {})["expected"][0], exact
        )


def test_the_default_grid_sweeps_each_predictor(project):
    sweeps = (
        project.data(DATA).study("y ~ x + care + factor(k) + offset(log(t))").build().main.sweeps
    )
    assert [list(sweep.axes) for sweep in sweeps] == [["x"], ["care"], ["k"]]
    assert sweeps[0].axes["x"][[0, -1]].tolist() == [DATA["x"].min(), DATA["x"].max()]
    assert sweeps[0].held == {"care": "mown", "k": 9, "t": DATA["t"].mean()}


def test_a_log_response_is_scored_and_predicted_on_the_original_scale(project):
    plan = (
        project.data(DATA)
        .study("log(2 * `mass (g)`) ~ 1", priors={"sigma": "gamma(9, 10)"})
        .build()
        .main
    )
    draws = plan.model.prior_draws(5, np.random.default_rng(0))
    p = plan.model.parameters(draws)
    exact = stats.lognorm(p["sigma"], scale=np.exp(p["Intercept"]) / 2)
    np.testing.assert_allclose(
        plan.model.log_lik(draws, np.arange(60)), exact.logpdf(DATA[["mass (g)"]].to_numpy())
    )
    np.testing.assert_allclose(
        quantity_draws(plan.model, draws, plan.sweeps[0].table(), {})["expected"][0], exact.mean()
    )


def test_folds_keep_the_full_tables_priors_and_levels(project):
    model = project.data(DATA).model("y ~ scale(x) + care + (1 | site)")
    full, fold = model.stan_data(), model.stan_data((DATA["site"] != "s0").to_numpy())
    assert (fold["R"], fold["scalar_prior_arguments"]) == (
        full["R"],
        full["scalar_prior_arguments"],
    )
    assert fold["coefficient_prior_arguments"] == full["coefficient_prior_arguments"]
    assert fold["info"][0] == 0 < fold["info"][1]
