"""One response of a formula model, and the terms of each of its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanmake.models.base import Draws, Variable
from stanmake.models.formula.families.base import Family, Values
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.nonlinear import Nonlinear
from stanmake.models.formula.parameters import Coefficient, Layout, Parts, Scalar
from stanmake.models.formula.response import Response, Rows, take
from stanmake.models.formula.terms.base import Term
from stanmake.models.formula.terms.coefficients import Coefficients
from stanmake.models.formula.terms.group import Group

# Linear predictors by target, each as rows by draws.
Etas = dict[str, np.ndarray]
# Tables list parameters by their roles, in this order.
ROLE_ORDER = {
    "intercept": 0,
    "slope": 0,
    "scale": 1,
    "correlation": 2,
    "other": 2,
    "effect": 3,
    "latent": 4,
}


@dataclass(frozen=True)
class Predictor:
    """A parameter that has a formula: a link, and terms that are added up."""

    # Within its response: mu or sigma, say; or mu1, mu2... where several make the mean.
    target: str
    link: str
    # Its coefficients come first.
    terms: tuple[Term, ...]

    @property
    def name(self) -> str:
        """Within the whole model, as users know it: mu, sigma, top or sigma_a."""
        return self.terms[0].target

    @property
    def is_of_mean(self) -> bool:
        return self.target.rstrip("0123456789") == "mu"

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


class Terms(ABC):
    """Terms whose parameters lie in one layout: those of a response, or of a whole model."""

    @property
    @abstractmethod
    def terms(self) -> list[Term]: ...

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    def groups(self) -> list[Group]:
        return [term for term in self.terms if isinstance(term, Group)]

    @property
    def coefficients(self) -> list[Coefficient]:
        return [coefficient for term in self.terms for coefficient in term.coefficients]

    @property
    def scalars(self) -> list[Scalar]:
        return [scalar for term in self.terms for scalar in term.scalars]

    def reported_parts(self, draws: Draws) -> Parts:
        parts = self.layout.split(draws)
        for term in self.terms:
            parts = term.as_reported(parts)
        return parts

    def variables(self, draws: Draws) -> list[Variable]:
        parts = self.reported_parts(draws)
        found = [variable for term in self.terms for variable in term.variables(parts[term.key])]
        return sorted(found, key=lambda variable: ROLE_ORDER[variable.role])


@dataclass(frozen=True)
class Structure(Terms):
    """All of one response's model but its rows."""

    response: Response
    # Those of the mean come first.
    predictors: tuple[Predictor, ...]
    # The family's other parameters.
    constants: tuple[Term, ...]
    nonlinear: Nonlinear | None = None
    # Among several responses, the one that its parameters are named after.
    name: str = ""
    # Its own, as typed.
    formulas: tuple[str, ...] = ()
    # That of the whole model, which `Joint.of` gives it.
    shared_layout: Layout | None = None

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def means(self) -> list[Predictor]:
        """The mean's predictor; or those of a non-linear formula's parameters, or of the levels."""
        return [predictor for predictor in self.predictors if predictor.is_of_mean]

    @property
    def is_linear(self) -> bool:
        return self.predictors[0].target == "mu"

    @property
    def mean(self) -> Predictor:
        """The mean's only predictor, where it `is_linear`."""
        return self.predictors[0]

    @property
    def link(self) -> str:
        return self.nonlinear.link if self.nonlinear else self.predictors[0].link

    @cached_property
    def tie(self) -> Term | None:
        """The term that makes its rows' residuals depend on each other."""
        return next((term for term in self.terms if term.ties_rows), None)

    @property
    def terms(self) -> list[Term]:
        return [*(term for p in self.predictors for term in p.terms), *self.constants]

    @property
    def layout(self) -> Layout:
        assert self.shared_layout is not None
        return self.shared_layout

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

    def mean_eta(self, rows: Rows, etas: Etas) -> np.ndarray:
        """The mean on its link's scale. That of levels is levels less one by rows by draws."""
        if self.is_linear:
            return etas["mu"]
        if self.nonlinear:
            return self.nonlinear.value(rows, etas)
        return np.stack(np.broadcast_arrays(*(etas[p.target] for p in self.means)))

    def values_from(self, rows: Rows, etas: Etas, parts: Parts) -> Values:
        further = (predictor for predictor in self.predictors if not predictor.is_of_mean)
        others = {p.target: LINKS[p.link].inverse(etas[p.target]) for p in further}
        for term in self.terms:
            others |= term.arguments(parts[term.key])
        values = with_known(Values(self.link, self.mean_eta(rows, etas), **others), rows)
        return self.tie.marginal(values, parts[self.tie.key]) if self.tie else values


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
