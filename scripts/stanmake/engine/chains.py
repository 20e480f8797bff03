"""One chain: its warm-up and its draws, or more of them."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from stanmake import on_disk
from stanmake.engine.cmdstan import CannotResume, Run, Stan, State
from stanmake.engine.warmup import USUAL_LENGTH, warm_up
from stanmake.models.base import Draws

STATISTICS = (
    *("lp__", "accept_stat__", "stepsize__", "treedepth__"),
    *("n_leapfrog__", "divergent__", "energy__"),
)
STANS_OWN_WARMUP = 1000


@dataclass(frozen=True)
class Tuning:
    """All that decides a chain's draws, beyond program, data, its number and where it starts."""

    # None for as few iterations as are safe; 0 to go on with a chain as it is.
    warmup: int | None
    draws: int
    seed: int
    adapt_delta: float
    max_treedepth: int
    other_form: bool = False

    @property
    def iterations(self) -> int:
        """As far as they can be foreseen."""
        return self.draws + (USUAL_LENGTH if self.warmup is None else self.warmup)


@dataclass
class Chain:
    draws: Draws
    statistics: dict[str, np.ndarray]
    warmup: int
    adapt_delta: float
    end: State
    seconds: float
    # Gradient evaluations, but for the few of the step size's last tuning.
    gradients: int
    # What Stan printed.
    console: str

    def followed_by(self, more: "Chain") -> "Chain":
        return replace(
            more,
            draws={n: on_disk.joined([own, more.draws[n]]) for n, own in self.draws.items()},
            statistics={n: np.r_[own, more.statistics[n]] for n, own in self.statistics.items()},
            warmup=self.warmup + more.warmup,
            adapt_delta=self.adapt_delta,
        )


def run_chain(stan: Stan, tuning: Tuning, start: State, data_size: int) -> Chain:
    """`data_size` is the count of numbers in Stan's data."""
    run = Run(start, 0, tuning.draws, tuning.adapt_delta, tuning.max_treedepth)
    starts = [start] if start.position or not start.runs else []
    if start.position and tuning.warmup != 0:
        starts.append(State(runs=start.runs))
    for state in starts:
        with suppress(CannotResume):
            return _chain(stan, *warm_up(stan, replace(run, start=state), tuning.warmup, data_size))
    # A chain that cannot be stopped and resumed is left to Stan, in one run.
    warmup = tuning.warmup or STANS_OWN_WARMUP
    stan.meter.expect(warmup)
    whole = replace(run, start=State(runs=start.runs), warmup=warmup, stan_learns_metric=True)
    chain = _chain(stan, whole, warmup)
    return replace(chain, end=State(runs=chain.end.runs))


def _chain(stan: Stan, run: Run, warmup: int) -> Chain:
    found, end = stan.sample(run, STATISTICS)
    return Chain(
        {name: found[name] for name in stan.program.variables},
        {name: found[name] for name in STATISTICS},
        warmup,
        run.adapt_delta,
        end,
        stan.seconds,
        stan.gradients + int(found["n_leapfrog__"].sum()),
        stan.console,
    )
