"""A fit of several responses, from its tables to its saved file. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from drawn import drawn
from made_up import checked, made_up
from stanmake import UserError
from stanmake.analysis.netcdf import write_netcdf
from stanmake.report import methods_models
from stanmake.report.effect_findings import effects
from stanmake.report.residual_findings import residuals
from stanmake.report.response_findings import correlations
from stanmake.saved.fit import SavedFit

RNG, ROWS = np.random.default_rng(41), 120
X = RNG.normal(size=ROWS)
DATA = pd.DataFrame(
    {
        "x": X,
        "id": [f"f{k % 8}" for k in range(ROWS)],
        "bold": X + RNG.normal(size=ROWS),
        "active": np.where(np.arange(ROWS) < 20, np.nan, RNG.normal(size=ROWS) - X),
        "rank": np.arange(ROWS) % 3 + 1,
    }
).round(3)
# Close about the truth, so that the residuals are those of a right model.
PRIORS = {
    "bold_Intercept": "normal(0, 0.02)",
    "active_Intercept": "normal(0, 0.02)",
    "bold_x": "normal(1, 0.02)",
    "active_x": "normal(-1, 0.02)",
    "sigma_bold": "gamma(2500, 2500)",
    "sigma_active": "gamma(2500, 2500)",
}


def fish(project, data=DATA, model="mvbind(bold, active) ~ x", priors=PRIORS, **settings):
    return made_up(project, data, {"m": model}, 200, priors, **settings)


def test_each_response_has_its_own_rows_in_the_tables(project):
    results, p = fish(project, predict={"grid": {"x": [2]}})
    slopes = results.table("effects").set_index("outcome")["median"]
    predicted = results.table("predictions").set_index("outcome")["median"]
    for name in ("bold", "active"):
        assert slopes[name] == pytest.approx(np.median(p[f"{name}_x"]))
        assert predicted[name] == pytest.approx(
            np.median(p[f"{name}_Intercept"] + 2 * p[f"{name}_x"])
        )
    told = {finding.outcome: finding.text for finding in effects(results) if finding.subject == "x"}
    assert "mean of bold" in told["bold"] and "it rises with x" in told["bold"]
    assert "mean of active" in told["active"] and "it falls with x" in told["active"]


def test_a_response_with_levels_is_named_with_each(project):
    family = {"bold": "gaussian", "rank": "cumulative"}
    model = {"formula": ["bold ~ x", "rank ~ x"], "family": family}
    results, _ = fish(project, model=model, priors={})
    assert list(results.table("effects")["outcome"]) == ["bold", "rank: 1", "rank: 2", "rank: 3"]


def test_an_outlier_is_named_by_its_response_and_its_row_of_the_whole_table(project):
    data = DATA.copy()
    data.loc[49, "active"] = 12
    results = checked(fish(project, data)[0])
    (caution,) = (finding for finding in residuals(results) if finding.level == "caution")
    assert (caution.kind, caution.outcome) == ("outliers", "active")
    assert caution.text.startswith("Row 50 of data.csv is an outlier for m's model of active")
    table = results.table("residuals")
    assert table.groupby("outcome")["row"].min().to_dict() == {"active": 21, "bold": 1}
    assert table.query("outlier")[["outcome", "row"]].to_numpy().tolist() == [["active", 50]]
    assert list(results.table("r_squared")["outcome"]) == ["bold", "active"]
    for name in ("residuals", "posterior_predictive", "prior_predictive", "prior_curves-2"):
        axes = drawn(project, results, name, ["csv"]).sheet.axes
        texts = (ax.get_title("left") + ax.get_xlabel() + ax.get_ylabel() for ax in axes)
        assert any("active" in text for text in texts), name


def test_correlations_across_responses_are_told(project):
    model = {"formula": "mvbind(bold, active) ~ x + (1 | p | id)", "rescor": True}
    results, p = fish(project, model=model)
    told = {finding.subject: finding.text for finding in correlations(results)}
    assert set(told) == {"rescor_bold_active", "cor_id_bold_Intercept_active_Intercept"}
    median = f"{np.median(p['rescor_bold_active']):z.2f}".replace("-", "−")
    assert f"residual correlation of bold and active is {median} (" in told["rescor_bold_active"]
    methods = " ".join(methods_models.models(results.study))
    assert "residuals and group effects correlated" in methods


def test_a_figure_has_a_panel_for_each_response_unless_it_names_one(project):
    figures = {"both": {"x": "x"}, "one": {"x": "x", "y": "active"}}
    results, _ = fish(project, figures=figures)
    table = drawn(project, results, "both", ["csv"]).table.query("mark == 'data'")
    assert table.groupby("outcome").size().to_dict() == {"active": 100, "bold": 120}
    table = drawn(project, results, "one", ["csv"]).table.query("mark == 'data'")
    assert_allclose(table["value"], DATA["active"].to_numpy()[table["data_row"].astype(int) - 1])


@pytest.mark.parametrize("key", ["effects", "figures"])
def test_a_misspelt_response_is_refused(project, key):
    entry = {"of" if key == "effects" else "x": "x", "response": "bolt"}
    project.data(DATA).study("mvbind(bold, active) ~ x", **{key: {"own": entry}})
    assert "response 'bolt'. Did you mean 'bold'" in project.mistake()


def test_a_saved_fit_predicts_every_response_or_one(project):
    results, p = fish(project)
    write_netcdf(project / "m.nc", results.study.main, results.fit("m"))
    saved, rows = SavedFit("m", lambda: project / "m.nc"), {"x": [0.0, 2.0]}
    both = saved.predict(rows)
    assert both.dims == ("chain", "draw", "row", "outcome")
    wanted = p["active_Intercept"] + 2 * p["active_x"]
    assert_allclose(both.sel(outcome="active", row=1).to_numpy().ravel(), wanted)
    assert_allclose(saved.predict(rows, response="active").sel(row=1).to_numpy().ravel(), wanted)
    assert_allclose(saved.idata["observed_data"]["active"], DATA["active"])
    with pytest.raises(UserError, match="no response 'x'"):
        saved.predict(rows, response="x")
