"""A mean-field fit of shrunk slopes, which only tunes the sampler."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from stanmake.models.base import StanData
from stanmake.models.formula.local_scales import R2D2, Horseshoe
from stanmake.models.formula.parameters import Scalar
from stanmake.models.formula.tuning.tunable import Tuned

SWEEPS = 12
# Slopes are drawn together where they are few, or have few rows each, up to this work a gradient.
FEW_SLOPES = 20
ROWS_A_SLOPE = 3
MOST_WORK = 30_000_000
# A slope's own scale and the first shared one are tried at these values, free of their bounds.
OWN = np.linspace(-12, 16, 113)
SHARED = np.linspace(-10, 5, 46)


@dataclass(frozen=True)
class MeanField:
    """The slopes w have the log-likelihood score @ w - w @ info @ w / 2."""

    prior: Horseshoe | R2D2
    scalars: tuple[Scalar, ...]
    scale: float
    info: np.ndarray
    score: np.ndarray

    @cached_property
    def _own_info(self) -> np.ndarray:
        return np.diag(self.info).clip(0)

    @cached_property
    def _log_prior(self) -> np.ndarray:
        return self.prior.log_density(OWN)

    def _variances(self, free: float) -> np.ndarray:
        shared = np.array([self.scalars[0].bounded(free), *(s.start for s in self.scalars[1:])])
        return self.prior.sds(OWN, shared, self.scale, len(self.score)) ** 2

    def _log_chances(
        self, variances: np.ndarray, info: np.ndarray, score: np.ndarray
    ) -> np.ndarray:
        """Of each own scale, along the last axis, with the slope integrated out."""
        gain = 1 + variances * info
        return self._log_prior + (score**2 * variances / gain - np.log(gain)) / 2

    def _shared(self, scores: np.ndarray) -> tuple[float, float]:
        """The mean and sd of the first shared scale, given each slope's score."""
        scalar, info = self.scalars[0], self._own_info[:, None]
        values = np.array([scalar.bounded(free) for free in SHARED])
        total = scalar.prior.log_density(values) + np.log(np.gradient(values))
        for k, free in enumerate(SHARED):
            chances = self._log_chances(self._variances(free), info, scores[:, None])
            top = chances.max(axis=1, keepdims=True)
            total[k] += np.sum(top[:, 0] + np.log(np.exp(chances - top).sum(axis=1)))
        centre, spread = _moments(special.softmax(total), SHARED)
        return float(centre), float(spread)

    def tuned(self, start: float) -> Tuned:
        info, means, centre = self._own_info, np.zeros(len(self.score)), start
        pull, spread = self.score.copy(), 1.0
        for sweep in range(SWEEPS):
            variances = self._variances(centre)
            # The strongest goes first, so that its correlates do not take its place.
            for k in np.argsort(-(self.score**2) / (info + 1e-300)):
                score = pull[k] + info[k] * means[k]
                log_chances = self._log_chances(variances, info[k], score)
                chances = np.exp(log_chances - log_chances.max())
                mean = score * (chances @ (variances / (1 + variances * info[k]))) / chances.sum()
                pull -= self.info[k] * (mean - means[k])
                means[k] = mean
            if sweep % 4 == 2:
                centre, spread = self._shared(pull + info * means)
        scores, variances = pull + info * means, self._variances(centre)
        chances = special.softmax(self._log_chances(variances, info[:, None], scores[:, None]), 1)
        # The normal prior that would shrink each slope as much.
        left = np.sum(chances / (1 + variances * info[:, None]), axis=1)
        sds = np.sqrt(np.sum(chances * variances / (1 + variances * info[:, None]), axis=1) / left)
        own_centre, own_spread = _moments(chances, OWN)
        data = {"local_centre": own_centre, "local_spread": own_spread}
        others = self.scalars[1:]
        return Tuned(
            data | {"slope_info": info, "slope_score": scores},
            np.array([centre, *(scalar.free(scalar.start) for scalar in others)]),
            np.array([spread, *(scalar.spread for scalar in others)]),
            sds,
        )


def _moments(chances: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = chances @ grid
    return mean, np.sqrt((chances @ grid**2 - mean**2).clip((grid[1] - grid[0]) ** 2 / 4))


def in_full(info: np.ndarray, score: np.ndarray, rows: int) -> StanData:
    """The information as a root, to draw the slopes together; or no root, to draw them apart."""
    root, count = np.zeros((len(score), 0)), len(score)
    is_worthwhile = count <= FEW_SLOPES or rows < ROWS_A_SLOPE * count
    if is_worthwhile and count * min(count, rows) ** 2 <= MOST_WORK:
        values, vectors = np.linalg.eigh(info)
        kept = values > 1e-9 * values.max()
        root = vectors[:, kept] * np.sqrt(values[kept])
    return {
        "slope_rank": root.shape[1],
        "info_root": root.T,
        "info_root_transposed": root,
        "root_score": score @ root / np.sum(root**2, axis=0),
    }
