"""Tests of whether residuals that are close in time or space are alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stanmake import late
from stanmake.analysis.residuals.outcome import Against, Covariate, Outcome
from stanmake.analysis.residuals.sample import Sample
from stanmake.analysis.residuals.shapes import Levels
from stanmake.data.levels import combine
from stanmake.late import special

NEAREST_PLACES = 4
FEWEST_POINTS = 10
SHORTEST_SERIES = 4


@dataclass(frozen=True)
class Neighbours:
    """Residuals pooled at each time or place, and the pairs of them that are next to each other."""

    values: np.ndarray
    pairs: np.ndarray
    # How many values each one was centred among.
    company: np.ndarray


def _pooled(sample: Sample, covariates: list[Covariate]) -> tuple[np.ndarray, list[np.ndarray]]:
    """A standard residual for each distinct combination of values, in order, and those values."""
    sample = sample.take(np.all([c.known(sample.rows) for c in covariates], axis=0))
    columns = [covariate.values[sample.rows] for covariate in covariates]
    codes, first = combine(columns)
    values = np.bincount(codes, sample.score) / np.sqrt(np.bincount(codes, sample.information))
    return values, [column[first] for column in columns]


def _centred(values: np.ndarray, series: np.ndarray, pairs: np.ndarray) -> Neighbours:
    centred = values - Levels(series).fit(values, np.ones(len(values)))[0]
    return Neighbours(centred, pairs, np.bincount(series)[series])


def in_time(sample: Sample, time: Covariate, within: Covariate | None) -> Neighbours | None:
    values, columns = _pooled(sample, [within, time] if within else [time])
    series = columns[0] if within else np.zeros(len(values), dtype=int)
    long_enough = np.bincount(series)[series] >= SHORTEST_SERIES
    values, series = values[long_enough], series[long_enough]
    if len(values) < FEWEST_POINTS:
        return None
    earlier = np.flatnonzero(series[1:] == series[:-1])
    return _centred(values, series, np.array([earlier, earlier + 1]))


def in_space(sample: Sample, space: tuple[Covariate, ...]) -> Neighbours | None:
    values, columns = _pooled(sample, list(space))
    if len(values) < FEWEST_POINTS:
        return None
    places = np.column_stack(columns)
    nearest = late.module("scipy.spatial").KDTree(places).query(places, NEAREST_PLACES + 1)[1]
    pairs = np.array([np.repeat(nearest[:, 0], NEAREST_PLACES), nearest[:, 1:].ravel()])
    pairs = np.unique(np.sort(pairs, axis=0), axis=1)
    return _centred(values, np.zeros(len(values), dtype=int), pairs)


def _likeness(found: Neighbours) -> tuple[float, float]:
    """Moran's I, less its mean among independent values, and its one-sided p-value."""
    first, second = found.values[found.pairs]
    likeness = np.mean(first * second) / (np.mean(first**2 + second**2) / 2 + 1e-300)
    likeness += np.mean(1 / (found.company[found.pairs[0]] - 1))
    return float(likeness), float(special.ndtr(-likeness * np.sqrt(len(first))))


def autocorrelation(sample: Sample, against: Against) -> Iterator[Outcome]:
    sets = []
    if time := against.time:
        series = [c for c in against.categories if c.name != time.name]
        for within in [None, *series]:
            sets.append(
                ("time", time.name, within.name if within else "", in_time(sample, time, within))
            )
    if against.space:
        subject = ", ".join(axis.name for axis in against.space)
        sets.append(("space", subject, "", in_space(sample, against.space)))
    for form, subject, partner, found in sets:
        if found:
            likeness, p_value = _likeness(found)
            size = min(likeness, 0.99)
            yield Outcome(
                "autocorrelation", "neighbours", subject, p_value, size, form, size, partner=partner
            )
