"""Learns, from a window of the warm-up, the numbers for the change of variable in rewriting.py.

`sd * z` suits groups with few data. With many, z must shrink as sd grows, along a narrow, bent
ridge. `normal(mean, sd)` suits those, and with few data is a funnel. Here the log-likelihood of
each group's effect e is taken to be `pull * e - weight * e^2 / 2`. That gives e a mean and a spread
for any sd, and the sampler moves its distance from that mean, in units of that spread.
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
from stanmake.engine.rewriting import moved_name

# The variance of the gradient of log sd measures how tightly the effects hold their sd. A change
# must leave at most this share of it: if they are as written, and if they were changed before.
WORTHWHILE, WORTHWHILE_AGAIN = 0.9, 0.5
NUDGE = 1e-4


class Window(NamedTuple):
    """Of effects `mean + factor @ z`. Arrays are iterations by groups by a matrix or a column."""

    mean: np.ndarray
    factor: np.ndarray
    z: np.ndarray
    # Of minus the log density: in z, and in the log of all sds at once.
    gradients: np.ndarray
    on_sd: np.ndarray


class Likelihood(NamedTuple):
    """For each group: a square matrix of weights, and a column of pulls."""

    weights: np.ndarray
    pulls: np.ndarray

    def given(self, mean: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of z, and the Cholesky factor of its covariance."""
        covariance = np.linalg.inv(np.eye(factor.shape[-1]) + factor.mT @ self.weights @ factor)
        centre = covariance @ factor.mT @ (self.pulls - self.weights[..., :1] * mean)
        return centre, np.linalg.cholesky(covariance)

    def moved(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The new parameter; and what holding it still, and not z, adds to the gradient in sd."""
        centre, root = self.given(window.mean, window.factor)
        moved = np.linalg.inv(root) @ (window.z - centre)
        next_centre, next_root = self.given(window.mean, window.factor * np.exp(NUDGE))
        work = (window.gradients * (next_centre + next_root @ moved - window.z)).sum(axis=(2, 3))
        growth = np.log(np.linalg.det(next_root) / np.linalg.det(root))
        return moved, (work - growth).sum(axis=1) / NUDGE


def centred(state: State, bulk: Trace, every: tuple[Effects, ...]) -> State | None:
    """The state with its effects changed, if that is better. Its metric must be learnt again."""
    scales = metric.fisher_scales(bulk.positions, bulk.gradients) if every else None
    if scales is None:
        return None
    numbers = state.centring or ((),) * len(every)
    changed, position = list(numbers), json.loads(state.position)
    for place, own in enumerate(every):
        columns = bulk.variables == moved_name(own)
        with suppress(FloatingPointError, LinAlgError), np.errstate(all="raise", under="ignore"):
            if columns.any() and (found := _better(own, bulk, numbers[place])):
                changed[place], position[moved_name(own)] = found
                scales[columns] = 1
    if tuple(changed) == numbers:
        return None
    inverse = metric.rounded(scales) ** 2
    return replace(state, centring=tuple(changed), position=json.dumps(position), metric=inverse)


def _better(own: Effects, bulk: Trace, old: Numbers) -> tuple[Numbers, list[Any]] | None:
    """New numbers, and the last iteration's place under them."""
    window = _window(own, bulk, old)
    new = _estimate(own, window)
    moved, added = _likelihood(own, new, window.z.shape[2]).moved(window)
    now = bulk.gradients[:, bulk.variables == own.sd].sum(axis=1)
    if (window.on_sd + added).var() >= (WORTHWHILE_AGAIN if old else WORTHWHILE) * now.var():
        return None
    last = _rounded(moved[-1, ..., 0].T)
    return new, (last if own.has_several_sds else last[0]).tolist()


def _window(own: Effects, bulk: Trace, numbers: Numbers) -> Window:
    """Undoes the change that is in force."""
    sds = bulk.values[own.sd].reshape(len(bulk.steps), 1, -1, 1)
    size, columns = sds.shape[2], bulk.variables == moved_name(own)
    mean = bulk.values[own.mean] if own.mean in bulk.values else np.array(float(own.mean or 0))
    mean = mean.reshape(-1, 1, 1, 1)
    factor = sds * (bulk.values[own.correlation][:, None] if own.correlation else np.eye(size))
    x, g = (_by_group(own, rows[:, columns], size) for rows in (bulk.positions, bulk.gradients))
    on_sd = bulk.gradients[:, bulk.variables == own.sd].sum(axis=1)
    if numbers:
        likelihood = _likelihood(own, numbers, size)
        centre, root = likelihood.given(mean, factor)
        window = Window(mean, factor, centre + root @ x, np.linalg.inv(root).mT @ g, on_sd)
        return window._replace(on_sd=on_sd - likelihood.moved(window)[1])
    if own.mean:
        on_sd = on_sd + (g * (x - mean)).sum(axis=(1, 2, 3))
        return Window(mean, factor, (x - mean) / sds, g * sds, on_sd)
    return Window(mean, factor, x, g, on_sd)


def _estimate(own: Effects, window: Window) -> Numbers:
    mean, factor, z, gradients, _ = window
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
    pulls = _rounded((weights @ (mean + factor @ z) - slopes).mean(axis=0))[..., 0]
    numbers = np.vstack([stored.T, pulls]) if own.correlation else np.hstack([stored.T, pulls.T])
    return tuple(numbers.ravel().tolist())


def _likelihood(own: Effects, numbers: Numbers, size: int) -> Likelihood:
    """Reads the numbers as the program does."""
    if own.correlation:
        root, pulls = np.split(np.reshape(numbers, (-1, size)), [size])
        return Likelihood((root @ root.T)[None], pulls[..., None])
    weights, pulls = np.reshape(numbers, (size, 2, -1)).transpose(1, 2, 0)[..., None]
    return Likelihood(weights * np.eye(size), pulls)


def _by_group(own: Effects, rows: np.ndarray, size: int) -> np.ndarray:
    """Stan lays out a matrix column by column, and an array vector by vector."""
    if own.correlation:
        return rows.reshape(len(rows), -1, size, 1)
    return rows.reshape(len(rows), size, -1).mT[..., None]


def _rounded(values: np.ndarray) -> np.ndarray:
    return metric.rounded(values.ravel()).reshape(values.shape)
