"""Whether a compiled program can be used. Light, since a run with nothing to do asks too."""

import subprocess
from pathlib import Path


def starts(executable: Path) -> bool:
    """Not if it is absent, cut short, without its execute bit, or built for another machine."""
    try:
        done = subprocess.run([executable.absolute(), "info"], capture_output=True)
    except OSError:
        return False
    return done.returncode == 0 and b"stan_version_major" in done.stdout
