"""A formula model's priors one by one, and the density of its group effects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import special

from stanmake.models.base import Draws
from stanmake.models.evidence import PriorPart
from stanmake.models.formula.families.ordinal import Ordinal
from stanmake.models.formula.links import UNIT_LINKS
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.priors import RANGES, Prior, rounded
from stanmake.models.formula.structure import Structure, Terms
from stanmake.models.formula.terms.base import Term, prefix_of
from stanmake.models.formula.terms.basis_term import BasisTerm
from stanmake.models.formula.terms.coefficients import Coefficients
from stanmake.models.formula.terms.group import Group
from stanmake.models.formula.terms.thresholds import Thresholds

LEAST_TAIL = 1e-300
# How the names start of the scalars that are in the linear predictor's units.
SCALED_SDS = ("sd_", "sds_", "sdgp_", "sdcar", "sderr")


@runtime_checkable
class HasEffects(Protocol):
    """A term whose scalars act on the rows only through effects, which are thus their data."""

    def effect_density(self, parts: Parts) -> np.ndarray:
        """The effects' log density, up to a constant."""


def prior_parts(structure: Terms, draws: Draws) -> list[PriorPart]:
    parts = structure.layout.split(draws)
    places = {c.name: ("coefficients", k) for k, c in enumerate(structure.coefficients)}
    found = (part for term in structure.terms for part in _of_term(term, parts[term.key]))
    return [replace(part, place=places.get(part.parameter)) for part in found]


def _of_term(term: Term, own: Draws) -> Iterator[PriorPart]:
    first, at_means = 0, f"{prefix_of(term.target)}Intercept_at_means"
    if isinstance(term, Thresholds):
        first = 1
        for name, prior, draws in term.with_priors(own):
            yield from _part(name, prior, draws, key=at_means)
    for k, coefficient in list(enumerate(term.coefficients))[first:]:
        column = term.design.columns[k] if isinstance(term, Coefficients) else None
        name, prior, values = coefficient.name, coefficient.prior, own["coefficients"][k]
        if column and not column.variables:
            # This one only fixes the latent scale, of which the data say nothing.
            if prior.given or prior != Ordinal.optional[0].default:
                yield from _part(name, prior, values, key=at_means)
        else:
            yield from _part(name, prior, values, term=column.term if column else "")
    for scalar, values in zip(term.scalars, own["scalars"], strict=True):
        if scalar.reported:
            yield from _part(scalar.name, scalar.prior, values, scalar.link)
    if isinstance(term, Group):
        yield from _correlations(term, own)


def _part(
    name: str,
    prior: Prior,
    values: np.ndarray,
    link: str = "identity",
    key: str = "",
    term: str = "",
) -> Iterator[PriorPart]:
    if prior.is_flat:
        return
    ends = RANGES[link]
    points = np.append(values, ends)
    below, above = prior.call("cdf", points), prior.call("sf", points)
    # Each tail is worked out from its own side, where it is precise.
    mass = max(below[-1] - below[-2], above[-2] - above[-1], LEAST_TAIL)
    scores = _scores((below[:-2] - below[-2]) / mass, (above[:-2] - above[-1]) / mass)
    limits = tuple(bound for bound in prior.bounds if ends[0] < bound < ends[1])
    wider = key or name, str(prior.in_place_of or _widened(prior))
    density = prior.log_density(values)
    yield PriorPart(name, str(prior), not prior.given, values, density, scores, wider, limits, term)


def _widened(prior: Prior) -> Prior:
    low, middle, high = prior.call("ppf", np.array([0.16, 0.5, 0.84]))
    return rounded("student_t", 3, middle, 5 * (high - low))


def _scores(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    nearer = np.minimum(below, above).clip(LEAST_TAIL, 0.5)
    return np.sign(above - below) * special.ndtri(nearer)


def _correlations(term: Group, own: Draws) -> Iterator[PriorPart]:
    """Under LKJ, each correlation alone has a beta distribution stretched from -1 to 1."""
    shape = term.joint.lkj_shape - 1 + len(term.joint.blocks) / 2
    for variable in (v for v in term.variables(own) if v.role == "correlation"):
        values = variable.values.clip(-1 + 1e-15, 1 - 1e-15)
        tails = (special.betainc(shape, shape, (1 + side * values) / 2) for side in (1, -1))
        density = (shape - 1) * np.log1p(-(values**2))
        name, prior = variable.name, term.joint.prior
        wider = name, "lkj(1)"
        yield PriorPart(name, str(prior), not prior.given, values, density, _scores(*tails), wider)


def effect_densities(structure: Terms, draws: Draws) -> dict[str, np.ndarray]:
    parts, found = structure.layout.split(draws), dict[str, np.ndarray]()
    for term in structure.terms:
        names = [scalar.name for scalar in term.scalars]
        if isinstance(term, BasisTerm):
            found |= dict.fromkeys(names, term.weight_density(parts[term.key]))
        elif isinstance(term, HasEffects):
            names += term.cor_names() if isinstance(term, Group) else []
            found |= dict.fromkeys(names, term.effect_density(parts))
    return found


def scaled_from_response(structure: Structure) -> list[str]:
    """As scales.py and learning.py choose the defaults."""
    response, suffix = structure.response, f"_{structure.name}" if structure.name else ""
    names = [p.name + suffix for p in response.parameters if p.default is None]
    for predictor in (p for p in structure.predictors if not p.is_of_mean):
        names += _intercepts(predictor.coefficients) if predictor.name in names else []
    for mean in () if response.is_ordinal or structure.nonlinear else structure.means:
        names += _intercepts(mean.coefficients)
        if mean.link not in ("log", *UNIT_LINKS):
            names += [coefficient.name for coefficient in mean.coefficients.coefficients]
            sds = (scalar.name for term in mean.terms for scalar in term.scalars)
            names += [name for name in sds if name.startswith(SCALED_SDS)]
    rows = (row for term in structure.terms for row in term.prior_rows())
    return [row.parameter for row in rows if row.source == "default" and row.parameter in names]


def _intercepts(term: Coefficients) -> list[str]:
    """With no intercept, the other coefficients carry the response's level."""
    pairs = zip(term.coefficients, term.design.columns, strict=True)
    own = [coefficient.name for coefficient, column in pairs if not column.variables]
    return own or [coefficient.name for coefficient in term.coefficients]
