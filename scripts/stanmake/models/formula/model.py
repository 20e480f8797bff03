"""A formula model of one response, behind the interface that all models share."""

import copy
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from stanmake.data.table import Table
from stanmake.files import digest
from stanmake.models.base import (
    Change,
    Draws,
    Edit,
    Groups,
    Node,
    Observations,
    StanData,
    Tails,
    Variable,
    thinned,
)
from stanmake.models.evidence import Caution
from stanmake.models.formula import cautions, components, describe, prior_parts, saving
from stanmake.models.formula.condense import Condensing, first_condensing, sampled_rows
from stanmake.models.formula.cross_products import with_collapsed_effects
from stanmake.models.formula.distribution import distribution
from stanmake.models.formula.edits import edits
from stanmake.models.formula.families.base import Values
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.learning import ResponseRows
from stanmake.models.formula.left_out import LeftOut
from stanmake.models.formula.likelihood import simulate
from stanmake.models.formula.moments import row_moments
from stanmake.models.formula.outline import outline
from stanmake.models.formula.parameterised import Parameterised
from stanmake.models.formula.prediction import predict
from stanmake.models.formula.scoring import read_scoring
from stanmake.models.formula.smooths import smooths
from stanmake.models.formula.stan_data import Sampled, stan_data
from stanmake.models.formula.stan_program import choose_pieces, program_of
from stanmake.models.formula.structure import Structure, TableRows
from stanmake.models.formula.terms.base import GroupChoice
from stanmake.models.formula.tied_rows import left_out_for
from stanmake.models.formula.wider_edits import nonlinear_edits, of_whole_model
from stanmake.models.smooths import Smooth
from stanmake.study.schema import ModelSettings


class FormulaModel(Parameterised):
    """If `joint` has other responses too, it is sampled only with them: see SeveralResponses."""

    can_predict = True
    has_exact_tails = True

    def __init__(
        self,
        settings: ModelSettings,
        joint: Joint,
        structure: Structure,
        own_rows: ResponseRows,
        fitted: np.ndarray,
        prior_keys: tuple[str, ...],
    ) -> None:
        super().__init__(joint, structure)
        self.positions, table, whole, self.table_rows = own_rows
        response, rows = structure.response, self.table_rows.response
        self.structure, self.rows, self.fitted = structure, len(table), fitted
        self.formulas = settings.formula or []
        self.summary = "; ".join(structure.formulas if structure.name else self.formulas)
        self.family = structure.family.name
        self.readings = response.notes
        self.notes = (*response.notes, *(note for term in structure.terms for note in term.notes))
        self.prior_keys = prior_keys
        self.response_name, self.response_values = response.column, rows["raw"]
        self.column = table.find(structure.name) if table.has(structure.name) else structure.name
        self.is_discrete = structure.family.support.discrete
        self.categories = response.levels
        self.outline = outline(structure, table, whole, settings, rows["raw"])
        self.covariates = tuple(column.name for column in self.outline.columns)
        self.has_other_weights = "weights" in rows and bool((rows["weights"] % 1).any())
        self.has_tied_rows = structure.tie is not None
        self.scoring, self.log_jacobian = read_scoring(response, rows)
        is_correlated = joint.is_correlated(structure)
        if is_correlated or structure.tie or not structure.is_linear or "gap" in rows:
            self.condensing = Condensing(self.family, False, int(fitted.sum()), helps=False)
        else:
            self.condensing = first_condensing(structure, self.table_rows, fitted)
        self.pieces = choose_pieces(structure, self.condensing, is_correlated)
        self.program = program_of(joint, [self.pieces])
        self.key = digest(
            self.program.key,
            saving.save_structure(structure),
            vars(self.table_rows),
            fitted,
            self.prior_rows(),
            self.equations(),
            [[a for a in vars(t).values() if isinstance(a, np.ndarray)] for t in structure.terms],
        )

    @cached_property
    def copies(self) -> np.ndarray:
        weights = self.table_rows.response.get("weights", np.ones(self.rows))
        return (weights > 0 if self.has_other_weights else weights).astype(int)

    @cached_property
    def _left_out(self) -> LeftOut:
        counts = "weights" in self.table_rows.response and not self.has_other_weights
        return left_out_for(
            self.structure, self.table_rows, np.where(self.fitted, self.copies, 0), counts
        )

    @property
    def has_own_effect(self) -> np.ndarray:
        return self._left_out.has_own_effect

    def stan_data(self, keep: np.ndarray | None = None, other_form: bool = False) -> StanData:
        return stan_data(self.joint, [self.sampled(keep)], other_form)

    def completed(self, draws: Draws, data: StanData) -> Draws:
        return with_collapsed_effects(draws, data)

    def sampled(self, keep: np.ndarray | None) -> Sampled:
        sampled = self.condensing.rows if keep is None else None
        if sampled is None:
            rows, chosen = self.table_rows, self.fitted
            if keep is not None:
                chosen = chosen & (keep > 0)
                if keep.dtype != bool and self._left_out.is_frequency_table:
                    rows = TableRows(rows.response | {"weights": keep.astype(float)}, rows.terms)
            sampled = sampled_rows(self.structure, rows, chosen, self.condensing)
        return Sampled(self.structure, self.pieces, sampled, self.condensing.by_products)

    def values(self, draws: Draws, rows: np.ndarray) -> Values:
        return self.structure.values(self.table_rows.take(rows), draws)

    def log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = self._left_out.plain_log_lik(draws, rows)
        return result if self.log_jacobian is None else result + self.log_jacobian[rows, None]

    def left_out_log_lik(
        self, draws: Draws, rows: np.ndarray, kept: np.ndarray | None = None
    ) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = self._left_out.log_lik(draws, rows, kept)
        return result if self.log_jacobian is None else result + self._jacobians(rows)[:, None]

    def joint_log_lik(self, draws: Draws, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = self._left_out.joint_log_lik(draws, rows, copies)
        return result if self.log_jacobian is None else result + self._jacobians(rows) @ copies

    def _jacobians(self, rows: np.ndarray) -> np.ndarray:
        """For one observation of each row."""
        assert self.log_jacobian is not None
        return self.log_jacobian[rows] / self.copies[rows].clip(1)

    def tails(
        self, draws: Draws, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Tails:
        with np.errstate(all="ignore"):
            found = self._left_out.tails(draws, rows, weights, rng)
            low, high = self.structure.response.original(np.array([0.25, 0.5]))
        # A response such as 10 - y runs against its column.
        return found if low < high else Tails(found.above, found.below, found.zero)

    def edits(self, change: Change, columns: Sequence[str] = ()) -> Iterator[Edit]:
        structure = self.structure
        if structure.nonlinear:
            own = nonlinear_edits(structure, change, columns)
        else:
            texts = structure.formulas if structure.name else self.formulas
            own = edits(structure, texts, change, columns)
        return (of_whole_model(edit, self.joint, structure) for edit in own)

    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._left_out.replicate(draws, rows, rng)

    def observed(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """A censored value is drawn from its interval, so that it can stand beside replicates."""
        rows = self.table_rows.response
        y = rows["y"].T.copy()
        if "censored" in rows and (censored := rows["censored"]).any():
            part = self.table_rows.take(censored)
            with np.errstate(all="ignore"):
                values = self.structure.values(part, thinned(draws, 1))
                drawn = simulate(self.structure.family, part.response, values, rng, "censor")
            y[censored] = drawn[:, 0]
        return y

    def with_response(self, values: np.ndarray) -> "FormulaModel":
        other = copy.copy(self)
        other.table_rows = TableRows(
            self.table_rows.response | {"y": values.T}, self.table_rows.terms
        )
        vars(other).pop("_left_out", None)
        other.condensing = self.condensing.for_other_rows()
        return other

    def graph(self) -> list[Node]:
        return describe.graph([self.structure])

    def equations(self) -> list[tuple[str, str, str]]:
        return describe.likelihood_lines(self.structure) + describe.prior_lines(self.structure)

    def predict(
        self,
        table: Table,
        draws: Draws,
        of: str = "expected",
        groups: Groups = "observed",
        own: Collection[str] = (),
        members: Table | None = None,
        seed: int = 0,
    ) -> np.ndarray:
        choice = GroupChoice(groups, own, table if members is None else members, seed)
        return predict(self.structure, table, draws, of, choice)

    def distribution(
        self, table: Table, draws: Draws, points: int, members: Table | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        choice = GroupChoice("observed", (), table if members is None else members, 0)
        seen = self.table_rows.response["y"]
        return distribution(self.structure, seen, table, draws, choice, points)

    def observations(self) -> Observations:
        rows = self.table_rows.response
        response = self.structure.response
        with np.errstate(all="ignore"):
            if response.outcomes:
                values = response.shares(rows)
            else:
                values = response.original(rows["y"]) / rows.get("trials", 1)
        weights = rows.get("weights", np.ones(self.rows)) * rows.get("trials", 1)
        censored = rows.get("censored", np.zeros(self.rows, dtype=bool))
        return Observations(values, weights, censored, rows.get("trials"), rows.get("se"))

    def moments(self, draws: Draws, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        if not self.structure.response.has_moments:
            return None
        with np.errstate(all="ignore"):
            return row_moments(self.structure, self.table_rows.take(rows), draws)

    def variance_components(self, draws: Draws) -> dict[str, np.ndarray]:
        if not (self.structure.is_linear and self.structure.family.has_latent_scale):
            return {}
        weights = np.where(self.fitted, self.observations().weights, 0)
        return components.variance_components(self.structure, self.table_rows, weights, draws)

    def smooths(self) -> list[Smooth]:
        return smooths(self.joint, self.structure)

    def group_totals(self, draws: Draws) -> list[Variable]:
        return components.group_totals(self.structure, draws)

    def saved(self) -> dict[str, Any]:
        return saving.save_structure(self.structure) | {
            "outline": saving.save_outline(self.outline),
            "variables": self.saved_variables(),
        }

    def scaled_priors(self) -> list[str]:
        return prior_parts.scaled_from_response(self.structure)

    def cautions(self, table: Table) -> list[Caution]:
        return cautions.cautions(self.structure, self.table_rows, table, self.fitted, self.summary)

    def unestimable(self) -> list[str]:
        return cautions.unestimable(self.structure, self.table_rows, self.fitted)

    def why_no_calibration(self) -> str:
        rows = self.table_rows.response
        is_weighted = "weights" in rows and (rows["weights"] != 1).any()
        if (
            is_weighted
            or "censored" in rows
            or any(not t.can_simulate for t in self.structure.terms)
        ):
            return "data with cens(), weights() or me() cannot be simulated from the model alone"
        return self.why_no_prior_draws()
