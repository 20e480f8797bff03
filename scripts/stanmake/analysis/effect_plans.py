"""Which effects a fit has, and the values that each one sets side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import floor, log10, prod
from typing import Any, Literal

import numpy as np

from stanmake.data.levels import encode, find_level
from stanmake.data.table import Table
from stanmake.errors import UserError, listing, suggest
from stanmake.models.base import Model, Outline, PredictorColumn
from stanmake.study.effect_keys import EffectSettings

MOST_MEANS = 5000
# In a model with more predictors, a number's default effect is its slope alone.
MOST_WITH_MEANS = 30
# The kinds of outcome that are columns of the table, and have shares in place of probabilities.
COLUMN_OUTCOMES = ("counts", "shares")
TYPICAL_QUANTILES = (0.1, 0.5, 0.9)
ROWS_FOR_QUANTILES = 20_000


@dataclass(frozen=True)
class Axis:
    """Some values of a column: as the table holds them, and as users would type them."""

    column: str
    labels: tuple[str, ...]
    values: tuple[Any, ...]
    is_category: bool


@dataclass(frozen=True)
class Effect:
    name: str
    of: Axis
    # Each gives a result for every combination of its values. The empty one is the overall result.
    splits: tuple[tuple[Axis, ...], ...] = ((),)
    at: dict[str, Any] = field(default_factory=dict)
    groups: Literal["observed", "typical", "new"] = "observed"
    parameter: str = "expected"
    is_asked: bool = False
    has_slope: bool = False
    has_contrasts: bool = False

    def cells(self) -> Iterator[tuple[tuple[tuple[str, str], ...], dict[str, Any]]]:
        """Each result's `by`, as pairs of column and label, and all that is fixed for it."""
        for split in self.splits:
            for places in product(*(range(len(axis.values)) for axis in split)):
                pairs = list(zip(split, places, strict=True))
                fixed = {axis.column: axis.values[place] for axis, place in pairs}
                yield (
                    tuple((axis.column, axis.labels[place]) for axis, place in pairs),
                    self.at | fixed,
                )


def partners(outline: Outline, column: str, parameter: str = "expected") -> list[str]:
    """The columns that change what this one does to a parameter."""
    together = [name for term in outline.interactions if column in term for name in term]
    if parameter in outline.nonlinear:
        acting = {own.name for own in outline.columns if parameter in own.parameters}
        together = [name for name in together if name in acting]
    return [name for name in dict.fromkeys(together) if name != column]


def predictor_named(outline: Outline, name: str) -> PredictorColumn | None:
    return next((column for column in outline.columns if column.name == name), None)


def used_columns(outline: Outline) -> list[str]:
    """The predictors, offsets and groups' columns."""
    groups = (name for grouping in outline.groupings for name in grouping.columns)
    return list(dict.fromkeys([*(column.name for column in outline.columns), *groups]))


def axis_for(model: Model, table: Table, column: str, values: Sequence[Any] | None = None) -> Axis:
    """These values of a column; by default all its levels, or a number's typical values."""
    name, outline = table.find(column), model.outline
    predictor = predictor_named(outline, name)
    if predictor is None and name not in used_columns(outline):
        raise UserError(f"the model does not use '{name}'. {suggest(name, used_columns(outline))}")
    if predictor and not predictor.is_category:
        if words := [value for value in values or () if isinstance(value, str)]:
            raise UserError(f"'{name}' holds numbers, and '{words[0]}' is not one.")
        chosen = values or typical_values(table.values(name), predictor.is_logged)
        numbers = tuple(dict.fromkeys(map(float, chosen)))
        return Axis(name, tuple(f"{value:.12g}" for value in numbers), numbers, False)
    labels, held = (predictor.levels, predictor.values) if predictor else levels_of(table, name)
    places = [find_level(value, labels, name) for value in values or ()] or range(len(labels))
    kept = list(dict.fromkeys(places))
    return Axis(name, tuple(labels[k] for k in kept), tuple(held[k] for k in kept), True)


def levels_of(table: Table, name: str) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    """A column's labels in natural order, and the same as the table's own values."""
    values = table.values(name, as_labels=True)
    codes, labels = encode(values)
    firsts = np.unique(codes, return_index=True)[1][-len(labels) :]
    return tuple(labels), tuple(values[firsts].tolist())


def typical_values(column: np.ndarray, is_logged: bool = False) -> list[float]:
    """A low, a middling and a high value, rounded; or all values, where there are that few."""
    low, high = float(column.min()), float(column.max())
    if len(column) > ROWS_FOR_QUANTILES:
        column = np.random.default_rng(0).choice(column, ROWS_FOR_QUANTILES)
    distinct = np.union1d(column, [low, high])
    if len(distinct) <= len(TYPICAL_QUANTILES):
        return distinct.tolist()
    values = np.quantile(column.astype(float), TYPICAL_QUANTILES, method="nearest")
    if values[0] == values[-1]:
        values = np.array([low, values[0], high])
    spread = values[-1] - values[0]
    rounded = []
    for value in values.tolist():
        size = min(spread, abs(value) or spread) if is_logged else spread
        # Adding zero takes the sign off a rounded -0.0.
        near = round(value, -floor(log10(size / 8))) + 0.0
        rounded.append(near if low <= near <= high else value)
    return sorted(set(rounded))


def plain_effect(model: Model, table: Table, column: PredictorColumn) -> Effect:
    """Over all rows, split by nothing."""
    axis = axis_for(model, table, column.name)
    has_contrasts = axis.is_category or column.has_steps or _is_two_valued(axis, table)
    return Effect(column.name, axis, has_slope=not axis.is_category, has_contrasts=has_contrasts)


def default_effects(model: Model, table: Table) -> dict[str, Effect]:
    """Each predictor's effect on the response; then on any other parameter that it predicts."""
    outline = model.outline
    columns = [column for column in outline.columns if not column.is_held]
    effects = {column.name: plain_effect(model, table, column) for column in columns}
    axes = {name: effect.of for name, effect in effects.items()}
    for name, effect in effects.items():
        axis = effect.of
        if not effect.has_contrasts and len(columns) > MOST_WITH_MEANS:
            axis = replace(axis, labels=(), values=())
        effects[name] = replace(effect, of=axis, splits=_splits(outline, axis, axes))
    for column in columns:
        for parameter in column.parameters:
            if parameter in other_parameters(outline):
                name = f"{parameter}_{column.name}"
                name += "_" if name in effects else ""
                own = effects[column.name]
                splits = _splits(outline, own.of, axes, parameter)
                effects[name] = replace(own, name=name, parameter=parameter, splits=splits)
    return effects


def other_parameters(outline: Outline) -> list[str]:
    """The parameters with a formula, besides the mean."""
    return [*outline.nonlinear, *list(outline.modelled)[1:]]


def _is_two_valued(axis: Axis, table: Table) -> bool:
    return len(axis.values) == 2 and bool(np.isin(table.values(axis.column), axis.values).all())


def _splits(
    outline: Outline, of: Axis, axes: dict[str, Axis], parameter: str = "expected"
) -> tuple[tuple[Axis, ...], ...]:
    """Overall; by each column that interacts; and by the rest of each term of three or more."""
    together = partners(outline, of.column, parameter)
    terms = [[name] for name in together]
    shared = (term for term in outline.interactions if of.column in term)
    terms += [[name for name in term if name in together] for term in shared]
    others = (tuple(n for n in term if n != of.column and n in axes) for term in terms)
    splits = (tuple(axes[name] for name in names) for names in dict.fromkeys([(), *others]))
    return tuple(split for split in splits if _mean_count(of, split) <= MOST_MEANS)


def _mean_count(of: Axis, split: Sequence[Axis]) -> int:
    return prod(len(axis.values) for axis in (of, *split))


def asked_effect(name: str, settings: EffectSettings, model: Model, table: Table) -> Effect:
    """One entry of `effects`. What it fixes of columns that this model lacks is ignored."""
    outline, parameters = model.outline, ["expected", *model.outline.modelled]
    parameters += outline.nonlinear
    if settings.parameter not in parameters:
        hint = suggest(settings.parameter, parameters)
        raise UserError(f"'{settings.parameter}' has no formula in the model. {hint}")
    given = {table.find(column): values for column, values in settings.at.items()}
    at = {
        column: axis_for(model, table, column, values)
        for column, values in given.items()
        if column in used_columns(outline)
    }
    of, *by = (
        at.get(table.find(column)) or axis_for(model, table, column)
        for column in (settings.of, *settings.by)
    )
    by += [axis for axis in at.values() if len(axis.values) > 1 and axis != of]
    split = tuple(dict.fromkeys(by))
    if of.is_category and (of in split or len(of.values) < 2):
        raise UserError(f"'{of.column}' cannot both change and be fixed. Take it out of by or at.")
    if (count := _mean_count(of, split)) > MOST_MEANS:
        raise UserError(
            f"it needs {count:,} means, and may have {MOST_MEANS:,}. List fewer values under at."
        )
    _refuse_half_set_groups(outline, [of.column, *(a.column for a in split), *at], settings.groups)
    fixed = {c: axis.values[0] for c, axis in at.items() if len(axis.values) == 1}
    free = {c: axis_for(model, table, c) for c in partners(outline, of.column) if c not in at}
    predictor = predictor_named(outline, of.column)
    has_steps = predictor is not None and predictor.has_steps
    is_listed = of.column in at or _is_two_valued(of, table)
    return Effect(
        name,
        of,
        (split,) if split else _splits(outline, of, free, settings.parameter),
        fixed,
        settings.groups,
        settings.parameter,
        is_asked=True,
        has_slope=not of.is_category,
        has_contrasts=len(of.values) > 1 and (of.is_category or has_steps or is_listed),
    )


def _refuse_half_set_groups(outline: Outline, columns: list[str], groups: str) -> None:
    """A plot moved to another site is no plot that was observed."""
    moved = {name for name in columns if predictor_named(outline, name) is None}
    for grouping in outline.groupings if groups == "observed" else ():
        if moved & set(grouping.columns) and not moved >= set(grouping.columns):
            raise UserError(
                f"the levels of {grouping.name} belong to one {listing(moved)} each, so rows "
                "cannot keep them. Add groups: typical, or groups: new."
            )
