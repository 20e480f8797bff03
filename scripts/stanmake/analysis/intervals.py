"""Posterior intervals, of the mass and kind that a study asks for."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Interval:
    mass: float = 0.95
    is_highest_density: bool = False

    @property
    def percent(self) -> str:
        return f"{100 * self.mass:.4g}%"

    @property
    def words(self) -> str:
        kind = "highest-density" if self.is_highest_density else "equal-tailed"
        return f"{self.percent} {kind} interval"

    def bounds(self, draws: np.ndarray, on_draws: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Along the last axis. With `on_draws` both ends are draws, so that counts stay whole."""
        if self.is_highest_density:
            return self._shortest(np.sort(draws))
        tails = [(1 - self.mass) / 2, (1 + self.mass) / 2]
        lower, upper = np.quantile(draws, tails, -1, method="nearest" if on_draws else "linear")
        return lower, upper

    def _shortest(self, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same ends as ArviZ's `hdi`, without the second that its import costs."""
        count = ordered.shape[-1]
        span = math.floor(self.mass * count)
        with np.errstate(invalid="ignore"):
            widths = ordered[..., span:] - ordered[..., : count - span]
        # Two infinite ends have no width to compare.
        first = np.where(np.isnan(widths), np.inf, widths).argmin(axis=-1)
        ends = np.take_along_axis(ordered, first[..., None] + np.array([0, span]), axis=-1)
        ends = np.where(np.isnan(ordered[..., -1:]), np.nan, ends)
        return ends[..., 0], ends[..., 1]
