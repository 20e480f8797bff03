"""A figure as rows of panels, with all that its layout and its table are made from."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    import pandas as pd


class Look(NamedTuple):
    """What the user has set. Lengths are in millimetres."""

    font: str | None = None
    font_size: float | None = None
    dpi: float | None = None
    width: float | None = None
    height: float | None = None


@dataclass
class Row:
    axes: list[Axes]
    # How many panels would fill it. Rows with as many are aligned.
    columns: int
    # Of the area inside the axes, in inches.
    height: float


@dataclass
class Key:
    entries: dict[str, Artist]
    title: str = ""
    # The panels that it stands under; by default, the whole figure.
    axes: list[Axes] = field(default_factory=list)


class Sheet(Figure):
    """Text is given whole: the layout wraps it, and makes the figure as tall as it needs."""

    def __init__(self, width: float, height: float = 1) -> None:
        super().__init__((width, height))
        self.rows: list[Row] = []
        self.heading = ""
        self.look = Look()
        self.keys: list[Key] = []
        self.letters: dict[Axes, str] = {}
        # Text in a column to the right of a panel.
        self.asides: dict[Axes, list[Text]] = {}
        # What is drawn. If this stays empty, the table is read off the marks.
        self.numbers: list[pd.DataFrame] = []

    def add_panels(self, count: int, columns: int, height: float) -> list[Axes]:
        """New rows that hold this many panels."""
        axes = [self.add_axes((0, 0, 1, 1)) for _ in range(count)]
        for axis in (axis for ax in axes for axis in (ax.xaxis, ax.yaxis)):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
        self.rows += [Row(axes[k : k + columns], columns, height) for k in range(0, count, columns)]
        return axes
