"""Runs a `prepare` script in a process of its own, so that nothing it imports or sets stays."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from stanmake import files
from stanmake.errors import UserError, require_file


def run_script(path: Path, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The script's table, and the fingerprint of each path that it used."""
    require_file(path)
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "given"), Path(folder, "answer")
        files.save(given, frame.reset_index(drop=True))
        done = subprocess.run(
            [sys.executable, "-P", "-m", "stanmake.data.script_process", path, given, answer],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        if not answer.exists():
            raise UserError(
                f"{path} stopped Python (exit status {done.returncode}). "
                "Run it by itself to see why."
            )
        result, sources = files.load(answer)
    if isinstance(result, str):
        raise UserError(result, located=True)
    return result, sources
