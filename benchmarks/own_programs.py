"""Set stanmake against CmdStan's defaults on users' own programs, and print a Markdown table.

    ./run exec python benchmarks/own_programs.py [PROBLEM...]

The tables come from R's packages, and peers/own_problems.R pairs them with programs. Each ratio is
of the least bulk ESS a second: once for the whole command, up to a table of parameters, and once in
the seconds that Stan reports for all chains. Both sides are compiled beforehand, in the same way,
CmdStan's from the text as written. Use an idle machine.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from contenders import DIAGNOSTICS, PARAMETERS, RUN, least_ess, write_study
from environments import SCRIPTS, peer_environment
from printing import start_table
from real_models import in_r
from stopwatch import time_command

from stanmake.engine.compile import compiled
from stanmake.engine.rewriting import LEAVE_ALONE, rewritten
from stanmake.models.base import Program
from stanmake.toolchain import toolchain

TABLES = [
    *("rstanarm::kidiq", "rstanarm::wells", "rstanarm::radon", "nlme::Oxboys"),
    *("MASS::Boston", "MASS::epil", "MASS::SP500"),
    *("lme4::sleepstudy", "lme4::VerbAgg", "lme4::grouseticks"),
]
COLUMNS = ["problem", "ratio in all", "ratio in Stan", "verdict"]
COLUMNS += ["time, ESS", "CmdStan's", "its divergences"]
SUMMARIES = {"geometric mean": statistics.geometric_mean, "median": statistics.median, "least": min}


class Outcome(NamedTuple):
    ess: float
    seconds: float
    stan_seconds: float


def write_problems(folder: Path) -> dict[str, Path]:
    """Each one's program, by name. Its inputs lie beside it."""
    time_command(in_r("tables", *TABLES), folder)
    script = [SCRIPTS / "own_problems.R", SCRIPTS.parent / "programs"]
    time_command([*peer_environment("brms"), "Rscript", "--vanilla", *script], folder)
    return {path.stem: path for path in sorted(folder.glob("*.stan"), key=lambda p: p.stem.lower())}


def by_stanmake(folder: Path, seed: int) -> tuple[Outcome, str]:
    models = {"m": {"stan": "m.stan", "inputs": "inputs.json"}}
    write_study(folder, {"models": models, "sampler": {"seed": seed, "accept_failed": True}})
    timing = time_command([*RUN, PARAMETERS, DIAGNOSTICS], folder)
    row = pd.read_csv(folder / DIAGNOSTICS).iloc[0]
    return Outcome(row["min_ess_bulk"], timing.seconds, row["seconds"]), row["verdict"]


def by_cmdstan(executable: Path, folder: Path, seed: int) -> Outcome:
    peer = [sys.executable, str(SCRIPTS / "fit_cmdstan.py"), str(toolchain().cmdstan)]
    timing = time_command([*peer, executable, "inputs.json", str(seed)], folder)
    ess = least_ess(folder / "parameters.csv") or 0.0
    return Outcome(ess, timing.seconds, float((folder / "seconds").read_text()))


def compare(source: Path, seed: int) -> tuple[tuple[float, float], list[str]]:
    """Its ratios, and its row."""
    folder = Path(tempfile.mkdtemp(dir=source.parent))
    shutil.copy(source, folder / "m.stan")
    shutil.copy(source.with_suffix(".json"), folder / "inputs.json")
    program = Program("m.stan", source.read_text(encoding="utf-8"), ())
    compiled(program)
    if rewritten(program).effects:
        program = Program("m.stan", f"{program.text}// {LEAVE_ALONE}\n", ())
    peer = by_cmdstan(compiled(program), folder, seed)
    own, verdict = by_stanmake(folder, seed)
    gain = own.ess / peer.ess
    ratios = gain * peer.seconds / own.seconds, gain * peer.stan_seconds / own.stan_seconds
    figures = (f"{ratio:.1f}" for ratio in ratios)
    sizes = (f"{own.seconds:.1f} s, {own.ess:,.0f}", f"{peer.seconds:.1f} s, {peer.ess:,.0f}")
    return ratios, [source.stem, *figures, verdict, *sizes, (folder / "divergences").read_text()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="PROBLEM", help="default: all")
    parser.add_argument("--seed", type=int, default=1, help="for the chains (1)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        known = write_problems(Path(scratch))
        if unknown := [name for name in arguments.names if name not in known]:
            parser.error(f"unknown problem {unknown[0]}; choose from {', '.join(known)}")
        print_row, ratios = start_table(*COLUMNS), []
        for name in arguments.names or known:
            pair, cells = compare(known[name], arguments.seed)
            ratios.append(pair)
            print_row(*cells)
    for label, summary in SUMMARIES.items():
        print_row(f"**{label}**", *(f"{summary(own):.1f}" for own in zip(*ratios, strict=True)))


if __name__ == "__main__":
    main()
