"""The reason given for an unreliable score is the real one."""

from types import SimpleNamespace

import numpy as np
import pytest

from stanmake.report.comparison_findings import why_unreliable
from support import line_data


@pytest.mark.parametrize(
    ("refitted", "error", "compare", "words"),
    [
        (True, 0.05, {}, "The sampler failed in a refit"),
        (True, 0.9, {}, "large Monte Carlo error"),
        (True, np.inf, {}, "sampler: {draws: 4000}"),
        (False, 0.05, {"refit": False}, "compare: {refit: true}"),
        (False, 0.9, {"max_refits": 1}, "compare: {max_refits: 2}"),
    ],
)
def test_each_cause_is_told_from_the_others(project, refitted, error, compare, words):
    study = project.data(line_data()).study("y ~ x", compare=compare).build()
    scores = SimpleNamespace(
        unreliable=np.array([0, 0, 1]),
        refitted=np.array([False, True, refitted]),
        error=np.array([0.01, 0.01, error]),
    )
    (cause,) = why_unreliable(study.main, scores, study.settings.compare)
    assert words in cause
