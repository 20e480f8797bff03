"""A formula model of several responses. Each is a model of its own, and their likelihoods add."""

import copy
from collections.abc import Callable, Iterator, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from stanmake.data.table import Table
from stanmake.files import digest
from stanmake.models.base import (
    Draws,
    Node,
    ResponsePart,
    Scoring,
    StanData,
    Variable,
    draw_count,
)
from stanmake.models.evidence import Caution
from stanmake.models.formula import describe
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.model import FormulaModel
from stanmake.models.formula.outline import outline_of_several
from stanmake.models.formula.parameterised import Parameterised
from stanmake.models.formula.stan_data import stan_data
from stanmake.models.formula.stan_program import program_of


class SeveralResponses(Parameterised):
    """A row is left out, and scored, with all of its responses."""

    def __init__(
        self,
        joint: Joint,
        parts: Sequence[FormulaModel],
        sampled: Sequence[FormulaModel],
        shown: Sequence[FormulaModel],
        formulas: list[str],
        fitted: np.ndarray,
    ) -> None:
        """The `parts` are scored. With mi(), Stan has them as `sampled`, with the rows that lack
        the response; and analyses as `shown`, without the rows that lack a predictor.
        """
        super().__init__(joint, joint)
        self.sampled, self.shown = list(sampled), list(shown)
        self.parts, self.fitted, self.rows = list(parts), fitted, len(fitted)
        self.responses = {part.column: ResponsePart(part, part.positions) for part in shown}
        self.summary = "; ".join(formulas)
        self.family = ", ".join(dict.fromkeys(part.family for part in parts))
        self.response_name, self.response_values = ", ".join(self.responses), None
        self.is_discrete = any(part.is_discrete for part in parts)
        gaps = tuple(self._gap_notes())
        self.readings = (*gaps, *(text for part in parts for text in part.readings))
        self.notes = (*gaps, *(text for part in parts for text in part.notes))
        self.prior_keys = parts[0].prior_keys
        self.has_other_weights = any(part.has_other_weights for part in parts)
        self.has_tied_rows = any(part.has_tied_rows for part in parts)
        self.outline = outline_of_several(part.outline for part in parts)
        self.covariates = tuple(dict.fromkeys(name for part in parts for name in part.covariates))
        self.scoring = _scoring(parts)
        self.program = program_of(joint, [part.pieces for part in sampled])
        self.key = digest(self.program.key, [part.key for part in sampled], self.prior_rows())

    def _gap_notes(self) -> Iterator[str]:
        for part, sampled, shown in zip(self.parts, self.sampled, self.shown, strict=True):
            if gaps := sampled.rows - part.rows:
                yield (
                    f"{part.column} is missing in {gaps:,} of {sampled.rows:,} rows. The model "
                    "estimates those values, and takes them to be missing at random."
                )
            elif part.rows < self.rows:
                yield (
                    f"{part.column} is fitted to the {part.rows:,} of {self.rows:,} rows that have "
                    "it and its predictors. The other rows count for the other responses."
                )
            if shown.rows < part.rows:
                yield (
                    f"{part.column} is fitted and scored on {part.rows:,} rows. Its effects, "
                    f"checks and figures use the {shown.rows:,} in which no predictor is missing."
                )

    def _keeps_effects(self, part: FormulaModel) -> bool:
        """Whether rows are scored with its effects as drawn, since other values rest on them."""
        sampled = self.sampled[self.parts.index(part)]
        return self._is_correlated(part) or sampled.rows > part.rows

    def _shared_out(
        self, rows: np.ndarray
    ) -> Iterator[tuple[FormulaModel, np.ndarray, np.ndarray]]:
        """Each response that some of these rows have: which do, and its own numbers for them."""
        for part in self.parts:
            own = np.searchsorted(part.positions, rows).clip(max=part.rows - 1)
            if (has := part.positions[own] == rows).any():
                yield part, has, own[has]

    def _added(
        self, draws: Draws, rows: np.ndarray, of: Callable[[FormulaModel, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        total = np.zeros((len(rows), draw_count(draws)))
        for part, has, own in self._shared_out(rows):
            total[has] += of(part, own)
        return total + self._dependence(draws, rows)

    def _is_correlated(self, part: FormulaModel) -> bool:
        return self.joint.is_correlated(part.structure)

    def _rescor_draws(self, draws: Draws) -> tuple[Draws, np.ndarray | None]:
        rescor, parts = self.joint.rescor, self.joint.layout.split(draws)
        assert rescor is not None
        return parts[rescor.key], parts[rescor.nu]["scalars"][0] if rescor.nu else None

    def _dependence(self, draws: Draws, rows: np.ndarray) -> np.ndarray | float:
        """What residual correlations add to the sum of the responses' log-likelihoods."""
        if not (rescor := self.joint.rescor):
            return 0.0
        seen = np.zeros((len(rescor.responses), len(rows)), dtype=bool)
        residuals = np.zeros((*seen.shape, draw_count(draws)))
        for part, has, own in self._shared_out(rows):
            if self._is_correlated(part):
                number, values = (
                    rescor.responses.index(part.structure.name),
                    part.values(draws, own),
                )
                y = part.table_rows.response["y"][own, None]
                seen[number], residuals[number, has] = has, (y - values.mu) / values.sigma
        return rescor.log_ratio(residuals, seen, *self._rescor_draws(draws))

    def log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        return self._added(draws, rows, lambda part, own: part.log_lik(draws, own))

    def left_out_log_lik(
        self, draws: Draws, rows: np.ndarray, kept: np.ndarray | None = None
    ) -> np.ndarray:
        def of(part: FormulaModel, own: np.ndarray) -> np.ndarray:
            if self._keeps_effects(part) or (part.copies[own] != 1).any():
                return part.log_lik(draws, own)
            return part.left_out_log_lik(
                draws, own, None if kept is None else _kept(part, kept) * part.copies
            )

        return self._added(draws, rows, of)

    def joint_log_lik(self, draws: Draws, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
        if self.joint.rescor:
            return super().joint_log_lik(draws, rows, copies)
        found = (
            part.log_lik(draws, own).sum(axis=0)
            if self._keeps_effects(part)
            else part.joint_log_lik(draws, own, part.copies[own])
            for part, _, own in self._shared_out(rows)
        )
        return np.sum(list(found), axis=0)

    @property
    def has_own_effect(self) -> np.ndarray:
        found = np.zeros(self.rows, dtype=bool)
        for part in (part for part in self.parts if not self._keeps_effects(part)):
            found[part.positions] |= part.has_own_effect
        return found

    def stan_data(self, keep: np.ndarray | None = None, other_form: bool = False) -> StanData:
        sampled = [
            part.sampled(None if keep is None else _kept(part, keep)) for part in self.sampled
        ]
        return stan_data(self.joint, sampled, other_form)

    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Responses by rows by draws, with NaN where a row lacks a response."""
        found = np.full((len(self.parts), len(rows), draw_count(draws)), np.nan)
        if rescor := self.joint.rescor:
            residuals = rescor.draw(len(rows), *self._rescor_draws(draws), rng)
        for part, has, own in self._shared_out(rows):
            if rescor and self._is_correlated(part):
                values, number = (
                    part.values(draws, own),
                    rescor.responses.index(part.structure.name),
                )
                y = values.mu + values.sigma * residuals[number, has]
            else:
                y = part.replicate(draws, own, rng)
            found[self.parts.index(part), has] = y
        return found

    def observed(self, draws: Draws, rng: np.random.Generator) -> None:
        return None

    def with_response(self, values: np.ndarray) -> "SeveralResponses":
        other = copy.copy(self)
        pairs = zip(self.parts, values, strict=True)
        other.parts = [part.with_response(own[part.positions]) for part, own in pairs]
        other.sampled = other.shown = other.parts
        other.responses = {p.column: ResponsePart(p, p.positions) for p in other.parts}
        return other

    def graph(self) -> list[Node]:
        """Causes come first, in whatever order the formulas are written."""
        nodes = {n.name: n for n in describe.graph(self.joint.structures, self.joint.rescor)}
        order = TopologicalSorter({name: node.parents for name, node in nodes.items()})
        return [nodes[name] for name in order.static_order()]

    def equations(self) -> list[tuple[str, str, str]]:
        lines = [line for s in self.joint.structures for line in describe.likelihood_lines(s)]
        return lines + describe.rescor_lines(self.joint.rescor) + describe.prior_lines(self.joint)

    def group_totals(self, draws: Draws) -> list[Variable]:
        return [total for part in self.parts for total in part.group_totals(draws)]

    def saved(self) -> dict[str, Any]:
        responses = {part.column: part.saved() for part in self.parts}
        return {"responses": responses, "variables": self.saved_variables()}

    def scaled_priors(self) -> list[str]:
        return [name for part in self.parts for name in part.scaled_priors()]

    def cautions(self, table: Table) -> list[Caution]:
        return [c for part in self.parts for c in part.cautions(table.take(part.positions))]

    def unestimable(self) -> list[str]:
        return [name for part in self.parts for name in part.unestimable()]

    def why_no_calibration(self) -> str:
        if self.sampled != self.parts:
            return "data with mi() cannot be simulated from the model alone"
        if any(part.table_rows.response["y"].ndim > 1 for part in self.parts):
            return "a response of several columns cannot be simulated beside other responses"
        return next((why for part in self.parts if (why := part.why_no_calibration())), "")


def _kept(part: FormulaModel, keep: np.ndarray) -> np.ndarray:
    """A row is kept whole or not at all, whatever a response's weights count."""
    # A gap's row tells nothing, and gives the value that fills it a distribution.
    return (keep[part.positions] > 0) | part.table_rows.response.get("gap", False)


def _scoring(parts: Sequence[FormulaModel]) -> Scoring:
    """The same whichever response is written first."""
    ordered = sorted(parts, key=lambda part: part.column)

    def together(name: str) -> str:
        values = [getattr(part.scoring, name) for part in ordered]
        return digest(values) if any(values) else ""

    return Scoring(
        response=digest(together("response"), [part.positions for part in ordered]),
        measure=together("measure"),
        weights=together("weights"),
        censoring=together("censoring"),
        scale=", ".join(part.scoring.scale for part in ordered if part.scoring.scale),
    )
