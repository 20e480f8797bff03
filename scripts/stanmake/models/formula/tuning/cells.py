"""Many small matrices at once, one for each level. Their two axes come first in an array."""

import numpy as np
from scipy import sparse

# A pivot that has lost all but this share of its diagonal entry is rounding error.
LOST = 1e-12


def factor(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit upper triangles U and pivots d, with cells = Uᵀ diag(d) U. No pivot is negative."""
    left, size = cells.copy(), len(cells)
    unit, pivots = np.zeros_like(cells), np.zeros_like(cells[0])
    for m in range(size):
        is_kept = left[m, m] > LOST * np.abs(cells[m, m])
        pivots[m] = np.where(is_kept, left[m, m], 0)
        unit[m, m] = 1
        np.divide(left[m, m + 1 :], pivots[m], out=unit[m, m + 1 :], where=is_kept)
        left[m + 1 :, m + 1 :] -= pivots[m] * unit[m, m + 1 :, None] * unit[m, m + 1 :]
    return unit, pivots


def solve_upper(unit: np.ndarray, right: np.ndarray) -> np.ndarray:
    """U⁻¹ × right."""
    found = right.copy()
    for m in reversed(range(len(unit))):
        for k in range(m + 1, len(unit)):
            found[m] -= unit[m, k] * found[k]
    return found


def solve_lower(unit: np.ndarray, right: np.ndarray) -> np.ndarray:
    """U⁻ᵀ × right."""
    found = right.copy()
    for m in range(len(unit)):
        for k in range(m):
            found[m] -= unit[k, m] * found[k]
    return found


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Zero for zero."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-250)


def inverse_unit(unit: np.ndarray) -> np.ndarray:
    identity = np.zeros_like(unit)
    identity[range(len(unit)), range(len(unit))] = 1
    return solve_upper(unit, identity)


def inverse_root(cells: np.ndarray) -> np.ndarray:
    """Upper triangles N, for which N Nᵀ is the inverse of a cell."""
    unit, pivots = factor(cells)
    return inverse_unit(unit) * np.sqrt(reciprocal(pivots))


def inverse(cells: np.ndarray) -> np.ndarray:
    root = inverse_root(cells)
    return np.einsum("md...,kd...->mk...", root, root)


def on_diagonal(matrix: sparse.csr_array | np.ndarray, places: np.ndarray) -> np.ndarray:
    """The cells of a large matrix. `places` has each level's rows in a column."""
    rows, columns = np.broadcast_arrays(places[:, None], places)
    return np.reshape(matrix[rows.flatten(), columns.flatten()], rows.shape)


def as_sparse(
    cells: np.ndarray, places: np.ndarray | None = None, size: int = 0
) -> sparse.csr_array:
    """The matrix that has these cells at `places`; by default, column after column."""
    if places is None:
        places, size = np.arange(cells[0].size).reshape(cells[0].shape), cells[0].size
    rows, columns, values = np.broadcast_arrays(places[:, None], places, cells)
    return sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), (size, size))
