"""Labels stay apart, numbers stay numbers, and declared types are believed."""

import csv

import numpy as np
import pandas as pd
import pytest

from stanmake.data.table import Table
from stanmake.data.write import write_csv
from stanmake.errors import UserError

PLOTS = [f"{block}.{plot}" for block in (1, 2) for plot in range(1, 11)]


def text_of(cells, quoting=csv.QUOTE_MINIMAL):
    frame = pd.DataFrame({"a": cells, "y": np.arange(len(cells)) % 7 + 0.5})
    return frame.to_csv(index=False, quoting=quoting)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "labels",
    [
        PLOTS,
        ["1.2", "1.20", "3.4"],
        ["1E2", "10E1", "3E4"],
        ["07", "7"],
        ["9" * 17, "9" * 16 + "8"],
    ],
)
def test_labels_that_numbers_would_merge(read, labels, quoting):
    source = read(text_of(labels * 4, quoting))
    assert list(Table.from_source(source, "t").values("a", as_labels=True)) == labels * 4
    assert "kept as text in a" in source.notes[0]


def test_a_twin_far_down_is_found(read):
    assert read(text_of(PLOTS[:9] * 100 + ["1.10"])).frame["a"].nunique() == 10


@pytest.mark.parametrize(
    "cells", [["2.5", "2.50", "3"], ["1", "1.0", "2"], ["1.1", "1.10", "1.05"]]
)
def test_measurements_typed_two_ways_stay_numbers(read, cells):
    table = read(text_of(cells))
    assert table.frame["a"].tolist() == list(map(float, cells)) and not table.doubts


def test_what_may_be_labels_or_numbers_is_settled_by_an_option(read):
    text = text_of(["1.2", "1.20", "3.4"])
    assert "`numbers: [a]`" in read(text).doubts["a"]
    assert read(text, numbers=["A"]).frame["a"].tolist() == [1.2, 1.2, 3.4]
    assert not read(text, text=["a"]).doubts
    with pytest.raises(UserError, match="no column 'b'"):
        read(text, text=["b"])


def test_quotes_declare_text_only_where_numbers_have_none(read):
    assert read(text_of(["1", "02"] * 2, csv.QUOTE_NONNUMERIC)).frame["a"].iloc[1] == "02"
    assert read(text_of(["1", "02"] * 2, csv.QUOTE_ALL)).frame["a"].iloc[1] == 2
    assert read(text_of(["1,234.5", "2,000.5"] * 2)).frame["a"].iloc[1] == 2000.5
    ages = read(text_of(list(map(str, range(20, 50))), csv.QUOTE_NONNUMERIC))
    assert "line 2: '20' in column 'a' is a number stored as text" in ages.doubts["a"]


@pytest.mark.parametrize("kind", ["str", "category"])
def test_parquets_types_are_believed(read, kind):
    texts = {
        "plot": PLOTS,
        "code": [f"{n:03}" for n in range(20)],
        "region": ["NA", "EU", "NULL", None] * 5,
        "truth": ["true", "false"] * 10,
        "day": ["01/02/2020", "03/04/2020"] * 10,
        "dose": ["5%", "10%"] * 10,
    }
    frame = pd.DataFrame(texts, dtype="str").assign(y=np.arange(20) / 3, wet=True)
    table = read(frame.astype(dict.fromkeys(texts, kind)).to_parquet())
    pd.testing.assert_frame_equal(table.frame.reset_index(drop=True), frame)
    assert not table.doubts


@pytest.mark.parametrize(
    "form", ["{}%", "{} %", "{} cm", "{}mm", "${}", "{} €", "{} °C", "{} mg/L"]
)
def test_one_unit_throughout_gives_numbers(read, form):
    table = read(text_of([form.format(number) for number in (5, 65.5, -2)] + [None]))
    np.testing.assert_array_equal(table.frame["a"], [5, 65.5, -2, np.nan])
    assert "without their unit" in table.notes[0]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(
    ("stray", "form"),
    [
        ("-", "{}"),
        ("<55", "{}"),
        ("n.d.", "{}"),
        ("1 m", "{} cm"),
        ("<5%", "{}%"),
        ("?", "{} ells"),
    ],
)
def test_numbers_among_many_other_things_do_not_become_levels(read, stray, form, quoting):
    text = text_of([form.format(number) for number in range(55, 95, 5)] + [stray] * 30, quoting)
    assert f"line 10: '{stray}'" in read(text).doubts["a"]
    assert not read(text, text=["a"]).doubts


@pytest.mark.parametrize(
    "levels", [["<5", "5-10", ">10"], ["control", "10 mg", "20 mg"], ["1a", "2a"], ["1st", "2nd"]]
)
def test_classes_with_digits_are_levels(read, levels):
    table = read(text_of(levels * 3))
    assert table.frame["a"].tolist() == levels * 3 and not table.doubts


def test_na_as_a_level(read):
    text = text_of(["EU", "NA", "AS", "Oceania"] * 8)
    assert read(text).frame["a"].count() == 24 and "`text: [a]`" in read(text).notes[0]
    assert read(text, text=["a"]).frame["a"].count() == 32
    from_r = read('"a","y"\n"NA",1\nNA,2\n"EU",NA\n')
    assert from_r.frame["a"].fillna("gap").tolist() == ["NA", "gap", "EU"]


@pytest.mark.parametrize(
    "slip", ["WILD type", "wild type.", "ｗｉｌｄ type", "wild-type", "wild_type"]
)
def test_slips_in_a_level_get_the_care_of_case(project, slip):
    project.write("d.csv", text_of(["wild type", "A+", "A-", "1_11", "11_1"] * 4 + [slip]))
    assert f"'{slip}' (line 22)" in project.study("y ~ a").mistake()
    for choice, levels in (("merge", 5), ("keep", 6)):
        study = project.study("y ~ a", data={"path": "d.csv", "level_case": choice}).build()
        assert study.table.frame["a"].nunique() == levels


@pytest.mark.parametrize("repeats", [2, 20_000])
def test_a_written_table_reads_back_the_same(tmp_path, read, repeats):
    frame = pd.DataFrame(
        {
            "region": ["NA", "EU", None] * repeats,
            "plot": ["1", "02", "3"] * repeats,
            "+N": ["+N", "-P", 'a, "b"'] * repeats,
            "wet": [True, False, True] * repeats,
            "y": [1 / 3, np.nan, -1e-300] * repeats,
        }
    )
    write_csv(tmp_path / "data.csv", frame)
    table = read((tmp_path / "data.csv").read_bytes())
    pd.testing.assert_frame_equal(table.frame.reset_index(drop=True), frame, check_exact=True)


def test_a_study_file_names_the_label_as_it_is_typed(project):
    project.write("d.csv", text_of(PLOTS * 3))
    keys = "data: d.csv, for_each: {a: [1.10]}, models: {m: y ~ 1}"
    project.write("config.yaml", "studies: {s: {" + keys + "}}")
    assert set(project.build("s.1.10").table.frame["a"]) == {"1.10"}


def test_na_among_truth_values_is_a_plain_gap(read):
    table = read(text_of(["TRUE", "NA", "FALSE"]))
    np.testing.assert_array_equal(table.frame["a"], [1, np.nan, 0])
    assert not table.notes + table.remarks
