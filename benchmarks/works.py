"""The works that stanmake is timed on, each with what it is set against."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd
import problems
from contenders import CHAINS, COMPARISON, DRAWS, PARAMETERS, RUN, STANMAKE, Bench, write_study
from problems import Problem
from stopwatch import Timing, time_command

from stanmake.toolchain import toolchain
from stanmake.workflow.planner import Planner

SHARKS = {"extends": f"{problems.PROJECT / 'config.yaml'}#sharks"}


@dataclass(frozen=True)
class Ratio:
    measure: str
    value: float
    # Against a peer that timed out, stanmake's true standing is better than `value`.
    is_bound: bool = False


Lines = Iterator[tuple[str, Timing] | Ratio]


@lru_cache
def peer_on_sharks(bench: Bench, peer: str) -> Timing:
    return bench.peer(peer, problems.sharks())


def sharks(bench: Bench, peers: list[str], *, whole: bool, cache: str) -> Lines:
    rivals = {peer: peer_on_sharks(bench, peer) for peer in peers}
    yield from ((f"{peer}, fits and LOO", timing) for peer, timing in rivals.items())
    study = SHARKS if whole else SHARKS | {"compare": {"refit": False}}
    targets = [] if whole else [PARAMETERS, COMPARISON]
    ours = bench.stanmake(write_study(bench.new_folder(), study), *targets, cache=cache)
    yield "stanmake", ours
    if rivals:
        best = min(rivals, key=lambda peer: rivals[peer].seconds)
        ratio = ours.seconds / rivals[best].seconds
        yield Ratio(f"time / {best}'s", ratio, is_bound=rivals[best].timed_out)


def efficiency(make: Callable[[int], Problem], rows: int, bench: Bench, peers: list[str]) -> Lines:
    problem, rivals = make(rows), {}
    for peer in peers:
        rivals[peer] = bench.peer(peer, problem)
        yield peer, rivals[peer]
    cache = "warm" if rows < 1000 else "compiled"
    ours = bench.stanmake(bench.study(problem), PARAMETERS, cache=cache)
    yield "stanmake", ours
    if rivals:
        # A peer that timed out is credited with finishing just then, with independent draws.
        rates = {peer: (t.least_ess or CHAINS * DRAWS) / t.seconds for peer, t in rivals.items()}
        best = max(rates, key=rates.__getitem__)
        ratio = (ours.least_ess or 0) / ours.seconds / rates[best]
        yield Ratio(f"ESS a second / {best}'s", ratio, is_bound=rivals[best].timed_out)


def against_empty_snakefile(bench: Bench, finished: Path, *options: str) -> Lines:
    folder = bench.new_folder()
    (folder / "Snakefile").touch()
    empty = bench.brief([sys.executable, "-m", "snakemake", "--cores", "all", *options], folder)
    yield " ".join(["empty Snakefile", *options]), empty
    ours = bench.brief([*RUN, *options], finished)
    yield " ".join(["stanmake, finished study", *options]), ours
    yield Ratio("time / empty Snakefile's", ours.seconds / empty.seconds)


def nothing_to_do(bench: Bench, peers: list[str]) -> Lines:
    folder = write_study(bench.new_folder(), SHARKS)
    bench.stanmake(folder, cache="compiled")
    yield from against_empty_snakefile(bench, folder)


def scaling(bench: Bench, peers: list[str]) -> Lines:
    small = bench.stanmake(bench.study(problems.logistic(10_000)), cache="compiled")
    yield "stanmake, 10,000 rows to the report", small
    large = bench.stanmake(bench.study(problems.logistic(100_000)), cache="compiled")
    yield "stanmake, 100,000 rows to the report", large
    yield Ratio("time / 10,000 rows'", large.seconds / small.seconds)
    yield Ratio("memory / 10,000 rows'", large.megabytes / small.megabytes)


def million_rows(bench: Bench, peers: list[str]) -> Lines:
    small = bench.stanmake(bench.study(problems.regression(1000)), PARAMETERS)
    yield "stanmake, 1,000 rows", small
    folder = bench.study(problems.regression(1_000_000))
    start = time.perf_counter()
    pd.read_csv(folder / "simulated.csv")
    reading = Timing(time.perf_counter() - start)
    yield "pandas.read_csv alone", reading
    large = bench.stanmake(folder, PARAMETERS, cache="compiled")
    yield "stanmake, 1,000,000 rows", large
    extra = large.seconds - small.seconds
    yield Ratio("time beyond 1,000 rows' / pandas's", extra / reading.seconds)


def forty_models(bench: Bench, peers: list[str]) -> Lines:
    few = bench.stanmake(bench.study(problems.many_models(4)))
    yield "stanmake, 4 models", few
    folder = bench.study(problems.many_models(40))
    many = bench.stanmake(folder, cache="compiled")
    yield "stanmake, 40 models", many
    yield Ratio("time a model / that with 4", (many.seconds / 40) / (few.seconds / 4))
    yield from against_empty_snakefile(bench, folder, "-n")


def compiling(bench: Bench, peers: list[str]) -> Lines:
    """A mixed model's program, with Stan's headers precompiled by an earlier one."""
    folder, tools = bench.study(problems.crossed_counts(200)), toolchain()
    time_command([*RUN, "compile"], folder)
    with contextlib.chdir(folder):
        model = Planner("config.yaml").prepare("study").studies["study"].main.model
    (folder / "model.stan").write_text(model.program.text, encoding="utf-8")
    variables = [f"{name}={tools.environment.get(name, '')}" for name in ("PATH", "CXX")]
    plain = time_command(["env", *variables, "make", folder / "model"], tools.cmdstan)
    yield "CmdStan's make, with g++", plain
    ours = bench.stanmake(folder, "compile", cache="empty")
    yield "stanmake run compile", ours
    yield Ratio("time / g++'s", ours.seconds / plain.seconds)


def many_predictors(bench: Bench, peers: list[str]) -> Lines:
    timings = []
    for count in (125, 500):
        folder = bench.study(problems.regression(2000, count))
        timings.append(time_command([*STANMAKE, "check"], folder))
        yield f"stanmake check, {count} predictors", timings[-1]
    yield Ratio("time / 125 predictors'", timings[1].seconds / timings[0].seconds)


@dataclass(frozen=True)
class Work:
    run: Callable[[Bench, list[str]], Lines]
    default_peers: tuple[str, ...] = ()
    # Peers that say nothing about this work, even when asked for.
    unsuited_peers: tuple[str, ...] = ()


FAST = ("bambi", "rstanarm")
# Bambi cannot correlate group effects, so it would fit another model.
slopes = partial(Work, default_peers=("rstanarm",), unsuited_peers=("bambi",))
WORKS = {
    "shark-fits": Work(partial(sharks, whole=False, cache="warm"), FAST),
    "shark-study": Work(partial(sharks, whole=True, cache="warm"), FAST),
    "shark-cold": Work(partial(sharks, whole=True, cache="empty"), ("brms",), FAST),
    "nothing-to-do": Work(nothing_to_do),
    "logistic": Work(partial(efficiency, problems.logistic, 10_000), ("bambi",)),
    "slopes-200": slopes(partial(efficiency, problems.correlated_slopes, 200)),
    "slopes-20000": slopes(partial(efficiency, problems.correlated_slopes, 20_000)),
    "crossed-200": Work(partial(efficiency, problems.crossed_counts, 200), FAST),
    "crossed-20000": Work(partial(efficiency, problems.crossed_counts, 20_000), ("bambi",)),
    "scaling": Work(scaling),
    "million-rows": Work(million_rows),
    "forty-models": Work(forty_models),
    "compiling": Work(compiling),
    "many-predictors": Work(many_predictors),
}
