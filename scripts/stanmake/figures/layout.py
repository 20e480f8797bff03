"""Places a sheet's panels and keys, in one pass. All lengths are in inches.

Matplotlib's own layouts shrink the panels to make room for text, and cut what is still too long.
This one wraps the text to its panel and lets the figure grow, in a fraction of the time.
"""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator, NullFormatter

from stanmake.figures.lettering import Ruler
from stanmake.figures.sheet import Key, Sheet
from stanmake.figures.ticks import Names, tick_labels

EDGE, GAP, PAD, TICK = 0.05, 0.14, 0.05, 6 / 72
LEAST_WIDTH, LEAST_HEIGHT = 0.7, 0.3
# Of a panel's cell, for the names down its side.
NAMES_SHARE = 0.42
SLANT, LONGEST_SLANTED = math.radians(45), 3


@dataclass
class Box:
    """A panel's size, and the room that its text takes on each side."""

    ax: Axes
    width: float = 0
    height: float = 0
    x: float = 0
    left: float = 0
    right: float = 0
    top: float = 0
    bottom: float = 0
    # How far the ticks' labels reach from each axis.
    beside: float = 0
    below: float = 0
    least_width: float = LEAST_WIDTH
    least_height: float = LEAST_HEIGHT


def arrange(sheet: Sheet, ruler: Ruler, height: float | None, has_set_width: bool) -> None:
    """The sheet keeps its width, and gets this height, unless its text needs more."""
    if not sheet.rows:
        return
    rows = [[Box(ax) for ax in row.axes] for row in sheet.rows]
    share = height and (height - 0.7 * len(rows)) / sum(row.height for row in sheet.rows)
    for row, boxes in zip(sheet.rows, rows, strict=True):
        for box in boxes:
            box.height = max(LEAST_HEIGHT, row.height * (share or 1))
            cell = sheet.get_figwidth() / row.columns
            box.least_width = LEAST_WIDTH if has_set_width else min(0.3 * cell, 2)
            _fit_sides(sheet, box, ruler, cell)
    width = _set_widths(sheet, rows)
    for box in (box for boxes in rows for box in boxes):
        _fit_ends(sheet, box, ruler)
    keys = [_keys_under(sheet, boxes, ruler, width) for boxes in rows]
    tops = [max(box.top for box in boxes) for boxes in rows]
    bottoms = [max(box.bottom for box in boxes) for boxes in rows]
    key_heights = [max((size for _, _, size in own), default=0) for own in keys]
    heading = ruler.wrap(sheet.heading, 0.75 * width)
    above = EDGE + (ruler.height(heading) * 1.2 + GAP if heading else 0)
    taken = above + EDGE + sum(tops + bottoms + key_heights) + GAP * (len(rows) - 1)
    least = np.array([max(box.least_height for box in boxes) for boxes in rows])
    heights = np.maximum([row.height for row in sheet.rows], least)
    if height:
        spare = heights - least + 0.01
        heights = least + spare * max(0, height - taken - least.sum()) / spare.sum()
    total = taken + heights.sum()
    sheet.set_size_inches(width, total)
    if heading:
        sheet.text(EDGE / width, 1 - EDGE / total, heading, weight="bold", size="large", va="top")
    y = total - above
    for number, boxes in enumerate(rows):
        y -= tops[number] + heights[number]
        for box in boxes:
            box.height = heights[number]
            _place(sheet, box, y, ruler)
        y -= bottoms[number]
        for legend, centre, _ in keys[number]:
            legend.set_bbox_to_anchor((centre / width, (y - PAD) / total))
        y -= key_heights[number] + GAP


def _ticks(axis: Axis) -> tuple[list[float], list[str]]:
    """Those in view, with their labels."""
    formatter, ticks = axis.get_major_formatter(), list(axis.get_majorticklocs())
    if isinstance(formatter, Names):
        return ticks, list(formatter.seq)
    low, high = sorted(axis.get_view_interval())
    ticks = [tick for tick in ticks if low - 1e-9 * (high - low) <= tick <= high + 1e-9 * abs(high)]
    if isinstance(formatter, NullFormatter):
        return ticks, [""] * len(ticks)
    return ticks, tick_labels(ticks, axis.get_scale() != "linear")


def _fix(axis: Axis, ticks: list[float], labels: list[str]) -> None:
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(FixedFormatter(labels))


def _shares(axis: Axis, ticks: list[float]) -> np.ndarray:
    """How far along its axis each tick is, from 0 to 1."""
    low, high, *placed = axis.get_transform().transform([*axis.get_view_interval(), *ticks])
    return (np.array(placed) - low) / (high - low)


def _stride(places: np.ndarray, size: float) -> int:
    """Every how many ticks a label of this size has room."""
    strides = range(1, len(places))
    return next((k for k in strides if np.abs(np.diff(places[::k])).min() >= size), 1)


def _fit_sides(sheet: Sheet, box: Box, ruler: Ruler, cell: float) -> None:
    ax = box.ax
    if not ax.axison:
        return
    ticks, labels = _ticks(ax.yaxis)
    if isinstance(ax.yaxis.get_major_formatter(), Names):
        labels = [ruler.wrap(name, NAMES_SHARE * cell) for name in labels]
        sizes = np.array([ruler.height(label) for label in labels])
        spaces = np.abs(np.diff(_shares(ax.yaxis, ticks)))
        needed = ((sizes[1:] + sizes[:-1]) / 2 + 0.02) / spaces
        box.least_height = max(box.least_height, *needed, *sizes)
    else:
        step = _stride(box.height * _shares(ax.yaxis, ticks), ruler.line)
        ticks, labels = ticks[::step], labels[::step]
    _fix(ax.yaxis, ticks, labels)
    title = ruler.wrap(ax.get_ylabel(), max(box.height, box.least_height, 0.9))
    ax.yaxis.label.set_text(title)
    box.beside = TICK + ruler.width(*labels)
    box.left = box.beside + (ruler.height(title) + PAD if title else 0)
    box.least_height = max(box.least_height, ruler.width(title) - 2 * PAD)
    if asides := [text.get_text() for text in sheet.asides.get(ax, [])]:
        box.right = GAP + ruler.width(*asides)
        box.least_height = max(box.least_height, ruler.line * len(asides))
    ticks, labels = _ticks(ax.xaxis)
    if isinstance(ax.xaxis.get_major_formatter(), Names):
        words = [ruler.wrap(name, 0) for name in labels]
        if (ruler.width(*words) + PAD) * len(words) > cell - box.left - GAP:
            # Slanted names reach to the left, the first ones perhaps past the panel.
            reach = np.array([ruler.width(ruler.wrap(name, LONGEST_SLANTED)) for name in labels])
            starts = reach * math.cos(SLANT) - box.least_width * _shares(ax.xaxis, ticks)
            box.left = max(box.left, *(starts + ruler.line))
            box.right = max(box.right, ruler.line)
    elif ticks:
        room = (1 - _shares(ax.xaxis, ticks)[-1]) * LEAST_WIDTH
        box.right = max(box.right, ruler.width(labels[-1]) / 2 - room)
        box.left = max(box.left, ruler.width(labels[0]) / 2)
    longest = ruler.width(
        *(ruler.wrap(text, 0) for text in (ax.get_xlabel(), ax.get_title("left")))
    )
    box.least_width = max(box.least_width, longest - box.right)


def _set_widths(sheet: Sheet, rows: list[list[Box]]) -> float:
    """Gives each box its place across the page. Returns the page's width."""
    grids: dict[int, list[list[Box]]] = {}
    for row, boxes in zip(sheet.rows, rows, strict=True):
        columns = grids.setdefault(row.columns, [[] for _ in range(row.columns)])
        for column, box in zip(columns, boxes, strict=False):
            column.append(box)
    width, taken = sheet.get_figwidth(), {}
    for count, columns in grids.items():
        for column in filter(None, columns):
            left, right = max(box.left for box in column), max(box.right for box in column)
            for box in column:
                box.left, box.right = left, right
        sides = sum(column[0].left + column[0].right for column in columns if column)
        taken[count] = 2 * EDGE + sides + GAP * (count - 1)
        least = max(box.least_width for column in columns for box in column)
        width = max(width, taken[count] + count * least)
    for row, boxes in zip(sheet.rows, rows, strict=True):
        x = EDGE
        for box in boxes:
            box.x, box.width = x + box.left, (width - taken[row.columns]) / row.columns
            x = box.x + box.width + box.right + GAP
    return width


def _fit_ends(sheet: Sheet, box: Box, ruler: Ruler) -> None:
    ax = box.ax
    title = ruler.wrap(ax.get_title("left"), box.width + box.right)
    ax.set_title(title)
    box.top = max(ruler.height(title) + PAD, (ruler.line + 2 * PAD) if ax in sheet.letters else 0)
    if not ax.axison:
        for text in ax.texts:
            text.set_text(ruler.wrap(text.get_text(), box.width))
        return
    ticks, labels = _ticks(ax.xaxis)
    places = box.width * _shares(ax.xaxis, ticks)
    if isinstance(ax.xaxis.get_major_formatter(), Names):
        room = min(np.diff(places), default=box.width) - PAD
        wrapped = [ruler.wrap(name, room) for name in labels]
        if ruler.width(*wrapped) <= room:
            labels, step, depth = wrapped, 1, ruler.height(*wrapped)
        else:
            labels = [ruler.wrap(name, LONGEST_SLANTED) for name in labels]
            step = _stride(places, ruler.line / math.sin(SLANT) * 0.8)
            depth = (ruler.width(*labels) + ruler.height(*labels)) * math.sin(SLANT)
            ax.tick_params("x", labelrotation=math.degrees(SLANT), labelrotation_mode="xtick")
    else:
        step, depth = _stride(places, ruler.width(*labels) + PAD), ruler.height(*labels)
    _fix(ax.xaxis, ticks[::step], labels[::step])
    # A title may be wider than its axis, as far as there is room on both sides.
    title = ruler.wrap(ax.get_xlabel(), box.width + 2 * min(box.left, box.right))
    ax.xaxis.label.set_text(title)
    box.below = TICK + depth
    box.bottom = box.below + (ruler.height(title) + PAD if title else 0)


def _keys_under(
    sheet: Sheet, boxes: list[Box], ruler: Ruler, width: float
) -> list[tuple[Legend, float, float]]:
    """The keys that follow a row, each with its centre and its height."""
    found = []
    for key in sheet.keys:
        if (key.axes or sheet.rows[-1].axes)[-1] not in [box.ax for box in boxes]:
            continue
        own = [box for box in boxes if box.ax in key.axes or not key.axes]
        start = min(box.x - box.left for box in own)
        end = max(box.x + box.width + box.right for box in own) if key.axes else width - EDGE
        legend = _legend(sheet, key, ruler, end - start)
        extent = legend.get_window_extent(ruler.renderer)
        # Under the middle of the axes, where it is narrow enough.
        middle = (own[0].x + (own[-1].x + own[-1].width if key.axes else end)) / 2
        half = extent.width / sheet.dpi / 2
        centre = min(max(middle, start + half), end - half)
        found.append((legend, centre, extent.height / sheet.dpi + PAD))
    return found


def _legend(sheet: Sheet, key: Key, ruler: Ruler, room: float) -> Legend:
    # A mark and the spaces round it, as the theme has them.
    mark = 2.5 * ruler.line
    labels = [ruler.wrap(label, room - mark) for label in key.entries]
    handles, title = list(key.entries.values()), ruler.wrap(key.title, room)
    if sum(ruler.width(text) + mark for text in [*filter(None, [title]), *labels]) <= room:
        if title:
            handles, labels, title = [Line2D([], [], ls=""), *handles], [f"{title}:", *labels], ""
        columns = len(labels)
    else:
        lines = math.ceil(len(labels) / max(1, room // (ruler.width(*labels) + mark)))
        columns = math.ceil(len(labels) / lines)
    return sheet.legend(handles, labels, title=title, loc="upper center", ncols=columns)


def _place(sheet: Sheet, box: Box, y: float, ruler: Ruler) -> None:
    ax, (width, height) = box.ax, sheet.get_size_inches()
    ax.set_position((box.x / width, y / height, box.width / width, box.height / height))
    ax.xaxis.set_label_coords(0.5, -(box.below + PAD) / box.height)
    ax.yaxis.set_label_coords(-(box.beside + PAD) / box.width, 0.5)
    for text in sheet.asides.get(ax, []):
        text.set_x(1 + box.right / box.width)
    if letter := sheet.letters.get(ax):
        corner = (box.x - box.left) / width, (y + box.height + box.top) / height
        sheet.text(*corner, letter, weight="bold", size="large", va="top")
