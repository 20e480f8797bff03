"""The edits that a model proposes, and that they build."""

import numpy as np
import pytest

from stanmake.errors import UserError
from support import line_data

DATA = line_data().assign(k=np.arange(60) % 7, size=lambda d: np.exp(d["y"]), **{"soil ph": 1.0})
DATA["soil ph"] = np.linspace(4, 8, 60)


@pytest.mark.parametrize(
    ("formula", "change", "columns", "edit"),
    [
        ("y ~ x + (1 | site)", "bend", ["x"], "y ~ (1 | site) + s(x)"),
        ("y ~ x * z", "bend", ["x"], "y ~ z + x:z + s(x)"),
        ("y ~ x * site", "bend", ["x"], "y ~ site + s(x, by = site)"),
        ("y ~ cos(z) + s(z)", "wiggle", ["z"], "y ~ cos(z) + s(z, k = 20)"),
        ("y ~ x", "bend", ["k"], "y ~ x + s(k, k = 7)"),
        ("y ~ x", "series", ["z", "site"], "y ~ x + ar(z, site)"),
        ("y ~ gp(x, z)", "drift", ["x", "z"], 'y ~ gp(x, z, cov = "matern32")'),
        ("y ~ 1", "bend", ["soil ph"], "y ~ s(`soil ph`)"),
        ("y ~ z - 1", "term", ["x"], "y ~ z - 1 + x"),
        ("y ~ x + I(x^2) + z", "wiggle", ["x"], "y ~ z + s(x)"),
        ("y ~ x", "drift", ["x", "z"], "y ~ x + gp(x, z)"),
        ("y ~ x", "category", ["k"], "y ~ x + factor(k)"),
        ("y ~ x", "group", ["site"], "y ~ x + (1 | site)"),
        ("y ~ x + (1|site)", "group_slope", ["x", "site"], "y ~ x + (1 + x | site)"),
        ("y ~ x + site", "interaction", ["x", "site"], "y ~ x + site + x:site"),
        ("y ~ x", "group_spread", ["site"], ["y ~ x", "sigma ~ (1 | site)"]),
        ("bf(y ~ x, sigma ~ z)", "curved_spread", ["x"], ["y ~ x", "sigma ~ z + s(x)"]),
        ("y | se(size) ~ x", "more_spread", [], "y | se(size, sigma = TRUE) ~ x"),
        ("size ~ x", "right_skew", [], {"family": "lognormal"}),
        ("log(size) ~ x", "heavier_tails", [], {"family": "student"}),
    ],
)
def test_an_edit_changes_what_it_should_and_builds(project, formula, change, columns, edit):
    def builds(found):
        try:
            return project.model({"m": {"formula": formula} | found})
        except UserError:
            return None

    found = next(filter(builds, project.data(DATA).model(formula).edits(change, columns)))
    assert found == (edit if isinstance(edit, dict) else {"formula": np.atleast_1d(edit).tolist()})
