"""R's, SPSS's and Stata's files keep their types, the order of their levels, and their labels."""

import datetime
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from stanmake.data.levels import encode
from stanmake.data.read import read_table
from stanmake.data.table import Table
from stanmake.errors import UserError
from support import ENVIRONMENT, line_data

FROM_R = Path(__file__).with_name("from_r")
NAN = np.nan


def table_of(path, **options):
    return Table.from_source(read_table(path, **options), path.name)


def cells(table, name):
    return [None if pd.isna(value) else value for value in table.values(name).tolist()]


@pytest.mark.parametrize(
    ("file", "options"),
    [("plots.rds", {}), ("plots_old.rds", {}), ("workspace.RData", {"sheet": "Plots"})],
)
def test_a_data_frame_that_r_wrote(file, options):
    table = table_of(FROM_R / file, **options)
    expected = {
        "column_1": list("abcde"),
        "care": ["wild", "mown", None, "grazed", "wild"],
        "dose": ["10", "2.5", "10", "0", "2.5"],
        "count": [1, None, 3, 4, 5],
        "mass": [0.1, 1 / 3, None, 1e-20, None],
        "wet": [1, 0, None, 1, 1],
        "region": ["NA", "Zürich", None, "Genève", "007"],
        "day": ["2021-07-13", None, "1950-01-02", "2020-02-29", "2021-01-01"],
        "pair.high": [6, 7, 8, 9, 10],
        "answer": ["no", "yes", None, "no", "yes"],
    }
    assert {name: cells(table, name) for name in expected} == expected
    assert cells(table, "seen")[:2] == ["2021-07-13 23:30:00", "2021-07-14 00:30:00"]
    np.testing.assert_allclose(table.values("scaled"), np.arange(-2, 3) / np.sqrt(2.5))
    assert [encode(table.values(name))[1] for name in ("care", "dose", "damage", "answer")] == [
        ["wild", "mown", "grazed"],
        ["10", "2.5", "0"],
        ["none", "some", "heavy"],
        ["yes", "no"],
    ]
    assert table.labels == {"mass": "Dry mass (g)"}
    assert read_table(FROM_R / file, **options).notes == [
        "The column nested was left out, since it holds no single values."
    ]


def test_options_apply_to_a_factor():
    table = table_of(FROM_R / "plots.rds", numbers=["dose", "answer"], missing=["mown"])
    assert cells(table, "dose") == [10, 2.5, 10, 0, 2.5]
    assert cells(table, "answer") == [2, 1, None, 2, 1]
    assert encode(table.values("care"))[1] == ["wild", "grazed"]


@pytest.mark.parametrize(
    ("file", "options", "words"),
    [
        ("workspace.RData", {}, "several tables: plots, sites. Choose .* `sheet: plots`"),
        ("workspace.RData", {"sheet": "site"}, "Did you mean 'sites'"),
        ("plots.rds", {"sheet": "plots"}, "Remove `sheet`"),
        ("fit.rds", {}, r"holds no data frame, but \(lm\)"),
    ],
)
def test_what_is_not_one_table_is_refused(file, options, words):
    with pytest.raises(UserError, match=words):
        read_table(FROM_R / file, **options)


def survey(path, write, rows=slice(None)):
    frame = pd.DataFrame(
        {
            "care": [3, 1, 2, NAN, 3, 2],
            "liking": [1.0, 2, 3, 4, 5, 99],
            "mass": [0.1, 1 / 3, NAN, 4, 5, 6],
            "place": ["Zürich", "", "NA", "b", "c", "d"],
            "day": [datetime.date(2021, 7, day) for day in range(1, 7)],
        }
    )
    names = {"care": {1: "wild", 2: "mown", 3: "grazed", 4: "unused"}, "liking": {99: "refused"}}
    write(frame[rows], path, column_labels={"mass": "Dry mass (g)"}, variable_value_labels=names)
    return path


WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *given, **named: pyreadstat.write_sav(*given, compress=True, **named),
    "dta": pyreadstat.write_dta,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_value_labels_become_levels_in_the_order_of_their_codes(tmp_path, kind):
    path = survey(tmp_path / "survey", WRITERS[kind])
    table = table_of(path)
    assert cells(table, "care") == ["grazed", "wild", "mown", None, "grazed", "mown"]
    assert encode(table.values("care"))[1] == ["wild", "mown", "grazed"]
    assert cells(table, "mass") == [0.1, 1 / 3, None, 4, 5, 6]
    assert cells(table, "place")[:3] == ["Zürich", None, "NA"]
    assert (cells(table, "day")[0], table.labels) == ("2021-07-01", {"mass": "Dry mass (g)"})
    assert "liking keeps its codes, since only some have a label: 99" in read_table(path).notes[0]
    marked = read_table(path, missing=["99"])
    assert not marked.notes and marked.frame["liking"].max() == 5


def test_an_old_stata_file_and_spss_codes_for_gaps(tmp_path):
    frame = pd.DataFrame({"care": pd.Categorical(["a", "z"], ["z", "a"]), "mass": [2.0, 99]})
    frame.to_stata(tmp_path / "old.dta", version=114, write_index=False)
    assert encode(table_of(tmp_path / "old.dta").values("care"))[1] == ["z", "a"]
    pyreadstat.write_sav(frame[["mass"]], tmp_path / "t.sav", missing_ranges={"mass": [99]})
    assert cells(table_of(tmp_path / "t.sav"), "mass") == [2, None]


@pytest.mark.parametrize("kind", ["sav", "dta", "rds"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, read, kind):
    path = FROM_R / "plots.rds" if kind == "rds" else survey(tmp_path / "t", WRITERS[kind])
    whole = path.read_bytes()
    with pytest.raises(UserError, match="damaged"):
        read(whole[: len(whole) * 3 // 4])


def test_models_and_figures_follow_the_files_order_and_labels(project):
    frame = line_data().assign(care=np.arange(60) % 3)
    pyreadstat.write_sav(
        frame,
        project / "d.sav",
        column_labels={"x": "Moisture (%)", "y": "Height"},
        variable_value_labels={"care": {0: "wild", 1: "mown", 2: "grazed"}},
    )
    steps = [{"filter": "x > -1"}, {"derive": {"copy": "care"}}]
    models = {"m": "y ~ x + copy", "own": {"formula": "y ~ care", "reference": {"care": "mown"}}}
    study = project.study(
        models, data={"path": "d.sav", "prepare": steps}, labels={"Y": "Own"}
    ).build()
    assert [fit.model.outline.columns[-1].levels for fit in study.models] == [
        ("wild", "mown", "grazed"),
        ("mown", "wild", "grazed"),
    ]
    assert (study.label("x"), study.label("y")) == ("Moisture (%)", "Own")


def test_other_files_do_not_wait_for_these_libraries(project):
    project.data(line_data())
    code = (
        "import pathlib, sys; from stanmake.data.read import read_table;"
        "read_table(pathlib.Path('d.csv')); print({'rdata', 'pyreadstat'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=project.folder, env=ENVIRONMENT, capture_output=True
    )
    assert done.stdout == b"set()\n"
