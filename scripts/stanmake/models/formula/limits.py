"""Censoring and truncation: a family's probability, draws and mean on the interval (low, high]."""

import numpy as np

from stanmake.models.formula.families.base import LimitableFamily, Values

# Drawing again is far cheaper than a quantile, unless the interval is improbable.
MOST_REDRAWS = 10


def log_between(
    family: LimitableFamily, low: np.ndarray, high: np.ndarray, v: Values
) -> np.ndarray:
    if np.isneginf(low).all():
        return family.log_below(high, v)
    above = family.log_above(low, v)
    if np.isposinf(high).all():
        return above
    below = family.log_below(high, v)
    # Subtract within the thinner tail, which keeps its precision.
    upper_tail = above + np.log(-np.expm1(family.log_above(high, v) - above))
    lower_tail = below + np.log(-np.expm1(family.log_below(low, v) - below))
    return np.where(above < below, upper_tail, lower_tail)


def draw_between(
    family: LimitableFamily,
    low: np.ndarray,
    high: np.ndarray,
    v: Values,
    rng: np.random.Generator,
) -> np.ndarray:
    draws = family.draw(v, rng)
    outside = ~((draws > low) & (draws <= high))
    if not outside.any():
        return draws

    def one_a_row(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, draws.shape)[outside][:, None]

    others = {name: one_a_row(values) for name, values in v.others.items()}
    again = Values(v.link, one_a_row(v.eta), **others)
    draws[outside] = _redrawn(family, one_a_row(low), one_a_row(high), again, rng)[:, 0]
    return draws


def _redrawn(
    family: LimitableFamily,
    low: np.ndarray,
    high: np.ndarray,
    v: Values,
    rng: np.random.Generator,
) -> np.ndarray:
    draws, left = np.empty(low.shape), np.arange(len(low))
    for _ in range(MOST_REDRAWS):
        draws[left] = family.draw(v.take(left), rng)
        is_inside = (draws > low) & (draws <= high)
        if not len(left := np.flatnonzero(~is_inside)):
            return draws
    low, high, v = low[left], high[left], v.take(left)
    start, end = family.at_most(low, v), family.at_most(high, v)
    share = (start + rng.random(low.shape) * (end - start)).clip(1e-300, 1 - 1e-15)
    draws[left] = family.quantile(share, v).clip(low + family.support.discrete, high)
    return draws


def mean_between(
    family: LimitableFamily, low: np.ndarray, high: np.ndarray, v: Values
) -> np.ndarray:
    trials = v.trials if family.has_trials else 1
    upper = np.where(np.isinf(high), family.whole_mean(v), family.mean_below(high, v))
    lower = np.where(np.isinf(low), 0, family.mean_below(low, v))
    mean = (upper - lower) / np.exp(log_between(family, low, high, v))
    return mean.clip(low + family.support.discrete, high) / trials
