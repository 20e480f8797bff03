"""The average of a prediction over normally distributed group effects."""

from collections.abc import Callable

import numpy as np

from stanmake.models.formula.structure import Etas

# A prediction from linear predictors and the scalars' draws.
Predicted = Callable[[Etas, np.ndarray], np.ndarray]
# Beyond this many sds, the normal distribution holds under 2e-9 of its mass.
TAIL = 6
# Wider effects than this, which only a prior's tail gives, get no finer a rule.
WIDEST = 32


def normal_rule(sd: float) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal nodes and weights, for effects of at most this sd on a link's scale.

    For smooth functions, even steps converge geometrically; Gauss and Hermite's rule would need
    the square of the sd in nodes. An exponential moves the mass out by the sd.
    """
    count = int(np.ceil((TAIL + min(sd, TAIL)) * sd))
    nodes = np.arange(-count, count + 1) / sd
    weights = np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def average(predicted: Predicted, etas: Etas, sds: Etas, scalars: np.ndarray) -> np.ndarray:
    """The mean of `predicted` where each target in `sds` has independent normal noise."""
    if not sds:
        return predicted(etas, scalars)
    target = next(iter(sds))
    # Draws are sorted into a few rules, so that one wide draw does not slow all the rest.
    widths = 2 ** np.ceil(np.log2(sds[target].max(axis=0).clip(1, WIDEST)))
    totals = []
    for width in np.unique(widths):
        chosen = widths == width
        own_etas, own_sds = ({n: v[:, chosen] for n, v in d.items()} for d in (etas, sds))
        sd, total = own_sds.pop(target), np.zeros(())
        for node, weight in zip(*normal_rule(width), strict=True):
            moved = own_etas | {target: own_etas[target] + node * sd}
            total = total + weight * average(predicted, moved, own_sds, scalars[:, chosen])
        totals.append(total)
    return np.concatenate(totals, axis=-1)[..., np.argsort(np.argsort(widths, kind="stable"))]
