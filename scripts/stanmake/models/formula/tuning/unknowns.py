"""All that linear predictors are linear in, as one vector: effects, coefficients, then weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from stanmake.models.formula import correlations
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.stan_rows import StanRows
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.tuning import cells
from stanmake.models.formula.tuning.effect_blocks import EffectBlock, effect_blocks
from stanmake.models.formula.tuning.tunable import Penalised

UNIT_SD = -1


@dataclass(frozen=True, eq=False)
class Bundle:
    """Unknowns whose levels are normal with one covariance: a group term, or a smooth's weights."""

    # Columns by levels: where each lies among the unknowns.
    places: np.ndarray
    # Which scalar is each column's sd, or UNIT_SD; and which partial correlations it has, if any.
    sds: tuple[int, ...]
    cors: tuple[int, ...] = ()
    # The Cholesky factor of the covariance between related levels.
    relation: np.ndarray | None = None
    is_basis: bool = False
    has_one_level_a_row: bool = False

    @property
    def width(self) -> int:
        return self.places.shape[0]

    @property
    def size(self) -> int:
        return self.places.shape[1]

    @cached_property
    def inverse_relation(self) -> np.ndarray:
        assert self.relation is not None
        return linalg.solve_triangular(self.relation, np.eye(self.size), lower=True)

    @cached_property
    def related_basis(self) -> np.ndarray:
        """One in which related levels are independent, also given equal data on each."""
        assert self.relation is not None
        return self.relation @ np.linalg.eigh(self.relation.T @ self.relation)[1]

    def unrelated(self, values: np.ndarray) -> np.ndarray:
        """Columns by levels by anything, made independent between levels."""
        return values if self.relation is None else self.inverse_relation @ values

    def root(self, scalars: np.ndarray, partial_cor: np.ndarray) -> np.ndarray:
        """The Cholesky factor of a level's covariance, as columns by columns by draws."""
        sds = np.vstack([scalars, np.ones(scalars.shape[1])])[list(self.sds)]
        return sds[:, None] * correlations.root(self.width, partial_cor[list(self.cors)])

    def precision(self, root: np.ndarray, count: int) -> sparse.csr_array:
        """Its part of the prior precision of `count` unknowns, for one root."""
        inverse = linalg.solve_triangular(root, np.eye(self.width), lower=True)
        within = inverse.T @ inverse
        if self.relation is None:
            return cells.as_sparse(within[:, :, None], self.places, count)
        dense = np.kron(within, self.inverse_relation.T @ self.inverse_relation)
        return cells.as_sparse(dense[:, :, None], self.places.reshape(-1, 1), count)


class Unknowns:
    """Coefficients are held as `whitening` times themselves, to keep cross-products accurate."""

    def __init__(self, joint: Joint, responses: list[tuple[Structure, StanRows]]) -> None:
        layout = joint.layout
        R, K = layout.sizes["effects"], layout.sizes["coefficients"]
        self.effects, self.coefficients = slice(0, R), slice(R, R + K)
        # The places of each term's coefficients or weights, and the weights' places in `latent`.
        self.spans: dict[str, slice] = {}
        self.in_latent: list[int] = []
        self.whitening = np.eye(K)
        self.count = R + K
        for structure, rows in responses:
            for predictor in structure.predictors:
                fixed, x = predictor.coefficients, rows.arrays[f"x_{predictor.target}"]
                own = layout.spans[fixed.key]["coefficients"]
                self.spans[fixed.key] = slice(R + own.start, R + own.stop)
                precisions = [c.prior.as_normal(c.start)[1] for c in fixed.coefficients]
                columns = x[:, : len(precisions)]
                self.whitening[own, own] = _triangle(columns, fixed.unit**2 * np.array(precisions))
                for term in (term for term in predictor.terms if term.has_basis):
                    size, first = term.basis_size, layout.start(term.key, "latent")
                    self.spans[term.key] = slice(self.count, self.count + size)
                    self.in_latent += range(first, first + size)
                    self.count += size
        self.unwhitening = linalg.solve_triangular(self.whitening, np.eye(K))
        self.bundles = _group_bundles(effect_blocks(joint.groups, layout))
        for term in joint.terms:
            if isinstance(term, Penalised):
                first, start = layout.start(term.key, "scalars"), self.spans[term.key].start
                for scalar, size in term.penalties():
                    sd = UNIT_SD if scalar == UNIT_SD else first + scalar
                    if size:
                        places = np.arange(start, start + size)[None]
                        self.bundles.append(Bundle(places, (sd,), is_basis=True))
                    start += size


def _triangle(x: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    # The least of ridges keeps a coefficient that nothing determines finite.
    ridge = ridge + 1e-20 * (x**2).sum(axis=0) + 1e-100
    return np.linalg.qr(np.vstack([x, np.diag(np.sqrt(ridge))]), mode="r")


def _group_bundles(blocks: list[EffectBlock]) -> list[Bundle]:
    together: dict[tuple[str, int], list[EffectBlock]] = {}
    for block in blocks:
        lead = blocks[block.earlier[0]] if block.earlier else block
        # Uncorrelated columns of one term share their levels too.
        first_level = lead.span.start - lead.column * len(lead.term.levels)
        together.setdefault((lead.term.key, first_level), []).append(block)
    return [
        Bundle(
            np.array([np.arange(block.span.start, block.span.stop) for block in members]),
            tuple(block.scalar for block in members),
            tuple(cor for block in members for cor in block.cors),
            members[0].term.root,
            has_one_level_a_row=members[0].term.is_plain,
        )
        for members in together.values()
    ]
