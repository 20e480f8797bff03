"""The rows of ar() in order of time, and what a stationary process does along them.

All values here are in units of the process's own stationary sd, with draws along the last axis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# The place of a neighbour that does not exist.
NOWHERE = -1


@dataclass(frozen=True)
class Between:
    """Some values, given one earlier and one later value each. A missing one correlates by 0."""

    with_before: np.ndarray
    with_after: np.ndarray

    @cached_property
    def _unexplained(self) -> np.ndarray:
        return 1 - (self.with_before * self.with_after) ** 2

    @cached_property
    def from_before(self) -> np.ndarray:
        return self.with_before * (1 - self.with_after**2) / self._unexplained

    @cached_property
    def from_after(self) -> np.ndarray:
        return self.with_after * (1 - self.with_before**2) / self._unexplained

    @cached_property
    def sd(self) -> np.ndarray:
        return np.sqrt((1 - self.with_before**2) * (1 - self.with_after**2) / self._unexplained)

    def mean(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.from_before * before + self.from_after * after


@dataclass(frozen=True)
class Timeline:
    """One series after another, each in order of time. A row's position here is its place."""

    series: np.ndarray
    # In steps.
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def before(self, places: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Each place's nearest earlier one of its series, among some sorted places."""
        return self._found(places, among, np.searchsorted(among, places, "left") - 1)

    def after(self, places: np.ndarray, among: np.ndarray) -> np.ndarray:
        return self._found(places, among, np.searchsorted(among, places, "right"))

    def _found(self, places: np.ndarray, among: np.ndarray, positions: np.ndarray) -> np.ndarray:
        found = np.full(len(places), NOWHERE)
        exists = (positions >= 0) & (positions < len(among))
        found[exists] = among[positions[exists]]
        return np.where(self.series[found] == self.series[places], found, NOWHERE)

    def gaps(self, places: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Infinite where the other is nowhere."""
        apart: np.ndarray = np.abs(self.times[places] - self.times[others])
        return np.where(others == NOWHERE, np.inf, apart)

    def correlation(self, ar: np.ndarray, places: np.ndarray, others: np.ndarray) -> np.ndarray:
        gaps, kinds = np.unique(self.gaps(places, others), return_inverse=True)
        return (ar ** gaps[:, None])[kinds]

    def between(
        self, ar: np.ndarray, places: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> Between:
        return Between(self.correlation(ar, places, before), self.correlation(ar, places, after))

    def walk(self, ar: np.ndarray, places: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """The process at some places, in any order, from independent standard shocks."""
        order = np.argsort(places)
        ordered = places[order]
        carry = self.correlation(ar, ordered, self.before(ordered, ordered))
        values = shocks[order] * np.sqrt(1 - carry**2)
        for row in range(1, len(values)):
            values[row] += carry[row] * values[row - 1]
        return values[np.argsort(order)]
