"""Which columns a plot of predictions has as x, colour and facet, and with which values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stanmake.analysis.effect_plans import (
    Axis,
    axis_for,
    other_parameters,
    partners,
    predictor_named,
    used_columns,
)
from stanmake.analysis.grid import Sweep, held_values
from stanmake.analysis.predictions import are_joint
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError
from stanmake.figures.plots.kinds import MOST_SINGLE_POINTS
from stanmake.figures.plots.naming import Naming
from stanmake.figures.skew import is_very_skewed
from stanmake.study.figure_keys import NONE, FigureSettings

POINTS, MOST_POINTS = 50, 200
# What users may ask for; and what stanmake chooses by itself.
MOST_LEVELS = {"x": 1000, "colour": 10, "facet": 30}
MOST_CHOSEN = {"colour": 6, "facet": 12}


def is_log_column(study: Study, fit: FitPlan, name: str) -> bool:
    predictor, values = predictor_named(fit.model.outline, name), study.table.values(name)
    is_logged = predictor is not None and predictor.is_logged and values.min() >= 0
    return is_logged or is_very_skewed(values.astype(float))


def has_levels(table: Table, axis: Axis) -> bool:
    """A category, or a number with just two values."""
    if axis.is_category or len(axis.values) != 2:
        return axis.is_category
    return bool(np.isin(table.values(axis.column), axis.values).all())


def drawn_grid(study: Study, fit: FitPlan) -> list[Axis]:
    """`predict.grid`, with its best x axis first. Nothing, if it has too few points for a plot."""
    given = fit.sweeps[0].axes if study.settings.predict.grid and fit.sweeps else {}
    axes = [
        axis_for(fit.model, study.table, name, values.tolist())
        for name, values in given.items()
        if study.table.find(name) in used_columns(fit.model.outline)
    ]

    def rank(axis: Axis) -> tuple[bool, bool, int]:
        is_curve = not axis.is_category and len(axis.values) > 2
        return is_curve, len(axis.values) > 1 and has_levels(study.table, axis), len(axis.values)

    axes.sort(key=rank, reverse=True)
    if not axes or are_joint(fit.model, fit.quantities):
        return axes
    if fit.model.outline.nonlinear and len(axes[0].values) <= MOST_SINGLE_POINTS:
        # A few points would not show the curve.
        return []
    return axes if any(rank(axes[0])[:2]) else []


def own_sweep(fit: FitPlan, y: str, x: str) -> Sweep | None:
    """The only grid for a quantity such as `expected - expected[1]`, whose meaning rests on it."""
    if y not in fit.quantities or not are_joint(fit.model, {y: fit.quantities[y]}):
        return None
    return next((sweep for sweep in fit.sweeps if same_name(x, sweep.axes)), fit.sweeps[0])


def thinned(values: list[Any], most: int) -> list[Any]:
    places = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)
    return [values[place] for place in places]


@dataclass
class Chooser:
    """A column's values come from `at`, or else from `predict.grid`, or else from the table."""

    study: Study
    fit: FitPlan
    keys: FigureSettings
    y: str

    def __post_init__(self) -> None:
        self.table, self.model = self.study.table, self.fit.model
        self.given = {self.table.find(name): values for name, values in self.keys.at.items()}
        self.grid = {axis.column: axis for axis in drawn_grid(self.study, self.fit)}
        roles = {"colour": self.keys.colour, "facet": self.keys.facet}
        if self.model.outline.outcomes and self.y == "expected":
            response = self.model.response_name
            if not same_name(self.keys.colour or NONE, [NONE, response]):
                raise UserError(f"the colours are the levels of {response}. Use facet.")
            roles["colour"] = NONE
        self.roles = {role: self._column(name) for role, name in roles.items()}

    def _column(self, name: str | None) -> str | None:
        return name if name in (None, NONE) else self.table.find(str(name))

    @cached_property
    def x_column(self) -> str:
        if self.keys.x:
            return self.table.find(self.keys.x)
        columns = self.model.outline.columns
        free = [c for c in columns if not c.is_held and c.name not in self.roles.values()]
        if not free:
            raise UserError("say which column stands along the axis, as in x: COLUMN.")
        return min(free, key=lambda column: column.is_category).name

    @property
    def has_listed_x(self) -> bool:
        return self.x_column in self.given or self.x_column in self.grid

    def x(self) -> Axis:
        name = self.x_column
        values = self.given.get(name) or (self.grid[name].values if name in self.grid else None)
        if not values and (sweep := own_sweep(self.fit, self.y, name)) and name in sweep.axes:
            values = sweep.axes[name].tolist()
        axis = axis_for(self.model, self.table, name, values)
        if not has_levels(self.table, axis):
            if values:
                values = thinned(sorted(axis.values), MOST_POINTS)
            else:
                values = self._across_range(name).tolist()
        return self._axis("x", name, values)

    def _across_range(self, name: str) -> np.ndarray:
        column, keys = self.table.values(name).astype(float), self.keys
        low, high = np.clip(keys.xlim or (-np.inf, np.inf), column.min(), column.max())
        if low == high:
            raise UserError(f"'{name}' has no range of values to draw. Check xlim, or give at.")
        is_log = keys.log in ("x", "xy") if keys.log else is_log_column(self.study, self.fit, name)
        if not is_log or low < 0:
            return np.linspace(low, high, POINTS)
        start = np.clip(column[column > 0].min(), low, high)
        return np.union1d([low], np.geomspace(start, high, POINTS))

    def _axis(self, role: str, name: str, values: Any) -> Axis:
        axis = axis_for(self.model, self.table, name, values)
        if len(axis.values) > MOST_LEVELS[role]:
            raise UserError(
                f"{role} may have {MOST_LEVELS[role]:,} levels, and '{name}' has"
                f" {len(axis.values):,}. List some of them under at."
            )
        axis = replace(axis, is_category=has_levels(self.table, axis))
        return Naming(self.study, self.keys).ordered(axis)

    def _split_values(self, name: str) -> list[Any]:
        if name in self.given or name not in self.grid:
            return list(axis_for(self.model, self.table, name, self.given.get(name)).values)
        values = list(self.grid[name].values)
        return values if self.grid[name].is_category else thinned(values, MOST_CHOSEN["colour"])

    def splits(self, x: Axis) -> tuple[Axis | None, Axis | None]:
        """Colour and facet. Unless they are named, the first columns on offer that fit."""
        taken, found = {x.column, *self.roles.values()}, list[Axis | None]()
        for role, name in self.roles.items():
            if name is None:
                offered = (n for n in self._offered(x, role) if n not in taken)
                name = next((n for n in offered if self._fits(n, role)), NONE)
                taken.add(name)
            found.append(None if name == NONE else self._axis(role, name, self._split_values(name)))
        return found[0], found[1]

    def _fits(self, name: str, role: str) -> bool:
        most = MOST_LEVELS if name in self.given or name in self.grid else MOST_CHOSEN
        return 1 < len(self._split_values(name)) <= most[role]

    def _offered(self, x: Axis, role: str) -> list[str]:
        """Columns with listed values; those that interact with x; and, for a curve, a category."""
        outline, listed = self.model.outline, [*self.given, *self.grid]
        if own_sweep(self.fit, self.y, x.column):
            return listed
        parameter = self.y if self.y in other_parameters(outline) else "expected"
        acting = [c for c in outline.columns if parameter in ("expected", *c.parameters)]
        together = partners(outline, x.column, parameter)
        interacting = [column for column in acting if column.name in together]
        interacting.sort(key=lambda column: (not column.is_category, len(column.levels)))
        is_alone = role == "colour" and not (x.is_category or interacting or self.grid)
        categories = [column for column in acting if column.is_category and is_alone]
        return [*listed, *(column.name for column in interacting + categories)]

    def averaged(self, drawn: set[str]) -> list[str]:
        """The categories that predictions average over, so that they speak for all the data.

        A grid, a quantity, a band and single draws belong to one level of each.
        """
        if self.grid or self.y in self.fit.quantities or self.keys.band or self.keys.draws:
            return []
        categories = (column.name for column in self.model.outline.columns if column.is_category)
        return [name for name in categories if name not in drawn and name not in self.given]

    def fixed(self, drawn: set[str]) -> dict[str, Any]:
        """Where the other columns stand. Means average over those that `at` does not name."""
        at = {}
        if self.keys.type != "means":
            at = held_values(self.model, self.table)
            at |= {name: axis.values[0] for name, axis in self.grid.items()}
        for name, values in self.given.items():
            axis = axis_for(self.model, self.table, name, values)
            if len(axis.values) > 1 and name not in drawn:
                raise UserError(f"'{name}' has several values in at. Make it the colour or facet.")
            at[name] = axis.values[0]
        free = {*drawn, *self.averaged(drawn)}
        return {name: value for name, value in at.items() if name not in free}
