"""Time a whole study of each feature, by the command and from Python; print a Markdown table.

    ./run exec python benchmarks/whole_studies.py [FEATURE...]

Times are in seconds, from no results, with programs compiled. All data are simulated. `fit` is the
command up to parameters.csv, and `rest` the command from there to the report. `Python` is a script
that does both with `stanmake.run`, and `predict` one that loads the study and predicts for up to
1,000 rows. Run it on an idle machine.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from contenders import COMPARISON, DIAGNOSTICS, PARAMETERS, RUN, Bench, write_study, write_tables
from featured import FEATURED, Featured
from printing import start_table
from stopwatch import time_command

COLUMNS = ["feature", "rows", "verdict", "refits", "fit", "rest", "Python", "predict", "peak MB"]
WHOLE_RUN = "import stanmake; stanmake.run()"
PREDICTION = """import stanmake
study = stanmake.load("results/study")
study.fits["main"].predict(study.data.dropna().head(1000))
"""


def cells(featured: Featured, bench: Bench) -> list[str]:
    folder = bench.new_folder()
    matrices = write_tables(featured.table, featured.matrices, folder / "simulated.csv")
    study = {"data": "simulated.csv", "matrices": matrices, "models": {"main": featured.model}}
    write_study(folder, study | featured.keys)
    timings = [bench.stanmake(folder, PARAMETERS, cache="compiled"), time_command(RUN, folder)]
    for made in ("results", ".snakemake"):
        shutil.rmtree(folder / made)
    timings += [
        time_command([sys.executable, "-c", code], folder) for code in (WHOLE_RUN, PREDICTION)
    ]
    return [
        f"{len(featured.table):,}",
        pd.read_csv(folder / DIAGNOSTICS)["verdict"][0],
        str(pd.read_csv(folder / COMPARISON)["refits"].sum()),
        *(f"{timing.seconds:.1f}" for timing in timings),
        f"{max(timing.megabytes for timing in timings):.0f}",
    ]


def main(names: list[str]) -> None:
    if not FEATURED.keys() >= set(names):
        sys.exit(f"usage: whole_studies.py [FEATURE...], among {', '.join(FEATURED)}")
    print_row = start_table(*COLUMNS)
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or FEATURED:
            make, sizes = FEATURED[name]
            for rows in sizes:
                print_row(name, *cells(make(rows), Bench(Path(scratch))))


if __name__ == "__main__":
    main(sys.argv[1:])
