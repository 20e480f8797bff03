"""What the sampler has made, kept by content beside Snakemake's outputs.

Snakemake deletes a job's outputs before it runs the job again. A job that finds its key here
samples nothing. Files are plain NumPy archives, so they outlive any version of the code.
"""

import json
import zipfile
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stanmake import on_disk
from stanmake.engine.chains import STATISTICS, Chain, Tuning
from stanmake.engine.cmdstan import State
from stanmake.files import digest, whole
from stanmake.models.base import StanData
from stanmake.on_disk import OnDisk

Arrays = dict[str, np.ndarray]
NUMBERS = ("warmup", "adapt_delta", "seconds", "gradients")


@dataclass(frozen=True)
class Store:
    """One fit's folder, or None to keep nothing."""

    folder: Path | None

    def recall(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        if self.folder is None:
            return make()
        path = self.folder / f"{key}.npz"
        try:
            with np.load(path) as saved:
                return dict(saved)
        except (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile):
            pass  # absent or damaged
        arrays = make()
        with whole(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
        return arrays

    def has_chains(self, data: StanData, tuning: Tuning, count: int) -> bool:
        """Those of a first attempt."""
        inputs = digest(data)
        keys = (chain_key(inputs, tuning, number + 1, State()) for number in range(count))
        return all(self.folder and zipfile.is_zipfile(self.folder / f"{key}.npz") for key in keys)

    def chain(self, key: str, run: Callable[[], Chain]) -> Chain:
        folder = self.folder
        if folder is None:
            return run()

        def beside(name: str) -> Path:
            return folder / f"{key}-{digest(name)}.long"

        def as_arrays() -> Arrays:
            chain = run()
            for name, values in chain.draws.items():
                if isinstance(values, OnDisk):
                    values.save(beside(name))
            return _as_arrays(chain)

        arrays = self.recall(key, as_arrays)
        shapes = _under("long.", arrays)
        if not all(on_disk.is_whole(beside(name), shape) for name, shape in shapes.items()):
            (folder / f"{key}.npz").unlink()
            return self.chain(key, run)
        long = {name: OnDisk.of_chain(beside(name), shape) for name, shape in shapes.items()}
        return _as_chain(arrays, long)


def chain_key(inputs: str, tuning: Tuning, number: int, start: State) -> str:
    return f"chain-{number}-{digest(inputs, astuple(tuning), vars(start))}"


def _as_arrays(chain: Chain) -> Arrays:
    """Of a long variable, only its shape."""
    values: dict[str, Any] = {name: getattr(chain, name) for name in NUMBERS}
    values |= {f"end.{name}": value for name, value in vars(chain.end).items()}
    values |= {"console": chain.console.encode(), "end.position": chain.end.position.encode()}
    values["end.centring"] = json.dumps(chain.end.centring).encode()
    for name, draws in chain.draws.items():
        is_long = isinstance(draws, OnDisk)
        values |= {f"long.{name}": draws.shape} if is_long else {f"draws.{name}": draws}
    return chain.statistics | {name: np.asarray(value) for name, value in values.items()}


def _as_chain(arrays: Arrays, long: dict[str, Any]) -> Chain:
    end = _under("end.", arrays)
    position = end["position"].item().decode()
    # Earlier versions stored powers here, which no program takes now.
    is_current = end["centring"].dtype.kind == "S"
    centring = tuple(map(tuple, json.loads(end["centring"].item()))) if is_current else ()
    return Chain(
        draws=_under("draws.", arrays) | long,
        statistics={name: arrays[name] for name in STATISTICS},
        end=State(position, end["metric"], float(end["step_size"]), centring, int(end["runs"])),
        console=arrays["console"].item().decode(),
        **{name: arrays[name].item() for name in NUMBERS},
    )


def _under(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {name.removeprefix(prefix): v for name, v in arrays.items() if name.startswith(prefix)}
