"""A Gaussian likelihood with many group effects, from sparse cross-products in place of rows."""

import numpy as np
from scipy import sparse

from stanmake.models.base import StanData
from stanmake.models.formula.condense import triangular_factor
from stanmake.models.formula.stan_rows import StanRows, shift_matrix

NO_PRODUCTS: StanData = {"product_rows": 0, "product_count": 0, "product_start": [1]}
NO_PRODUCTS |= {"product_weight": [], "product_place": []}


def cross_products(sampled: StanRows, effect_count: int) -> tuple[StanRows, StanData]:
    """Rows for the squared error without the effects u, and a matrix for what those add to it.

    With the residuals r = y - Xb, they add uᵀ(ZᵀZu - 2Zᵀr). The bracket is the matrix times u, b
    and 1; of ZᵀZ it needs only one triangle.
    """
    rows = sampled.arrays
    z = shift_matrix(rows, "mu", 0, effect_count)
    x, y = rows["x_mu"], rows["y"] - rows["offsets_mu"]
    among = z.T @ z
    halved = sparse.triu(among) + sparse.triu(among, 1)
    matrix = sparse.hstack([halved, 2 * (z.T @ x), -2 * (z.T @ y)[:, None]], format="csr")
    factor = triangular_factor((x, y), np.arange(len(y)))
    few = {
        "y": factor[:, -1],
        "x_mu": factor[:, :-1],
        "offsets_mu": np.zeros(len(factor)),
        "level_mu": np.zeros((len(factor), 0), dtype=int),
        "slope_mu": np.zeros((len(factor), 0)),
    }
    data = {
        "product_rows": effect_count,
        "product_count": matrix.nnz,
        "product_weight": matrix.data,
        "product_place": matrix.indices + 1,
        "product_start": matrix.indptr + 1,
    }
    return StanRows(few, sampled.condensed + len(y) - len(factor)), data
