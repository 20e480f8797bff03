"""Locks between processes, on file systems with and without `flock`."""

import tempfile
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock

from stanmake.platforms import NO_LOCKS


def lock_at(path: Path, thread_local: bool = True) -> BaseFileLock:
    """The system's lock, which ends with its process; or else a file that marks the holder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if _has_locks(path.parent):
        return FileLock(path, thread_local=thread_local)
    return SoftFileLock(path.with_name(f"{path.name}.held"), thread_local=thread_local)


def _has_locks(folder: Path) -> bool:
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as trial:
        try:
            fcntl.flock(trial, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in NO_LOCKS:
                return False
            raise
    return True
