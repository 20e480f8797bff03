"""A correlation matrix as its partial correlations, which are independent under LKJ.

Entry (m, k) is the correlation of m and k given all before k (Lewandowski, Kurowicka and Joe
2009). Arrays have draws along their last axis.
"""

import numpy as np


def pairs(size: int) -> list[tuple[int, int]]:
    return [(later, earlier) for later in range(size) for earlier in range(later)]


def beta_shapes(size: int, lkj_shape: float) -> list[float]:
    """Each partial correlation is beta(shape, shape), stretched from -1 to 1."""
    return [lkj_shape + (size - 2 - earlier) / 2 for _, earlier in pairs(size)]


def root(size: int, partial_cor: np.ndarray) -> np.ndarray:
    """The Cholesky factor. With no partial correlations, it is the identity."""
    factor = np.eye(size)[:, :, None] * np.ones(partial_cor.shape[-1])
    for (m, k), partial in zip(pairs(size), partial_cor, strict=False):
        factor[m, k] = factor[m, m] * partial
        factor[m, m] *= np.sqrt(1 - partial**2)
    return factor


def partials(size: int, cors: np.ndarray) -> np.ndarray:
    """From the correlations themselves, in the order of `pairs`."""
    found = np.zeros_like(cors)
    factor = np.eye(size)[:, :, None] * np.ones(cors.shape[-1])
    for number, (m, k) in enumerate(pairs(size)):
        left = cors[number] - (factor[m, :k] * factor[k, :k]).sum(axis=0)
        found[number] = (left / np.maximum(factor[k, k] * factor[m, m], 1e-300)).clip(-1, 1)
        factor[m, k] = factor[m, m] * found[number]
        factor[m, m] *= np.sqrt(1 - found[number] ** 2)
    return found
