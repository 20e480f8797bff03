"""Macs, Windows and file systems without locks, each by simulation."""

import errno
import fcntl
import os
import sys

import pytest

from stanmake import installation, platforms
from stanmake.engine.compile import compiled
from stanmake.errors import UserError
from stanmake.models.base import Program
from stanmake.workflow import process
from support import ROOT, line_data

MAIN = "from stanmake.cli import main; main()"
NO_LOCKS = """
import errno, fcntl, os
def refuse(*arguments):
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
fcntl.flock = fcntl.lockf = refuse
"""
# What Python lacks on a Mac.
MAC = """
import atexit, os
del os.sched_getaffinity, os.sched_setaffinity, os.posix_fadvise, os.posix_fallocate, os.pipe2
atexit.register(lambda: print("Accelerate:", os.environ["VECLIB_MAXIMUM_THREADS"]))
"""
WINDOWS = """
import argparse, hashlib, pathlib, runpy, shutil, subprocess, sys, tempfile
sys.modules["fcntl"] = None
import platformdirs, stanmake.locations
sys.platform = "win32"
"""


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)


def test_a_run_needs_neither_linuxs_functions_nor_locks(project):
    project.data(line_data()).study("y ~ x", sampler={"chains": 2})
    output = project.run("tables", command=[sys.executable, "-c", MAC + NO_LOCKS + MAIN])
    assert "The sampler worked" in output and "Accelerate: 1" in output
    assert not list(project.folder.rglob("*.held"))


def test_without_locks_a_second_run_is_still_refused(project, monkeypatch, no_locks):
    monkeypatch.chdir(project.folder)
    project.data(line_data()).study("y ~ x")
    first = process.take_folder()
    command = [sys.executable, "-c", NO_LOCKS + MAIN]
    output = project.run("compile", command=command, succeeds=False)
    first.release()
    assert "Another run is using" in output and "lock.held" in output


def test_without_locks_one_set_up_runs_at_a_time(tmp_path, no_locks):
    def fill(prefix):
        prefix.mkdir()
        with pytest.raises(UserError, match="Another set-up is under way"):
            installation.ensure(prefix, "tools", fill)

    assert (installation.ensure(tmp_path / "tools", "tools", fill) / installation.READY).exists()
    assert not list(tmp_path.glob("*.busy"))


@pytest.mark.parametrize("start", [MAIN, f"runpy.run_path('{ROOT}/run', run_name='__main__')"])
def test_windows_is_told_to_use_wsl(project, start):
    output = project.run(command=[sys.executable, "-c", WINDOWS + start], succeeds=False)
    assert "use WSL" in output and len(output.splitlines()) == 1


def test_a_mac_is_told_of_xcodes_tools(project, monkeypatch):
    def tool(name, script):
        (project.write(name, f"#!/bin/sh\n{script}\n") / name).chmod(0o755)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr("stanmake.locations.CACHE", project / "cache")
    monkeypatch.setenv("PATH", str(project.folder))
    monkeypatch.delenv("SDKROOT", raising=False)
    tool("xcode-select", "exit 2")
    with pytest.raises(UserError, match="Run `xcode-select --install`"):
        compiled(Program("m.stan", "parameters { real x; }", ("x",)))
    tool("xcode-select", "echo /Tools")
    tool("xcrun", "echo /Tools/MacOSX.sdk")
    assert platforms.compiler_variables() == {"SDKROOT": "/Tools/MacOSX.sdk"}


def test_downloads_lie_in_the_prefix_and_do_not_stay(tmp_path, monkeypatch):
    import rattler

    caches = []

    async def solve(*arguments, gateway, **options):
        caches.append(gateway)
        return []

    async def install(records, prefix, cache_dir, **options):
        caches.append(cache_dir)
        cache_dir.mkdir()

    monkeypatch.setattr(rattler, "Gateway", lambda cache_dir: cache_dir)
    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", install)
    installation.conda_install(tmp_path, ["tool"])
    assert [cache.is_relative_to(tmp_path) for cache in caches] == [True, True]
    assert not list(tmp_path.iterdir())
