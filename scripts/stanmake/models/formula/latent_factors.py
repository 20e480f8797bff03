"""Which latent values stand in which columns of a design, and in which of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Self

import numpy as np

from stanmake.data.levels import combine
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.formula.design import Column, Design
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.stand_ins import Special
from stanmake.models.formula.terms import monotonic
from stanmake.models.formula.terms.base import Context, Term
from stanmake.models.formula.terms.measured import Measured
from stanmake.models.formula.terms.missing import missing_key
from stanmake.models.formula.terms.monotonic import Monotonic, Simplex
from stanmake.models.formula.variables import Variable

MOST_MEASURED_ROWS = 20_000
KNOWN = -1


@dataclass(frozen=True)
class Factor:
    """A variable of a column, whose values are some of another term's latent ones."""

    source: str
    # Its number in the design, and where its values start among the source's.
    variable: int
    start: int = 0
    # What `center` takes from it, if the source's values do not have that taken off.
    origin: float = 0.0
    symbol: str = ""
    is_measured: bool = False


@dataclass(frozen=True)
class Cells:
    """Rows that take the same latent values are one cell. Arrays are keyed by variable."""

    # Which of its latent values a cell takes, or KNOWN; and their stand-ins, or else 1.
    picks: dict[int, np.ndarray]
    stand_ins: dict[int, np.ndarray]

    @classmethod
    def of(
        cls, picks: dict[int, np.ndarray], design: Design, rows: Table
    ) -> tuple[Self, np.ndarray]:
        """From each row's picks. Also gives each row's cell."""
        cell, first = combine([np.zeros(len(rows)), *picks.values()])
        values = {k: design.variables[k].numbers(rows)[:, 0] for k in picks}
        stand_ins = {k: np.where(picks[k] == KNOWN, 1, values[k])[first] for k in picks}
        return cls({k: own[first] for k, own in picks.items()}, stand_ins), cell

    def __len__(self) -> int:
        return len(next(iter(self.picks.values()), [KNOWN]))

    def take(self, cells: np.ndarray) -> Self:
        picks, stand_ins = ({k: v[cells] for k, v in own.items()} for own in vars(self).values())
        return replace(self, picks=picks, stand_ins=stand_ins)

    def among(self, variable: int, gaps: np.ndarray) -> Self:
        """With picks that were rows of the model turned into places among these rows."""
        own = self.picks[variable]
        picks = np.where(own == KNOWN, KNOWN, np.searchsorted(gaps, own))
        return replace(self, picks=self.picks | {variable: picks})

    def product(self, factors: Sequence[Factor]) -> np.ndarray:
        """Of their stand-ins."""
        return np.atleast_1d(np.prod([self.stand_ins[f.variable] for f in factors], axis=0))

    def values(self, factor: Factor, parts: Parts) -> np.ndarray:
        """Cells by draws, with 1 where the value is known."""
        picks = self.picks[factor.variable]
        if (picks == KNOWN).all():
            return np.ones((len(picks), 1))
        latent = parts[factor.source]["latent"][picks.clip(0) + factor.start]
        return np.where(picks[:, None] == KNOWN, 1, latent - factor.origin)


def ranked_picks(variable: Variable, table: Table) -> np.ndarray:
    """Only the inner levels of mo() are latent."""
    ranks = variable.codes(table)
    return np.where(ranks < len(variable.steps or ()) - 1, ranks - 1, KNOWN)


@dataclass
class Sources:
    """What the calls of one formula come to."""

    # By the numbers of the design's columns, and of its variables.
    factors: dict[int, list[Factor]] = field(default_factory=dict)
    picks: dict[int, np.ndarray] = field(default_factory=dict)
    # The terms that hold the values, but for gaps, which are another formula's.
    terms: list[Term] = field(default_factory=list)

    @classmethod
    def learn(cls, specials: list[Special], design: Design, context: Context) -> Self:
        found, ranked = cls(), dict[int, Special]()
        for special, (number, variable) in product(specials, enumerate(design.variables)):
            if not special.is_of(variable):
                continue
            if variable.levels:
                raise UserError(
                    f"{special.function}() takes numbers, and {variable.name} has levels."
                )
            if special.function == "mo":
                ranked |= {number: special} if len(variable.steps or ()) > 2 else {}
                continue
            of_kind = found._measured if special.function == "me" else found._missing
            factor = of_kind(special, number, variable, context)
            for k, column in enumerate(design.columns):
                if variable in column.variables:
                    found.factors.setdefault(k, []).append(factor)
        found._monotonic(ranked, design, context)
        return found

    def _measured(self, call: Special, number: int, variable: Variable, context: Context) -> Factor:
        if len(context.table) > MOST_MEASURED_ROWS:
            most = f"{MOST_MEASURED_ROWS:,}"
            raise UserError(f"me() has a parameter for each row, so takes {most} at most.")
        assert call.option is not None
        self.terms.append(term := Measured.of(variable, call.option, len(self.terms) + 1, context))
        self.picks[number] = np.arange(len(context.table))
        return Factor(term.key, number, symbol=f"true {variable.name}", is_measured=True)

    def _missing(self, call: Special, number: int, variable: Variable, context: Context) -> Factor:
        table = context.table
        gaps = context.every_row.frame[list(map(table.find, variable.columns))].isna().any(axis=1)
        self.picks[number] = np.where(gaps.to_numpy()[context.positions], context.positions, KNOWN)
        plain = Expression.learn(call.subject, table).numbers(table)
        origins = plain - variable.numbers(table)[:, 0]
        if np.ptp(origins) > 1e-9 * np.abs(plain).max():
            raise UserError(f"mi({variable.name}) can be centred only if it is a plain column.")
        origin = sum(variable.expression.shifts.values())
        symbol = f"({variable.name} − {origin:.15g})".replace("− -", "+ ")
        symbol = symbol if origin else variable.name
        return Factor(missing_key(call.subject), number, origin=float(origins[0]), symbol=symbol)

    def _monotonic(self, ranked: dict[int, Special], design: Design, context: Context) -> None:
        """As in brms, each coefficient has its own steps, unless they are given an id."""
        key, simplexes = f"monotonic {context.target}", dict[str, tuple[Simplex, int]]()
        for (k, column), (number, special) in product(enumerate(design.columns), ranked.items()):
            if (variable := design.variables[number]) not in column.variables:
                continue
            name = variable.name if special.option else _simplex_name(column, variable)
            if name not in simplexes:
                start = sum(simplex.steps - 1 for simplex, _ in simplexes.values())
                whole, steps = f"simo_{context.prefix}{name}", variable.steps or []
                plain = whole == f"simo_{variable.name}"
                symbol = f"mo({variable.name})" if plain else f"mo({variable.name}, {whole})"
                simplexes[name] = Simplex.with_prior(whole, symbol, steps, context.book), start
            simplex, start = simplexes[name]
            self.factors.setdefault(k, []).append(Factor(key, number, start, symbol=simplex.symbol))
            self.picks.setdefault(number, ranked_picks(variable, context.table))
        if simplexes:
            term = Monotonic(
                key=key,
                target=context.target,
                simplexes=tuple(simplex for simplex, _ in simplexes.values()),
                tag=context.parameter,
                methods=(monotonic.METHOD,),
            )
            self.terms.append(term)


def _simplex_name(column: Column, variable: Variable) -> str:
    """That of its coefficient, with its own variable first."""
    if len(column.variables) == 1:
        return column.name
    pairs = zip(column.variables, column.positions, strict=True)
    return ":".join([variable.name, *(v.name_at(k) for v, k in pairs if v is not variable)])
