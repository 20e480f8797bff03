"""Draws of a quantity along a grid: the marks that prior and posterior figures share."""

from dataclasses import dataclass
from itertools import islice, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from stanmake.analysis.grid import Sweep
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.levels import label
from stanmake.data.table import Table, same_name
from stanmake.figures import theme

MOST_SERIES = 6
MOST_POINTS = 200


@dataclass
class Layout:
    """One of a grid's columns along the x axis, and a series for combinations of the others."""

    name: str
    values: np.ndarray
    is_line: bool
    is_category: bool
    series: dict[str, Table]

    @property
    def x(self) -> np.ndarray:
        return np.arange(len(self.values)) if self.is_category else self.values


def lay_out(sweep: Sweep) -> Layout:
    name = max(
        sweep.axes,
        key=lambda n: (len(sweep.axes[n]) > 2 and n not in sweep.categories, len(sweep.axes[n])),
    )
    is_category, values = name in sweep.categories, sweep.axes[name]
    order = np.arange(len(values)) if is_category else np.argsort(values)
    if not is_category and len(order) > MOST_POINTS:
        order = order[np.linspace(0, len(order) - 1, MOST_POINTS).round().astype(int)]
    numbers = np.arange(len(grid := sweep.table())).reshape(
        [len(axis) for axis in sweep.axes.values()]
    )
    lines = np.moveaxis(numbers, list(sweep.axes).index(name), -1).reshape(-1, len(values))[
        :, order
    ]
    others = {other: axis for other, axis in sweep.axes.items() if other != name}
    series = {}
    for chosen in np.unique(np.linspace(0, len(lines) - 1, MOST_SERIES).round().astype(int)):
        at = next(islice(product(*others.values()), chosen, None))
        words = ", ".join(
            f"{n} {label(v)}" for n, v in zip(others, at, strict=True) if len(others[n]) > 1
        )
        series[words] = grid.take(lines[chosen])
    return Layout(name, values[order], not is_category and len(values) > 2, is_category, series)


def quantity_label(study: Study, fit: FitPlan, quantity: str) -> str:
    if study.label(quantity) != quantity or fit.quantities:
        return study.label(quantity)
    response = study.label(fit.model.response_name)
    if quantity != "expected":
        return f"P({response} = {quantity[len('expected[') : -1]})"
    return f"{response}, expected" + (" per trial" if fit.model.outline.expected.per_trial else "")


def frame(ax: Axes, layout: Layout, x_label: str, y_label: str, columns: int) -> None:
    ax.set_xlabel(theme.wrapped(x_label, 90 // columns))
    ax.set_ylabel(theme.wrapped(y_label, 32))
    if layout.is_category:
        theme.name_columns(ax, [label(value) for value in layout.values], 90 // columns)
    elif not layout.is_line:
        ax.set_xticks(layout.values)
        ax.margins(x=0.3)


def thin_lines(ax: Axes, x: np.ndarray, draws: np.ndarray, opacity: float) -> None:
    # Far off the axis, a line's exact height no longer matters, but can overflow the renderer.
    low, high = ax.get_ylim()
    heights = draws.T.clip(low - 100 * (high - low), high + 100 * (high - low))
    lines = np.stack(np.broadcast_arrays(x, heights), axis=-1)
    ax.add_collection(
        LineCollection(list(lines), colors=theme.GREY, alpha=opacity, linewidths=0.5), autolim=False
    )
    ax.update_datalim([(x.min(), low), (x.max(), high)])
    ax.autoscale_view(scaley=False)


def set_range(
    ax: Axes, limits: dict[str, tuple[float, float]], quantity: str, *values: np.ndarray
) -> None:
    """The user's range for a quantity, or one that holds these values."""
    finite = np.concatenate([part[np.isfinite(part)] for part in map(np.ravel, values)])
    given = limits.get(same_name(quantity, limits) or "")
    low, high = given or ((finite.min(), finite.max()) if len(finite) else (0, 1))
    margin = 0.04 * ((high - low) or abs(high) or 1)
    ax.set_ylim(low - margin, high + margin)
