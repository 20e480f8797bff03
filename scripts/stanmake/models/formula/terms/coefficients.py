"""The intercept and slopes of one linear predictor: all that no other kind of term claims."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stanmake.data.nodes import Call, Name, walk
from stanmake.data.table import Table, same_name
from stanmake.errors import listing
from stanmake.models.base import Draws, Variable
from stanmake.models.formula.basis import Basis, find_basis
from stanmake.models.formula.design import Column, Design
from stanmake.models.formula.parameters import Coefficient, Parts
from stanmake.models.formula.prior_book import Entry
from stanmake.models.formula.priors import Prior, rounded
from stanmake.models.formula.response import Rows
from stanmake.models.formula.shrinkage import plain_design
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    Product,
    Term,
    prefix_of,
)

# A column with one of these names would be taken for a parameter or a class of priors.
TAKEN_NAMES = {"Intercept", "Intercept_at_means", "slopes", "sd", "cor", "expected"}
MOST_SPELLED = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Coefficients(Term):
    """Stan samples the coefficients that the priors are on; `to_reported` leads back."""

    kind = "coefficients"
    position = 0

    design: Design
    to_reported: np.ndarray
    link: str = ""
    # A sizeable change in the linear predictor.
    unit: float = 1.0

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        if context.response.is_ordinal:
            return []
        design = plain_design(context)
        return [learn_coefficients(design, design.matrix(context.table), context)]

    def matrix(self, table: Table) -> np.ndarray:
        return self.design.matrix(table)

    def reported(self, own: Draws) -> np.ndarray:
        return self.to_reported @ own["coefficients"]

    def variables(self, own: Draws) -> list[Variable]:
        roles = ["slope" if column.variables else "intercept" for column in self.design.columns]
        triples = zip(self.coefficients, self.reported(own), roles, strict=True)
        return [Variable(c.name, values, role=role, link=self.link) for c, values, role in triples]

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return rows["x"] @ parts[self.key]["coefficients"]

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray:
        own = parts[self.key]["coefficients"]
        return np.linalg.multi_dot([self.matrix(table), self.to_reported, own])

    def first_threshold(self, own: Draws) -> np.ndarray | float:
        """What its contribution has subtracted, that users do not count as part of it."""
        return 0.0

    def products(self) -> list[Product]:
        return [column.variables for column in self.design.columns]

    def held_columns(self) -> list[str]:
        return self.design.idle_columns()

    def held_labels(self) -> list[str]:
        return self.design.idle_columns(categories_only=True)

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description = Description()
        for coefficient, column in zip(self.coefficients, self.design.columns, strict=True):
            term = prefix_of(self.target) + column.term
            if not column.variables:
                description.summands.append(coefficient.name)
                description.add_parent(term)
                continue
            value = replaced.get(column.name, column.name)
            if centre := column.variables[0].expression.shifts.get(column.name):
                value = f"({value} − {centre:.15g})".replace("− -", "+ ")
            description.summands.append(f"β({coefficient.name}) × {value}")
            description.add_parent(f"β({term})")
            if column.name not in replaced:
                description.add_columns([name for v in column.variables for name in v.columns])
        if (more := len(description.summands) - MOST_SPELLED) > 0:
            description.summands[MOST_SPELLED:] = [f"… ({more} more terms)"]
        return description

    def saved(self) -> dict[str, Any]:
        return {"design": self.design.to_json(), "names": [c.name for c in self.coefficients]}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(
            key=key,
            target=target,
            coefficients=tuple(map(Coefficient, saved["names"])),
            design=Design.from_json(saved["design"]),
            to_reported=np.eye(len(saved["names"])),
        )

    def from_reported(self, reported: Draws) -> Draws:
        values = [reported[coefficient.name] for coefficient in self.coefficients]
        return {"coefficients": np.array(values)} if values else {}


def intercept_keys(prefix: str) -> list[str]:
    return [f"{prefix}Intercept", f"{prefix}Intercept_at_means"]


def mean_offset(context: Context) -> float:
    return sum(rows["offsets"].mean() for _, rows in context.earlier if "offsets" in rows)


def learn_coefficients(
    design: Design, matrix: np.ndarray, context: Context, own_key: str = ""
) -> tuple[Coefficients, Rows]:
    """A prior keyed `own_key` is the intercept's, before any other."""
    columns, book, prefix = design.columns, context.book, context.prefix
    basis = find_basis(matrix, columns)
    location = context.scale.location - mean_offset(context)
    taken = TAKEN_NAMES | context.taken
    taken |= {row.parameter for term, _ in context.earlier for row in term.prior_rows()}
    names, priors, at_means = [], [], []
    for k, column in enumerate(columns):
        name, default = prefix + column.name, _default(k, column, matrix, basis, location, context)
        if column.variables:
            name = f"b_{name}" if {name, column.name} & taken else name
            term = [prefix + column.term] if column.term != column.name else []
            classes = [f"{prefix}slopes", "slopes"]
            priors.append(book.choose(default, "identity", [name], term, classes=classes))
            at_means.append(not priors[-1].given)
        else:
            ranks = [[own_key], intercept_keys(prefix)] if own_key else [intercept_keys(prefix)]
            priors.append(book.choose(default, "identity", *ranks))
            at_means.append(_is_at_means(book.find(*ranks), columns, matrix, context))
        names.append(name)
    is_moved = np.array(at_means, dtype=bool)
    to_prior = np.where(is_moved[:, None], basis.to_average, np.eye(len(columns)))
    starts = to_prior @ _reported_start(matrix, basis, location)
    coefficients = tuple(
        Coefficient(names[k], priors[k], starts[k], _applies_to(k, basis) if at_means[k] else "")
        for k in range(len(columns))
    )
    learnt = Coefficients(
        key=f"coefficients {context.target}",
        target=context.target,
        coefficients=coefficients,
        design=design,
        to_reported=np.linalg.inv(to_prior),
        link=context.link,
        unit=context.scale.unit,
        notes=_notes(design, context),
    )
    return learnt, {"x": matrix @ learnt.to_reported}


def _notes(design: Design, context: Context) -> tuple[str, ...]:
    names = [context.prefix + column.name for column in design.left_out]
    return (f"These rows cannot estimate {listing(names)}, which is left out.",) if names else ()


def _default(
    k: int, column: Column, matrix: np.ndarray, basis: Basis, location: float, context: Context
) -> Prior:
    unit = context.scale.unit
    if k in basis.constant:
        return rounded("student_t", 3, location, 2.5 * unit)
    # With no constant to carry the response's level, the slopes have to.
    reach = unit if basis.constant else float(np.hypot(unit, location))
    spread = basis.spreads[k]
    if len(column.variables) == 1 and not column.variables[0].is_basis:
        values = matrix[:, k]
        low, high = values.min(), values.max()
        # A step between two values is no larger for one of them being rare.
        if ((values == low) | (values == high)).all() and (basis.constant or low * high == 0):
            spread = (high - low) / 2
    return rounded("normal", 0, 2.5 * reach / spread)


def _is_at_means(
    entry: Entry | None, columns: list[Column], matrix: np.ndarray, context: Context
) -> bool:
    # A flat prior is the same wherever it is put.
    if entry is None or entry.key.endswith("_at_means") or entry.prior.is_flat:
        return True
    # brms too puts the prior at zero where the formula says 0 + Intercept.
    if Name("Intercept") in walk(context.formula.right):
        return False
    for column, values in zip(columns, matrix.T, strict=True):
        if len(column.variables) != 1 or column.variables[0].is_basis:
            continue
        variable, low, high = column.variables[0], values.min(), values.max()
        centred = any(same_name(name, variable.expression.shifts) for name in variable.columns)
        if max(low, -high) > high - low and not centred:
            raise entry.refuse(
                f"a prior keyed {entry.key} is on the intercept where {column.name} is 0, far"
                f" from its range of {low:g} to {high:g}. Key it"
                f" {context.prefix}Intercept_at_means (as in brms), or put {variable.columns[0]}"
                " in center (0 will do)."
            )
    return False


def _reported_start(matrix: np.ndarray, basis: Basis, location: float) -> np.ndarray:
    if not basis.constant:
        return np.linalg.lstsq(matrix, np.full(len(matrix), location))[0]
    return np.isin(np.arange(matrix.shape[1]), basis.constant) * location


def _applies_to(k: int, basis: Basis) -> str:
    if np.count_nonzero(basis.to_average[k]) == 1:
        return ""
    is_level = k in basis.constant
    return "its value at the predictors' means" if is_level else "its average over related terms"


KINDS = [Coefficients]
