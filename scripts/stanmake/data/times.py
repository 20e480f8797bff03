"""A column as points in time."""

import numpy as np
import pandas as pd

from stanmake.data.table import Table
from stanmake.errors import UserError, shorten


def as_times(values: np.ndarray, name: str, table: Table) -> np.ndarray:
    """Numbers as they are, and dates as NumPy's dates."""
    if values.dtype != object:
        table.refuse(~np.isfinite(values), f"{name} is not a finite number, so it is no time.")
        return values.astype(float)
    dates = pd.to_datetime(pd.Series(values), format="ISO8601", errors="coerce", utc=True)
    if (wrong := dates.isna().to_numpy()).any():
        raise UserError(
            f"a time is a number or a date, and {name} has '{shorten(str(values[wrong][0]))}' "
            f"({table.where(wrong)}). Name another column, or derive one under prepare."
        )
    return dates.dt.tz_localize(None).to_numpy().astype("datetime64[ms]")
