"""The expression language's functions, and the scopes that give its names their values."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanmake.data import categories, dates
from stanmake.data.comparisons import texts_in, with_gaps
from stanmake.data.levels import encode
from stanmake.data.table import Table, same_name
from stanmake.data.texts import OF_TEXT
from stanmake.errors import UserError, shorten, suggest

# The name of one of pandas's summaries, or a function of a column.
Reduction = Any
# As in R, a column of the same name hides these.
BUILT_IN = {"pi": np.pi, "T": True, "F": False}
LONGEST_SEQUENCE = 100_000


def names_a_column(name: str, columns: Collection[str]) -> bool:
    """Columns may be typed in another letter case, but a column `PI` does not hide pi."""
    return name in columns if name == "pi" else same_name(name, columns) is not None


def is_text(value: Any) -> bool:
    return isinstance(value, str) or np.asarray(value).dtype.kind in "OU"


def as_numbers(value: Any, what: str) -> np.ndarray:
    if is_text(value):
        first = next((item for item in np.ravel(value) if isinstance(item, str)), "")
        raise UserError(
            f"{shorten(what)} holds text ('{shorten(first)}') where numbers are needed."
        )
    return np.asarray(value, dtype=float)


class Scope:
    """Values by name. Reductions skip gaps."""

    def has(self, name: str) -> bool:
        return False

    def spelling(self, name: str) -> str:
        """That of a name which the scope has, perhaps in another letter case."""
        return name

    def lookup(self, name: str) -> Any:
        raise NotImplementedError

    def labels(self, name: str) -> Any:
        """A column that is wanted as labels, so may mix numbers with words."""
        return self.lookup(name)

    def known_levels(self, name: str) -> list[str] | None:
        """The levels that a column may be compared with, or None if any will do."""
        return None

    def reduce(self, how: Reduction, values: np.ndarray) -> Any:
        return pd.Series(np.ravel(values)).agg(how)

    def select(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return values[chosen]

    def element(self, values: np.ndarray, position: int) -> Any:
        return values[position]


class TableScope(Scope):
    """A table's columns. `whole` is the table that it is a subset of, whose levels all count."""

    def __init__(self, table: Table, whole: Table | None = None) -> None:
        self.table = table
        self.whole = table if whole is None else whole

    def has(self, name: str) -> bool:
        return names_a_column(name, self.table.frame.columns)

    def spelling(self, name: str) -> str:
        return self.table.find(name)

    def lookup(self, name: str) -> Any:
        return self.table.values(name)

    def labels(self, name: str) -> Any:
        return self.table.values(name, as_labels=True)

    def known_levels(self, name: str) -> list[str] | None:
        return texts_in(self.whole.values(name, as_labels=True))


class GroupedScope(TableScope):
    """Reductions work within each group, and give every row its group's result."""

    def __init__(self, table: Table, groups: np.ndarray) -> None:
        super().__init__(table)
        self.groups = groups

    def reduce(self, how: Reduction, values: np.ndarray) -> Any:
        column = pd.Series(np.broadcast_to(values, self.groups.shape))
        return column.groupby(self.groups).transform(how).to_numpy()

    def select(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return np.where(chosen, values, np.nan)

    def element(self, values: np.ndarray, position: int) -> Any:
        rank = pd.Series(self.groups).groupby(self.groups).cumcount().to_numpy()
        return self.reduce("first", self.select(values, rank == position))


class DrawScope(Scope):
    """Draws lie along the last axis, and reductions work within each draw."""

    def __init__(self, values: Mapping[str, np.ndarray]) -> None:
        self.values = values

    def has(self, name: str) -> bool:
        return names_a_column(name, self.values)

    def lookup(self, name: str) -> Any:
        found = same_name(name, self.values)
        if found is None:
            raise UserError(f"no parameter '{name}'. {suggest(name, self.values)}")
        return self.values[found]

    def reduce(self, how: Reduction, values: np.ndarray) -> Any:
        return pd.DataFrame(np.reshape(values, (-1, np.shape(values)[-1]))).agg(how).to_numpy()

    def element(self, values: np.ndarray, position: int) -> Any:
        if values.ndim < 2:
            raise UserError("a single parameter takes no index.")
        return values[position]


def _index(x: np.ndarray) -> np.ndarray:
    codes = encode(x)[0] + 1
    return with_gaps(codes, codes == 0)


def _as_numeric(x: Any) -> np.ndarray:
    if isinstance(x, pd.Categorical):
        raise UserError("as.numeric() of a factor is not supported. Derive index(COLUMN).")
    if is_text(x) and dates.are_dates(x):
        return dates.as_days(x)
    try:
        return np.asarray(x, dtype=float)
    except ValueError:
        raise UserError(
            f"as.numeric() cannot make numbers of text such as '{shorten(texts_in(x)[0])}'. "
            "To number the levels, derive index(COLUMN)."
        ) from None


def _sequence(start: Any, to: Any, by: Any = None, length_out: Any = None) -> np.ndarray:
    if by is not None and length_out is not None:
        raise UserError("seq() takes by or length.out, not both.")
    step = float(np.copysign(1, to - start) if by is None else by)
    count = np.floor(np.divide(to - start, step) + 1e-10) + 1 if length_out is None else length_out
    if not 1 <= count <= LONGEST_SEQUENCE:
        raise UserError(f"a sequence has 1 to {LONGEST_SEQUENCE:,} values.")
    if length_out is None:
        return start + step * np.arange(count)
    return np.linspace(start, to, int(count))


def _concatenate(*items: Any) -> np.ndarray:
    """Columns, or draws, are stacked. Lists of unequal length are joined, as in c(0, 2:5)."""
    kind = object if any(map(is_text, items)) else None
    if len(set(map(np.shape, items))) < 2:
        return np.array(items, dtype=kind)
    return np.concatenate([np.ravel(np.asarray(item, dtype=kind)) for item in items])


def _coalesce(*x: Any) -> np.ndarray:
    """Each row's first value that is no gap."""
    found, *others = map(categories.as_character, x) if any(map(is_text, x)) else x
    for other in others:
        found = np.where(pd.isna(found), other, found)
    return found


def _find_interval(x: np.ndarray, vec: np.ndarray) -> np.ndarray:
    if (np.diff(np.atleast_1d(vec)) < 0).any():
        raise UserError("the breaks of findInterval() must rise.")
    return with_gaps(np.searchsorted(np.atleast_1d(vec), x, side="right"), np.isnan(x))


def _log(x: np.ndarray, base: Any = np.e) -> Any:
    """Exact at the powers of 2 and 10, as R's is, since floor() may follow."""
    if np.ndim(base) == 0 and base in (2, 10):
        return np.log2(x) if base == 2 else np.log10(x)
    return np.log(x) / np.log(base)


def _round(x: np.ndarray, digits: Any = 0) -> Any:
    """Python's round, like R's, sees that 0.15 is stored as a little less."""
    if not digits:
        return np.round(x)
    return np.vectorize(lambda value: round(float(value), int(digits)), otypes=[float])(x)


def _atan2(y: np.ndarray, x: np.ndarray) -> Any:
    return np.atan2(y, x)


def _least(*x: np.ndarray) -> Any:
    return np.min(np.broadcast_arrays(*x), axis=0)


def _greatest(*x: np.ndarray) -> Any:
    return np.max(np.broadcast_arrays(*x), axis=0)


def _logit(p: np.ndarray) -> np.ndarray:
    return np.log(p) - np.log1p(-p)


def _inv_logit(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _of_one(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda x: function(x)


IN_NUMPY = (
    *("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "trunc"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh"),
)
# Of numbers, value by value.
NUMERIC: dict[str, Callable[..., Any]] = {
    **{name: _of_one(getattr(np, name)) for name in IN_NUMPY},
    "ceiling": _of_one(np.ceil),
    "log": _log,
    "round": _round,
    "atan2": _atan2,
    "logit": _logit,
    "qlogis": _logit,
    "inv_logit": _inv_logit,
    "plogis": _inv_logit,
    "min": _least,
    "pmin": _least,
    "max": _greatest,
    "pmax": _greatest,
    "seq": _sequence,
    ":": _sequence,
    "findInterval": _find_interval,
    "make_date": dates.make_date,
}
# Of numbers or text.
GENERAL: dict[str, Callable[..., Any]] = {
    "I": _of_one(lambda x: x),
    "c": _concatenate,
    "notna": _of_one(pd.notna),
    "is.na": _of_one(pd.isna),
    "as.numeric": _as_numeric,
    "as.integer": _of_one(lambda x: np.trunc(_as_numeric(x))),
    "coalesce": _coalesce,
    "index": _index,
    "cut": categories.cut,
}
# Of labels.
LABELLING: dict[str, Callable[..., Any]] = {
    "factor": categories.factor,
    **dict.fromkeys(("as.factor", "C"), _of_one(categories.factor)),
    "relevel": categories.relevel,
    "interaction": categories.interaction,
    "as.character": categories.as_character,
    "paste": categories.paste,
    "paste0": lambda *parts: categories.paste(*parts, sep=""),
    **OF_TEXT,
    **dates.OF_DATES,
}
