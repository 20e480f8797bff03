"""Finds the table among a file's cells: its header, and which rows are data."""

import re
from dataclasses import replace
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stanmake.data.cells import BLANK, GAPS, clean, is_number
from stanmake.data.read_grid import Grid, NotTheTable
from stanmake.errors import UserError, counted, shorten

EDGE_ROWS = 100
SUMMARY = re.compile(
    r"((grand|overall|column) )?(totals?|sums?|means?|averages?|avg|median|st\.? ?dev|"
    r"summe|gesamt|mittelwert|totaal|totale|somme|suma|moyenne|promedio)( ?\(.*\))?[:.]?",
    re.IGNORECASE,
)
FOOTNOTE = re.compile(r"[*†#]|```|(notes?|sources?)\b|(\S+ ){4}", re.IGNORECASE)
UNIT = re.compile(
    r"[(\[].*[)\]]|-|%|°.?|units?|counts?|n|no\.|days?|years?|min|h|ha|pp[mb]|"
    r"[kcmµμn]?(g|m|l|s|mol)[23²³]?( ?[/ ].+)?",
    re.IGNORECASE,
)

type Rows = dict[int, list[str]]


def find_table(grid: Grid, header_row: int | None, notes: list[str]) -> tuple[list[str], Grid]:
    """The column names, and the grid cut down to its data rows."""
    rows = _filled_rows(grid)
    if not len(rows):
        raise NotTheTable(f"{grid.name} is empty. Save or export the table again.")
    if header_row is None:
        header = _find_header(grid, _cells(grid, rows[:EDGE_ROWS]))
    elif header_row in grid.lines[rows]:
        header = int(np.searchsorted(grid.lines, header_row))
    else:
        raise UserError(
            f"{grid.name}, {grid.unit} {header_row}: there is nothing here. "
            f"Set `header_row` to the {grid.unit} of the column names, counting from 1."
        )
    if skipped := int(np.searchsorted(rows, header)):
        notes.append(
            f"The column names were taken from {grid.unit} {grid.lines[header]}, "
            f"skipping {counted(skipped, 'title ' + grid.unit)}."
        )
    rows = rows[skipped + 1 :]
    names = _cells(grid, np.array([header]))[header]

    top = _cells(grid, rows[:EDGE_ROWS])
    numeric = _numeric_columns(top)
    extras = dict(_footer(grid, rows, names, numeric))
    rows = rows[: len(rows) - len(extras)]
    if len(rows) > 1 and _holds_units(top[rows[0]], numeric):
        extras[rows[0]], rows = "units", rows[1:]
    for row, kind in sorted(extras.items()):
        text = shorten(" ".join(filter(None, _cells(grid, np.array([row]))[row])), 40)
        notes.append(f"{grid.unit.title()} {grid.lines[row]} ('{text}') was left out as {kind}.")
    if not len(rows):
        raise UserError(
            f"{grid.place(header)}: there are column names but no data below them. "
            "Save or export the whole table."
        )
    if grid.widths is not None:
        names = _align_names(grid, grid.widths, names, header, rows)
    columns = [_take(column, rows) for column in grid.columns]
    return names, replace(grid, columns=columns, lines=grid.lines[rows], widths=None)


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    return column.slice(rows[0], len(rows)) if is_run else column.take(rows)


def _cells(grid: Grid, rows: np.ndarray) -> Rows:
    columns = [map(clean, _take(column, rows).to_pylist()) for column in grid.columns]
    return dict(zip(rows.tolist(), map(list, zip(*columns, strict=True)), strict=True))


def _is_blank(column: pa.ChunkedArray) -> np.ndarray:
    return pc.equal(pc.utf8_trim(column, BLANK), "").to_numpy()


def _filled_rows(grid: Grid) -> np.ndarray:
    blank = np.ones(len(grid.lines), dtype=bool)
    for column in grid.columns:
        if blank.any():
            blank[blank] = _is_blank(_take(column, np.flatnonzero(blank)))
    return np.flatnonzero(~blank)


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _numeric_columns(rows: Rows) -> list[int]:
    """Judged from the last rows given, which are the furthest from any title."""
    columns = zip(*list(rows.values())[-min(10, len(rows) // 2 + 1) :], strict=True)
    kinds = [[is_number(cell) for cell in column if cell not in GAPS] for column in columns]
    return [position for position, kind in enumerate(kinds) if sum(kind) * 2 > len(kind)]


def _find_header(grid: Grid, top: Rows) -> int:
    """The first row about as wide as the table, unless a fuller row of words comes before data."""
    top = dict(dropwhile(lambda item: item[1][0].startswith("# "), top.items())) or top
    widest = max(len(_filled(cells)) for cells in top.values())
    numeric = _numeric_columns(top)
    header, most_names = None, 0
    for row, cells in top.items():
        filled = _filled(cells)
        names = len(set(filled))
        is_words = not any(is_number(cell) or cell in GAPS for cell in filled)
        names_numbers = is_words and bool(numeric) and all(cells[column] for column in numeric)
        if header is None:
            # Above row names, the first cell is empty.
            if len(filled) * 2 > widest or (widest == 2 and numeric and is_words and not cells[0]):
                header, most_names = row, 0 if filled[0].endswith(":") else names
        elif names_numbers and names > most_names and not _holds_units(cells, numeric):
            header, most_names = row, names
        elif len(filled) == widest and not is_words:
            break
    assert header is not None, "the widest row qualifies"
    if all(map(is_number, _filled(top[header]))) and (top[header][0] or header != min(top)):
        raise UserError(
            f"{grid.place(header)}: there are numbers where column names should be. Add a row of "
            f"names, or set `header_row` under `data` to the {grid.unit} that has them."
        )
    return header


def _holds_units(cells: list[str], numeric: list[int]) -> bool:
    units = _filled([cells[column] for column in numeric])
    # A label beside them, or a number, makes it a data row with stray words.
    others = [cell for cell in _filled(cells) if not UNIT.fullmatch(cell)]
    is_weak = len(units) < 2 or set(units) == {"-"}
    if any(map(is_number, others)) or (others and is_weak):
        return False
    return bool(units) and all(map(UNIT.fullmatch, units))


def _footer(
    grid: Grid, rows: np.ndarray, names: list[str], numeric: list[int]
) -> list[tuple[int, str]]:
    """The totals and footnotes at the end, each with what it is."""
    found: list[tuple[int, str]] = []
    if len(_filled(names)) < 2 and not numeric:
        return found
    for position in range(len(rows) - 1, max(len(rows) - EDGE_ROWS, 0), -1):
        row = int(rows[position])
        cells = _cells(grid, rows[position : position + 1])[row]
        words = [cell for cell in cells if cell not in GAPS and not is_number(cell)]
        if not words:
            break
        column = cells.index(words[0])
        is_alone = len(_filled(cells)) == 1 and not any(cells[1:])
        is_apart = grid.lines[row] > grid.lines[rows[position - 1]] + 1
        is_short = grid.widths is not None and grid.widths[row] < len(_filled(names))
        is_marked = column == 0 and FOOTNOTE.match(words[0]) is not None
        # Separators in a sentence spill it into the columns of numbers.
        is_prose = len(words) == len(_filled(cells)) and any(cells[spot] for spot in numeric)
        if len(set(words)) == 1 and SUMMARY.fullmatch(words[0]):
            # A label that data rows have too is a level, such as total beside dissolved.
            if pc.index(_take(grid.columns[column], rows[:position]), words[0]).as_py() >= 0:
                break
            found.append((row, "a summary of the rows above"))
        elif (is_marked and (is_alone or is_short or is_prose)) or (
            is_alone and (is_apart or is_short or (0 in numeric and len(numeric) > 1))
        ):
            found.append((row, "a footnote"))
        else:
            break
    return found


def _align_names(
    grid: Grid, widths: np.ndarray, names: list[str], header: int, rows: np.ndarray
) -> list[str]:
    """Refuse lines with too few or too many cells, but allow for R's unnamed row names."""
    width = int(widths[header])
    named = max(position for position, name in enumerate(names, 1) if name or position == 1)
    too_long = np.zeros(len(rows), dtype=bool)
    for column in grid.columns[width:]:
        too_long |= ~_is_blank(_take(column, rows))
    # Unquoted decimal commas also make lines one cell too long.
    may_be_from_r = grid.separator != "," or grid.quoted
    if may_be_from_r and too_long.any() and (widths[rows] == width + 1).all():
        row_names = _take(grid.columns[0], rows)
        if len(row_names.unique()) == len(rows):
            return ["", *names[:-1]]
    ragged = rows[too_long | (widths[rows] < named)]
    if len(ragged):
        raise UserError(
            *(
                f"{grid.place(row)}: {counted(int(widths[row]), 'cell')}, but the header "
                f"(line {grid.lines[header]}) has {width}. Give each line one cell a column and "
                f"quote cells that hold {grid.separator!r}, or set `separator` or `header_row`."
                for row in ragged[:5]
            )
        )
    return names
