"""What differs on Macs, on Windows, and on file systems without locks.

`./run` loads this file before any environment exists, so it keeps to Python 3.9's standard library.
"""

from __future__ import annotations

import errno
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stanmake.errors import UserError

# NFS without its lock service, and Lustre or SMB that is mounted without flock.
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)


def refuse_windows() -> None:
    if sys.platform == "win32":
        raise UserError(
            "stanmake does not run on Windows itself: use WSL. Run `wsl --install` in PowerShell, "
            "then install stanmake inside it.",
            located=True,
        )


def keep_libraries_on_one_thread() -> None:
    """Only before NumPy is imported. Apple's Accelerate can be told in no other way."""
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


def compiler_variables() -> dict[str, str]:
    """On a Mac, a compiler needs the system's headers, which conda-forge may not ship."""
    if sys.platform != "darwin" or os.environ.get("SDKROOT"):
        return {}
    # Unlike xcrun, xcode-select opens no window when the tools are missing.
    if not (
        _answer("xcode-select", "--print-path") and (sdk := _answer("xcrun", "--show-sdk-path"))
    ):
        raise UserError(
            "Compiling on a Mac needs Xcode's command-line tools. Run `xcode-select --install`, "
            "then the same command again.",
            located=True,
        )
    return {"SDKROOT": sdk}


def _answer(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


@contextmanager
def set_up_lock(path: Path) -> Iterator[None]:
    """Waits for another set-up. Where nothing can be locked, a folder marks the one under way."""
    import fcntl

    marker = None
    with path.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
            marker = _new_marker(path.with_suffix(".busy"))
        try:
            yield
        finally:
            if marker:
                marker.rmdir()


def _new_marker(path: Path) -> Path:
    try:
        path.mkdir()
    except FileExistsError:
        raise UserError(
            f"Another set-up is under way. Wait for it; or, if none is, delete {path}.",
            located=True,
        ) from None
    return path
