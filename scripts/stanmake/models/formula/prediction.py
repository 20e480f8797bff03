"""Predictions for any rows."""

from functools import partial
from typing import get_args

import numpy as np

from stanmake.data.table import Table
from stanmake.errors import UserError, suggest
from stanmake.files import seed_for
from stanmake.models.base import Draws, Groups
from stanmake.models.formula.averaging import average, average_by_points, covariances_of
from stanmake.models.formula.expected import expected
from stanmake.models.formula.likelihood import simulate
from stanmake.models.formula.response import Rows
from stanmake.models.formula.structure import Etas, Predictor, Structure, added
from stanmake.models.formula.terms.base import GroupChoice

OBSERVATIONS = ("observation", "observation_per_trial")


def predict(
    structure: Structure, table: Table, draws: Draws, of: str, choice: GroupChoice
) -> np.ndarray:
    """As Model.predict describes."""
    response, nonlinear = structure.response, structure.nonlinear
    parts = structure.layout.split(draws)
    further = [p.target for p in structure.predictors if not p.is_of_mean]
    parameters = list(dict.fromkeys(["mu", *(p.name for p in response.parameters), *further]))
    inner = dict(zip(nonlinear.parameters, structure.means, strict=True)) if nonlinear else {}
    _refuse_unknown(of, ["expected", "linear", *OBSERVATIONS, *parameters, *inner])
    _refuse_unknown(choice.groups, list(get_args(Groups)))
    if of in OBSERVATIONS and choice.groups == "averaged":
        choice = GroupChoice("new", choice.own, choice.members, choice.seed)

    def eta_of(predictor: Predictor) -> np.ndarray:
        return added(term.predict(table, parts, choice) for term in predictor.terms)

    if of in inner:
        return eta_of(inner[of])
    etas = {predictor.target: eta_of(predictor) for predictor in structure.predictors}
    rows = nonlinear.rows(table) if nonlinear else {}
    if of == "linear":
        fixed = structure.mean.coefficients
        threshold = fixed.first_threshold(structure.reported_parts(draws)[fixed.key])
        return structure.mean_eta(rows, etas) + threshold
    if of not in parameters:
        rows |= response.new_rows(table, to_draw=of in OBSERVATIONS)
    with np.errstate(all="ignore"):
        if of not in OBSERVATIONS:
            return _averaged(structure, table, draws, of, choice, rows, etas)
        rng = np.random.default_rng(seed_for(choice.seed, table.frame.index.to_numpy()))
        for predictor in structure.predictors:
            for term in predictor.terms:
                etas[predictor.target] += term.noise(table, parts, rng)
        y = simulate(structure.family, rows, structure.values_from(rows, etas, parts), rng)
        if of == "observation_per_trial" and "trials" in rows:
            return y / rows["trials"][:, None]
        return response.original(y)


def _averaged(
    structure: Structure,
    table: Table,
    draws: Draws,
    of: str,
    choice: GroupChoice,
    rows: Rows,
    etas: Etas,
) -> np.ndarray:
    """Over the effects that `choice` leaves to chance, if there are any."""
    parts = structure.layout.split(draws)
    behind = [
        predictor
        for predictor in structure.predictors
        if of in ("expected", "mu" if predictor.is_of_mean else predictor.target)
    ]
    sds, tied = {}, covariances_of(behind, table, parts, choice)
    for predictor in behind:
        found = (term.variance(table, parts, choice) for term in predictor.terms)
        if not (variances := [variance for variance in found if variance is not None]):
            continue
        if predictor.link == "inverse":
            raise UserError(
                "on the inverse link, the average over all groups is infinite. "
                "Use the log link, or the observed groups."
            )
        is_affine = of == predictor.target or _follows_mu(structure, predictor.target)
        is_affine = is_affine and not structure.family.is_circular
        is_affine = is_affine and not any(predictor.target in pair for pair in tied)
        if is_affine and predictor.link in ("log", "logm1"):
            etas[predictor.target] += added(variances) / 2
        elif not (is_affine and predictor.link == "identity"):
            sds[predictor.target] = np.sqrt(added(variances))
    mean = average_by_points if structure.nonlinear else average
    predicted = partial(_predicted, structure, of, rows)
    if structure.family.is_circular and of in ("expected", "mu") and sds:
        on_circle = mean(lambda *at: np.exp(1j * predicted(*at)), etas, sds, draws["scalars"], tied)
        return np.angle(on_circle)
    return mean(predicted, etas, sds, draws["scalars"], tied)


def _refuse_unknown(asked: str, choices: list[str]) -> None:
    if asked not in choices:
        raise UserError(f"cannot predict with '{asked}'. {suggest(asked, choices)}")


def _follows_mu(structure: Structure, target: str) -> bool:
    """Whether `expected` is a straight line in this parameter, so that averages carry over."""
    response = structure.response
    is_plain = not response.is_truncated and (not response.scale or response.scale.is_linear)
    return target == "mu" and is_plain and structure.family.mean_is_affine


def _predicted(
    structure: Structure, of: str, rows: Rows, etas: Etas, scalars: np.ndarray
) -> np.ndarray:
    values = structure.values_from(rows, etas, structure.layout.split({"scalars": scalars}))
    if of == "expected" or (of == "mu" and structure.family.is_stacked):
        return expected(structure.response, rows, values)
    return np.broadcast_to(getattr(values, of), values.eta.shape[-2:]).copy()
