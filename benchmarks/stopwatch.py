"""Time a whole command and find the peak memory of its largest process."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    megabytes: float = 0
    least_ess: float | None = None
    timed_out: bool = False


class CommandFailed(Exception):
    """A timed command exited with an error."""


def _kill_descendants(pid: int) -> None:
    """R starts chains in sessions of their own, which would run on and slow the next timings."""
    import psutil

    for child in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()


def time_command(
    command: Sequence[str | Path], folder: Path, timeout: float | None = None
) -> Timing:
    # Users' Pythons keep their bytecode; without it every start-up is several times slower.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    # A child's peak memory starts at its parent's, so this small script stands between them.
    with subprocess.Popen(
        [sys.executable, "-I", __file__, *command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            figures, log = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as expiry:
            _kill_descendants(process.pid)
            return Timing(expiry.timeout, timed_out=True)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise CommandFailed(f"{' '.join(map(str, command))}\n{log[-3000:]}")
    seconds, megabytes = map(float, figures.split())
    return Timing(seconds, megabytes)


if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    bytes_a_unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * bytes_a_unit
    print(time.perf_counter() - start, peak / 1e6)
    sys.exit(status)
