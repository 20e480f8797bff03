"""A Gaussian likelihood with many group effects, from sparse cross-products in place of rows.

The largest term's effects may be integrated out of it, and drawn afterwards. See docs/geometry.md.
"""

import zlib

import numpy as np
from scipy import sparse

from stanmake.models.base import Draws, StanData, draw_count
from stanmake.models.formula.condense import triangular_factor
from stanmake.models.formula.stan_rows import StanRows, shift_matrix
from stanmake.models.formula.tuning.unknowns import Bundle

LEVELS_TO_COLLAPSE = 50
NO_PRODUCTS: StanData = {
    **dict.fromkeys(("product_rows", "product_count", "kind_count", "collapsed_sd"), 0),
    **{name: [] for name in ("product_weight", "product_place", "kind_info")},
    **{name: [1] for name in ("product_start", "kind_start")},
}


def collapsible(bundles: list[Bundle]) -> Bundle | None:
    """The largest bundle, if its effects are independent given all else. No row decides this."""
    largest = max(bundles, key=lambda bundle: bundle.size)
    is_simple = largest.width == 1 and largest.has_one_level_a_row and largest.relation is None
    return largest if is_simple and largest.size >= LEVELS_TO_COLLAPSE else None


def cross_products(
    sampled: StanRows, effect_count: int, collapsed: Bundle | None
) -> tuple[StanRows, StanData]:
    """Rows for the squared error without the effects u, and a matrix for what those add to it.

    With the residuals r = y - Xb, they add uᵀ(ZᵀZu - 2Zᵀr). The bracket is the matrix times u, b
    and 1; of ZᵀZ it needs only one triangle.
    """
    rows = sampled.arrays
    z = shift_matrix(rows, "mu", 0, effect_count)
    x, y = rows["x_mu"], rows["y"] - rows["offsets_mu"]
    among = (z.T @ z).tocoo()
    # A collapsed effect's row holds all of its products with others, and none with itself.
    rank, order = np.arange(effect_count), np.arange(effect_count)
    data = dict(NO_PRODUCTS)
    if collapsed:
        places, info = collapsed.places[0], among.diagonal()[collapsed.places[0]]
        rank[places] = -1
        # Levels with the same information stand together, and share their arithmetic.
        order[places] = places[np.argsort(info, kind="stable")]
        kinds, counts = np.unique(info, return_counts=True)
        data |= {
            "kind_count": len(kinds),
            "kind_info": kinds,
            "kind_start": places[0] + 1 + np.append(0, np.cumsum(counts)),
            "collapsed_sd": collapsed.sds[0] + 1,
            "collapsed_order": order[places],
        }
    row, column = rank[among.row], rank[among.col]
    among.data *= 2 * (row < column) + ((row == column) & (row >= 0))
    among.eliminate_zeros()
    matrix = sparse.hstack([among, 2 * (z.T @ x), -2 * (z.T @ y)[:, None]], format="csr")[order]
    factor = triangular_factor((x, y), np.arange(len(y)))
    few = {
        "y": factor[:, -1],
        "x_mu": factor[:, :-1],
        "offsets_mu": np.zeros(len(factor)),
        "level_mu": np.zeros((len(factor), 0), dtype=int),
        "slope_mu": np.zeros((len(factor), 0)),
    }
    # Stan wants an entry at least.
    matrix = matrix if matrix.nnz else sparse.csr_array(([0.0], ([0], [0])), matrix.shape)
    data |= {
        "product_rows": effect_count,
        "product_count": matrix.nnz,
        "product_weight": matrix.data,
        "product_place": matrix.indices + 1,
        "product_start": matrix.indptr + 1,
    }
    return StanRows(few, sampled.condensed + len(y) - len(factor)), data


def with_collapsed_effects(draws: Draws, data: StanData) -> Draws:
    """Stan's draws, with each effect that it integrated out drawn given all else."""
    if not data.get("collapsed_sd"):
        return draws
    effects, starts = draws["effects"], data["kind_start"] - 1
    weights = (
        draws["latent"][np.subtract(data["basis_mu"], 1)] if "basis_mu" in data else effects[:0]
    )
    ones = np.ones(draw_count(draws))
    factors = np.vstack([effects[: data["product_rows"]], draws["coefficients"], weights, ones])
    entries = data["product_weight"], data["product_place"] - 1, data["product_start"] - 1
    matrix = sparse.csr_array(entries, (data["product_rows"], len(factors)))
    score = -0.5 * (matrix[starts[0] : starts[-1]] @ factors)
    sigma, sd = (draws["scalars"][data[name] - 1] for name in ("scalar_of_sigma", "collapsed_sd"))
    precision = np.repeat(data["kind_info"], np.diff(starts))[:, None] + (sigma / sd) ** 2
    # Seeded by the draws, so that a chain and its continuation have noise of their own.
    noise = np.random.default_rng(zlib.crc32(sigma.tobytes())).standard_normal(score.shape)
    effects = effects.copy()
    effects[data["collapsed_order"]] = score / precision + sigma * noise / np.sqrt(precision)
    return draws | {"effects": effects}
