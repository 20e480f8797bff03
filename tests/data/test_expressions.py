import numpy as np
import pandas as pd
import pytest

from stanmake.data.expressions import as_column, evaluate, parse
from stanmake.data.functions import DrawScope, GroupedScope, TableScope
from stanmake.data.levels import find_level
from stanmake.data.table import Table
from stanmake.errors import UserError

NAN = np.nan
FRAME = pd.DataFrame(
    {
        "a": [1, 2, 3, 4],
        "b c": [1.0, NAN, 4, 9],
        "kind": ["p10", "p2", None, "p2"],
        "class": [0, 0, 1, 1],
    }
)


def worked_out(text):
    return evaluate(parse(text), TableScope(Table(FRAME)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a^2 + 1", [0, -3, -8, -15]),
        ("a ** -1 * 12", [12, 6, 4, 3]),
        ("sqrt(`b c`)", [1, NAN, 2, 3]),
        ("A + class", [1, 2, 4, 5]),
        ("`b c` > 2", [0, NAN, 1, 1]),
        ("kind != 'P2'", [1, 0, NAN, 0]),
        ("a > 1 & `b c` < 5", [0, NAN, 1, 0]),
        ("a == 2 or `b c` > 5", [0, 1, 0, 1]),
        ("not kind in ['p2']", [1, 0, NAN, 0]),
        ("1 < a <= 3", [0, 1, 1, 0]),
        ("a[kind == “p2”]", [2, 4]),
        ("a[1]", 1),
        ("10 if a > 2 else a", [1, 2, 10, 10]),
        ("sum(kind == 'p2')", 2),
        (
            "[count(), count(`b c`), count(`b c` > 2), n_levels(kind), mean(`b c`)]",
            [4, 3, 2, 2, 14 / 3],
        ),
        ("weighted_mean(`b c`, a)", 49 / 8),
        ("-2^2 + 2^-1 + 2^3^2 + 7 %% 4 * 2 + 7 %/% 2", 517.5),
        ("2 * a %% 3", [2, 4, 0, 2]),
        ("2 * a % 3", [2, 1, 0, 2]),
        ("!a > 2 & a != 1 | a == 4L", [0, 1, 0, 1]),
        ("floor(log(1000, 10))", 3),
        ("log(81, 3)", 4),
        ("a %in% 2:3", [0, 1, 1, 0]),
        ("a not in (1, 4)", [0, 1, 1, 0]),
        ("is.na(kind) == T", [0, 0, 1, 0]),
        ("ifelse(is.na(`b c`), 0, log(`b c`, base = 2))", [0, 0, 2, np.log2(9)]),
        ("ifelse(a > 3, NA, a)", [1, 2, 3, NAN]),
        ("is.na(ifelse(a > 3, NA, kind))", [0, 0, 1, 1]),
        ("paste0(kind, '_', a) == 'p2_4'", [0, 0, NAN, 1]),
        ("round(c(0.15, 2.5, 0.25), 1)", [0.1, 2.5, 0.2]),
        ("mean(`b c`, na.rm = TRUE)", 14 / 3),
        ("[sum(`b c`), sum(`b c`[a == 2]), sum(`b c`[a > 9])]", [14, NAN, 0]),
        ("index(kind)", [2, 1, NAN, 1]),
        ("max(a, 2) - min(a)", [1, 1, 2, 3]),
        ("inv_logit(logit(a / 5))", [0.2, 0.4, 0.6, 0.8]),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(np.asarray(worked_out(text), dtype=float), expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os')", "unknown function"),
        ("(a).real", "cannot read|not part of"),
        ("[x for x in a]", "cannot read"),
        ("a = 1", "write =="),
        ("a[0]", "from 1 to 4"),
        ("kind + 1", "holds text"),
        ("kind == 2", "no level '2'"),
        ("kind > 2", "text with a number"),
        ("a == 'p2'", "text with a number"),
        ("kind != 'p3'", "'kind' has no level 'p3'"),
        ("kind in ['p2', 'q']", "no level 'q'"),
        ("kind > 'p2'", "has no order"),
        ("a == NA", "is.na"),
        ("sum(a, a)", r"write sum\(x\)"),
        ("a ~ a", "not part of"),
        ("lg(a)", "Did you mean 'log'"),
        ("a[a > 1] + a", "differ in length"),
        ("a[a]", "not a condition"),
        ("(" * 400 + "a" + ")" * 400, "cannot read"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, words):
    with pytest.raises(UserError, match=words):
        worked_out(text)


DATED = Table(
    pd.DataFrame(
        {
            "day": ["2021-05-20", "2021-07-13", "2021-08-02"],
            "at": ["2021-07-12 09:00:00", "2021-07-13 00:00:00", "2021-07-13 09:00:00"],
        }
    )
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('day >= "13/07/2021"', [0, 1, 1]),
        ('"13.7.2021" > day', [1, 0, 0]),
        ('day != "13 Jul 2021"', [1, 0, 1]),
        ('day in ["2021-5-20", "07/13/2021"]', [1, 1, 0]),
        ('day < as.Date("2021/07/14")', [1, 1, 0]),
        ('day >= "2021-08"', [0, 0, 1]),
        ('at <= "13/07/2021"', [1, 1, 0]),
        ('at == "13/07/2021 9:00"', [0, 0, 1]),
    ],
)
def test_a_date_may_be_typed_as_in_the_file(text, expected):
    assert list(as_column(parse(text), TableScope(DATED))) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('day >= "02/08/2021"', "may be 2021-02-08 or 2021-08-02"),
        ('day >= "July"', "not a number, a date or a time"),
        ('day >= "2021-13-07"', "not a number, a date or a time"),
        ('day != "14/07/2021"', "no level '2021-07-14'"),
        ("day >= 2021-07-13", "Check the quotes"),
    ],
)
def test_a_date_that_would_filter_wrongly_is_refused(text, words):
    with pytest.raises(UserError, match=words):
        as_column(parse(text), TableScope(DATED))


def test_labels_made_of_digits_compare_with_numbers():
    frame = pd.DataFrame({"plot": ["1.1", "1.10", "03", "2b"], "year": [2005, 2006, 2005, 2007]})
    scope = TableScope(Table(frame))
    for text, expected in {
        "plot == 3": [0, 0, 1, 0],
        "plot %in% c(3, '2b')": [0, 0, 1, 1],
        "plot != '1.10'": [1, 0, 1, 1],
        "year == '2005'": [1, 0, 1, 0],
    }.items():
        assert list(as_column(parse(text), scope)) == expected
    with pytest.raises(UserError, match="Put it in quotes"):
        as_column(parse("plot == 1.10"), scope)


def test_a_level_is_found_as_spelt_or_else_as_the_same_number():
    levels = ["0.5", "1.1", "1.10", "2"]
    assert [find_level(wanted, levels, "plot") for wanted in ("0.50", "1.10", "2.0")] == [0, 2, 3]
    with pytest.raises(UserError, match="no level"):
        find_level("1.100", levels, "plot")


def test_a_subset_may_name_a_level_that_only_the_whole_table_has():
    scope = TableScope(Table(FRAME[1:2]), whole=Table(FRAME))
    assert list(as_column(parse("kind != 'p10'"), scope)) == [True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(n)", [5, NAN, 4]),
        ("sum(n > 2)", [1, NAN, 1]),
        ("sum(2 * n[visit == 2])", [6, NAN, 0]),
        ("count(n)", [2, 0, 1]),
        ("quantile(n, 0.25)", [2.25, NAN, 4]),
    ],
)
def test_a_plot_that_was_never_counted_has_no_total(text, expected):
    table = Table(pd.DataFrame({"n": [2, 3, NAN, NAN, 4, NAN], "visit": [1, 2, 1, 2, 1, 3]}))
    totals = as_column(parse(text), GroupedScope(table, np.arange(6) // 2))
    np.testing.assert_array_equal(totals[::2], expected)


def test_a_column_in_another_case_does_not_quietly_stand_for_true():
    scope = TableScope(Table(pd.DataFrame({"t": [0, 1], "wet": [True, True]})))
    assert list(as_column(parse("T * 2"), scope)) == [0, 2]
    for text in ("wet == T", "ifelse(wet, T, FALSE)"):
        with pytest.raises(UserError, match="TRUE"):
            as_column(parse(text), scope)


def test_a_parameters_exact_name_wins():
    values = {"x": np.array([9.0]), "log(x)": np.array([1.0]), "care[mown]": np.array([2.0])}
    values |= {"a:b": np.array([4.0]), "theta": np.array([[8.0], [16.0]])}
    tree = parse("log(x) + care[mown] + a:b + theta[1] + max(theta) + sqrt(x)", values)
    assert evaluate(tree, DrawScope(values)) == [34]


@pytest.mark.parametrize("seed", range(30))
def test_random_arithmetic_agrees_with_python(seed):
    rng = np.random.default_rng(seed)

    def text(depth):
        if depth == 0:
            return rng.choice(["a", "(a + 0.5)", "(3e0 * a)"])
        joined = f"{text(depth - 1)} {rng.choice(['+', '*', '/', '-'])} {text(depth - 1)}"
        return rng.choice([joined, f"({joined})", f"({joined})^2"])

    written = text(3)
    with np.errstate(all="ignore"):
        python = eval(written.replace("^", "**"), {"a": FRAME["a"].to_numpy(float)})
    np.testing.assert_allclose(worked_out(written), python)
