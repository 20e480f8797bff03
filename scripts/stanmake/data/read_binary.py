"""Takes the cells out of workbooks and Parquet files."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from stanmake.data.read_grid import Grid, Notes, NotTheTable, Options, check_size
from stanmake.data.read_typed import Column
from stanmake.errors import UserError, counted, listing, suggest

DAMAGED = (
    "it is damaged, locked by a password or another kind of file. "
    "Save the table again, as xlsx or CSV."
)
ODS_TYPE = b"application/vnd.oasis.opendocument.spreadsheet"
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@contextmanager
def damage_reported(name: str, kind: str, advice: str = DAMAGED) -> Iterator[None]:
    try:
        yield
    except (UserError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # Rust's panics are not Exceptions.
        raise NotTheTable(f"{name} cannot be read as {kind}: {advice}") from None


def read_workbook(raw: bytes, name: str, options: Options, notes: Notes) -> Grid:
    from python_calamine import CalamineWorkbook

    with damage_reported(name, "a workbook"):
        raw, ods = _repacked(raw, name) if raw.startswith(b"PK") else (raw, None)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        title = _choose_sheet(book, name, options.sheet)
        name = f"{name}, sheet '{title}'"
        page = book.get_sheet_by_name(title, load_merged_cells=not ods)
        check_size(name, rows=page.height, columns=page.width)
        rows: list[list[Any]] = page.to_python(preserve_errors=True)
        merges = list(_ods_merges(ods, title)) if ods else page.merged_cell_ranges
    top, left = page.start or (0, 0)
    repeated = 0
    for (first, column), (last, _) in merges:
        if first >= top and 0 <= column - left < page.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
                repeated += 1
    if repeated:
        notes.remarks.append(f"Merged cells gave their value to {counted(repeated, 'cell')} below.")
    columns = [
        pa.chunked_array([[_spell(cell, options.decimal or ".") for cell in cells]], pa.string())
        for cells in zip(*rows, strict=True)
    ]
    declared = np.array([[isinstance(cell, str) for cell in row] for row in rows])
    return Grid(name, columns, np.arange(len(rows)) + top + 1, declared)


def _repacked(raw: bytes, name: str) -> tuple[bytes, bytes | None]:
    """The archive in the strict form that calamine wants, and an ods file's content."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(raw)) as given, zipfile.ZipFile(packed, "w") as strict:
        check_size(name, bytes=sum(part.file_size for part in given.filelist))
        parts = {part: given.read(part) for part in given.namelist() if part != "mimetype"}
        ods = parts.get("content.xml")
        for part, content in ({"mimetype": ODS_TYPE, **parts} if ods else parts).items():
            strict.writestr(part, content)
    return packed.getvalue(), ods


def _ods_merges(content: bytes, title: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each merge, which calamine gives only for other workbooks."""
    if b"number-rows-spanned" not in content:
        return
    sheets = ElementTree.fromstring(content).iter(f"{ODS_TABLE}table")
    sheet = next(sheet for sheet in sheets if sheet.get(f"{ODS_TABLE}name") == title)
    top = 0
    for row in sheet.iter(f"{ODS_TABLE}table-row"):
        left = 0
        for cell in row:
            if (span := int(cell.get(f"{ODS_TABLE}number-rows-spanned", 1))) > 1:
                yield (top, left), (top + span - 1, left)
            left += int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1))
        top += int(row.get(f"{ODS_TABLE}number-rows-repeated", 1))


def _choose_sheet(book: Any, name: str, sheet: str | int | None) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    titles: list[str] = book.sheet_names
    if sheet is None:
        shown = [
            page.name
            for page in book.sheets_metadata
            if page.typ == SheetTypeEnum.WorkSheet and page.visible == SheetVisibleEnum.Visible
        ]
        if len(shown) > 1:
            shown = [t for t in shown if book.get_sheet_by_name(t, load_merged_cells=False).height]
        if len(shown) > 1:
            raise UserError(
                f"{name} has several sheets: {listing(shown)}. Choose one under `data`, "
                f"as in `sheet: {shown[0]}`."
            )
        return (shown or titles)[0]
    for title in titles:
        if title.strip().casefold() == str(sheet).strip().casefold():
            return title
    if isinstance(sheet, int) and 1 <= sheet <= len(titles):
        return titles[sheet - 1]
    raise UserError(f"{name} has no sheet '{sheet}'. {suggest(sheet, titles)}")


def _spell(cell: Any, decimal: str) -> str | None:
    """A cell as a CSV file would hold it, so that both are read by the same rules."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    # Error cells keep their text in `value`.
    return None if cell == "NA" else str(getattr(cell, "value", cell))


def read_parquet(raw: bytes, name: str) -> list[Column]:
    from pyarrow import parquet

    with damage_reported(name, "Parquet"), parquet.ParquetFile(pa.BufferReader(raw)) as file:
        check_size(name, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        table = file.read()
    return list(map(Column, table.column_names, table.columns))
