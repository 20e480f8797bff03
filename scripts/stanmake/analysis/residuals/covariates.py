"""The columns that a fit's residuals are checked against."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stanmake.analysis.residuals.outcome import Against, Covariate
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.levels import combine, encode, label
from stanmake.data.table import Table
from stanmake.errors import Mistakes, UserError, shorten
from stanmake.study.load import StudyText

# Whole numbers that repeat this often on average may be labels, such as plots 1 to 12.
REPEATS_OF_LABELS = 3


def check_columns(study: Study, text: StudyText, mistakes: Mistakes) -> None:
    """Refuses what `checks` names and cannot be used."""
    asked, table = study.settings.checks, study.table
    responses = [part.model.response_name for fit in study.models for part in fit.by_response]
    for key, names in (("against", asked.against), ("time", [asked.time]), ("space", asked.space)):
        with mistakes.at(text.written.locate("checks", key)):
            for name in filter(None, names or []):
                if all(table.find(name) == response for response in responses):
                    raise UserError(f"'{name}' is the response, which residuals always follow.")
                if key == "against":
                    table.values(name, as_labels=True)
                else:
                    _position(table, name, may_be_dates=key == "time")
            if key == "space" and names and len(set(map(table.find, filter(None, names)))) < 2:
                raise UserError("name two different columns. For one axis, use time.")


def against(study: Study, fit: FitPlan) -> Against:
    """The rows of a program that subsets or reorders the table match no column."""
    table, asked = study.table, study.settings.checks
    if fit.model.rows != len(table) or fit.model.scoring.obstacle:
        return Against()
    found = {(c.name, bool(c.levels)): c for c in _covariates(study, fit) if _varies(c)}
    time = _position(table, asked.time, may_be_dates=True) if asked.time else None
    space = tuple(_position(table, name, may_be_dates=False) for name in asked.space or ())
    return Against(tuple(found.values()), time, space)


def _covariates(study: Study, fit: FitPlan) -> Iterator[Covariate]:
    table, asked, outline = study.table, study.settings.checks, fit.model.outline
    models = [fit.model, *(part.model for other in study.models for part in other.by_response)]
    # A column that is modelled may be an effect of this response, and then has to follow it.
    responses = {model.response_name for model in models} - set(fit.model.covariates)
    used = [name for model in models for name in model.covariates if name not in responses]
    named = [table.find(name) for name in asked.against]
    in_mean = {column.name for column in outline.columns if "mu" in column.parameters}
    if not fit.model.can_predict:
        in_mean = set(fit.model.covariates)
    columns = [column for model in models for column in model.outline.columns]
    categories = {column.name for column in columns if column.is_category}
    logged = {column.name for column in outline.columns if column.is_logged}
    own_groups = {grouping.name for grouping in outline.groupings}
    for name in dict.fromkeys([*used, *named]):
        if name == fit.model.response_name:
            continue
        values = table.values(name, as_labels=True)
        if values.dtype.kind not in "iuf" or name in categories or _distinct(values) == 2:
            yield _category(table, (name,), name in in_mean, name in own_groups)
            continue
        values = values.astype(float)
        is_logged = name in logged and values.min() > 0
        yield Covariate(
            name, np.log(values) if is_logged else values, (), name in in_mean, False, is_logged
        )
        if name in named and _may_be_labels(values):
            yield _category(table, (name,), False, False)
    # Rows of one time may share its conditions.
    time = table.find(asked.time) if asked.time else ""
    if time and time not in categories and _distinct(table.values(time)) * 2 <= len(table):
        yield _category(table, (time,), False, False)
    groupings = (grouping for model in models for grouping in model.outline.groupings)
    for grouping in (grouping for grouping in groupings if not grouping.is_multiple):
        is_own = grouping.name in own_groups
        is_in_mean = is_own or set(grouping.columns) <= in_mean & categories
        yield _category(table, grouping.columns, is_in_mean, is_own)


def _distinct(values: np.ndarray) -> int:
    return int(pd.Series(values).nunique())


def _may_be_labels(values: np.ndarray) -> bool:
    is_whole = bool((values[np.isfinite(values)] % 1 == 0).all())
    return is_whole and _distinct(values) * REPEATS_OF_LABELS <= len(values)


def _varies(covariate: Covariate) -> bool:
    if covariate.levels:
        return 1 < len(covariate.levels) < int(np.count_nonzero(covariate.values >= 0))
    return _distinct(covariate.values) > 1


def _category(table: Table, names: tuple[str, ...], is_in_mean: bool, is_group: bool) -> Covariate:
    columns = [table.values(name, as_labels=True) for name in names]
    if len(columns) == 1:
        codes, levels = encode(columns[0])
    else:
        codes, first = combine(columns)
        levels = [":".join(label(column[row]) for column in columns) for row in first]
    return Covariate(":".join(names), codes, tuple(levels), is_in_mean, is_group)


def _position(table: Table, name: str, may_be_dates: bool) -> Covariate:
    """Numbers; or dates, as years."""
    values = table.values(name)
    if values.dtype != object:
        return Covariate(table.find(name), values.astype(float))
    dates = pd.to_datetime(pd.Series(values), format="ISO8601", errors="coerce", utc=True)
    wrong = dates.isna().to_numpy() & pd.notna(values) if may_be_dates else pd.notna(values)
    if wrong.any():
        wanted = "numbers or dates" if may_be_dates else "numbers"
        raise UserError(
            f"'{name}' must hold {wanted}, and has '{shorten(str(values[wrong][0]))}' "
            f"({table.where(wrong)}). Name another column, or derive one under prepare."
        )
    days = (dates - pd.Timestamp("2000-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return Covariate(table.find(name), 2000 + days.to_numpy(dtype=float) / 365.2425)
