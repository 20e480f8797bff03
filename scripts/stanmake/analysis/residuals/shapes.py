"""The shapes that residuals are tested for, each as a weighted least-squares fit."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Shape(Protocol):
    def fit(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, int]:
        """The fitted values, and how many parameters they took."""


@dataclass(frozen=True)
class Curve:
    """A constant and these columns."""

    columns: tuple[np.ndarray, ...] = ()

    def fit(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, int]:
        basis = np.column_stack([np.ones(len(values)), *self.columns])
        weighted = basis.T * weights
        solution, _, rank, _ = np.linalg.lstsq(weighted @ basis, weighted @ values, rcond=1e-12)
        return basis @ solution, int(rank)


@dataclass(frozen=True)
class Levels:
    """A mean for each level; with `along`, a line for each."""

    codes: np.ndarray
    along: np.ndarray | None = None
    # Whether the lines share one slope.
    are_parallel: bool = False

    def fit(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, int]:
        means, count = _slopes(self.codes, np.ones(len(values)), values, weights)
        if self.along is None:
            return means, count
        within = self.along - _slopes(self.codes, np.ones(len(values)), self.along, weights)[0]
        codes = np.zeros_like(self.codes) if self.are_parallel else self.codes
        lines, slopes = _slopes(codes, within, values, weights)
        return means + lines, count + slopes


def _slopes(
    codes: np.ndarray, x: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """Each level's line through zero."""
    squares = np.bincount(codes, weights * x**2)
    varies = squares > 1e-14
    slopes = np.bincount(codes, weights * x * values) / np.where(varies, squares, np.inf)
    return slopes[codes] * x, int(varies.sum())


def standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean()) / (x.std() or 1)


def ranks(x: np.ndarray) -> np.ndarray:
    """Standardised. Ties share their middle rank."""
    _, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    return standardised((np.cumsum(counts) - counts / 2)[index])


def spline(x: np.ndarray, freedom: int) -> Curve:
    """A natural cubic spline with knots at quantiles (Hastie et al. 2009, section 5.2.1)."""
    x = standardised(x)
    shares = np.linspace(0.02, 0.98, freedom + 1)
    knots = np.unique(np.quantile(x, shares, method="nearest"))
    if len(knots) <= freedom:
        knots = np.unique(np.quantile(np.unique(x), shares, method="nearest"))
    past = [(x - knot).clip(0) ** 3 for knot in knots]
    bends = [
        (own - past[-1]) / (knots[-1] - knot) for knot, own in zip(knots[:-1], past, strict=False)
    ]
    return Curve((x, *(standardised(bend - bends[-1]) for bend in bends[:-1])))
