"""Quantities on a grid or for the rows of a file, and the data on the same scales."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from stanmake.analysis import angles
from stanmake.analysis.effects import outcome_name
from stanmake.analysis.grid import Grid, rows_at_once
from stanmake.analysis.intervals import Interval
from stanmake.analysis.new_rows import by_own_groups
from stanmake.analysis.study import FitPlan, Study
from stanmake.analysis.summaries import VALUES, summarise
from stanmake.data.expressions import evaluate, is_summary, names_in, parse
from stanmake.data.functions import DrawScope, as_numbers
from stanmake.data.nodes import Node, function_name, walk
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError
from stanmake.models.base import Draws, Groups, Model, draw_count

# The intervals of one new observation; and, for new groups, of one such group's expected value.
VALUE_COLUMNS = [*VALUES, "new_lower", "new_upper", "group_lower", "group_upper"]
# For a new observation of a category: each level's chance, and the levels that bound it.
VALUE_COLUMNS += ["new_probability", "new_from", "new_to"]
OWN_COLUMNS = {"fit", "quantity", "varies", "shown", *VALUE_COLUMNS}
# A quantity that reads other points, as `expected - expected[1]`, needs all of them at once.
MOST_JOINT_POINTS = 2000
MOST_ROWS_SHOWN = 20


def expected_names(model: Model) -> list[str]:
    return [f"expected[{level}]" for level in model.outline.outcomes] or ["expected"]


def quantity_names(model: Model, quantities: dict[str, str]) -> list[str]:
    return list(quantities) or expected_names(model)


def _reads_other_points(tree: Node, expected: Collection[str]) -> bool:
    picks = (node for node in walk(tree) if is_summary(node) or function_name(node) == "[")
    return any(same_name(name, expected) for node in picks for name in names_in(node))


def are_joint(model: Model, quantities: dict[str, str]) -> bool:
    expected = expected_names(model)
    return any(_reads_other_points(parse(t, expected), expected) for t in quantities.values())


def _predicted(model: Model, draws: Draws, table: Table, of: str, groups: Groups) -> np.ndarray:
    """Outcomes by rows by draws. A row that names an observed group gets that group's effects."""
    count = len(expected_names(model))
    values = np.empty((count, len(table), draw_count(draws)))
    are_new = "typical" if groups == "typical" else "new"
    for own, rows in by_own_groups(model.outline, table, are_new):
        part = table if len(rows) == len(table) else table.take(rows)
        values[:, rows] = model.predict(part, draws, of, groups, own)
    return values


def quantity_draws(
    model: Model, draws: Draws, grid: Table, quantities: dict[str, str], groups: Groups = "typical"
) -> dict[str, np.ndarray]:
    """Each quantity as points by draws."""
    if are_joint(model, quantities):
        whole = grid.whole if isinstance(grid, Grid) and grid.whole is not None else grid.frame
        if len(whole) > MOST_JOINT_POINTS:
            raise UserError(
                f"a quantity that reads other points may have {MOST_JOINT_POINTS:,} points, "
                f"not {len(whole):,}. Thin the grid."
            )
        if not whole.index.equals(grid.frame.index):
            everywhere = quantity_draws(model, draws, grid.holding(whole), quantities, groups)
            places = whole.index.get_indexer(grid.frame.index)
            return {name: values[places] for name, values in everywhere.items()}
    means = _predicted(model, draws, grid, "expected", groups)
    values = dict(zip(expected_names(model), means, strict=True))
    if not quantities:
        return values
    scope, shape = DrawScope(model.named_values(draws) | values), means.shape[1:]
    found = {}
    for name, text in quantities.items():
        result = as_numbers(evaluate(parse(text, scope.values), scope), text)
        if result.shape not in ((), shape[1:], shape):
            raise UserError(f"{text} must give one value for each point of the grid.")
        found[name] = np.broadcast_to(result, shape)
    return found


def check_rows(fit: FitPlan, table: Table, groups: str) -> None:
    """Refuses rows that cannot be predicted, before anything is sampled."""
    for column in fit.model.outline.columns:
        gaps = table.frame[table.find(column.name)].isna().to_numpy()
        table.refuse(gaps, f"'{column.name}' has a gap. Fill it, or leave the row out.")
    draws = fit.model.placeholder_draws()
    _predicted(fit.model, draws, table, "expected", "averaged" if groups == "new" else "typical")


def shown_draws(fit: FitPlan, draws: Draws, most: int = 60) -> dict[str, np.ndarray]:
    """The draws at the points that the report prints, named like p[speed=22]."""
    found: dict[str, np.ndarray] = {}
    for sweep in fit.sweeps:
        grid = sweep.table()
        points = np.flatnonzero(sweep.shown & fit.support.covers(grid))[:most]
        if not len(points):
            continue
        for name, values in quantity_draws(
            fit.model, draws, grid.take(points), fit.quantities
        ).items():
            for point, row in zip(points.tolist(), values, strict=True):
                found[f"{name}[{sweep.name_point(point)}]" if sweep.axes else name] = row
    return {outcome_name(fit.response, name): values for name, values in found.items()}


def prediction_rows(
    fit: FitPlan,
    draws: Draws,
    table: Table,
    interval: Interval,
    groups: str = "typical",
    quantities: dict[str, str] | None = None,
) -> pd.DataFrame:
    """Each quantity in turn, for each row. What the data cannot estimate is NaN."""
    quantities = fit.quantities if quantities is None else quantities
    size = (
        len(table) if are_joint(fit.model, quantities) else rows_at_once(fit.model.outline, draws)
    )
    blocks: dict[str, list[pd.DataFrame]] = {}
    for start in range(0, len(table), size):
        part = table.take(np.arange(start, min(start + size, len(table))))
        for name, block in _summaries(fit.model, draws, part, quantities, interval, groups):
            block.loc[~fit.support.covers(part)] = np.nan
            blocks.setdefault(name, []).append(block.assign(quantity=name))
    return pd.concat([block for own in blocks.values() for block in own], ignore_index=True)


def _summaries(
    model: Model,
    draws: Draws,
    table: Table,
    quantities: dict[str, str],
    interval: Interval,
    groups: str,
) -> Iterator[tuple[str, pd.DataFrame]]:
    are_new = groups == "new" and bool(model.outline.groupings)
    central = quantity_draws(model, draws, table, quantities, "averaged" if are_new else "typical")
    in_group = quantity_draws(model, draws, table, quantities, "new") if are_new else {}
    observed = {}
    kind = model.outline.expected.outcome_kind
    if kind not in ("ordered", "unordered"):
        new = _predicted(
            model, draws, table, "observation_per_trial", "new" if are_new else "typical"
        )
        if angles.is_angle(model.outline):
            centre = _predicted(model, draws, table, "expected", "typical")
            new = angles.around(new, np.median(centre, axis=-1, keepdims=True))
        observed = _pointwise(model, quantities, new)
    bounding = (
        _bounding_levels(model, central, interval) if kind == "ordered" and not quantities else {}
    )
    for name, values in central.items():
        block = summarise(values, interval)[VALUES].assign(new_lower=np.nan, new_upper=np.nan)
        with np.errstate(all="ignore"):
            if name in observed:
                block["new_lower"], block["new_upper"] = interval.bounds(observed[name], True)
            if name in in_group:
                block["group_lower"], block["group_upper"] = interval.bounds(in_group[name])
        if kind in ("ordered", "unordered") and not quantities:
            block = block.assign(new_probability=block["mean"], **bounding)
        yield name, block


def _bounding_levels(
    model: Model, chances: dict[str, np.ndarray], interval: Interval
) -> dict[str, np.ndarray]:
    """The levels at which a new observation's two tails begin."""
    at_most = np.cumsum([draws.mean(axis=-1) for draws in chances.values()], axis=0)[:-1]
    levels, tail = np.array(model.outline.outcomes, dtype=object), (1 - interval.mass) / 2
    return {
        "new_from": levels[(at_most <= tail).sum(axis=0)],
        "new_to": levels[(at_most < 1 - tail).sum(axis=0)],
    }


def prediction_table(study: Study, fit: FitPlan, draws: Draws) -> pd.DataFrame:
    if not fit.sweeps:
        return pd.DataFrame(columns=["quantity", *VALUES, "varies", "shown"])
    if study.new_rows is None:
        grids = [(sweep.table(), " x ".join(sweep.axes), sweep.shown) for sweep in fit.sweeps]
    else:
        grids = [(study.new_rows, "", np.arange(len(study.new_rows)) < MOST_ROWS_SHOWN)]
    parts = []
    for grid, varies, shown in grids:
        values = prediction_rows(fit, draws, grid, study.interval, study.settings.predict.groups)
        points = np.arange(len(values)) % len(grid)
        keys = grid.frame.iloc[points].reset_index(drop=True).rename(columns=column_name)
        marks = pd.DataFrame({"varies": varies, "shown": shown[points]})
        parts.append(pd.concat([keys, values, marks], axis=1))
    return pd.concat(parts, ignore_index=True)


def column_name(predictor: str) -> str:
    return f"predictor_{predictor}" if predictor in OWN_COLUMNS else predictor


def observed_quantities(model: Model, quantities: dict[str, str]) -> dict[str, np.ndarray]:
    """Each row's own value of the quantities that are functions of its `expected` alone."""
    return _pointwise(model, quantities, np.atleast_2d(model.observations().values))


def _pointwise(
    model: Model, quantities: dict[str, str], responses: np.ndarray
) -> dict[str, np.ndarray]:
    """Such quantities, with responses in the place of `expected`."""
    values = dict(zip(expected_names(model), responses, strict=True))
    found = {}
    for name, text in quantities.items():
        tree = parse(text, values)
        if set() < set(names_in(tree)) <= set(values) and not _reads_other_points(tree, values):
            found[name] = np.asarray(evaluate(tree, DrawScope(values)), float)
    return found if quantities else values
