"""Which rows of a file count as data, and where a guess would be unsafe."""

import pytest

from stanmake.data.table import Table
from stanmake.errors import UserError


@pytest.mark.parametrize(
    ("text", "lines", "note"),
    [
        (",x\n0,1\n1,2\n", [2, 3], "column_1"),
        ("# saved, by, hand\n# in May\nsite,x\na,1\nb,2\n", [4, 5], "2 title lines"),
        ("site,x\n,g\na,1\nb,2\n", [3, 4], "units"),
        ("site,x,y\n,-,-\na,1,5\nb,2,7\n", [3, 4], "units"),
        ("site,x\na,1\nb,2\nTotal,3\n\nNote: dry, windy\n", [2, 3], "footnote"),
    ],
)
def test_rows_around_the_data_are_left_out(read, text, lines, note):
    table = read(text)
    assert table.frame["x"].to_dict() == dict(zip(lines, [1, 2], strict=True))
    assert note in " ".join(table.notes + table.remarks)


@pytest.mark.parametrize("stray", ["M", "-"])
def test_a_stray_word_in_the_first_row_is_not_a_unit(read, stray):
    table = read(f"site,x\na,{stray}\nb,2\nc,3\nd,4\n")
    assert len(table.frame) == 4
    assert f"line 2: '{stray}'" in table.doubts["x"]


def test_only_semicolon_files_take_a_lone_point_for_thousands(read):
    text = "x;plots\n1.234;1,2\n2.345;3,4\n"
    assert read(text).frame["x"].tolist() == [1234, 2345]
    assert "'1.234'" in read(text.replace(";", "\t")).doubts["x"]


@pytest.mark.parametrize(
    "text",
    [
        '"site","x","geometry"\n"a 1",1,c(5.4, 55.6)\n"a 2",2,c(2.3, 52.1)\n',
        '"river","x","geometry"\n"Aire",1,c(5.4, 55.6)\n"Ouse",2,c(2.3, 52.1)\n',
        '"site","x","y"\n"a",1,3,5\n"b",2,4,5\n',
        '"x","y"\n"1",1,\n"2",2,\n',
        "river,x,y\nAire,1,3,5\nOuse,2,4,5\n",
        "river;x\nAire;1;dry\nOuse;2;wet\n",
        "river\tx\nAire\t1\tdry\nOuse\t2\twet\n",
        "plot\tx\n1\t1\t5\n2\t2\t6\n",
    ],
)
def test_a_cell_too_many_in_each_line_is_not_taken_for_a_row_name(read, text):
    with pytest.raises(UserError, match=r"line 2: \d cells.*row_names: true"):
        read(text)
    assert read(text, row_names=True).frame.iloc[:, 1].tolist() == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        '"x" "site"\n"1" 5 "a"\n"3" 6 NA\n',
        '"x","wet"\n"Mazda RX4",5,TRUE\n"Fiat 128",6,FALSE\n',
        '"x"\n"1" 5\n"2" 6\n',
        "x\ty\n1\t5\ta\n2\t6\tb\n",
        "x\ty\ngene1\t5\t7\ngene2\t6\t9\n",
    ],
)
def test_the_row_names_of_r(read, text):
    assert read(text).frame["x"].tolist() == [5, 6]


@pytest.mark.parametrize(
    "text",
    [
        "-1.5,EU\n0.9,AS\n0.2,EU\n",
        "Aisne,4,63\nLoir,9,84\nOrne,7,170\n",
        "2020-01-01,NA,3\n2020-01-02,2,4\n2020-01-03,5,1\n",
        "mown,wet\ngrazed,dry\nmown,dry\n",
    ],
)
def test_a_header_made_of_data_is_refused(read, text):
    with pytest.raises(UserError, match=r"line 1: there are data.*header_row"):
        read(text)
    assert len(read(text, header_row=1).frame) == 2


@pytest.mark.parametrize("names", ["2019,2020,2021", "0,5,20"])
def test_years_and_depths_may_head_columns(read, names):
    assert list(read(f"site,{names}\na,3,1,4\nb,1,5,9\n").frame)[1:] == names.split(",")


@pytest.mark.parametrize(
    "captions",
    [
        [
            'Which group?,How calm do you feel?,"Your\nage"',
            '"{""Id"":1}","{""Id"":2}","{""Id"":3}"',
        ],
        ["Group,Calm,Age"],
        ["Group,,Age at the last birthday"],
    ],
)
def test_captions_below_the_names_need_skip_rows(read, captions):
    text = "\n".join(["cond,Q2,Q3", *captions, *["walk,6,21", "rest,5,53"] * 20])
    with pytest.raises(UserError, match=f"line 2: .*`skip_rows: {len(captions)}`"):
        read(text)
    table = read(text, skip_rows=len(captions))
    assert table.frame["Q3"].tolist() == [21, 53] * 20 and not table.notes
    assert len(read(text, skip_rows=0).frame) == 40 + len(captions)


def test_labels_given_once_for_their_rows_do_not_cost_the_other_rows(read):
    text = "site,y\nA,1.5\n,2.5\n,7.5\nB,4.5\n,3.5\n"
    with pytest.raises(UserError, match="line 3: 'site' is filled only at the top"):
        Table.from_source(read(text), "t").values("site", as_labels=True)
    assert not read(text, text=["site"]).doubts
