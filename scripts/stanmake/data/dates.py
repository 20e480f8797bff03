"""R's and lubridate's functions of dates, which tables hold as ISO text."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from stanmake.data.levels import label
from stanmake.data.read_dates import date_readings
from stanmake.errors import UserError, listing, shorten

# A time zone is left aside: the clock's time is the one that was written.
ISO = re.compile(r"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)(?:Z|[+-]\d\d:?\d\d)?")
EPOCH = np.datetime64("1970-01-01", "us")
ONE_DAY = np.timedelta64(1, "D")
IN_A_DAY = {"secs": 86_400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}


def are_dates(x: Any) -> bool:
    """By the first value that is no gap."""
    first = next((value for value in np.ravel(x) if not pd.isna(value)), None)
    return isinstance(first, str) and bool(ISO.fullmatch(first) or date_readings([first]))


def moments(x: Any, forms: tuple[str, ...] = ()) -> np.ndarray:
    """Text as NumPy's times: in the first of `forms` that fits, or else in any that is clear."""
    codes, distinct = pd.factorize(np.ravel(x))
    texts = [label(value) for value in distinct]
    iso = {text: found[1] for text in texts if (found := ISO.fullmatch(text))}
    others = [text for text in texts if text not in iso]
    if forms:
        iso |= {text: _in_form(text, forms) for text in others}
    elif others:
        iso |= _clear_reading(others)
    times = np.array([*(iso[text] for text in texts), "NaT"], dtype="datetime64[us]")
    return times[codes].reshape(np.shape(x))


def _in_form(text: str, forms: tuple[str, ...]) -> str:
    for form in forms:
        try:
            return datetime.strptime(text, form).isoformat()
        except ValueError:
            continue
    raise UserError(f"'{shorten(text)}' is not a date of the form {forms[0]}. Correct one of them.")


def _clear_reading(texts: list[str]) -> dict[str, str]:
    readings = date_readings(texts)
    if len(readings) == 1:
        return readings[0]
    remedy = 'Give the form, as in as.Date(x, "%d/%m/%Y").'
    if not readings:
        odd = next((text for text in texts if not date_readings([text])), texts[0])
        raise UserError(f"'{shorten(odd)}' cannot be read as a date. {remedy}")
    first, second = readings[:2]
    odd = next(text for text in texts if first[text] != second[text])
    raise UserError(f"'{odd}' may be {first[odd]} or {second[odd]}. {remedy}")


def as_text(times: np.ndarray) -> np.ndarray:
    """Dates alone, unless any has a time of day."""
    gaps = np.isnat(times)
    are_days = (gaps | (times == times.astype("datetime64[D]"))).all()
    texts = np.strings.replace(np.datetime_as_string(times, "D" if are_days else "s"), "T", " ")
    return np.where(gaps, np.nan, np.asarray(texts, dtype=object))


def as_days(x: Any) -> np.ndarray:
    """Since 1970, as R counts them."""
    return (moments(x) - EPOCH) / ONE_DAY


def from_days(days: Any) -> np.ndarray:
    seconds = np.round(np.asarray(days, dtype=float) * IN_A_DAY["secs"])
    return as_text(EPOCH + seconds.astype("timedelta64[s]"))


def arithmetic(operator: str, left: Any, right: Any) -> Any:
    """The days between two dates, or a date so many days later. None for anything else."""
    if operator == "-" and are_dates(left) and are_dates(right):
        return (moments(left) - moments(right)) / ONE_DAY
    if operator == "+" and are_dates(right):
        left, right = right, left
    if are_dates(left) and np.asarray(right).dtype.kind in "if":
        return from_days(as_days(left) + (right if operator == "+" else -right))
    return None


def _as_date(x: Any, format: Any = None, origin: Any = None) -> np.ndarray:
    if origin is not None:
        return from_days(np.floor(as_days(origin) + np.asarray(x, dtype=float)))
    if format is not None and not isinstance(format, str):
        raise UserError('the format of as.Date() takes text in quotes, such as "%d/%m/%Y".')
    return as_text(moments(x, (format,) if format else ()).astype("datetime64[D]"))


def _in_order(order: str) -> Callable[[Any], np.ndarray]:
    """lubridate's dmy() and its kin."""
    forms = tuple(
        mark.join({"d": "%d", "m": month, "y": year}[part] for part in order)
        for mark in ("/", "-", ".", " ", "")
        for month in ("%m", "%b", "%B")
        for year in ("%Y", "%y")
    )
    return lambda x: as_text(moments(x, forms))


def make_date(year: Any, month: Any = 1, day: Any = 1) -> np.ndarray:
    parts = np.broadcast_arrays(year, month, day)
    rows = np.column_stack([np.ravel(part) for part in parts])
    texts = [np.nan if np.isnan(row).any() else "-".join(map(label, row)) for row in rows]
    times = moments(np.array(texts, dtype=object), ("%Y-%m-%d",))
    return as_text(times).reshape(parts[0].shape)


def _difftime(time1: Any, time2: Any, units: Any = "days") -> np.ndarray:
    if len(meant := [unit for unit in IN_A_DAY if unit.startswith(str(units))]) != 1:
        raise UserError(f"the units of difftime() are one of {listing(IN_A_DAY)}.")
    return (moments(time1) - moments(time2)) / ONE_DAY * IN_A_DAY[meant[0]]


def _format(x: Any, format: Any) -> np.ndarray:
    codes, distinct = pd.factorize(pd.DatetimeIndex(np.ravel(moments(x))))
    texts = np.array([*distinct.strftime(format), np.nan], dtype=object)
    return texts[codes].reshape(np.shape(x))


def _part(of: Callable[[pd.DatetimeIndex], Any]) -> Callable[[Any], np.ndarray]:
    def part(x: Any) -> np.ndarray:
        values = pd.Series(of(pd.DatetimeIndex(np.ravel(moments(x)))))
        kind = float if values.isna().any() else int
        return values.astype(kind).to_numpy().reshape(np.shape(x))

    return part


OF_DATES: dict[str, Callable[..., Any]] = {
    "as.Date": _as_date,
    **{order: _in_order(order) for order in ("ymd", "dmy", "mdy")},
    "year": _part(lambda times: times.year),
    "quarter": _part(lambda times: times.quarter),
    "month": _part(lambda times: times.month),
    "week": _part(lambda times: (times.day_of_year - 1) // 7 + 1),
    "isoweek": _part(lambda times: times.isocalendar()["week"]),
    **dict.fromkeys(("day", "mday"), _part(lambda times: times.day)),
    "yday": _part(lambda times: times.day_of_year),
    # Sunday is 1.
    "wday": _part(lambda times: (times.day_of_week + 1) % 7 + 1),
    "hour": _part(lambda times: times.hour),
    "minute": _part(lambda times: times.minute),
    "format": _format,
    "difftime": _difftime,
}
