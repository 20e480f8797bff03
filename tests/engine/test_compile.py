"""What makes compiling quick, and keeps it safe."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stanmake.engine.compile import EVERY_DENSITY
from stanmake.engine.header import Header
from stanmake.toolchain import toolchain
from support import ROOT


def test_a_header_is_made_once_and_again_only_if_it_is_damaged(tmp_path):
    header, made = Header(tmp_path / "header"), []

    def precompile(path):
        made.append(path)
        path.write_bytes(b"half")
        time.sleep(0.05)
        path.write_bytes(b"whole")

    with ThreadPoolExecutor(4) as pool:
        seen = set(pool.map(lambda _: header.made_by(precompile).read_bytes(), range(4)))
    assert seen == {b"whole"} and len(made) == 1
    header.made_by(precompile).write_bytes(b"whale")
    assert header.made_by(precompile).read_bytes() == b"whole" and len(made) == 2


def test_an_interrupted_header_is_not_kept(tmp_path):
    def interrupted(path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Header(tmp_path).made_by(interrupted)
    assert Header(tmp_path).made_by(lambda path: path.write_text("whole")).read_text() == "whole"


def test_stanc_writes_the_lines_that_are_replaced(tmp_path):
    source = ROOT / "tests" / "programs" / "mean.stan"
    subprocess.run([toolchain().stanc, f"--o={tmp_path / 'm.hpp'}", source], check=True)
    assert (tmp_path / "m.hpp").read_bytes().count(EVERY_DENSITY) == 2
