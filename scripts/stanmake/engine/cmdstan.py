"""Runs a compiled program's sampler. All that reads CmdStan's words and options is here."""

import errno
import re
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from stanio import dump_stan_json, parse_header, stan_variables

from stanmake.engine.effects import Effects
from stanmake.engine.rewriting import COUNT, LOG_JACOBIAN, NUMBERS, STARTS, rewritten
from stanmake.engine.stan_csv import read_chain, read_table
from stanmake.errors import STOPPING, UserError, shorten
from stanmake.models.base import Program
from stanmake.progress import Meter
from stanmake.terminal import DISK_FULL, tells_of_full_disk

# A chain whose parent was killed ends at its next line of output.
ITERATIONS_A_LINE = 10
PROGRESS = re.compile(r"Iteration: +(\d+) /")
# More than a fit can have chains, so that each run of each chain has random numbers of its own.
STREAMS_A_RUN = 100
# By the time that a chain's failure is seen, others may have cleared their files away.
FULL_DISK_BYTES = 20_000_000
FAILED_WRITE = "iostream error"

Numbers = tuple[float, ...]


class StanRefused(UserError):
    """The program and its data are at fault, as opposed to the machine."""


class CannotResume(Exception):
    """Stan would not start from a state: it lies on a bound by rounding, or has other sizes."""


@dataclass(frozen=True)
class State:
    """All that the sampler needs to go on from where a run of it ended."""

    # The variables, as Stan's JSON. With none, Stan picks a start at random.
    position: str = ""
    # The inverse metric, or its diagonal. With none, it is the identity.
    metric: np.ndarray = field(default_factory=lambda: np.empty(0))
    step_size: float = 1.0
    # What centring.py has learnt for each variable of effects. With none, they are as written.
    centring: tuple[Numbers, ...] = ()
    # How many runs led here.
    runs: int = 0


@dataclass(frozen=True)
class Run:
    """One call of CmdStan. Its warm-up tunes the step size alone, unless `stan_learns_metric`."""

    start: State
    warmup: int
    draws: int
    adapt_delta: float
    max_treedepth: int
    # How many iterations, the last, are traced on the unconstrained scale, with their gradients.
    traced: int = 0
    stan_learns_metric: bool = False


@dataclass(frozen=True)
class Trace:
    """Iterations, one a row, on the unconstrained scale."""

    log_density: np.ndarray
    steps: np.ndarray
    positions: np.ndarray
    # Of minus the log density.
    gradients: np.ndarray
    # The variable that each column belongs to.
    variables: np.ndarray
    # The means, sds and correlations of a rewritten program's effects, on their own scales.
    values: dict[str, np.ndarray]

    def since(self, first: int) -> "Trace":
        by_row = ("log_density", "steps", "positions", "gradients")
        values = {name: own[first:] for name, own in self.values.items()}
        return replace(self, values=values, **{n: getattr(self, n)[first:] for n in by_row})


@dataclass
class Stan:
    """One chain of one program on one set of data, run by run."""

    program: Program
    executable: Path
    data: Path
    seed: int
    number: int
    threads: int
    meter: Meter
    log: Callable[[str], None]
    # What Stan has printed, and the time and gradient evaluations that it has taken.
    console: str = ""
    seconds: float = 0.0
    gradients: int = 0

    @cached_property
    def effects(self) -> tuple[Effects, ...]:
        return rewritten(self.program).effects

    def trace(self, run: Run) -> tuple[Trace, State]:
        with self._output(run) as folder:
            names, table = read_table(folder / "trace.csv")
            self.gradients += int(table[:, names.index("n_leapfrog__")].sum())
            values = self._above_effects(folder, len(table))
            table = table[-run.traced :]
            first = names.index("energy__") + 1
            positions, _momenta, gradients = np.hsplit(table[:, first:], 3)
            steps = table[:, names.index("n_leapfrog__")]
            own = [name.partition(".")[0] for name in names[first : first + positions.shape[1]]]
            values = {name: found[-run.traced :] for name, found in values.items()}
            trace = Trace(table[:, 0], steps, positions, gradients, np.array(own), values)
            return trace, _end(run, folder)

    def _above_effects(self, folder: Path, count: int) -> dict[str, np.ndarray]:
        parts = (name for own in self.effects for name in (own.mean, own.sd, own.correlation))
        names = [name for name in parts if name.isidentifier()]
        found = read_chain(folder / "draws.csv", names, (), count, folder) if names else {}
        return {name: np.moveaxis(values, -1, 0) for name, values in found.items()}

    def sample(self, run: Run, statistics: tuple[str, ...]) -> tuple[dict[str, Any], State]:
        """The draws of the program's variables and of these statistics."""
        names = [*self.program.variables, *statistics, *([LOG_JACOBIAN] if self.effects else [])]
        scratch = self.data.parent
        with self._output(run) as folder:
            found = read_chain(
                folder / "draws.csv", names, self.program.derived, run.draws, scratch
            )
            end = _end(run, folder)
        # Without the Jacobian of centring, lp__ means the same in every chain.
        found["lp__"] -= found.pop(LOG_JACOBIAN, 0)
        return found, end

    @contextmanager
    def _output(self, run: Run) -> Iterator[Path]:
        """The folder that a finished run has written to."""
        if STOPPING.is_set():
            raise UserError("interrupted.")
        with tempfile.TemporaryDirectory(dir=self.data.parent) as name:
            folder = Path(name)
            self._call(run, folder)
            try:
                yield folder
            except ValueError:
                # Stan does not notice if its very last write fails.
                raise self._cut_short() from None

    def _call(self, run: Run, folder: Path) -> None:
        said, done = [], 0
        with subprocess.Popen(
            [self.executable, *self._arguments(run, folder)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                if found := PROGRESS.match(line):
                    self.meter.advance(int(found[1]) - done)
                    done = int(found[1])
                if not found or done == run.warmup + run.draws:
                    said.append(line)
        console = "".join(said)
        self.seconds += sum(map(float, re.findall(r"([\d.e+-]+) seconds \(Total\)", console)))
        # CmdStan begins with all of its settings, which are worth having once.
        self.console += console if run.draws and not run.traced else _after_settings(console)
        if process.returncode and FAILED_WRITE in console:
            # Under a quota, the disk itself has room.
            raise (
                OSError(errno.ENOSPC, DISK_FULL)
                if tells_of_full_disk(console)
                else self._cut_short()
            )
        if process.returncode > 0 and run.start.position and not done:
            raise CannotResume
        if process.returncode:
            self.log(f"chain {self.number} failed. Stan said:\n{console}")
            refusal = _refusal(self.program, console) if process.returncode > 0 else None
            raise refusal or self._cut_short()

    def _arguments(self, run: Run, folder: Path) -> list[str]:
        start = run.start
        adapt = [f"engaged={int(run.warmup > 0)}", f"delta={run.adapt_delta}"]
        if not run.stan_learns_metric:
            adapt += ["init_buffer=0", "window=0", f"term_buffer={run.warmup}"]
        hmc = ["engine=nuts", f"max_depth={run.max_treedepth}", f"stepsize={start.step_size!r}"]
        if start.metric.size:
            (folder / "metric.json").write_text(dump_stan_json({"inv_metric": start.metric}))
            kind = "dense_e" if start.metric.ndim == 2 else "diag_e"
            hmc += [f"metric={kind}", f"metric_file={folder / 'metric.json'}"]
        # Fewer digits can round away a narrow posterior on a large value.
        output = [f"file={folder / 'draws.csv'}", "sig_figs=17", f"refresh={ITERATIONS_A_LINE}"]
        if run.traced:
            output.append(f"diagnostic_file={folder / 'trace.csv'}")
        # The seed stays the same from run to run, since transformed data may draw on it.
        general = [f"id={self.number + STREAMS_A_RUN * start.runs}", "random", f"seed={self.seed}"]
        if start.position:
            (folder / "start.json").write_text(start.position)
            general.append(f"init={folder / 'start.json'}")
        if self.program.threaded:
            general.append(f"num_threads={self.threads}")
        return [
            *(*general, "data", f"file={self._data_for(start, folder)}", "output", *output),
            *("method=sample", f"num_warmup={run.warmup}", f"num_samples={run.draws}"),
            f"save_warmup={int(run.traced > run.draws)}",
            *("algorithm=hmc", *hmc, "adapt", *adapt),
        ]

    def _data_for(self, start: State, folder: Path) -> Path:
        if not self.effects:
            return self.data
        if start.position and LOG_JACOBIAN not in start.position:
            # An earlier version stored it.
            raise CannotResume
        numbers, starts = list[float](), []
        for more in start.centring or [()] * len(self.effects):
            starts.append(len(numbers) + 1 if more else 0)
            numbers += more
        own = dump_stan_json({COUNT: len(numbers), NUMBERS: numbers, STARTS: starts})
        members = filter(None, (text[1:-1] for text in (own, self.data.read_text("utf-8"))))
        (folder / "data.json").write_text(f"{{{', '.join(members)}}}", "utf-8")
        return folder / "data.json"

    def _cut_short(self) -> Exception:
        if shutil.disk_usage(self.data.parent).free < FULL_DISK_BYTES:
            return OSError(errno.ENOSPC, DISK_FULL)
        return UserError(
            f"a chain of {self.program.name} was cut short. If it was not stopped on purpose, "
            "check the free disk space and memory, then run the same command."
        )


def _after_settings(console: str) -> str:
    return re.split(r"^num_threads = .*\n", console, maxsplit=1, flags=re.MULTILINE)[-1]


def _end(run: Run, folder: Path) -> State:
    with (folder / "draws.csv").open(encoding="utf-8") as file:
        rows = (line for line in file if line.strip() and not line.startswith("#"))
        header, [last] = next(rows, ""), deque(rows, maxlen=1)
    values = stan_variables(parse_header(header), np.array(last.split(","), dtype=float))
    # Stan takes its parameters from these, and ignores the rest.
    position = dump_stan_json({name: v for name, v in values.items() if not name.endswith("__")})
    step_size = float(values["stepsize__"])
    return replace(run.start, position=position, step_size=step_size, runs=run.start.runs + 1)


def _refusal(program: Program, console: str) -> StanRefused | None:
    """Stan's own reason for stopping, in one sentence."""
    lines = [line.strip() for line in console.splitlines()]
    marks = ("Exception:", "Log probability eval", "Gradient evaluated", "Posterior is improper")
    reasons = [line for line in lines if line.startswith(marks)]
    if not reasons:
        return None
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
