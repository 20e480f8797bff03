"""Time stanmake's other features on small and large simulated inputs; print a Markdown table.

./run exec python benchmarks/features.py [FEATURE...]
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from contenders import COMPARISON, PARAMETERS, RUN, STANMAKE, Bench
from printing import start_table
from problems import PROJECT, logistic, regression
from stopwatch import CommandFailed, Timing, time_command

Timings = Iterator[tuple[str, Timing]]
PREPARE = [{"filter": "x1 > -2"}, {"derive": {"x2": "log(1 + abs(x2)) - mean(x3)"}}]


def reading(bench: Bench, rows: int) -> Timings:
    for label, steps in {"check": [], "check with prepare": PREPARE}.items():
        folder = bench.study(regression(rows), data={"path": "simulated.csv", "prepare": steps})
        yield label, time_command([*STANMAKE, "check", "config.yaml"], folder)


def own_program(bench: Bench, rows: int) -> Timings:
    model = {"stan": str(Path(__file__).resolve().with_name("regression.stan")), "response": "y"}
    folder = bench.study(regression(rows), models={"own": model}, priors={})
    yield "own Stan program, to the report", bench.stanmake(folder, cache="compiled")


def kfold(bench: Bench, rows: int) -> Timings:
    folder = bench.study(regression(rows), compare={"kfold": 10})
    time_command([*RUN, PARAMETERS], folder)
    yield "10-fold comparison, after the fit", time_command([*RUN, COMPARISON], folder)


def outputs(bench: Bench, rows: int) -> Timings:
    # Plain Snakemake needs the Snakefile that `init` writes.
    source = bench.study(logistic(rows))
    folder = source / "project"
    init = ["init", str(folder), "--data", "simulated.csv", "--formula", "y ~ x1"]
    time_command([*STANMAKE, *init], source)
    for name in ("config.yaml", "simulated.csv"):
        shutil.copy(source / name, folder)
    time_command([*RUN, "tables"], folder)
    yield "figures, after the tables", time_command([*RUN, "figures"], folder)
    yield "report, after the figures", time_command([*RUN, "report"], folder)
    time_command(RUN, folder)
    commands = {
        "./run": [str(PROJECT / "run"), str(folder / "config.yaml")],
        "stanmake run": RUN,
        "snakemake": [sys.executable, "-m", "snakemake", "--cores", "all"],
    }
    for label, command in commands.items():
        yield f"nothing to do, through `{label}`", bench.brief(command, folder)


FEATURES = {
    "reading": (reading, [1000, 1_000_000]),
    "own-program": (own_program, [200, 50_000]),
    "kfold": (kfold, [200, 20_000]),
    "outputs": (outputs, [200, 20_000]),
}


def main(names: list[str]) -> int:
    if not FEATURES.keys() >= set(names):
        sys.exit(f"usage: features.py [FEATURE...], among {', '.join(FEATURES)}")
    print_row, status = start_table("feature", "simulated rows", "seconds", "peak MB"), 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or FEATURES:
            feature, sizes = FEATURES[name]
            try:
                for rows in sizes:
                    for label, timing in feature(Bench(Path(scratch)), rows):
                        figures = f"{timing.seconds:.2f}", f"{timing.megabytes:.0f}"
                        print_row(label, f"{rows:,}", *figures)
            except CommandFailed as failure:
                print(f"{name} failed: {failure}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
