"""A formula model put together: a response, and the terms of each of its parameters."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanmake.models.base import Draws, Variable
from stanmake.models.formula.families.base import Family, Values
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.parameters import Coefficient, Layout, Parts, Scalar
from stanmake.models.formula.response import Response, Rows, take
from stanmake.models.formula.terms.base import Term
from stanmake.models.formula.terms.coefficients import Coefficients
from stanmake.models.formula.terms.group import Group

# Linear predictors by target, each as rows by draws.
Etas = dict[str, np.ndarray]
# Tables list parameters by their roles, in this order.
ROLE_ORDER = {"intercept": 0, "slope": 0, "scale": 1, "correlation": 2, "effect": 3, "latent": 4}


@dataclass(frozen=True)
class Predictor:
    """A parameter of the family that has a formula: a link, and terms that are added up."""

    target: str
    link: str
    # Its coefficients come first.
    terms: tuple[Term, ...]

    @property
    def coefficients(self) -> Coefficients:
        assert isinstance(self.terms[0], Coefficients)
        return self.terms[0]

    @property
    def groups(self) -> list[Group]:
        return [term for term in self.terms if isinstance(term, Group)]


@dataclass(frozen=True)
class TableRows:
    """The arrays of the response and of each term (by key), for the same rows of the table."""

    response: Rows
    terms: dict[str, Rows]

    def take(self, chosen: np.ndarray) -> "TableRows":
        terms = {key: take(rows, chosen) for key, rows in self.terms.items()}
        return TableRows(take(self.response, chosen), terms)


@dataclass(frozen=True)
class Structure:
    """All of a model but its rows."""

    response: Response
    # The mean's comes first.
    predictors: tuple[Predictor, ...]
    # The family's other parameters.
    constants: tuple[Term, ...]

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def mean(self) -> Predictor:
        return self.predictors[0]

    @property
    def terms(self) -> list[Term]:
        return [*(term for p in self.predictors for term in p.terms), *self.constants]

    @property
    def groups(self) -> list[Group]:
        return [term for predictor in self.predictors for term in predictor.groups]

    @property
    def coefficients(self) -> list[Coefficient]:
        return [coefficient for term in self.terms for coefficient in term.coefficients]

    @property
    def scalars(self) -> list[Scalar]:
        return [scalar for term in self.terms for scalar in term.scalars]

    @cached_property
    def layout(self) -> Layout:
        return Layout({term.key: term.sizes() for term in self.terms})

    def variables(self, draws: Draws) -> list[Variable]:
        parts = self.layout.split(draws)
        found = [variable for term in self.terms for variable in term.variables(parts[term.key])]
        return sorted(found, key=lambda variable: ROLE_ORDER[variable.role])

    def values(self, rows: TableRows, draws: Draws) -> Values:
        """The family's arguments in some of the table's rows."""
        parts = self.layout.split(draws)
        return self.values_from(rows.response, self.etas(rows, parts), parts)

    def etas(self, rows: TableRows, parts: Parts) -> Etas:
        return {
            predictor.target: added(
                t.contribution(rows.terms[t.key], parts) for t in predictor.terms
            )
            for predictor in self.predictors
        }

    def values_from(self, rows: Rows, etas: Etas, parts: Parts) -> Values:
        others = {p.target: LINKS[p.link].inverse(etas[p.target]) for p in self.predictors[1:]}
        for term in self.terms:
            others |= term.arguments(parts[term.key])
        return with_known(Values(self.mean.link, etas["mu"], **others), rows)


def added(contributions: Iterable[np.ndarray | float]) -> np.ndarray:
    """Their sum, made in place: the first is the coefficients', which is new and has full size."""
    iterator = iter(contributions)
    total = np.asarray(next(iterator))
    for contribution in iterator:
        if np.ndim(contribution):
            total += contribution
    return total


def with_known(values: Values, rows: Rows) -> Values:
    """Brings in trials(), se() and rate()."""
    link, eta, others = values.link, values.eta, dict(values.others)
    if "trials" in rows:
        others["trials"] = rows["trials"][:, None]
    if "se" in rows:
        errors = rows["se"][:, None]
        others["sigma"] = np.hypot(others["sigma"], errors) if "sigma" in others else errors
    if "rate" in rows:
        link, eta = "log", values.log_mu + np.log(rows["rate"])[:, None]
        if "shape" in others:
            others["shape"] = others["shape"] * rows["rate"][:, None]
    return Values(link, eta, **others)
