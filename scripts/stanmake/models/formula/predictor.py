"""One linear predictor, for the mean or for any further parameter."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stanmake.data.nodes import Call, Node
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError
from stanmake.models.formula.basis import find_basis
from stanmake.models.formula.design import Column, Design
from stanmake.models.formula.groups import GroupTerm
from stanmake.models.formula.prior_book import Entry, PriorBook
from stanmake.models.formula.priors import Prior, rounded
from stanmake.models.formula.response import Rows
from stanmake.models.formula.syntax import BARS, OWN_PROGRAM, FormulaSyntax, claim, read_groups
from stanmake.models.formula.variables import Expression, Variable
from stanmake.study.schema import Settings

# A column with one of these names would be taken for a parameter or a class of priors.
TAKEN_NAMES = {"Intercept", "Intercept_at_means", "slopes", "sd", "cor", "expected"}


@dataclass(frozen=True)
class Scale:
    """Where a linear predictor typically lies, and what counts as a sizeable change in it."""

    location: float
    unit: float


class Predictor:
    """Stan samples the coefficients that the priors are on; `to_reported` leads back."""

    first_coefficient = 0

    def __init__(
        self,
        target: str,
        link: str,
        syntax: FormulaSyntax,
        table: Table,
        settings: Settings,
        matrices: Mapping[str, str],
        is_ordinal: bool = False,
    ) -> None:
        self.target, self.link = target, link
        self.prefix = "" if target == "mu" else f"{target}_"
        bars, fixed = claim(syntax.terms, *BARS)
        offsets, fixed = claim(fixed, "offset")
        calls = {node: None for term in fixed for node in term if isinstance(node, Call)}
        measured = {c: c.bind("x", "sdx", required=2) for c in calls if c.function == "me"}
        true: dict[Node, Node] = {call: given["x"] for call, given in measured.items()}
        nodes = list(dict.fromkeys(true.get(node, node) for term in fixed for node in term))
        plain = [tuple(true.get(node, node) for node in term) for term in fixed]
        self.design = Design.learn(plain, table, settings)
        errors = {
            self.design.variables[nodes.index(given["x"])]: Expression.learn(given["sdx"], table)
            for given in measured.values()
        }
        # Thresholds are subtracted, and the first takes the intercept's place.
        self.sign = -1 if is_ordinal else 1
        self._matrix = self._signed(self.design.matrix(table))
        self.columns = self.design.columns
        self.has_intercept = bool(self.columns) and not self.columns[0].variables
        if not self.columns or (is_ordinal and not self.has_intercept):
            raise UserError("this formula needs its intercept. Remove the 0 or -1.")
        self.basis = find_basis(self._matrix, self.columns)
        self.offsets = [Expression.learn_offset(call, table, settings.center) for call in offsets]
        self.offset = self._offset(table)
        groups = (group for bar in bars for group in read_groups(bar))
        terms = [GroupTerm(g, self.prefix, table, settings, matrices) for g in groups]
        # Coarser groups first, since the sampler's geometry sets a nested group given its parent.
        self.groups = sorted(terms, key=lambda term: len(term.levels))
        self.noisy = {k: v for k, c in enumerate(self.columns) for v in c.variables if v in errors}
        self.errors = [errors[variable] for variable in self.noisy.values()]
        shared = (self.columns[k].sources & c.sources for k in self.noisy for c in self.columns)
        interacts = any(len(self.columns[k].variables) > 1 for k in self.noisy)
        interacts |= len(set(plain)) < len(plain)
        if self.noisy and (self.prefix or interacts or sum(map(bool, shared)) > len(self.noisy)):
            raise UserError(
                f"me() is supported only as a plain term of the mean, used once. {OWN_PROGRAM}"
            )

    def _signed(self, matrix: np.ndarray) -> np.ndarray:
        return matrix if self.sign == 1 else np.hstack([-matrix[:, :1], matrix[:, 1:]])

    def _offset(self, table: Table) -> np.ndarray:
        return sum((offset.numbers(table) for offset in self.offsets), np.zeros(len(table)))

    @property
    def variables(self) -> list[Variable]:
        designs = [self.design, *(term.design for term in self.groups)]
        return [variable for design in designs for variable in design.variables]

    @property
    def coefficients(self) -> slice:
        return slice(self.first_coefficient, self.first_coefficient + len(self.columns))

    def choose_priors(self, book: PriorBook, scale: Scale, taken: set[str]) -> None:
        self.scale = scale
        self.names = [self._name(column, taken) for column in self.columns]
        self.priors: list[Prior] = []
        self.at_means = []
        constant = self.basis.constant
        # With no constant to carry the response's level, the slopes have to.
        reach = scale.unit if constant else float(np.hypot(scale.unit, scale.location))
        for k, (column, name) in enumerate(zip(self.columns, self.names, strict=True)):
            is_indicator = len(column.variables) == 1 and column.variables[0].levels
            spread = 0.5 if is_indicator else self.basis.spreads[k]
            default = rounded("normal", 0, 2.5 * reach / spread)
            if k in constant:
                default = rounded("student_t", 3, scale.location, 2.5 * scale.unit)
            if column.variables:
                term = [self.prefix + column.term] if column.term != column.name else []
                classes = [f"{self.prefix}slopes", "slopes"]
                prior = book.choose(default, "identity", [name], term, classes=classes)
                self.at_means.append(not prior.given)
            else:
                prior = book.choose(default, "identity", *self.intercept_keys(1))
                self.at_means.append(self._is_at_means(book.find(*self.intercept_keys(1))))
            self.priors.append(prior)
        to_prior = np.where(np.c_[self.at_means], self.basis.to_average, np.eye(len(self.names)))
        self.to_reported = np.linalg.inv(to_prior)
        self.start = to_prior @ self._reported_start(scale.location)
        for group in self.groups:
            group.choose_priors(book, scale.unit)

    def _name(self, column: Column, taken: set[str]) -> str:
        name = self.prefix + column.name
        return (
            f"b_{name}"
            if column.variables and {name, column.name} & (TAKEN_NAMES | taken)
            else name
        )

    def intercept_keys(self, threshold: int) -> list[list[str]]:
        keys = [[f"{self.prefix}Intercept", f"{self.prefix}Intercept_at_means"]]
        return keys if self.sign == 1 else [[f"Intercept[{threshold}]"], *keys]

    def _is_at_means(self, entry: Entry | None) -> bool:
        # A flat prior is the same wherever it is put.
        if entry is None or entry.key.endswith("_at_means") or entry.prior.name == "flat":
            return True
        for k, column in enumerate(self.columns):
            if len(column.variables) != 1 or column.variables[0].is_basis:
                continue
            variable, low, high = (
                column.variables[0],
                self._matrix[:, k].min(),
                self._matrix[:, k].max(),
            )
            centred = any(same_name(name, variable.expression.shifts) for name in variable.columns)
            if max(low, -high) > high - low and not centred:
                raise entry.refuse(
                    f"a prior keyed {entry.key} is on the intercept where {column.name} is 0, far"
                    f" from its range of {low:g} to {high:g}. Key it"
                    f" {self.prefix}Intercept_at_means (as in brms), or put {variable.columns[0]}"
                    " in center (0 will do)."
                )
        return False

    def _reported_start(self, location: float) -> np.ndarray:
        if not self.basis.constant:
            return np.linalg.lstsq(self._matrix, np.full(len(self._matrix), location))[0]
        return np.isin(np.arange(len(self.columns)), self.basis.constant) * location

    def rows(self, no_effect: int, table: Table | None = None) -> Rows:
        """Its arrays for the data (once), or for new rows. `no_effect` indexes a zero effect."""
        matrix = self._matrix if table is None else self._signed(self.design.matrix(table))
        # The caller keeps the result, so a large table need not be held twice.
        self._matrix = matrix[:0].copy()
        levels, slopes = [], []
        for term in self.groups:
            index = term.index if table is None else term.index_for(table)
            values = term.slopes if table is None else term.design.matrix(table)
            for column in range(len(term.terms)):
                start = term.effects(column).start
                levels.append(start + index)
                slopes.append(values[:, column])
        shape = (len(levels), len(matrix))
        return {
            f"x_{self.target}": matrix @ self.to_reported,
            f"offsets_{self.target}": self.offset if table is None else self._offset(table),
            f"level_{self.target}": np.array(levels, dtype=np.int64).reshape(shape).T,
            f"slope_{self.target}": np.array(slopes, dtype=float).reshape(shape).T,
        }

    def eta(self, rows: Rows, coefficients: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The linear predictor, as rows by draws."""
        eta = rows[f"x_{self.target}"] @ coefficients[self.coefficients]
        if self.offsets:
            eta += rows[f"offsets_{self.target}"][:, None]
        blocks = zip(rows[f"level_{self.target}"].T, rows[f"slope_{self.target}"].T, strict=True)
        for level, slope in blocks:
            eta += effects[level] if (slope == 1).all() else effects[level] * slope[:, None]
        return eta
