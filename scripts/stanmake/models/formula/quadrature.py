"""Integrals of rows' likelihood over normal effects on their linear predictor, draw by draw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

# Up to this many effects have a grid of nodes, and more have random ones.
MOST_EFFECTS = 3
RANDOM_PAIRS = 16
MOST_STEPS = 60
# The rule is centred to within this many of the integrand's sds.
CLOSE_ENOUGH = 0.25
# In sds of the effects.
LONGEST_STEP = 3


@dataclass(frozen=True)
class Integrand:
    """Sets of rows, each set with independent standard normal effects of its own."""

    # Each row's log-likelihood, by draws, when its linear predictor is shifted so.
    log_lik: Callable[[np.ndarray], np.ndarray]
    # What a unit of each effect adds to each row: effects by rows by draws.
    loadings: np.ndarray
    # The first row of each set, whose rows lie together.
    starts: np.ndarray

    def spread(self, by_set: np.ndarray) -> np.ndarray:
        rows = self.loadings.shape[1]
        if len(self.starts) in (1, rows):
            return by_set
        return np.repeat(by_set, np.diff(self.starts, append=rows), axis=-2)

    def gather(self, by_row: np.ndarray) -> np.ndarray:
        if len(self.starts) == by_row.shape[-2]:
            return by_row
        if len(self.starts) == 1:
            return by_row.sum(axis=-2, keepdims=True)
        return np.add.reduceat(by_row, self.starts, axis=-2)

    def shift(self, effects: np.ndarray) -> np.ndarray:
        if len(self.starts) == 1:
            return np.einsum("krs,ks->rs", self.loadings, effects[:, 0])
        return np.sum(self.loadings * self.spread(effects), axis=0)

    def precision(self, curvature: np.ndarray) -> np.ndarray:
        """What the rows say of the effects, as sets by draws by effects by effects."""
        if len(self.starts) == 1 and len(self.loadings) > MOST_EFFECTS:
            return ((self._by_draw * curvature.T[:, None]) @ self._by_draw.mT)[None]
        products = self.gather(self.loadings[:, None] * self.loadings * curvature)
        return np.moveaxis(products, (0, 1), (2, 3))

    def reach(self, root: np.ndarray) -> np.ndarray:
        """The sd of each row's shift, given a root of the effects' covariance."""
        if len(self.starts) == 1 and len(self.loadings) > MOST_EFFECTS:
            return np.linalg.norm(root[:, :, 0].T @ self._by_draw, axis=1).T
        return np.linalg.norm(np.einsum("irs,ijrs->jrs", self.loadings, self.spread(root)), axis=0)

    @cached_property
    def _by_draw(self) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(self.loadings, -1, 0))

    def log_value(self, effects: np.ndarray, log_lik: np.ndarray | None = None) -> np.ndarray:
        log_lik = self.log_lik(self.shift(effects)) if log_lik is None else log_lik
        total = self.gather(log_lik) - 0.5 * np.sum(effects**2, axis=0)
        return np.fmax(total, -np.inf)


@cache
def _rule(effects: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes, and log weights for a function that is to be divided by (2 pi)^(effects / 2)."""
    if effects == 1:
        # Even steps under a sinh reach the long tails that a single row can have.
        steps = np.arange(-8, 9) / 2
        nodes, weights = np.sinh(steps), np.cosh(steps) / 2
    else:
        nodes, weights = np.polynomial.hermite_e.hermegauss(7 if effects == 2 else 5)
        weights = weights * np.exp(nodes**2 / 2)
    log_weights = np.log(weights / np.sqrt(2 * np.pi))
    grid = np.array(list(product(range(len(nodes)), repeat=effects)))
    return nodes[grid], log_weights[grid].sum(axis=1)


def _covariance_root(integrand: Integrand, curvature: np.ndarray) -> np.ndarray:
    """An upper triangle, as effects by effects by sets by draws."""
    count, matrices = len(integrand.loadings), integrand.precision(curvature)
    if count == 1:
        return np.moveaxis(1 / np.sqrt(1 + matrices), (3, 2), (0, 1))
    # The diagonal's share keeps a huge matrix of low rank positive when it is rounded.
    matrices = matrices + np.eye(count) * (1 + 1e-12 * matrices)
    return np.moveaxis(np.linalg.inv(np.linalg.cholesky(matrices)), (3, 2), (0, 1))


def _peak(integrand: Integrand, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By Newton's method, with shorter steps wherever one fails to climb."""
    centre = integrand.log_lik(integrand.shift(effects))
    height = integrand.log_value(effects, centre)
    trust, width = np.ones_like(height), 1e-3 * np.abs(integrand.loadings).max(axis=0).clip(1e-9)
    for _ in range(MOST_STEPS):
        shift = integrand.shift(effects)
        up, down = integrand.log_lik(shift + width), integrand.log_lik(shift - width)
        slope, curvature = (
            np.nan_to_num(values, posinf=0, neginf=0)
            for values in ((up - down) / (2 * width), (2 * centre - up - down) / width**2)
        )
        root = _covariance_root(integrand, curvature.clip(0, 1e100))
        pull = integrand.gather(integrand.loadings * slope) - effects
        standard = np.einsum("ij...,i...->j...", root, pull)
        step = np.einsum("ij...,j...->i...", root, standard)
        distance = np.linalg.norm(standard, axis=0)
        if not (trust * distance > CLOSE_ENOUGH).any():
            return np.where(distance <= CLOSE_ENOUGH, effects + step, effects), root
        length = np.abs(step).max(axis=0)
        tried = effects + step * trust * LONGEST_STEP / np.maximum(length, LONGEST_STEP)
        there = integrand.log_lik(integrand.shift(tried))
        reached = integrand.log_value(tried, there)
        climbs = reached > height
        effects, height = np.where(climbs, tried, effects), np.where(climbs, reached, height)
        centre = np.where(integrand.spread(climbs), there, centre)
        trust = np.where(climbs, np.minimum(2 * trust, 1), trust / 4)
        # A linear predictor may be in any units, so differences are taken over a share of its sd.
        width = integrand.reach(root).clip(1e-12) / 4
    return effects, root


def _nodes(count: int, draws: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """As `_rule`, with each node as effects by 1 by draws."""
    if count <= MOST_EFFECTS:
        nodes, log_weights = _rule(count)
        yield from zip(nodes[:, :, None, None], log_weights, strict=True)
        return
    # Each draw has nodes of its own, so that their errors cancel over the draws.
    for node in np.random.default_rng(draws).standard_normal((RANDOM_PAIRS, count, 1, draws)):
        log_weight = np.sum(node**2, axis=0) / 2 - np.log(2 * RANDOM_PAIRS)
        yield from ((node, log_weight), (-node, log_weight))


def log_integral(integrand: Integrand, start: np.ndarray | None = None) -> np.ndarray:
    """Each set's log-likelihood with its effects integrated out, as sets by draws."""
    count, _, draws = integrand.loadings.shape
    with np.errstate(all="ignore"):
        zeros = np.zeros((count, len(integrand.starts), draws))
        peak, root = _peak(integrand, zeros if start is None else start)
        height = np.nan_to_num(integrand.log_value(peak), neginf=0)
        laplace = height + np.log(np.diagonal(root)).sum(axis=-1)

        def drop(node: np.ndarray) -> np.ndarray:
            return integrand.log_value(peak + np.einsum("ij...,j...->i...", root, node)) - height

        # Two sds from its peak a normal integrand has dropped by 2, and then needs no nodes.
        if np.abs(drop(np.full((count, 1, 1), 2 / np.sqrt(count))) + 2).max() < 1e-4:
            return laplace
        terms = (np.exp(drop(node) + log_weight) for node, log_weight in _nodes(count, draws))
        return laplace + np.log(sum(terms))
