"""The intrinsic autoregression of a map, scaled as in Freni-Sterrantino et al. (2018)."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from stanmake import late

# So many of a map's smoothest patterns are sampled each on its own scale.
MOST_MODES = 100
# Up to this many areas, a dense eigendecomposition is the quicker.
DENSE_AREAS = 600
COLUMNS_AT_ONCE = 256


def factorised(matrix: sparse.sparray) -> Any:
    """Of a positive definite matrix, with `solve` and `U`."""
    splu = late.module("scipy.sparse.linalg").splu
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


class Neighbourhood:
    """In each connected part, effects add up to 0, and their variances have a geometric mean of 1.

    An island is a part of one area, whose effect is therefore 0.
    """

    def __init__(self, count: int, edges: np.ndarray) -> None:
        self.count, self.edges = count, edges
        rows = np.tile(np.arange(edges.shape[1]), 2)
        signs = np.repeat([1.0, -1.0], edges.shape[1])
        self._differences = sparse.csr_array(
            (signs, (rows, edges.ravel())), (len(rows) // 2, count)
        )
        self._laplacian = (self._differences.T @ self._differences).tocsr()
        parts = late.module("scipy.sparse.csgraph").connected_components(self._laplacian)[1]
        self.part, self.sizes = parts, np.bincount(parts)
        self._means = sparse.csr_array((1 / self.sizes[parts], (parts, np.arange(count))))

    @property
    def is_island(self) -> np.ndarray:
        return self.sizes[self.part] == 1

    @property
    def rank(self) -> int:
        return self.count - len(self.sizes)

    def part_means(self, areas: np.ndarray) -> sparse.csr_array:
        """The matrix that gives, for each of these areas, the mean over its connected part."""
        return self._means[self.part[areas]]

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - (self._means @ values)[self.part]

    def _anchored(self) -> Any:
        """With one area of each part held. Centring its solutions gives the pseudo-inverse's."""
        is_held = np.isin(np.arange(self.count), np.unique(self.part, return_index=True)[1])
        return factorised(self._laplacian + sparse.diags_array(is_held.astype(float)))

    @cached_property
    def scales(self) -> np.ndarray:
        """For each area, the factor on its part's precision."""
        solver, variances = self._anchored(), np.ones(self.count)
        for start in range(0, self.count, COLUMNS_AT_ONCE):
            width = min(COLUMNS_AT_ONCE, self.count - start)
            solved = self.centred(solver.solve(self.centred(np.eye(self.count, width, -start))))
            variances[start : start + width] = solved.diagonal(-start)
        variances[self.is_island] = 1
        return np.exp(self._means @ np.log(variances))[self.part]

    @cached_property
    def precision(self) -> sparse.csr_array:
        return sparse.diags_array(self.scales) @ self._laplacian

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        noise = self._differences.T @ rng.standard_normal((self.edges.shape[1], count))
        return self.centred(self._anchored().solve(noise)) / np.sqrt(self.scales)[:, None]

    @cached_property
    def modes(self) -> tuple[np.ndarray, np.ndarray]:
        """The least eigenvalues of the precision above zero, and their vectors as columns."""
        found = []
        for part in np.flatnonzero(self.sizes > 1):
            areas = np.flatnonzero(self.part == part)
            values, vectors = _lowest(self.precision[areas][:, areas])
            found += [
                (value, areas, vector) for value, vector in zip(values, vectors.T, strict=True)
            ]
        found = sorted(found, key=lambda mode: mode[0])[:MOST_MODES]
        columns = np.zeros((self.count, len(found)))
        for column, (_, areas, vector) in enumerate(found):
            columns[areas, column] = vector
        return np.array([value for value, _, _ in found]), columns


def _lowest(precision: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Of a connected map, less the constant."""
    count = precision.shape[0]
    if count <= DENSE_AREAS:
        values, vectors = np.linalg.eigh(precision.toarray())
    else:
        start = np.random.default_rng(0).standard_normal(count)
        eigsh = late.module("scipy.sparse.linalg").eigsh
        values, vectors = eigsh(precision.tocsc(), MOST_MODES + 1, sigma=-1e-4, v0=start)
    order = np.argsort(values)[1 : MOST_MODES + 1]
    return values[order], vectors[:, order]
