"""Residual correlations: the standardised residuals of a row's responses are correlated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from stanmake.data.levels import combine, rows_by_code
from stanmake.models.base import Draws, PriorRow, StanData, Variable
from stanmake.models.formula import correlations
from stanmake.models.formula.parameters import Layout
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import Prior
from stanmake.models.formula.terms.base import StanPiece, Term


@dataclass(frozen=True, kw_only=True, eq=False)
class Rescor(Term):
    """Its latent values are partial correlations. It belongs to no one response."""

    kind = "rescor"

    responses: tuple[str, ...]
    prior: Prior
    # The key of the degrees of freedom that Student responses share.
    nu: str = ""

    @classmethod
    def between(cls, responses: Sequence[str], nu: str, book: PriorBook) -> "Rescor":
        names = _names(responses)
        prior = book.choose(Prior("lkj", (1,)), "correlation", names, classes=["rescor"])
        return cls(key="rescor", responses=tuple(responses), prior=prior, nu=nu)

    @property
    def names(self) -> list[str]:
        return _names(self.responses)

    @property
    def _shapes(self) -> list[float]:
        shape = 1.0 if self.prior.is_flat else self.prior.arguments[0]
        return correlations.beta_shapes(len(self.responses), shape)

    def sizes(self) -> dict[str, int]:
        return {"latent": len(self.names)}

    def root(self, own: Draws) -> np.ndarray:
        return correlations.root(len(self.responses), own["latent"])

    def variables(self, own: Draws) -> list[Variable]:
        root, pairs = self.root(own), correlations.pairs(len(self.responses))
        return [
            Variable(
                name,
                (root[m] * root[k]).sum(axis=0),
                role="correlation",
                between=(self.responses[k], self.responses[m]),
            )
            for name, (m, k) in zip(self.names, pairs, strict=True)
        ]

    def prior_rows(self) -> list[PriorRow]:
        return [self.prior.row(name, "the correlation matrix") for name in self.names]

    def log_prior(self, own: Draws) -> np.ndarray | float:
        shape = 1.0 if self.prior.is_flat else self.prior.arguments[0]
        return (shape - 1) * np.log1p(-(own["latent"] ** 2)).sum(axis=0)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        shapes = np.reshape(self._shapes, (-1, 1))
        return {"latent": 2 * rng.beta(shapes, shapes, (len(shapes), count)) - 1}

    def log_ratio(
        self, residuals: np.ndarray, seen: np.ndarray, own: Draws, nu: np.ndarray | None
    ) -> np.ndarray:
        """The log density of each row's residuals together, less that of each by itself.

        `residuals` is responses by rows by draws, and `seen` responses by rows.
        """
        root = np.moveaxis(self.root(own), -1, 0)
        ratio = np.zeros(residuals.shape[1:])
        for members, rows in _patterns(seen):
            factor = np.linalg.cholesky(root[:, members] @ root[:, members].mT)
            apart = residuals[members][:, rows]
            whitened = np.einsum("smk,krs->mrs", np.linalg.inv(factor), apart)
            ratio[rows] = (
                _log_density(np.square(whitened).sum(axis=0), len(members), nu)
                - np.log(np.einsum("skk->ks", factor)).sum(axis=0)
                - _log_density(np.square(apart), 1, nu).sum(axis=0)
            )
        return ratio

    def draw(
        self, rows: int, own: Draws, nu: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        """Standardised residuals, as responses by rows by draws."""
        root = self.root(own)
        shape = (len(root), rows, root.shape[-1])
        normal = np.einsum("mks,krs->mrs", root, rng.standard_normal(shape))
        return normal if nu is None else normal * np.sqrt(nu / rng.chisquare(nu, shape[1:]))

    def stan_piece(self) -> StanPiece:
        return StanPiece("rescor", "student" if self.nu else "gaussian")

    def stan_data(self, layout: Layout) -> StanData:
        data = {
            "correlated_count": len(self.responses),
            "first_rescor": layout.start(self.key, "latent") + 1,
            "rescor_shape": self._shapes,
        }
        return data | (
            {"scalar_of_shared_nu": layout.start(self.nu, "scalars") + 1} if self.nu else {}
        )

    def pattern_data(self, rows: Sequence[np.ndarray], residuals: Sequence[np.ndarray]) -> StanData:
        """From each response's rows as Stan has them, and its residuals in the pilot fit."""
        count = max((int(own.max(initial=-1)) for own in rows), default=-1) + 1
        # Where each residual stands when the responses' are laid end to end, from 1; or else 0.
        places = np.zeros((len(rows), count), dtype=int)
        starts = np.cumsum([0, *map(len, rows)])
        for response, own in enumerate(rows):
            places[response, own] = starts[response] + 1 + np.arange(len(own))
        patterns = list(_patterns(places > 0))
        members = np.zeros((len(patterns), len(rows)), dtype=int)
        for number, (own, _) in enumerate(patterns):
            members[number, : len(own)] = own + 1
        order = [places[own][:, chosen].ravel() for own, chosen in patterns]
        by_row = np.concatenate([[0.0], *residuals])[places]
        return {
            "pattern_count": len(patterns),
            "pattern_size": [len(own) for own, _ in patterns],
            "pattern_rows": [len(chosen) for _, chosen in patterns],
            "pattern_members": members,
            "residual_count": int(starts[-1]),
            "residual_order": np.concatenate([np.zeros(0, dtype=int), *order]),
        } | _tuning(by_row, places > 0)

    def saved(self) -> None:
        return None


def _names(responses: Sequence[str]) -> list[str]:
    return [f"rescor_{responses[k]}_{responses[m]}" for m, k in correlations.pairs(len(responses))]


def _patterns(seen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each set of responses that some rows have, and those rows."""
    for rows in rows_by_code(combine(seen)[0]) if seen.size else []:
        if seen[:, rows[0]].any():
            yield np.flatnonzero(seen[:, rows[0]]), rows


def _log_density(squares: np.ndarray, size: int, nu: np.ndarray | None) -> np.ndarray:
    """Of so many uncorrelated standard residuals, from their sum of squares."""
    if nu is None:
        return -0.5 * (squares + size * np.log(2 * np.pi))
    constant = special.gammaln((nu + size) / 2) - special.gammaln(nu / 2)
    return constant - size / 2 * np.log(nu * np.pi) - (nu + size) / 2 * np.log1p(squares / nu)


def _tuning(residuals: np.ndarray, seen: np.ndarray) -> StanData:
    """Fisher's z of each partial correlation, and its standard error. Gaps have residuals of 0."""
    later, earlier = np.transpose(correlations.pairs(len(seen)))
    residuals = np.nan_to_num(residuals, posinf=0, neginf=0)
    sizes = np.sqrt(np.square(residuals).sum(axis=1, keepdims=True)) + 1e-300
    counts: np.ndarray = (seen.astype(float) @ seen.T)[later, earlier]
    cors: np.ndarray = ((residuals / sizes) @ (residuals / sizes).T)[later, earlier]
    # Shrunk as by a few uncorrelated rows, so that the matrix is never singular.
    shrunk = cors * seen.shape[1] / (seen.shape[1] + 3)
    partials = correlations.partials(len(seen), shrunk[:, None])[:, 0]
    return {"rescor_centre": np.arctanh(partials), "rescor_spread": (counts + 3) ** -0.5}
