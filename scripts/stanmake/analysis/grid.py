"""The rows that predictions are made for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanmake.analysis.effect_plans import levels_of, predictor_named
from stanmake.data.functions import is_text
from stanmake.data.levels import encode, find_level, label
from stanmake.data.table import Table, same_name
from stanmake.errors import Mistakes, UserError
from stanmake.models.base import CELLS_AT_ONCE, Draws, Model, Outline, PredictorColumn, draw_count
from stanmake.study.load import StudyText
from stanmake.study.schema import Span

MOST_POINTS = 50_000
POINTS_IN_RANGE = 50
MOST_SHOWN = 12
# Each sweep's rows hold every predictor, so a sweep for each of hundreds would be their square.
MOST_SWEPT = 50


@dataclass
class Grid(Table):
    """Rows to predict. A part of them remembers the whole, which `expected[1]` counts in."""

    whole: pd.DataFrame | None = None


@dataclass
class Sweep:
    """Crossed values of some columns, with every other predictor held still."""

    axes: dict[str, np.ndarray]
    categories: set[str]
    held: dict[str, object]
    shown: np.ndarray

    def table(self) -> Table:
        crossed = (
            pd.MultiIndex.from_product(self.axes.values(), names=list(self.axes))
            if self.axes
            else None
        )
        frame = pd.DataFrame(index=[0]) if crossed is None else crossed.to_frame(index=False)
        frame = pd.concat([frame, pd.DataFrame(self.held, index=frame.index)], axis=1)
        frame = frame.set_axis(frame.index + 1)
        return Grid(frame, "the grid", "point", case_matters=True, whole=frame)

    def name_point(self, point: int) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._point(point))

    def point_in_words(self, point: int, named: Callable[[str], str]) -> str:
        """Such as ` where depth is 20`; empty where there are no axes."""
        phrases = [f"{named(name)} is {value}" for name, value in self._point(point)]
        return f" where {' and '.join(phrases)}" if phrases else ""

    def _point(self, point: int) -> list[tuple[str, str]]:
        at = np.unravel_index(point, [len(values) for values in self.axes.values()] or [1])
        return [
            (n, _short(values[i])) for (n, values), i in zip(self.axes.items(), at, strict=False)
        ]


def _short(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else label(value)


def own_groupings(outline: Outline, names: Iterable[str]) -> list[str]:
    """The groupings whose levels a grid names. A predictor's value names no group."""
    names, predictors = list(names), {column.name for column in outline.columns}
    return [
        grouping.name
        for grouping in outline.groupings
        if all(same_name(column, names) for column in grouping.columns)
        and not predictors >= set(grouping.columns)
    ]


def rows_at_once(outline: Outline, draws: Draws) -> int:
    """Each call of `predict` has a cost for every predictor, so wide models take longer blocks."""
    predictors = len(outline.columns)
    cells = CELLS_AT_ONCE * min(2 + predictors // 25, 12)
    return max(1, cells // max(draw_count(draws), predictors, 8))


def held_values(model: Model, table: Table) -> dict[str, Any]:
    """Each predictor and offset at its mean or base level."""
    return {
        c.name: c.values[0] if c.is_category else table.mean(c.name) for c in model.outline.columns
    }


def sweeps(model: Model, study: StudyText, table: Table) -> list[Sweep]:
    columns = {column.name: column for column in model.outline.columns}
    typical = held_values(model, table)
    groups = {name for grouping in model.outline.groupings for name in grouping.columns}

    def sweep(axes: dict[str, np.ndarray]) -> Sweep:
        actual = {table.find(name): name for name in axes}
        held = {column.name: typical[key] for key, column in columns.items() if key not in actual}
        categories = {
            name
            for key, name in actual.items()
            if is_text(axes[name])
            or (columns[key].is_category if key in columns else key in groups)
        }
        return Sweep(axes, categories, held, _shown(axes, categories, study))

    if study.settings.predict.grid:
        return [sweep(given_axes(study, table, model.outline))]
    swept = [column for column in columns.values() if not column.is_held][:MOST_SWEPT]
    return [sweep({c.name: _default_axis(c, table, study)}) for c in swept] or [sweep({})]


def _default_axis(column: PredictorColumn, table: Table, study: StudyText) -> np.ndarray:
    if column.is_category:
        return np.array(column.values, dtype=table.values(column.name, as_labels=True).dtype)
    values = table.values(column.name).astype(float)
    ends = np.array([values.min(), values.max()])
    axis = ends if np.isin(values, ends).all() else np.linspace(ends[0], ends[1], POINTS_IN_RANGE)
    return _with_shown(axis, column.name, study)


def _with_shown(axis: np.ndarray, name: str, study: StudyText) -> np.ndarray:
    show = study.settings.predict.show
    wanted = show.get(same_name(name, show) or "", [])
    new = [v for v in wanted if not isinstance(v, str) and not np.isclose(axis, v, 1e-12, 0).any()]
    return np.union1d(axis, new) if new else axis


def given_axes(study: StudyText, table: Table, outline: Outline) -> dict[str, np.ndarray]:
    axes, mistakes = {}, Mistakes()
    for name, given in study.settings.predict.grid.items():
        with mistakes.at(study.written.locate("predict", "grid", name)):
            values = table.values(name, as_labels=True)
            labels, own = levels_of(table, name) if given == ["all"] else ((), ())
            # A level that is itself named `all` is taken to be meant.
            if given == ["all"] and "all" not in labels:
                column = predictor_named(outline, table.find(name))
                axes[name] = np.array((column and column.values) or own, dtype=values.dtype)
            elif is_text(values):
                if isinstance(given, Span):
                    raise UserError(f"'{name}' is text, so list its levels.")
                levels = encode(values)[1]
                chosen = [levels[find_level(level, levels, name)] for level in given]
                axes[name] = pd.unique(np.array(chosen, dtype=object))
            elif isinstance(given, Span):
                axes[name] = _with_shown(_span(given), name, study)
            elif words := [value for value in given if isinstance(value, str)]:
                raise UserError(f"'{name}' holds numbers, and '{words[0]}' is not one.")
            else:
                kind = bool if values.dtype == bool else float
                axes[name] = _with_shown(pd.unique(np.array(given, dtype=kind)), name, study)
    mistakes.raise_any()
    if (count := np.prod([float(len(axis)) for axis in axes.values()])) > MOST_POINTS:
        raise _too_many(count)
    return axes


def _span(span: Span) -> np.ndarray:
    if span.step is None:
        return np.unique(np.linspace(span.start, span.to, POINTS_IN_RANGE))
    count = np.floor((span.to - span.start) / span.step + 1e-9) + 1
    if count > MOST_POINTS:
        raise _too_many(count)
    # Rounding keeps three steps of 0.1 at 0.3.
    return np.array([float(f"{span.start + k * span.step:.14g}") for k in range(int(count))]).round(
        12 - int(np.floor(np.log10(span.step)))
    )


def _too_many(count: float) -> UserError:
    return UserError(f"the grid has {count:,.0f} points, and may have {MOST_POINTS:,}. Thin it.")


def _shown(axes: dict[str, np.ndarray], categories: set[str], study: StudyText) -> np.ndarray:
    """Which points the report prints: those in `show`, or a few evenly spread."""
    show, shown = study.settings.predict.show, np.ones(1, dtype=bool)
    for name, axis in axes.items():
        chosen = np.zeros(len(axis), dtype=bool)
        if given := same_name(name, show):
            labels = [label(value) for value in axis]
            chosen[[find_level(value, labels, name) for value in show[given]]] = True
        elif len(axis) <= (MOST_SHOWN if name in categories else 5):
            chosen[:] = True
        else:
            count = MOST_SHOWN if name in categories else 3
            chosen[np.linspace(0, len(axis) - 1, count).round().astype(int)] = True
        shown = np.outer(shown, chosen).ravel()
    return shown
