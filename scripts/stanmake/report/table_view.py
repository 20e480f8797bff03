"""A short, rounded view of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanmake.report.wording import number

MOST_ROWS = 150
MOST_RAW_COLUMNS = 10
MOST_OPEN_ROWS = 40
ESTIMATES = {
    "mean",
    "sd",
    "lower",
    "q25",
    "median",
    "q75",
    "upper",
    "base_mean",
    "base_lower",
    "base_upper",
    "base_median",
}
DECIMALS = {"r_hat": 3, "max_r_hat": 3, "weight": 2, "shift": 2, "min_bfmi": 2}
DECIMALS |= dict.fromkeys(["ess_bulk", "ess_tail", "min_ess_bulk", "min_ess_tail"], 0)
DECIMALS |= dict.fromkeys(["elpd", "se", "elpd_diff", "se_diff", "p_eff"], 1)


@dataclass
class Shown:
    section: str
    title: str
    caption: str
    link: str
    columns: list[str]
    is_number: list[bool]
    # Each row's cells, and whether it comes from a failed fit.
    rows: list[tuple[list[str], bool]]
    omitted: int
    is_open: bool


def shown(
    section: str,
    title: str,
    caption: str,
    link: str,
    table: pd.DataFrame,
    failed: set[str],
    raw: bool = False,
) -> Shown:
    """`raw` is for users' own columns, whose names mean nothing here."""
    head, rows = table.iloc[:MOST_ROWS, : MOST_RAW_COLUMNS if raw else None], []
    for row in head.to_dict("records"):
        owner = next(
            (key for key in ("fit", "model", "subset") if not raw and row.get(key) in failed), None
        )
        spread = None if raw else _spread(row)
        cells = [
            _cell("" if raw else str(name), value, spread) + (" (failed)" if name == owner else "")
            for name, value in row.items()
        ]
        rows.append((cells, owner is not None))
    is_number = [kind.kind in "if" for kind in head.dtypes]
    columns = list(map(str, head.columns))
    return Shown(
        section,
        title,
        caption,
        link,
        columns,
        is_number,
        rows,
        len(table) - len(head),
        len(head) <= MOST_OPEN_ROWS,
    )


def _spread(row: dict[Any, Any]) -> float | None:
    width = (row.get("upper", np.nan) - row.get("lower", np.nan)) / 4
    return width if width > 0 else None


def _cell(column: str, value: Any, spread: float | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if column in DECIMALS and np.isfinite(value):
        return f"{value:z,.{DECIMALS[column]}f}".replace("-", "−")
    if not column and np.isfinite(value):
        return f"{value:.6g}"
    return number(value, spread if column in ESTIMATES else None)
