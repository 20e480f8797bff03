"""Whole studies: wrong models are caught and mended, and right ones are left alone."""

import arviz
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import special, stats

from stanmake.analysis.residuals.covariates import against
from support import ROOT, Project, line_data, normal_mean

TABLES = ROOT / "tests/analysis/misfits"
QUICK = {"chains": 2, "warmup": 300}
KINDS = ["curvature", "unequal_spread", "grouping", "autocorrelation"]
KINDS += ["outliers", "dispersion", "zeros", "distribution"]
MISFITS = {
    "curve": ({"formula": "curve ~ x"}, {}, ("curvature", "x")),
    "hump": ({"formula": "yes ~ x", "family": "bernoulli"}, {}, ("curvature", "x")),
    "outliers": ({"formula": "outliers ~ x"}, {}, ("outliers", "")),
    "series": ({"formula": "ar ~ x"}, {"time": "t"}, ("autocorrelation", "t")),
    "shifted": ({"formula": "shifted ~ x"}, {"against": "block"}, ("grouping", "block")),
    "omitted": ({"formula": "leaning ~ x"}, {"against": "gappy"}, ("curvature", "gappy")),
    "slopes": ({"formula": "fanned ~ x + (1 | block)"}, {}, ("grouping", "block")),
    "wedge": ({"formula": "wedge ~ x"}, {}, ("unequal_spread", "x")),
    "noisy": ({"formula": "noisy ~ x + side"}, {}, ("unequal_spread", "side")),
    "zeros": ({"formula": "count ~ x", "family": "poisson"}, {}, ("zeros", "")),
}


def table_of(name):
    return pd.read_csv(TABLES / f"{name}_simulated.csv")


def misfits(project, study="s"):
    found = project.table("findings", study=study).astype(object).fillna("")
    return found[found["kind"].isin(KINDS)]


def studies_of(models):
    shared = {"data": "d.csv", "sampler": QUICK, "compare": {"refit": False}}
    return {n: shared | {"models": {"m": m}, "checks": MISFITS[n][1]} for n, m in models.items()}


@pytest.fixture(scope="module")
def missed(tmp_path_factory):
    table = table_of("missed_misfit").assign(block=lambda d: d["t"] % 8)
    table["shifted"] = np.random.default_rng(40).normal(table["block"] * 3 % 8 / 2)
    rng, x, is_left = np.random.default_rng(42), table["x"], table["t"] % 2 == 0
    table = table.assign(
        gappy=table["t"].where(table["t"] % 10 > 0),
        side=np.where(is_left, "left", "right"),
        leaning=rng.normal(table["t"] / 30),
        fanned=rng.normal(x * (table["block"] - 3) / 2 + table["block"] % 3),
        wedge=rng.normal(0, 2.0**x),
        noisy=rng.normal(0, np.where(is_left, 4, 1)),
        count=rng.poisson(8, 100) * (rng.random(100) > 0.3),
    )
    project = Project(tmp_path_factory.mktemp("missed")).data(table)
    project.studies(**studies_of({name: case[0] for name, case in MISFITS.items()}))
    project.run("tables", *(f"results/{name}/figures/residuals.png" for name in MISFITS))
    return project


@pytest.mark.parametrize("name", MISFITS)
def test_each_misfit_is_named_once(missed, name):
    found = misfits(missed, name)
    assert found[["level", "kind", "subject"]].to_numpy().tolist() == [
        ["caution", *MISFITS[name][2]]
    ]
    assert (missed.table("residual_tests", study=name)["verdict"] == "fault").sum() == 1


def test_outliers_are_listed_by_row(missed):
    rows = missed.table("residuals", study="outliers").query("outlier")["row"]
    data = table_of("missed_misfit")
    assert set(rows - 1) == set((data["outliers"] - 0.5 * data["x"]).abs().nlargest(2).index)


def test_the_edits_pass_check_and_clear_their_cautions(missed, project):
    edited = {}
    for name, (model, *_) in MISFITS.items():
        edit = misfits(missed, name)["text"].item().partition("under m: ")[2]
        edited[name] = model | yaml.safe_load(edit)
        assert edited[name] != model
    project.data(pd.read_csv(missed / "d.csv")).studies(**studies_of(edited)).call("check")
    mended = ["curve", "hump", "shifted", "omitted"]
    project.run(*(f"results/{name}/tables/findings.csv" for name in mended))
    assert [len(misfits(project, name)) for name in mended] == [0, 0, 0, 0]


def test_a_baseline_is_no_caution_and_new_checks_sample_nothing(project):
    models = {"m": "y ~ x + (1 | site)", "flat": "y ~ 1"}
    project.data(line_data()).study(models, sampler=QUICK).run("tables")
    kinds, chains = project.table("findings").set_index("kind"), project.chains()
    assert not len(misfits(project)) and kinds["fit"]["rival_misfit"] == "flat"
    assert "curvature along x" in kinds["text"]["residuals"]
    project.study(models, sampler=QUICK, checks={"against": "z"}).run("tables")
    assert "z" in set(project.table("residual_tests")["subject"]) and project.chains() == chains


def test_a_program_has_its_residuals_checked(project):
    data = line_data().assign(y=lambda d: np.append(d["z"][1:], 9))
    settings = {"checks": {"against": "x"}, "compare": {"refit": False}}
    project.data(data).study({"m": normal_mean()}, **settings).run("tables")
    assert misfits(project)["kind"].tolist() == ["outliers"]
    assert "x" in set(project.table("residual_tests")["subject"])


def exact_loo(table, draws):
    """Of a Poisson model with an effect for each row: a sum over a fine grid of each log mean."""
    y, x = table["y"].to_numpy(), table["x"].to_numpy()
    intercept, slope, sd = (draws[name].ravel()[::4, None] for name in ("Intercept", "x", "sd_id"))
    total = 0
    for count, at in zip(y, x, strict=True):
        grid = np.log(count + 0.5) + np.linspace(-8, 8, 161) / np.sqrt(count + 0.5)
        joint = stats.norm.pdf(grid, intercept + slope * at, sd) * stats.poisson.pmf(
            count, np.exp(grid)
        )
        total -= np.log(np.mean(1 / (joint.sum(axis=1) * (grid[1] - grid[0]))))
    return total


@pytest.mark.parametrize("name", ["row_effects", "folds_with_row_effects"])
def test_a_true_model_with_row_effects_passes_with_no_refit(project, name):
    settings = {"family": "poisson", "sampler": QUICK, "compare": {"kfold": 4}}
    project.data(table_of(name)).study("y ~ x + (1 | id)", **settings)
    project.run("tables", "results/s/fits/m.nc")
    assert not len(misfits(project)) and not project.table("predictive_checks")["off"].any()
    posterior = arviz.from_netcdf(project / "results/s/fits/m.nc").posterior
    exact = exact_loo(
        table_of(name), {key: posterior[key].to_numpy() for key in posterior.data_vars}
    )
    scores = project.table("comparison", "method")
    assert scores["elpd"]["loo"] == pytest.approx(exact, abs=0.5)
    # Folds train on fewer rows, and their total has a noise of about the root of p_eff.
    assert scores["elpd"]["kfold"] == pytest.approx(exact, abs=5)
    assert scores["refits"]["loo"] == scores["unreliable"].sum() == 0


def test_a_frequency_table_equals_its_rows_written_out(project):
    table = table_of("nests")
    project.data(table).data(table.loc[table.index.repeat(table["nests"])], "long.csv")
    shared = {"family": "poisson", "sampler": QUICK, "compare": {"kfold": 3}}
    project.studies(
        **{
            name: shared | {"data": file, "models": {"m": f"{left} ~ where", "flat": f"{left} ~ 1"}}
            for name, file, left in (
                ("s", "d.csv", "eggs | weights(nests)"),
                ("long", "long.csv", "eggs"),
            )
        }
    ).run("tables")
    short, long = (project.table("comparison", "method", "model", study=s) for s in ("s", "long"))
    columns = ["elpd", "se", "elpd_diff", "se_diff", "p_eff", "weight", "refits", "unreliable"]
    pd.testing.assert_frame_equal(short.loc["loo", columns], long.loc["loo", columns], atol=0.3)
    np.testing.assert_allclose(short["elpd"]["kfold"], long["elpd"]["kfold"], atol=5)
    short, long = (project.table("residual_tests", study=s) for s in ("s", "long"))
    # Which harmless verdict a test on the edge gets is down to the two runs' draws.
    assert (short["verdict"] == "fault").tolist() == (long["verdict"] == "fault").tolist()
    np.testing.assert_allclose(
        special.ndtri(short["p_value"] / 2), special.ndtri(long["p_value"] / 2), atol=0.3
    )
    assert not len(misfits(project))


@pytest.mark.parametrize(
    ("checks", "words"),
    [
        ({"against": ["depht"]}, "no column 'depht'"),
        ({"against": ["y"]}, "'y' is the response"),
        ({"time": "site"}, "must hold numbers or dates, and has 's0'"),
        ({"space": ["x", "site"]}, "must hold numbers,"),
        ({"space": ["x", "x"]}, "two different columns"),
    ],
)
def test_unusable_columns_are_refused(project, checks, words):
    assert words in project.data(line_data()).study("y ~ x", checks=checks).mistake()


def test_residuals_meet_every_models_columns_but_no_response(project):
    days = pd.date_range("2020-12-01", periods=60).strftime("%d/%m/%Y")
    data = line_data().assign(day=days, later=lambda d: d["y"] + d["z"], gappy=[np.nan, *range(59)])
    models = {"m": "y ~ x", "more": "y ~ z + (1 | site)", "next": "later ~ y", "last": "x ~ later"}
    study = project.data(data).study(models, checks={"time": "day", "against": "gappy"}).build()
    found = against(study, study.main)
    assert {covariate.name for covariate in found.covariates} == {"x", "z", "site", "gappy"}
    assert len(study.table) == 60 and (np.diff(found.time.values) > 0).all()
