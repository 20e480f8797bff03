"""Set stanmake against CmdStan's defaults on users' own programs, and print a Markdown table.

    ./run exec python benchmarks/own_programs.py [PROBLEM...]

Each ratio is of the least bulk ESS a second: once in the seconds that Stan reports for all chains,
and once for the whole command, up to a table of parameters. Both sides run the same executable,
compiled beforehand; CmdStan's side centres nothing. All data are simulated. Use an idle machine.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from contenders import DIAGNOSTICS, PARAMETERS, RUN, least_ess, write_study
from own_problems import problems
from stanio import write_stan_json
from stopwatch import time_command

from stanmake.engine.centring import DATA_NAME, rewritten
from stanmake.engine.compile import compiled
from stanmake.models.base import Program
from stanmake.toolchain import toolchain

HERE = Path(__file__).resolve().parent
COLUMNS = ["problem", "verdict", "ESS", "CmdStan's ESS", "ratio in Stan", "ratio in all"]


class Outcome(NamedTuple):
    ess: float
    stan_seconds: float
    seconds: float


def by_stanmake(source: Path, data: dict[str, Any], seed: int, folder: Path) -> tuple[Outcome, str]:
    shutil.copy(source, folder)
    write_stan_json(str(folder / "inputs.json"), data)
    models = {"m": {"stan": source.name, "inputs": "inputs.json"}}
    write_study(folder, {"models": models, "sampler": {"seed": seed, "accept_failed": True}})
    timing = time_command([*RUN, PARAMETERS, DIAGNOSTICS], folder)
    row = pd.read_csv(folder / DIAGNOSTICS).iloc[0]
    return Outcome(row["min_ess_bulk"], row["seconds"], timing.seconds), row["verdict"]


def by_cmdstan(program: Program, data: dict[str, Any], seed: int, folder: Path) -> Outcome:
    as_written = {DATA_NAME: [0.0] * len(rewritten(program).scaled)}
    write_stan_json(str(folder / "peer.json"), data | as_written)
    peer = [sys.executable, str(HERE / "peers" / "fit_cmdstan.py"), str(toolchain().cmdstan)]
    timing = time_command([*peer, str(compiled(program)), "peer.json", str(seed)], folder)
    ess = least_ess(folder / "parameters.csv") or 0.0
    return Outcome(ess, float((folder / "seconds").read_text()), timing.seconds)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="PROBLEM", help=", ".join(problems(1)))
    parser.add_argument("--seed", type=int, default=1, help="for the data and the chains (1)")
    arguments = parser.parse_args()
    known, ratios = problems(arguments.seed), []
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"unknown problem {unknown[0]}")
    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    for name in arguments.names or known:
        stem, data = known[name]
        source = HERE / "programs" / f"{stem}.stan"
        program = Program(source.name, source.read_text(encoding="utf-8"), ())
        with tempfile.TemporaryDirectory() as scratch:
            peer = by_cmdstan(program, data, arguments.seed, Path(scratch))
            own, verdict = by_stanmake(source, data, arguments.seed, Path(scratch))
        gain = own.ess / peer.ess
        pair = gain * peer.stan_seconds / own.stan_seconds, gain * peer.seconds / own.seconds
        ratios.append(pair)
        print_row(name, verdict, f"{own.ess:.0f}", f"{peer.ess:.0f}", *(f"{r:.1f}" for r in pair))
    for label, summary in (("geometric mean", statistics.geometric_mean), ("least", min)):
        figures = (f"{summary(column):.1f}" for column in zip(*ratios, strict=True))
        print_row(f"**{label}**", "", "", "", *figures)


if __name__ == "__main__":
    main()
