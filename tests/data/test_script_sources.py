"""What a table was made from is known, as it was before it was used."""

import hashlib
import os
import py_compile
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

from stanmake.data.fingerprint import ABSENT, fingerprint
from stanmake.data.source import load_table
from stanmake.errors import UserError
from stanmake.study.schema import Data
from stanmake.study.yaml_file import Located


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text("y\n1\n2\n")


def load(script):
    Path("prep.py").write_text(script)
    table, provenance = load_table(
        Data(path="d.csv", prepare=[{"script": "prep.py"}]), Located("here")
    )
    return table.frame, provenance.sources


def test_every_way_of_using_a_file_is_followed():
    Path("more").mkdir()
    Path("helper.py").write_text("")
    for name in ("opened.csv", "unused.csv", "more/a.csv", "by_program.txt"):
        Path(name).write_text("a\n1\n")
    pd.DataFrame({"a": [1]}).to_parquet("by_c.parquet")
    sqlite3.connect("base.db").execute("create table t (a)").connection.close()
    _, sources = load("""
import glob, sqlite3, subprocess, pandas, pyarrow, helper
from pathlib import Path
def prepare(table):
    pandas.read_csv("opened.csv").to_csv("output.csv")
    pyarrow.memory_map("by_c.parquet")
    sqlite3.connect("base.db")
    subprocess.run(["cat", "by_program.txt"], capture_output=True)
    Path("optional.csv").exists()
    glob.glob("more/*.csv")
    return table
""")
    used = "d.csv prep.py helper.py opened.csv by_c.parquet base.db by_program.txt more"
    inside = {path: found for path, found in sources.items() if not path.startswith("..")}
    assert inside == {name: fingerprint(name) for name in used.split()} | {"optional.csv": ABSENT}
    assert sources["opened.csv"] == hashlib.sha256(b"a\n1\n").hexdigest()
    Path("more/b.csv").touch()
    assert sources["more"] != fingerprint("more")


def test_an_edit_during_the_run_is_noticed():
    _, sources = load("""
import os
def prepare(table):
    os.system("echo 3 >> d.csv; echo >> prep.py")
    return table
""")
    assert all(sources[name] != fingerprint(name) for name in ("d.csv", "prep.py"))


def test_an_imported_module_is_read_afresh_whatever_its_date():
    for value in (1, 2):
        Path("helper.py").write_text(f"K = {value}")
        os.utime("helper.py", (0, 0))
        frame, _ = load("import helper\ndef prepare(table): return table.assign(k=helper.K)")
        assert frame["k"].tolist() == [value] * 2
        py_compile.compile("helper.py")


def test_a_script_that_ends_python_gets_a_message():
    with pytest.raises(UserError, match="exit status 3"):
        load("import os\nos._exit(3)")
