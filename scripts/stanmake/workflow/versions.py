"""Keys that change when the code or the libraries do."""

import os
import sys
import sysconfig
from functools import cache
from pathlib import Path

from stanmake import files, locations

SOURCE_SUFFIXES = (".py", ".stan", ".html", ".css")


@cache
def code_key(*subpackages: str) -> str:
    """A hash of some subpackages and the libraries; with none named, of all that stanmake is."""
    folders = [locations.PACKAGE / name for name in subpackages]
    folders = folders or [locations.PACKAGE, locations.FORMULA_PIECES]
    paths = [path for folder in folders for path in sorted(folder.rglob("*"))]
    code = [path.read_bytes() for path in paths if path.suffix in SOURCE_SUFFIXES]
    installed = Path(sysconfig.get_path("purelib")).glob("*.dist-info")
    return files.digest(code, sys.version_info[:2], sorted(path.name for path in installed))


def setting_key() -> str:
    """All that a plan depends on, beyond the user's files."""
    toolchain = [os.environ.get(name) for name in ("CMDSTAN", "STANMAKE_HOME")]
    return files.digest(code_key(), toolchain)
