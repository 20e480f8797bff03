"""Tunes the changes of variable in stan/formula/terms/areas.stan, which describes them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stanmake.models.base import StanData
from stanmake.models.formula.neighbourhood import Neighbourhood, factorised
from stanmake.models.formula.parameters import Scalar

STEP = 0.2
SWEEPS = 2
# The precisions of weak priors on the log of the sd, and on the log odds of the spatial share.
STEADYING = np.array([0.5, 0.3])


@dataclass(frozen=True)
class AreaFit:
    """Effects b of the areas, whose log-likelihood is score @ b - info @ b**2 / 2."""

    areas: Neighbourhood
    scalars: tuple[Scalar, ...]
    info: np.ndarray
    score: np.ndarray

    def _variances(self, free: np.ndarray) -> tuple[float, float]:
        """Those of the spatial part and of the unstructured part."""
        sd, share = (s.bounded(value) for s, value in zip(self.scalars, free, strict=True))
        return sd**2 * share, sd**2 * (1 - share)

    def _spatial(self, free: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """The share of each area's information that reaches the spatial part; its precision."""
        spatial, unstructured = self._variances(free)
        reaching = 1 / (1 + self.info * unstructured)
        diagonal = sparse.diags_array(self.info * reaching + 1e-8 / spatial)
        return reaching, self.areas.precision / spatial + diagonal

    def _log_marginal(self, free: np.ndarray) -> float:
        """The mean of each connected part is taken as free."""
        (spatial, unstructured), (reaching, precision) = self._variances(free), self._spatial(free)
        solver, score = factorised(precision), self.score * reaching
        total = np.log(reaching).sum() + unstructured * score @ self.score
        total += score @ solver.solve(score) - np.log(np.abs(solver.U.diagonal())).sum()
        starts = np.array([scalar.free(scalar.start) for scalar in self.scalars])
        total -= self.areas.rank * np.log(spatial) + STEADYING @ (free - starts) ** 2
        return float(total / 2)

    def improved(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Better values of the scalars, free of their bounds, and their standard errors."""
        curvature = STEADYING.copy()
        for k in [0, 1] * SWEEPS:
            unit = np.eye(2)[k]
            below, here, above = (self._log_marginal(free + s * unit) for s in (-STEP, 0, STEP))
            curvature[k] = max((2 * here - below - above) / STEP**2, STEADYING[k])
            free = free + unit * np.clip((above - below) / (2 * STEP * curvature[k]), -1, 1)
        return free, curvature**-0.5

    def effects(self, free: np.ndarray) -> np.ndarray:
        reaching, precision = self._spatial(free)
        spatial = factorised(precision).solve(self.score * reaching)
        unstructured = self._variances(free)[1] * reaching * (self.score - self.info * spatial)
        return self.areas.centred(spatial) + unstructured

    def stan_data(self, free: np.ndarray, scores: np.ndarray) -> StanData:
        """`scores` times 1 and the coefficients is the score, for any coefficients."""
        (spatial, unstructured), (reaching, precision) = self._variances(free), self._spatial(free)
        areas, (values, modes) = self.areas, self.areas.modes
        best = areas.centred(factorised(precision).solve(scores * reaching[:, None]))
        others = areas.rank - len(values)
        rest = (areas.precision.diagonal().sum() - values.sum()) / others if others else values[-1]
        reached = self.info * reaching
        # For each mode, and last for all other directions.
        prior = np.append(values, rest)
        seen = np.append(reached @ modes**2, reached[~areas.is_island].mean())
        trust = np.maximum(seen / (seen + prior / spatial), 1e-12)[:, None]
        along = modes.T @ best
        return {
            "area_info": self.info,
            "area_score": scores,
            "mode_count": len(values),
            "modes": modes,
            "mode_precision": prior,
            "mode_info": seen / np.maximum(1 - seen * unstructured, 1e-6),
            "mode_signal": along / trust[:-1],
            "rough_signal": (best - modes @ along) / trust[-1],
        }
