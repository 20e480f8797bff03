"""One look for every figure: a journal's double column, in colour-blind safe colours."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from stanmake.figures.sheet import Key, Look, Sheet
from stanmake.figures.ticks import Names

WIDTH = 7.0
# What the ticks and the label below a panel usually take of its height.
UNDER_PANEL = 0.45
INK, GREY, PALE = "#1A1A1A", "#777777", "#E3E3E3"
# Okabe and Ito's palette without its yellow, then four of Paul Tol's muted colours.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
COLOURS += ["#332288", "#882255", "#999933", "#000000"]
BLUE, RED = COLOURS[:2]
MARKERS = "osD^vPX<>*"
DASHES = ["-", "--", "-.", ":"]
# A small copy of Matplotlib's own font, which fonts.py makes.
COMMON_FAMILY = "DejaVu Sans Common"
STYLE: dict[Any, Any] = {
    "font.family": [COMMON_FAMILY],
    # All text has this one size, by which the layout measures it.
    "font.size": 8,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    # Fixed, which spares matplotlib a search for a free place.
    "axes.titley": 1.0,
    "axes.titlepad": 5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    **{f"{side}tick.major.width": 0.6 for side in "xy"},
    **{f"{side}tick.major.{part}": 3 for side in "xy" for part in ("size", "pad")},
    "ytick.alignment": "center",
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 0.9,
    "legend.labelspacing": 0.3,
    # Users' text stays text, dollar signs and all.
    "text.parse_math": False,
    # So that a line is as long in the picture as in the vector files.
    "text.hinting": "no_hinting",
    "figure.dpi": 200,
    "pdf.fonttype": 42,
    "pdf.compression": 3,
    "svg.fonttype": "none",
    "svg.hashsalt": "stanmake",
}


@contextmanager
def applied(look: Look) -> Iterator[None]:
    own = {"font.size": look.font_size, "figure.dpi": look.dpi}
    style = STYLE | {name: value for name, value in own.items() if value}
    with matplotlib.style.context(["default", style]), np.errstate(all="ignore"):
        yield


def panels(
    count: int, columns: int = 2, height: float = 2.6, width: float = WIDTH
) -> tuple[Sheet, list[Axes]]:
    """`height` is that of each row of panels, in inches."""
    sheet = Sheet(width)
    return sheet, sheet.add_panels(count, max(1, min(columns, count)), height - UNDER_PANEL)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Names down the side, the first at the top."""
    ax.yaxis.set_major_locator(FixedLocator(range(len(names))))
    ax.yaxis.set_major_formatter(Names(list(map(str, names))))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Axes, names: Sequence[str], step: int = 1) -> None:
    """Names along the bottom, at every `step`; slanted if they are long, thinned if very many."""
    ax.xaxis.set_major_locator(FixedLocator(range(0, len(names), step)))
    ax.xaxis.set_major_formatter(Names(list(map(str, names[::step]))))
    ax.set_xlim(-0.6, len(names) - 0.4)


def legend(sheet: Sheet, entries: dict[str, Artist], title: str = "") -> None:
    """Below the panels, where it can cover nothing."""
    if entries:
        sheet.keys.append(Key(entries, title))


def note(ax: Axes, text: str) -> None:
    """In place of a panel that has nothing to show."""
    ax.set_axis_off()
    ax.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=ax.transAxes)
