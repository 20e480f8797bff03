"""Quantile residuals on the normal scale, one for each observation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stanmake.late import special

# A frequency table of more observations than this is scaled down to it.
MOST_OBSERVATIONS = 200_000
# Rounding hides thinner tails, so a residual is never beyond about 7.9.
THINNEST_TAIL = 1e-15
GOLDEN_STEP = (np.sqrt(5) - 1) / 2
# In the tests of patterns, no residual counts for more than this many standard deviations.
FARTHEST_COUNTED = 3


@dataclass(frozen=True)
class Sample:
    """A count or a censored value fills a stretch of its prediction, not a point.

    Its residual is then a standard normal value known only to lie in that stretch. `score` is
    that value's mean, and `information` is 1 less its variance: so the tests need no random
    numbers, and lose no power to them. For a measurement, the information is 1.
    """

    # The row of the table that each observation is of.
    rows: np.ndarray
    score: np.ndarray
    information: np.ndarray
    # The point of the stretch that is nearest to zero, and a point within it.
    nearest: np.ndarray
    residual: np.ndarray
    # Rows that share an effect share their errors. This share of them count as independent.
    independence: float = 1.0

    @classmethod
    def of(cls, below: np.ndarray, above: np.ndarray, copies: np.ndarray) -> Self:
        """From each row's chances of a lower and of a higher value, and its observations."""
        rows = written_out(copies, MOST_OBSERVATIONS)
        below, above = below[rows].clip(0, 1), above[rows].clip(0, 1)
        low, high = _normal(below, 1 - below), _normal(1 - above, above)
        # Even steps through like stretches fill them as random points would, with less noise.
        share = np.empty(len(rows))
        share[np.argsort(low + high, kind="stable")] = (
            np.arange(len(rows)) * GOLDEN_STEP + 0.5
        ) % 1
        mass = (1 - below - above).clip(0)
        residual = _normal(below + share * mass, above + (1 - share) * mass)
        score, variance = _moments(low, high)
        return cls(rows, score, (1 - variance).clip(1e-9, 1), np.clip(0, low, high), residual)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def dispersion(self) -> float:
        """The residuals' variance, over what the model expects."""
        return float(np.sum(self.score**2) / self.information.sum())

    def take(self, chosen: np.ndarray) -> Self:
        arrays = {name: a[chosen] for name, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, **arrays)

    def moved(self, shift: np.ndarray | float = 0.0, scale: np.ndarray | float = 1.0) -> Self:
        """To first order, the residuals of a model whose mean and spread were changed so."""
        step = shift * self.information
        return replace(
            self,
            score=(self.score - step) / scale,
            nearest=(self.nearest - step) / scale,
            residual=(self.residual - step) / scale,
        )

    def given_above(self, chance: np.ndarray) -> Self:
        """The residuals of values known to lie above the lowest `chance` of their predictions."""
        above = (special.ndtr(-self.residual) / (1 - chance).clip(THINNEST_TAIL)).clip(0, 1)
        points, ones = _normal(1 - above, above), np.ones(len(self))
        return replace(self, score=points, information=ones, nearest=points, residual=points)

    def centred(self) -> Self:
        return self.moved(self.score.sum() / self.information.sum())

    def tamed(self) -> Self:
        """With far values drawn in, so that a few of them cannot make a pattern."""
        tame = middle = self.moved(float(np.median(self.residual)))
        for _ in range(10):
            limit = FARTHEST_COUNTED * np.sqrt(tame.dispersion)
            score, residual = (a.clip(-limit, limit) for a in (middle.score, middle.residual))
            tame = replace(self, score=score, residual=residual)
        return tame.centred()


def written_out(copies: np.ndarray, most: int) -> np.ndarray:
    """Each row as often as it has copies; past `most` in all, in proportion."""
    ends = np.cumsum(copies) * min(1, most / max(copies.sum(), 1))
    return np.repeat(np.arange(len(copies)), np.diff(ends.round(), prepend=0).astype(int))


def _normal(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """From the thinner tail, which keeps its precision."""
    distance = special.ndtri(np.minimum(below, above).clip(THINNEST_TAIL))
    return np.where(below < above, distance, -distance)


def _moments(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a standard normal value between two limits."""
    is_point = high - low < 1e-3
    mass = np.where(low > 0, special.ndtr(-low), special.ndtr(high))
    mass -= np.where(low > 0, special.ndtr(-high), special.ndtr(low))
    mass = np.where(is_point, 1, mass) * np.sqrt(2 * np.pi)
    at_low, at_high = np.exp(-0.5 * low**2) / mass, np.exp(-0.5 * high**2) / mass
    mean = at_low - at_high
    variance = 1 + low * at_low - high * at_high - mean**2
    return np.where(is_point, (low + high) / 2, mean), np.where(is_point, 0, variance)
