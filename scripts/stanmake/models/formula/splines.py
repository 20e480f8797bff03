"""The penalised bases of s() and t2(), scaled as in mgcv so that `sds` means what it does in brms.

Wood (2017), Generalized Additive Models, chapter 5, defines them. Each comes as `Blocks` of
functions, whose weights are independent under the penalty.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from stanmake import late

# A thin plate has a knot at each distinct point. Past this many, it has a few hundred.
MOST_KNOTS = 2000
THINNED_KNOTS = 500
CELLS_AT_ONCE = 250_000
GOLDEN_STEP = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Cubics:
    """Cubic splines through values at knots. Past the ends they go straight on, or round again."""

    knots: np.ndarray
    # Knots by functions.
    values: np.ndarray
    is_cyclic: bool = False
    kind: Literal["cubics"] = "cubics"

    @cached_property
    def _splines(self) -> Any:
        ends = "periodic" if self.is_cyclic else "natural"
        return late.module("scipy.interpolate").CubicSpline(self.knots, self.values, bc_type=ends)

    def matrix(self, points: np.ndarray) -> np.ndarray:
        x = points[:, 0]
        if self.is_cyclic:
            return self._splines(x)
        inside = x.clip(self.knots[0], self.knots[-1])
        return self._splines(inside) + (x - inside)[:, None] * self._splines(inside, 1)

    def combined(self, weights: np.ndarray) -> "Cubics":
        values = self.values @ weights
        if self.is_cyclic:
            values[-1] = values[0]
        return replace(self, values=values)

    def penalty(self) -> np.ndarray:
        """The integrals of the products of their second derivatives, which are straight lines."""
        bends, widths = self._splines(self.knots, 2), np.diff(self.knots)
        middle, change = (bends[1:] + bends[:-1]) / 2, np.diff(bends, axis=0)
        return middle.T * widths @ middle + change.T * widths @ change / 12


@dataclass(frozen=True, eq=False)
class Plates:
    """Thin-plate splines of two inputs."""

    knots: np.ndarray
    # By functions: a weight for each knot, then those of 1 and of each input less `centre`.
    weights: np.ndarray
    centre: np.ndarray
    kind: Literal["plates"] = "plates"

    def matrix(self, points: np.ndarray) -> np.ndarray:
        count = len(self.knots)
        result = _flat(points, self.centre) @ self.weights[count:]
        step = max(1, CELLS_AT_ONCE // count)
        for start in range(0, len(points), step):
            some = slice(start, start + step)
            result[some] += _radial(points[some], self.knots) @ self.weights[:count]
        return result

    def combined(self, weights: np.ndarray) -> "Plates":
        return replace(self, weights=self.weights @ weights)


@dataclass(frozen=True, eq=False)
class Products:
    """Sums of products of a curve in one input and a curve in another."""

    margins: tuple[Cubics, Cubics]
    # Products by functions. The second margin's curve changes fastest.
    weights: np.ndarray
    kind: Literal["products"] = "products"

    def matrix(self, points: np.ndarray) -> np.ndarray:
        first, second = (margin.matrix(points[:, [k]]) for k, margin in enumerate(self.margins))
        products = first[:, :, None] * second[:, None, :]
        return products.reshape(len(points), len(self.weights)) @ self.weights

    def combined(self, weights: np.ndarray) -> "Products":
        return replace(self, weights=self.weights @ weights)


type Splines = Cubics | Plates | Products


def splines_from_json(saved: dict[str, Any]) -> Splines:
    if saved["kind"] == "cubics":
        return _cubics_from_json(saved)
    if saved["kind"] == "plates":
        return Plates(
            np.array(saved["knots"]), np.array(saved["weights"]), np.array(saved["centre"])
        )
    first, second = map(_cubics_from_json, saved["margins"])
    return Products((first, second), np.array(saved["weights"]))


def _cubics_from_json(saved: dict[str, Any]) -> Cubics:
    return Cubics(np.array(saved["knots"]), np.array(saved["values"]), saved["is_cyclic"])


@dataclass(frozen=True)
class Blocks:
    """Blocks of functions that share an sd each; then the constant and the straight ones."""

    functions: Splines
    blocks: tuple[int, ...]


def thin_plate(points: np.ndarray, k: int) -> Blocks:
    """The k leading eigenvectors of a spline with a knot at every point (Wood 2003)."""
    knots, centre = np.unique(points, axis=0), points.mean(axis=0)
    if len(knots) > MOST_KNOTS:
        knots = _thinned(knots, max(THINNED_KNOTS, 3 * k))
    radial, flat = _radial(knots, knots), _flat(knots, centre)
    straight = flat.shape[1]
    vectors = _leading_eigenvectors(radial, k)
    # Of the bases for weights that leave straight functions alone, mgcv takes this one.
    allowed = np.linalg.qr((vectors.T @ flat)[::-1], "complete").Q[::-1, ::-1][:, :-straight]
    weights = vectors @ allowed
    penalty = np.zeros((k, k))
    penalty[:-straight, :-straight] = weights.T @ radial @ weights
    functions: Splines
    if points.shape[1] == 1:
        functions = Cubics(knots[:, 0], np.hstack([radial @ weights, flat]))
    else:
        every = late.module("scipy.linalg").block_diag(weights, np.eye(straight))
        functions = Plates(knots, every, centre)
    matrix = functions.matrix(points)
    sizes = np.sqrt(np.mean(matrix**2, axis=0))
    penalty /= np.outer(sizes, sizes)
    penalty *= _penalty_scale(matrix / sizes, penalty)
    columns = np.hstack([_whitening(penalty, k - straight), np.eye(k)[:, -straight:]])
    return Blocks(functions.combined(columns / sizes[:, None]), (k - straight,))


def cubic(x: np.ndarray, k: int, period: tuple[float, float] | None = None) -> Blocks:
    """With knots at quantiles of the distinct values. It is cyclic if it has a period's ends."""
    cardinal, penalty, straight = _cardinal(x, k, period)
    rank = len(penalty) - straight.shape[1]
    penalty *= _penalty_scale(cardinal.matrix(x[:, None]), penalty)
    return Blocks(cardinal.combined(np.hstack([_whitening(penalty, rank), straight])), (rank,))


def tensor(points: np.ndarray, margins: list[tuple[Cubics, int]]) -> Blocks:
    """Curved by curved, straight by curved, and curved by straight (Wood et al. 2013)."""
    (first, first_rank), (second, second_rank) = margins
    numbers = np.arange(first.values.shape[1] * second.values.shape[1])
    grid = numbers.reshape(first.values.shape[1], -1)
    curved, straight = grid[:first_rank], grid[first_rank:]
    blocks = [curved[:, :second_rank], straight[:, :second_rank], curved[:, second_rank:]]
    order = np.concatenate([block.ravel() for block in (*blocks, straight[:, second_rank:])])
    products = Products((first, second), np.eye(len(order))[:, order])
    largest = np.abs(products.matrix(points)).sum(axis=1).max()
    scaled = products.combined(np.eye(len(order)) / largest)
    return Blocks(scaled, tuple(block.size for block in blocks))


def margin(smooth: Blocks, x: np.ndarray) -> tuple[Cubics, int]:
    """A smooth of one input as a side of `tensor`: each part has a mean square of 1."""
    assert isinstance(smooth.functions, Cubics)
    squares, [rank] = np.mean(smooth.functions.matrix(x[:, None]) ** 2, axis=0), smooth.blocks
    squares[:rank] = squares[:rank].mean()
    return smooth.functions.combined(np.diag(squares**-0.5)), rank


def _cardinal(
    x: np.ndarray, k: int, period: tuple[float, float] | None
) -> tuple[Cubics, np.ndarray, np.ndarray]:
    """Splines that are each 1 at a knot; their penalty; and the weights of the straight ones."""
    knots = np.quantile(np.union1d(x, period or []), np.linspace(0, 1, k))
    if period:
        cardinal = Cubics(knots, np.eye(k - 1)[np.arange(k) % (k - 1)], is_cyclic=True)
        return cardinal, cardinal.penalty(), np.ones((k - 1, 1))
    cardinal = Cubics(knots, np.eye(k))
    return cardinal, cardinal.penalty(), _flat(knots[:, None], x.mean(keepdims=True))


def _flat(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(points)), points - centre])


def _radial(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    squares = np.zeros((len(points), len(knots)))
    for own, other in zip(points.T, knots.T, strict=True):
        squares += np.subtract.outer(own, other) ** 2
    if points.shape[1] == 1:
        return squares * np.sqrt(squares)
    return squares * np.log(squares + 1e-300)


def _thinned(knots: np.ndarray, count: int) -> np.ndarray:
    """Evenly along a line. In a plane, even steps might all fall on one row of a lattice."""
    shares = np.arange(count) * GOLDEN_STEP % 1 if knots.shape[1] > 1 else np.linspace(0, 1, count)
    places = (shares * (len(knots) - 1)).round().astype(int)
    return knots[np.unique(places)]


def _leading_eigenvectors(matrix: np.ndarray, count: int) -> np.ndarray:
    """Those with the largest eigenvalues of either sign, in falling order."""
    if count == len(matrix):
        return np.eye(count)
    if len(matrix) <= THINNED_KNOTS or 10 * count > len(matrix):
        values, vectors = np.linalg.eigh(matrix)
    else:
        start = np.arange(len(matrix)) * GOLDEN_STEP % 1
        scaled = matrix / np.abs(matrix).max()
        values, vectors = late.module("scipy.sparse.linalg").eigsh(scaled, count, v0=start)
    largest = np.argsort(np.abs(values))[-count:]
    falling = np.argsort(-values[largest])
    return vectors[:, largest[falling]]


def _penalty_scale(matrix: np.ndarray, penalty: np.ndarray) -> float:
    """mgcv's, which frees the penalty of the input's units."""
    return float(np.linalg.norm(matrix, np.inf) ** 2 / np.linalg.norm(penalty, 1))


def _whitening(penalty: np.ndarray, rank: int) -> np.ndarray:
    """Weights on which the penalty is a plain sum of squares."""
    values, vectors = np.linalg.eigh(penalty)
    return vectors[:, -rank:] / np.sqrt(values[-rank:].clip(1e-16 * values[-1]))
