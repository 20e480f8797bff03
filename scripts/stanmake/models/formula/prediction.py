"""Predictions for any rows."""

from collections.abc import Collection
from functools import partial

import numpy as np

from stanmake.data.table import Table
from stanmake.errors import UserError, suggest
from stanmake.files import seed_for
from stanmake.models.base import Draws, Groups, draw_count
from stanmake.models.formula.averaging import Etas, average, widths_by_draw
from stanmake.models.formula.expected import expected
from stanmake.models.formula.likelihood import simulate
from stanmake.models.formula.response import Rows
from stanmake.models.formula.structure import Structure

OBSERVATIONS = ("observation", "observation_per_trial")
GROUPS = ("observed", "typical", "new", "averaged")


def predict(
    structure: Structure,
    table: Table,
    draws: Draws,
    of: str,
    groups: Groups,
    own: Collection[str],
    members: Table,
    seed: int,
) -> np.ndarray:
    parameters = [*(p.target for p in structure.predictors), *structure.constants]
    for asked, choices in (
        (of, ["expected", "linear", *OBSERVATIONS, *parameters]),
        (groups, GROUPS),
    ):
        if asked not in choices:
            raise UserError(f"cannot predict with '{asked}'. {suggest(asked, choices)}")
    if of in OBSERVATIONS and groups == "averaged":
        groups = "new"
    rows = structure.response.truncation(table)
    if rows or of in OBSERVATIONS:
        rows |= structure.response.known_or_typical(table)
    etas, variances = Etas(), Etas()
    for p in structure.predictors:
        x = p._signed(p.design.matrix(table)) @ p.to_reported
        eta = x @ draws["coefficients"][p.coefficients] + p._offset(table)[:, None]
        for term in p.groups:
            slopes = term.design.matrix(table)
            if groups == "observed" or term.name in own:
                index = term.index_for(members)
                for column, slope in enumerate(slopes.T):
                    eta += draws["effects"][term.effects(column)][index] * slope[:, None]
            elif groups == "new":
                eta += term.new_effects(slopes, members, draws, seed)
            elif groups == "averaged":
                variances[p.target] = variances.get(p.target, 0) + term.variance(slopes, draws)
        etas[p.target] = eta
    if of == "linear":
        mean = structure.predictors[0]
        first = mean.to_reported[0] @ draws["coefficients"][mean.coefficients]
        return etas["mu"] + first if structure.is_ordinal else etas["mu"]
    with np.errstate(all="ignore"):
        if of not in OBSERVATIONS:
            return _averaged(structure, of, rows, etas, variances, draws)
        rng = np.random.default_rng(seed_for(seed, table.frame.index.to_numpy()))
        values = structure.values_from(rows, etas, draws["scalars"])
        y = simulate(structure.family, rows, values, rng)
        if of == "observation_per_trial" and "trials" in rows:
            return y / rows["trials"][:, None]
        return structure.response.scale.original(y) if structure.response.scale else y


def _predicted(structure: Structure, of: str, rows: Rows, draws: Draws, etas: Etas) -> np.ndarray:
    values = structure.values_from(rows, etas, draws["scalars"])
    if of == "expected":
        return expected(structure, rows, values)
    return np.broadcast_to(getattr(values, of), values.eta.shape).copy()


def _averaged(
    structure: Structure, of: str, rows: Rows, etas: Etas, variances: Etas, draws: Draws
) -> np.ndarray:
    links = {predictor.target: predictor.link for predictor in structure.predictors}
    scale = structure.response.scale
    is_affine = structure.family.mean_is_affine and not rows and (not scale or scale.is_linear)
    sds = {}
    for target, variance in variances.items():
        if of not in ("expected", target):
            continue
        if links[target] == "inverse":
            raise UserError(
                "on the inverse link, the average over all groups is infinite. "
                "Use the log link, or the observed groups."
            )
        has_closed_form = of == target or (target == "mu" and is_affine)
        if has_closed_form and links[target] in ("log", "logm1"):
            etas = etas | {target: etas[target] + variance / 2}
        elif not (has_closed_form and links[target] == "identity"):
            sds[target] = np.sqrt(variance)
    if not sds:
        return _predicted(structure, of, rows, draws, etas)
    widths = np.array([widths_by_draw(sd, 1) for sd in sds.values()])
    kinds, kind_of = np.unique(widths, axis=1, return_inverse=True)
    parts = []
    for number, kind in enumerate(kinds.T):
        chosen = kind_of.ravel() == number
        some_draws, some_etas, some_sds = (
            {name: values[..., chosen] for name, values in whole.items()}
            for whole in ({"scalars": draws["scalars"]}, etas, sds)
        )
        predicted = partial(_predicted, structure, of, rows, some_draws)
        parts.append(average(predicted, some_etas, some_sds, dict(zip(sds, kind, strict=True))))
    result = np.empty((*parts[0].shape[:-1], draw_count(draws)))
    result[..., np.argsort(kind_of.ravel(), kind="stable")] = np.concatenate(parts, axis=-1)
    return result
