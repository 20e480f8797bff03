"""A model as a directed graph, from causes on the left to the data on the right."""

import unicodedata
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from stanmake.analysis.results import Results
from stanmake.figures import theme
from stanmake.figures.lettering import LONGEST
from stanmake.figures.sheet import Sheet
from stanmake.models.base import Node

# In inches.
ROW, GAP, BOX_HEIGHT, LETTER, MARGIN = 0.34, 0.5, 0.24, 0.063, 0.12
MOST_ALIKE = 6
KEY = [
    Node("stochastic, unknown", True, False),
    Node("stochastic, observed", True, True),
    Node("deterministic, unknown", False, False),
    Node("fixed, known", False, True),
]
# A node; or a point where the edge between two nodes crosses a column.
Place = str | tuple[str, str, int]


def draw(results: Results, fit: str) -> Sheet:
    nodes = _merged(results.study.fits[fit].model.graph())
    columns, routes = _arranged(nodes)
    widths = [
        max(_width(place) for place in column if isinstance(place, str)) for column in columns
    ]
    key_width = sum(_width(node.name) + MARGIN for node in KEY) - MARGIN
    span = sum(widths) + GAP * (len(columns) - 1)
    width, height = max(span, key_width) + 2 * MARGIN, ROW * (max(map(len, columns)) + 1.7)
    figure = Sheet(width, height)
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    ax.set_axis_off()

    def box(node: Node, x: float, y: float, size: float) -> None:
        style = f"round,pad=0,rounding_size={BOX_HEIGHT / 2}" if node.stochastic else "square,pad=0"
        fill = "#CFE3F1" if node.known else "white"
        ax.add_patch(
            FancyBboxPatch(
                (x - size / 2, y - BOX_HEIGHT / 2),
                size,
                BOX_HEIGHT,
                style,
                fc=fill,
                ec=theme.INK,
                lw=0.7,
            )
        )
        ax.text(x, y, node.name, ha="center", va="center_baseline", size=7.5)

    left, at = (width - span) / 2, dict[Place, tuple[float, float, float]]()
    for column, size in zip(columns, widths, strict=True):
        for row, place in enumerate(column):
            at[place] = left, left + size, height / 2 + ROW * (0.7 + (len(column) - 1) / 2 - row)
            if isinstance(place, str):
                box(nodes[place], left + size / 2, at[place][2], size)
        left += size + GAP
    for route in routes:
        points = [(x, at[place][2]) for place in route for x in at[place][:2]][1:-1]
        ax.add_patch(
            FancyArrowPatch(
                path=Path(points), arrowstyle="-|>", mutation_scale=7, color=theme.GREY, lw=0.7
            )
        )
    left = (width - key_width) / 2
    for node in KEY:
        box(node, left + _width(node.name) / 2, 0.6 * ROW, _width(node.name))
        left += _width(node.name) + MARGIN
    ax.axhline(1.25 * ROW, color=theme.PALE, lw=0.6)
    figure.numbers.append(
        pd.DataFrame(
            [(n.name, n.stochastic, n.known, "; ".join(n.parents)) for n in nodes.values()],
            columns=["node", "stochastic", "known", "parents"],
        )
    )
    return figure


def _width(name: str) -> float:
    broad = sum(letter in "mw" or letter.isupper() for letter in name)
    square = sum(unicodedata.east_asian_width(letter) in "WF" for letter in name)
    return 0.16 + LETTER * (min(len(name), LONGEST) + 0.4 * broad + 0.8 * square)


def _merged(nodes: list[Node]) -> dict[str, Node]:
    """Many sources of one kind that feed the same nodes become one."""
    alike, renamed = defaultdict(list), dict[str, str]()
    for node in (node for node in nodes if not node.parents):
        children = tuple(other.name for other in nodes if node.name in other.parents)
        alike[children, node.stochastic, node.known].append(node.name)
    for names in (names for names in alike.values() if len(names) > MOST_ALIKE):
        rest = names[MOST_ALIKE - 1 :]
        renamed |= dict.fromkeys(rest, f"{rest[0]} and {len(rest) - 1} more")
    merged = {}
    for node in nodes:
        parents = tuple(dict.fromkeys(renamed.get(parent, parent) for parent in node.parents))
        name = renamed.get(node.name, node.name)
        merged[name] = replace(node, name=name, parents=parents)
    return merged


def _arranged(nodes: dict[str, Node]) -> tuple[list[list[Place]], list[list[Place]]]:
    """Columns of places, and each edge's route through them. Parents come before their children."""
    depth = dict.fromkeys(nodes, 0)
    for node in reversed(nodes.values()):
        for parent in node.parents:
            depth[parent] = max(depth[parent], depth[node.name] + 1)
    columns: list[list[Place]] = [
        [n for n in nodes if depth[n] == d] for d in range(max(depth.values()) + 1)
    ]
    routes: list[list[Place]] = []
    for node in nodes.values():
        for parent in node.parents:
            between = [
                (parent, node.name, d) for d in range(depth[parent] - 1, depth[node.name], -1)
            ]
            for place in between:
                columns[place[2]].append(place)
            routes.append([parent, *between, node.name])
    children = defaultdict(list)
    for start, end in (pair for route in routes for pair in pairwise(route)):
        children[start].append(end)
    # Sorting each column by where its edges lead removes most crossings.
    for nearer, column in pairwise(columns):
        rows = {
            place: np.mean([nearer.index(c) for c in children[place]] or [0]) for place in column
        }
        column.sort(key=rows.__getitem__)
    return columns[::-1], routes
