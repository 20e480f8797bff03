"""Simulation-based calibration of each family and kind of term; print a Markdown table.

./run exec python benchmarks/calibration.py [SIMULATIONS [STUDY...]]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from calibrated import Calibrated, studies
from contenders import write_study

import stanmake

TABLE = "results/study/tables/calibration.csv"


def calibrate(study: Calibrated, simulations: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        study.table.to_csv(folder / "simulated.csv", index=False)
        keys = {"data": "simulated.csv", "calibrate": {"simulations": simulations}}
        write_study(folder, study.keys | keys | {"sampler": {"chains": 2}})
        stanmake.run(folder / "config.yaml", targets=[TABLE], quiet=True)
        return pd.read_csv(folder / TABLE)


def main(simulations: int, names: list[str]) -> None:
    known = studies()
    if not known.keys() >= set(names):
        sys.exit(f"usage: calibration.py [SIMULATIONS [STUDY...]], among {', '.join(known)}")
    print("| study | parameters | failed | smallest p | unsound fits |\n|---|---|---|---|---|")
    for name in names or known:
        table = calibrate(known[name], simulations)
        failed, least = (table["verdict"] != "ok").sum(), table["p_value"].min()
        figures = f"{len(table)} | {failed} | {least:.3f} | {table['unsound'].max()}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:])
