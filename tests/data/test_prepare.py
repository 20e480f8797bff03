import csv

import numpy as np
import pandas as pd
import pytest

from stanmake.data.write import restored, write_csv
from support import line_data


def prepared(project, *steps, formula="y ~ 1", **options):
    return project.study(formula, data={"path": "d.csv", "prepare": list(steps), **options}).build()


@pytest.mark.parametrize("seed", range(5))
def test_aggregate_agrees_with_pandas(project, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"g": rng.choice(list("abc"), 90), "h": rng.integers(0, 2, 90), "w": rng.random(90)}
    )
    frame["v"] = np.where(rng.random(90) < 0.2, np.nan, rng.normal(size=90))
    columns = {"y": "weighted_mean(v, w)", "n": "count()", "top": "max(w[v > 0]) - mean(v)"}
    found = prepared(
        project.data(frame), {"aggregate": {"by": ["g", "h"], "columns": columns}}
    ).table.frame
    for (g, h), rows in frame.groupby(["g", "h"]):
        whole = rows.dropna()
        exact = [
            np.average(whole["v"], weights=whole["w"]),
            len(rows),
            rows["w"][rows["v"] > 0].max() - rows["v"].mean(),
        ]
        np.testing.assert_allclose(found.set_index(["g", "h"]).loc[g, h], exact)


def test_steps_run_in_order_and_their_rows_are_counted(project):
    project.data({"id": [1, 2, 3], "a": [1, 2, None], "b": [4, 5, 6]})
    project.write("more.py", "def prepare(table):\n    return table.assign(y=table.y + 1)")
    study = prepared(
        project,
        {"filter": "id > 1"},
        {"stack": {"columns": {"first": "a", "second": "b"}, "names": "which", "values": "v"}},
        {"derive": {"half": "v / 2", "y": "4 * half"}},
        {"script": "more.py"},
    )
    assert study.table.frame[["which", "y"]].to_numpy().tolist() == [
        ["first", 5],
        ["second", 11],
        ["second", 13],
    ]
    assert [rows for _, rows in study.provenance.steps] == [3, 2, 4, 4, 4]
    assert (study.left_out, study.gaps) == (1, {"y": 1})


def test_a_failing_script_gives_its_own_line(project):
    project.data(line_data()).write("bad.py", "def prepare(table):\n    return table['absent']")
    project.study("y ~ 1", data={"path": "d.csv", "prepare": [{"script": "bad.py"}]})
    assert project.mistake() == "bad.py, line 2: KeyError: 'absent'"


def test_a_gap_in_any_models_column_costs_all_models_the_row(project):
    data = line_data().assign(unused=np.nan)
    data.loc[[3, 7], "z"] = np.nan
    study = project.data(data).study({"a": "y ~ x", "b": "y ~ z"}).build()
    assert [fit.model.rows for fit in study.models] == [58, 58]
    assert "2 rows with a gap" in project.call("check")


@pytest.mark.parametrize(
    ("choice", "levels"), [("merge", ["grazed", "mown"]), ("keep", ["grazed", "Mown", "mown"])]
)
def test_levels_that_differ_by_case(project, choice, levels):
    project.data(line_data(12).assign(care=["mown", "Mown", "mown ", "grazed"] * 3))
    study = prepared(project, formula="y ~ (1 | care)", level_case=choice)
    assert study.main.model.structure.groups[0].levels == levels


def test_labels_may_mix_numbers_and_words(project):
    project.data(line_data(24).assign(plot=[*range(11), "10b"] * 2))
    assert prepared(project, formula="y ~ (1 | plot)").main.model.structure.groups[0].levels[
        -2:
    ] == ["10", "10b"]


@pytest.mark.parametrize("repeats", [1, 30_000])
def test_written_text_is_never_a_spreadsheet_formula(tmp_path, repeats):
    frame = pd.DataFrame(
        {
            "=name": ["=1+1", "@x", "-a", "-", "a=b"] * repeats,
            "v": [-0.1, 1 / 3, 1e-300, 2, 3] * repeats,
        }
    )
    write_csv(tmp_path / "t.csv", frame)
    with (tmp_path / "t.csv").open() as file:
        rows = list(csv.reader(file))[:6]
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@x", "'-a", "-", "a=b"]
    assert [float(row[1]) for row in rows[1:]] == list(frame["v"][:5])
    assert restored(pd.read_csv(tmp_path / "t.csv").iloc[:, 0]).tolist() == list(frame["=name"])
