"""Installs programs from conda-forge into the user's own folders.

`./run` loads this file before any environment exists, so it keeps to Python 3.9's standard library
and imports py-rattler only when there is something to install.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from stanmake import platforms

CMDSTAN = ["cmdstan=2.39.0"]
# On Linux, CmdStan comes with g++, which is half as quick. On macOS it comes with clang.
CLANG = ["clang-20=20.1.8"]
# The last stanc that reads `int y[N];`, and can rewrite it.
OLD_CMDSTAN = ["cmdstan=2.32.2"]
READY = ".ready"


class InstallationError(Exception):
    pass


def home() -> Path:
    """The folder for toolchains and environments. `make` cannot cope with a space in its path."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    folder = Path(os.environ.get("STANMAKE_HOME") or data / "stanmake").absolute()
    if " " not in str(folder):
        return folder
    folder = Path(f"/var/tmp/stanmake-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise InstallationError("Set STANMAKE_HOME to a folder of yours with no space in its path.")
    return folder


def prefix_for(name: str, pins: Sequence[str]) -> Path:
    return home() / f"{name}-{hashlib.sha256(repr(list(pins)).encode()).hexdigest()[:10]}"


def ensure(prefix: Path, what: str, fill: Callable[[Path], None]) -> Path:
    """Fill `prefix` once. What an interrupted attempt left has no mark, and is made afresh."""
    if (prefix / READY).exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with platforms.set_up_lock(prefix.with_name(prefix.name + ".lock")):
        if not (prefix / READY).exists():
            print(f"Setting up {what} in {prefix} (once only)", file=sys.stderr, flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                fill(prefix)
            except Exception as error:
                raise InstallationError(
                    f"Could not set up {what}: {str(error).strip()[:300]}\n"
                    "This step needs the network and free disk space. Run the command again."
                ) from None
            (prefix / READY).touch()
    return prefix


def conda_install(prefix: Path, specs: Sequence[str], only: str | None = None) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    async def install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        wanted = [record for record in records if only in (None, record.name.normalized)]
        await rattler.install(
            wanted, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
        )

    # Downloads go once they are installed, since home folders on clusters have a quota. They lie
    # in the prefix, so that what an interrupted attempt left is cleared with it.
    prefix.mkdir(parents=True, exist_ok=True)
    downloads = tempfile.TemporaryDirectory(prefix=".downloads-", dir=prefix)
    # A thread of its own, since Snakemake may have an event loop running in this one.
    with downloads, ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, install(Path(downloads.name))).result()


def cmdstan_prefix() -> Path:
    return ensure(
        prefix_for("cmdstan", CMDSTAN),
        "CmdStan and its compiler",
        lambda prefix: conda_install(prefix, CMDSTAN),
    )


def linux_clang() -> Path:
    prefix = prefix_for("clang", CLANG)
    ensure(prefix, "a quicker compiler", lambda prefix: conda_install(prefix, CLANG))
    return prefix / "bin" / "clang++-20"


def old_stanc() -> Path:
    def fill(prefix: Path) -> None:
        conda_install(prefix / "package", OLD_CMDSTAN, only="cmdstan")
        shutil.copy(prefix / "package/bin/cmdstan/bin/stanc", prefix / "stanc")
        shutil.rmtree(prefix / "package")

    return ensure(prefix_for("stanc", OLD_CMDSTAN), "the upgrader of old Stan code", fill) / "stanc"
