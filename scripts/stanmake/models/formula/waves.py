"""Sine waves on a box, which stand in for a Gaussian process (Solin and Särkkä 2020)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Kernel:
    """A Matérn covariance. Frequencies are multiplied by the length-scale."""

    words: str
    # Matérn's ν.
    smoothness: float
    # The room that the box needs beyond the data, in length-scales. The box's walls then take
    # about 2% from the variance of the nearest point.
    room: float

    def log_peak(self, dimensions: int) -> float:
        """Of the spectral density, at a variance and a length-scale of 1."""
        half, nu = dimensions / 2, self.smoothness
        return float(half * np.log(2 * np.pi / nu) + np.log(special.poch(nu, half)))

    def log_fall(self, squared_frequency: np.ndarray, dimensions: int) -> np.ndarray:
        """How far the log spectral density lies below its peak."""
        nu = self.smoothness
        return (nu + dimensions / 2) * np.log1p(squared_frequency / (2 * nu))

    def share_above(self, frequency: float, dimensions: int) -> float:
        """The share of the variance at higher frequencies."""
        return float(special.fdtrc(dimensions, 2 * self.smoothness, frequency**2 / dimensions))

    def frequency_leaving(self, share: float, dimensions: int) -> float:
        """The inverse of `share_above`."""
        ratio = special.fdtri(dimensions, 2 * self.smoothness, 1 - share)
        return float(np.sqrt(dimensions * ratio))


# The squared exponential is Matérn's limit, which a million meets to six digits.
KERNELS = {
    "exp_quad": Kernel("squared-exponential", 1e6, 1.4),
    "matern52": Kernel("Matérn 5/2", 2.5, 1.6),
    "matern32": Kernel("Matérn 3/2", 1.5, 1.7),
    "exponential": Kernel("exponential", 0.5, 2.0),
}


@dataclass(frozen=True, eq=False)
class Waves:
    """Each is zero on the walls of the box and beyond them, and has a mean square of 1 inside."""

    low: np.ndarray
    sides: np.ndarray
    # Waves by inputs: how many half periods fit along each side.
    orders: np.ndarray

    @classmethod
    def lowest(cls, low: np.ndarray, sides: np.ndarray, frequency: float, most: int) -> Self:
        """Those up to a frequency, or the `most` lowest."""
        counts = np.ceil(frequency * sides / np.pi).clip(1, most).astype(int)
        every = cls(low, sides, np.indices(tuple(counts)).reshape(len(sides), -1).T + 1)
        squares = every.squared_frequencies
        count = np.clip(np.count_nonzero(squares <= frequency**2) + 1, 1, most)
        chosen = np.argsort(squares, kind="stable")[:count]
        return cls(low, sides, every.orders[chosen])

    @property
    def squared_frequencies(self) -> np.ndarray:
        return np.square(np.pi * self.orders / self.sides).sum(axis=1)

    def matrix(self, points: np.ndarray) -> np.ndarray:
        angles = np.pi * ((points - self.low) / self.sides).clip(0, 1)
        result = np.ones((len(points), len(self.orders)))
        for angle, orders in zip(angles.T, self.orders.T, strict=True):
            sines = np.sqrt(2) * np.sin(np.outer(angle, np.arange(orders.max() + 1)))
            result *= sines[:, orders]
        return result

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(*(np.array(saved[name]) for name in ("low", "sides", "orders")))
