"""The coefficients of mo(), me() and mi(), alone or in interactions, times their latent values.

Each call has a stand-in among the coefficients' columns: a level's rank, a measurement, or a filled
gap. This term adds each such coefficient times its column's distance from what the latent values
make it. In a new row, a measurement is taken as true.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Self

import numpy as np

from stanmake.data.nodes import Call
from stanmake.data.nodes import Node as Tree
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import StanData
from stanmake.models.formula import syntax
from stanmake.models.formula.design import Design
from stanmake.models.formula.latent_factors import Cells, Factor, Sources, ranked_picks
from stanmake.models.formula.parameters import Layout, Parts
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.response import Rows
from stanmake.models.formula.stand_ins import ARGUMENTS, Special, with_stand_ins
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    StanPiece,
    Term,
)
from stanmake.models.formula.terms.coefficients import Coefficients
from stanmake.models.formula.terms.measured import Measured
from stanmake.models.formula.terms.missing import Missing, NormalGaps


@dataclass(frozen=True, kw_only=True, eq=False)
class Uncertain(Term):
    """It has a shift for each of its columns and cells."""

    kind = "uncertain"
    functions = tuple(ARGUMENTS)

    # The columns that have latent factors, and those factors.
    design: Design
    factors: list[list[Factor]]
    # The key of the coefficients' term. Its draws times these weights are the columns' own.
    owner: str
    weights: np.ndarray
    columns: list[int]
    tag: str = ""
    cells: Cells = field(default_factory=lambda: Cells({}, {}))
    # By key: the sources whose values are normal and can be integrated out together.
    normal: dict[str, Measured | NormalGaps] = field(default_factory=dict)

    @classmethod
    def claim(cls, products: list[syntax.Term]) -> tuple[list[Call], list[syntax.Term]]:
        return with_stand_ins(products)

    @classmethod
    def reads(cls, call: Call) -> list[Tree]:
        special = Special.read(call)
        return [special.option] if special.function == "me" and special.option else []

    @classmethod
    def reads_with_gaps(cls, call: Call) -> list[Tree]:
        return [Special.read(call).subject] if call.function == "mi" else []

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        if not calls:
            return []
        owner = next(term for term, _ in context.earlier if isinstance(term, Coefficients))
        sources = Sources.learn(list(map(Special.read, calls)), owner.design, context)
        if not sources.factors:
            return []
        columns = list(sources.factors)
        design = Design(owner.design.variables, [owner.design.columns[k] for k in columns])
        cells, cell = Cells.of(sources.picks, design, context.table)
        term = cls(
            key=f"uncertain {context.target}",
            target=context.target,
            design=design,
            factors=list(sources.factors.values()),
            owner=owner.key,
            weights=owner.to_reported[columns],
            columns=columns,
            tag=context.parameter,
            cells=cells,
        )
        return [*((own, {}) for own in sources.terms), (term, term._rows(context.table, cell))]

    @classmethod
    def join(cls, learnt: list[Learnt], book: PriorBook) -> list[Learnt]:
        """Finds the values that fill gaps, which are those of another response."""
        terms = {term.key: term for term, _ in learnt}
        own = [term for term in terms.values() if isinstance(term, cls)]
        uses = Counter(key for term in own for key in term._sources())
        for term in own:
            cells, normal = term.cells, dict[str, Measured | NormalGaps]()
            for key, factor in term._sources().items():
                source = terms.get(key)
                if source is None or (isinstance(source, Missing) and source.target == term.target):
                    name = term.design.variables[factor.variable].name
                    raise UserError(
                        f"mi({name}) needs another formula that says how {name} varies. Add one "
                        f"like {name} | mi() ~ 1, with any predictors of {name}."
                    )
                if isinstance(source, Missing):
                    cells = cells.among(factor.variable, source.positions)
                # With the others fixed, the predictor is a straight line in those chosen.
                together = (f.source for row in term.factors if factor in row for f in row)
                if uses[key] > 1 or normal.keys() & set(together):
                    continue
                if isinstance(source, Measured):
                    normal[key] = source
                elif isinstance(source, Missing) and (gaps := NormalGaps.of(source, learnt)):
                    normal[key] = gaps
            terms[term.key] = replace(term, cells=cells, normal=normal)
        _refuse_repeats([term for term in terms.values() if isinstance(term, Measured)])
        return [(terms[term.key], rows) for term, rows in learnt]

    def _sources(self) -> dict[str, Factor]:
        return {factor.source: factor for column in self.factors for factor in column}

    def _rows(self, table: Table, cell: np.ndarray) -> Rows:
        """A slope is the product of all that is known in its column."""
        variables = self.design.variables
        latent = {variables[k]: picks[cell] >= 0 for k, picks in self.cells.picks.items()}
        slopes = self.design.matrix(table, ones=latent)
        level = cell[:, None] + len(self.cells) * np.arange(len(self.columns))
        return {"level": level, "slope": slopes}

    def _coefficients(self, parts: Parts) -> np.ndarray:
        return self.weights @ parts[self.owner]["coefficients"]

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        cells, total = self.cells.take(rows["level"][:, 0]), np.zeros(())
        columns = zip(self.factors, self._coefficients(parts), rows["slope"].T, strict=True)
        for factors, coefficient, slope in columns:
            true = prod(cells.values(factor, parts) for factor in factors)
            total = total + coefficient * slope[:, None] * (true - cells.product(factors)[:, None])
        return total

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | float:
        factors, variables = self._ranked(), self.design.variables
        numbers = sorted({factor.variable for column in factors for factor in column})
        if not numbers:
            return 0.0
        picks = {k: ranked_picks(variables[k], table) for k in numbers}
        cells, cell = Cells.of(picks, self.design, table)
        term = replace(self, factors=factors, cells=cells)
        return term.contribution(term._rows(table, cell), parts)

    def _ranked(self) -> list[list[Factor]]:
        """Only mo() has latent values in new rows."""
        return [[f for f in row if self.design.variables[f.variable].steps] for row in self.factors]

    @property
    def has_leeway(self) -> bool:
        return bool(self.normal)

    def leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        cells, excess, loadings = self.cells.take(rows["level"][:, 0]), np.zeros(()), []
        columns = list(zip(self.factors, self._coefficients(parts), rows["slope"].T, strict=True))
        for key, source in self.normal.items():
            own = self._sources()[key]
            picks = cells.picks[own.variable]
            gain = np.where(picks[:, None] >= 0, 1.0, 0.0) * sum(
                b * slope[:, None] * prod(cells.values(f, parts) for f in factors if f != own)
                for factors, b, slope in columns
                if own in factors
            )
            mean, sd = source.unseen(picks.clip(0), parts)
            excess = excess + gain * (parts[key]["latent"][picks.clip(0)] - mean)
            loadings.append(gain * sd)
        return excess, np.array(loadings)

    def stands_in(self) -> dict[str, str]:
        found = {}
        for column, factors in zip(self.design.columns, self.factors, strict=True):
            symbols = {self.design.variables[f.variable]: f.symbol for f in factors}
            parts = zip(column.variables, column.positions, strict=True)
            spelled = (symbols.get(v) or v.name_at(position) for v, position in parts)
            found[column.name] = " × ".join(spelled)
        return found

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description, variables = Description(), self.design.variables
        true = {variables[f.variable] for row in self.factors for f in row if f.is_measured}
        used = (v for column in self.design.columns for v in column.variables if v not in true)
        description.add_columns([name for variable in used for name in variable.columns])
        return description

    def stan_piece(self) -> StanPiece:
        return StanPiece("uncertain", self.tag)

    def stan_data(self, layout: Layout) -> StanData:
        depth, cells = max(map(len, self.factors)), self.cells
        picks = np.zeros((depth, len(self.factors), len(cells)), dtype=int)
        origins = np.zeros(picks.shape)
        for column, factors in enumerate(self.factors):
            for k, factor in enumerate(factors):
                own, start = cells.picks[factor.variable], layout.start(factor.source, "latent")
                picks[k, column] = np.where(own < 0, 0, own + start + factor.start + 1)
                origins[k, column] = factor.origin
        weights = np.zeros((len(self.columns), layout.sizes["coefficients"]))
        weights[:, layout.spans[self.owner]["coefficients"]] = self.weights
        data = {
            "uncertain_count": self.shift_count,
            "uncertain_columns": len(self.columns),
            "uncertain_depth": depth,
            "uncertain_weights": weights,
            "uncertain_column": np.repeat(np.arange(len(self.columns)) + 1, len(cells)),
            "uncertain_pick": picks.reshape(depth, -1),
            "uncertain_origin": origins.reshape(depth, -1),
            "uncertain_stand_in": np.concatenate(list(map(cells.product, self.factors))),
        }
        return {f"{name}_{self.tag}": value for name, value in data.items()}

    @property
    def shift_count(self) -> int:
        return len(self.columns) * len(self.cells)

    def saved(self) -> dict[str, Any] | None:
        if not any(ranked := self._ranked()):
            return None
        return {
            "design": self.design.to_json(),
            "factors": [[[f.source, f.variable, f.start] for f in row] for row in ranked],
            "owner": self.owner,
            "columns": self.columns,
            "coefficients": self.weights.shape[1],
        }

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(
            key=key,
            target=target,
            design=Design.from_json(saved["design"]),
            factors=[[Factor(*factor) for factor in row] for row in saved["factors"]],
            owner=saved["owner"],
            weights=np.eye(saved["coefficients"])[saved["columns"]],
            columns=saved["columns"],
        )


def _refuse_repeats(measured: list[Measured]) -> None:
    for name, count in Counter(term.name for term in measured).items():
        if count > 1:
            raise UserError(f"me({name}) may stand in one formula only. {syntax.OWN_PROGRAM}")


KINDS = [Uncertain]
