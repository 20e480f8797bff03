"""Draws of a long array, such as a program's log_lik, that stay on disk and are read in blocks."""

import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from stanmake.errors import UserError
from stanmake.files import whole

# An array that a program derives stays on disk if one draw of it has more values.
LONGEST_IN_MEMORY = 1000
CELLS_AT_ONCE = 1_000_000
WIDTH = np.dtype(float).itemsize


class Scratch:
    """A file with no name, which goes when nothing needs it or its process ends."""

    def __init__(self, folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.file.close)


@dataclass(frozen=True)
class ChainFile:
    """One chain's draws of each value in turn."""

    source: Path | Scratch
    draws: int

    def read(self, values: np.ndarray) -> np.ndarray:
        starts = values * self.draws
        if isinstance(self.source, Scratch):
            return _stretches(self.source.file.fileno(), starts, self.draws)
        try:
            with self.source.open("rb") as file:
                return _stretches(file.fileno(), starts, self.draws)
        except (FileNotFoundError, ValueError):
            raise UserError(f"{self.source} is gone or cut short. Run again with -F.") from None


@dataclass(frozen=True, eq=False)
class OnDisk:
    """Stands for an array with draws along its last axis.

    `x[..., draws]` reads nothing, `x[rows]` reads those rows, and `np.asarray(x)` reads it all.
    """

    chains: tuple[ChainFile, ...]
    sizes: tuple[int, ...]
    # Positions among the draws of all chains.
    chosen: np.ndarray

    @classmethod
    def of_chain(cls, source: Path | Scratch, shape: Sequence[int]) -> Self:
        *sizes, draws = map(int, shape)
        return cls((ChainFile(source, draws),), tuple(sizes), np.arange(draws))

    @classmethod
    def transposed(cls, by_draw: Scratch, shape: Sequence[int], folder: Path) -> Self:
        """From a file that has one whole draw after another, as Stan writes them."""
        by_value, size, draws = Scratch(folder), math.prod(shape[:-1]), shape[-1]
        by_draw.file.flush()
        step = max(1, CELLS_AT_ONCE // draws)
        for first in range(0, size, step):
            starts = np.arange(draws) * size + first
            block = _stretches(by_draw.file.fileno(), starts, min(step, size - first))
            by_value.file.write(block.T.tobytes())
        by_value.file.flush()
        return cls.of_chain(by_value, shape)

    def save(self, path: Path) -> None:
        """Keep a chain that was just sampled, for `of_chain`."""
        [chain] = self.chains
        assert isinstance(chain.source, Scratch)
        chain.source.file.seek(0)
        with whole(path) as scratch, scratch.open("wb") as file:
            shutil.copyfileobj(chain.source.file, file)

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.sizes, len(self.chosen)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.sizes[0]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple) and index[0] is Ellipsis:
            return replace(self, chosen=self.chosen[index[1]])
        return self.take(np.arange(math.prod(self.sizes)).reshape(self.sizes)[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype=dtype)

    def take(self, positions: np.ndarray) -> np.ndarray:
        """The draws of these values, which are numbered with the last index changing fastest."""
        flat = np.ravel(positions)
        found = np.empty((len(flat), len(self.chosen)))
        step = max(1, CELLS_AT_ONCE // sum(chain.draws for chain in self.chains))
        for first in range(0, len(flat), step):
            block = np.hstack([chain.read(flat[first : first + step]) for chain in self.chains])
            found[first : first + step] = block[:, self.chosen]
        return found.reshape(*np.shape(positions), len(self.chosen))


def is_whole(path: Path, shape: Sequence[int]) -> bool:
    return path.is_file() and path.stat().st_size == math.prod(map(int, shape)) * WIDTH


def joined(chains: Sequence[Any]) -> Any:
    """One variable's draws from each chain, end to end, wherever they lie."""
    if not all(isinstance(values, OnDisk) for values in chains):
        return np.concatenate(chains, axis=-1)
    files = tuple(file for values in chains for file in values.chains)
    return OnDisk(files, chains[0].sizes, np.arange(sum(file.draws for file in files)))


def flat_rows(values: Any, positions: np.ndarray) -> np.ndarray:
    """As `OnDisk.take`, for draws in memory too."""
    if isinstance(values, OnDisk):
        return values.take(positions)
    return values.reshape(-1, values.shape[-1])[positions]


def _stretches(descriptor: int, starts: np.ndarray, length: int) -> np.ndarray:
    """So many numbers from each start. A mapped file would count as memory once it is read."""
    parts = [os.pread(descriptor, length * WIDTH, start * WIDTH) for start in starts.tolist()]
    return np.frombuffer(b"".join(parts)).reshape(len(starts), length)
