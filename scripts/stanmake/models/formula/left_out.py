"""How a formula model predicts observations that are left out.

An effect that only those observations inform is integrated out. Its draws would otherwise hold
all that is known of them, and no reweighting could take that back (Vehtari et al. 2016).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from stanmake.models.base import CELLS_AT_ONCE, Draws, Tails, draw_count
from stanmake.models.formula.families.base import Values
from stanmake.models.formula.likelihood import log_likelihood, simulate, tail_chances
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.quadrature import MOST_EFFECTS, Integrand, log_integral
from stanmake.models.formula.response import Rows
from stanmake.models.formula.structure import Structure, TableRows
from stanmake.models.formula.terms.base import Term

# With more other rows than this, an effect is known well enough without those left out.
MOST_COMPANIONS = 100
# Tails are averaged over own effects out to this many sds.
FARTHEST_EFFECT = 7
# Effects are integrated out together while their number squared, times their rows, is below this.
MOST_JOINT_WORK = 100_000_000
# Some terms, each with the rows in which it counts.
Resting = list[tuple[Term, np.ndarray]]


@runtime_checkable
class Chained(Protocol):
    """A term that can integrate out several of its related levels at once."""

    def joint_leeway(
        self, rows: Rows, parts: Parts, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...


@runtime_checkable
class Leaning(Protocol):
    """A term that can integrate out more of a level, if all its other levels are held."""

    def lone_leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Shiftable:
    """Some rows with some terms' effects at their means, ready to be given other effects."""

    structure: Structure
    rows: TableRows
    draws: Draws
    terms: Resting
    # Whether each level has loadings of its own. Otherwise all share them, and are taken apart.
    are_joint: bool

    @cached_property
    def parts(self) -> dict[str, Draws]:
        return self.structure.layout.split(self.draws)

    @cached_property
    def etas(self) -> dict[str, np.ndarray]:
        return self.structure.etas(self.rows, self.parts)

    @cached_property
    def leeway(self) -> tuple[np.ndarray, np.ndarray]:
        return self.unconditioned_leeway()

    def unconditioned_leeway(self) -> tuple[np.ndarray, np.ndarray]:
        """What the effects add in the draws, and their loadings."""
        excess, loadings = np.zeros(()), []
        for term, counts in self.terms:
            own_excess, own_loadings = self._leeway_of(term, counts)
            excess = excess + np.where(counts[:, None], own_excess, 0)
            loadings.append(np.where(counts[:, None], own_loadings, 0))
        return excess, np.concatenate(loadings)

    def _leeway_of(self, term: Term, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self.rows.terms[term.key]
        if self.are_joint and isinstance(term, Chained):
            return term.joint_leeway(rows, self.parts, counts)
        excess, loadings = term.leeway(rows, self.parts)
        if not self.are_joint:
            return excess, loadings
        levels = rows["level"][:, 0]
        belongs = np.equal.outer(np.unique(levels[counts]), levels)
        return excess, np.concatenate(loadings[:, None] * belongs[:, :, None])

    @cached_property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.sum(self.leeway[1] ** 2, axis=0))

    @cached_property
    def _centre(self) -> np.ndarray:
        return self.etas["mu"] - self.leeway[0]

    def values(self, shift: np.ndarray | None = None) -> Values:
        etas = self.etas
        if self.terms:
            etas = etas | {"mu": self._centre if shift is None else self._centre + shift}
        return self.structure.values_from(self.rows.response, etas, self.parts)

    def log_lik(self, shift: np.ndarray | None = None) -> np.ndarray:
        return log_likelihood(self.structure.family, self.rows.response, self.values(shift))


class LoneRows(Shiftable):
    """Rows of which each is scored by itself."""

    def _leeway_of(self, term: Term, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(term, Leaning):
            return term.lone_leeway(self.rows.terms[term.key], self.parts)
        return super()._leeway_of(term, counts)


@dataclass(frozen=True)
class LeftOut:
    structure: Structure
    table_rows: TableRows
    # How many observations of each row are fitted.
    copies: np.ndarray
    # Whether the rows' weights are those counts.
    is_frequency_table: bool

    @property
    def _terms(self) -> list[Term]:
        terms = self.structure.mean.terms if self.structure.is_linear else ()
        return [term for term in terms if term.has_leeway]

    def _levels(self, term: Term) -> np.ndarray:
        return self.table_rows.terms[term.key]["level"][:, 0]

    def _company(self, copies: np.ndarray) -> list[np.ndarray]:
        """For each term and row, how many of these observations share its effect."""
        return [np.bincount(levels, copies)[levels] for levels in map(self._levels, self._terms)]

    @cached_property
    def _alone(self) -> list[np.ndarray]:
        return [company <= 1 for company in self._company(self.copies)]

    @cached_property
    def has_own_effect(self) -> np.ndarray:
        return np.any([np.zeros(len(self.copies), dtype=bool), *self._alone], axis=0)

    def _take(self, rows: np.ndarray, copies: np.ndarray | None = None) -> TableRows:
        part = self.table_rows.take(rows)
        if not self.is_frequency_table:
            return part
        weights = np.ones(len(rows)) if copies is None else copies.astype(float)
        return replace(part, response=part.response | {"weights": weights})

    def _singly(self, draws: Draws, rows: np.ndarray, kept: np.ndarray | None) -> Shiftable:
        alone = self._alone if kept is None else [c == 0 for c in self._company(kept)]
        terms = [
            (t, own[rows]) for t, own in zip(self._terms, alone, strict=True) if own[rows].any()
        ]
        return LoneRows(self.structure, self._take(rows), draws, terms, False)

    def _for_tails(self, draws: Draws, rows: np.ndarray) -> Shiftable:
        return self._singly(draws, rows, None)

    def _jointly(
        self, draws: Draws, rows: np.ndarray, copies: np.ndarray, kept: np.ndarray, terms: Resting
    ) -> Shiftable:
        return Shiftable(self.structure, self._take(rows, copies), draws, terms, True)

    def plain_log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        """With nothing left out: as Model.log_lik."""
        part, structure = self.table_rows.take(rows), self.structure
        return log_likelihood(structure.family, part.response, structure.values(part, draws))

    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        part, structure = self.table_rows.take(rows), self.structure
        return simulate(structure.family, part.response, structure.values(part, draws), rng)

    def log_lik(self, draws: Draws, rows: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
        part = self._singly(draws, rows, kept)
        if not part.terms:
            return part.log_lik()
        own = np.any([counts for _, counts in part.terms], axis=0)
        if not own.all():
            result = np.empty((len(rows), draw_count(draws)))
            for chosen in (own, ~own):
                result[chosen] = self.log_lik(draws, rows[chosen], kept)
            return result
        # The sum of a row's own effects is one normal effect. Its draw is near the peak.
        start = np.nan_to_num(part.leeway[0] / part.sd, posinf=0, neginf=0)
        integrand = Integrand(part.log_lik, part.sd[None], np.arange(len(rows)))
        return log_integral(integrand, start[None] if kept is None else None)

    def tails(
        self, draws: Draws, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Tails:
        part, shift = self._for_tails(draws, rows), None
        if part.terms:
            # A tail is a step in the effect, which no smooth rule suits. So each draw takes one
            # point of a fine, even grid.
            grid = rng.permutation(np.linspace(-1, 1, weights.shape[1]) * FARTHEST_EFFECT)
            shift = part.sd * grid
            weights = weights * np.where(part.sd.any(axis=1)[:, None], np.exp(-0.5 * grid**2), 1)
        chances = tail_chances(self.structure.family, part.rows.response, part.values(shift))
        return Tails.averaged(chances, weights)

    def joint_log_lik(self, draws: Draws, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
        if copies.sum() == 1 and len(rows) == 1 and self.has_own_effect[rows[0]]:
            return self.log_lik(draws, rows, None)[0]
        kept = self.copies.copy()
        kept[rows] -= copies
        terms, companions = self._shared_terms(rows, kept)
        resting = self._resting_on(rows, kept)
        if not terms or any(term not in terms for term, _ in resting):
            return self._integrated(draws, rows, copies, kept, resting)
        both = np.union1d(rows, companions)
        together = self._marginal(draws, both, self.copies[both], terms)
        if not len(companions):
            return together
        return together - self._marginal(draws, companions, kept[companions], terms)

    def _resting_on(self, rows: np.ndarray, kept: np.ndarray) -> Resting:
        """The terms with levels that no kept row has, unless those are too many to integrate."""
        found = []
        for term, company in zip(self._terms, self._company(kept), strict=True):
            counts = company[rows] == 0
            count = len(np.unique(self._levels(term)[rows[counts]]))
            is_apart = not term.has_related_levels or isinstance(term, Chained)
            if count == 1 or (count and is_apart):
                found.append((term, counts))
        return found if self._effects(rows, found) ** 2 * len(rows) <= MOST_JOINT_WORK else []

    def _effects(self, rows: np.ndarray, terms: Resting) -> int:
        levels = (self.table_rows.terms[t.key]["level"][rows[counts]] for t, counts in terms)
        return sum(len(np.unique(own)) for own in levels)

    def _integrated(
        self, draws: Draws, rows: np.ndarray, copies: np.ndarray, kept: np.ndarray, terms: Resting
    ) -> np.ndarray:
        """The rows' joint log-likelihood, with these effects integrated out all at once."""
        totals, whole = [], np.zeros(1, dtype=int)
        for some in _draw_blocks(draws, len(rows) * (1 + self._effects(rows, terms) // 8)):
            part = self._jointly(some, rows, copies, kept, terms)
            if terms:
                totals.append(log_integral(Integrand(part.log_lik, part.leeway[1], whole))[0])
            else:
                totals.append(part.log_lik().sum(axis=0))
        return np.concatenate(totals)

    def _shared_terms(self, rows: np.ndarray, kept: np.ndarray) -> tuple[list[Term], np.ndarray]:
        """The terms of the grouping that rests most on these rows, and its other rows."""
        best: tuple[list[Term], np.ndarray] = [], rows[:0]
        least = (MOST_COMPANIONS + 1, 0)
        for term in self._terms:
            levels = self._levels(term)
            touched = np.unique(levels[rows])
            terms = [
                other
                for other in self._terms
                if np.array_equal(self._levels(other), levels)
                and (len(touched) == 1 or not other.has_related_levels)
            ]
            effects = sum(self.table_rows.terms[t.key]["level"].shape[1] for t in terms)
            companions = np.flatnonzero(np.isin(levels, touched) & (kept > 0))
            rank = (len(companions), -len(touched))
            if 0 < effects <= MOST_EFFECTS and rank < least:
                best, least = (terms, companions), rank
        return best

    def _marginal(
        self, draws: Draws, rows: np.ndarray, copies: np.ndarray, terms: list[Term]
    ) -> np.ndarray:
        """With the effects of one grouping integrated out, level by level."""
        levels = self._levels(terms[0])[rows]
        order = np.argsort(levels, kind="stable")
        starts = np.unique(levels[order], return_index=True)[1]
        table_rows, everywhere = self._take(rows[order], copies[order]), np.ones(len(rows), bool)
        totals, resting = [], [(term, everywhere) for term in terms]
        for some in _draw_blocks(draws, len(rows)):
            part = Shiftable(self.structure, table_rows, some, resting, False)
            totals.append(log_integral(Integrand(part.log_lik, part.leeway[1], starts)).sum(0))
        return np.concatenate(totals)


def _draw_blocks(draws: Draws, cells_a_draw: int) -> Iterator[Draws]:
    size = max(1, CELLS_AT_ONCE // cells_a_draw)
    for first in range(0, draw_count(draws), size):
        yield {name: values[..., first : first + size] for name, values in draws.items()}
