"""Categories: their labels and their order."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stanmake.errors import UserError, suggest


class Level(str):
    """A factor's label, which carries the factor's order to wherever `encode` meets it."""

    order: tuple[str, ...]


def in_order(texts: np.ndarray, order: tuple[str, ...]) -> np.ndarray:
    """The texts as `Level`s; or as they are, if any is not in `order`."""
    codes = pd.Index(order, dtype=object).get_indexer(pd.Index(texts, dtype=object))
    if ((codes < 0) & pd.notna(texts)).any():
        return texts
    levels = [Level(text) for text in order]
    for level in levels:
        level.order = order
    return np.array([*levels, np.nan], dtype=object)[codes]


def order_of(distinct: Sequence[Any] | np.ndarray) -> tuple[str, ...]:
    """The order that all these values share, if they are one factor's."""
    order = getattr(next(iter(distinct), None), "order", ())
    is_shared = all(
        isinstance(value, Level) and (value.order is order or value.order == order)
        for value in distinct
    )
    return order if is_shared else ()


def label(value: Any) -> str:
    """A level as users would type it: 2 rather than 2.0."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def natural_key(value: Any) -> tuple[Any, ...]:
    """Numbers by size, and text with its digits read as numbers: plot2 comes before plot10."""
    if not isinstance(value, str):
        return (value,)
    parts = re.split(r"([0-9]{1,30})", value.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], value


def encode(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each value's position among the levels (-1 for a gap), and the levels in their order.

    That is the natural one, except for a factor's `Level`s.
    """
    codes, distinct = pd.factorize(values)
    declared = {level: place for place, level in enumerate(order_of(distinct))}
    key = declared.__getitem__ if declared else natural_key
    order = sorted(range(len(distinct)), key=lambda index: key(distinct[index]))
    rank = np.append(np.argsort(order), -1).astype(np.int64)
    return rank[codes], [label(distinct[index]) for index in order]


def as_number(text: Any) -> float:
    """NaN for text that is no number."""
    try:
        return float(text)
    except ValueError:
        return np.nan


def equal_numbers(wanted: Any, levels: Sequence[str]) -> list[int]:
    """The levels that are the same number, however it is spelt: 0.50 is 0.5."""
    number = as_number(wanted)
    return [index for index, level in enumerate(levels) if as_number(level) == number]


def matching_levels(text: str, levels: Sequence[str]) -> list[int]:
    """The levels that differ from it by letter case alone, or else are the same number."""
    alike = [index for index, level in enumerate(levels) if level.casefold() == text.casefold()]
    return alike or equal_numbers(text, levels)


def find_level(wanted: Any, levels: Sequence[str], column: str) -> int:
    text = " ".join(label(wanted).split())
    if text in levels:
        return levels.index(text)
    alike = matching_levels(text, levels)
    if len(alike) != 1:
        raise UserError(f"'{column}' has no level '{text}'. {suggest(text, levels)}")
    return alike[0]


def recode(values: np.ndarray, levels: Sequence[str], column: str) -> np.ndarray:
    """Positions of new values among known levels."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    known = {level: index for index, level in enumerate(levels)}
    positions = [
        known[label(value)] if label(value) in known else find_level(value, levels, column)
        for value in distinct
    ]
    return np.array(positions, dtype=np.int64)[codes]


def combine(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A code for each distinct combination of values, in their order, and a row of each."""
    codes: Any = 0
    for values in columns:
        own = encode(values)[0] if values.dtype == object else pd.factorize(values, sort=True)[0]
        codes = pd.factorize(codes * (own.max(initial=0) + 2) + own + 1, sort=True)[0]
    first = np.empty(codes.max(initial=-1) + 1, dtype=np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return codes, first


def rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """The rows that have each code from 0, in their order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
