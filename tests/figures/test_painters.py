import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from stanmake import locations
from stanmake.errors import UserError
from stanmake.figures import painting, theme
from stanmake.figures.painters import Painters
from stanmake.figures.sheet import Look


def line(label):
    with theme.applied(Look()):
        sheet, [ax] = theme.panels(1)
        ax.plot([0, 1], [1, 3])
        ax.set_xlabel(label)
    return sheet


def test_a_painter_makes_the_same_files_as_this_process(tmp_path):
    labels, painters = ["mass", "Ångström", "length"], Painters()

    def paths(folder, label):
        return [tmp_path / folder / f"{label}.{form}" for form in ("png", "pdf", "svg")]

    sheets = [line(label) for label in labels]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(painters.paint, sheets, [paths("there", label) for label in labels]))
    for label in labels:
        painting.paint(line(label), paths("here", label))
        for here, there in zip(paths("here", label), paths("there", label), strict=True):
            assert here.read_bytes() == there.read_bytes(), here.name


def test_a_fault_comes_back_and_a_dead_painter_is_replaced(tmp_path):
    painters, before = Painters(), psutil.Process().children()
    (tmp_path / "file").touch()
    with pytest.raises(FileExistsError):
        painters.paint(line("x"), [tmp_path / "file" / "x.png"])
    [painter] = set(psutil.Process().children()) - set(before)
    painter.kill()
    with pytest.raises(UserError, match="cut short"):
        painters.paint(line("x"), [tmp_path / "x.png"])
    assert painters.paint(line("x"), [tmp_path / "x.png"]) == []
    assert (tmp_path / "x.png").exists()


def test_a_painter_ends_when_its_parent_is_killed():
    script = (
        "import os, signal; from stanmake.figures.painters import Painter; painter = Painter();"
        "print(painter.start().pid, flush=True); input(); os.kill(os.getpid(), signal.SIGKILL)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=locations.with_this_package(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as parent:
        painter = psutil.Process(int(parent.stdout.readline()))
        parent.communicate(b"\n")
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while painter.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
