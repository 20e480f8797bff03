"""The folder that a command works in."""

import os
from pathlib import Path

from stanmake.errors import UserError
from stanmake.locations import MAPPINGS


def enter_folder_of(file: str) -> str:
    """Work from a study file's project, and return its path from there."""
    path = Path(file).absolute()
    if not path.is_file():
        raise UserError(f"{file}: no such file. Name a study file, or make one with stanmake init.")
    if path.parent.match(str(MAPPINGS)):
        os.chdir(path.parents[len(MAPPINGS.parts)])
        return str(MAPPINGS / path.name)
    os.chdir(path.parent)
    return path.name
