"""Splits CSV and its relatives into cells. Arrow's parser does all the splitting."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from stanmake.data.read_grid import SAMPLE_ROWS, Grid, Notes, NotTheTable, Options, check_size
from stanmake.data.spellings import NUMBER, is_number
from stanmake.decoding import decode
from stanmake.errors import UserError

# On a tie the earlier wins: commas also stand inside numbers and prose.
SEPARATORS = "\t;,|"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
BLOCK_BYTES = 2**23
# Ends each text, so that an unclosed quote shows by swallowing it.
EMPTY_ROW = "\n\n"
OTHER_FORMATS = {
    "a web page (HTML)": r"\s*(<\?xml.*\s*)?<(!doctype|!--|(html|head|body|table|div|meta|p)[\s>])",
    "XML": r"\s*<\?xml",
    "JSON": r'\s*(\{\s*["}]|\[\s*[\[\]{"])',
    "binary data, or text that needs `encoding`": r"%PDF|([^\0-\x08]{0,50}[\0-\x08]){6}",
}


def read_text(raw: bytes, name: str, options: Options, notes: Notes) -> Grid:
    text, encoding = decode(raw, options.encoding)
    for kind, start in OTHER_FORMATS.items():
        if re.match(start, text, re.IGNORECASE):
            raise NotTheTable(
                f"{name} is {kind}, not a table that stanmake reads. Save the table as "
                "CSV UTF-8 or xlsx. A url must lead straight to the file, with no signing in."
            )
    if encoding == "latin-1" and not options.encoding:
        raise UserError(f"{name} is in an unusual encoding. Save it as UTF-8, or set `encoding`.")
    if not (options.encoding or encoding.startswith("utf")):
        notes.remarks.append(f"Text was read as {encoding}; if letters look wrong, set `encoding`.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator = SEPARATOR_NAMES.get(options.separator or "", options.separator)
    if stated := re.match(r'"?sep=(.)"?[,;\t ]*(?=\n)', text, re.IGNORECASE):
        separator, text = separator or stated[1], text[stated.end() :]
    head = "\n".join(text[:BLOCK_BYTES].split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]) + EMPTY_ROW
    text += EMPTY_ROW
    separator = separator or _find_separator(head)
    if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
        raise UserError(f'{name}: `separator` must be one plain character, such as ";", or tab.')

    usual = max(_widths(head, separator).most_common(1), default=(1, 0))[0]
    columns, widths = _split(text, name, separator, usual)
    lines = _first_lines(text, name, separator, columns, widths)
    # Tripled quotes leave a cell's own quotes in it.
    quoted = _split(head.replace('"', '"""'), name, separator, len(columns))[0][: len(columns)]
    declared = np.column_stack([pc.starts_with(c, '"').fill_null(False) for c in quoted])
    return Grid(name, columns, lines, declared[:-1], separator, widths)


def _parse(text: str, separator: str, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows that have `width` cells or none, and the others."""
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?= |$)", "", text)
    elif '"' in text:
        text = re.sub(f'{re.escape(separator)} +"(?!")', lambda _: separator + '"', text)
    keys, others = [str(position) for position in range(width)], list[csv.InvalidRow]()

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    content = pa.py_buffer(text.encode())
    parse = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    parse.newlines_in_values = '"' in text
    convert = csv.ConvertOptions(
        column_types=dict.fromkeys(keys, pa.string()),
        check_utf8=False,
        null_values=["NA"],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    read = csv.ReadOptions(column_names=keys, block_size=BLOCK_BYTES)
    with suppress(pa.ArrowInvalid):
        return csv.read_csv(content, read, parse, convert), others
    # Only on one thread does Arrow know the numbers of the other rows.
    read.use_threads, parse.invalid_row_handler = False, set_aside
    return csv.read_csv(content, read, parse, convert), others


def _widths(head: str, separator: str) -> Counter[int]:
    """How many rows have each number of cells, from two up."""
    return Counter(row.actual_columns for row in _parse(head, separator, 1)[1])


def _find_separator(head: str) -> str:
    """The character that cuts the most lines into equally many cells."""
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    is_one_name = lines and "," not in lines[0] and ("," in head or " " not in lines[0])
    if is_one_name and all(map(NUMBER[","].fullmatch, lines[1:])):
        return "\t"  # A single column, with decimal commas or spaced thousands.
    agreeing = {mark: max(_widths(head, mark).values(), default=0) for mark in SEPARATORS + " "}
    best = max(SEPARATORS, key=agreeing.__getitem__)
    if agreeing[best] * 2 < len(lines) < agreeing[" "] * 2:
        return " " if '" "' in lines[0] or any(map(is_number, lines[-1].split())) else best
    return best


def _split(
    text: str, name: str, separator: str, width: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The columns, with short rows filled up, and how many cells each row had."""
    check_size(name, columns=width)
    try:
        table, others = _parse(text, separator, width)
    except pa.ArrowInvalid:
        raise UserError(f'{name} has a row of over 8 MB. Look for an unclosed quote (").') from None
    widths = np.full(table.num_rows + len(others), width)
    at = np.array([row.number - 1 for row in others], dtype=int)
    widths[at] = [row.actual_columns for row in others]
    widest = int(widths.max(initial=width))
    check_size(name, rows=len(widths) - 2, columns=widest)
    if not others:
        return table.columns, widths
    texts = [row.text for row in others]
    if at[-1] == len(widths) - 1:  # An unclosed quote has swallowed the empty row at the end.
        texts[-1] += '\n"'
    empty = separator + '""'
    filled = (row + empty * (widest - n) for row, n in zip(texts, widths[at], strict=True))
    rest = _parse("\n".join(filled) + EMPTY_ROW, separator, widest)[0].slice(0, len(others))
    for position in range(width, widest):
        table = table.append_column(str(position), pa.repeat("", table.num_rows))
    order = np.argsort(np.append(np.delete(np.arange(len(widths)), at), at))
    return pa.concat_tables([table, rest]).take(order).columns, widths


def _first_lines(
    text: str, name: str, separator: str, columns: list[pa.ChunkedArray], widths: np.ndarray
) -> np.ndarray:
    """The line on which each row starts. Refuses rows that stray quotes have joined."""
    lines = np.arange(1, len(widths) + 1)
    if '"' not in text or len(widths) == text.count("\n"):
        return lines
    breaks = np.sum([pc.count_substring(c, "\n").fill_null(0).to_numpy() for c in columns], axis=0)
    lines += np.cumsum(breaks) - breaks
    for row in np.flatnonzero(breaks):
        pieces = [(column[row].as_py() or "").split("\n") for column in columns]
        # As between two ditto marks: the cell's first and last lines make up a whole row.
        ends = [(piece[0] + piece[-1]).count(separator) for piece in pieces if len(piece) > 1]
        is_joined = widths[row] > 2 and separator != " " and widths[row] - 1 in ends
        if is_joined or row == len(widths) - 1:
            raise UserError(
                f'{name}, line {lines[row]}: a quote (") opens here and is not closed '
                "in its cell. Close it or remove it."
            )
    return lines
