"""Users' own Stan programs."""

import json
import shutil

import arviz
import numpy as np
import pytest

from stanmake.analysis.comparison import refusals
from support import ROOT, line_data, normal_mean, program

SOURCE = (ROOT / "tests/programs/mean.stan").read_text()


def test_an_old_program_with_includes_and_arrays_runs_unchanged(project):
    data = line_data()
    data.loc[0, "y"] += 40
    for name in ("old.stan", "old_priors.stan"):
        (project / "my models").mkdir(exist_ok=True)
        shutil.copy(ROOT / "tests/programs" / name, project / "my models")
    inputs = {"J": "n_levels(site)", "site": "index(site)", "X": ["x", "z"]}
    old = {"stan": "my models/old.stan", "inputs": inputs, "names": {"log_lik": "pointwise"}}
    hypotheses = {"ordered": "grid[1, 3] < grid[2,1]", "spread": "max(effect) - min(effect)"}
    project.data(data).study({"old": old, "line": "y ~ x"}, hypotheses=hypotheses).run()

    design = np.column_stack([np.eye(6)[np.arange(60) % 6], data["x"], data["z"]])
    exact = np.linalg.solve(design.T @ design + np.eye(8) / 4, design.T @ data["y"])
    found = project.table("parameters", "fit", "parameter").loc["old"]
    names = [f"effect[s{k}]" for k in range(6)] + ["beta[1]", "beta[2]"]
    assert (abs(found["mean"][names] - exact) < 4 * found["mcse_mean"][names]).all()
    assert found["mean"][["grid[1,3]", "grid[2,1]"]].round().tolist() == [13, 21]
    assert (
        np.isnan(found["r_hat"]["constant"]) and project.table("diagnostics")["verdict"][0] == "ok"
    )
    saved = arviz.from_netcdf(project / "results/s/fits/old.nc")
    assert saved.posterior["grid"].mean(["chain", "draw"]).round().values.tolist() == [
        [11, 12, 13],
        [21, 22, 23],
    ]

    certain = project.table("hypotheses", "hypothesis").loc["ordered"]
    assert 0.999 < certain["probability"] < 1 and certain["mcse"] > 0
    assert certain["mean"] == pytest.approx(-8, abs=0.02)
    # The outlier needs a refit that this program cannot have.
    assert project.table("comparison", "model")["unreliable"]["old"] >= 1
    assert "No model is declared the winner" in project.findings()
    assert "no <code>y_rep</code>, which would add predictive checks" in project.report()
    assert (project / "my models/old.stan").read_text() == (
        ROOT / "tests/programs/old.stan"
    ).read_text()

    (project / "my models/old_priors.stan").write_text(
        "effect ~ normal(0, 1);\nbeta ~ normal(0, 1);"
    )
    assert "would be sampled again: the Stan program changed" in project.call("check")


def test_inputs_from_json_and_a_variant_over_them(project):
    project.write(
        "in.json", json.dumps({"N": 3, "y": [1, 2, 3], "prior_sd": 10, "skew": 1, "unused": 0})
    )
    study = {
        "models": {"m": program("mean", inputs="in.json")},
        "sensitivity": {"firm": {"inputs": {"prior_sd": 0.5}}},
    }
    project.studies(s=study).run()
    row = project.table("sensitivity", "quantity").loc["mu"]
    assert (row["base_mean"], row["mean"]) == pytest.approx((6 / 3.01, 6 / 7), abs=0.06)
    assert len(project.table("pointwise")) == 3


@pytest.mark.parametrize(
    ("old", "new", "inputs", "words"),
    [
        ("real mu;", "real mu", {}, "Syntax error in 'm.stan', line 10"),
        ("normal(mu, 1)", "normal(nu, 1)", {}, "'m.stan', line 17"),
        ("real mu;", "real mu; real old[2]; real", {}, "'m.stan', line 10"),
        ("", "", {"skew": None}, "needs the input 'skew'"),
        ("", "", {"skwe": 1}, "has no data 'skwe'. Did you mean 'skew'?"),
        ("", "", {"y": "y[x > 0]"}, "declares 'y' with size 60, but its input has size"),
        ("", "", {"skew": "x"}, "declares 'skew' with a single value"),
        ("", "", {"skew": -1}, "the lower bound 0"),
        ("", "", {"y": "site"}, "index(COLUMN)"),
        ("", "", {"N": 2.5}, "declares 'N' as int"),
    ],
)
def test_mistakes_are_found_before_compiling(project, old, new, inputs, words):
    given = {
        name: value
        for name, value in ({"prior_sd": 1, "skew": 1} | inputs).items()
        if value is not None
    }
    project.data(line_data()).write("m.stan", SOURCE.replace(old, new))
    assert words in project.study({"m": {"stan": "m.stan", "inputs": given}}).mistake()


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (3, "could not initialise. Stan says: normal_lpdf: Scale parameter is -1"),
        (4, "Stan says: refused[1] is -1"),
    ],
)
def test_stans_own_reason_is_shown(project, kind, words):
    output = project.studies(s={"models": {"m": program("trouble", inputs={"kind": kind})}}).run(
        succeeds=False
    )
    assert words in output and "(trouble.stan, line" in output
    assert len(output.splitlines()) < 8


@pytest.mark.parametrize("inputs", [{"y": "log(y + 20)"}, {"y": "y[x > 0]", "N": "sum(x > 0)"}])
def test_a_changed_response_is_not_compared(project, inputs):
    study = (
        project.data(line_data())
        .study({"a": "y ~ x", "b": "y ~ 1", "own": normal_mean(**inputs)})
        .build()
    )
    (reason,) = refusals(study)
    assert reason.startswith("own is not compared") and "subset, reorder or transform y" in reason


def test_the_graph_comes_from_the_program(project):
    study = project.studies(s={"extends": f"{ROOT}/config.yaml#birds"}).build()
    nodes = {
        node.name: (node.stochastic, node.known, set(node.parents))
        for node in study.main.model.graph()
    }
    assert nodes == {
        "mu_b": (True, False, set()),
        "o": (True, False, {"mu_b"}),
        "phi": (True, False, set()),
        "is_natal": (False, True, set()),
        "mu": (False, False, {"mu_b", "o", "is_natal"}),
        "distance": (True, True, {"mu", "phi"}),
    }


def test_an_input_may_name_a_level_that_its_subset_lacks(project):
    model = normal_mean(prior_sd='1 + count(site == "s0")')
    project.data(line_data()).study({"m": model}, for_each={"site": ["s0", "s1"]})
    found = [project.build(f"s.{site}").main.model.stan_data()["prior_sd"] for site in ("s0", "s1")]
    assert found == [11, 1]
