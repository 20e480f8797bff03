"""Lines for the person at the terminal."""

import errno
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stanmake.errors import UserError
from stanmake.installation import InstallationError

# What stands before a finding of each level, the gravest first.
MARKS = {"failure": "Failure. ", "caution": "Caution. ", "info": ""}
UP_TO_DATE = "Nothing to do: the results are up to date."
OUTCOME_FILE = "STANMAKE_OUTCOME_FILE"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
OF_THE_FILE_SYSTEM = (
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG),
    *(errno.EIO, errno.ESTALE, errno.ENOLCK),
)
DISK_FULL = "The disk is full. Free some space and run the same command: finished fits are kept."
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a table must not steer the terminal."""
    return CONTROL_CHARACTERS.sub("?", text)


def say(text: str) -> None:
    sys.stderr.write(printable(text) + "\n")
    sys.stderr.flush()


def complain(text: str, prefix: str = "") -> None:
    say(prefix + text)
    tell_caller(mistake=printable(text))


def tell_caller(**record: str) -> None:
    """`stanmake.run` starts the command, and reads its mistakes and studies from a file."""
    if path := os.environ.get(OUTCOME_FILE):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")


def tells_of_full_disk(text: str) -> bool:
    """For errors that arrive as text, from Snakemake or a compiler."""
    return any(words in text for words in (DISK_FULL, *map(os.strerror, NO_ROOM)))


def explained(error: Exception) -> str | None:
    """The message for a fault that is not a bug in stanmake."""
    if isinstance(error, UserError | InstallationError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer cores or draws, or a larger machine."
    if not isinstance(error, OSError):
        return None
    if error.errno in NO_ROOM:
        return DISK_FULL
    if error.errno in OF_THE_FILE_SYSTEM:
        place = error.filename or "The file system says"
        return f"{place}: {error.strerror}. Mend that, or work in another folder."
    return None


@contextmanager
def as_user_errors() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if message := explained(error):
            raise UserError(message) from None
        raise


@contextmanager
def exit_on_mistakes() -> Iterator[None]:
    try:
        with as_user_errors():
            yield
    except UserError as error:
        complain(str(error))
        sys.exit(1)
