"""Runs one chain through cmdstanpy."""

import logging
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from stanmake import late
from stanmake.errors import STOPPING, UserError, shorten
from stanmake.models.base import Draws, Program

STATISTICS = ("lp__", "accept_stat__", "stepsize__", "treedepth__", "divergent__", "energy__")


class StanRefused(UserError):
    """The program and its data are at fault, as opposed to the machine."""


@dataclass(frozen=True)
class Tuning:
    """All that decides a chain's draws, beyond program, data and the chain's number."""

    warmup: int
    draws: int
    seed: int
    adapt_delta: float
    max_treedepth: int
    other_form: bool = False


@dataclass
class Chain:
    draws: Draws
    statistics: dict[str, np.ndarray]
    seconds: float
    # What Stan printed.
    console: str


@cache
def _stan_model(executable: Path) -> Any:
    # A handler of our own keeps cmdstanpy from adding one that prints.
    logger = logging.getLogger("cmdstanpy")
    logger.addHandler(logging.NullHandler())
    logger.propagate = False
    return late.module("cmdstanpy").CmdStanModel(exe_file=executable)


def run_chain(
    program: Program,
    executable: Path,
    data: Path,
    tuning: Tuning,
    number: int,
    threads: int,
    log: Callable[[str], None],
) -> Chain:
    if STOPPING.is_set():
        raise UserError("interrupted.")
    with tempfile.TemporaryDirectory(dir=data.parent) as folder:
        try:
            fit = _stan_model(executable).sample(
                data=str(data),
                chains=1,
                chain_ids=[number],
                threads_per_chain=threads,
                seed=tuning.seed,
                iter_warmup=tuning.warmup,
                iter_sampling=tuning.draws,
                adapt_delta=tuning.adapt_delta,
                max_treedepth=tuning.max_treedepth,
                # Fewer digits can round away a narrow posterior on a large value.
                sig_figs=17,
                output_dir=folder,
                show_progress=False,
                # A chain whose parent was killed ends at its next line of output.
                refresh=200,
            )
            table = fit.draws()[:, 0, :]
        except (RuntimeError, ValueError) as error:
            console = "".join(f.read_text(errors="replace") for f in Path(folder).glob("*.txt"))
            log(f"chain {number} failed. Stan said:\n{console}")
            raise _failure(program, console, error) from None
        console = Path(fit.stdout_files[0]).read_text(errors="replace")
    found = re.search(r"([\d.e+-]+) seconds \(Total\)", console)
    names = list(fit.column_names)
    return Chain(
        {name: _draws_of(fit, name) for name in program.variables},
        {name: table[:, names.index(name)].copy() for name in STATISTICS if name in names},
        float(found[1]) if found else 0.0,
        console,
    )


def _draws_of(fit: Any, name: str) -> np.ndarray:
    """Stan writes no column for a variable of size zero."""
    if name not in fit.metadata.stan_vars:
        return np.empty((0, fit.num_draws_sampling))
    return np.ascontiguousarray(np.moveaxis(fit.stan_variable(name), 0, -1), dtype=float)


def _failure(program: Program, console: str, error: Exception) -> UserError:
    """Stan's own reason, in one sentence. The one place that reads cmdstanpy's error text."""
    lines = [line.strip() for line in console.splitlines()]
    marks = ("Exception:", "Log probability eval", "Gradient evaluated", "Posterior is improper")
    reasons = [line for line in lines if line.startswith(marks)]
    if isinstance(error, ValueError) or "retcodes=[-" in str(error) or not reasons:
        return UserError(
            f"a chain of {program.name} was cut short. If it was not stopped on purpose, "
            "check the free disk space and memory, then run the same command."
        )
    sizes = r"variable name=(\w+).*dims declared=\((.*?)\); dims found=\((.*?)\)"
    if shape := re.search(sizes, console):
        return StanRefused(
            f"{program.name} declares '{shape[1]}' with size ({shape[2]}), "
            f"but its input has size ({shape[3]}); correct it under inputs."
        )
    reason = re.sub(r"Exception: |stanmake_model(_namespace::)?(: )?", "", reasons[-1])
    reason = re.sub(
        r"\(in '[^']*', line (\d+)[^)]*\)", lambda at: program.locate(int(at[1])), reason
    )
    reason = shorten(reason, 300).rstrip(".")
    if "Initialization failed" not in console:
        return StanRefused(f"{program.name} stopped. Stan says: {reason}.")
    remedy = program.advice_on_starting
    return StanRefused(f"{program.name} could not initialise. Stan says: {reason}. {remedy}")
