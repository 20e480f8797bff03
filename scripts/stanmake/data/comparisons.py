"""Comparisons, in which typed text is read as the column has it: its letter case, its dates."""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from stanmake.data.levels import equal_numbers, label
from stanmake.data.read_dates import date_readings
from stanmake.errors import UserError, shorten, suggest

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TESTS: dict[str, Callable[[Any, Any], Any]] = {"==": operator.eq, "!=": operator.ne, **ORDERINGS}
MEMBERSHIPS = ("in", "%in%", "not in")
DAY = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?")
# Text whose alphabetical order is its order in time.
MOMENT = re.compile(r"\d{4}(-(0[1-9]|1[0-2])(-[0-3]\d([ T][\d:.+-]+Z?)?)?)?|\d\d:\d\d(:\d\d)?")


def with_gaps(values: Any, gaps: Any) -> Any:
    return np.where(gaps, np.nan, values) if np.any(gaps) else values


def compare(how: str, left: Any, right: Any) -> Any:
    """Truth values; or numbers, where there are gaps among them."""
    gaps = pd.isna(left)
    if how in MEMBERSHIPS:
        found = pd.Series(np.ravel(left)).isin(np.ravel(right)).to_numpy()
        return with_gaps(found.reshape(np.shape(left)) != (how == "not in"), gaps)
    gaps = gaps | pd.isna(right)
    if np.asarray(left).dtype.kind in "OU":
        left, right = np.where(gaps, "", left), np.where(gaps, "", right)
        if how in ORDERINGS:
            _refuse_unordered(texts_in(left) + texts_in(right))
    return with_gaps(TESTS[how](left, right), gaps)


def texts_in(values: Any) -> list[str]:
    distinct = pd.unique(np.ravel(np.asarray(values, dtype=object)))
    return [text for text in distinct if isinstance(text, str) and text]


def _refuse_unordered(texts: list[str]) -> None:
    if odd := next((text for text in texts if not MOMENT.fullmatch(text)), None):
        raise UserError(
            f"'{shorten(odd)}' is not a number, a date or a time, so it has no order. "
            "List the levels that you mean, as in x in ['a', 'b']."
        )


def spelled_as(typed: Any, levels: list[str]) -> Any:
    """Typed text or numbers in the spelling of a column that has these levels."""
    known, folded = set(levels), {level.casefold(): level for level in levels}
    has_dates = bool(levels) and all(map(DAY.fullmatch, levels))

    def respell(text: Any) -> Any:
        if text in known or pd.isna(text):
            return text
        if not isinstance(text, str):
            return _numbered_level(text, levels)
        if has_dates:
            day = iso_date(text)
            return f"{day} 00:00:00" if len(day) == 10 < len(levels[0]) else day
        tidy = " ".join(text.split())
        return folded.get(tidy.casefold(), text) if len(folded) == len(known) else text

    return np.frompyfunc(respell, 1, 1)(typed)


def _numbered_level(number: float, levels: list[str]) -> str:
    found = [levels[index] for index in equal_numbers(number, levels)]
    if len(found) > 1:
        raise UserError(f"{label(number)} may be '{found[0]}' or '{found[1]}'. Put it in quotes.")
    return found[0] if found else label(number)


def iso_date(text: str) -> str:
    """A date as the reader stores it. Any other text stays as it is."""
    days = sorted({reading[text] for reading in date_readings([text])})
    if len(days) > 1:
        raise UserError(f"'{text}' may be {days[0]} or {days[1]}. Write it as one of these.")
    return days[0] if days else text


def refuse_unknown(typed: Any, levels: list[str], column: str) -> None:
    """A misspelt level would match nothing, and nobody would notice."""
    known = set(levels)
    if unknown := [text for text in texts_in(typed) if text not in known]:
        raise UserError(f"'{column}' has no level '{unknown[0]}'. {suggest(unknown[0], levels)}")
