"""Finds the table among a file's cells: its header, and which rows are data."""

import re
from itertools import dropwhile, takewhile

import numpy as np
import pyarrow.compute as pc

from stanmake.data.read_grid import Grid, Notes, NotTheTable, Options
from stanmake.data.spellings import AMOUNT, BLANK, UNIT, clean, is_gap, is_number, to_number
from stanmake.errors import UserError, counted, shorten

EDGE_ROWS = 100
FOOTNOTE = re.compile(r"[*†#]|```|(notes?|sources?)\b|(\S+ ){4}", re.IGNORECASE)
UNIT_CELL = re.compile(rf"[(\[].*[)\]]|-|units?|counts?|n|no\.|{UNIT}", re.IGNORECASE)
# A column of this name may well be the one that holds the rows' labels.
LABEL_NAME = re.compile(r"(.*[_. ])?(id|no|nr|number|name|site|plot|sample|species)", re.IGNORECASE)
# What R writes without quotes.
R_VALUE = re.compile(r"TRUE|FALSE|[\d :-]+")

type Row = list[str]


def find_table(grid: Grid, options: Options, notes: Notes) -> tuple[list[str], Grid]:
    """The column names, and the grid cut down to its data rows."""
    rows = _filled_rows(grid, first_column=0)
    if not len(rows):
        raise NotTheTable(f"{grid.name} is empty. Save or export the table again.")
    if options.header_row is None:
        header = rows[_find_header(_cells(grid, rows[:EDGE_ROWS]))]
        if titles := int((rows < header).sum()):
            notes.changes.append(
                f"The column names were taken from {grid.unit} {grid.lines[header]}, "
                f"leaving out {counted(titles, 'title ' + grid.unit)}."
            )
    elif options.header_row in grid.lines[rows]:
        header = np.searchsorted(grid.lines, options.header_row)
    else:
        raise UserError(
            f"{grid.name}, {grid.unit} {options.header_row}: there is nothing here. "
            f"Set `header_row` to the {grid.unit} of the column names, counting from 1."
        )
    rows = rows[rows > header + (options.skip_rows or 0)]
    if not len(rows):
        raise UserError(
            f"{grid.place(header)}: there are column names but no data below them. "
            "Save or export the whole table."
        )
    names, top = _cells(grid, np.array([header]))[0], _cells(grid, rows[:EDGE_ROWS])
    numeric = _numeric_columns(top)
    if options.header_row is None and _is_data(names, top, numeric):
        raise UserError(
            f"{grid.place(header)}: there are data where column names should be. Add a row of "
            f"names, or set `header_row` under `data` to the {grid.unit} that has them."
        )
    extras = dict.fromkeys(_footnotes(grid, rows, names, numeric), "a footnote")
    rows = rows[: len(rows) - len(extras)]
    if options.skip_rows is None and len(rows) > 1:
        captions = list(takewhile(lambda row: _is_caption(row, numeric, options), top))
        if len(captions) < 2 and _holds_units(top[0], numeric):
            extras[rows[0]], rows = "units", rows[1:]
        elif captions:
            raise UserError(
                f"{grid.place(rows[0])}: there are words here above each column's numbers. To "
                f"leave them out, add `skip_rows: {rows[len(captions) - 1] - header}` under "
                "`data`; if they are data, `skip_rows: 0`."
            )
    for row, kind in sorted(extras.items()):
        text = shorten(" ".join(_filled(_cells(grid, np.array([row]))[0])), 40)
        notes.changes.append(
            f"{grid.unit.title()} {grid.lines[row]} ('{text}') was left out as {kind}."
        )
    data = grid.take(rows)
    if grid.widths is not None:
        names = _align_names(data, names, grid.take(np.array([header])), options, notes)
    return names, data


def _cells(grid: Grid, rows: np.ndarray) -> list[Row]:
    columns = [map(clean, column.to_pylist()) for column in grid.take(rows).columns]
    return [list(row) for row in zip(*columns, strict=True)]


def _filled_rows(grid: Grid, first_column: int) -> np.ndarray:
    blank = np.ones(len(grid.lines), dtype=bool)
    for column in grid.columns[first_column:]:
        cells = column if blank.all() else column.filter(blank)
        blank[blank] = pc.equal(pc.utf8_trim(cells, BLANK), "").fill_null(False).to_numpy()
    return np.flatnonzero(~blank)


def _filled(cells: Row) -> Row:
    return [cell for cell in cells if cell]


def _is_word(cell: str) -> bool:
    return not (is_gap(cell) or is_number(cell))


def _numeric_columns(rows: list[Row]) -> list[int]:
    """Judged from the last rows given, which are the furthest from any title."""
    columns = zip(*rows[-min(10, len(rows) // 2 + 1) :], strict=True)
    kinds = [[is_number(cell) for cell in column if not is_gap(cell)] for column in columns]
    return [position for position, kind in enumerate(kinds) if sum(kind) * 2 > len(kind)]


def _find_header(top: list[Row]) -> int:
    """The first row about as wide as the table, unless a fuller row of words comes before data."""
    rows = list(dropwhile(lambda row: top[row][0].startswith("# "), range(len(top)))) or [0]
    widest = max(len(_filled(top[row])) for row in rows)
    numeric = _numeric_columns(top)
    header, most_names = None, 0
    for row in rows:
        cells, filled = top[row], _filled(top[row])
        is_words = all(map(_is_word, filled))
        names_numbers = is_words and bool(numeric) and all(cells[column] for column in numeric)
        if header is None:
            # Above row names, the first cell is empty or left out.
            if len(filled) * 2 > widest or (widest == 2 and is_words and _is_corner(top, row)):
                header, most_names = row, 0 if filled[0].endswith(":") else len(set(filled))
        elif names_numbers and len(set(filled)) > most_names and not _holds_units(cells, numeric):
            header, most_names = row, len(set(filled))
        elif len(filled) == widest and not is_words:
            break
    assert header is not None, "the widest row qualifies"
    return header


def _is_corner(top: list[Row], row: int) -> bool:
    """Whether a lone name heads the second of two columns."""
    return not top[row][0] or not all(map(_is_word, _filled(top[row + 1])))


def _is_data(names: Row, top: list[Row], numeric: list[int]) -> bool:
    """Whether a supposed header is just like the rows below it."""
    if not names[0] or any(_is_word(names[column]) for column in numeric):
        return False
    if any(name == row[at] for row in top for at, name in enumerate(names) if _is_word(name)):
        return True
    numbers = [to_number(name.replace(",", "."), ",") for name in names if is_number(name)]
    # Years, depths or the labels of a matrix may head columns.
    is_series = len(numbers) > 2 or all(1800 < number < 2200 for number in numbers)
    is_series &= bool((np.diff(numbers) > 0).all()) and len(numbers) < len(_filled(names))
    return bool(numbers) and not is_series and top[0][0] not in names[1:]


def _holds_units(cells: Row, numeric: list[int]) -> bool:
    units = _filled([cells[column] for column in numeric])
    # A label beside them, or a number, makes it a data row with stray words.
    others = [cell for cell in _filled(cells) if not UNIT_CELL.fullmatch(cell)]
    is_weak = len(units) < 2 or set(units) == {"-"}
    if any(map(is_number, others)) or (others and is_weak):
        return False
    return bool(units) and all(map(UNIT_CELL.fullmatch, units))


def _is_caption(cells: Row, numeric: list[int], options: Options) -> bool:
    """Whether a row describes the columns. One mark throughout, such as n.d., is a gap's."""
    texts = {cells[column] for column in numeric if not is_gap(cells[column])}
    if any(is_number(text) or AMOUNT.fullmatch(text) or text in options.missing for text in texts):
        return False
    return len(texts) > 1 or any(len(text) > 15 for text in texts)


def _footnotes(grid: Grid, rows: np.ndarray, names: Row, numeric: list[int]) -> list[int]:
    """The rows at the end that hold a remark, and no number."""
    found: list[int] = []
    if len(_filled(names)) < 2 and not numeric:
        return found
    for row, above in zip(rows[:-EDGE_ROWS:-1], rows[-2::-1], strict=False):
        cells = _cells(grid, np.array([row]))[0]
        is_alone = not any(cells[1:])
        is_short = grid.widths is not None and grid.widths[row] < len(_filled(names))
        # Separators in a sentence spill it into the columns of numbers.
        is_prose = all(map(_is_word, _filled(cells))) and any(cells[at] for at in numeric)
        is_marked = FOOTNOTE.match(cells[0]) and (is_alone or is_short or is_prose)
        is_apart = row > above + 1 or is_short or (0 in numeric and len(numeric) > 1)
        if not (_is_word(cells[0]) and (is_marked or (is_alone and is_apart))):
            break
        found.append(row)
    return found


def _align_names(data: Grid, names: Row, header: Grid, options: Options, notes: Notes) -> Row:
    """Refuse lines with too few or too many cells, but allow for R's unnamed row names."""
    assert data.widths is not None and header.widths is not None
    width, too_long = int(header.widths[0]), _filled_rows(data, int(header.widths[0]))
    remedy = "or set `separator` or `header_row`"
    if options.row_names is not False and (data.widths == width + 1).all():
        is_from_r = _has_row_names(data, names)
        if options.row_names or (is_from_r and len(too_long)):
            sentence = "Each line has one cell more than the header: the first was read as its name"
            (notes.remarks if options.row_names else notes.changes).append(sentence + ".")
            return ["", *names[:-1]]
        if is_from_r and data.declared[0, 0] and data.columns[0][0].as_py() == "1":
            too_long = np.array([0])  # The last cell may be a gap, or a spare separator.
        remedy = "or say under `data` whether each line starts with a row name: `row_names: true`"
    named = max(position for position, name in enumerate(names, 1) if name or position == 1)
    for row in np.union1d(too_long, np.flatnonzero(data.widths < named))[:1]:
        raise UserError(
            f"{data.place(row)}: {counted(int(data.widths[row]), 'cell')}, but the header "
            f"(line {header.lines[0]}) has {width}. Give each line one cell a column and quote "
            f"cells that hold {data.separator!r}, {remedy}."
        )
    return names


def _has_row_names(data: Grid, names: Row) -> bool:
    """Whether the lines are just as R's write.table makes them."""
    top, quoted = _cells(data, np.arange(min(EDGE_ROWS, len(data.declared)))), data.declared
    if not top or len(data.columns[0].unique()) < len(data.lines):
        return False
    is_numbered = all(row[0].isdecimal() for row in top)
    could_be_named = LABEL_NAME.fullmatch(names[0])
    if not quoted[:, 0].all():
        # A comma inside a cell, or a last column of remarks, also makes lines too long.
        is_matrix = data.separator == "\t" and not any(_is_word(row[-1]) for row in top)
        return not could_be_named and (is_matrix or (is_numbered and data.separator != ","))
    bare = np.array(top)[~quoted[: len(top)]]
    is_from_r = all(not _is_word(cell) or R_VALUE.fullmatch(cell) for cell in bare)
    return is_from_r and bool(is_numbered or quoted[:, 1].any() or not could_be_named)
