"""The data that an assembled program reads."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stanmake.data.levels import combine
from stanmake.models.base import StanData
from stanmake.models.formula.cross_products import NO_PRODUCTS, collapsible, cross_products
from stanmake.models.formula.families import find_family
from stanmake.models.formula.joint import Joint, stan_suffix
from stanmake.models.formula.parameters import Coefficient, Layout, Scalar
from stanmake.models.formula.response import Rows, take
from stanmake.models.formula.stan_program import Pieces
from stanmake.models.formula.stan_rows import StanRows, own_arrays, shift_starts, sides
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.terms.base import Term
from stanmake.models.formula.tuning.geometry import geometry
from stanmake.models.formula.tuning.pilot import Pilot
from stanmake.models.formula.tuning.unknowns import Bundle

ROWS_A_TASK = 4096
MOST_SHARED_WEIGHTS = 100
BOTH_SIDES = 3


class Sampled(NamedTuple):
    """One response as Stan is given it."""

    structure: Structure
    pieces: Pieces
    rows: StanRows
    by_products: bool = False


def stan_data(joint: Joint, responses: Sequence[Sampled], non_centred: bool) -> StanData:
    fits = [(own.structure, find_family(own.pieces.family), own.rows) for own in responses]
    # A pilot can run off to where its numbers overflow. Then its starting values have to do.
    with suppress(ValueError):
        data = _tuned_data(responses, Pilot(joint, fits, non_centred))
        if not any(np.isnan(value).any() for value in data.values()):
            return data
    return _tuned_data(responses, Pilot(joint, fits, non_centred, stays_at_start=True))


def _tuned_data(responses: Sequence[Sampled], pilot: Pilot) -> StanData:
    joint, non_centred = pilot.joint, pilot.non_centred
    data, collapsed = _parameter_data(joint), None
    if len(responses) == 1 and responses[0].by_products and not non_centred:
        collapsed = collapsible(pilot.unknowns.bundles)
    for number, response in enumerate(responses):
        data |= _response_data(response, stan_suffix(number), joint.layout, collapsed)
    if joint.rescor:
        numbers = [number for number, own in enumerate(responses) if own.pieces.correlated]
        rows = [responses[number].rows.arrays for number in numbers]
        residuals = list(map(pilot.residuals, numbers))
        data |= joint.rescor.stan_data(joint.layout)
        data |= joint.rescor.pattern_data([own["position"] for own in rows], residuals)
    for number, response in enumerate(responses):
        for term in response.structure.terms:
            if term.key in pilot.tuned:
                data |= _tagged(term, pilot.tuned[term.key].data, stan_suffix(number))
    return data | geometry(pilot, collapsed)


def _response_data(
    response: Sampled, suffix: str, layout: Layout, collapsed: Bundle | None
) -> StanData:
    structure, pieces, sampled, by_products = response
    products = NO_PRODUCTS
    if by_products:
        sampled, products = cross_products(sampled, layout.sizes["effects"], collapsed)
    rows = sampled.arrays
    data: StanData = {"N": len(sampled), "shift_count": shift_starts(structure)[1]}
    if pieces.condensed:
        data |= products | {"rows_condensed": sampled.condensed}
    if pieces.in_runs:
        rows, runs = _in_runs(rows, pieces, find_family(pieces.family).atoms)
        data |= runs
    kind = int if pieces.discrete and not pieces.has_parts else float
    data["y"] = rows["y"].astype(kind)
    for name in (*pieces.known, *pieces.given):
        data[name] = rows[name].astype(int if name == "trials" else float)
    for name in ("cut_low", "cut_high", "censor_low", "censor_high") if pieces.limited else ():
        data[name] = _finite(rows.get(name, np.zeros(len(sampled)))).astype(kind)
    data |= _predictor_data(structure, rows)
    data = {name + suffix: value for name, value in data.items()}
    for term in structure.terms:
        own = term.stan_data(layout) | term.row_data(own_arrays(rows, term.key))
        data |= _tagged(term, own, suffix)
    return data


def _tagged(term: Term, data: StanData, suffix: str) -> StanData:
    if (piece := term.stan_piece()) and piece.is_shared:
        return data
    return {name + suffix: value for name, value in data.items()}


def _finite(ends: np.ndarray) -> np.ndarray:
    """Zero for an open end. Other inputs tell Stan which ends there are."""
    return np.where(np.isfinite(ends), ends, 0)


def _parameter_data(joint: Joint) -> StanData:
    sizes = joint.layout.sizes
    data: StanData = {"K": sizes["coefficients"], "S": sizes["scalars"], "L": sizes["latent"]}
    data |= _priors_and_bounds("coefficient", joint.coefficients)
    return data | _priors_and_bounds("scalar", joint.scalars)


def _priors_and_bounds(name: str, parameters: Sequence[Coefficient | Scalar]) -> StanData:
    bounds = np.reshape([parameter.bounds for parameter in parameters], (-1, 2))
    return {
        f"{name}_prior_kind": [parameter.prior.stan_kind for parameter in parameters],
        f"{name}_prior_arguments": [parameter.prior.stan_arguments for parameter in parameters],
        f"{name}_bounds": np.isfinite(bounds).sum(axis=1),
        f"{name}_low": _finite(bounds[:, 0]),
        f"{name}_high": _finite(bounds[:, 1]),
    }


def _predictor_data(structure: Structure, rows: Rows) -> StanData:
    data: StanData = {}
    for predictor in structure.predictors:
        name, fixed = predictor.target, predictor.coefficients
        levels, slopes = rows[f"level_{name}"].T, rows[f"slope_{name}"].T
        if not len(levels):
            # Stan wants one block at least, so give it the zero that follows the effects.
            slopes = np.ones((1, len(rows["y"])))
            levels = np.full(slopes.shape, structure.layout.sizes["effects"])
        has_offsets = bool(rows[f"offsets_{name}"].any())
        weights = [
            structure.layout.start(term.key, "latent") + k + 1
            for term in predictor.terms
            if term.has_basis
            for k in range(term.basis_size)
        ]
        if weights:
            data |= {f"W_{name}": len(weights), f"basis_{name}": weights}
        data |= {
            f"K_{name}": len(fixed.coefficients) + len(weights),
            f"first_{name}": structure.layout.start(fixed.key, "coefficients") + 1,
            f"B_{name}": len(levels),
            f"x_{name}": rows[f"x_{name}"],
            f"level_{name}": levels + 1,
            f"slope_{name}": slopes,
            f"has_slope_{name}": (slopes != 1).any(axis=1).astype(int),
            f"has_offsets_{name}": int(has_offsets),
            f"offsets_{name}": rows[f"offsets_{name}"] if has_offsets else [],
        }
    return data


def _in_runs(rows: Rows, pieces: Pieces, atoms: tuple[float, ...]) -> tuple[Rows, StanData]:
    """Rows sorted so that those which take the same vectorised call stand together."""
    weights = rows.get("weights", np.ones(len(rows["y"])))
    few_weights = len(np.unique(weights)) <= MOST_SHARED_WEIGHTS
    cut, censor = sides(rows, "cut"), sides(rows, "censor")
    kinds = [cut, censor, weights] if few_weights else [cut, censor]
    codes = combine([*kinds, *(rows["y"] == atom for atom in atoms)])[0]
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    if pieces.threaded:
        starts = np.union1d(starts, np.arange(0, len(order), ROWS_A_TASK))
    cut, censor = cut[order[starts]], censor[order[starts]]
    data: StanData = {"run_count": len(starts), "run_start": np.append(starts, len(order)) + 1}
    if pieces.wrapped:
        together = (cut < BOTH_SIDES) & (censor < BOTH_SIDES) & few_weights
        data |= {"weight": weights[order], "together": together.astype(int)}
    if pieces.limited:
        data |= {"cut_sides": cut, "censor_sides": censor}
    return take(rows, order), data
