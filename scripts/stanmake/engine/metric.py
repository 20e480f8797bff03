"""The sampler's metric, from draws and their gradients together.

It is the linear map that brings the posterior nearest to a standard normal in Fisher divergence
(Seyboldt, Carlson and Carpenter 2026, arXiv:2603.18845). For a normal posterior, one more draw
than there are parameters gives it exactly, where draws alone would need hundreds.
"""

from typing import NamedTuple

import numpy as np

MOST_DENSE = 600
LEAST_DRAWS_FOR_DENSE = 16
# What a dense metric must promise, beyond its cost, in a normal posterior and in one far from it.
LEAST_GAINS = (1.1, 3.0)
# A dense metric that gains this much lies along a narrow ridge. The ridge bends if the posterior is
# as far from normal as it would be with this many parameters that the metric knew nothing of.
NARROW_RIDGE, SHARP_BEND = 2.5, 5
# To move along a bend, a chain must drag every other parameter with it, so that trajectories turn
# back too soon. Directions that are this much longer than the rest are made longer still.
ALONG_THE_RIDGE, RIDGE_WIDENING = 3, 2
# Far coarser than the rounding that differs between processors, and fine enough for the sampler.
BITS = 20


class Metric(NamedTuple):
    # The inverse metric, or its diagonal.
    inverse: np.ndarray
    # Whether it lies along a ridge that curves away from it, where long steps would diverge.
    follows_a_bend: bool


class Caution(NamedTuple):
    """How far a dense metric is held to the diagonal one."""

    # Added to each variance.
    ridge: float
    # Directions whose variance is within this factor of the diagonal metric's are left alone.
    cutoff: float


CAUTIONS = (Caution(1e-8, 1), Caution(0.03, 2))


def dense_cost(size: int, data_size: int) -> float:
    """Roughly how many times longer a step takes with a dense metric.

    It rests on sizes, since times would make the draws depend on the machine.
    """
    gradient_nanoseconds = 2000 + 100 * size + 15 * data_size
    # Three products in each step, and a share of each iteration's factorisation.
    return 1 + (0.75 * size**2 + size**3 / 150) / gradient_nanoseconds


def estimate(positions: np.ndarray, gradients: np.ndarray, cost: float) -> Metric | None:
    """A diagonal, unless a dense one saves more than its `cost`. None if the chain stood still."""
    draws, size = positions.shape
    scales = fisher_scales(positions, gradients)
    if scales is None:
        return None
    x, g = positions / scales, gradients * scales
    may_be_dense = 1 < size <= MOST_DENSE and draws >= LEAST_DRAWS_FOR_DENSE
    caution, gain = _best_caution(positions, gradients, cost) if may_be_dense else (None, 1.0)
    if caution is None:
        return Metric(rounded(scales * np.sqrt(slowness(x, g))) ** 2, follows_a_bend=False)
    directions, stretches = _stretches(x, g, caution)
    root = np.eye(size) + (directions * (stretches - 1)) @ directions.T
    x, g = _stretched(x, directions, 1 / stretches), _stretched(g, directions, stretches)
    bends = gain > NARROW_RIDGE and size * (mismatch(x, g) ** 2 - 1) > SHARP_BEND
    axes = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[2].T
    root = _stretched(root, axes, np.sqrt(slowness(x @ axes, g @ axes)))
    if bends:
        ridge = directions[:, stretches > ALONG_THE_RIDGE]
        root += (RIDGE_WIDENING - 1) * ridge @ (ridge.T @ root)
    # The rows lie on a grid of whole numbers, so their products are exact in any order.
    factor = rounded(scales[:, None] * root)
    return Metric(factor @ factor.T, follows_a_bend=bends)


def mismatch(x: np.ndarray, g: np.ndarray) -> float:
    """One in a standard normal, where each gradient equals the position, and otherwise more."""
    x = x - x.mean(axis=0)
    agreement = np.vdot(x, g)
    return float(np.linalg.norm(x) * np.linalg.norm(g) / agreement) if agreement > 0 else np.inf


def slowness(x: np.ndarray, g: np.ndarray) -> np.ndarray:
    """For each column, how many times its variance exceeds what its gradients suggest.

    That is one in an independent normal. Where the posterior bends it is more, and the chain would
    be slowest just there. Of two estimates of it, the lesser is taken, since both are noisy.
    """
    x, g = x - x.mean(axis=0), g - g.mean(axis=0)
    product, covariance = x.std(axis=0) * g.std(axis=0), (x * g).mean(axis=0)
    return np.maximum(product / np.maximum(covariance, 1), 1)


def fisher_scales(positions: np.ndarray, gradients: np.ndarray) -> np.ndarray | None:
    """Each parameter's best scale, taken by itself. None if one did not move, or overflows."""
    with np.errstate(all="ignore"):
        spread, steepness = positions.std(axis=0), gradients.std(axis=0)
        # Where the density is flat or straight, the gradient tells nothing of the scale.
        scales = np.where(spread * steepness > 1e-3, np.sqrt(spread / steepness), spread)
    has_moved = np.ptp(positions, axis=0).all()
    return scales if has_moved and (scales > 1e-100).all() and (scales < 1e100).all() else None


def _best_caution(
    positions: np.ndarray, gradients: np.ndarray, cost: float
) -> tuple[Caution | None, float]:
    """The best, or None for a diagonal metric; and how many times fewer steps it needs than that.

    Each rival is learnt from one half of the draws, and tried on the other.
    """
    halves = np.array_split(np.arange(len(positions)), 2)
    diagonal, dense = 1.0, dict.fromkeys(CAUTIONS, 1.0)
    for learnt, tried in (halves, halves[::-1]):
        scales = fisher_scales(positions[learnt], gradients[learnt])
        if scales is None:
            return None, 1.0
        x, g = positions / scales, gradients * scales
        diagonal *= np.sqrt(_effort(x[tried], g[tried]))
        for caution in CAUTIONS:
            directions, stretches = _stretches(x[learnt], g[learnt], caution)
            narrowed = _stretched(x[tried], directions, 1 / stretches)
            dense[caution] *= np.sqrt(
                _effort(narrowed, _stretched(g[tried], directions, stretches))
            )
    best = min(dense, key=dense.__getitem__)
    # The further the posterior is from any normal, the less a dense metric keeps its promise.
    doubt = np.clip(dense[best], *LEAST_GAINS)
    gain = float(diagonal / dense[best])
    return (best, gain) if gain > cost * doubt else (None, 1.0)


def _effort(x: np.ndarray, g: np.ndarray) -> float:
    """Steps for each effective draw, relative to a standard normal's.

    The broadest direction of the draws sets a trajectory's length, and that of the gradients its
    steps for each unit of length.
    """
    draws, size = x.shape
    return _breadth(x) * _breadth(g) / float(np.sqrt(draws) + np.sqrt(size)) ** 2


def _stretched(rows: np.ndarray, directions: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    return rows + (rows @ directions * (stretches - 1)) @ directions.T


def _breadth(values: np.ndarray) -> float:
    centred = values - values.mean(axis=0)
    gram = centred @ centred.T if len(centred) < centred.shape[1] else centred.T @ centred
    return float(np.sqrt(np.linalg.eigvalsh(gram)[-1]))


def _stretches(x: np.ndarray, g: np.ndarray, caution: Caution) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal directions, as columns, and the metric's scale along each."""
    x, g = ((values - values.mean(axis=0)) / np.sqrt(len(values)) for values in (x, g))
    basis = np.linalg.qr(np.vstack([x, g]).T)[0]
    x, g, ridge = x @ basis, g @ basis, caution.ridge * np.eye(basis.shape[1])
    # The geometric mean of the draws' covariance and the inverse of the gradients'. Square roots
    # and singular values keep the digits that forming those covariances would lose.
    root_x, root_g = (np.linalg.qr(np.vstack([v, np.sqrt(ridge)]), mode="r") for v in (x, g))
    left, middle, _ = np.linalg.svd(root_x @ root_g.T)
    directions, stretches, _ = np.linalg.svd(root_x.T @ left / np.sqrt(middle))
    kept = np.abs(np.log(stretches)) >= np.log(caution.cutoff) / 2
    return basis @ directions[:, kept], stretches[kept]


def rounded(values: np.ndarray) -> np.ndarray:
    """Each number, or each row, to BITS bits of its largest entry."""
    largest = np.abs(values).max(axis=1, keepdims=True) if values.ndim == 2 else values
    unit = np.ldexp(1.0, np.frexp(largest)[1] - BITS)
    return np.round(values / unit) * unit
