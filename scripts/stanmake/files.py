"""Whole-or-nothing writing, and content hashes."""

import hashlib
import pickle
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIAL = ".stanmake-partial-"
DIGEST_LENGTH = 20


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """A scratch path that takes `path`'s place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_partial(folder: Path) -> None:
    """What `whole` left under a folder when its process was killed."""
    for path in folder.rglob(f"{PARTIAL}*"):
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def save(path: Path, value: object) -> None:
    with whole(path) as scratch, scratch.open("wb") as file:
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)


def load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: object) -> str:
    """A short key that depends on content alone: nested mappings, sequences, arrays, scalars."""
    state = hashlib.sha256()
    for piece in _pieces(values):
        state.update(piece)
    return state.hexdigest()[:DIGEST_LENGTH]


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    if isinstance(value, Mapping):
        yield from _pieces(list(value.items()))
    elif isinstance(value, list | tuple):
        yield b"["
        for item in value:
            yield from _pieces(item)
        yield b"]"
    elif hasattr(value, "dtype"):
        yield f"{value.dtype}{value.shape}".encode()
        if value.dtype == object:
            yield repr(value.tolist()).encode()
        else:
            yield value.ravel().view("u1").data
    else:
        yield f"{value!r},".encode()


def seed_for(*labels: object) -> int:
    """A seed of its own for each use of random numbers, so that none depends on job order."""
    return int(digest(*labels), 16) % 2**31
