"""The likelihood of rows whose residuals ar() ties together.

A row is given its nearest known neighbours in time, which tell all that the other rows could.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from stanmake.models.base import Draws
from stanmake.models.formula.families.base import Values
from stanmake.models.formula.left_out import LeftOut, Resting, Shiftable
from stanmake.models.formula.structure import Structure, TableRows
from stanmake.models.formula.terms.serial import ResidualSeries
from stanmake.models.formula.timeline import NOWHERE, Between

NODES = np.arange(-10, 11)


def left_out_for(
    structure: Structure, table_rows: TableRows, copies: np.ndarray, is_frequency_table: bool
) -> LeftOut:
    kind = TiedRows if structure.tie else LeftOut
    return kind(structure, table_rows, copies, is_frequency_table)


@dataclass(frozen=True)
class Conditioned(Shiftable):
    """Rows given the standardised residuals of their neighbours."""

    between: Between
    before: np.ndarray
    after: np.ndarray
    # Where the earlier neighbour is among these rows, and so is shifted too: its position.
    shifted_before: np.ndarray

    @cached_property
    def leeway(self) -> tuple[np.ndarray, np.ndarray]:
        """What shifts the earlier neighbour's mean also shifts its residual, the other way."""
        excess, loadings = self.unconditioned_leeway()
        earlier = self.shifted_before
        if (earlier == NOWHERE).all():
            return excess, loadings
        sigma = self.structure.values_from(self.rows.response, self.etas, self.parts).sigma
        sigma = np.broadcast_to(sigma, excess.shape)
        share = np.where(earlier[:, None] == NOWHERE, 0, self.between.from_before)
        share = share * sigma / sigma[earlier]
        return excess - share * excess[earlier], loadings - share * loadings[:, earlier]

    def values(self, shift: np.ndarray | None = None) -> Values:
        """For Student innovations, this holds only with no later neighbour."""
        alone = super().values(shift)
        mu = alone.mu + alone.sigma * self.between.mean(self.before, self.after)
        return Values("identity", mu, **alone.others | {"sigma": alone.sigma * self.between.sd})

    def log_lik(self, shift: np.ndarray | None = None) -> np.ndarray:
        if self.structure.family.name == "gaussian" or not self.between.with_after.any():
            return super().log_lik(shift)
        alone, between = super().values(shift), self.between
        own = (self.rows.response["y"][:, None] - alone.mu) / alone.sigma
        into = _log_t(own - between.with_before * self.before, 1 - between.with_before**2, alone.nu)
        onward = _log_t(self.after - between.with_after * own, 1 - between.with_after**2, alone.nu)
        onward = np.where(between.with_after == 0, 0, onward - self._across)
        return into + onward - np.log(alone.sigma)

    @cached_property
    def _across(self) -> np.ndarray:
        """The log density of the later neighbour, given the earlier one alone."""
        first, second = self.between.with_before, self.between.with_after
        distance = self.after - first * second * self.before
        nu = super().values().nu
        return log_sum_of_t(distance, second**2 * (1 - first**2), 1 - second**2, nu)


def _log_t(x: np.ndarray, squared_scale: np.ndarray, nu: np.ndarray) -> np.ndarray:
    breadth = nu * squared_scale
    constant = special.betaln(0.5, nu / 2) + 0.5 * np.log(breadth)
    return -(nu + 1) / 2 * np.log1p(x**2 / breadth) - constant


def log_sum_of_t(x: np.ndarray, one: np.ndarray, other: np.ndarray, nu: np.ndarray) -> np.ndarray:
    """The log density of the sum of two Student values, which have these squared scales.

    Each is a normal over the root of a gamma. Given the first gamma's share of both, which is
    beta-distributed, the sum is Student with 2 nu. That share is integrated out on the logit scale.
    """
    spacing = np.minimum(2.5 / np.sqrt(nu), 1.3)
    total, weights = np.zeros(()), np.zeros(())
    for node in NODES:
        share = special.expit(node * spacing)
        weight = (4 * share * (1 - share)) ** (nu / 2)
        breadth = nu * (one / share + other / (1 - share))
        total = total + weight / np.sqrt(breadth) * (1 + x**2 / breadth) ** -(nu + 0.5)
        weights = weights + weight
    return np.log(total / weights) - special.betaln(0.5, nu)


@dataclass(frozen=True)
class TiedRows(LeftOut):
    @cached_property
    def _tie(self) -> ResidualSeries:
        assert isinstance(self.structure.tie, ResidualSeries)
        return self.structure.tie

    @cached_property
    def _places(self) -> np.ndarray:
        return self.table_rows.terms[self._tie.key]["own_place"]

    @cached_property
    def _row_at(self) -> np.ndarray:
        return np.argsort(self._places)

    @cached_property
    def _fitted(self) -> np.ndarray:
        return self._known(self.copies)

    def _known(self, copies: np.ndarray) -> np.ndarray:
        return np.flatnonzero(copies[self._row_at])

    def _residuals(self, draws: Draws, places: np.ndarray) -> np.ndarray:
        part = self.table_rows.take(self._row_at[places])
        values = self.structure.values(part, draws)
        residuals = (part.response["y"][:, None] - values.mu) / values.sigma
        return np.where(places[:, None] == NOWHERE, 0, residuals)

    def _given(
        self,
        part: Shiftable,
        rows: np.ndarray,
        earlier: np.ndarray,
        later: np.ndarray,
    ) -> Conditioned:
        """Each row given the nearest of `earlier` before it, and of `later` after it."""
        timeline, places, draws = self._tie.timeline, self._places[rows], part.draws
        before, after = timeline.before(places, earlier), timeline.after(places, later)
        between = timeline.between(self._tie.ar(part.parts[self._tie.key]), places, before, after)
        shifted = np.full(len(rows), NOWHERE)
        if part.are_joint:
            positions = {place: position for position, place in enumerate(places)}
            shifted = np.array([positions.get(place, NOWHERE) for place in before])
        return Conditioned(
            *(part.structure, part.rows, draws, part.terms, part.are_joint),
            between,
            self._residuals(draws, before),
            self._residuals(draws, after) if len(later) else np.zeros(()),
            shifted,
        )

    def plain_log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        """Given the earlier rows, so that the rows' values add up to the whole log-likelihood."""
        part = Shiftable(self.structure, self._take(rows), draws, [], False)
        return self._given(part, rows, self._fitted, rows[:0]).log_lik()

    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        values = self.structure.values(self._take(rows), draws)
        others = values.others | {"sigma": np.ones(())}
        standard = Values("identity", np.zeros(values.eta.shape), **others)
        ar = self._tie.ar(self.structure.layout.split(draws)[self._tie.key])
        shocks = self.structure.family.draw(standard, rng)
        return values.mu + values.sigma * self._tie.timeline.walk(ar, self._places[rows], shocks)

    def _singly(self, draws: Draws, rows: np.ndarray, kept: np.ndarray | None) -> Shiftable:
        known = self._fitted if kept is None else self._known(kept)
        return self._given(super()._singly(draws, rows, kept), rows, known, known)

    def _for_tails(self, draws: Draws, rows: np.ndarray) -> Shiftable:
        """Given the earlier rows alone, residuals are independent, as their tests suppose."""
        return self._given(super()._singly(draws, rows, None), rows, self._fitted, rows[:0])

    def _jointly(
        self, draws: Draws, rows: np.ndarray, copies: np.ndarray, kept: np.ndarray, terms: Resting
    ) -> Shiftable:
        """By the chain rule, each row is given the earlier of them and all that are kept."""
        part = super()._jointly(draws, rows, copies, kept, terms)
        return self._given(part, rows, self._fitted, self._known(kept))

    def joint_log_lik(self, draws: Draws, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
        kept = self.copies.copy()
        kept[rows] -= copies
        timeline, places = self._tie.timeline, self._places[rows]
        follows = np.isin(timeline.before(places, self._fitted), places)
        # An effect must move each row's distribution as a whole, or it cannot be integrated out.
        if self.structure.link == "identity":
            has_later = timeline.after(places, self._known(kept)) != NOWHERE
            follows &= has_later & (self.structure.family.name != "gaussian")
        terms = [] if follows.any() else self._resting_on(rows, kept)
        return self._integrated(draws, rows, copies, kept, terms)
