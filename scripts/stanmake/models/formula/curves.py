"""poly(), bs() and ns(): R's bases of several columns, learnt once and then held fixed."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import comb
from typing import Any, Literal

import numpy as np

from stanmake.errors import UserError

MOST_COLUMNS = 100


@dataclass(frozen=True)
class Polynomial:
    """Products of each input's polynomials, up to a total degree."""

    degree: int
    # For each input, the three-term recurrence's centres and squared norms. None for raw powers.
    centres: list[list[float]] | None
    norms: list[list[float]] | None
    kind: Literal["polynomial"] = "polynomial"

    def powers(self, count: int) -> list[tuple[int, ...]]:
        every = (powers[::-1] for powers in product(range(self.degree + 1), repeat=count))
        return [powers for powers in every if 1 <= sum(powers) <= self.degree]

    def labels(self, count: int) -> list[str]:
        return [".".join(map(str, powers)) for powers in self.powers(count)]

    def matrix(self, inputs: list[np.ndarray]) -> np.ndarray:
        own = [self._polynomials(x, number) for number, x in enumerate(inputs)]
        columns = [
            np.prod([own[number][power] for number, power in enumerate(powers)], axis=0)
            for powers in self.powers(len(inputs))
        ]
        return np.column_stack(columns)

    def _polynomials(self, x: np.ndarray, number: int) -> list[np.ndarray]:
        if self.centres is None or self.norms is None:
            return [x**power for power in range(self.degree + 1)]
        norms, found = self.norms[number], [np.ones(len(x))]
        for k, centre in enumerate(self.centres[number]):
            earlier = norms[k] / norms[k - 1] * found[k - 1] if k else 0
            found.append((x - centre) * found[k] - earlier)
        return [found[0], *(found[k] / np.sqrt(norms[k]) for k in range(1, len(found)))]


@dataclass(frozen=True)
class Spline:
    """B-splines. Natural ones go on as straight lines past the boundary."""

    degree: int
    # The boundary, and the inner knots between.
    knots: list[float]
    intercept: bool
    natural: bool
    kind: Literal["spline"] = "spline"

    def labels(self, count: int) -> list[str]:
        width = len(self.knots) + self.degree - (1 if self.intercept else 2)
        return [str(k + 1) for k in range(width - 2 if self.natural else width)]

    def matrix(self, inputs: list[np.ndarray]) -> np.ndarray:
        # Slow to import, and few studies need it.
        from scipy.interpolate import BSpline

        [x], ends = inputs, [self.knots[0], self.knots[-1]]
        knots = np.sort(self.knots + ends * self.degree)
        kept = np.eye(len(knots) - self.degree - 1)[:, 0 if self.intercept else 1 :]
        splines = BSpline(knots, kept, self.degree)
        if not self.natural:
            return np.asarray(splines(x))
        inside = np.clip(x, ends[0], ends[1])
        straight = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
        # The combinations that have no curvature at either end.
        return np.asarray(straight @ np.linalg.qr(splines(ends, 2).T, "complete").Q[:, 2:])


Curve = Polynomial | Spline


def curve_from_json(saved: dict[str, Any]) -> Curve:
    return Polynomial(**saved) if saved["kind"] == "polynomial" else Spline(**saved)


def _whole(options: dict[str, Any], name: str, default: int) -> int:
    value = options.get(name, default)
    if np.ndim(value) or value not in range(1, MOST_COLUMNS + 1):
        raise UserError(f"{name} runs from 1 to {MOST_COLUMNS}.")
    return int(value)


def _learn_polynomial(inputs: list[np.ndarray], options: dict[str, Any]) -> Curve:
    degree = _whole(options, "degree", 1)
    if comb(degree + len(inputs), degree) > MOST_COLUMNS + 1 or (degree + 1) ** len(inputs) > 1e6:
        raise UserError(f"a basis may have {MOST_COLUMNS} columns. Lower its degree.")
    if any(degree >= len(np.unique(x)) for x in inputs):
        raise UserError("it needs more distinct values than its degree. Lower it.")
    if options.get("raw"):
        return Polynomial(degree, None, None)
    centres, norms = zip(*(_recurrence(x, degree) for x in inputs), strict=True)
    return Polynomial(degree, list(centres), list(norms))


def _recurrence(x: np.ndarray, degree: int) -> tuple[list[float], list[float]]:
    centres, norms = list[float](), [float(len(x))]
    earlier, current = np.zeros(len(x)), np.ones(len(x))
    for k in range(degree):
        centres.append(float(x @ current**2 / norms[k]))
        following = (x - centres[k]) * current - norms[k] / norms[k - 1] * earlier
        earlier, current = current, following
        norms.append(float(current @ current))
    if not 0 < norms[-1] < np.inf:
        raise UserError("its degree is too high to work out. Lower it.")
    return centres, norms


def _learn_spline(inputs: list[np.ndarray], options: dict[str, Any], natural: bool) -> Curve:
    [x], degree = inputs, _whole(options, "degree", 3)
    intercept = bool(options.get("intercept"))
    ends = np.sort(np.ravel(options.get("Boundary.knots", [x.min(), x.max()]))).astype(float)
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise UserError("Boundary.knots takes two different numbers.")
    fewest = len(Spline(degree, ends.tolist(), intercept, natural).labels(1))
    if "knots" in options:
        inner = np.sort(np.ravel(options["knots"])).astype(float)
        if not ((ends[0] < inner) & (inner < ends[1])).all() or len(inner) > MOST_COLUMNS:
            raise UserError(
                f"up to {MOST_COLUMNS} knots must lie between {ends[0]:g} and {ends[1]:g}."
            )
    elif (df := _whole(options, "df", fewest)) < fewest:
        raise UserError(f"df must be at least {fewest}.")
    else:
        inner = _quantile_knots(x[(ends[0] <= x) & (x <= ends[1])], df - fewest, *ends)
    return Spline(degree, [float(knot) for knot in (ends[0], *inner, ends[1])], intercept, natural)


def _quantile_knots(x: np.ndarray, count: int, low: float, high: float) -> np.ndarray:
    """As in R, a knot on the boundary moves an eighth of the way to the next knot."""
    if not count:
        return np.empty(0)
    shares = np.arange(1, count + 1) / (count + 1)
    knots, between = np.quantile(x, shares), x[(low < x) & (x < high)]
    if not len(between):
        raise UserError("it needs more distinct values. Lower its df.")
    # R has no basis of full rank where every knot is on the same boundary.
    if (knots == low).all() or (knots == high).all():
        return np.quantile(between, shares)
    knots[knots == low] += (knots[knots > low].min() - low) / 8
    knots[knots == high] -= (high - knots[knots < high].max()) / 8
    return knots


# Each function's options in R's order, and how it is learnt from its inputs and those options.
CURVES: dict[str, tuple[tuple[str, ...], Callable[[list[np.ndarray], dict[str, Any]], Curve]]] = {
    "poly": (("degree", "raw", "simple"), _learn_polynomial),
    "bs": (
        ("df", "knots", "degree", "intercept", "Boundary.knots"),
        lambda inputs, options: _learn_spline(inputs, options, natural=False),
    ),
    "ns": (
        ("df", "knots", "intercept", "Boundary.knots"),
        lambda inputs, options: _learn_spline(inputs, options, natural=True),
    ),
}
