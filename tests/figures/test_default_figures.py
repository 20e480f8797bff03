"""Default figures show the model that was fitted, and their tables hold what they draw."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from drawn import birds, drawn, names, results_of


def test_an_interaction_is_a_curve_for_each_level_over_its_own_data(project):
    results, draws = results_of(project, "mass ~ wing * species")
    figure, data = drawn(project, results, "predictions"), birds()
    assert next(iter(results.study.figures)) == "predictions"
    (ax,) = figure.sheet.axes
    lines = {to_hex(line.get_color()): line for line in ax.lines if line.get_linewidth() > 1}
    (points,) = (found for found in ax.collections if len(found.get_offsets()) == len(data))
    colours = pd.Series([to_hex(colour) for colour in points.get_edgecolors()])
    for species, is_wren in (("tit", 0), ("wren", 1)):
        curve = figure.table.query("mark == 'estimate' and colour == @species")
        slope = draws["wing"] + is_wren * draws["wing:species[wren]"]
        line = draws["Intercept"] + is_wren * draws["species[wren]"] + np.outer(curve["x"], slope)
        expected = np.quantile(line, [0.5, 0.025, 0.975], axis=1).T
        np.testing.assert_allclose(curve[["value", "lower", "upper"]], expected)
        own = data["species"] == species
        (colour,) = colours[own].unique()
        np.testing.assert_allclose(lines[colour].get_xydata(), curve[["x", "value"]])
        assert curve["x"].agg(["min", "max"]).tolist() == pytest.approx(
            data["wing"][own].agg(["min", "max"]).tolist(), abs=0.05
        )
    np.testing.assert_allclose(points.get_offsets(), data[["wing", "mass"]])


def test_a_curve_is_averaged_over_the_categories_that_it_does_not_show(project):
    results, draws = results_of(
        project, "mass ~ wing + species + habitat", figures={"f": {"x": "wing", "colour": "none"}}
    )
    figure = drawn(project, results, "f")
    curve = figure.table.query("mark == 'estimate'")
    shift = draws["species[wren]"] / 2 + (draws["habitat[park]"] + draws["habitat[wood]"]) / 3
    line = draws["Intercept"] + shift + np.outer(curve["x"], draws["wing"])
    np.testing.assert_allclose(curve["value"], np.median(line, axis=1))
    assert (figure.table["mark"] == "data").sum() == 90
    assert "averaged over the rows' species, habitat" in figure.caption


def test_one_level_is_drawn_over_its_own_rows_alone(project):
    figures = {"f": {"x": "wing", "at": {"species": "wren"}}}
    figure = drawn(project, results_of(project, "mass ~ wing + species", figures=figures)[0], "f")
    rows = figure.table.query("mark == 'data'")["data_row"] - 1
    assert set(birds()["species"][rows]) == {"wren"} and "45 of 90 rows" in figure.caption


def test_cells_are_the_means_of_the_table_and_an_empty_one_is_marked(project):
    variant = {"some": {"filter": "species == 'tit' or habitat != 'moor'"}}
    figures = {"f": {"effect": "habitat", "model": "m.some"}}
    formula = "mass ~ habitat * species + wing + (1 | site)"
    results, _ = results_of(project, formula, sensitivity=variant, figures=figures)
    figure = drawn(project, results, "f")
    cells = figure.table.query("mark == 'estimate'")
    means = results.table("means", "m.some").query("effect == 'habitat' and by != ''")
    means = means.set_index(["level", "by"]).loc[
        zip(cells["x"], "species: " + cells["colour"], strict=True)
    ]
    np.testing.assert_allclose(cells[["value", "lower"]], means[["median", "lower"]])
    assert cells["value"].isna().sum() == 1
    assert [text.get_text() for text in figure.sheet.axes[0].texts] == ["no data"]


def test_the_prediction_band_is_that_of_a_new_observation_in_a_new_group(project):
    priors = {"Intercept": "normal(0, 0.01)", "slopes": "normal(0, 0.01)"}
    priors |= {"sigma": "normal(3, 0.01)", "sd": "normal(4, 0.01)"}
    results, _ = results_of(project, "mass ~ wing + (1 | site)", priors=priors, count=4000)
    curve = drawn(project, results, "predictions").table.query("mark == 'estimate'")
    # The Monte Carlo error of such a quantile is 0.21.
    np.testing.assert_allclose(curve["new_upper"], 1.96 * np.hypot(3, 4), atol=0.65)
    assert np.abs(np.diff(curve["new_upper"], 2)).max() < 0.2


@pytest.mark.parametrize(
    ("formula", "family", "scales"),
    [
        ("mites ~ wing", "negbinomial", ("linear", "asinh")),
        ("log(wing) ~ log(error)", "gaussian", ("log", "log")),
        ("mass ~ mites", "gaussian", ("asinh", "linear")),
        ("stage ~ wing", "poisson", ("linear", "linear")),
    ],
)
def test_logged_and_skewed_values_get_logarithmic_axes(project, formula, family, scales):
    figure = drawn(project, results_of(project, formula, family=family)[0], "predictions")
    (ax,) = figure.sheet.axes
    assert (ax.get_xscale(), ax.get_yscale()) == scales
    assert ("logarithmic" in figure.caption) == (scales != ("linear", "linear"))
    assert all(3 <= len(names(axis)) <= 8 for axis in (ax.xaxis, ax.yaxis))


def test_ordinal_levels_share_a_panel(project):
    results, _ = results_of(project, "stage ~ wing", family="cumulative")
    figure = drawn(project, results, "predictions")
    assert len(figure.sheet.axes) == 1 and list(figure.sheet.keys[0].entries) == ["1", "2", "3"]
    shares = figure.table.query("mark == 'share'")
    np.testing.assert_allclose(shares.groupby("x")["value"].sum(), 1)
    counts = (shares["value"] * shares["weight"]).groupby(shares["colour"]).sum()
    np.testing.assert_allclose(counts, birds()["stage"].value_counts().sort_index())


def test_half_eyes_are_the_contrasts_of_the_table(project):
    results, draws = results_of(project, "mites ~ habitat", family="poisson")
    figure = drawn(project, results, "contrasts")
    rows = figure.table.query("mark == 'estimate'").set_index("row")
    ratio = np.exp(draws["habitat[wood]"] - draws["habitat[park]"])
    assert rows.loc["wood / park", "value"] == pytest.approx(np.median(ratio))
    (ax,) = figure.sheet.axes
    assert names(ax.yaxis) == list(rows.index) and ax.get_xscale() == "log"
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), rows["value"])


def test_the_forest_plot_has_one_axis_and_the_users_names(project):
    labels, levels = {"wing": "Wing (mm)", "species": "Species"}, {"species": {"wren": "Wren"}}
    priors = {"Intercept": "normal(0, 1)", "slopes": "normal(0, 1)", "sigma": "exponential(1)"}
    results, draws = results_of(
        project,
        "mass ~ wing * species",
        labels=labels,
        priors=priors,
        figures={"all": {"levels": levels}},
    )
    figure = drawn(project, results, "coefficients")
    (ax,) = figure.sheet.axes
    assert names(ax.yaxis)[:3] == ["Wing (mm)", "Species: Wren", "Wing (mm) × Species: Wren"]
    medians = [np.median(draws[name]) for name in figure.table["parameter"]]
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), medians)


def test_a_meta_analysis_is_drawn_by_study(project):
    data = birds().head(5)
    results, draws = results_of(
        project, "mass | se(error) ~ 1 + (1 | site)", data, priors={"Intercept": "normal(0, 1)"}
    )
    assert next(iter(results.study.figures)) == "studies"
    table = drawn(project, results, "studies").table.set_index(["mark", "row"])
    np.testing.assert_allclose(
        table["upper"]["data"], data["mass"] + 1.959964 * data["error"], atol=1e-6
    )
    fitted = np.median(draws["Intercept"] + draws["r_site[s3]"])
    assert table["value"]["estimate", "s3"] == pytest.approx(fitted)
    assert table["value"]["overall", "Overall"] == pytest.approx(np.median(draws["Intercept"]))


def test_a_quantity_that_compares_points_keeps_its_own_grid(project):
    predict = {
        "grid": {"habitat": ["park", "moor", "wood"]},
        "quantities": {"gain": "expected - expected[1]"},
    }
    figures = {"all": {"levels": {"habitat": ["wood"]}}}
    results, draws = results_of(project, "mass ~ habitat", predict=predict, figures=figures)
    gains = drawn(project, results, "predictions").table.set_index("x")["value"]
    assert list(gains.index) == ["wood", "park", "moor"] and gains["park"] == 0
    assert gains["moor"] == pytest.approx(-draws["habitat[park]"].mean())


def test_other_figures_have_their_marks_in_a_table(project):
    figure = drawn(
        project, results_of(project, "mites ~ wing", family="poisson")[0], "histogram-mites"
    )
    assert figure.table["y"].sum() == 90 and figure.sheet.axes[0].get_xscale() == "asinh"


def test_prior_curves_follow_the_main_figures_axis(project):
    results, _ = results_of(project, "mass ~ species + habitat * wing")
    figure = drawn(project, results, "prior_curves")
    assert figure.table["number"].nunique() == 100
    assert figure.sheet.axes[0].get_xlabel() == "wing"
