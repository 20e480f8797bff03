"""Quantities on a grid, and the data on the same scales."""

import numpy as np
import pandas as pd

from stanmake.analysis.grid import own_groupings
from stanmake.analysis.study import FitPlan
from stanmake.analysis.summaries import summarise
from stanmake.data.expressions import evaluate, names_in, parse
from stanmake.data.functions import DrawScope, as_numbers
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Draws, Model, draw_count, row_blocks

VALUES = ["mean", "sd", "lower", "median", "upper"]
OWN_COLUMNS = {"fit", "quantity", "varies", "shown", *VALUES}


def expected_names(model: Model) -> list[str]:
    return [f"expected[{level}]" for level in model.outline.outcomes] or ["expected"]


def quantity_names(model: Model, quantities: dict[str, str]) -> list[str]:
    return list(quantities) or expected_names(model)


def quantity_draws(
    model: Model, draws: Draws, grid: Table, quantities: dict[str, str]
) -> dict[str, np.ndarray]:
    """Each quantity as points by draws."""
    own = own_groupings(model.outline, grid.frame.columns)
    means = model.predict(grid, draws, groups="typical", own=own)
    shape = (len(grid), draw_count(draws))
    values = dict(zip(expected_names(model), means.reshape(-1, *shape), strict=True))
    if not quantities:
        return values
    scope = DrawScope(model.named_values(draws) | values)
    found = {}
    for name, text in quantities.items():
        result = as_numbers(evaluate(parse(text, scope.values), scope), text)
        if result.shape not in ((), shape[1:], shape):
            raise UserError(f"{text} must give one value for each point of the grid.")
        found[name] = np.broadcast_to(result, shape)
    return found


def shown_draws(fit: FitPlan, draws: Draws, most: int = 60) -> dict[str, np.ndarray]:
    """The draws at the points that the report prints, named like p[speed=22]."""
    found: dict[str, np.ndarray] = {}
    for sweep in fit.sweeps:
        points = np.flatnonzero(sweep.shown)[:most]
        for name, values in quantity_draws(
            fit.model, draws, sweep.table().take(points), fit.quantities
        ).items():
            for point, row in zip(points.tolist(), values, strict=True):
                found[f"{name}[{sweep.name_point(point)}]" if sweep.axes else name] = row
    return found


def prediction_table(fit: FitPlan, draws: Draws, interval: float) -> pd.DataFrame:
    parts = []
    for sweep in fit.sweeps:
        grid = sweep.table()
        by_quantity: dict[str, list[pd.DataFrame]] = {}
        for points in row_blocks(np.arange(len(grid)), draws):
            for name, values in quantity_draws(
                fit.model, draws, grid.take(points), fit.quantities
            ).items():
                by_quantity.setdefault(name, []).append(summarise(values, interval)[VALUES])
        keys = grid.frame.reset_index(drop=True).rename(columns=column_name)
        for name, blocks in by_quantity.items():
            marks = {"quantity": name, "varies": " x ".join(sweep.axes), "shown": sweep.shown}
            parts.append(
                pd.concat([keys, pd.concat(blocks, ignore_index=True)], axis=1).assign(**marks)
            )
    return (
        pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=sorted(OWN_COLUMNS))
    )


def column_name(predictor: str) -> str:
    return f"predictor_{predictor}" if predictor in OWN_COLUMNS else predictor


def observed_quantities(model: Model, quantities: dict[str, str]) -> dict[str, np.ndarray]:
    """Each row's own value of the quantities that are functions of `expected` alone."""
    seen = np.atleast_2d(model.observations().values)
    values = dict(zip(expected_names(model), seen, strict=True))
    trees = {name: parse(text, values) for name, text in quantities.items()}
    own = {name: tree for name, tree in trees.items() if set() < set(names_in(tree)) <= set(values)}
    found = {
        name: np.asarray(evaluate(tree, DrawScope(values)), float) for name, tree in own.items()
    }
    return found if quantities else values
