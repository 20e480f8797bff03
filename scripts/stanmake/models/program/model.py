"""A user's Stan program, behind the interface that all models share."""

import copy
import math
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from stanmake.data.levels import encode, in_order
from stanmake.data.table import Table
from stanmake.errors import UserError, at, suggest
from stanmake.files import digest
from stanmake.models.base import (
    Abilities,
    Draws,
    Model,
    Node,
    Program,
    Scoring,
    StanData,
    Tails,
    Variable,
    row_blocks,
)
from stanmake.models.program.abilities import LOSSES, rows_of
from stanmake.models.program.graph import FACTOR, program_graph, with_densities
from stanmake.models.program.inputs import Inputs
from stanmake.models.program.naming import indexed_axes, leading
from stanmake.models.program.own_lines import RewrittenProgram
from stanmake.models.program.sizes import Shape, shape_of
from stanmake.models.program.stanc import Source
from stanmake.models.program.syntax_tree import Declaration, declarations, read_tree
from stanmake.models.program.transformed_data import with_transformed_data
from stanmake.on_disk import LONGEST_IN_MEMORY, flat_rows
from stanmake.study.fits import FitSettings

OUTPUT_BLOCKS = ("parameters", "transformed parameters", "generated quantities")
# Longer arrays are shown in figures and the report only as far as group effects are.
LONGEST_HEADLINE = 30
UNKNOWN_CELLS = 10_000
BOUNDED = ("LowerUpper", "Simplex", "UnitVector", "CholeskyCorr", "Correlation")


class ProgramModel(Model):
    in_fit_shape: Shape | None = None
    advice_on_divergences = f"a non-centred form of the program, {Model.advice_on_divergences}"

    def __init__(
        self,
        fit: FitSettings,
        source: Source,
        inputs: Inputs,
        table: Table,
        whole: Table,
        columns: list[str],
    ) -> None:
        self.names = names = fit.settings.names
        self.file, self.text = str(fit.settings.stan), source.text
        self.summary = self.file
        outputs = {n: kind for block in OUTPUT_BLOCKS for n, kind in source.info[block].items()}
        self.outputs = {n: kind for n, kind in outputs.items() if kind["type"] in ("int", "real")}
        self.free = list(source.info["parameters"])
        if not self.free:
            raise UserError(f"{self.file} has no parameters, so there is nothing to sample.")
        self.renamed = source.renamed
        self.program = self._program(source)
        tree = read_tree(source.tree)
        declared = declarations(tree)
        self.data = inputs.values(table, whole, declared)
        known = with_transformed_data(self.data, tree, declared)
        self.shapes = {name: shape_of(declared[name], known) for name in self.outputs}
        self.nodes = program_graph(tree, declared, set(names.model_dump().values()))
        self.flat = self._flat_parameters(with_densities(tree), declared)
        with at(fit.locate("response") if fit.settings.response else fit.locate("stan")):
            self._find_response(fit.settings.response, table)
        self.covariates = tuple(name for name in columns if name != self.response_name)
        offered = self._offered(fit, source)
        self._count_rows({role: shape_of(declared[n], known) for role, n in offered.items()}, table)
        self.fitted = np.ones(self.rows, dtype=bool)
        if "in_fit" in offered:
            shape = shape_of(declared[names.in_fit], known)
            self.in_fit_shape = (self.rows,) if shape is None else shape
        indices, counts = (inputs.made_by(name, table, whole) for name in ("index", "n_levels"))
        self.indices = indexed_axes(tree, declared, indices, counts)
        self.optional = {name: role for role, name in offered.items()}
        self.leading = self._leading(fit)
        self.key = digest(
            self.program.key,
            self.data,
            names.model_dump(),
            self.response_name,
            self.response_input,
            self.rows,
            self.indices,
            self.leading,
        )

    def _program(self, source: Source) -> Program:
        kept = tuple(map(self._in_stan, self.outputs))
        derived = tuple(self._in_stan(name) for name in self.outputs if name not in self.free)
        given = Path(self.file).name, source.text, kept, derived
        if source.written:
            return RewrittenProgram(*given, written=source.written)
        return Program(*given, as_written=True)

    def _in_stan(self, name: str) -> str:
        return self.renamed.get(name, name)

    def _offered(self, fit: FitSettings, source: Source) -> dict[str, str]:
        """The optional names that the program declares, by their roles."""
        found = {}
        for role, name in self.names.model_dump().items():
            known = source.info["inputs"] if role == "in_fit" else self.outputs
            if name in known:
                found[role] = name
            elif role in self.names.model_fields_set:
                with at(fit.locate("names", role)):
                    raise UserError(f"{self.file} declares no '{name}'. {suggest(name, known)}")
        return found

    def _leading(self, fit: FitSettings) -> list[str]:
        names = [name for name in self.outputs if name not in self.optional]
        chosen = fit.settings.parameters
        for name in (name for name in chosen if name not in names):
            with at(fit.locate("parameters")):
                raise UserError(f"{self.file} has no parameter '{name}'. {suggest(name, names)}")
        return leading(names, chosen)

    def _flat_parameters(
        self, distributed: set[str], declared: dict[str, Declaration]
    ) -> list[str]:
        """Unbounded parameters with no prior, where every prior is plain to see."""
        indirect = distributed - set(self.free) - {node.name for node in self.nodes if node.known}
        if indirect - set(self.data) or any(node.name == FACTOR for node in self.nodes):
            return []
        kinds = {name: declared[name].constraint for name in self.free if name not in distributed}
        return [n for n, kind in kinds.items() if kind not in BOUNDED and kind[0] not in BOUNDED]

    def _find_response(self, column: str | None, table: Table) -> None:
        """The input that is the response itself, which comparison and calibration rest on."""
        arrays = {n: v for n, v in self.data.items() if isinstance(v, np.ndarray) and v.size}
        modelled = [node.name for node in self.nodes if node.stochastic and node.name in arrays]
        candidates = (
            [column] if column else [str(name) for name in table.frame if name not in table.doubts]
        )
        self.response_name, self.response_input, raw = column or "", None, None
        for name in [*modelled, *(arrays if column else [])]:
            for candidate in candidates if arrays[name].size == len(table) else []:
                values = table.values(candidate) if column else table.frame[candidate].to_numpy()
                if values.dtype == object and candidate in table.orders:
                    values = in_order(values, table.orders[candidate])
                if raw is None and _is_same(arrays[name].ravel(), values):
                    self.response_name, self.response_input = candidate, name
                    raw = values if values.dtype == object else values.astype(float)
        self.obstacle = ""
        if raw is None and len(table):
            self.obstacle = (
                f"its inputs subset, reorder or transform {column}, so its log_lik does not score "
                f"the rows of data.csv; pass {column} whole"
                if column
                else "no input is a column as it stands; name the modelled column under response"
            )
        if raw is None and (likely := self._likely_response(modelled)):
            self.response_input = self.response_name = likely
            raw = arrays[likely].astype(float)
        response = arrays.get(self.response_input or "")
        self.response_values = None if response is None else response.astype(float).ravel()
        self.is_discrete = response is not None and response.dtype.kind == "i"
        identity = digest(
            raw if raw is not None else [arrays[name] for name in modelled] or self.data
        )
        measure = "probability" if self.is_discrete else "density"
        self.scoring = Scoring(identity, measure, obstacle=self.obstacle)

    def _likely_response(self, modelled: list[str]) -> str | None:
        """The only input with a distribution, or the only such vector; or y, beside y_rep."""
        vectors = [name for name in modelled if self.data[name].ndim == 1]
        named = [name for name in modelled if self.names.y_rep.startswith(f"{name}_")]
        return next((own[0] for own in (modelled, vectors, named) if len(own) == 1), None)

    def _count_rows(self, shapes: dict[str, Shape | None], table: Table) -> None:
        """A name that does not fit the rows costs its feature, and nothing more."""
        response = self.data[self.response_input].shape if self.response_input else None
        is_column = bool(len(table)) and not self.obstacle
        pointwise = {role: shape for role, shape in shapes.items() if role != "lprior"}
        rows = rows_of(pointwise, response, len(table), is_column)
        self.rows, self.are_paired = rows.count, rows.are_paired
        self.unusable = tuple(rows.misfits)
        self.can = Abilities(
            **{f.name: f.name in shapes and f.name not in self.unusable for f in fields(Abilities)}
        )
        self.notes = tuple(
            f"{getattr(self.names, role)} in {self.file} {reason}, so {LOSSES[role]}."
            for role, reason in rows.misfits.items()
        )
        if response is not None and not rows.are_responses:
            self.response_values = None
            own = f"its log_lik has {self.rows:,} values, and not one for each row of data.csv"
            self.obstacle = own if is_column else self.obstacle
            identity = digest(self.scoring.response, self.rows)
            self.scoring = replace(self.scoring, response=identity, obstacle=self.obstacle)

    def stan_data(self, keep: np.ndarray | None = None, other_form: bool = False) -> StanData:
        data = dict(self.data)
        if self.in_fit_shape is not None:
            in_fit = np.ones(self.in_fit_shape, dtype=int)
            data[self.names.in_fit] = (
                in_fit if keep is None else keep.reshape(in_fit.shape).astype(int)
            )
        return {self._in_stan(name): value for name, value in data.items()}

    def variables(self, draws: Draws) -> list[Variable]:
        found = []
        for name in dict.fromkeys([*self.leading, *self.outputs]):
            if name not in self.optional or self.optional[name] in self.unusable:
                values = draws[self._in_stan(name)]
                shape = values.shape[:-1]
                found.append(
                    Variable(name, values, self._axes(name, shape), self._role(name, shape))
                )
        return found

    def _role(self, name: str, shape: Shape) -> str:
        size = math.prod(shape)
        if name in self.optional or (size > LONGEST_IN_MEMORY and name not in self.free):
            return "latent"
        if name not in self.leading:
            return "minor"
        return "effect" if size > LONGEST_HEADLINE else "other"

    def _axes(self, name: str, shape: Shape) -> dict[str, list[Any]]:
        axes: dict[str, list[Any]] = {}
        for axis, size in enumerate(shape):
            index = self.indices.get((name, axis))
            if index and len(index.levels) == size:
                is_taken = index.column in (*axes, "chain", "draw")
                axes[f"{index.column}_{axis + 1}" if is_taken else index.column] = index.labels
            else:
                axes[f"{name}_dim_{axis}"] = list(range(1, size + 1))
        return axes

    def placeholder_draws(self) -> Draws:
        draws = {}
        for name, shape in self.shapes.items():
            # A size that only Stan can work out is taken as roomy, so no index is refused.
            rank = self.outputs[name]["dimensions"]
            roomy = (round(UNKNOWN_CELLS ** (1 / max(rank, 1))),) * rank
            draws[self._in_stan(name)] = np.full((*(roomy if shape is None else shape), 3), 0.5)
        return draws

    def log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        return flat_rows(draws[self._in_stan(self.names.log_lik)], rows)

    def log_prior(self, draws: Draws) -> np.ndarray:
        values = draws[self._in_stan(self.names.lprior)]
        blocks = row_blocks(np.arange(math.prod(values.shape[:-1])), draws)
        return sum((flat_rows(values, b).sum(axis=0) for b in blocks), np.zeros(values.shape[-1]))

    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return flat_rows(draws[self._in_stan(self.names.y_rep)], rows)

    def observed(self, draws: Draws, rng: np.random.Generator) -> np.ndarray | None:
        return self.response_values

    def tails(
        self, draws: Draws, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Tails | None:
        if not (self.can.y_rep and self.are_paired) or self.response_values is None:
            return None
        replicates, y = self.replicate(draws, rows, rng), self.response_values[rows, None]
        below, above, zero = Tails.averaged(
            [replicates < y, replicates > y, replicates == 0], weights
        )
        # Counting the value itself as one more draw keeps the result off 0 and 1.
        own = weights.max(axis=1) / weights.sum(axis=1)
        # Past all replicates, density times distance still bounds any tail that has a mean.
        density = (weights * np.exp(self.log_lik(draws, rows))).sum(axis=1) / weights.sum(axis=1)
        bound = density * np.abs(y - replicates).mean(axis=1)
        own = np.where(np.maximum(below, above) > 1 - 1e-12, np.fmin(own, bound), own)
        return Tails(below / (1 + own), above / (1 + own), zero)

    def with_response(self, values: np.ndarray) -> "ProgramModel":
        other = copy.copy(self)
        kind = int if self.is_discrete else float
        name = str(self.response_input)
        other.data = self.data | {name: values.astype(kind).reshape(self.data[name].shape)}
        other.response_values = values.astype(float)
        return other

    def graph(self) -> list[Node]:
        return self.nodes

    def why_no_prior_draws(self) -> str:
        if not self.can.in_fit:
            return f"{self.file} has no in_fit for each row, so it cannot be run without its data"
        return f"{self.flat[0]} has a flat prior, which cannot be drawn from" if self.flat else ""

    def why_no_calibration(self) -> str:
        if not self.can.y_rep or self.response_input is None or self.obstacle:
            return f"{self.file} needs y_rep, and an input that is the response itself"
        return self.why_no_prior_draws()


def _is_same(passed: np.ndarray, column: np.ndarray) -> bool:
    """Text has to reach Stan as its levels' numbers, from 0 or from 1."""
    if column.dtype != object:
        return np.array_equal(passed, column)
    return np.array_equal(passed - passed.min(), encode(column)[0])
