"""Programs as others wrote them: any shapes, their own names, and old syntax."""

import json
import sys

import numpy as np
import pytest
from scipy import stats

from stanmake import installation
from stanmake.analysis.comparison import refusals
from stanmake.figures.plots.plans import effect_variables, headline
from stanmake.models.program.upgrade import with_free_names
from support import line_data, normal_mean

GRID = np.arange(12.0).reshape(4, 3)


def stan(data, generated="", model="y ~ normal(mu, 1);", parameters="real mu;", transformed=""):
    return (
        f"data {{ {data} }} transformed data {{ {transformed} }} parameters {{ {parameters} }}\n"
        f"model {{ {model} }} generated quantities {{ {generated} }}"
    )


def on_table(project, text, **keys):
    project.data(line_data()).write("m.stan", text)
    return project.study({"m": {"stan": "m.stan", **keys}, "f": "y ~ x"}).build()


def on_json(project, text, **data):
    project.write("m.stan", text).write("m.json", json.dumps(data))
    return project.studies(s={"models": {"m": {"stan": "m.stan", "inputs": "m.json"}}})


def able(model):
    return [name for name in ("log_lik", "y_rep", "in_fit") if getattr(model.can, name)]


@pytest.mark.parametrize(
    ("generated", "serving", "note"),
    [
        ("matrix[N, 1] log_lik; array[1, size(y)] real y_rep;", ["log_lik", "y_rep"], ""),
        ("vector[twice %/% 2] log_lik;", ["log_lik"], ""),
        (
            "vector[N] log_lik; matrix[N, 2] y_rep;",
            ["log_lik"],
            "y_rep in m.stan has 60 by 2 values",
        ),
        (
            "real log_lik; vector[N] y_rep;",
            ["y_rep"],
            "has one value, where the rows have 60 values",
        ),
        ("vector[6] log_lik; vector[N] y_rep;", ["y_rep"], "so the model is not cross-validated"),
        ("vector[counted] log_lik;", ["log_lik"], ""),
        ("vector[stopped] log_lik;", [], "known only once Stan runs"),
    ],
)
def test_a_name_that_does_not_fit_costs_only_its_feature(project, generated, serving, note):
    sizes = """int twice; int counted = 0; int stopped = 0; twice = 2 * N;
        for (i in 1:N) if (y[i] > 0) counted += 2; else { counted = counted + 1; }
        for (value in y) counted -= value > 0;
        for (i in 1:N) { if (y[i] > 0) break; stopped += 1; }"""
    model = on_table(project, stan("int N; vector[N] y;", generated, transformed=sizes)).main.model
    assert (able(model), model.rows, len(model.notes)) == (serving, 60, int(bool(note)))
    assert note in "".join(model.notes)
    assert list(model.parameters(model.placeholder_draws())) == ["mu"]


def test_scores_of_other_units_are_not_ranked_against_those_of_rows(project):
    study = on_table(project, stan("int N; vector[N] y;", "vector[6] log_lik;"))
    assert (able(study.main.model), study.main.model.rows) == (["log_lik"], 6)
    assert "its log_lik has 6 values, and not one for each row" in refusals(study)[0]


def test_an_in_fit_of_another_size_is_still_filled(project):
    text = stan("int N; vector[N] y; array[2] int in_fit;", "vector[N] log_lik;")
    model = on_table(project, text).main.model
    assert (able(model), model.stan_data()["in_fit"].tolist()) == (["log_lik"], [1, 1])


@pytest.mark.parametrize(
    ("log_lik", "serving", "rows", "has_tails"),
    [
        ("matrix[4, 3]", ["log_lik", "y_rep", "in_fit"], 12, True),
        ("vector[12]", ["log_lik", "y_rep"], 12, False),
        ("vector[4]", ["log_lik"], 4, False),
    ],
)
def test_a_response_that_is_a_matrix(project, log_lik, serving, rows, has_tails):
    data, generated = (
        "matrix[4, 3] y; array[4, 3] int in_fit;",
        f"{log_lik} log_lik; matrix[4, 3] y_rep;",
    )
    text = stan(data, generated, "to_vector(y) ~ normal(mu, 1);")
    model = on_json(project, text, y=GRID.tolist()).build().main.model
    assert (able(model), model.rows) == (serving, rows)
    draws, every = (
        model.placeholder_draws() | {"y_rep": GRID[..., None] + [-1, 0, 1]},
        np.arange(rows),
    )
    assert (model.tails(draws, every, np.ones((rows, 3)), None) is not None) == has_tails
    if "y_rep" in serving:
        assert (
            model.replicate(draws, every, None)[:, 1].tolist()
            == model.observed(draws, None).tolist()
        )
    if "in_fit" in serving:
        assert GRID[model.stan_data(every != 5)["in_fit"] == 0] == [5]


def test_of_several_inputs_with_a_distribution_y_is_the_response(project):
    text = stan("vector[2] x, y;", "vector[2] y_rep;", "x ~ normal(mu, 1); y ~ normal(mu, 1);")
    model = on_json(project, text, x=[1, 2], y=[3, 4]).build().main.model
    assert (able(model), model.response_values.tolist()) == (["y_rep"], [3, 4])


def test_a_long_log_lik_is_scored_from_disk(project):
    data = line_data(1200)
    project.data(data).study({"m": normal_mean()}, sampler={"chains": 2, "draws": 500})
    project.run("results/s/tables/pointwise.csv", "--cores", "1")
    y = data["y"].to_numpy()
    precision = len(y) - 1 + 1 / 9
    exact = stats.norm.logpdf(y, (y.sum() - y) / precision, np.sqrt(1 + 1 / precision))
    found = project.table("pointwise")
    assert (abs(found["elpd"] - exact) < 0.03).all() and abs(found["elpd"].sum() - exact.sum()) < 1
    work = project / "results/.stanmake"
    assert (work / "fits/s/m/draws").stat().st_size < 200_000
    assert len(list(work.glob("store/*/*.long"))) == 4


GROUPED = stan(
    "int N, J, K; vector[N] y; array[N] int site, plot;",
    "vector[J] level = tau * level_raw; vector[6] other;",
    "for (i in 1:N) y[i] ~ normal(tau * level_raw[site[i]] + cell[1, plot[i]], 1);",
    "vector[J] level_raw; real tau; matrix[1, K] cell;",
)
INDICES = {"J": 6, "K": 2, "site": "index(site)", "plot": "index(ifelse(x > 0, 2, 7))"}


def test_indices_name_the_levels_and_raw_parameters_do_not_lead(project):
    model = on_table(project, GROUPED, inputs=INDICES).main.model
    levels, others = [f"level[s{k}]" for k in range(6)], [f"other[{k}]" for k in range(1, 7)]
    assert list(headline(model)) == ["tau", "cell[1,plot2]", "cell[1,plot7]", *levels, *others]
    assert "level_raw[s5]" in model.parameters(model.placeholder_draws())
    assert not effect_variables(model)


def test_the_user_says_which_parameters_matter(project):
    model = on_table(project, GROUPED, inputs=INDICES, parameters=["cell", "tau"]).main.model
    shown = model.parameters(model.placeholder_draws(), effects=False)
    assert list(shown) == ["cell[1,plot2]", "cell[1,plot7]", "tau"]
    project.study({"m": {"stan": "m.stan", "inputs": INDICES, "parameters": "taw"}})
    assert "no parameter 'taw'. Did you mean 'tau'?" in project.mistake()


def test_a_variable_of_size_zero_may_be_absent(project):
    text = stan("int N, K; vector[N] y; matrix[N, K] X; array[K > 0 ? N : 0] int w;")
    data = on_json(project, text, N=2, K=0, y=[1, 2]).build().main.model.stan_data()
    assert (data["X"].shape, data["w"].shape) == ((2, 0), (0,))
    assert "needs the input 'X'" in on_json(project, text, N=2, K=1, y=[1, 2]).mistake()


OLD = """\
// The offset is known.
data { int N; int y[N];
  vector[N] offset; }
parameters { real<offset=1, multiplier=2> lower; }
model { real mu[N]; for (i in 1:N) mu[i] <- lower +
    offset[i];
#include rest.stan
}
"""


def test_an_old_program_keeps_its_names_and_its_lines(project):
    project.write("rest.stan", "// The likelihood\n\ny~poisson_log(mu); // counts")
    model = on_json(project, OLD, N=2, y=[1, 2], offset=[0, 1]).build().main.model
    assert model.stan_data()["offset_"].tolist() == [0, 1] and "offset_[i]" in model.program.text
    assert list(model.parameters(model.placeholder_draws())) == ["lower"]
    lines = model.program.text.splitlines()
    found = [
        model.program.locate(next(n for n, line in enumerate(lines, 1) if words in line))
        for words in ("mu[i] =", "poisson_log", "y;")
    ]
    assert found == [
        "(m.stan, line 5: model { real mu[N]; for (i in 1:N) mu[i] <- lower +)",
        "(rest.stan, line 3: y~poisson_log(mu); // counts)",
        "(m.stan, line 2: data { int N; int y[N];)",
    ]
    mistake = project.write("m.stan", OLD.replace("offset[i]", "ofset[i]")).mistake()
    assert "line 6" in mistake and "'ofset' not in scope" in mistake


def test_only_variables_are_renamed():
    text = 'array[2] real array; real<lower=upper> offset_, offset; f("offset", array[1]); // lower'
    assert with_free_names(text)[0] == (
        'array[2] real array_; real<lower=upper_> offset_, offset_1; f("offset", array_[1]);'
        " // lower"
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [(stan("vector[2] y"), "Syntax error in 'm.stan', line 1"), (stan("real y[2];"), "Rosetta")],
)
def test_on_a_mac_without_rosetta_a_mistake_is_still_told(project, monkeypatch, text, words):
    foreign = project.write("stanc", "built for another processor") / "stanc"
    foreign.chmod(0o755)
    monkeypatch.setattr(installation, "old_stanc", lambda: foreign)
    monkeypatch.setattr(sys, "platform", "darwin")
    mistake = on_json(project, text, y=[1, 2]).mistake()
    assert words in mistake and ("Rosetta" in mistake) == (words == "Rosetta")
