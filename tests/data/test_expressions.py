import numpy as np
import pandas as pd
import pytest

from stanmake.data.expressions import evaluate, parse
from stanmake.data.functions import DrawScope, TableScope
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
        ("kind == 2", "text with a number"),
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
