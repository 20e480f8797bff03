"""Assembles a Stan program from just the pieces that a model needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jinja2
import numpy as np

from stanmake import locations
from stanmake.models.base import Program
from stanmake.models.formula.condense import Condensing
from stanmake.models.formula.joint import Joint, stan_suffix
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.parameters import VECTORS
from stanmake.models.formula.structure import Predictor, Structure
from stanmake.models.formula.terms.base import StanPiece, Term

KNOWN_TYPES = {"trials": "array[] int", "se": "vector", "rate": "vector"}
# Below this many rows, sharing a chain between cores costs more than it gains.
ROWS_FOR_THREADS = 50_000
SECTIONS = ("functions", "data", "transformed_data", "model")


@dataclass(frozen=True)
class PredictorPiece:
    target: str
    link: str
    is_of_mean: bool
    has_basis: bool
    # Whether it has columns alone, or an intercept alone. These are told only where a mean has
    # several predictors, since other programs serve models with and without groups alike.
    is_plain: bool
    is_constant: bool


@dataclass(frozen=True)
class Pieces:
    """All that a response's Stan text depends on. Priors, coefficients and groups are data."""

    family: str
    link: str
    discrete: bool
    # Whether a row's response has a value for each level.
    has_parts: bool
    predictors: tuple[PredictorPiece, ...]
    # A non-linear formula as Nonlinear.in_stan gives it, and the arrays that it reads.
    nonlinear: str
    given: tuple[str, ...]
    terms: tuple[StanPiece, ...]
    shifting: tuple[StanPiece, ...]
    # Whether its residuals are correlated with other responses'; the piece that ties its own.
    correlated: bool
    tie: StanPiece | None
    # What is known of each row: trials, se or rate.
    known: tuple[str, ...]
    # Whether rows are taken in runs of like ones; have weights or limits; have limits.
    in_runs: bool
    wrapped: bool
    limited: bool
    condensed: bool
    threaded: bool


def choose_pieces(structure: Structure, condensing: Condensing, correlated: bool) -> Pieces:
    response, nonlinear = structure.response, structure.nonlinear
    added = set(response.additions) | ({"trials"} if condensing.family == "binomial" else set())
    added |= {"trials"} if structure.family.has_trials else set()
    limited = "cens" in added or response.is_truncated
    wrapped = limited or "weights" in added
    is_whole = correlated or structure.tie or condensing.by_products
    threaded = condensing.row_count >= ROWS_FOR_THREADS and not is_whole
    return Pieces(
        family=condensing.family,
        link=structure.link,
        discrete=structure.family.support.discrete,
        has_parts=structure.family.has_parts,
        predictors=tuple(_predictor_piece(p, structure) for p in structure.predictors),
        nonlinear=nonlinear.in_stan() if nonlinear else "",
        given=tuple(nonlinear.given_names if nonlinear else ()),
        terms=_pieces_of(structure.terms),
        shifting=_pieces_of([term for term in structure.terms if term.shift_count]),
        correlated=correlated,
        tie=structure.tie.stan_piece() if structure.tie else None,
        known=tuple(name for name in KNOWN_TYPES if name in added),
        in_runs=wrapped or threaded or bool(structure.family.atoms),
        wrapped=wrapped,
        limited=limited,
        condensed=condensing.is_least_squares,
        threaded=threaded,
    )


def _pieces_of(terms: Sequence[Term]) -> tuple[StanPiece, ...]:
    return tuple(piece for term in terms if (piece := term.stan_piece()))


def _predictor_piece(predictor: Predictor, structure: Structure) -> PredictorPiece:
    is_plain = not structure.is_linear and len(predictor.terms) == 1
    if is_plain and predictor.is_of_mean and not structure.nonlinear:
        # Plain levels share one design, which a prior given for only some of them would alter.
        first = structure.means[0].coefficients.to_reported
        is_plain = np.array_equal(predictor.coefficients.to_reported, first)
    columns = predictor.coefficients.design.columns
    return PredictorPiece(
        predictor.target,
        predictor.link,
        predictor.is_of_mean,
        has_basis=any(term.has_basis for term in predictor.terms),
        is_plain=is_plain,
        is_constant=is_plain and len(columns) == 1 and not columns[0].variables,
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


def program_of(joint: Joint, responses: Sequence[Pieces]) -> Program:
    return assemble(
        tuple(responses),
        rescor=joint.rescor and joint.rescor.stan_piece(),
        latent=joint.layout.sizes["latent"] > 0,
    )


@cache
def assemble(responses: tuple[Pieces, ...], rescor: StanPiece | None, latent: bool) -> Program:
    own = [_with_suffix(pieces, stan_suffix(number)) for number, pieces in enumerate(responses)]
    terms = [*(piece for names in own for piece in names["terms"]), *([rescor] if rescor else [])]

    def rendered(section: str) -> list[str]:
        templates = (_templates().get_template(f"families/{names['family']}.stan") for names in own)
        return [t.render(names, section=section) for t, names in zip(templates, own, strict=True)]

    text = (
        _templates()
        .get_template("program.stan")
        .render(
            responses={section: "\n".join(rendered(section)) for section in SECTIONS},
            helpers=_definitions(rendered("helpers")),
            terms=sorted(dict.fromkeys(terms), key=lambda piece: not piece.is_shared),
            rescor=rescor,
            latent=latent,
        )
    )
    return Program(
        "_".join(dict.fromkeys(pieces.family for pieces in responses)) + ".stan",
        "".join(line for line in text.splitlines(keepends=True) if line.strip()),
        VECTORS,
        needs_checks=False,
        threaded=any(pieces.threaded for pieces in responses),
        advice_on_starting=(
            "Check that the non-linear formula has a value at the centres of its priors."
            if any(pieces.nonlinear for pieces in responses)
            else "Try the family's default link."
        ),
    )


def _definitions(texts: Sequence[str]) -> list[str]:
    """Each function once, though several families use it. One ends at a brace in column one."""
    found = (part.strip() for text in texts for part in f"{text}\n".split("\n}\n"))
    return [f"{part}\n}}" for part in dict.fromkeys(found) if part]


def _with_suffix(pieces: Pieces, suffix: str) -> dict[str, Any]:
    """The names that family.stan reads."""

    def tagged(piece: StanPiece) -> StanPiece:
        return piece if piece.is_shared else replace(piece, tag=piece.tag + suffix)

    means = [predictor for predictor in pieces.predictors if predictor.is_of_mean]
    further = {p.target: p.link for p in pieces.predictors if not p.is_of_mean}
    inverse = {n: LINKS[link].stan_inverse for n, link in ({"mu": pieces.link} | further).items()}
    constants = {piece.tag: piece.argument_type for piece in pieces.terms if piece.argument_type}
    mu = inverse["mu"]
    log_mu = "eta" if pieces.link == "log" else f"log({mu})"
    if "rate" in pieces.known:
        mu, log_mu = f"({mu} .* rate)", f"({log_mu} + log(rate))"
    sigma = "sigma{s}"
    if "se" in pieces.known:
        sigma = "hypot(sigma{s}, se{s})" if "sigma" in constants | inverse else "se{s}"
    in_row = {name: f"{name}{suffix}[first + i - 1]" for name in pieces.given}
    for p in means:
        in_row[p.target] = f"b_{p.target}{suffix}[1]" if p.is_constant else f"{p.target}[i]"
    levels = 0 if pieces.nonlinear or means[0].target == "mu" else len(means)
    has_one_design = all(p.is_plain for p in means) if levels else not pieces.nonlinear
    return vars(pieces) | {
        "s": suffix,
        "terms": list(map(tagged, pieces.terms)),
        "shifting": list(map(tagged, pieces.shifting)),
        "tie": pieces.tie and tagged(pieces.tie),
        "means": means,
        "levels": levels,
        "nonlinear": pieces.nonlinear.format_map(in_row),
        "allows_glm": has_one_design and not pieces.wrapped and "rate" not in pieces.known,
        "constants": constants,
        "known": {name: KNOWN_TYPES[name] for name in pieces.known},
        "modelled": list(inverse),
        "inverse": inverse,
        "mu": mu,
        "log_mu": log_mu,
        "sigma": sigma.format(s=""),
        "spread": sigma.format(s=suffix),
    }
