"""Bayesian R²: the variance of the fitted means, over that plus the modelled residual variance."""

import numpy as np

from stanmake.data.table import Table
from stanmake.models.base import Draws, Model, row_blocks, thinned

DRAWS = 1000


class _Spread:
    """A weighted variance over rows, for each draw. ArviZ's R² would need all rows at once."""

    def __init__(self) -> None:
        self.weight, self.sums = 0.0, np.zeros((2, 1))
        self.origin: np.ndarray | None = None

    def add(self, values: np.ndarray, weights: np.ndarray) -> None:
        self.origin = values[:1].copy() if self.origin is None else self.origin
        apart = values - self.origin
        self.weight += weights.sum()
        self.sums = self.sums + np.array([weights @ apart, weights @ apart**2])

    @property
    def variance(self) -> np.ndarray:
        return (self.sums[1] - self.sums[0] ** 2 / self.weight).clip(0) / (self.weight - 1)


def _row_weights(model: Model) -> np.ndarray:
    """Per trial, or the number of trials alone would seem to explain the counts."""
    seen = model.observations()
    return seen.weights if seen.trials is None else seen.weights / seen.trials.clip(1)


def r_squared(model: Model, draws: Draws) -> np.ndarray | None:
    """Draws of R² (Gelman et al. 2019), group effects included; None where it is not defined."""
    if not model.can_predict:
        return None
    weights, draws = _row_weights(model), thinned(draws, DRAWS)
    means, variances = _Spread(), np.zeros(1)
    with np.errstate(all="ignore"):
        for block in row_blocks(np.flatnonzero(model.fitted), draws):
            if (moments := model.moments(draws, block)) is None:
                return None
            mean, variance = np.broadcast_arrays(*moments)
            means.add(mean, weights[block])
            variances = variances + weights[block] @ variance
        explained, residual = means.variance, variances / means.weight
        return explained / (explained + residual) if np.isfinite(residual).mean() > 0.95 else None


def without_row_effects(model: Model, table: Table, draws: Draws, whole: np.ndarray) -> np.ndarray:
    """R² once what each row's own effect adds has moved from explained to unexplained."""
    groupings = model.outline.groupings
    if not any(grouping.is_row_effect for grouping in groupings):
        return whole
    shared = [grouping.name for grouping in groupings if not grouping.is_row_effect]
    has_average = model.outline.modelled["mu"] != "inverse"
    weights, draws = _row_weights(model), thinned(draws, DRAWS)
    own, common, apart = _Spread(), _Spread(), _Spread()
    with np.errstate(all="ignore"):
        for block in row_blocks(np.flatnonzero(model.fitted), draws):
            rows = table.take(block)
            with_own = model.predict(rows, draws, "mu")
            without = model.predict(
                rows, draws, "mu", "averaged" if has_average else "typical", shared
            )
            own.add(with_own, weights[block])
            common.add(without, weights[block])
            apart.add(with_own - without, weights[block])
        residual = own.variance * (1 - whole) / whole
        return common.variance / (common.variance + apart.variance + residual)
