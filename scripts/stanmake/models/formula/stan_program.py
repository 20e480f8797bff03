"""Assembles a Stan program from just the pieces that a model needs."""

from dataclasses import asdict, dataclass
from functools import cache

import jinja2

from stanmake import locations
from stanmake.models.base import Program
from stanmake.models.formula.condense import condense, is_least_squares
from stanmake.models.formula.families.base import Family
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.structure import Structure

# Below this many rows, sharing a chain between cores costs more than it gains.
ROWS_FOR_THREADS = 50_000


@dataclass(frozen=True)
class Pieces:
    """All that a program's text depends on. Priors, design and groups are data."""

    family: str
    discrete: bool
    # Each modelled parameter and its link, the mean first.
    links: tuple[tuple[str, str], ...]
    constants: tuple[tuple[str, str], ...]
    known: tuple[tuple[str, str], ...]
    in_runs: bool
    wrapped: bool
    limited: bool
    condensed: bool
    threaded: bool
    related: int
    noisy: int


def choose_pieces(structure: Structure, family: Family) -> Pieces:
    rows = structure.rows
    limited = "censored" in rows or "cut_low" in rows
    wrapped = limited or "weights" in rows
    condensed = is_least_squares(structure, family)
    threaded = len(rows["y"]) >= ROWS_FOR_THREADS
    # Without groups, least squares always condenses to a few rows.
    if threaded and condensed and not structure.groups:
        threaded = False
    threaded = threaded and len(condense(structure, family, rows)["y"]) >= ROWS_FOR_THREADS
    constants = [(name, "real") for name in structure.constants]
    known = [("trials", "array[] int")] * family.has_trials + [("sigma", "vector")] * ("se" in rows)
    return Pieces(
        family=family.name,
        discrete=family.support.discrete,
        links=tuple((predictor.target, predictor.link) for predictor in structure.predictors),
        constants=tuple(constants + [("steps", "vector")] * structure.is_ordinal),
        known=tuple(known),
        in_runs=wrapped or threaded or bool(family.atoms),
        wrapped=wrapped,
        limited=limited,
        condensed=condensed,
        threaded=threaded,
        related=sum(term.root is not None for term in structure.groups),
        noisy=len(structure.noisy),
    )


@cache
def assemble(pieces: Pieces) -> Program:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(locations.FORMULA_PIECES),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
    )
    inverse = {name: LINKS[link].stan_inverse for name, link in pieces.links}
    link = pieces.links[0][1]
    text = environment.get_template(f"families/{pieces.family}.stan").render(
        asdict(pieces),
        constants=dict(pieces.constants),
        known=dict(pieces.known),
        modelled=list(inverse),
        inverse=inverse,
        link=link,
        mu=inverse["mu"],
        log_mu="eta" if link == "log" else f"log({inverse['mu']})",
    )
    name = f"{pieces.family}.stan"
    variables = ("coefficients", "scalars", "partial_cor", "effects", "latent")
    return Program(
        name,
        text,
        variables,
        generated=True,
        needs_checks=False,
        threaded=pieces.threaded,
        advice_on_starting="Try the family's default link.",
    )
