"""Reads a chain from Stan's CSV file, a few draws at a time."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from stanio import parse_header

from stanmake.on_disk import LONGEST_IN_MEMORY, OnDisk, Scratch

BYTES_AT_ONCE = 2**23


def read_chain(
    path: Path, names: Collection[str], derived: Collection[str], count: int, scratch: Path
) -> dict[str, Any]:
    """`count` draws of these variables or statistics. Long `derived` ones stay in `scratch`.

    Raises ValueError if the file is cut short.
    """
    with path.open("rb") as file:
        header = _header(file)
        written = {name: found for name, found in parse_header(header).items() if name in names}
        # Stan's first index changes fastest, and NumPy's last.
        columns = {
            name: np.arange(found.start_idx, found.end_idx).reshape(found.dimensions, order="F")
            for name, found in written.items()
        }
        long = [n for n in derived if n in columns and columns[n].size > LONGEST_IN_MEMORY]
        by_draw = {name: Scratch(scratch) for name in long}
        found = {n: np.empty((*own.shape, count)) for n, own in columns.items() if n not in long}
        done = 0
        for block in _blocks(file, header.count(",") + 1):
            for name, values in found.items():
                values[..., done : done + len(block)] = block.T[columns[name]]
            for name, kept in by_draw.items():
                kept.file.write(block[:, columns[name].ravel()].tobytes())
            done += len(block)
    if done != count:
        raise ValueError(f"{path} has {done} of {count} draws")
    on_disk = {
        name: OnDisk.transposed(by_draw.pop(name), (*columns[name].shape, count), scratch)
        for name in long
    }
    # Stan writes no column for a variable of size zero.
    return {name: np.empty((0, count)) for name in names} | found | on_disk


def read_table(path: Path) -> tuple[list[str], np.ndarray]:
    """A short file's column names, and its rows. Raises ValueError if it is cut short."""
    with path.open("rb") as file:
        names = _header(file).split(",")
        return names, np.vstack(list(_blocks(file, len(names))))


def _header(file: IO[bytes]) -> str:
    return next((line for line in file if not line.startswith(b"#")), b"").decode().strip()


def _blocks(file: IO[bytes], width: int) -> Iterator[np.ndarray]:
    """Draws by columns."""
    while lines := file.readlines(BYTES_AT_ONCE):
        if not lines[-1].endswith(b"\n"):
            raise ValueError("the last line is cut short")
        draws = [line.rstrip() for line in lines if line.strip() and not line.startswith(b"#")]
        cells = pc.split_pattern(pa.array(draws, pa.large_string()), ",").flatten()
        yield np.asarray(cells.cast(pa.float64())).reshape(len(draws), width)
