"""What the sampler has made, kept by content beside Snakemake's outputs.

Snakemake deletes a job's outputs before it runs the job again. A job that finds its key here
samples nothing. Files are plain NumPy archives, so they outlive any version of the code.
"""

import zipfile
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from stanmake.engine.chains import Chain, Tuning
from stanmake.files import digest, whole
from stanmake.models.base import StanData

Arrays = dict[str, np.ndarray]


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
        inputs = digest(data)
        names = (f"{_chain_key(inputs, tuning, number + 1)}.npz" for number in range(count))
        return all(self.folder and zipfile.is_zipfile(self.folder / name) for name in names)

    def chain(self, inputs: str, tuning: Tuning, number: int, run: Callable[[], Chain]) -> Chain:
        def as_arrays() -> Arrays:
            chain = run()
            draws = {f"draws.{name}": values for name, values in chain.draws.items()}
            about = {"seconds": chain.seconds, "console": chain.console.encode()}
            return draws | chain.statistics | {name: np.array(v) for name, v in about.items()}

        arrays = self.recall(_chain_key(inputs, tuning, number), as_arrays)
        draws = {n.removeprefix("draws."): v for n, v in arrays.items() if n.startswith("draws.")}
        statistics = {name: values for name, values in arrays.items() if name.endswith("__")}
        console = arrays["console"].item().decode() if "console" in arrays else ""
        return Chain(draws, statistics, float(arrays["seconds"]), console)


def _chain_key(inputs: str, tuning: Tuning, number: int) -> str:
    return f"chain-{number}-{digest(inputs, astuple(tuning))}"
