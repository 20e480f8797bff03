"""R-hat and effective sample sizes, against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz
from scipy.signal import lfilter

from stanmake.engine import diagnosis
from stanmake.engine.diagnosis import convergence, has_separate_solutions, monte_carlo_error


def autoregressive(rng, correlation, *shape):
    return lfilter([1], [1, -correlation], rng.normal(size=shape))


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), (3, 101), (2, 10), (2, 13), (1, 203)])
def test_every_measure_equals_that_of_arviz(chains, draws, monkeypatch):
    monkeypatch.setattr(diagnosis, "DRAWS_AT_ONCE", 3 * chains * draws)
    rng = np.random.default_rng(draws)
    kinds = [autoregressive(rng, r, chains, draws) for r in (-0.9, -0.4, 0, 0.5, 0.9, 0.999)]
    kinds += [kinds[3].round(), 1.0 * (kinds[4] > 0), kinds[2] + np.arange(chains)[:, None]]
    kinds += [1e9 + 1e-3 * kinds[1], kinds[2] * np.arange(1, chains + 1)[:, None]]
    found = convergence({n: values.ravel() for n, values in enumerate(kinds)}, chains)
    for row, values in zip(found.to_numpy(), kinds, strict=True):
        halves = np.vstack([values[:, : draws // 2], values[:, -(draws // 2) :]])
        with np.errstate(all="ignore"):
            r_hat = arviz.rhat(values if chains > 1 else halves)
        tail = arviz.ess(values, method="tail", prob=(0.05, 0.95))
        np.testing.assert_allclose(row, [arviz.ess(values, method="bulk"), tail, r_hat], 1e-9)
        assert monte_carlo_error(values.ravel(), chains) == pytest.approx(arviz.mcse(values), 1e-3)


def test_a_constant_or_an_infinity_has_no_measures():
    parameters = {"a": np.ones(40), "b": np.r_[np.inf, np.arange(39)], "c": np.arange(40)}
    assert convergence(parameters, 2).isna().all(axis=1).tolist() == [True, True, False]


def test_separate_solutions_are_told_from_slow_mixing():
    rng = np.random.default_rng(2)
    quick, slow = (autoregressive(rng, r, 4, 1000) for r in (0.5, 1))
    one_apart = np.array([[0], [1], [0], [0]])
    assert has_separate_solutions(quick + 10 * one_apart)
    assert not has_separate_solutions(quick + one_apart)
    assert not has_separate_solutions(slow + 1000 * one_apart)
    assert not has_separate_solutions(quick * (1 - one_apart) + 10 * one_apart)
