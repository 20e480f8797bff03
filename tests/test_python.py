"""stanmake.run, fit and load, as scripts and notebooks call them."""

import gc
import logging
import os
import pickle
import shutil
import signal
import sys

import arviz
import numpy as np
import pandas as pd
import pytest
from scipy import special

import stanmake
from support import ROOT, Project, line_data

QUICK = {"chains": 2, "warmup": 300, "draws": 600}
PARAMETERS = "results/s/tables/parameters.csv"
SITES = ["NA", "1.10", "1.1", "=1+1", "007", "<b>"]


def frame():
    data = line_data()
    return data.assign(
        site=data["site"].map(dict(zip(sorted(set(data["site"])), SITES, strict=True))),
        dose=pd.Categorical(["low", "high"] * 30, ["low", "high"]),
        seen=data["y"] > 1,
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return stanmake.fit(
        "seen ~ scale(x) + dose + (1 | site)",
        frame(),
        folder=tmp_path_factory.mktemp("fit") / "first try",
        family="bernoulli",
        sampler=QUICK,
        title="<i>Seen</i>",
        compare={"refit": False},
    )


@pytest.fixture
def copied(fitted, tmp_path, monkeypatch):
    """On its own, with no way to unpickle."""
    folder = shutil.copytree(fitted.folder, tmp_path / "sent")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    return stanmake.load(folder)


def test_fit_writes_an_ordinary_study(fitted):
    assert list(fitted.fits) == ["m"] and fitted.name == "first_try"
    assert "Nothing to do" in Project(fitted.folder.parents[1]).run()
    assert "dose[high]" in set(fitted.table("parameters")["parameter"])


def test_tables_come_back_with_their_text_as_it_was(copied):
    assert list(copied.data["site"]) == list(frame()["site"])
    assert list(copied.data["x"]) == list(frame()["x"])
    with pytest.raises(stanmake.UserError, match="Did you mean 'parameters'"):
        copied.table("parameter")


def test_a_copy_predicts_what_its_draws_imply(copied):
    fit, x = copied.fits["m"], frame()["x"]
    draws = fit.idata["posterior"]
    rows = pd.DataFrame({"x": [0.5, 2], "dose": ["low", "high"]}, index=["p", "q"])
    eta = draws["Intercept"] + draws["scale(x)"] * (2 - x.mean()) / x.std() + draws["dose[high]"]
    typical = fit.predict(rows)
    assert typical.dims == ("chain", "draw", "row")
    np.testing.assert_allclose(typical.sel(row="q"), special.expit(eta))
    own = fit.predict(rows.assign(site="1.10")).sel(row="q")
    np.testing.assert_allclose(own, special.expit(eta + draws["r_site"].sel(site="1.10")))
    new = special.logit(fit.predict(rows.assign(site="unseen"), groups="new").sel(row="q"))
    standard = ((new - eta) / draws["sd_site"]).to_numpy()
    assert abs(standard.mean()) < 4 / np.sqrt(1200) and abs(standard.std() - 1) < 4 / np.sqrt(2400)
    assert arviz.summary(fit.idata, var_names=["Intercept"])["r_hat"].astype(float).max() < 1.02


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ({"x": 1}, {}, "no column 'dose'"),
        ({"x": 1, "dose": "hihg"}, {}, "Did you mean 'high'"),
        ({"x": 1, "dose": "low", "site": "unseen"}, {}, "no level 'unseen'"),
        ({"x": np.nan, "dose": "low"}, {}, "row 1"),
        ({"x": 1, "dose": "low"}, {"groups": "nwe"}, "Did you mean 'new'"),
    ],
)
def test_rows_that_cannot_be_predicted_are_refused(fitted, rows, options, message):
    with pytest.raises(stanmake.UserError, match=message):
        fitted.fits["m"].predict(rows, **options)


def test_a_notebook_shows_the_findings_and_the_main_figure(copied):
    page = copied._repr_html_()
    assert "The sampler worked" in page and "data:image/png;base64,iVBOR" in page
    assert "&lt;i&gt;Seen" in page and "<i>" not in page
    assert "The sampler worked" in repr(copied)


def test_fit_never_replaces_a_study_that_was_edited(fitted, tmp_path):
    folder = shutil.copytree(fitted.folder.parents[1], tmp_path / "edited")
    text = (folder / "config.yaml").read_text() + "    interval: 0.9\n"
    (folder / "config.yaml").write_text(text)
    with pytest.raises(stanmake.UserError, match="edited since"):
        stanmake.fit("y ~ x", frame(), folder=folder)
    assert (folder / "config.yaml").read_text() == text


def process_state():
    return (
        os.getcwd(),  # noqa: PTH109
        dict(os.environ),
        list(sys.path),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        sys.getswitchinterval(),
        gc.get_threshold(),
        gc.get_freeze_count(),
        list(logging.getLogger().handlers),
    )


def test_one_process_serves_several_projects_and_is_left_as_it_was(tmp_path):
    before, slopes = process_state(), []
    for name, factor in (("a", 1), ("b", -1)):
        project = Project(tmp_path / name).data(line_data().eval(f"y = y * {factor}"))
        study = stanmake.run(project.study("y ~ x", sampler=QUICK) / "config.yaml", PARAMETERS)["s"]
        slopes.append(study.table("parameters").set_index("parameter")["mean"]["x"])
    assert slopes[0] > 1.5 and slopes[1] < -1.5
    assert process_state() == before


def test_a_mapping_runs_in_the_working_folder(project, monkeypatch):
    monkeypatch.chdir(project.data(line_data()).folder)
    study = {"data": project / "d.csv", "models": {"m": "y ~ x"}, "sampler": QUICK}
    first = stanmake.run({"studies": {"s": study}}, targets=[PARAMETERS], cores=1)["s"]
    assert first.folder == project / "results/s" and first.tables == ["parameters"]
    stanmake.run({"studies": {"s": study | {"data": "d.csv", "interval": 0.5}}}, PARAMETERS)
    with pytest.raises(stanmake.UserError, match="a later run has changed"):
        first.table("parameters")
    assert "0 fits" in project.study("y ~ z").call("clean")


@pytest.mark.parametrize("settings", [{"models": "y ~ xx"}, {"models": "y ~ x", "famly": "gamma"}])
def test_a_mistake_raises_the_command_lines_message(project, settings):
    project.data(line_data()).study(**settings)
    with pytest.raises(stanmake.UserError) as caught:
        stanmake.run(project / "config.yaml")
    assert "line" in str(caught.value) and str(caught.value) in project.run(succeeds=False)


def test_format_1_still_gives_its_tables_and_draws():
    folder = ROOT / "tests/released/results/sharks"
    study = stanmake.load(folder)
    assert study.tables == sorted(path.stem for path in folder.glob("tables/*.csv"))
    for name in study.tables:
        stored = pd.read_csv(folder / f"tables/{name}.csv")
        pd.testing.assert_frame_equal(study.table(name), stored, check_dtype=False)
    assert len(study.data) == 64
    draws, table = study.fits["m"].idata["posterior"], study.table("parameters")
    assert float(draws["speed"].mean()) == pytest.approx(
        table.set_index("parameter")["mean"]["speed"]
    )
    with pytest.raises(stanmake.UserError, match="format 1"):
        study.fits["m"].predict({"speed": 40})


def test_a_project_of_format_1_runs_again_and_keeps_its_old_fits(tmp_path):
    project = Project(shutil.copytree(ROOT / "tests/released", tmp_path / "old"))
    old = stanmake.load(project / "results/sharks").table("parameters")
    project.run("results/sharks/tables/parameters.csv")
    new = stanmake.load(project / "results/sharks")
    assert new.tables == ["parameters"] and not list(new.folder.glob("*/*.nc"))
    table = new.table("parameters")
    error = np.hypot(old["mcse_mean"], table["mcse_mean"])
    assert (abs(table["mean"] - old["mean"]) < 4.5 * error).all()
    kept = stanmake.load(project / "results/.replaced/sharks/1")
    assert kept.table("parameters").equals(old) and kept.fits["m"].idata["posterior"].sizes["draw"]
