"""Functions of a whole column, or of each group in it. Each takes the scope first."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from stanmake.data import dates
from stanmake.data.functions import DrawScope, GroupedScope, Scope, TableScope, as_numbers, is_text
from stanmake.errors import UserError


def _summary(how: str) -> Callable[..., Any]:
    def summary(scope: Scope, x: Any) -> Any:
        if how in ("min", "max", "mean", "median") and is_text(x) and dates.are_dates(x):
            return dates.from_days(scope.reduce(how, dates.as_days(x)))
        return scope.reduce(how, as_numbers(x, f"the argument of {how}"))

    return summary


def _count(scope: Scope, x: Any = None) -> Any:
    """Rows; or those where a column has a value."""
    if x is None and isinstance(scope, TableScope):
        x = np.ones(len(scope.table))
    return scope.reduce("sum", pd.notna(x))


def _weighted_mean(scope: Scope, x: Any, w: Any) -> Any:
    values, weights = as_numbers(x, "the value"), as_numbers(w, "the weight")
    weights = np.where(np.isnan(values), np.nan, weights)
    return np.divide(scope.reduce("sum", values * weights), scope.reduce("sum", weights))


def _quantile(scope: Scope, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1)) -> Any:
    values = as_numbers(x, "the argument of quantile")
    if np.ndim(probs):
        if isinstance(scope, GroupedScope | DrawScope):
            raise UserError("quantile() takes one probability here.")
        return np.nanquantile(values, probs)
    return scope.reduce(lambda column: column.quantile(float(probs)), values)


def _by_group(scope: Scope, x: Any) -> Any:
    """For functions that follow the order of the rows."""
    if not isinstance(scope, TableScope):
        raise UserError("this function follows the rows of a table, so serves only under prepare.")
    if not isinstance(scope, GroupedScope):
        return pd.Series(np.ravel(x)).groupby(np.zeros(np.size(x)))
    return pd.Series(np.broadcast_to(x, scope.groups.shape)).groupby(scope.groups)


def _plain(values: pd.Series) -> np.ndarray:
    return values.to_numpy(dtype=object, na_value=np.nan) if is_text(values) else values.to_numpy()


def _end(how: str) -> Callable[..., Any]:
    def end(scope: Scope, x: Any) -> Any:
        values = _plain(_by_group(scope, x).transform(how))
        return values if isinstance(scope, GroupedScope) else values[0]

    return end


def _only(scope: Scope, x: Any) -> Any:
    if np.max(_count(scope, x)) > 1:
        raise UserError(
            "a pick such as x[time == 0] finds several rows in a group. Put mean() round it."
        )
    return _end("first")(scope, x)


def _shift(direction: int) -> Callable[..., Any]:
    def shift(scope: Scope, x: Any, n: Any = 1, order_by: Any = None) -> np.ndarray:
        values = np.asarray(x, dtype=object if is_text(x) else float)
        rows = np.arange(len(values))
        place = _rank(scope, rows if order_by is None else order_by)
        ordered = np.argsort(place, kind="stable")
        groups = scope.groups if isinstance(scope, GroupedScope) else np.zeros(len(rows))
        shifted = pd.Series(values[ordered]).groupby(groups[ordered]).shift(direction * int(n))
        return _plain(shifted)[np.argsort(ordered)]

    return shift


def _rank(scope: Scope, x: Any = None) -> np.ndarray:
    """From 1, with ties in the order of the rows."""
    if x is None:
        x = np.zeros(len(scope.table) if isinstance(scope, TableScope) else 1)
    values = dates.as_days(x) if is_text(x) else np.asarray(x, dtype=float)
    return _by_group(scope, values).rank(method="first").to_numpy()


def _cumsum(scope: Scope, x: Any) -> np.ndarray:
    """As in R, nothing is known after a gap."""
    return _by_group(scope, as_numbers(x, "the argument of cumsum")).cumsum(skipna=False).to_numpy()


def _ntile(scope: Scope, x: Any, n: Any) -> np.ndarray:
    """Bins of equal counts. As in dplyr, the first ones take what is left over."""
    rank, (size, larger) = _rank(scope, x) - 1, np.divmod(_count(scope, x), n)
    in_larger = larger * (size + 1)
    return 1 + np.where(rank < in_larger, rank // (size + 1), larger + (rank - in_larger) // size)


def _distinct(scope: Scope, x: Any) -> Any:
    return scope.reduce("nunique", x)


SUMMARIES: dict[str, Callable[..., Any]] = {
    **{name: _summary(name) for name in ("mean", "median", "var", "sum", "min", "max")},
    "sd": _summary("std"),
    "quantile": _quantile,
    "count": _count,
    "n": _count,
    "weighted_mean": _weighted_mean,
    "weighted.mean": _weighted_mean,
    "n_levels": _distinct,
    "n_distinct": _distinct,
    "any": lambda scope, x: scope.reduce("sum", as_numbers(x, "the argument of any") == 1) > 0,
    "all": lambda scope, x: scope.reduce("sum", as_numbers(x, "the argument of all") == 0) == 0,
    "first": _end("first"),
    "last": _end("last"),
    "only": _only,
}
# These give each row a value of its own, which depends on the other rows.
WINDOWS: dict[str, Callable[..., Any]] = {
    "lag": _shift(1),
    "lead": _shift(-1),
    "row_number": _rank,
    "cumsum": _cumsum,
    "ntile": _ntile,
}
