"""Rotations of a bundle's levels, which keep its prior and make the data's information diagonal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from stanmake.models.formula.tuning import cells

MOST_DIRECTIONS = 20
# A direction is soft if it has less than this share of the precision that its levels suggest.
SOFT = 0.2
KRYLOV_STEPS = 6
TRACE = 0.01


@dataclass(frozen=True)
class Basis:
    """The matrix `left`; with `right`, the orthogonal I + left × right; with neither, I."""

    left: np.ndarray | None = None
    right: np.ndarray | None = None

    def times(self, coordinates: np.ndarray) -> np.ndarray:
        """Of columns by levels by draws."""
        if self.left is None:
            return coordinates
        if self.right is None:
            return self.left @ coordinates
        return coordinates + self.left @ (self.right @ coordinates)

    def transposed(self, values: np.ndarray) -> np.ndarray:
        """Its transpose times each of the columns by levels."""
        if self.left is None:
            return values
        if self.right is None:
            return values @ self.left
        return values + values @ self.left @ self.right

    def solve(self, values: np.ndarray) -> np.ndarray:
        if self.left is not None and self.right is None:
            return np.linalg.solve(self.left, values.T).T
        return self.transposed(values)


def full_rotation(info: np.ndarray, root: np.ndarray, relation: np.ndarray | None) -> np.ndarray:
    """`info` is columns by levels by columns by levels. With one column, the result is exact."""
    width, size = info.shape[:2]
    whole = np.kron(root, np.eye(size) if relation is None else relation)
    standard = whole.T @ info.reshape(whole.shape) @ whole
    if width > 1:
        # The posterior variance, unlike the information, is ruled by the soft directions.
        variance = np.linalg.inv(standard + np.eye(len(standard)))
        standard = np.einsum("mimj->ij", variance.reshape(info.shape))
    vectors = np.linalg.eigh(standard)[1]
    return vectors if relation is None else relation @ vectors


def soft_rotation(
    info_times: Callable[[np.ndarray], np.ndarray], own: np.ndarray, root: np.ndarray
) -> tuple[Basis, np.ndarray, np.ndarray, np.ndarray]:
    """Gives the coordinates of a few levels to the directions that later stages can mimic.

    Returns the basis, those levels, the directions, and the information along them.
    """
    width, _, size = own.shape
    directions = _soft_directions(info_times, own, root)
    count = directions.shape[1]
    if not count:
        return Basis(), np.arange(0), directions, own[:, :, :0]
    whole = np.kron(np.eye(width), directions)
    info = (whole.T @ info_times(whole)).reshape(width, count, width, count)
    turn = full_rotation(info, root, None)
    # The levels that give way take an average of all others, so should have their mean variance.
    variance = 1 / (own[0, 0].clip(0) + root[0, 0] ** -2)
    order = np.argsort(np.abs(variance - variance.mean()), kind="stable")
    (packed, lengths), triangle = linalg.qr((directions @ turn)[order], mode="raw")
    normals = np.empty_like(packed)
    normals[order] = np.tril(packed, -1) + np.eye(size, count)
    # A product of reflections, as I - V T Vᵀ. A length of zero stands for no reflection.
    normals, lengths = normals[:, lengths > 0], lengths[lengths > 0]
    inverse = np.triu(normals.T @ normals, 1) + np.diag(1 / lengths)
    basis = Basis(-normals, linalg.solve_triangular(inverse, normals.T))
    turn = turn * np.sign(np.diag(triangle))
    soft_info = np.einsum("id,mikj,jd->mkd", turn, info, turn, optimize=True)
    return basis, order[:count], directions @ turn, soft_info


def _soft_directions(
    info_times: Callable[[np.ndarray], np.ndarray], own: np.ndarray, root: np.ndarray
) -> np.ndarray:
    """Orthonormal, as levels by directions. Block Lanczos finds them."""
    width, _, size = own.shape
    inverse = np.linalg.inv(root)
    # Only a direction with no information is independent of those orthogonal to it, and the prior
    # would tilt the search away from that. A trace of it serves the levels that have no rows.
    prior = TRACE * (inverse.T @ inverse)[:, :, None]
    scaling = cells.as_sparse(cells.inverse_root(own + prior))
    precision = cells.as_sparse(np.broadcast_to(prior, own.shape))

    def relative(vectors: np.ndarray) -> np.ndarray:
        scaled = scaling @ vectors
        return scaling.T @ (info_times(scaled) + precision @ scaled)

    blocks = [np.random.default_rng(0).standard_normal((width * size, MOST_DIRECTIONS))]
    for _ in range(KRYLOV_STEPS):
        blocks.append(np.linalg.qr(relative(blocks[-1]) - blocks[-1])[0])
    space = np.linalg.qr(np.hstack(blocks))[0]
    values, vectors = np.linalg.eigh(space.T @ relative(space))
    soft = scaling @ (space @ vectors[:, values < SOFT][:, :MOST_DIRECTIONS])
    standard = np.einsum("km,mjd->jkd", inverse, soft.reshape(width, size, soft.shape[1]))
    standard /= np.sqrt((standard**2).sum(axis=(0, 1)))
    found, lengths, _ = np.linalg.svd(standard.reshape(size, width * soft.shape[1]), False)
    return found[:, lengths > 0.1][:, :MOST_DIRECTIONS]
