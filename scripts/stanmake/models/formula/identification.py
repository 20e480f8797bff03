"""What a design cannot tell apart, found by linear algebra on a sample of its rows."""

import numpy as np

LEAST_SAMPLE = 400


def misfit(x: np.ndarray, y: np.ndarray) -> tuple[float, int, np.ndarray]:
    """The least-squares residuals' root mean square, the rank of x, and the coefficients."""
    sizes = np.sqrt(np.square(x).sum(axis=0))
    sizes[sizes == 0] = 1
    scaled = x / sizes
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    kept = values > 1e-12 * values.max(initial=0)
    inverse = (vectors[:, kept] / values[kept]) @ vectors[:, kept].T
    coefficients = np.zeros(x.shape[1])
    # Further passes win back the digits that the normal equations lose.
    for _ in range(3):
        coefficients += inverse @ (scaled.T @ (y - scaled @ coefficients))
    residual = np.sqrt(np.mean(np.square(y - scaled @ coefficients)))
    return float(residual), int(kept.sum()), coefficients / sizes


def exact_misfit(
    x: np.ndarray, y: np.ndarray, levels: np.ndarray | None, most: float
) -> tuple[float, int, np.ndarray] | None:
    """As `misfit`, with a free intercept for each level; None as soon as it is above `most`."""
    size = max(LEAST_SAMPLE, 2 * x.shape[1])
    tries = [_sample(len(y), levels, size)] if len(y) > size else []
    for rows in [*tries, np.arange(len(y))]:
        both = np.column_stack([x[rows], y[rows]])
        count = 0
        if levels is not None:
            _, first, codes = np.unique(levels[rows], return_index=True, return_inverse=True)
            both, count = both - both[first][codes], len(first)
        residual, rank, coefficients = misfit(both[:, :-1], both[:, -1])
        if residual > most:
            return None
    return residual, rank + count, coefficients


def _sample(count: int, levels: np.ndarray | None, size: int) -> np.ndarray:
    """With levels, rows that share theirs with others."""
    if levels is None:
        return np.linspace(0, count - 1, size).astype(int)
    sizes = np.bincount(levels)
    enough = np.searchsorted(np.cumsum((sizes - 1).clip(0)), size)
    rows = np.flatnonzero(((sizes > 1) & (np.arange(len(sizes)) <= enough))[levels])
    return rows[:: 1 + len(rows) // (4 * size)] if len(rows) else np.arange(size)


def mimics_noise(levels: np.ndarray, slopes: np.ndarray, correlated: bool) -> bool:
    """Whether some change in the effects' covariance adds just independent, equal noise."""
    blocks = slopes.shape[1]
    if np.bincount(levels).max() > blocks:
        return False
    order = np.argsort(levels, kind="stable")[: LEAST_SAMPLE * blocks]
    levels, slopes = levels[order], slopes[order]
    first, second = np.triu_indices(blocks) if correlated else np.diag_indices(blocks)
    products, wanted = [], []
    for lag in range(blocks):
        rows = np.flatnonzero(levels[lag:] == levels[: len(levels) - lag])[:LEAST_SAMPLE]
        one, other = slopes[rows], slopes[rows + lag]
        products.append(one[:, first] * other[:, second] + one[:, second] * other[:, first])
        wanted.append(np.full(len(rows), float(lag == 0)))
    return misfit(np.vstack(products), np.concatenate(wanted))[0] < 1e-8


def are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two arrays of codes split the rows in the same way."""
    return _fixes(one, other) and _fixes(other, one)


def _fixes(one: np.ndarray, other: np.ndarray) -> bool:
    partner = np.zeros(one.max() + 1, dtype=other.dtype)
    partner[one] = other
    return bool((partner[one] == other).all())


def unestimable(x: np.ndarray, to_reported: np.ndarray) -> np.ndarray:
    """Which reported coefficients could change with no row's linear predictor changing."""
    sizes = np.sqrt(np.einsum("ij,ij->j", x, x))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh(x.T @ x / np.outer(sizes, sizes))
    idle = vectors[:, values <= 1e-11 * values.max(initial=0)]
    scaled = to_reported / sizes
    return np.linalg.norm(scaled @ idle, axis=1) > 1e-6 * np.linalg.norm(scaled, axis=1)
