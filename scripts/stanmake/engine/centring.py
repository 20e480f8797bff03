"""Learns, from a window of the warm-up, the numbers for the change of variable in rewriting.py.

`sd * z` suits groups with few data. With many, z must shrink as sd grows, along a narrow, bent
ridge. `normal(mean, sd)` suits those, and with few data is a funnel. Here the log-likelihood of
each group's effect e is taken to be `pull * e - weight * e^2 / 2`. That gives e a mean and a spread
for any sd, and the sampler moves its distance from that mean, in units of that spread. The pull is
linear in the program's coefficients, so that the effects follow when an intercept or a slope moves.
"""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from stanmake.engine import metric
from stanmake.engine.cmdstan import Numbers, State, Trace
from stanmake.engine.effects import Effects
from stanmake.engine.rewriting import MOST_COEFFICIENTS, moved_name

# The gradients in log sd and in the coefficients show how tightly the effects hold those. A change
# must leave at most this share of their variance: a first change, and a later one.
WORTHWHILE, WORTHWHILE_AGAIN = 0.9, 0.6
# Steps of a random walk are each held tight by the others, yet together are nearly as free as their
# prior, and are best left as written. They show by the variances of z and of the new parameter.
NEARLY_FREE, TOO_WIDE = 0.5, 1.6
MOST_ITERATIONS = 75
NUDGE = 1e-4


class Window(NamedTuple):
    """Of effects `mean + factor @ z`. Arrays are iterations by groups by a matrix or a column."""

    mean: np.ndarray
    factor: np.ndarray
    # A one, and then the coefficients.
    terms: np.ndarray
    z: np.ndarray
    # Of minus the log density, in z.
    gradients: np.ndarray


class Likelihood(NamedTuple):
    """For each group: a square matrix of weights, and a matrix that turns the terms into pulls."""

    weights: np.ndarray
    pulls: np.ndarray

    def given(self, window: Window, stretch: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """The mean of z, and the Cholesky factor of its covariance."""
        factor = window.factor * stretch
        covariance = np.linalg.inv(np.eye(factor.shape[-1]) + factor.mT @ self.weights @ factor)
        pulls = self.pulls @ window.terms - self.weights[..., :1] * window.mean
        return covariance @ factor.mT @ pulls, np.linalg.cholesky(covariance)

    def moved(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The new parameter; and what holding it still, and not z, adds to the other gradients."""
        centre, root = self.given(window)
        moved = np.linalg.inv(root) @ (window.z - centre)
        next_centre, next_root = self.given(window, np.exp(NUDGE))
        work = (window.gradients * (next_centre + next_root @ moved - window.z)).sum(axis=(2, 3))
        growth = np.log(np.linalg.det(next_root) / np.linalg.det(root))
        on_pulls = window.factor @ root @ root.mT @ window.gradients
        on_terms = np.tensordot(on_pulls[..., 0], self.pulls)
        return moved, np.c_[(work - growth).sum(axis=1) / NUDGE, on_terms[:, 1:]]


def centred(state: State, bulk: Trace, every: tuple[Effects, ...]) -> State | None:
    """The state with its effects changed, if that is better. Its metric must be learnt again."""
    scales = metric.fisher_scales(bulk.positions, bulk.gradients) if every else None
    if scales is None:
        return None
    numbers, recent = state.centring or ((),) * len(every), bulk.since(-MOST_ITERATIONS)
    changed, position, is_alone = list(numbers), json.loads(state.position), len(every) == 1
    for place, own in enumerate(every):
        columns = bulk.variables == moved_name(own)
        with suppress(FloatingPointError, LinAlgError), np.errstate(all="raise", under="ignore"):
            if columns.any() and (found := _better(own, recent, numbers[place], is_alone)):
                changed[place], position[moved_name(own)] = found
                scales[columns] = 1
    if tuple(changed) == numbers:
        return None
    inverse = metric.rounded(scales) ** 2
    return replace(state, centring=tuple(changed), position=json.dumps(position), metric=inverse)


def _better(own: Effects, bulk: Trace, old: Numbers, is_alone: bool) -> tuple[Numbers, Any] | None:
    """New numbers, and the last iteration's place under them."""
    places = [
        place for name in own.coefficients for place in np.flatnonzero(bulk.variables == name)
    ]
    places = places[:MOST_COEFFICIENTS]
    coefficients = bulk.positions[:, places]
    on_sd = bulk.gradients[:, bulk.variables == own.sd].sum(axis=1)
    before = np.c_[on_sd, bulk.gradients[:, places]]
    window, added = _window(own, bulk, coefficients, old)
    new = _estimate(own, window)
    moved, adds = _likelihood(own, new, window).moved(window)
    free, wide = (np.median(values.var(axis=0)) for values in (window.z, moved))
    # Nested groups look the same, but diverge if only some of their levels are changed.
    if is_alone and free > NEARLY_FREE and wide > TOO_WIDE:
        as_written = window.mean + window.factor @ window.z if own.mean else window.z
        return ((), _last(own, as_written)) if old else None
    share = _tightness(before - added + adds, coefficients) / _tightness(before, coefficients)
    return (new, _last(own, moved)) if share < (WORTHWHILE_AGAIN if old else WORTHWHILE) else None


def _last(own: Effects, values: np.ndarray) -> Any:
    last = _rounded(values[-1, ..., 0].T)
    return (last if own.has_several_sds else last[0]).tolist()


def _tightness(gradients: np.ndarray, coefficients: np.ndarray) -> float:
    """The geometric mean for log sd, and for the coefficients in units of their own spread."""
    gradients, spread = gradients - gradients.mean(axis=0), coefficients - coefficients.mean(axis=0)
    on_sd, on_rest = np.sum(gradients[:, 0] ** 2), np.sum((gradients[:, 1:] @ spread.T) ** 2)
    return float(np.sqrt(on_sd * on_rest) if spread.size else on_sd)


def _window(
    own: Effects, bulk: Trace, coefficients: np.ndarray, numbers: Numbers
) -> tuple[Window, np.ndarray]:
    """Undoes the change that is in force, and gives what that has added to the other gradients."""
    sds = bulk.values[own.sd].reshape(len(bulk.steps), 1, -1, 1)
    size, columns = sds.shape[2], bulk.variables == moved_name(own)
    mean = bulk.values[own.mean] if own.mean in bulk.values else np.array(float(own.mean or 0))
    factor = sds * (bulk.values[own.correlation][:, None] if own.correlation else np.eye(size))
    terms = np.c_[np.ones(len(sds)), coefficients][:, None, :, None]
    x, g = (_by_group(own, rows[:, columns], size) for rows in (bulk.positions, bulk.gradients))
    window, added = Window(mean.reshape(-1, 1, 1, 1), factor, terms, x, g), np.zeros_like(terms)
    if numbers:
        likelihood = _likelihood(own, numbers, window)
        centre, root = likelihood.given(window)
        window = window._replace(z=centre + root @ x, gradients=np.linalg.inv(root).mT @ g)
        return window, likelihood.moved(window)[1]
    if own.mean:
        window = window._replace(z=(x - window.mean) / sds, gradients=g * sds)
        added[:, 0, 0, 0] = -(window.z * window.gradients).sum(axis=(1, 2, 3))
    return window, added[:, 0, :, 0]


def _estimate(own: Effects, window: Window) -> Numbers:
    mean, factor, terms, z, gradients = window
    # The likelihood's share of the gradient in the effects themselves. By Stein's identity, its
    # covariance with the whole gradient is its mean derivative.
    slopes = np.linalg.inv(factor).mT @ (gradients - z)
    products = ((slopes - slopes.mean(axis=0)) @ (factor @ gradients).mT).mean(axis=0)
    prior = (factor @ factor.mT).mean(axis=(0, 1))
    if own.correlation:
        # The symmetric weights whose product with the prior's covariance comes nearest.
        values, axes = np.linalg.eigh(prior)
        turned = axes.T @ (products + products.mT).mean(axis=0) @ axes
        values, axes = np.linalg.eigh(axes @ (turned / np.add.outer(values, values)) @ axes.T)
        stored = metric.rounded(axes * np.sqrt(values.clip(0)) @ axes.T)
        weights = stored.T @ stored
    else:
        stored = _rounded(np.diagonal(products, axis1=1, axis2=2).clip(0) / np.diag(prior))
        weights = stored[..., None] * np.eye(z.shape[2])
    pulls = (weights @ (mean + factor @ z) - slopes)[..., 0]
    variances = 1 / (1 / np.diag(prior) + np.diagonal(weights, axis1=-2, axis2=-1))
    lines = _regression(pulls, terms[:, 0, 1:, 0], variances)
    lines = lines if own.correlation else lines.mT
    return (*lines.ravel().tolist(), *stored.T.ravel().tolist())


def _regression(pulls: np.ndarray, coefficients: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Terms by groups by sds. Many groups' errors add up, so doubtful slopes are shrunk."""
    count, width = coefficients.shape
    basis, triangle = np.linalg.qr(coefficients - coefficients.mean(axis=0))
    along = np.tensordot(basis.T, pulls, 1)
    residuals = pulls - np.tensordot(basis, along, 1)
    noise = (variances * residuals.var(axis=0)).sum() * count / max(count - width - 1, 1)
    found = (variances * along**2).sum(axis=(1, 2), keepdims=True)
    kept = along * (1 - noise / found.clip(noise + 1e-300))
    slopes = _rounded(np.tensordot(np.linalg.inv(triangle), kept, 1))
    constants = _rounded(pulls.mean(axis=0) - np.tensordot(coefficients.mean(axis=0), slopes, 1))
    return np.concatenate([constants[None], slopes])


def _likelihood(own: Effects, numbers: Numbers, window: Window) -> Likelihood:
    """Reads the numbers as the program does."""
    width, (_, groups, size, _) = window.terms.shape[2], window.z.shape
    lines, weights = np.split(np.array(numbers), [width * groups * size])
    pulls = _by_group(own, lines.reshape(width, -1), size)[..., 0].transpose(1, 2, 0)
    if own.correlation:
        root = weights.reshape(size, size)
        return Likelihood((root @ root.T)[None], pulls)
    return Likelihood(_by_group(own, weights[None], size)[0] * np.eye(size), pulls)


def _by_group(own: Effects, rows: np.ndarray, size: int) -> np.ndarray:
    """Stan lays out a matrix column by column, and an array vector by vector."""
    if own.correlation:
        return rows.reshape(len(rows), -1, size, 1)
    return rows.reshape(len(rows), size, -1).mT[..., None]


def _rounded(values: np.ndarray) -> np.ndarray:
    return metric.rounded(values.ravel()).reshape(values.shape)
