"""The average of a prediction over normally distributed group effects."""

from collections.abc import Callable, Mapping

import numpy as np

# Linear predictors by target, each as rows by draws.
Etas = dict[str, np.ndarray]
# Beyond this many sds, the normal distribution holds under 2e-9 of its mass.
TAIL = 6
# Wider effects than this, which only a prior's tail gives, get no finer a rule.
WIDEST = 32


def normal_rule(width: float) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal nodes and weights, for a function that turns within 1 / width.

    For smooth functions, even steps converge geometrically; Gauss and Hermite's rule would need
    the square of the width in nodes. An exponential moves the mass out by the width.
    """
    step = 1 / width
    count = int(np.ceil((TAIL + min(width, TAIL)) / step))
    nodes = step * np.arange(-count, count + 1)
    weights = np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def average(
    predicted: Callable[[Etas], np.ndarray],
    etas: Etas,
    sds: Mapping[str, np.ndarray],
    widths: Mapping[str, float],
) -> np.ndarray:
    """The mean of `predicted` where each target in `sds` has independent normal noise."""
    if not sds:
        return predicted(etas)
    target, *others = sds
    rest = {name: sds[name] for name in others}
    total = np.zeros(())
    for node, weight in zip(*normal_rule(widths[target]), strict=True):
        moved = etas | {target: etas[target] + node * sds[target]}
        total = total + weight * average(predicted, moved, rest, widths)
    return total


def widths_by_draw(sds: np.ndarray, unit: float) -> np.ndarray:
    """The rule that each draw needs, in few kinds: one wide draw should not slow all the rest."""
    return 2 ** np.ceil(np.log2((sds.max(axis=0) / unit).clip(1, WIDEST)))
