"""Takes the cells out of workbooks and Parquet files."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stanmake.data.read_grid import Grid, NotTheTable, check_size, transpose
from stanmake.errors import UserError, listing, suggest


@contextmanager
def _damage_reported(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (UserError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # Rust's panics are not Exceptions.
        raise NotTheTable(
            f"{name} cannot be read as {kind}: it is damaged, locked by a password or another "
            "kind of file. Save the table again, as xlsx or CSV."
        ) from None


def read_workbook(path: Path, name: str, sheet: str | int | None, decimal: str | None) -> Grid:
    from python_calamine import CalamineWorkbook

    with _damage_reported(name, "a workbook"), path.open("rb") as file:
        is_ods = b"opendocument" in file.read(100)
        if zipfile.is_zipfile(file):
            check_size(name, bytes=sum(part.file_size for part in zipfile.ZipFile(file).filelist))
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        title = _choose_sheet(book, name, sheet)
        name = f"{name}, sheet '{title}'"
        page = book.get_sheet_by_name(title, load_merged_cells=not is_ods)
        check_size(name, rows=page.height, columns=page.width)
        rows = [
            [_spell(cell, decimal or ".") for cell in row]
            for row in page.to_python(preserve_errors=True)
        ]
        top, left = page.start or (0, 0)
        # A cell merged down several rows holds for each of them.
        for (first, column), (last, _) in [] if is_ods else page.merged_cell_ranges:
            if first >= top and 0 <= column - left < page.width:
                for row in rows[first - top + 1 : last - top + 1]:
                    row[column - left] = rows[first - top][column - left]
    return Grid(name, transpose(rows), np.arange(len(rows)) + top + 1)


def _choose_sheet(book: Any, name: str, sheet: str | int | None) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    titles: list[str] = book.sheet_names
    if sheet is None:
        filled = [
            page.name
            for page in book.sheets_metadata
            if page.typ == SheetTypeEnum.WorkSheet
            and page.visible == SheetVisibleEnum.Visible
            and (
                len(titles) == 1
                or book.get_sheet_by_name(page.name, load_merged_cells=False).height
            )
        ]
        if len(filled) > 1:
            raise UserError(
                f"{name} has several sheets: {listing(filled)}. Choose one under `data`, "
                f"as in `sheet: {filled[0]}`."
            )
        return (filled or titles)[0]
    for title in titles:
        if title.strip().casefold() == str(sheet).strip().casefold():
            return title
    if isinstance(sheet, int) and 1 <= sheet <= len(titles):
        return titles[sheet - 1]
    raise UserError(f"{name} has no sheet '{sheet}'. {suggest(sheet, titles)}")


def _spell(cell: Any, decimal: str) -> str:
    """A cell as a CSV file would hold it, so that both are read by the same rules."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(getattr(cell, "value", cell))  # Error cells keep their text in `value`.


def read_parquet(path: Path, name: str) -> tuple[list[str], Grid]:
    from pyarrow import parquet

    with _damage_reported(name, "Parquet"), parquet.ParquetFile(path) as file:
        check_size(name, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        table = file.read()
        columns = [_as_text(column) for column in table.columns]
    return table.column_names, Grid(name, columns, np.arange(table.num_rows) + 1)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # Lists, records and raw bytes.
        return pa.chunked_array(
            [["" if cell is None else str(cell) for cell in column.to_pylist()]]
        )
