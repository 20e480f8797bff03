"""Bayesian R²: the variance of the fitted means, over that plus the modelled residual variance."""

import numpy as np

from stanmake.models.base import Draws, Model, row_blocks, thinned

DRAWS = 1000


def r_squared(model: Model, draws: Draws) -> np.ndarray | None:
    """Draws of R² (Gelman et al. 2019), group effects included; None where it is not defined."""
    if not model.can_predict:
        return None
    seen = model.observations()
    # Per trial, or the number of trials alone would seem to explain the counts.
    row_weights = seen.weights if seen.trials is None else seen.weights / seen.trials.clip(1)
    draws = thinned(draws, DRAWS)
    # ArviZ's own function needs all rows at once.
    weight, sums, origin = 0.0, np.zeros((3, 1)), None
    with np.errstate(all="ignore"):
        for block in row_blocks(np.flatnonzero(model.fitted), draws):
            if (moments := model.moments(draws, block)) is None:
                return None
            mean, variance = moments
            origin = mean[:1].copy() if origin is None else origin
            parts = mean - origin, (mean - origin) ** 2, variance
            weights = row_weights[block]
            weight += weights.sum()
            sums = sums + np.array([weights @ part for part in np.broadcast_arrays(*parts)])
        explained = (sums[1] - sums[0] ** 2 / weight).clip(0) / (weight - 1)
        residual = sums[2] / weight
        return explained / (explained + residual) if np.isfinite(residual).mean() > 0.95 else None
