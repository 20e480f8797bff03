"""Sufficient statistics: fewer rows with the same likelihood, up to a constant."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stanmake.data.levels import combine, rows_by_code
from stanmake.models.formula.response import Rows, take
from stanmake.models.formula.stan_rows import StanRows, merged
from stanmake.models.formula.structure import Structure, TableRows

# Condensing is worth its while only if it leaves at most this share of the rows.
WORTHWHILE = 0.4
ROWS_AT_ONCE = 2048
# From this many rows after condensing, Stan takes Gaussian rows with groups as cross-products.
ROWS_FOR_PRODUCTS = 300
PREDICTOR_KEYS = ("x_mu", "level_mu", "slope_mu")


@dataclass(frozen=True)
class Condensing:
    """How a model's rows reach Stan, as found from those that are fitted."""

    # The family that Stan is given: the model's own, or one that condenses and means the same.
    family: str
    is_least_squares: bool
    row_count: int
    # Whether condensing is worth trying, and the fitted rows where it has been done.
    helps: bool
    rows: StanRows | None = None
    by_products: bool = False

    def for_other_rows(self) -> "Condensing":
        return replace(self, rows=None)


def first_condensing(structure: Structure, table_rows: TableRows, fitted: np.ndarray) -> Condensing:
    own, link = structure.family.name, structure.link
    is_plain = structure.is_linear and len(structure.predictors) == 1 and not structure.tie
    is_plain = is_plain and structure.response.additions.keys() <= {"trials"}
    family = {"lognormal": "gaussian", "bernoulli": "binomial"}.get(own, own) if is_plain else own
    is_least_squares = is_plain and (family, link) == ("gaussian", "identity")
    helps = is_least_squares or (
        is_plain and (family == "binomial" or (own, link) == ("poisson", "log"))
    )
    tried = Condensing(family, is_least_squares, int(fitted.sum()), helps)
    if not helps:
        return tried
    rows = sampled_rows(structure, table_rows, fitted, tried)
    has_groups_alone = bool(structure.groups) and not any(t.shift_count for t in structure.terms)
    if is_least_squares and has_groups_alone and len(rows) >= ROWS_FOR_PRODUCTS:
        tried = replace(tried, by_products=True)
    if rows.condensed:
        return replace(tried, row_count=len(rows), rows=rows)
    return replace(tried, family=own if own == "bernoulli" else family, helps=False)


def sampled_rows(
    structure: Structure, table_rows: TableRows, chosen: np.ndarray, condensing: Condensing
) -> StanRows:
    rows = merged(structure, table_rows, chosen)
    if (structure.family.name, condensing.family) == ("lognormal", "gaussian"):
        rows["y"] = np.log(rows["y"])
    if condensing.family == "binomial":
        rows.setdefault("trials", np.ones(len(rows["y"])))
    if not condensing.helps or not len(rows["y"]):
        return StanRows(rows)
    few = {"gaussian": _triangular, "binomial": _pooled, "poisson": _exposed}[condensing.family](
        rows
    )
    return StanRows(few, len(rows["y"]) - len(few["y"]))


def _pooled(rows: Rows) -> Rows:
    """Rows with the same linear predictor pool their successes and their trials."""
    found = _repeats(rows, "offsets_mu")
    return _summed(rows, *found, "y", "trials") if found else rows


def _exposed(rows: Rows) -> Rows:
    """Rows that differ in their offsets alone add their counts and their exposures."""
    if not (found := _repeats(rows)):
        return rows
    largest = rows["offsets_mu"].max()
    exposure = np.bincount(found[0], np.exp(rows["offsets_mu"] - largest))
    if not exposure.all():
        return rows
    return _summed(rows, *found, "y", offsets_mu=np.log(exposure) + largest)


def _repeats(rows: Rows, *also: str) -> tuple[np.ndarray, np.ndarray] | None:
    columns = [column for key in (*PREDICTOR_KEYS, *also) for column in np.atleast_2d(rows[key].T)]
    most = WORTHWHILE * len(rows["y"])
    if any(len(pd.unique(column)) > most for column in columns):
        return None
    codes, first = combine(columns or [np.zeros(len(rows["y"]))])
    return (codes, first) if len(first) <= most else None


def _summed(
    rows: Rows, codes: np.ndarray, first: np.ndarray, *keys: str, **others: np.ndarray
) -> Rows:
    sums = {key: np.bincount(codes, rows[key]) for key in keys}
    if max(values.max() for values in sums.values()) >= 2**31:
        return rows
    return take(rows, first) | sums | others


def _triangular(rows: Rows) -> Rows:
    """Rows that share their groups become their QR factor, which has the same squared error."""
    x, levels, slopes = (rows[key] for key in PREDICTOR_KEYS)
    width = x.shape[1] + slopes.shape[1] + 1
    codes = combine(levels.T)[0] if levels.size else np.zeros(len(x), dtype=int)
    sizes = np.bincount(codes)
    if np.minimum(sizes, width).sum() > WORTHWHILE * len(x):
        return rows
    cells = rows_by_code(codes)
    parts = x, slopes, rows["y"] - rows["offsets_mu"]
    factors = [triangular_factor(parts, cell) for cell in cells]
    stacked = np.concatenate(factors)
    owners = np.repeat([cell[0] for cell in cells], [len(factor) for factor in factors])
    return {
        "y": stacked[:, -1],
        "x_mu": stacked[:, : x.shape[1]],
        "slope_mu": stacked[:, x.shape[1] : -1],
        "level_mu": levels[owners],
        "offsets_mu": np.zeros(len(stacked)),
    }


def triangular_factor(parts: tuple[np.ndarray, ...], rows: np.ndarray) -> np.ndarray:
    """Of some rows of the parts side by side; in pieces that fit the processor's cache."""
    pieces = np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE)
    factors = [np.linalg.qr(np.column_stack([p[piece] for p in parts]), "r") for piece in pieces]
    return factors[0] if len(factors) == 1 else np.linalg.qr(np.concatenate(factors), "r")
