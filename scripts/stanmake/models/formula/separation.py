"""Whether some coefficients can run off to infinity with no row's likelihood ever falling.

Each row has a side: 1 if its likelihood only gains as its linear predictor rises (a success), -1
if as it falls (a failure, a zero count), and 0 if it is pinned (Albert and Anderson 1984).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stanmake.models.formula.response import Rows
from stanmake.models.formula.structure import Predictor, Structure

LEAST_SAMPLE = 2000
MOST_ROUNDS = 20
MOST_STEPS = 80
# Against the steps of about 1 that separated rows take.
STILL = 1e-6
LINKS_WITH_NO_FLOOR = ("log", "logit", "probit", "cloglog", "cauchit", "softplus")
ENDS_FOLLOW_THE_MEAN = ("tweedie", "ordered_beta")


@dataclass(frozen=True)
class Sided:
    """Predictors of one design that could run off together, and each row's side."""

    predictors: list[Predictor]
    sides: np.ndarray
    # What the sides are the ends of.
    subject: str


def sided(structure: Structure, rows: Rows) -> Iterator[Sided]:
    response, means = structure.response, structure.means
    if response.family.is_stacked and response.family.support.discrete:
        for level, share in enumerate(response.shares(rows)):
            # The base has no predictor: it vanishes as all the others rise.
            if level or len(means) > 1:
                sides = (share == 1).astype(np.int8) - (share == 0)
                subject = f"the share of {response.levels[level]}"
                yield Sided([means[level - 1]] if level else means, sides, subject)
    for predictor in structure.predictors:
        if (found := _sides_of(structure, predictor, rows)) is not None:
            yield Sided([predictor], found, response.text)


def _sides_of(structure: Structure, predictor: Predictor, rows: Rows) -> np.ndarray | None:
    response, y = structure.response, rows["y"]
    family, sides = response.family, np.zeros(len(y), dtype=np.int8)
    if predictor.target in ("hu", "zi", "zoi"):
        sides = np.where(np.isin(y, family.atoms), 1, -1).astype(np.int8)
        # A censored row may or may not be at an atom.
        return np.where(rows.get("censored", False), np.int8(0), sides)
    if predictor.target != "mu":
        return None
    # A hurdle's zeros tell nothing of the mean.
    is_hurdle = any(parameter.name == "hu" for parameter in family.parameters)
    if response.is_ordinal:
        sides[y == 1], sides[y == len(response.levels)] = -1, 1
    elif family.name in ENDS_FOLLOW_THE_MEAN or (
        family.support.discrete and predictor.link in LINKS_WITH_NO_FLOOR and not is_hurdle
    ):
        sides[y == 0] = -1
        sides[y == rows.get("trials", family.support.high)] = 1
    if "censored" in rows and (censored := rows["censored"]).any():
        is_open_above = rows["censor_high"] >= family.support.high
        is_open_below = rows["censor_low"] <= family.support.low
        sides[censored] = (is_open_above.astype(np.int8) - is_open_below)[censored]
    return sides if sides.any() else None


def separating(x: np.ndarray, sides: np.ndarray) -> np.ndarray | None:
    """A direction that moves some rows to their side and none away, if there is one.

    A sample that has none proves that the table has none. One that has is given the rows that
    its direction wrongs, and tried again.
    """
    chosen = _sample(x, sides)
    for _ in range(MOST_ROUNDS if x.size else 0):
        if (direction := _direction(x[chosen], sides[chosen])) is None:
            return None
        moves = x @ direction
        wrongs = np.where(sides == 0, np.abs(moves), -sides * moves)
        wrongs[chosen] = 0
        wronged = np.flatnonzero(wrongs > 100 * STILL)
        if not len(wronged):
            return direction
        worst_first = wronged[np.argsort(-wrongs[wronged])]
        chosen = np.union1d(chosen, worst_first[:: 1 + len(wronged) // LEAST_SAMPLE])
    return None


def _sample(x: np.ndarray, sides: np.ndarray) -> np.ndarray:
    size = max(LEAST_SAMPLE, 5 * x.shape[1])
    if len(x) <= size:
        return np.arange(len(x))
    chosen = np.random.default_rng(0).choice(len(x), size, replace=False)
    # A rare level has to be in it.
    rare = np.flatnonzero(np.ptp(x[chosen], axis=0) <= 1e-9 * np.abs(x[chosen]).max(axis=0))
    return np.union1d(chosen, [end(x[:, k]) for k in rare for end in (np.argmin, np.argmax)] or 0)


def _direction(x: np.ndarray, sides: np.ndarray) -> np.ndarray | None:
    """Newton's method on the logistic loss, until a step proves the matter either way."""
    sizes = np.sqrt(np.mean(np.square(x), axis=0))
    sizes[sizes == 0] = 1
    signed = np.vstack([x[sides >= 0], -x[sides <= 0]]) / sizes
    position = np.zeros(x.shape[1])
    for _ in range(MOST_STEPS):
        margins = signed @ position
        if margins.min() > 1:
            return position / sizes
        misses = 1 / (1 + np.exp(margins.clip(-30, 300)))
        weighted = signed * np.sqrt(misses * (1 - misses))[:, None]
        curvature = weighted.T @ weighted
        ridge = 1e-13 * np.trace(curvature) + 1e-300
        step = np.linalg.solve(curvature + ridge * np.eye(len(position)), signed.T @ misses)
        moves = signed @ step
        # Then positive weights balance the signed rows, so that no direction can favour all.
        if ((1 - misses) * moves).max() < 0.7:
            return None
        if moves.min() > -STILL:
            return step / sizes
        position += step * _stride(margins, moves)
    return None


def _stride(margins: np.ndarray, moves: np.ndarray) -> float:
    """The largest of 1, 1/2, 1/4... that does not raise the loss."""
    loss, stride = np.logaddexp(0, -margins).sum(), 1.0
    while stride > 1e-3 and np.logaddexp(0, -margins - stride * moves).sum() > loss * (1 + 1e-12):
        stride /= 2
    return stride
