"""The residual tests as statistics, on regressions whose left-out predictions need no sampler."""

import numpy as np
import pytest
from scipy import special, stats

from stanmake.analysis.residuals import family, neighbours
from stanmake.analysis.residuals.causes import Questions, judge
from stanmake.analysis.residuals.outcome import Against, Covariate
from stanmake.analysis.residuals.patterns import gain
from stanmake.analysis.residuals.sample import Sample
from stanmake.analysis.residuals.shapes import Curve, Levels


def columns(rows, rng):
    x, z, east, north = rng.normal(size=(4, rows))
    groups = Covariate("g", rng.permutation(rows) % 6, tuple("abcdef"))
    numbers = Covariate("x", x, is_in_mean=True), Covariate("z", z, is_in_mean=True)
    space = Covariate("east", east), Covariate("north", north)
    return x, z, Against((*numbers, groups), Covariate("t", np.arange(rows) * 1.0), space)


def least_squares(y, x, z, against):
    """Under flat priors, a left-out residual has Student's distribution."""
    design = np.column_stack([np.ones(len(y)), x, z])
    free = 1 - np.sum(np.linalg.qr(design)[0] ** 2, axis=1)
    error, freedom = y - design @ np.linalg.lstsq(design, y)[0], len(y) - 4
    t = error / np.sqrt(free * (error @ error - error**2 / free) / freedom)
    sample = Sample.of(special.stdtr(freedom, t), special.stdtr(freedom, -t), np.ones(len(y)))
    return sample, Questions(against, True, True, False, False, False, t**2)


def true_model(kind, rows, rng):
    x, z, against = columns(rows, rng)
    eta, ones = 0.5 * x + 0.3 * z, np.ones(rows)
    if kind == "gaussian":
        return least_squares(eta + rng.normal(size=rows), x, z, against)
    if kind in ("bernoulli", "seldom"):
        chance = special.expit(eta - (2.5 if kind == "seldom" else 0))
        y = rng.random(rows) < chance
        sample = Sample.of(y * (1 - chance), ~y * chance, ones)
        return sample, Questions(against, False, False, True, False, False, ones)
    mean = np.exp(eta + (-1 if kind == "rare" else 1.5))
    y = rng.poisson(mean)
    sample = Sample.of(stats.poisson.cdf(y - 1, mean), stats.poisson.sf(y, mean), ones)
    zeros = family.Zeros(y == 0, np.exp(-mean))
    return sample, Questions(against, True, False, True, False, False, ones, zeros)


def faults(sample, questions):
    return [test.outcome for test in judge(sample, questions) if test.verdict == "fault"]


def named(y, x, z, against):
    return [(fault.kind, fault.subject) for fault in faults(*least_squares(y, x, z, against))]


def test_few_true_models_fail():
    rng = np.random.default_rng(30)
    kinds = [("gaussian", 30), ("gaussian", 150), ("poisson", 40), ("rare", 150), ("seldom", 300)]
    failed = [bool(faults(*true_model(*kind, rng))) for kind in kinds for _ in range(80)]
    assert np.mean(failed) <= 0.05


def smoothed(noise):
    return np.convolve(noise, 0.7 ** np.arange(20))[: len(noise)]


PLANTED = {
    ("curvature", "x"): lambda x, g, e: 3 * x**2 + e,
    ("curvature", "z"): lambda x, g, e: e,
    ("unequal_spread", "x"): lambda x, g, e: 2**x * e,
    ("unequal_spread", "g"): lambda x, g, e: np.where(g < 2, 4, 1) * e,
    ("grouping", "g"): lambda x, g, e: np.array([0, 6, 1, -3, 0, 2])[g] + e,
    ("autocorrelation", "t"): lambda x, g, e: smoothed(e),
    ("outliers", ""): lambda x, g, e: np.append(e[:-1], 1000),
    ("distribution", ""): lambda x, g, e: stats.expon.ppf(special.ndtr(e)),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_is_named_without_its_echoes(fault):
    rng, right = np.random.default_rng(31), 0
    for _ in range(20):
        x, z, against = columns(200, rng)
        y = x + PLANTED[fault](x, against.categories[0].values, rng.normal(size=200))
        y += 3 * np.sin(2 * z) if fault == ("curvature", "z") else z
        right += named(y, x, z, against) == [fault]
    assert right >= 18


def test_two_faults_are_both_named():
    rng = np.random.default_rng(32)
    x, z, against = columns(400, rng)
    y = 2 * x**2 + 1.8**z * rng.normal(size=400)
    assert sorted(named(y, x, z, against)) == [("curvature", "x"), ("unequal_spread", "z")]


def test_a_sure_but_trivial_departure_is_no_fault():
    rng = np.random.default_rng(33)
    x, z, against = columns(50_000, rng)
    y = 0.05 * x**2 + 1.05**z * rng.standard_t(20, 50_000)
    tests = judge(*least_squares(y, x, z, Against(against.covariates)))
    assert {test.verdict for test in tests} == {"ok", "trivial"}
    assert {"curve", "spread"} <= {t.outcome.test for t in tests if t.verdict == "trivial"}


def test_a_count_has_the_moments_of_its_stretch():
    below, above = np.array([0, 0.2, 0.9, 0.5]), np.array([0.3, 0.1, 0, 0.49])
    sample = Sample.of(below, above, np.ones(4))
    mean, variance = stats.truncnorm.stats(special.ndtri(below), -special.ndtri(above))
    np.testing.assert_allclose([sample.score, 1 - sample.information], [mean, variance], atol=1e-6)


def test_the_gain_of_levels_is_an_analysis_of_variance():
    rng = np.random.default_rng(34)
    y, codes = rng.normal(size=40), np.arange(40) % 5
    exact = stats.f_oneway(*(y[codes == k] for k in range(5))).pvalue
    assert gain(y, np.ones(40), 39 / 40, Curve(), Levels(codes)).p_value == pytest.approx(exact)


def test_time_runs_within_each_series():
    points = np.linspace(0.1, 0.9, 12)
    sample = Sample.of(points, 1 - points, np.ones(12))
    time = Covariate("t", np.repeat([5.0, 4, 3, 2, 1, 0], 2))
    found = neighbours.in_time(sample, time, Covariate("g", np.arange(12) % 2, ("a", "b")))
    assert found.pairs.shape == (2, 10) and (np.diff(found.values[found.pairs], axis=0) < 0).all()
