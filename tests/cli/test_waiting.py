"""What a person sees while a run works."""

import os
import pty
import subprocess
from contextlib import suppress

from rich.console import Console

from snakemake_logger_plugin_stanmake.display import Display
from stanmake import progress
from support import COMMAND, ENVIRONMENT, program


def test_each_piece_of_work_has_a_line_until_it_is_over(monkeypatch):
    def shown():
        console = Console(width=100)
        with console.capture() as captured:
            console.print(display.table())
        return captured.get()

    display = Display()
    monkeypatch.setattr(progress.LOGGER, "handlers", [display])
    with progress.metered("s: [bold]m", "iterations", 4000) as meter:
        meter.recall(2000)
        assert "s: [bold]m" in shown() and "2,000/4,000 iterations" in shown()
        assert "left" not in shown()
        meter.advance(500)
        monkeypatch.setattr(progress.time, "monotonic", lambda: meter._began + 30)
        assert "about 01:30 left" in shown()
    assert "iterations" not in shown()


def test_a_remedy_is_told_with_its_reason_and_only_a_terminal_is_redrawn(project):
    model = program("trouble", inputs={"kind": 1})
    project.studies(s={"models": {"m": model}, "sampler": {"adapt_delta": 0.2}})
    target = "results/s/tables/parameters.csv"
    piped = project.run(target)
    assert "; trying smaller steps" in piped and "m: " in piped and "divergent" in piped
    assert "\x1b" not in piped and len(piped.splitlines()) < 12
    ours, theirs = pty.openpty()
    options = {"stdout": theirs, "stderr": theirs, "env": ENVIRONMENT | {"TERM": "xterm"}}
    with subprocess.Popen([*COMMAND, "run", target, "-F"], cwd=project.folder, **options):
        os.close(theirs)
        seen = b""
        # Linux ends a terminal's output with an error, and macOS with an empty read.
        with suppress(OSError):
            while more := os.read(ours, 4096):
                seen += more
    os.close(ours)
    assert b"so far" in seen and b"trying" in seen
