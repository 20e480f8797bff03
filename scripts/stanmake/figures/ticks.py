"""Linear and logarithmic axes, with ticks that can be read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedFormatter, Locator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from stanmake.figures.skew import is_very_skewed

MOST_LOG_TICKS = 7
MARGIN = 0.04
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Names(FixedFormatter):
    """Marks an axis whose ticks are names, which the layout wraps and never drops lightly."""


@dataclass(frozen=True)
class Scale:
    """A logarithmic axis with a `bend` turns linear below that value, so that it can hold zero."""

    is_log: bool = False
    bend: float = 0

    @classmethod
    def logarithmic(cls, observed: np.ndarray, drawn: np.ndarray) -> "Scale":
        if not (np.append(observed, drawn) <= 0).any():
            return cls(True)
        positive = observed[observed > 0] if (observed > 0).any() else drawn[drawn > 0]
        return cls(True, 10.0 ** math.floor(math.log10(positive.min())) if len(positive) else 1)

    @classmethod
    def suiting(cls, values: np.ndarray) -> "Scale":
        return cls.logarithmic(values, values) if is_very_skewed(values) else cls()

    def forward(self, values: np.ndarray) -> np.ndarray:
        if self.bend:
            return np.arcsinh(values / self.bend)
        return np.log(values) if self.is_log else values

    def back(self, values: np.ndarray) -> np.ndarray:
        if self.bend:
            return np.sinh(values) * self.bend
        return np.exp(values) if self.is_log else values

    def range(self, *values: np.ndarray | Sequence[float]) -> tuple[float, float]:
        """The limits of an axis that holds these values, with a margin."""
        placed = self.forward(np.concatenate([np.ravel(part) for part in values]).astype(float))
        placed = placed[np.isfinite(placed)]
        low, high = (placed.min(), placed.max()) if len(placed) else (0, 1)
        margin = MARGIN * ((high - low) or abs(high) or 1)
        low, high = self.back(np.array([low - margin, high + margin]))
        return float(low), float(high)

    def apply(self, ax: Axes, side: Literal["x", "y"], limits: tuple[float, float]) -> None:
        if self.is_log:
            set_scale, axis = getattr(ax, f"set_{side}scale"), getattr(ax, f"{side}axis")
            if self.bend:
                set_scale("asinh", linear_width=self.bend)
            else:
                set_scale("log")
            axis.set_major_locator(LogTicks(self))
            axis.set_minor_locator(NullLocator())
        getattr(ax, f"set_{side}lim")(limits)


def within_reach(ax: Axes, values: ArrayLike) -> np.ndarray:
    """Far off the y axis a height no longer matters, but can overflow the renderer."""
    place = ax.yaxis.get_transform()
    low, high = place.transform(ax.get_ylim())
    reach = place.inverted().transform([low - 10 * (high - low), high + 10 * (high - low)])
    return np.asarray(values, float).clip(*reach)


class LogTicks(Locator):
    def __init__(self, scale: Scale) -> None:
        self.scale = scale

    def __call__(self) -> list[float]:
        assert self.axis
        return self.tick_values(*self.axis.get_view_interval())

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        least = max(vmin, self.scale.bend)
        if vmax < 4 * least:
            return [tick for tick in MaxNLocator(5).tick_values(vmin, vmax) if tick >= 0]
        powers = range(math.floor(math.log10(least)), math.ceil(math.log10(vmax)) + 1)
        choices = [(1, steps) for steps in ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3))]
        for stride, steps in [*choices, *((stride, (1,)) for stride in range(1, len(powers) + 1))]:
            ticks = [float(f"{step}e{p}") for p in powers if p % stride == 0 for step in steps]
            ticks = [tick for tick in ticks if least <= tick <= vmax]
            if len(ticks) <= MOST_LOG_TICKS:
                break
        if vmin > 0:
            return ticks
        crowded = self.scale.back(0.07 * self.scale.forward(np.array(vmax)))
        return [0.0, *(tick for tick in ticks if tick > crowded)]


def tick_labels(ticks: Sequence[float], is_log: bool) -> list[str]:
    """In full where that is short, and otherwise as powers of ten. Years get no comma."""
    sizes = [abs(tick) for tick in ticks if tick] or [1]
    step = min(np.diff(sorted(ticks)), default=sizes[0])
    is_extreme = max(sizes) >= 1e6 or (min(sizes) if is_log else max(sizes)) < 1e-4
    if is_extreme and step > 1e-3 * min(sizes):
        labels = [_power(tick) if abs(tick) > 1e-9 * step else "0" for tick in ticks]
    else:
        comma = "," if max(sizes) >= 10_000 else ""
        shared = max((_decimals(tick, step) for tick in ticks), default=0)
        labels = [f"{t:z{comma}.{_decimals(t, step) if is_log else shared}f}" for t in ticks]
    return [label.replace("-", "−") for label in labels]


def _decimals(tick: float, step: float) -> int:
    return next((n for n in range(20) if abs(round(tick, n) - tick) <= 1e-4 * step), 20)


def _power(tick: float) -> str:
    digits, exponent = f"{tick:.4e}".split("e")
    if int(exponent) in (0, 1):
        return f"{tick:g}"
    power = "10" + str(int(exponent)).translate(SUPERSCRIPT)
    return power if float(digits) == 1 else f"{float(digits):g}×{power}"
