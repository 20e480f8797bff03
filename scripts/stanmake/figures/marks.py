"""Reads the numbers off a figure that keeps no table of its own."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, StepPatch

from stanmake.figures.sheet import Sheet
from stanmake.figures.ticks import Names


def read_marks(sheet: Sheet) -> pd.DataFrame:
    """A row for each point or corner of each mark, which `number` tells apart."""
    series = {id(mark): name for key in sheet.keys for name, mark in key.entries.items()}
    words, points = [], [np.empty((0, 2))]
    names: dict[str, dict[int, pd.Series]] = {"x": {}, "y": {}}
    for panel, ax in enumerate(sheet.axes, 1):
        for artist in (*ax.lines, *ax.collections, *ax.patches):
            for kind, corners in _shapes(ax, artist):
                words.append((panel, ax.get_title("left"), series.get(id(artist), ""), kind))
                points.append(corners)
        for side, axis in (("x", ax.xaxis), ("y", ax.yaxis)):
            if isinstance(formatter := axis.get_major_formatter(), Names):
                names[side][panel] = pd.Series(formatter.seq, axis.get_majorticklocs())
    marks = pd.DataFrame(words, columns=["panel", "title", "series", "mark"])
    marks["number"] = marks.index + 1
    table = marks.loc[marks.index.repeat([len(part) for part in points[1:]])].reset_index(drop=True)
    table[["x", "y"]] = np.concatenate(points)
    for side, by_panel in names.items():
        for panel, known in by_panel.items():
            own = table["panel"] == panel
            table.loc[own, f"{side}_name"] = table.loc[own, side].round().map(known)
    return table


def _shapes(ax: Axes, artist: Artist) -> Iterator[tuple[str, np.ndarray]]:
    """Nothing for guides, which are placed by the panel and not by its axes."""
    if isinstance(artist, PathCollection):
        yield "point", np.asarray(artist.get_offsets())
    elif not artist.get_transform().contains_branch(ax.transData):
        return
    elif isinstance(artist, Line2D):
        yield (
            "point" if artist.get_linestyle() == "None" else "line",
            np.asarray(artist.get_xydata()),
        )
    elif isinstance(artist, LineCollection | PolyCollection):
        kind = "line" if isinstance(artist, LineCollection) else "band"
        yield from ((kind, np.asarray(path.vertices)) for path in artist.get_paths())
    elif isinstance(artist, StepPatch):
        heights, edges, _ = artist.get_data()
        yield "bar", np.column_stack([(edges[1:] + edges[:-1]) / 2, heights])
    elif isinstance(artist, PathPatch):
        yield "box", np.asarray(artist.get_path().vertices)
