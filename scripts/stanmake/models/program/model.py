"""A user's Stan program, behind the interface that all models share."""

import copy
from dataclasses import fields
from pathlib import Path

import numpy as np

from stanmake.data.levels import encode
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
)
from stanmake.models.program.graph import FACTOR, program_graph, with_densities
from stanmake.models.program.inputs import Inputs
from stanmake.models.program.stanc import Source
from stanmake.models.program.syntax_tree import Declaration, declarations, number, read_tree
from stanmake.study.fits import FitSettings

OUTPUT_BLOCKS = ("parameters", "transformed parameters", "generated quantities")
# Longer arrays are shown in figures and the report only as far as group effects are.
LONGEST_HEADLINE = 30
# Derived arrays longer than this are saved with the fit, but not summarised.
LONGEST_SUMMARISED = 1000
UNKNOWN_CELLS = 10_000
BOUNDED = ("LowerUpper", "Simplex", "UnitVector", "CholeskyCorr", "Correlation")


class ProgramModel(Model):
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
        self.can = self._abilities(fit, source)
        self.program = Program(
            Path(self.file).name, source.text, tuple(self.outputs), as_written=source.as_written
        )
        tree = read_tree(source.tree)
        declared = declarations(tree)
        self.data = inputs.values(table, whole, declared)
        known = dict(self.data)
        for name, declaration in declared.items():
            if declaration.block == "transformeddatablock":
                known[name] = number(declaration.value, known)
        self.shapes = {name: declared[name].shape(known) for name in self.outputs}
        self.nodes = program_graph(tree, declared, set(names.model_dump().values()))
        self.flat = self._flat_parameters(with_densities(tree), declared)
        with at(fit.locate("response") if fit.settings.response else fit.locate("stan")):
            self._find_response(fit.settings.response, table)
        self.covariates = tuple(name for name in columns if name != self.response_name)
        in_fit = declared[names.in_fit].shape(known) if self.can.in_fit else None
        self._count_rows(table, in_fit)
        self.fitted = np.ones(self.rows, dtype=bool)
        self.key = digest(
            self.program.key,
            self.data,
            names.model_dump(),
            self.response_name,
            self.response_input,
            self.rows,
        )

    def _abilities(self, fit: FitSettings, source: Source) -> Abilities:
        found = {}
        for role in (field.name for field in fields(Abilities)):
            name = getattr(self.names, role)
            offered = source.info["inputs"] if role == "in_fit" else self.outputs
            found[role] = name in offered
            if not found[role] and role in self.names.model_fields_set:
                with at(fit.locate("names", role)):
                    raise UserError(f"{self.file} declares no '{name}'. {suggest(name, offered)}")
        return Abilities(**found)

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
        vectors = {n: v for n, v in self.data.items() if isinstance(v, np.ndarray) and v.ndim == 1}
        modelled = [node.name for node in self.nodes if node.stochastic and node.name in vectors]
        candidates = (
            [column] if column else [str(name) for name in table.frame if name not in table.doubts]
        )
        self.response_name, self.response_input, raw = column or "", None, None
        for name in [*modelled, *(vectors if column else [])]:
            for candidate in candidates if len(vectors[name]) == len(table) else []:
                values = table.values(candidate) if column else table.frame[candidate].to_numpy()
                if raw is None and _is_same(vectors[name], values):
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
        if raw is None and len(modelled) == 1:
            self.response_input, raw = modelled[0], vectors[modelled[0]].astype(float)
            self.response_name = modelled[0]
        response = vectors.get(self.response_input or "")
        self.response_values = None if response is None else response.astype(float)
        self.is_discrete = response is not None and response.dtype.kind == "i"
        identity = digest(
            raw if raw is not None else [vectors[name] for name in modelled] or self.data
        )
        measure = "probability" if self.is_discrete else "density"
        self.scoring = Scoring(identity, measure, obstacle=self.obstacle)

    def _count_rows(self, table: Table, in_fit: tuple[int, ...] | None) -> None:
        log_lik = self.shapes.get(self.names.log_lik)
        if len(table) and not self.obstacle:
            self.rows = len(table)
        else:
            response = np.shape(self.data.get(self.response_input or "", 0))
            self.rows = (in_fit or response or log_lik or (len(table),))[0]
        self._check_length(self.names.in_fit, in_fit)
        self._check_length(self.names.log_lik, log_lik)
        self._check_length(self.names.y_rep, self.shapes.get(self.names.y_rep))

    def _check_length(self, name: str, shape: tuple[int, ...] | None) -> None:
        # Without its response in one piece, y_rep is not used and may have any shape.
        unused = name == self.names.y_rep and self.response_input is None
        if shape not in (None, (self.rows,)) and not unused:
            size = " by ".join(map(str, shape or [1]))
            raise UserError(
                f"{name} in {self.file} has length {size}, but it needs one value for each of "
                f"the {self.rows} rows; declare it with that length."
            )

    def stan_data(self, keep: np.ndarray | None = None, other_form: bool = False) -> StanData:
        if not self.can.in_fit:
            return self.data
        return self.data | {self.names.in_fit: (self.fitted if keep is None else keep).astype(int)}

    def variables(self, draws: Draws) -> list[Variable]:
        found = []
        special = (self.names.log_lik, self.names.y_rep, self.names.lprior)
        for name in (name for name in self.outputs if name not in special):
            values = draws[name]
            shape, size = values.shape[:-1], values[..., 0].size
            axes = {f"{name}_dim_{k}": list(range(1, n + 1)) for k, n in enumerate(shape)}
            role = "effect" if size > LONGEST_HEADLINE else "other"
            role = "latent" if size > LONGEST_SUMMARISED and name not in self.free else role
            found.append(Variable(name, values, axes, role))
        return found

    def placeholder_draws(self) -> Draws:
        draws = {}
        for name, shape in self.shapes.items():
            # A size that only Stan can work out is taken as roomy, so no index is refused.
            rank = self.outputs[name]["dimensions"]
            roomy = (round(UNKNOWN_CELLS ** (1 / max(rank, 1))),) * rank
            draws[name] = np.full((*(roomy if shape is None else shape), 3), 0.5)
        return draws

    def log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        self._check_length(self.names.log_lik, draws[self.names.log_lik].shape[:-1])
        return draws[self.names.log_lik][rows]

    def log_prior(self, draws: Draws) -> np.ndarray:
        values = draws[self.names.lprior]
        return values.reshape(-1, values.shape[-1]).sum(axis=0)

    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        self._check_length(self.names.y_rep, draws[self.names.y_rep].shape[:-1])
        return draws[self.names.y_rep][rows]

    def observed(self, draws: Draws, rng: np.random.Generator) -> np.ndarray | None:
        return self.response_values

    def tails(
        self, draws: Draws, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Tails | None:
        if not self.can.y_rep or self.response_values is None:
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
        other.data = self.data | {str(self.response_input): values.astype(kind)}
        other.response_values = values.astype(float)
        return other

    def graph(self) -> list[Node]:
        return self.nodes

    def why_no_prior_draws(self) -> str:
        if not self.can.in_fit:
            return f"{self.file} has no in_fit, so it cannot be run without its data"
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
