"""What a path holds now, in a form that can be compared with what it held before."""

import os
from pathlib import Path

from stanmake.files import checksum, digest

ABSENT = "absent"


def fingerprint(path: str | Path) -> str:
    """A file's sha256, a key for the names in a folder, or ABSENT."""
    path = Path(path)
    try:
        if path.is_dir():
            return f"folder {digest(sorted(entry.name for entry in path.iterdir()))}"
        return checksum(path) if path.is_file() else ABSENT
    except (OSError, ValueError):
        return ABSENT


def source_key(path: str | Path) -> str:
    """Relative, so that a copied project does not go on looking at the original's files."""
    return os.path.relpath(path)
