"""Values that jobs hand to each other, each stamped with the key of all that it was made from.

A file is a pickle, then its key, then a checksum of both. So a stale file and a damaged one are
told by content, without unpickling.
"""

import hashlib
import mmap
import os
import pickle
from pathlib import Path
from typing import IO, Any

from stanmake import late
from stanmake.data.fingerprint import fingerprint
from stanmake.files import DIGEST_LENGTH, load, whole

CHECKSUM_LENGTH = hashlib.sha256().digest_size
BYTES_AT_HAND = 500_000_000


class _Summing:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.checksum = hashlib.sha256()

    def write(self, piece: bytes) -> int:
        # Arrays come as buffers, whose bytes may lie in either order.
        raw = piece.raw() if isinstance(piece, pickle.PickleBuffer) else piece
        self.checksum.update(raw)
        return self.file.write(raw)


def save(path: Path, key: str, value: object) -> None:
    with whole(path) as scratch, scratch.open("wb") as file:
        summing = _Summing(file)
        pickle.dump(value, summing, pickle.HIGHEST_PROTOCOL)
        summing.write(key.encode())
        file.write(summing.checksum.digest())


def is_current(path: Path, key: str) -> bool:
    """Whether the file is there, whole, and made from what `key` stands for."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            end = len(content) - CHECKSUM_LENGTH
            if content[end - DIGEST_LENGTH : end] != key.encode():
                return False
            return hashlib.sha256(memoryview(content)[:end]).digest() == content[end:]
    except (OSError, ValueError):
        return False


def unchanged(sources: dict[str, str]) -> bool:
    """Whether each of the user's files still has the fingerprint given."""
    return all(fingerprint(path) == before for path, before in sources.items())


def stamp(path: Path) -> bytes:
    """The checksum that a file ends with, unverified; empty if there is no such file."""
    try:
        with path.open("rb") as file:
            file.seek(-CHECKSUM_LENGTH, os.SEEK_END)
            return file.read()
    except OSError:
        return b""


class Shelf:
    """Keeps working files at hand for one run, whose jobs are mostly threads of one process."""

    def __init__(self) -> None:
        self._values: dict[Path, tuple[object, int]] = {}

    def save(self, path: Path, key: str, value: object) -> None:
        save(path, key, value)
        self._keep(path, value)

    def load(self, path: Path) -> Any:
        if kept := self._values.get(path):
            return kept[0]
        # Unpickling imports the modules of what it finds.
        with late.IMPORTING:
            return self._keep(path, load(path))

    def _keep(self, path: Path, value: object) -> object:
        if sum(size for _, size in list(self._values.values())) > BYTES_AT_HAND:
            self._values.clear()
        self._values[path] = value, path.stat().st_size
        return value
