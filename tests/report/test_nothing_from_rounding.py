"""Rounding errors are never told as results."""

import numpy as np
import pandas as pd
import pytest

from made_up import made_up
from stanmake.analysis.effect_plans import typical_values
from stanmake.report.comparison_findings import _ranking
from support import line_data


@pytest.mark.parametrize("formula", ["y ~ (1 | site)", "y ~ offset(two) + (1 | site)"])
def test_no_predictors_explain_exactly_nothing(project, formula):
    data, priors = line_data(59).assign(two=2), {"Intercept": "normal(3, 1)"}
    results = made_up(project, data, formula, priors=priors)[0]
    assert not results.variance_shares("m")["fixed"].any()


def test_a_typical_value_is_never_minus_zero():
    middle = typical_values(np.linspace(-2, 2, 101) - 0.01)[1]
    assert middle == 0 and not np.signbit(middle)


def test_a_tie_has_no_winner(project):
    results = made_up(project, line_data(), {"a": "y ~ x", "b": "y ~ x"})[0]
    part = pd.DataFrame({"model": ["a", "b"], "elpd_diff": 0.0, "se_diff": 0.0, "unreliable": 0})
    assert _ranking(results, part, "loo").text.startswith("a and b predict equally well")
