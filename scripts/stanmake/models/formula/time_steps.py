"""How long one step of ar() is, in the units of the user's times."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Times that were rounded, as months are in 2001.08 and 2001.17, may miss their step by this share.
ROUNDING = 0.13
# Times are on a grid if at least this share of their gaps is a single step.
SINGLE_STEPS = 0.1
# Off a grid, a step is one unit while the typical gap lies between these. Farther out, `ar` would
# round to 0 or 1.
USUAL_GAPS = (0.25, 50)
SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Clock:
    """Turns times into steps. `unit` is of the calendar, or else empty."""

    unit: str
    step: float
    # Whether every gap is a whole number of steps, so that `ar` may be negative.
    is_grid: bool
    # The median gap, in steps.
    typical_gap: float

    @classmethod
    def learn(cls, times: np.ndarray, series: np.ndarray) -> Self:
        """From times that are sorted within each series, of which some follow others."""
        follows = (series[1:] == series[:-1]) & (times[1:] != times[:-1])
        unit = _unit(times, follows)
        gaps = np.diff(_counted(times, unit))[follows]
        typical = float(np.median(gaps))
        if step := _grid_step(gaps):
            return cls(unit, step, True, max(1, round(typical / step)))
        is_usual = USUAL_GAPS[0] <= typical < USUAL_GAPS[1]
        step = 1.0 if is_usual else 10.0 ** round(np.log10(typical))
        return cls(unit, step, False, typical / step)

    def steps(self, times: np.ndarray) -> np.ndarray:
        """For sorted times. Only the differences within a series mean anything."""
        counted = _counted(times, self.unit)
        gaps = np.diff(counted, prepend=counted[:1]) / self.step
        return np.cumsum(gaps.round() if self.is_grid else gaps)

    def words(self, steps: float, column: str) -> str:
        """So many steps, as in `14 days` or `2 units of year`."""
        length, unit = steps * self.step, self.unit or ("unit" if column else "row")
        if unit == "month" and length % 12 == 0:
            length, unit = length / 12, "year"
        number = f"{float(f'{length:.3g}') if length % 1 else length:,.12g}"
        text = f"{number} {unit}{'' if number == '1' else 's'}"
        return f"{text} of {column}" if unit == "unit" else text


def _unit(times: np.ndarray, follows: np.ndarray) -> str:
    if times.dtype.kind != "M":
        return ""
    months = times.astype("datetime64[M]")
    since_start, until_end = times - months, months + np.timedelta64(1, "M") - times
    # Months differ in length, but the 15th of each, or the last, is a regular series.
    if (since_start == since_start[0]).all() or (until_end == until_end[0]).all():
        return "month"
    typical = np.median(np.diff(_counted(times, "second"))[follows])
    return next((unit for unit, length in SECONDS.items() if typical >= length), "second")


def _counted(times: np.ndarray, unit: str) -> np.ndarray:
    if not unit:
        return times
    if unit == "month":
        return times.astype("datetime64[M]").astype(float)
    return times.astype("datetime64[ms]").astype(float) / (1000 * SECONDS[unit])


def _grid_step(gaps: np.ndarray) -> float:
    """The shortest gap, if all are multiples of it; else zero."""
    step = float(gaps[gaps < (1 + 2 * ROUNDING) * gaps.min()].mean())
    multiples = (gaps / step).round()
    step = float(gaps.sum() / multiples.sum())
    # Only the last of two or more decimals may be rounding: 13, 14 and 15 days count as they are.
    digits = next((n for n in range(7) if np.abs(gaps - gaps.round(n)).max() < 1e-9), 7)
    allowed = max(min(1.5 * 10.0**-digits / step, ROUNDING) if digits > 1 else 0, 1e-4)
    fits = np.abs(gaps / step - multiples).max() <= allowed
    return step if fits and np.mean(multiples == 1) >= SINGLE_STEPS else 0.0
