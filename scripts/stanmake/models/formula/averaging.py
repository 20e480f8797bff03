"""The average of a prediction over normally distributed group effects."""

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np
from scipy import special

from stanmake import late
from stanmake.data.table import Table
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.structure import Etas, Predictor
from stanmake.models.formula.terms.base import GroupChoice

# A prediction from linear predictors and the scalars' draws.
Predicted = Callable[[Etas, np.ndarray], np.ndarray]
# Between the noise of two targets, as rows by draws. Pairs that are independent have none.
Covariances = dict[frozenset[str], np.ndarray]
# Beyond this many sds, the normal distribution holds under 2e-9 of its mass.
TAIL = 6
# Wider effects than this, which only a prior's tail gives, get no finer a rule.
WIDEST = 32
# Nested rules grow as a power of the number of targets, so past this they give way to points.
MOST_NESTED = 2
NODES_AN_AXIS = {2: 23, 3: 9, 4: 5}
POINTS = 1024
# A curve's parameter has units of its own, so its sd does not tell how fine a rule it needs.
CURVE_WIDTH = 6


def normal_rule(sd: float) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal nodes and weights, for effects of at most this sd on a link's scale.

    For smooth functions, even steps converge geometrically; Gauss and Hermite's rule would need
    the square of the sd in nodes. An exponential moves the mass out by the sd.
    """
    count = int(np.ceil((TAIL + min(sd, TAIL)) * sd))
    nodes = np.arange(-count, count + 1) / sd
    weights = np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def covariances_of(
    predictors: Sequence[Predictor], table: Table, parts: Parts, choice: GroupChoice
) -> Covariances:
    """Those that linked group effects give."""
    found: Covariances = {}
    for one, other in combinations(predictors, 2):
        pairs = (a.covariance(b, table, parts, choice) for a in one.terms for b in other.terms)
        if shared := [covariance for covariance in pairs if covariance is not None]:
            found[frozenset([one.target, other.target])] = np.sum(shared, axis=0)
    return found


def average(
    predicted: Predicted,
    etas: Etas,
    sds: Etas,
    scalars: np.ndarray,
    covariances: Covariances | None = None,
) -> np.ndarray:
    """The mean of `predicted` where each target in `sds` has normal noise."""
    if not sds:
        return predicted(etas, scalars)
    if len(sds) > MOST_NESTED:
        return average_by_points(predicted, etas, sds, scalars, covariances or {})
    moves, sds, covariances = _given_first(sds, covariances or {})
    largest = np.max([np.abs(move).max(axis=0) for move in moves.values()], axis=0)
    # Draws are sorted into a few rules, so that one wide draw does not slow all the rest.
    widths = 2 ** np.ceil(np.log2(largest.clip(1, WIDEST)))
    totals = []
    for width in np.unique(widths):
        chosen = widths == width
        own_etas, own_sds, own_moves = (
            {name: values[:, chosen] for name, values in own.items()} for own in (etas, sds, moves)
        )
        left, total = {pair: v[:, chosen] for pair, v in covariances.items()}, np.zeros(())
        for node, weight in zip(*normal_rule(width), strict=True):
            moved = own_etas | {n: own_etas[n] + node * move for n, move in own_moves.items()}
            total = total + weight * average(predicted, moved, own_sds, scalars[:, chosen], left)
        totals.append(total)
    return np.concatenate(totals, axis=-1)[..., np.argsort(np.argsort(widths, kind="stable"))]


def average_by_points(
    predicted: Predicted, etas: Etas, sds: Etas, scalars: np.ndarray, covariances: Covariances
) -> np.ndarray:
    """As `average`, whatever the targets' units and number, but less exact where they are many."""
    steps: list[Etas] = []
    while sds:
        moves, sds, covariances = _given_first(sds, covariances)
        steps.append(moves)
    total = np.zeros(())
    for point, weight in zip(*_points(len(steps)), strict=True):
        moved = dict(etas)
        for node, moves in zip(point, steps, strict=True):
            moved |= {name: moved[name] + node * move for name, move in moves.items()}
        total = total + weight * predicted(moved, scalars)
    return total


def _points(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal points and weights: a grid, or an even spread with exact covariances."""
    if dimensions < 2:
        nodes, weights = normal_rule(CURVE_WIDTH) if dimensions else (np.zeros(1), np.ones(1))
        return nodes[:, None][:, :dimensions], weights
    if dimensions in NODES_AN_AXIS:
        nodes, weights = special.roots_hermitenorm(NODES_AN_AXIS[dimensions])
        picks = np.array(list(product(range(len(nodes)), repeat=dimensions)))
        return nodes[picks], (weights / weights.sum())[picks].prod(axis=1)
    sobol = late.module("scipy.stats.qmc").Sobol(dimensions, rng=0)
    half = special.ndtri(sobol.random(POINTS // 2))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.concatenate([half, -half]), np.full(POINTS, 1 / POINTS)


def _given_first(sds: Etas, covariances: Covariances) -> tuple[Etas, Etas, Covariances]:
    """A step of Cholesky's: how far one sd of the first target moves each, and the noise left."""
    first, *others = sds
    divisor = np.where(sds[first] > 0, sds[first], 1)
    pairs = {name: frozenset([first, name]) for name in others}
    moves = {n: covariances[pair] / divisor for n, pair in pairs.items() if pair in covariances}
    left_sds = {name: sds[name] for name in others}
    for name, move in moves.items():
        left_sds[name] = np.sqrt((sds[name] ** 2 - move**2).clip(0))
    left = {pair: values for pair, values in covariances.items() if first not in pair}
    for one, other in combinations(moves, 2):
        pair = frozenset([one, other])
        left[pair] = left.get(pair, 0) - moves[one] * moves[other]
    return {first: sds[first]} | moves, left_sds, left
