"""Tables as people save them."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from stanmake.data import read_grid
from stanmake.data.read import read_table
from stanmake.errors import UserError


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_gives_the_clean_table(read, seed):
    rng = np.random.default_rng(seed)
    rows = 9000 if seed % 6 == 0 else 12
    clean = pd.DataFrame(
        {
            "site": rng.choice(["Århus", "a, b", "x; y", "None"], rows),
            "mass (g)": np.where(np.arange(rows) % 5 == 1, np.nan, rng.normal(size=rows)),
            "n": rng.integers(-5, 500, rows),
        }
    )
    separator = rng.choice([",", ";", "\t"])
    decimal = "." if separator == "," else rng.choice([".", ","])
    gap = rng.choice(["", "NA", ".", "#DIV/0!"])
    lines = clean.to_csv(sep=separator, decimal=decimal, na_rep=gap, index=False).splitlines()
    if rng.random() < 0.3:
        lines = [line + separator * 2 for line in lines]
    if rng.random() < 0.3:
        lines.insert(4, separator * 2)
    title = ["Survey of 2020", ""] if rng.random() < 0.4 else []
    text = rng.choice(["\n", "\r\n", "\r"]).join(title + lines)
    table = read(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    pd.testing.assert_frame_equal(table.frame.reset_index(drop=True), clean, check_exact=True)
    assert not table.doubts and table.frame.index[0] == len(title) + 2


@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        ('a,b\n"1,234.5",1\n−2,2\n', "a", [1234.5, -2]),
        ("sep=;\na;b\n1.234,5;1\n2;2\n", "a", [1234.5, 2]),
        ("a,b\n007,1\n7,2\n", "a", ["007", "7"]),
        ("a,b\n x\xa0 y ,1\nz,2\n", "a", ["x y", "z"]),
        ("a,b\n13/01/2020,1\n02/03/2020,2\n", "a", ["2020-01-13", "2020-03-02"]),
        ("a,b\nTRUE,1\nfalse,2\n", "a", [True, False]),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', "a", [5, 7]),
        ('"a" "b"\n58 115\n59 117\n', "b", [115, 117]),
        ("m\n1 234\n12 000\n", "m", [1234, 12000]),
        ("a    b\n  1  2\n 30  4 \n", "a", [1, 30]),
        ('a, b\n1, "x, y"\n2, "z"\n', "b", ["x, y", "z"]),
        ("a,b\nx,1\ny,2\nTotal,3\n", "b", [1, 2]),
        ("a,b\n(cm),(kg)\n1,2\n3,4\n", "b", [2, 4]),
    ],
)
def test_spellings(read, text, column, values):
    assert read(text).frame[column].tolist() == values


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a;b\n1.234;1\n2;2\n", "line 2: '1.234' in column 'a' may have decimals or thousands"),
        ("a,b\n1,1\n2,2\n<3,3\n", "line 4: '<3' in column 'a' is not a number"),
        ("a,b\n01/02/2020,1\n03/04/2020,2\n", "may be 2020-02-01 or 2020-01-02"),
        ("a,b\n45%,1\n0,2\n5%,3\n", "line 2: '45%' in column 'a' is not a number"),
        ("a,b\n1 cm,1\n2 m,2\n", "line 3: '2 m' in column 'a' is not a plain number"),
        ("a,a,b\n1,2,3\n4,5,6\n", "2 columns are named 'a'"),
    ],
)
def test_what_is_ambiguous_is_doubted(read, text, words):
    assert words in read(text).doubts["a"]


def test_options_settle_doubts(read):
    table = read("a;b\n1.234;-999\n2;n.d.\n3;1\n", decimal=",", missing=["-999", "n.d."])
    assert not table.doubts
    np.testing.assert_array_equal(table.frame, [[1234, np.nan], [2, np.nan], [3, 1]])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("a,b\n", "no data below"),
        ("1,2\n3,4\n", "data where column names should be"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ('a,b,c\n1,2,3\n4,"x\n5,6,7\n', "line 3: a quote"),
        ('a,b,c\nx,1,2\n",3,4\n",5,6\ny,7,8\n', "line 3: a quote"),
        ('a,b\n"two\nlines",2\n\n3,4,5\n6,7\n', "line 5: 3 cells"),
        ("<html>\n<td>1,2</td>\n<td>3,4</td>", "is a web page"),
        ('[\n{"a": 1, "b": 2},\n{"a": 3, "b": 4}\n]', "is JSON"),
        ('{"a":1,"b":2}\n{"a":3,"b":4}\n', "is JSON"),
        ("a,b\n松,2\n".encode("shift_jis"), "set `encoding`"),
        (bytes(range(256)) * 4, "not a table"),
        (b"PK\x03\x04 broken", "cannot be read as a workbook"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_refusals(read, content, words):
    with pytest.raises(UserError, match=words):
        read(content)


@pytest.mark.parametrize("limit", ["rows", "columns", "bytes", "cells"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setitem(read_grid.LIMITS, limit, 2)
    with pytest.raises(UserError, match=limit):
        read("a,b,c\n1,2,3\n4,5,6\n7,8,0\n")


def test_workbooks_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    day = datetime.date(2020, 2, 1)
    for row in (["Survey"], [], ["site", "mass", "day"], ["a", 0.1, day], ["b", "#DIV/0!", day]):
        book.active.append(row)
    book.create_sheet("Notes").append(["who", "when"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(UserError, match="sheet"):
        read_table(tmp_path / "t.xlsx")
    exact = pd.DataFrame({"site": ["a", "b"], "mass": [0.1, np.nan], "day": ["2020-02-01"] * 2})
    frame = read_table(tmp_path / "t.xlsx", sheet="Sheet").frame
    pd.testing.assert_frame_equal(frame, exact.set_axis([4, 5]))
    exact.to_parquet(tmp_path / "download")
    pd.testing.assert_frame_equal(read_table(tmp_path / "download").frame, exact.set_axis([1, 2]))


def workbook(rows, merged=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if merged:
        book.active.merge_cells(merged)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


ODS_CONTENT = """<office:document-content
xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>
<table:table table:name="S"><table:table-row table:number-rows-repeated="2"><table:table-cell/>
</table:table-row>{}</table:table></office:spreadsheet></office:body></office:document-content>"""


def ods_cell(value, span=1):
    if value is None:
        return "<table:covered-table-cell/>"
    kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    attributes = f'office:value-type={kind} table:number-rows-spanned="{span}"'
    return f"<table:table-cell {attributes}><text:p>{value}</text:p></table:table-cell>"


MERGED = [["site", "y"], ["A", 1.5], [None, 2.5], [None, 7.5], ["B", 4.5]]


@pytest.mark.parametrize("mimetype", ["first", "last", "absent"])
def test_merged_cells_in_ods_however_it_is_zipped(read, mimetype):
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    cells = [ods_cell(site, 3 if site == "A" else 1) + ods_cell(y) for site, y in MERGED]
    rows = "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in cells)
    content = ODS_CONTENT.replace(">\n", ">").format(rows)
    parts = {"META-INF/manifest.xml": "<manifest/>", "content.xml": content}
    kind = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}
    parts = {"first": kind | parts, "last": parts | kind, "absent": parts}[mimetype]
    assert read(zipped(parts)).frame["site"].to_dict() == {4: "A", 5: "A", 6: "A", 7: "B"}


def test_merged_cells_in_xlsx_whose_zip_times_disagree(read):
    content = bytearray(workbook(MERGED, "A2:A4"))
    for part in zipfile.ZipFile(io.BytesIO(content)).filelist:
        content[part.header_offset + 10] ^= 1
    assert read(bytes(content)).frame["site"].tolist() == ["A", "A", "A", "B"]


def test_a_workbooks_text_cells_are_labels_unless_they_hold_measurements(read):
    rows = [[f"0{row % 3}", str(row + 0.25), row] for row in range(20)]
    table = read(workbook([["plot", "mass", "n"], *rows]))
    assert table.frame.iloc[1].tolist() == ["01", 1.25, 1]
    assert "labels in plot" in table.notes[0] and "stored as text in mass" in table.notes[1]


def test_an_encoding_that_is_given(read):
    assert read("a,b\nŽď,2\n".encode("cp1250"), encoding="cp1250").frame["a"].item() == "Žď"
    with pytest.raises(UserError, match="`encoding: utf-8`"):
        read("a,b\nŽď,2\n".encode("cp1250"), encoding="utf-8")


def test_a_study_passes_its_options_to_the_reader(project):
    project.write("d.csv", "region,y\nWhere?,How much?\nNA,1\nEU,2\nTotal,3\n")
    options = {"path": "d.csv", "skip_rows": 1, "text": "region", "totals": "keep"}
    study = project.study("y ~ 1", data=options).build()
    assert study.table.frame["region"].tolist() == ["NA", "EU", "Total"]
