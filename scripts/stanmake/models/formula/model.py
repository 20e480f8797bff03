"""A formula model, behind the interface that all models share."""

import copy
from collections.abc import Collection, Mapping

import numpy as np

from stanmake.data.table import Table
from stanmake.files import digest
from stanmake.models.base import (
    Abilities,
    Draws,
    Groups,
    Model,
    Node,
    Observations,
    PriorRow,
    Scoring,
    StanData,
    Variable,
    thinned,
)
from stanmake.models.formula import describe
from stanmake.models.formula.condense import sampled_family
from stanmake.models.formula.likelihood import log_likelihood, simulate
from stanmake.models.formula.outline import outline
from stanmake.models.formula.prediction import predict
from stanmake.models.formula.prior_draws import draw_priors
from stanmake.models.formula.stan_data import stan_data
from stanmake.models.formula.stan_program import assemble, choose_pieces
from stanmake.models.formula.structure import Structure, take
from stanmake.study.fits import FitSettings


class FormulaModel(Model):
    can = Abilities()
    can_predict = True
    draws_own_priors = True

    def __init__(
        self, fit: FitSettings, table: Table, fitted: np.ndarray, matrices: Mapping[str, str]
    ) -> None:
        self.structure = structure = Structure(fit, table, matrices)
        self.rows, self.fitted = len(table), fitted
        self.response_name = structure.response.column
        self.response_values = structure.response.raw
        self.summary = "; ".join(structure.formulas)
        self.family = structure.family.name
        self.prior_keys = tuple(structure.prior_keys)
        self.outline = outline(structure, table, fit.settings)
        self.pieces = choose_pieces(structure, sampled_family(structure))
        self.program = assemble(self.pieces)
        self.has_other_parameterisation = bool(structure.groups)
        self.is_discrete = structure.family.support.discrete
        self.categories = tuple(structure.response.levels)
        self.log_jacobian = self._log_jacobian()
        self.scoring = self._scoring()
        self.key = digest(
            self.program.key,
            structure.family.name,
            structure.rows,
            fitted,
            self.prior_rows(),
            describe.equations(structure),
            structure.response.scale,
            [predictor.to_reported for predictor in structure.predictors],
            [(term.levels, term.root) for term in structure.groups],
            structure.noise,
        )

    def _log_jacobian(self) -> np.ndarray | None:
        """What takes each row's score back to the original scale, if the response was changed."""
        rows, scale = self.structure.rows, self.structure.response.scale
        if scale is None or not scale.steps:
            return None
        jacobian = np.where(rows.get("censored", False), 0, scale.log_jacobian(rows["y"]))
        return jacobian * rows.get("weights", 1)

    def _scoring(self) -> Scoring:
        response, rows = self.structure.response, self.structure.rows
        raw = response.raw if response.raw.dtype == object else response.raw.astype(float)
        atoms = np.isin(rows["y"], self.structure.family.atoms)
        measure = "probability" if self.is_discrete else digest(atoms) if atoms.any() else "density"
        # The square root of a zero has an infinite density on the original scale.
        is_stuck = self.log_jacobian is not None and not np.isfinite(self.log_jacobian).all()
        if is_stuck:
            self.log_jacobian = None
        weighted = "weights" in rows and (rows["weights"] != 1).any()
        censored = "censored" in rows and rows["censored"].any()
        ends = [self._original(rows[f"censor_{end}"]) for end in ("low", "high") if censored]
        # The same limits, back from a transformed scale, can differ in their last digits.
        ends = [np.float32(end[rows["censored"]]) for end in ends]
        ends = [np.where(np.isfinite(end) & (end != 0), end, 0) for end in ends]
        return Scoring(
            digest(raw),
            measure,
            digest(rows["weights"]) if weighted else "",
            digest(rows["censored"], ends) if censored else "",
            scale=response.text if is_stuck else "",
        )

    def stan_data(self, keep: np.ndarray | None = None, other_form: bool = False) -> StanData:
        rows = self.fitted if keep is None else self.fitted & keep
        return stan_data(self.structure, self.pieces, rows, other_form)

    def variables(self, draws: Draws) -> list[Variable]:
        structure, scalars = self.structure, draws["scalars"]
        found = []
        for predictor in structure.predictors:
            reported = predictor.to_reported @ draws["coefficients"][predictor.coefficients]
            for name, column, values in zip(
                predictor.names, predictor.columns, reported, strict=True
            ):
                role = "slope" if column.variables else "intercept"
                found.append(Variable(name, values, role=role, link=predictor.link))
        if structure.is_ordinal:
            thresholds = found[0].values + structure.steps(scalars)
            numbers = {"threshold": list(range(1, len(thresholds) + 1))}
            found[0] = Variable("Intercept", thresholds, numbers, "intercept")
        for scalar, values in zip(structure.scalars, scalars, strict=True):
            found += [Variable(scalar.name, values, role="scale")] * scalar.reported
        for term in (term for term in structure.groups if term.pairs):
            root = term.cor_root(draws["partial_cor"])
            for name, (m, k) in zip(term.cor_names(), term.pairs, strict=True):
                found.append(Variable(name, (root[m] * root[k]).sum(axis=0), role="scale"))
        for term in structure.groups:
            for block, name in enumerate(term.names("r")):
                effects = draws["effects"][term.effects(block)]
                found.append(Variable(name, effects, {term.name: term.levels}, "effect"))
        for number, variable in enumerate(structure.noisy.values()):
            true = draws["latent"][number * self.rows : (number + 1) * self.rows]
            rows = {"row": list(range(1, self.rows + 1))}
            found.append(Variable(f"true_{variable.name}", true, rows, "latent"))
        return found

    def placeholder_draws(self) -> Draws:
        structure = self.structure
        starts = np.concatenate([predictor.start for predictor in structure.predictors])
        return {
            "coefficients": np.outer(starts, np.ones(3)),
            "scalars": np.full((len(structure.scalars), 3), 0.5),
            "partial_cor": np.zeros((structure.cor_count, 3)),
            "effects": np.zeros((structure.effect_count + 1, 3)),
            "latent": np.zeros((self.rows * len(structure.noisy), 3)),
        }

    def log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        part = take(self.structure.rows, rows)
        with np.errstate(all="ignore"):
            result = log_likelihood(self.structure.family, part, self.structure.values(part, draws))
        return result if self.log_jacobian is None else result + self.log_jacobian[rows, None]

    def log_prior(self, draws: Draws) -> np.ndarray:
        """Without the group effects' density, which belongs to the model's structure."""
        structure = self.structure
        thresholds = draws["coefficients"][0] + structure.steps(draws["scalars"])[1:]
        values = [*draws["coefficients"], *draws["scalars"], *thresholds]
        total = np.sum(
            [p.log_density(v) for p, v in zip(structure.priors, values, strict=True)], axis=0
        )
        for term in structure.groups:
            partial = draws["partial_cor"][term.first_cor : term.first_cor + len(term.pairs)]
            total += (term.lkj_shape - 1) * np.log1p(-(partial**2)).sum(axis=0)
        return total

    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        part = take(self.structure.rows, rows)
        with np.errstate(all="ignore"):
            return simulate(self.structure.family, part, self.structure.values(part, draws), rng)

    def observed(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """A censored value is drawn from its interval, so that it can stand beside replicates."""
        rows = self.structure.rows
        y = rows["y"].copy()
        if "censored" in rows and rows["censored"].any():
            part = take(rows, rows["censored"])
            values = self.structure.values(part, thinned(draws, 1))
            y[rows["censored"]] = simulate(self.structure.family, part, values, rng, "censor")[:, 0]
        return y

    def _original(self, values: np.ndarray) -> np.ndarray:
        scale = self.structure.response.scale
        return scale.original(values) if scale else values

    def with_response(self, values: np.ndarray) -> "FormulaModel":
        other = copy.copy(self)
        other.structure = copy.copy(self.structure)
        other.structure.rows = self.structure.rows | {"y": values}
        return other

    def equations(self) -> list[tuple[str, str, str]]:
        return describe.equations(self.structure)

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
        members = table if members is None else members
        return predict(self.structure, table, draws, of, groups, own, members, seed)

    def observations(self) -> Observations:
        rows = self.structure.rows
        trials, ones = rows.get("trials"), np.ones(self.rows)
        with np.errstate(all="ignore"):
            values = self._original(rows["y"]) / rows.get("trials", 1)
        if outcomes := self.outline.outcomes:
            values = 1.0 * np.equal.outer(np.arange(1, len(outcomes) + 1), rows["y"])
        weights = rows.get("weights", ones) * rows.get("trials", 1)
        return Observations(
            values, weights, rows.get("censored", ones == 0), trials, rows.get("se")
        )

    def moments(self, draws: Draws, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        structure = self.structure
        if structure.is_ordinal or "cut_low" in structure.rows:
            return None
        part = take(structure.rows, rows)
        with np.errstate(all="ignore"):
            values = structure.values(part, draws)
            trials = part.get("trials", np.ones(len(rows))).clip(1)[:, None]
            return structure.family.mean(values), structure.family.variance(values) / trials**2

    def graph(self) -> list[Node]:
        return describe.graph(self.structure)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        return draw_priors(self.structure, count, rng)

    def prior_rows(self) -> list[PriorRow]:
        return describe.prior_rows(self.structure)

    def why_no_prior_draws(self) -> str:
        rows = self.prior_rows()
        bounded = ("values from 0 to 1", "the correlation matrix")
        flat = [
            row.parameter for row in rows if row.prior == "flat" and row.applies_to not in bounded
        ]
        return f"{flat[0]} has a flat prior, which cannot be drawn from" if flat else ""

    def why_no_calibration(self) -> str:
        rows = self.structure.rows
        if rows.keys() & {"censored", "row"} or (rows.get("weights", np.ones(1)) != 1).any():
            return "data with cens(), weights() or me() cannot be simulated from the model alone"
        return self.why_no_prior_draws()
