"""Formulas mean what they mean in R. Expected designs are worked out by hand or by definition."""

import json

import numpy as np
import pandas as pd
import pytest

from stanmake.data.expressions import evaluate, parse
from stanmake.data.functions import DrawScope
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula.design import Design
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.group_syntax import read_groups
from stanmake.models.formula.syntax import BARS, claim, read_formula, read_formulas
from stanmake.models.formula.variables import ordered_levels, scale_levels
from stanmake.study.schema import Settings

X, Z = np.array([1.0, 2, 4, 6, 7, 10]), np.array([3.0, -1, 2, 0, 5, 1])
SIX = pd.DataFrame({"x": X, "z": Z, "a": list("pqrpqr"), "b": list("uuuvvv"), "t": [1, 2, 3] * 2})
P, Q, R, U, V = (1.0 * (SIX["a" if k in "pqr" else "b"] == k).to_numpy() for k in "pqruv")
ONE = np.ones(6)


def learn(right, frame=SIX, **settings):
    return Design.learn(read_formula(f"y ~ {right}").terms, Table(frame), Settings(**settings))


def columns(design, frame=SIX):
    return dict(zip([c.name for c in design.columns], design.matrix(Table(frame)).T, strict=True))


def assert_columns(found, expected):
    assert list(found) == list(expected)
    np.testing.assert_allclose(list(found.values()), list(expected.values()), atol=1e-12)


def assert_same_span(one, other):
    ranks = [np.linalg.matrix_rank(m) for m in (one, other, np.c_[one, other])]
    assert ranks == [one.shape[1]] * 3


def many_rows(seed, count=150):
    rng = np.random.default_rng(seed)
    labels = {"a": "pqr", "b": "uv", "g": "kl"}
    frame = pd.DataFrame({name: rng.choice(list(levels), count) for name, levels in labels.items()})
    return frame.assign(x=rng.uniform(1, 10, count), z=rng.normal(size=count))


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a * b * c", "1 a b c a:b a:c b:c a:b:c"),
        ("(a + b + c)^2 - b:a", "1 a b c a:c b:c"),
        ("(a + b)**5", "1 a b a:b"),
        ("a / b / c", "1 a a:b a:b:c"),
        ("(a + b) / c", "1 a b a:b:c"),
        ("a / (b + c)", "1 a a:b a:c"),
        ("x %in% a", "1 a:x"),
        ("a * b %in% c", "1 a c:b a:c:b"),
        ("a:b + c + b:a + a:a", "1 c a a:b"),
        ("a - a + b", "1 b"),
        ("0 + x * z + (1 | g) - x:z", "x z 1|g"),
        ("x + offset(t) - 1", "x offset(t)"),
        ("-1 + x + 1", "1 x"),
        ("x - 0", "1 x"),
        ("x + z - (z + 1)", "x"),
        ("0 + Intercept + x", "1 x"),
        ("0 + (1 | g)", "1|g"),
        ("log( x ) + log(`x`)", "1 log(x)"),
    ],
)
def test_terms(right, terms):
    found = read_formula(f"y ~ {right}").terms
    assert [":".join(map(str, t)).replace(" ", "") or "1" for t in found] == terms.split()


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("a", {"Intercept": ONE, "a[q]": Q, "a[r]": R}),
        ("0 + x + a + b", {"x": X, "a[p]": P, "a[q]": Q, "a[r]": R, "b[v]": V}),
        ("x %in% b", {"Intercept": ONE, "b[u]:x": U * X, "b[v]:x": V * X}),
        ("x + x:b", {"Intercept": ONE, "x": X, "x:b[v]": X * V}),
        (
            "b / a",
            {"Intercept": ONE, "b[v]": V, "b[u]:a[q]": U * Q, "b[v]:a[q]": V * Q}
            | {"b[u]:a[r]": U * R, "b[v]:a[r]": V * R},
        ),
        ("I(x > 5)", {"Intercept": ONE, "I(x > 5)": V}),
        ("0 + z:I(x > 5)", {"z:I(x > 5)[False]": Z * U, "z:I(x > 5)[True]": Z * V}),
        ("0 + z:as.numeric(x > 5)", {"z:as.numeric(x > 5)": Z * V}),
        ("relevel(factor(a), ref = 'q')", {"Intercept": ONE, "a[p]": P, "a[r]": R}),
        ("relevel(factor(t), 3)", {"Intercept": ONE, "t[1]": P, "t[2]": Q}),
        ("factor(t, levels = c(2, 9, 3, 1))", {"Intercept": ONE, "t[3]": R, "t[1]": P}),
        ("factor(t, labels = c('lo', 'hi', 'hi'))", {"Intercept": ONE, "t[hi]": Q + R}),
        ("0 + cut(x, 2)", {"cut(x, 2)[(0.991,5.5]]": U, "cut(x, 2)[(5.5,10]]": V}),
        ("0 + poly(x, 2, raw = T)", {"poly(x, 2, raw = T)[1]": X, "poly(x, 2, raw = T)[2]": X**2}),
        (
            "0 + ifelse(x > 5, 'hi', 'lo')",
            {f"ifelse(x > 5, 'hi', 'lo')[{k}]": v for k, v in (("hi", V), ("lo", U))},
        ),
    ],
)
def test_names_and_columns(right, expected):
    assert_columns(columns(learn(right)), expected)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("log(x, 2)", [np.log2(X)]),
        ("sin(2 * pi * x / 4)", [[1, 0, 0, 0, -1, 0]]),
        ("asin(sqrt(z^2 / 25))", [np.arcsin(abs(Z) / 5)]),
        ("pmax(x - 5, 0)", [[0, 0, 0, 1, 2, 5]]),
        ("ifelse(a %in% c('p', 'r'), x, 0)", [[1, 0, 4, 6, 0, 10]]),
        ("scale(x)", [(X - 5) / np.sqrt(56 / 5)]),
        ("scale(x, scale = F)", [X - 5]),
        ("scale(x, center = FALSE)", [X / np.sqrt(206 / 5)]),
        ("scale(x, 4, 2)", [X / 2 - 2]),
        ("poly(t, 2)", [(R - P) / 2, (P + R - 2 * Q) / np.sqrt(12)]),
        ("scale(poly(t, 2))", [(R - P) * np.sqrt(5) / 2, (P + R - 2 * Q) * np.sqrt(5 / 12)]),
        ("poly(x, z, degree = 2, raw = TRUE)", [X, X**2, Z, X * Z, Z**2]),
        ("splines::bs(t, degree = 2)", [Q / 2, Q / 4 + R]),
        (
            "bs(x, knots = c(7, 4), degree = 1)",
            [[0, 1 / 3, 1, 1 / 3, 0, 0], np.eye(6)[4] + 2 / 3 * P * V, R * V],
        ),
        ("interaction(a, b)", [P * U, Q * U, R * U, P * V, Q * V, R * V]),
        ("paste0(a, b)", [P * U, P * V, Q * U, Q * V, R * U, R * V]),
        ("cut(x, c(1, 6, Inf), right = FALSE)", [U, V]),
        ("cut(x, quantile(x, c(0, 0.5, 1)), include.lowest = T)", [U, V]),
    ],
)
def test_columns(right, expected):
    np.testing.assert_allclose(learn(f"0 + {right}").matrix(Table(SIX)).T, expected, atol=1e-12)


def test_poly_of_two_columns_has_every_product_up_to_its_degree():
    frame = many_rows(0)
    x, z = frame["x"], frame["z"]
    design = learn("poly(x, z, degree = 2)", frame)
    assert [c.name[-5:] for c in design.columns[1:]] == [
        "[1.0]",
        "[2.0]",
        "[0.1]",
        "[1.1]",
        "[0.2]",
    ]
    assert_same_span(design.matrix(Table(frame)), np.c_[x**0, x, x**2, z, x * z, z**2])


@pytest.mark.parametrize(
    ("right", "knots"),
    [("knots = 5", [5]), ("knots = c(7, 3)", [3, 7]), ("knots = seq(2, 8, by = 3)", [2, 5, 8])],
)
def test_splines_span_the_truncated_powers_also_past_the_data(right, knots):
    frame, x = many_rows(1), np.linspace(-2, 13, 60)
    grid = Table(pd.DataFrame({"x": x}))

    def cube(knot):
        return np.maximum(x - knot, 0) ** 3

    exact = np.c_[x**0, x, x**2, x**3, *map(cube, knots)]
    assert_same_span(learn(f"bs(x, {right})", frame).matrix(grid), exact)
    # Hastie, Tibshirani and Friedman (2009), equations 5.4 and 5.5.
    *firsts, last = frame["x"].min(), *knots, frame["x"].max()
    d = [(cube(knot) - cube(last)) / (last - knot) for knot in firsts]
    natural = np.c_[x**0, x, *(one - d[-1] for one in d[:-1])]
    assert_same_span(learn(f"ns(x, {right})", frame).matrix(grid), natural)


@pytest.mark.parametrize(("zeros", "knots"), [(50, [2.125, 17]), (150, [17, 33])])
def test_knots_move_off_a_boundary_that_many_rows_share(zeros, knots):
    frame = pd.DataFrame({"x": np.r_[np.zeros(zeros), np.arange(1.0, 51)]})
    design = learn("bs(x, df = 5)", frame)
    np.testing.assert_allclose(design.variables[0].curve.knots, [0, *knots, 50], rtol=1e-6)
    assert np.linalg.matrix_rank(design.matrix(Table(frame))) == 6


def test_names_that_differ_by_a_space_or_hide_a_constant_are_columns():
    frame = pd.DataFrame({"day 1": X, "day1": Z, "T": X * Z, "pi": X - Z})
    expected = {"day 1": X, "day1": Z, "I(T)": X * Z, "I(2 * pi)": 2 * (X - Z)}
    assert_columns(columns(learn("0 + `day 1` + day1 + I(T) + I(2 * pi)", frame), frame), expected)


def test_the_left_side_and_groups():
    main, sigma = read_formulas(["bf(cbind(s, f) | weights(w) ~ (x || g/h), sigma ~ (1 | p | g))"])
    added = {name: str(call) for name, call in main.additions.items()}
    assert (str(main.left), added) == ("s", {"weights": "weights(w)", "trials": "trials(s + f)"})
    assert str(read_formula("cbind(s, n - s) ~ 1").additions["trials"]) == "trials(n)"
    [bar], rest = claim(main.terms, *BARS)
    groups = [(g.columns, g.correlated, len(g.terms)) for g in read_groups(bar)]
    assert (groups, rest) == ([(("g",), False, 2), (("g", "h"), False, 2)], [()])
    assert read_groups(claim(sigma.terms, *BARS)[0][0])[0].link_id == "p"


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("x^2", r"I\(x\^2\)"),
        ("2 * x", r"inside I\(\)"),
        ("x * 1", r"inside I\(\)"),
        ("z + x > 5", r"inside I\(\)"),
        ("!x + z", r"inside I\(\)"),
        ("a %in% c('p')", r"inside I\(\)"),
        ("x + 1 | a", "in brackets"),
        ("x - offset(z)", "cannot be subtracted"),
        ("x - z", r"I\(x - z\)"),
        ("x * z - x:zz", "zz is taken out"),
        pytest.param(f"I({' + '.join('x' * 2000)})", "Derive it", id="long sum"),
        pytest.param(":".join("x" * 2000), "Derive it", id="long product"),
        ("x +", "ends too soon"),
        ("x ~ z", "is not a formula"),
        ("d$x", "column alone"),
        ("'x'", "backticks"),
        ("te(x, z)", r"te\(\) is not supported"),
        ("log(mo(x))", r"mo\(\) is not supported"),
        ("lag(x)", "suits no new row"),
        ("other::bs(x)", "unknown function"),
        ("log(x, 2, 3)", r"write log\(x, base\)"),
        ("bs(x, k = 3, extra = 1)", r"write bs\(x, df"),
        ("bs(x, z)", "df runs from"),
        ("bs(x, df = 2)", "at least 3"),
        ("bs(x, knots = 12)", "between 1 and 10"),
        ("poly(t, 3)", "more distinct values"),
        ("log(poly(x, 2))", "several columns"),
        ("C(a, contr.sum)", r"write C\(x\)"),
        ("factor(a, ordered = T)", "ordered factors"),
        ("factor(a, levels = c('p', 'q'))", "lack r"),
        ("relevel(a, 's')", "no level 's'"),
        ("as.numeric(a)", "derive index"),
        ("as.numeric(factor(t))", "Derive index"),
        ("cut(x, c(1, 5, 10))", "line 0: .* has no level"),
        ("I(a == 's')", "no level 's'"),
        ("I(x[z > 0])", "values for 6 rows"),
        ("I(x + 1:6)", "a list"),
    ],
)
def test_refusals(right, words):
    with pytest.raises(UserError, match=words):
        learn(right)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("I(x^2) + I(x * z / 2)", [(X - 4) ** 2, (X - 4) * Z / 2]),
        ("I(x > 5)", [U, V]),
        ("I(x * (x > 5))", [(X - 4) * V]),
        ("ifelse(x > 5, z, 0)", [Z * V]),
        ("cut(x, c(0, 5, 10))", [U, V]),
        ("bs(x, knots = 7, degree = 1)", [[0, 1 / 6, 1 / 2, 5 / 6, 1, 0], R * V]),
        ("scale(x, scale = FALSE)", [X - 5]),
    ],
)
def test_center_moves_powers_and_products_but_no_threshold_or_knot(right, expected):
    np.testing.assert_allclose(
        learn(f"0 + {right}", center={"X": 4}).matrix(Table(SIX)).T, expected
    )


@pytest.mark.parametrize(
    "right",
    [
        *("I(1 / x)", "I(x^-1)", "I(x^0.5)", "I(2^x)", "log(x)", "abs(x)", "sin(x)", "pmin(x, 5)"),
        *("I((x - 5) * (x > 5))", "ifelse(z > 0, x, 5)", "scale(x, 5, 2)", "I(x %% 2)"),
    ],
)
def test_center_is_refused_where_either_reading_could_be_meant(right):
    learn(right, center={"x": 0})
    with pytest.raises(UserError, match="'x' is in center"):
        learn(right, center={"x": 4})


@pytest.mark.parametrize(
    ("right", "is_factor"),
    [
        ("factor(t)", True),
        ("I(relevel(factor(t), 2))", True),
        ("interaction(a, t)", True),
        ("factor(x > 5)", False),
        ("cut(x, 2)", False),
        ("t", False),
    ],
)
def test_which_numbers_are_labels(right, is_factor):
    assert learn(right).variables[0].is_factor == is_factor


def test_an_ordinal_scale_keeps_unused_levels_and_ignores_reference():
    settings = Settings(levels={"r": ["1.0", 2, 3, 4]}, reference={"r": 4})
    values = np.array([4, 1, 2])
    assert scale_levels(values, "r", settings) == ["1", "2", "3", "4"]
    assert ordered_levels(values, "r", settings) == ["4", "1", "2"]


FACTORS = ["{x}", "{z}", "{a}", "{b}", "{g}", "I({z} > 0)", "scale(log({x}))"]


@pytest.mark.parametrize("seed", range(40))
def test_the_order_of_terms_and_rows_and_the_naming_of_columns_change_nothing(seed):
    rng, frame = np.random.default_rng(seed), many_rows(seed, 400)
    terms = [list(rng.choice(FACTORS, rng.integers(1, 4))) for _ in range(rng.integers(1, 5))]
    start = rng.choice(["1", "0"])

    def matrix(terms, frame, names):
        right = " + ".join([start, *map(":".join, terms)]).format(**names)
        return learn(right, frame).matrix(Table(frame))

    plain = {name: name for name in frame}
    first = matrix(terms, frame, plain)
    shuffled = [rng.permutation(terms[k]) for k in rng.permutation(len(terms))]
    assert_same_span(first, matrix(shuffled, frame, plain))
    rows = rng.permutation(len(frame))
    np.testing.assert_allclose(matrix(terms, frame.iloc[rows], plain), first[rows], atol=1e-12)
    odd = rng.choice(["day 1", "day1", "a:b", "v0", "log", "in", "T", "größe (m)", "1"], 5, False)
    renamed = frame.set_axis(odd, axis=1)
    typed = {name: f"`{new}`" for name, new in zip(frame, odd, strict=True)}
    np.testing.assert_array_equal(matrix(terms, renamed, typed), first)
    # By definition, a term spans the products of its numbers with each cell of its categories.
    whole = [np.ones((len(frame), 1))] if start == "1" else []
    for term in terms:
        block = np.ones((len(frame), 1))
        for factor in set(term):
            own = matrix_of_one(factor, frame)
            block = (block[:, :, None] * own[:, None]).reshape(len(frame), -1)
        whole.append(block)
    assert_same_span(first, np.hstack(whole))


def matrix_of_one(factor, frame):
    if factor == "scale(log({x}))":
        logs = np.log(frame[["x"]])
        return ((logs - logs.mean()) / logs.std()).to_numpy()
    values = frame["z"] > 0 if factor == "I({z} > 0)" else frame[factor[1]]
    return (values.to_frame() if values.dtype == float else pd.get_dummies(values)).to_numpy(float)


@pytest.mark.parametrize(
    "right",
    [
        "scale(x) * a + poly(z, 3) + I(x^2 - mean(z))",
        "ns(x, 3) + bs(z, df = 4):b + scale(poly(x, z, degree = 2))",
        "cut(z, 3) + cut(x, c(-Inf, median(x), Inf)) + relevel(factor(a), 2) + interaction(b, g)",
        "factor(a, labels = c('z', 'y', 'x')) + I(b == 'v'):z + paste(b, g) + I(pi * z / z[1])",
    ],
)
def test_a_saved_design_gives_each_row_alone_what_the_table_gave_it(right):
    frame = many_rows(2)
    design = learn(right, frame, center={"x": 3}, reference={"a": "r"})
    restored = Design.from_json(json.loads(json.dumps(design.to_json(), allow_nan=False)))
    assert [c.name for c in restored.columns] == [c.name for c in design.columns]
    alone = [restored.matrix(Table(frame.iloc[[k]].assign(pi=0)))[0] for k in range(8)]
    np.testing.assert_allclose(alone, design.matrix(Table(frame))[:8])


def test_new_rows_need_only_the_columns_that_vary():
    expression = Expression.learn(parse("x - mean(z[a == 'p'])"), Table(SIX), {"x": 1})
    restored = Expression.from_json(json.loads(json.dumps(expression.to_json())))
    assert restored.columns == ["x"]
    assert restored.numbers(Table(pd.DataFrame({"x": [10]}))) == [7.5]


def subset_design(right, frame, rows):
    return learn(right, frame).within(Table(frame[rows]), Table(frame))


def test_a_subset_is_scaled_as_the_whole_and_loses_an_absent_level():
    rows = SIX["a"] != "q"
    design = subset_design("scale(x) + a", SIX, rows)
    expected = {"Intercept": ONE, "scale(x)": (X - 5) / np.sqrt(56 / 5), "a[r]": R}
    assert_columns(columns(design, SIX[rows]), {name: v[rows] for name, v in expected.items()})
    assert [column.name for column in design.left_out] == ["a[q]"]
    restored = Design.from_json(json.loads(json.dumps(design.to_json())))
    assert list(np.isnan(restored.matrix(Table(SIX))).all(axis=1)) == list(~rows)


def test_without_the_base_level_coefficients_are_named_for_what_they_estimate():
    design = subset_design("x + a", SIX, SIX["a"] != "p")
    assert [c.name for c in design.columns] == ["(Intercept + a[q])", "x", "(a[r] - a[q])"]


@pytest.mark.parametrize("seed", range(10))
def test_a_subsets_coefficients_are_what_their_names_say(seed):
    rng, frame = np.random.default_rng(seed), many_rows(seed, 300).assign(k=np.arange(300) % 3 + 2)
    absent = [
        frame["a"] == "p",
        frame["b"] == "u",
        frame["k"] != 3,
        frame["a"] + frame["b"] == "pu",
    ]
    rows = ~(absent[rng.integers(4)] | absent[rng.integers(4)])
    right = rng.choice(["a * b + k", "a * x + k * b", "0 + b + a:z + k"])
    whole, part = learn(right, frame), subset_design(right, frame, rows)
    truth = rng.normal(size=len(whole.columns))
    y = whole.matrix(Table(frame[rows])) @ truth
    fitted = np.linalg.lstsq(part.matrix(Table(frame[rows])), y)[0]
    named = {c.name: np.array([value]) for c, value in zip(whole.columns, truth, strict=True)}
    said = [evaluate(parse(c.name, named), DrawScope(named))[0] for c in part.columns]
    np.testing.assert_allclose(fitted, said, atol=1e-8)


def test_what_is_collinear_in_the_whole_table_is_not_quietly_left_out():
    design = subset_design("x + I(2 * x) + a", SIX, SIX["a"] != "q")
    assert [column.name for column in design.columns] == ["Intercept", "x", "I(2 * x)", "a[r]"]
