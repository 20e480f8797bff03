"""Tests of whether the residuals' mean or spread follows a covariate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stanmake.analysis.residuals.outcome import FITTED, Against, Covariate, Outcome
from stanmake.analysis.residuals.sample import Sample
from stanmake.analysis.residuals.shapes import Curve, Levels, Shape, ranks, spline, standardised
from stanmake.late import special

LEAST_FREEDOM = 5
MOST_PAIRS = 40
# This power of a normal value's size is itself nearly normal (Wilson and Hilferty 1931).
SPREAD_POWER = 2 / 3
# A simpler shape describes a pattern if it holds this much of it.
MOST_OF_IT = 0.75
COARSE = 0.8


@dataclass(frozen=True)
class Gain:
    """What a shape explains beyond a plainer one."""

    p_value: float
    # Its variance over that of the noise, less what noise alone would give.
    signal: float
    noise: float
    fitted: np.ndarray

    @property
    def share(self) -> float:
        return self.signal / (1 + self.signal)


@dataclass(frozen=True)
class Pattern:
    """A test, and the residuals of a model that had what it looks for."""

    test: Callable[[Sample], Outcome | None]
    mend: Callable[[Sample], Sample]
    covariates: tuple[Covariate, ...]

    def known(self, sample: Sample) -> Sample:
        known = np.all([covariate.known(sample.rows) for covariate in self.covariates], axis=0)
        return sample if known.all() else sample.take(known)

    def outcome(self, sample: Sample) -> Outcome | None:
        sample = self.known(sample)
        return self.test(sample) if len(sample) > LEAST_FREEDOM + 2 else None

    def mended(self, sample: Sample) -> Sample:
        return self.mend(self.known(sample))


def gain(
    score: np.ndarray,
    weights: np.ndarray,
    independence: float,
    plain: Shape,
    shape: Shape,
    least_noise: float = 0,
) -> Gain | None:
    """An F test, in which each score has a variance in proportion to its weight."""
    (before, fewer), (after, more) = (s.fit(score / weights, weights) for s in (plain, shape))
    added = more - fewer
    freedom = min(len(score) * independence, len(score) - fewer) - added
    if added < 1 or freedom < LEAST_FREEDOM:
        return None
    noise = np.sum((score - weights * after) ** 2) / weights.mean() / freedom + 1e-300
    noise = max(noise, least_noise)
    ratio = np.sum(weights * (after - before) ** 2) / noise
    p_value = float(special.fdtrc(added, freedom, ratio / added))
    return Gain(p_value, max(ratio - added, 0) / weights.sum(), noise, after - before)


def _mean_gain(sample: Sample, plain: Shape, shape: Shape) -> Gain | None:
    # The variance of a yes or no, or of a small count, does not shrink when its mean is explained.
    least = min(1, sample.dispersion) if sample.information.mean() < COARSE else 0
    return gain(sample.score, sample.information, sample.independence, plain, shape, least)


def _without_mean(sample: Sample, shape: Shape) -> Sample:
    return sample.moved(shape.fit(sample.score / sample.information, sample.information)[0])


def refitted(sample: Sample, against: Against) -> Sample:
    """Less what the model's own predictors would take up in a new fit."""
    own = [covariate for covariate in against.covariates if covariate.is_in_mean]
    lines = Curve(tuple(standardised(c.values[sample.rows]) for c in own if not c.levels))
    levels = [
        Levels(c.values[sample.rows]) for c in own if c.levels and len(c.levels) * 4 < len(sample)
    ]
    shapes: list[Shape] = [lines, *levels, lines]
    for shape in shapes:
        sample = _without_mean(sample, shape)
    return sample


def curve_along(sample: Sample, x: np.ndarray) -> Curve:
    return spline(x, 3 if len(sample) < 100 else 4 if len(sample) < 500 else 6)


def _curvature(number: Covariate) -> Pattern:
    def test(sample: Sample) -> Outcome | None:
        x = standardised(number.values[sample.rows])
        plain = Curve((x,) if number.is_in_mean else ())
        if not (found := _mean_gain(sample, plain, curve_along(sample, x))):
            return None
        form = "wiggle"
        for name, simpler in (("bend", Curve((x, x**2))), ("trend", Curve((x,)))):
            part = simpler.fit(found.fitted, sample.information)[0]
            if part.var() > MOST_OF_IT * found.fitted.var():
                form = name
        if form == "bend":
            form = "valley" if np.polyfit(x, found.fitted, 2)[0] > 0 else "hump"
        return Outcome(
            "curvature", "curve", number.name, found.p_value, found.share, form, found.share
        )

    def mend(sample: Sample) -> Sample:
        x = standardised(number.values[sample.rows])
        rich = spline(x, min(10, max(3, len(sample) // 10))).columns
        return _without_mean(sample, Curve((*rich, x**2, x**3)))

    return Pattern(test, mend, (number,))


def _grouping(category: Covariate) -> Pattern:
    def levels(sample: Sample) -> Levels:
        return Levels(category.values[sample.rows])

    def test(sample: Sample) -> Outcome | None:
        found = _mean_gain(sample, Curve(), levels(sample))
        if not found:
            return None
        return Outcome(
            "grouping", "levels", category.name, found.p_value, found.share, "levels", found.share
        )

    return Pattern(test, lambda sample: _without_mean(sample, levels(sample)), (category,))


def _slopes(category: Covariate, number: Covariate) -> Pattern:
    def lines(sample: Sample) -> Levels:
        return Levels(category.values[sample.rows], standardised(number.values[sample.rows]))

    def test(sample: Sample) -> Outcome | None:
        own = lines(sample)
        found = _mean_gain(sample, replace(own, are_parallel=True), own)
        if not found:
            return None
        outcome = Outcome("grouping", "slopes", category.name, found.p_value, found.share, "slopes")
        return replace(outcome, value=found.share, partner=number.name)

    return Pattern(test, lambda sample: _without_mean(sample, lines(sample)), (category, number))


def spread_shape(covariate: Covariate, rows: np.ndarray) -> Shape:
    if covariate.levels:
        return Levels(covariate.values[rows])
    x = ranks(covariate.values[rows])
    return Curve((x, x**2))


def _spread(covariate: Covariate) -> Pattern:
    def test(sample: Sample) -> Outcome | None:
        shape = spread_shape(covariate, sample.rows)
        sizes = np.abs(sample.residual) ** SPREAD_POWER
        found = gain(sizes, np.ones(len(sizes)), sample.independence, Curve(), shape)
        if not found:
            return None
        low, high = np.quantile(found.fitted, [0.2, 0.8])
        if low == high:
            low, high = found.fitted.min(), found.fitted.max()
        narrow, wide = sizes[found.fitted <= low].mean(), sizes[found.fitted >= high].mean()
        form = "levels"
        if not covariate.levels:
            trend = np.mean(ranks(covariate.values[sample.rows]) * standardised(found.fitted))
            form = "bends" if trend**2 < MOST_OF_IT else "rises" if trend > 0 else "falls"
        # The sd of the logarithm of the spread.
        size = np.sqrt(found.signal * found.noise) / sizes.mean() / SPREAD_POWER
        ratio = (wide / max(narrow, 1e-9)) ** (1 / SPREAD_POWER)
        return Outcome("unequal_spread", "spread", covariate.name, found.p_value, size, form, ratio)

    def mend(sample: Sample) -> Sample:
        shape, ones = spread_shape(covariate, sample.rows), np.ones(len(sample))
        if isinstance(shape, Curve):
            shape = Curve((*shape.columns, standardised(covariate.values[sample.rows])))
        log_variance = np.zeros(len(sample))
        for _ in range(10):
            excess = sample.residual**2 / np.exp(log_variance) - 1
            log_variance += shape.fit(excess, ones)[0].clip(-1, 1)
        return sample.moved(scale=np.exp(log_variance / 2))

    return Pattern(test, mend, (covariate,))


def patterns(against: Against, with_spread: bool) -> Iterator[Pattern]:
    yield from map(_curvature, against.numbers)
    yield from (_grouping(category) for category in against.categories if not category.is_in_mean)
    pairs = [
        (category, number)
        for category in against.categories
        for number in against.numbers
        if category.is_in_mean and number.is_in_mean and number.name not in (FITTED, category.name)
    ]
    yield from (_slopes(*pair) for pair in pairs[:MOST_PAIRS])
    if with_spread:
        yield from map(_spread, against.covariates)
