"""Columns that a table cannot tell from others, and what the others' coefficients then mean."""

from collections.abc import Sequence

import numpy as np

# The share of a column's length that must be its own.
TOLERANCE = 1e-9
MOST_NAMED = 4


def aliased_columns(matrix: np.ndarray, order: Sequence[int]) -> list[int]:
    """The columns that are combinations of those before them in this order."""
    square = np.linalg.qr(matrix, mode="r")
    basis, rank, aliased = np.empty((len(square), len(square))), 0, []
    for k in order:
        rest = square[:, k]
        # Once leaves rounding errors as large as the tolerance.
        for _ in range(2):
            rest = rest - (basis[:rank] @ rest) @ basis[:rank]
        if np.linalg.norm(rest) <= TOLERANCE * np.linalg.norm(square[:, k]):
            aliased.append(k)
        else:
            basis[rank] = rest / np.linalg.norm(rest)
            rank += 1
    return sorted(aliased)


def alias_weights(kept: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    """The weights for which kept @ weights is dropped, with rounding errors set to zero."""
    lengths = np.linalg.norm(kept, axis=0)
    scaled = np.linalg.lstsq(kept / lengths, dropped)[0]
    scaled[np.abs(scaled) <= TOLERANCE * np.linalg.norm(dropped, axis=0)] = 0
    return np.asarray(scaled / lengths[:, None])


def combined_name(name: str, weights: np.ndarray, others: Sequence[str], table: str) -> str:
    """A kept coefficient takes in those of dropped columns, as in (dose[high] - dose[low])."""
    parts = []
    for weight, other in zip(weights, others, strict=True):
        if weight:
            size = f"{abs(weight):.6g}"
            parts.append(
                f"{'+' if weight > 0 else '-'} {other if size == '1' else f'{size} * {other}'}"
            )
    if len(parts) > MOST_NAMED:
        return f"({name} and others in {table})"
    return f"({name} {' '.join(parts)})" if parts else name
