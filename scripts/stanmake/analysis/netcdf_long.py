"""Adds arrays that lie on disk to a saved fit, a block at a time."""

import math
from pathlib import Path

import numpy as np

from stanmake import late
from stanmake.on_disk import CELLS_AT_ONCE, OnDisk


def append_long(path: Path, chains: int, arrays: dict[str, tuple[list[str], OnDisk]]) -> None:
    """`arrays` maps names to their dimensions, which the posterior group has, and their draws."""
    if not arrays:
        return
    # Through Python's file, so that a full disk is an ordinary OSError.
    with path.open("r+b") as file, late.module("h5netcdf").File(file, "r+") as saved:
        for name, (dims, values) in arrays.items():
            axis = int(np.argmax(values.sizes))
            length, draws = values.sizes[axis], values.shape[-1] // chains
            step = min(length, max(1, CELLS_AT_ONCE * length // values.size))
            chunk = (chains, draws, *values.sizes[:axis], step, *values.sizes[axis + 1 :])
            variable = saved["posterior"].create_variable(
                name, ("chain", "draw", *dims), float, chunks=chunk
            )
            positions = np.arange(math.prod(values.sizes)).reshape(values.sizes)
            for first in range(0, length, step):
                part = (*[slice(None)] * axis, slice(first, min(first + step, length)))
                block = np.moveaxis(values.take(positions[part]), -1, 0)
                variable[:, :, *part] = block.reshape(chains, draws, *block.shape[1:])
