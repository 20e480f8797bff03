"""From standard normals to the scalars and correlations, free of bounds. See docs/geometry.md."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

KNOTS = np.linspace(-2.75, 2.75, 11)
SHARPNESS = 4.0
# The normal scores at which a warp is fitted to quantiles.
SCORES = np.linspace(-3.4, 3.4, 35)
# The penalty on a warp's bends, for one effective draw.
STIFFNESS = 20
MOST_ROUNDS = 12
# Steps of each Metropolis walker.
WALK = 80
# A round's weights are tempered until this share of its draws counts.
LEAST_SHARE = 0.15
# No stretch of a warp is flatter than this share of its middle.
LEAST_SLOPE = 0.15
# So many of a warp's slopes lie near a wall, and have at most this share of the inner ones.
OUTER, WALL_SLOPE = 3, 0.45
# The same share for a correlation that is in no pair, whose walls may be on either side.
TAIL_SLOPE = 1.2
# No draw counts as rougher than this.
WALL = 15


class Pair(NamedTuple):
    """The sds of an intercept and of a slope on a column whose mean is `lever`."""

    intercept: int
    slope: int
    # Their correlation's place, if they have one.
    cor: int | None
    lever: float

    def _shear(self, values: np.ndarray) -> np.ndarray:
        """Less this, a correlation near its end follows the slope's sd, which the data may know."""
        return np.sign(self.lever) * (values[self.intercept] - np.log(np.cosh(values[self.slope])))

    def _closeness(self, values: np.ndarray) -> np.ndarray:
        """The cosine of half the angle between the intercept and the slope times the lever."""
        cor = 0 * values[0] if self.cor is None else values[self.cor]
        return np.sqrt(special.expit(2 * np.sign(self.lever) * cor))

    def to_sds(self, values: np.ndarray) -> np.ndarray:
        """Turns the total and the balance into log sds, in place. Returns the log Jacobian."""
        if self.cor is not None:
            values[self.cor] += self._shear(values)
        closeness, balance = self._closeness(values), values[self.slope]
        half_gap = np.arcsinh(closeness * np.sinh(balance))
        log_length = np.log(2 * closeness * np.cosh(balance))
        middle = values[self.intercept] - log_length
        values[self.intercept] = middle + half_gap
        values[self.slope] = middle - half_gap - np.log(abs(self.lever))
        return log_length - np.log(np.cosh(half_gap))

    def from_sds(self, values: np.ndarray) -> None:
        closeness = self._closeness(values)
        half_gap = (values[self.intercept] - values[self.slope] - np.log(abs(self.lever))) / 2
        balance = np.arcsinh(np.sinh(half_gap) / closeness)
        values[self.intercept] += np.log(2 * closeness * np.cosh(balance)) - half_gap
        values[self.slope] = balance
        if self.cor is not None:
            values[self.cor] -= self._shear(values)


@dataclass(frozen=True)
class ScaleMap:
    """Correlates the raw values, warps each, and then turns pairs into sds."""

    mixing: np.ndarray
    centre: np.ndarray
    # A warp's slope on the far left, and by how much that changes at each knot.
    spread: np.ndarray
    bends: np.ndarray
    pairs: tuple[Pair, ...] = ()
    # Once fitted: how far the raw values' log density is from a standard normal's, on average.
    roughness: float = 0.0

    @classmethod
    def around(cls, free: np.ndarray, spread: np.ndarray, pairs: tuple[Pair, ...]) -> "ScaleMap":
        centre, spread = free.copy(), spread.copy()
        for pair in pairs:
            pair.from_sds(centre)
        return cls(np.eye(len(free)), centre, spread, np.zeros((len(free), len(KNOTS))), pairs)

    def warped(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And the log Jacobian, up to a constant."""
        mixed = self.mixing @ raw
        beyond = SHARPNESS * (mixed[:, None] - KNOTS[:, None])
        bends = self.bends[:, :, None]
        values = self.centre[:, None] + self.spread[:, None] * mixed
        values += (bends * np.logaddexp(0, beyond)).sum(axis=1) / SHARPNESS
        slopes = self.spread[:, None] + (bends * special.expit(beyond)).sum(axis=1)
        return values, np.log(slopes).sum(axis=0)

    def unpaired(self, warped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        free, log_jacobian = warped.copy(), np.zeros(warped.shape[1])
        for pair in self.pairs:
            log_jacobian += pair.to_sds(free)
        return free, log_jacobian

    @property
    def middle(self) -> np.ndarray:
        """What raw values of zero give."""
        return self.unpaired(self.warped(np.zeros((len(self.centre), 1)))[0])[0][:, 0]

    def fitted(
        self, log_density: Callable[[np.ndarray], np.ndarray], moved: list[int], count: int
    ) -> "ScaleMap":
        """The map that suits a density of the `moved` values, by adaptive importance sampling."""
        found, rng = self, np.random.default_rng(0)
        widening, was_close = 1 + 1 / np.sqrt(len(moved)), False
        for _ in range(MOST_ROUNDS):
            raw = np.zeros((len(self.centre), count))
            raw[moved] = widening * _even_normals(len(moved), count, rng)
            warped, log_slopes = found.warped(raw)
            free, log_jacobian = found.unpaired(warped)
            own = log_density(free) + log_slopes + log_jacobian
            own = np.where(np.isfinite(own), own, -np.inf)
            if np.isfinite(own).mean() < LEAST_SHARE:
                break
            squares = (raw**2).sum(axis=0)
            weights, is_close = _tempered(own + 0.5 * squares / widening**2)
            misfit = own + 0.5 * squares
            roughness = np.abs(misfit - np.median(misfit)).clip(max=WALL).mean()
            found = replace(found._matching(warped[moved], weights, moved), roughness=roughness)
            if is_close and was_close:
                break
            widening, was_close = 1 + 0.6 / np.sqrt(len(moved)), is_close
        return found

    def explored(
        self, log_density: Callable[[np.ndarray], np.ndarray], moved: list[int], count: int
    ) -> "ScaleMap":
        """Fitted again to Metropolis walks, which find the arms that importance sampling misses."""
        rng, raw = np.random.default_rng(0), np.zeros((len(self.centre), count))
        raw[moved] = _even_normals(len(moved), count, rng)

        def height(warped: np.ndarray) -> np.ndarray:
            free, log_jacobian = self.unpaired(warped)
            return np.nan_to_num(log_density(free) + log_jacobian, nan=-np.inf, posinf=-np.inf)

        walkers, kept = self.warped(raw)[0], []
        heights, spread = height(walkers), walkers.std(axis=1)
        for step in range(WALK):
            # By turns along the difference of two other walkers, and far along one axis.
            jumps = walkers[:, rng.permutation(count)] - walkers[:, rng.permutation(count)]
            jumps *= rng.uniform(0.1, 0.7, count)
            if step % 2:
                axes, jumps = rng.choice(moved, count), np.zeros_like(jumps)
                jumps[axes, range(count)] = 1.5 * spread[axes] * rng.standard_t(2, count)
            tried = height(walkers + jumps)
            is_taken = tried - heights > -rng.exponential(size=count)
            walkers, heights = walkers + jumps * is_taken, np.where(is_taken, tried, heights)
            if step >= WALK // 2 and not step % 4:
                kept.append(walkers[moved])
        draws = np.hstack(kept)
        return self._matching(draws, np.full(draws.shape[1], 1 / draws.shape[1]), moved)

    def cautious(self, cor_count: int) -> "ScaleMap":
        """Flatter where the correlations, which come last, meet walls that move with the sds.

        The tail that is left over costs a few gradients, where a wall would cause divergences.
        """
        centre, spread, bends = self.centre.copy(), self.spread.copy(), self.bends.copy()
        levers = {pair.cor: pair.lever for pair in self.pairs}
        for cor in range(len(centre) - cor_count, len(centre)):
            slopes = spread[cor] + np.cumsum([0, *bends[cor]])
            inner = slopes[OUTER:-OUTER].mean()
            if cor in levers:
                outer = slice(None, OUTER) if levers[cor] > 0 else slice(-OUTER, None)
                slopes[outer] = slopes[outer].clip(max=WALL_SLOPE * inner)
            else:
                slopes = slopes.clip(max=TAIL_SLOPE * inner)
            spread[cor], bends[cor] = slopes[0], np.diff(slopes)
        flatter, zeros = replace(self, spread=spread, bends=bends), np.zeros((len(centre), 1))
        centre += (self.warped(zeros)[0] - flatter.warped(zeros)[0])[:, 0]
        return replace(flatter, centre=centre)

    def _matching(self, draws: np.ndarray, weights: np.ndarray, moved: list[int]) -> "ScaleMap":
        """The Gaussian copula of weighted draws."""
        mixing, centre, spread, bends = (
            array.copy() for array in (self.mixing, self.centre, self.spread, self.bends)
        )
        effective, scores = 1 / (weights @ weights), np.empty_like(draws)
        for row, place in enumerate(moved):
            order = np.argsort(draws[row])
            below = np.cumsum(weights[order]) - weights[order] / 2
            scores[row, order] = special.ndtri(below.clip(1e-6, 1 - 1e-6))
            found = _warp(scores[row, order], draws[row, order], effective)
            centre[place], spread[place], bends[place] = found
        covariance = scores * weights @ scores.T
        sds = np.sqrt(np.diag(covariance))
        trust = effective / (effective + len(moved))
        correlation = trust * covariance / np.outer(sds, sds) + (1 - trust) * np.eye(len(moved))
        mixing[np.ix_(moved, moved)] = np.linalg.cholesky(correlation)
        return replace(self, mixing=mixing, centre=centre, spread=spread, bends=bends)


def _even_normals(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normals with next to no chance in their margins or correlations."""
    scores = special.ndtri((np.arange(count) + 0.5) / count)
    draws = rng.standard_normal((size, count))
    for _ in range(2):
        draws = np.linalg.solve(np.linalg.cholesky(draws @ draws.T), draws)
        draws = scores[draws.argsort(axis=1).argsort(axis=1)]
    return draws


def _tempered(log_weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Weights that add up to one, and whether they needed no tempering."""
    for power in 0.7 ** np.arange(80):
        weights = np.exp(power * (log_weights - log_weights.max()))
        weights /= weights.sum()
        if weights @ weights * LEAST_SHARE * len(weights) < 1:
            break
    return weights, bool(power == 1)


def _warp(
    scores: np.ndarray, values: np.ndarray, effective: float
) -> tuple[float, float, np.ndarray]:
    """A centre, spread and bends through sorted draws. The fewer they are, the straighter it is."""
    # The few outermost draws say little of their quantiles.
    grid = SCORES[(min(scores[2], -1) < SCORES) & (max(scores[-3], 1) > SCORES)]
    quantiles, precision = np.interp(grid, scores, values), np.exp(-(grid**2) / 4)
    ramps = np.logaddexp(0, SHARPNESS * (grid[:, None] - KNOTS)) / SHARPNESS
    design = np.column_stack([np.ones(len(grid)), grid, ramps])
    ridge = np.diag([0, 0, *np.full(len(KNOTS), STIFFNESS / effective)])
    found = np.linalg.solve(design.T * precision @ design + ridge, design.T * precision @ quantiles)
    middle = np.diff(np.interp([-1, 1], scores, values))[0] / 2
    slopes = np.cumsum(found[1:]).clip(LEAST_SLOPE * middle + 1e-12)
    bends = np.diff(slopes)
    centre = np.average(quantiles - slopes[0] * grid - ramps @ bends, weights=precision)
    return float(centre), slopes[0], bends
