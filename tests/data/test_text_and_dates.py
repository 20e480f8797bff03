"""Expressions of text, dates and bins."""

import pandas as pd
import pytest

from stanmake.data.expressions import as_column, parse
from stanmake.data.functions import TableScope
from stanmake.data.table import Table
from stanmake.errors import UserError

FRAME = pd.DataFrame(
    {
        "s": ["Plot_12.b", "élan 3", None, "plot_7"],
        "n": [12, 3, 25, None],
        "m": [4, 1, 3, 2],
        "d": ["2020-02-29", None, "2021-01-03", "2019-12-30"],
        "u": ["01/02/2020", "03/04/2021", None, "05/06/2022"],
        "t": ["2020-02-29 18:30:00", None, "2021-01-03 00:00:00.000Z", "2019-12-30T06:00"],
    }
)


def worked_out(text):
    values = as_column(parse(text), TableScope(Table(FRAME))).tolist()
    return [
        None if pd.isna(value) else int(value) if isinstance(value, bool) else value
        for value in values
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"toupper(s)", ["PLOT_12.B", "ÉLAN 3", None, "PLOT_7"]),
        (r"nchar(s)", [9, 6, None, 6]),
        (r"substr(s, 2, 4)", ["lot", "lan", None, "lot"]),
        (r"substring(s, nchar(s) - 1)", [".b", " 3", None, "_7"]),
        (r"substr(n, 1, 1)", ["1", "3", "2", None]),
        (r'startsWith(s, "Pl")', [True, False, None, False]),
        (r'endsWith(s, "b")', [True, False, None, False]),
        (r'grepl("^p", s, ignore.case = T)', [True, False, False, True]),
        (r'!grepl(".", s, fixed = TRUE)', [False, True, True, True]),
        (r'sub("([a-z]+)_(\\d+)", "\\2:\\1", s)', ["P12:lot.b", "élan 3", None, "7:plot"]),
        (r'gsub("[[:alpha:]]", "", s)', ["_12.", " 3", None, "_7"]),
        (r'gsub("[^[:alnum:]]", "-", s)', ["Plot-12-b", "élan-3", None, "plot-7"]),
        (r'gsub("\\.", "", s)', ["Plot_12b", "élan 3", None, "plot_7"]),
        (r'gsub(".", "!", s, fixed = TRUE)', ["Plot_12!b", "élan 3", None, "plot_7"]),
        (r'as.numeric(gsub("\\D", "", s))', [12, 3, None, 7]),
        (r'sprintf("%03d-%.1f", 7, m)', ["007-4.0", "007-1.0", "007-3.0", "007-2.0"]),
        (r"as.numeric(d)", [18321, None, 18630, 18260]),
        (r'as.numeric(format(d, "%j"))', [60, None, 3, 364]),
        (r'format(d, "%Y-%m")', ["2020-02", None, "2021-01", "2019-12"]),
        (r'as.numeric(d - as.Date("2020-01-01"))', [59, None, 368, -2]),
        (r"as.numeric(d - min(d, na.rm = TRUE))", [61, None, 370, 0]),
        (r"as.character(d + 366)", ["2021-03-01", None, "2022-01-04", "2020-12-30"]),
        (
            r'as.numeric(difftime(d, as.Date("2020-01-01"), units = "weeks"))',
            [8.428571428571, None, 52.571428571429, -0.2857142857143],
        ),
        (r'as.character(as.Date(u, "%d/%m/%Y"))', ["2020-02-01", "2021-04-03", None, "2022-06-05"]),
        (
            r'as.character(as.Date(44000 + m, origin = "1899-12-30"))',
            ["2020-06-22", "2020-06-19", "2020-06-21", "2020-06-20"],
        ),
        (r"findInterval(n, c(3, 12))", [2, 1, 2, None]),
        (r"between(n, 3, 12)", [True, True, False, None]),
        (r"coalesce(n, m)", [12, 3, 25, 2]),
        (
            r'case_when(n < 5 ~ "low", n < 20 ~ "mid", .default = "other")',
            ["mid", "low", "other", "other"],
        ),
        (r"case_when(n < 5 ~ 1, m > 2 ~ 2)", [2, 1, 2, None]),
        (r"ntile(n, 2)", [1, 1, 2, None]),
        (r"ntile(m, 3)", [3, 1, 2, 1]),
        (r"lag(s)", [None, "Plot_12.b", "élan 3", None]),
        (r"lead(n, 2)", [25, None, None, None]),
        (r"lag(m, order_by = d)", [2, 3, 4, None]),
        (r"row_number(n)", [2, 1, 3, None]),
        (r"cumsum(n)", [12, 15, 40, None]),
    ],
)
def test_as_r_4_5_and_dplyr_give_them(text, expected):
    numbered = [int(value) if isinstance(value, bool) else value for value in expected]
    assert worked_out(text) == pytest.approx(numbered)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("year(d) * 10000 + month(d) * 100 + day(d)", [20200229, None, 20210103, 20191230]),
        ("yday(d)", [60, None, 3, 364]),
        (
            "paste(wday(d), week(d), isoweek(d), quarter(d))",
            ["7 9 9 1", None, "1 1 53 1", "2 52 1 4"],
        ),
        ("hour(t) + minute(t) / 60", [18.5, None, 0, 6]),
        ("t - d", [18.5 / 24, None, 0, 0.25]),
        ("as.Date(t) == d", [1, None, 1, 1]),
        ("d - '13/02/2020'", [16, None, 325, -45]),
        ("month(dmy(u)) - month(mdy(u))", [1, 1, None, 1]),
        ("ymd(20200100 + m)", ["2020-01-04", "2020-01-01", "2020-01-03", "2020-01-02"]),
        ("make_date(2020, m, n)", ["2020-04-12", "2020-01-03", "2020-03-25", None]),
        (r"gsub('\d', '', s)", ["Plot_.b", "élan ", None, "plot_"]),
        ("paste(first(s), last(n), any(n > 20), all(n > 3))", ["Plot_12.b 25 True False"] * 4),
    ],
)
def test_by_the_calendar_and_by_eye(text, expected):
    assert worked_out(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("year(u)", "'01/02/2020' may be 2020-02-01 or 2020-01-02. Give the form"),
        ("year(s)", "'Plot_12.b' cannot be read as a date"),
        ("year(m)", "'4' cannot be read as a date"),
        ("as.Date(u, '%Y/%m/%d')", "'01/02/2020' is not a date of the form"),
        ("make_date(2021, 2, 29)", "'2021-2-29' is not a date"),
        ("d + d", "holds text"),
        ("grepl('(', s)", "not a regular expression"),
        ("sub('o', '\\3', s)", "cannot work out"),
        ("difftime(d, d, units = 'years')", "one of secs"),
    ],
)
def test_mistakes(text, words):
    with pytest.raises(UserError, match=words):
        worked_out(text)
