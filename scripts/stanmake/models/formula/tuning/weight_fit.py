"""Tunes weights whose prior follows an sd and a length-scale, given a quadratic log-likelihood.

docs/smooths.md derives the change of variable.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from stanmake.models.base import StanData
from stanmake.models.formula.parameters import Scalar

MOST_STEPS = 25
ENOUGH_GAIN = 0.005
PROBE = 0.01
# Past these spreads of the free sd and length-scale, a mode says little of their posterior.
VAGUE = np.array([0.3, 0.2])
# Steps from the sd's first guess, free of its bounds.
SD_STEPS = np.linspace(-7, 4, 56)
# The smallest sd that is worked with, as a log share of the largest.
LEAST_LOG_SD = -20
# A weight need not heed those before it, if they move it by less than this share of its variance.
FAINT = 0.1


@dataclass(frozen=True)
class Estimate:
    """At some values of the scalars, free of their bounds, with the weights integrated out."""

    free: np.ndarray
    sds: np.ndarray
    log_posterior: float
    slope: np.ndarray
    curvature: np.ndarray
    # The weights' posterior means, in their prior sds.
    standard: np.ndarray

    @property
    def spread(self) -> np.ndarray:
        return np.sqrt(np.diag(np.linalg.inv(self.curvature)))


@dataclass(frozen=True)
class WeightFit:
    scalars: Sequence[Scalar]
    # Weights by draws, from scalars by draws.
    log_sds: Callable[[np.ndarray], np.ndarray]
    # The log-likelihood is score @ weights - weights @ info @ weights / 2.
    info: np.ndarray
    score: np.ndarray

    def typical(
        self, lengths: np.ndarray, before: np.ndarray | None
    ) -> tuple[Estimate, np.ndarray]:
        """The middle of the scalars' posterior, and their spreads. `lengths` span its range."""
        sd, length = self.scalars
        coarse = np.array([length.free(value) for value in lengths])
        starts = [np.array([sd.free(sd.start), free]) for free in coarse[::2]]
        mode = self._mode(starts if before is None else [before])
        if (mode.spread < VAGUE).all():
            return mode, mode.spread
        fine = mode.free[1] + mode.spread[1] * np.array([-2, -0.7, 0.7, 2])
        middle, spread = self._moments(sd.free(sd.start) + SD_STEPS, np.union1d(coarse, fine))
        return self._at(middle), np.maximum(spread, mode.spread / 2)

    def _moments(self, free_sds: np.ndarray, free_lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """By quadrature. One set of eigenvectors serves every sd."""
        sd, length = self.scalars
        variances, evidence = np.square([sd.bounded(free) for free in free_sds])[:, None], []
        for free in free_lengths:
            sds = _floored(self.log_sds(np.array([[1], [length.bounded(free)]]))[:, 0])
            values, vectors = np.linalg.eigh(self.info * np.outer(sds, sds))
            precisions = 1 + variances * values.clip(0)
            squares = variances * np.square(sds * self.score @ vectors)
            evidence.append(np.sum(squares / precisions - np.log(precisions), axis=1) / 2)
        by_length = _log_prior(length, free_lengths) + np.log(np.gradient(free_lengths))
        weights = special.softmax(evidence + _log_prior(sd, free_sds) + by_length[:, None])
        grid = np.array(np.meshgrid(free_sds, free_lengths))
        middle = np.sum(grid * weights, axis=(1, 2))
        return middle, np.sqrt(np.sum((grid - middle[:, None, None]) ** 2 * weights, axis=(1, 2)))

    def _mode(self, starts: Sequence[np.ndarray]) -> Estimate:
        """Fisher scoring, from the best of the starts."""
        here = max(map(self._at, starts), key=lambda found: found.log_posterior)
        for _ in range(MOST_STEPS):
            step = np.linalg.solve(here.curvature, here.slope)
            if step @ here.slope < ENOUGH_GAIN:
                break
            step /= max(1, np.abs(step).max())
            tried = (self._at(here.free + length * step) for length in 0.5 ** np.arange(5))
            better = next((e for e in tried if e.log_posterior > here.log_posterior), None)
            if better is None:
                break
            here = better
        return here

    def _at(self, free: np.ndarray) -> Estimate:
        count = len(free)
        # The point itself, then a step up in each scalar, then a step down.
        probes = free[:, None] + PROBE * np.c_[np.zeros(count), np.eye(count), -np.eye(count)]
        pairs = list(zip(self.scalars, probes, strict=True))
        logs = self.log_sds(np.array([[s.bounded(value) for value in row] for s, row in pairs]))
        prior = np.sum([_log_prior(scalar, row) for scalar, row in pairs], axis=0)
        up, down = slice(1, count + 1), slice(count + 1, None)
        sds = _floored(logs[:, 0])
        root = _root(self.info * np.outer(sds, sds))
        covariance = linalg.cho_solve((root, True), np.eye(len(sds)))
        standard = covariance @ (sds * self.score)
        evidence = standard @ (sds * self.score) / 2 - np.log(np.diag(root)).sum()
        learnt = np.eye(len(sds)) - covariance
        moves = (logs[:, up] - logs[:, down]) / (2 * PROBE)
        slope = (standard**2 - np.diag(learnt)) @ moves + (prior[up] - prior[down]) / (2 * PROBE)
        bends = (2 * prior[0] - prior[up] - prior[down]) / PROBE**2
        curvature = 2 * moves.T @ learnt**2 @ moves + np.diag(bends.clip(0.5))
        return Estimate(free, sds, float(evidence + prior[0]), slope, curvature, standard)

    def sequence(self, at: Estimate, non_centred: bool) -> tuple[np.ndarray, StanData]:
        """The order in which Stan makes the weights, and what the data say of each in its turn.

        That is given the weights before it, which are fainter, and with the others integrated out.
        """
        info = self.info * np.outer(at.sds, at.sds) * (0 if non_centred else 1)
        order = np.argsort(np.diag(info), kind="stable")
        sds, info = at.sds[order], info[np.ix_(order, order)]
        standard = np.zeros(len(order)) if non_centred else at.standard[order]
        root = _root(info[::-1, ::-1])[::-1, ::-1]
        beyond = np.triu(root, 1)
        own = (np.diag(info) - np.square(beyond).sum(axis=1)).clip(0)
        heeded = np.where(np.square(beyond).sum(axis=0) > FAINT, np.arange(len(order)), 0)
        is_heeded = np.arange(len(order)) < heeded[:, None]
        cross = np.diag(root)[:, None] * beyond.T * is_heeded
        return order, {
            "wave_info": own / sds**2,
            "wave_score": ((1 + own) * standard + cross @ standard) / sds,
            "heeded": heeded,
            "cross_info": (cross / np.outer(sds, sds))[is_heeded],
        }


def _floored(log_sds: np.ndarray) -> np.ndarray:
    return np.exp(log_sds.clip(max(log_sds.max() + LEAST_LOG_SD, -100)))


def _root(info: np.ndarray) -> np.ndarray:
    """Of the posterior precision, in prior sds. The margin outweighs rounding in `info`."""
    margin = 1e-10 * np.abs(info).max()
    return np.linalg.cholesky(info + (1 + margin) * np.eye(len(info)))


def _log_prior(scalar: Scalar, free: np.ndarray) -> np.ndarray:
    """With the Jacobian of its bounds, of which it has the lower at least."""
    values = np.array([scalar.bounded(value) for value in free])
    jacobian = free - 2 * np.logaddexp(0, free) if np.isfinite(scalar.bounds[1]) else free
    return scalar.prior.log_density(values) + jacobian
