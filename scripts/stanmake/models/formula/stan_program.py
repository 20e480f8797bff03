"""Assembles a Stan program from just the pieces that a model needs."""

from dataclasses import dataclass
from functools import cache

import jinja2

from stanmake import locations
from stanmake.models.base import Program
from stanmake.models.formula.condense import Condensing
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.parameters import VECTORS
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.terms.base import StanPiece

KNOWN_TYPES = {"trials": "array[] int", "se": "vector", "rate": "vector"}
# Below this many rows, sharing a chain between cores costs more than it gains.
ROWS_FOR_THREADS = 50_000


@dataclass(frozen=True)
class Pieces:
    """All that a program's text depends on. Priors, coefficients and groups are data."""

    family: str
    discrete: bool
    # Each modelled parameter and its link, the mean first.
    links: tuple[tuple[str, str], ...]
    terms: tuple[StanPiece, ...]
    # What is known of each row: trials, se or rate.
    known: tuple[str, ...]
    # Whether rows are taken in runs of like ones; have weights or limits; have limits.
    in_runs: bool
    wrapped: bool
    limited: bool
    condensed: bool
    threaded: bool
    # How many group terms have related levels, and how many pieces have shifts.
    related: int
    shifting_terms: int
    latent: bool


def choose_pieces(structure: Structure, condensing: Condensing) -> Pieces:
    response = structure.response
    added = set(response.additions) | ({"trials"} if condensing.family == "binomial" else set())
    limited = "cens" in added or response.is_truncated
    wrapped = limited or "weights" in added
    threaded = condensing.row_count >= ROWS_FOR_THREADS
    return Pieces(
        family=condensing.family,
        discrete=structure.family.support.discrete,
        links=tuple((predictor.target, predictor.link) for predictor in structure.predictors),
        terms=tuple(piece for term in structure.terms if (piece := term.stan_piece())),
        known=tuple(name for name in KNOWN_TYPES if name in added),
        in_runs=wrapped or threaded or bool(structure.family.atoms),
        wrapped=wrapped,
        limited=limited,
        condensed=condensing.is_least_squares,
        threaded=threaded,
        related=sum(term.root is not None for term in structure.groups),
        shifting_terms=sum(term.shift_count > 0 for term in structure.terms),
        latent=structure.layout.sizes["latent"] > 0,
    )


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(locations.FORMULA_PIECES),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def assemble(pieces: Pieces) -> Program:
    inverse = {name: LINKS[link].stan_inverse for name, link in pieces.links}
    constants = {piece.tag: piece.argument_type for piece in pieces.terms if piece.argument_type}
    link, mu, sigma = pieces.links[0][1], inverse["mu"], "sigma"
    log_mu = "eta" if link == "log" else f"log({mu})"
    if "rate" in pieces.known:
        mu, log_mu = f"({mu} .* rate)", f"({log_mu} + log(rate))"
    if "se" in pieces.known:
        sigma = "hypot(sigma, se)" if "sigma" in constants | inverse else "se"
    name = f"{pieces.family}.stan"
    text = (
        _templates()
        .get_template(f"families/{name}")
        .render(
            vars(pieces),
            constants=constants,
            known={name: KNOWN_TYPES[name] for name in pieces.known},
            modelled=list(inverse),
            inverse=inverse,
            link=link,
            mu=mu,
            log_mu=log_mu,
            sigma=sigma,
        )
    )
    return Program(
        name,
        "".join(line for line in text.splitlines(keepends=True) if line.strip()),
        VECTORS,
        needs_checks=False,
        threaded=pieces.threaded,
        advice_on_starting="Try the family's default link.",
    )
