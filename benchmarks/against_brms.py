"""Time the further kinds of model beside brms, with its compiling left out; print a table.

    ./run exec python benchmarks/against_brms.py [KIND...]

Times are of whole commands, to a table of parameters, and ESS is the least bulk ESS of any. Both
sides have the same priors, and their own sampler's defaults. Run it on an idle machine.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
from contenders import (
    CHAINS,
    DIAGNOSTICS,
    DRAWS,
    PARAMETERS,
    Bench,
    least_ess,
    write_study,
    write_tables,
)
from environments import CACHE, SCRIPTS, peer_environment
from kinds import KINDS, Kind
from printing import start_table
from stopwatch import Timing, time_command

PEER_SECONDS = 60
COLUMNS = ["kind", "rows", "verdict", "seconds", "ESS/s", "brms seconds", "brms ESS/s", "ratio"]


def brms(kind: Kind, folder: Path, step: str) -> Timing:
    write_tables(kind.table, kind.matrices, folder / "table.csv")
    (folder / "call.R").write_text(kind.in_brms + "\n")
    (programs := CACHE / "brms-programs").mkdir(exist_ok=True)
    script = ["Rscript", "--vanilla", str(SCRIPTS / "fit_call.R"), str(programs), step]
    limit = None if step == "compile" else PEER_SECONDS
    timing = time_command([*peer_environment("brms"), *script], folder, limit)
    return replace(timing, least_ess=least_ess(folder / "parameters.csv"))


def stanmake(kind: Kind, bench: Bench) -> tuple[Timing, str]:
    folder = bench.new_folder()
    matrices = write_tables(kind.table, kind.matrices, folder / "simulated.csv")
    write_study(
        folder, {"data": "simulated.csv", "matrices": matrices, "models": {"main": kind.model}}
    )
    timing = bench.stanmake(folder, PARAMETERS, DIAGNOSTICS, cache="compiled")
    found = pd.read_csv(folder / DIAGNOSTICS).iloc[0]
    remedies = "" if pd.isna(found["remedy"]) else ", after remedies"
    return timing, found["verdict"] + remedies


def cells(kind: Kind, bench: Bench) -> list[str]:
    folder = bench.new_folder()
    brms(kind, folder, "compile")
    theirs = brms(kind, folder, "sample")
    ours, verdict = stanmake(kind, bench)
    # A peer that timed out is credited with finishing just then, with independent draws.
    rates = [(t.least_ess or CHAINS * DRAWS) / t.seconds for t in (ours, theirs)]
    over, under = ("over ", "under ") if theirs.timed_out else ("", "")
    return [
        f"{len(kind.table):,}",
        verdict,
        f"{ours.seconds:.1f}",
        f"{rates[0]:,.0f}",
        f"{over}{theirs.seconds:.1f}",
        f"{under}{rates[1]:,.0f}",
        f"{over}{rates[0] / rates[1]:.1f}",
    ]


def main(names: list[str]) -> None:
    if not KINDS.keys() >= set(names):
        sys.exit(f"usage: against_brms.py [KIND...], among {', '.join(KINDS)}")
    print_row = start_table(*COLUMNS)
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or KINDS:
            make, sizes = KINDS[name]
            for rows in sizes:
                print_row(name, *cells(make(rows), Bench(Path(scratch))))


if __name__ == "__main__":
    main(sys.argv[1:])
