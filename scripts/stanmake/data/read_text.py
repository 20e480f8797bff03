"""Splits CSV and its relatives into cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa

from stanmake.data.cells import NUMBER, is_number
from stanmake.data.read_grid import Grid, NotTheTable, check_size, transpose
from stanmake.decoding import decode
from stanmake.errors import UserError

# On a tie the earlier wins: commas also stand inside numbers and prose.
SEPARATORS = "\t;,|"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
HEAD_BYTES = 500_000
HEAD_LINES = 200
LARGE_BYTES = 200_000
OTHER_FORMATS = {
    "a web page (HTML)": r"<(!doctype html|!--|(html|head|body|table|div|script|meta|h1|p)\b)",
    "XML": r"<\?xml",
    "JSON": r'\{\s*["}]|\[\s*[\[\]{"]',
}


def read_text(
    raw: bytes, name: str, separator: str | None, encoding: str | None, notes: list[str]
) -> Grid:
    text, found = decode(raw, encoding)
    _refuse_other_formats(text[:2000], name)
    if not (encoding or found.startswith("utf")):
        notes.append(f"Text was read as {found}; if letters look wrong, set `encoding`.")
    data = text.encode()
    head = list(islice(_lines(data[:HEAD_BYTES]), HEAD_LINES))
    first_line = 1
    if head and (declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0], re.IGNORECASE)):
        separator = separator or declared[1]
        data, first_line = data[len(head.pop(0).encode()) :], 2
    separator = SEPARATOR_NAMES.get(separator or "", separator) or _find_separator(head)
    if len(separator) != 1 or separator in '"\r\n':
        raise UserError(f'{name}: `separator` must be one character, such as ";", or tab.')

    split = _split_regular(data, name, separator, head) or _split(data, name, separator, first_line)
    columns, offsets, widths = split
    return Grid(name, columns, offsets + first_line, "line", separator, widths, b'"' in data)


def _refuse_other_formats(start: str, name: str) -> None:
    for kind, pattern in OTHER_FORMATS.items():
        if re.match(pattern, start.lstrip(), re.IGNORECASE):
            raise NotTheTable(
                f"{name} is {kind}, not a table. Save the table itself as CSV or xlsx; "
                "a url must lead straight to the file, with no signing in."
            )
    if len(re.findall(r"[\0-\x08]", start)) > len(start) / 100 + 1:
        raise NotTheTable(
            f"{name} is not a CSV, TSV, workbook or Parquet file, or its encoding is unusual. "
            "Save it as CSV UTF-8, or set `encoding` under `data`."
        )


def _lines(data: bytes) -> io.TextIOWrapper:
    # The head of a file may end in the middle of a character.
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="ignore", newline="")


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_separator(head: list[str]) -> str:
    """The character that cuts the most lines into equally many cells."""
    csv.field_size_limit(2**31 - 1)
    lines = [line.strip(" \r\n") for line in head if line.strip()]
    if len(lines) > 1 and "," not in lines[0] and all(map(NUMBER[","].fullmatch, lines[1:])):
        return "\t"  # A single column with decimal commas.

    def agreeing_lines(separator: str) -> int:
        widths = Counter(len(_fields(line, separator)) for line in lines if separator in line)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(SEPARATORS, key=agreeing_lines)
    spaced = agreeing_lines(" ") if agreeing_lines(best) * 2 < len(lines) else 0
    if spaced * 2 > len(lines) and any(map(is_number, _fields(lines[-1], " "))):
        return " "
    return best


type Split = tuple[list[pa.ChunkedArray], np.ndarray, np.ndarray]


def _split_regular(data: bytes, name: str, separator: str, head: list[str]) -> Split | None:
    """Arrow's fast reader, for large files with one row a line and all rows equally long."""
    if len(data) < LARGE_BYTES or separator == " " or not separator.isascii():
        return None
    has_quotes = b'"' in data
    if has_quotes and (data.count(b'"') % 2 or f'{separator} "'.encode() in data):
        return None
    from pyarrow import csv as arrow_csv

    width = len(_fields(head[0], separator))
    check_size(name, columns=width)
    keys = [str(position) for position in range(max(width, 1))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=keys, block_size=2**23),
            arrow_csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=has_quotes
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and table.num_rows != _count_lines(data):
        return None
    check_size(name, rows=table.num_rows, columns=width)
    return table.columns, np.arange(table.num_rows), np.full(table.num_rows, width)


def _count_lines(data: bytes) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns + (not data.endswith((b"\r", b"\n")))


def _split(data: bytes, name: str, separator: str, first_line: int) -> Split:
    line_count = _count_lines(data)
    check_size(name, rows=line_count)
    csv.field_size_limit(2**31 - 1)
    # Only a quote that is never closed swallows the empty lines added here.
    reader = csv.reader(_lines(data + b"\n\n\n"), delimiter=separator, skipinitialspace=True)
    rows, offsets, offset = [], [], 0
    for row in reader:
        spans_lines = reader.line_num > offset + 1
        if spans_lines and (reader.line_num > line_count or _swallowed_rows(row, separator)):
            raise UserError(
                f'{name}, line {offset + first_line}: a quote (") opens here and is not closed '
                "in its cell. Close it or remove it."
            )
        if row:
            rows.append(row)
            offsets.append(offset)
        offset = reader.line_num
    widths = np.array([len(row) for row in rows], dtype=np.int64)
    check_size(name, rows=len(rows), columns=int(widths.max(initial=0)))
    return transpose(rows), np.array(offsets, dtype=np.int64), widths


def _swallowed_rows(row: list[str], separator: str) -> bool:
    """Whether two stray quotes, such as ditto marks, have joined rows into one."""
    pieces = [cell.splitlines() for cell in row]
    return (
        len(row) > 2
        and separator != " "
        and any(
            len(lines) > 1 and (lines[0] + lines[-1]).count(separator) == len(row) - 1
            for lines in pieces
        )
    )
