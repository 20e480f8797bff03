"""Tests of whether the residuals have the spread, tails, zeros and shape that they should."""

from dataclasses import dataclass

import numpy as np

from stanmake import late
from stanmake.analysis.residuals.outcome import Outcome
from stanmake.analysis.residuals.sample import Sample, written_out
from stanmake.late import special

# A row is listed as an outlier if a right model would have one so far out this rarely.
LISTED_BELOW = 0.05
MOST_MASKED = 4
MASKED_BELOW = 0.002
# Shapiro and Wilk's p-value holds up to this many values.
MOST_FOR_SHAPE = 5000
FEWEST_FOR_SHAPE = 12
LOPSIDED = 0.45


@dataclass(frozen=True)
class Zeros:
    """For each row of the table: whether it is zero, and the chance that the model gave that."""

    seen: np.ndarray
    chance: np.ndarray
    # For measurements: how often the commonest other value is seen.
    commonest_other: int = 0


def unmasked(sample: Sample) -> Sample:
    """A few far values widen a fitted spread, and so hide each other (Rosner 1983)."""
    order = np.argsort(-np.abs(sample.nearest))
    for count in range(min(MOST_MASKED, len(sample) // 8), 1, -1):
        rest = sample.residual[order[count:]]
        spread = rest.std(ddof=1) + 1e-12
        distance = abs(sample.nearest[order[count - 1]] - rest.mean()) / spread
        if spread < 1 and 2 * special.stdtr(len(rest) - 1, -distance) * len(sample) < MASKED_BELOW:
            return sample.moved(rest.mean(), spread)
    return sample


def outliers(sample: Sample, surprise: np.ndarray) -> Outcome:
    """`surprise` is each row's squared distance by its score, which no rounding limits."""
    far = np.flatnonzero(2 * special.ndtr(-np.abs(sample.nearest)) * len(sample) < LISTED_BELOW)
    far = far[np.argsort(-np.abs(sample.nearest[far]), kind="stable")]
    farthest = float(np.abs(sample.nearest).max())
    p_value = min(1.0, 2 * special.ndtr(-farthest) * len(sample))
    squares: np.ndarray = sample.nearest[far] ** 2
    far_rows: np.ndarray = sample.rows[far]
    unrounded: np.ndarray = surprise[far_rows]
    squares = np.where(squares > 7**2, np.fmax(squares, unrounded), squares)
    rows = tuple(dict.fromkeys(far_rows.tolist()))
    size = float(squares.sum() / len(sample))
    return Outcome("outliers", "outliers", "", p_value, size, value=farthest, rows=rows)


def dispersion(sample: Sample) -> Outcome:
    excess = sample.score**2 - sample.information
    # A measurement's square has a variance of 2. Small counts' squares have less.
    variance = 2.0 * len(sample)
    if excess.sum() > 0:
        variance = min(variance, np.sum(excess**2) + 10)
    freedom = variance / 2 * sample.independence
    statistic = max(freedom + excess.sum() * sample.independence, 0)
    tail = min(special.chdtrc(freedom, statistic), special.chdtr(freedom, statistic))
    ratio = sample.dispersion
    # Intervals that are too wide mislead less than those that are too narrow.
    form, size = ("over", ratio - 1) if ratio > 1 else ("under", (1 - ratio) * 2 / 3)
    return Outcome("dispersion", "dispersion", "", min(1.0, 2 * tail), size, form, ratio, 1)


def zeros(sample: Sample, known: Zeros) -> Outcome:
    count, chance = int(known.seen[sample.rows].sum()), known.chance[sample.rows]
    expected = float(chance.sum())
    if expected == 0:
        # Rounding makes ties anywhere, so zeros are set against the next commonest value.
        p_value = special.bdtrc(count - 1, count + known.commonest_other, 0.5) if count else 1.0
        size = (count - known.commonest_other) / len(sample)
        return Outcome("zeros", "zeros", "", float(p_value), size, "unforeseen", count, 0)
    # The binomial distribution that has the count's mean and variance.
    share = float(np.clip(np.sum(chance**2) / expected, 1e-9, 1 - 1e-9))
    trials = expected / share
    at_least = special.betainc(count, max(trials - count + 1, 1e-9), share) if count else 1.0
    at_most = special.betainc(max(trials - count, 1e-9), count + 1, 1 - share)
    p_value = min(1.0, 2 * min(at_least, at_most)) ** sample.independence
    size = abs(count - expected) / len(sample)
    form = "many" if count > expected else "few"
    return Outcome("zeros", "zeros", "", float(p_value), size, form, count, expected)


def distribution(sample: Sample) -> Outcome | None:
    if len(sample) < FEWEST_FOR_SHAPE or np.ptp(sample.residual) == 0:
        return None
    chosen = np.sort(sample.residual)[written_out(np.ones(len(sample)), MOST_FOR_SHAPE)]
    fit, p_value = late.module("scipy.stats").shapiro(chosen)
    standard = (chosen - chosen.mean()) / chosen.std()
    skew, excess = np.mean(standard**3), np.mean(standard**4) - 3
    # Quantiles tell a lopsided distribution from one that has a far value on one side by chance.
    low, middle, high = np.quantile(standard, [0.05, 0.5, 0.95])
    lean = (high + low - 2 * middle) / (high - low + 1e-300)
    form = "heavy" if excess > 0 else "light"
    if abs(skew) > LOPSIDED and lean * np.sign(skew) > LOPSIDED / 4:
        form = "right" if skew > 0 else "left"
    p_value = float(p_value) ** sample.independence
    return Outcome("distribution", "shape", "", p_value, float(1 - fit), form, float(skew), 0)
