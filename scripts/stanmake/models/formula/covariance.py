"""The covariance of one level's effects, which (1 | p | g) shares between group terms."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from stanmake.models.base import Draws, PriorRow, Variable
from stanmake.models.formula import correlations
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import Prior

UNIFORM_CORRELATION = Prior("lkj", (1,))


@dataclass(frozen=True)
class Covariance:
    """Each term has its own sds. The first has all partial correlations, stratum after stratum."""

    group: str
    # The names of each term's blocks, by its key.
    members: dict[str, list[str]]
    correlated: bool
    # With `by`, each stratum has a matrix of its own. These end its blocks' names.
    strata: tuple[str, ...] = ("",)
    prior: Prior = UNIFORM_CORRELATION
    # The response of each block.
    responses: tuple[str, ...] = ()

    @property
    def owner(self) -> str:
        return next(iter(self.members))

    @property
    def blocks(self) -> list[str]:
        return [block for own in self.members.values() for block in own]

    def span(self, key: str) -> slice:
        """Where a term's blocks lie among all."""
        before = list(self.members)[: list(self.members).index(key)]
        start = sum(len(self.members[other]) for other in before)
        return slice(start, start + len(self.members[key]))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return correlations.pairs(len(self.blocks)) if self.correlated else []

    def names(self) -> list[str]:
        """Those of its correlations."""
        blocks = self.blocks
        return [
            f"cor_{self.group}_{blocks[k]}{stratum}_{blocks[m]}{stratum}"
            for stratum in self.strata
            for m, k in self.pairs
        ]

    def with_prior(self, book: PriorBook) -> Self:
        if not self.pairs:
            return self
        keys = [*self.names(), f"cor_{self.group}"]
        prior = book.choose(UNIFORM_CORRELATION, "correlation", keys, classes=["cor"])
        return replace(self, prior=prior)

    @property
    def lkj_shape(self) -> float:
        return 1.0 if self.prior.is_flat else self.prior.arguments[0]

    def beta_shapes(self) -> list[float]:
        shapes = correlations.beta_shapes(len(self.blocks), self.lkj_shape) if self.pairs else []
        return shapes * len(self.strata)

    def prior_rows(self) -> list[PriorRow]:
        return [self.prior.row(name, "the correlation matrix") for name in self.names()]

    def correlation_root(self, partial_cor: np.ndarray) -> np.ndarray:
        """Strata by blocks by blocks by draws."""
        pieces = np.split(partial_cor, len(self.strata))
        return np.array([correlations.root(len(self.blocks), piece) for piece in pieces])

    def sds(self, parts: Parts) -> np.ndarray:
        """Strata by blocks by draws."""
        scalars = np.concatenate([parts[key]["scalars"] for key in self.members])
        return scalars.reshape(len(self.blocks), len(self.strata), -1).swapaxes(0, 1)

    def root(self, parts: Parts) -> np.ndarray:
        """The Cholesky factor, as strata by blocks by blocks by draws."""
        return self.sds(parts)[:, :, None] * self.correlation_root(parts[self.owner]["partial_cor"])

    def effects(self, parts: Parts, levels: np.ndarray | slice) -> np.ndarray:
        """Blocks by these levels by draws."""
        own = (
            blocks[levels]
            for key, names in self.members.items()
            for blocks in np.split(parts[key]["effects"], len(names))
        )
        return np.array(list(own))

    def variables(self, partial_cor: np.ndarray) -> list[Variable]:
        roots = self.correlation_root(partial_cor)
        places = zip(self.names(), product(roots, self.pairs), strict=True)
        return [
            Variable(
                name, (root[m] * root[k]).sum(0), {}, "correlation", between=self._between(k, m)
            )
            for name, (root, (m, k)) in places
        ]

    def _between(self, one: int, other: int) -> tuple[str, ...]:
        if not self.responses or self.responses[one] == self.responses[other]:
            return ()
        return self.responses[one], self.responses[other]

    def partials(self, reported: Draws) -> np.ndarray:
        """The inverse of `variables`."""
        pieces = np.split(np.array([reported[name] for name in self.names()]), len(self.strata))
        return np.concatenate([correlations.partials(len(self.blocks), cors) for cors in pieces])

    def given_others(self, key: str, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        """In any level, a term's effects are normal given those of the other terms.

        Gives what to multiply all the level's effects by, for that term's distances from their
        mean; and a root of their covariance. Each is strata by blocks by blocks by draws.
        """
        own, sds = self.span(key), self.sds(parts)
        roots = np.moveaxis(self.correlation_root(parts[self.owner]["partial_cor"]), -1, 1)
        inverse = np.linalg.inv(roots)
        precision = inverse[..., own].swapaxes(-1, -2) @ inverse
        left = np.linalg.inv(precision[..., own])
        weights = np.einsum("gms,gsmk,gks->gmks", sds[:, own], left @ precision, 1 / sds)
        return weights, sds[:, own, None] * np.moveaxis(np.linalg.cholesky(left), 1, -1)

    def equation(self, by: str | None, matrix: str | None) -> tuple[str, str, str]:
        ends = ["" if block == "Intercept" else f"_{block}" for block in self.blocks]
        effects, sds = (", ".join(f"{k}_{self.group}{end}" for end in ends) for k in ("r", "sd"))
        right = f"normal(0, {sds})"
        if self.pairs:
            cors = replace(self, strata=("",)).names()
            right = f"multivariate {right}, correlated by {', '.join(cors)}"
        if by:
            right += f", with {'these' if len(ends) > 1 else 'that sd'} separate for each {by}"
        if matrix:
            right += f", with levels related by {matrix}"
        return effects, "~", right
