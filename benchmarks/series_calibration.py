"""Calibrate ar() and the shrinking priors on the manual's simulated voles; print a Markdown table.

./run exec python benchmarks/series_calibration.py [SIMULATIONS [STUDY...]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import stanmake

VOLES = Path(__file__).resolve().parents[1] / "docs/examples/voles_simulated.csv"
ROWS, PREDICTORS = 48, 6
PRIORS = {"Intercept_at_means": "normal(1, 0.5)", "slopes": "normal(0, 0.03)"}
SPREAD = "lognormal(-0.5, 0.4)"
MANY = "mass ~ " + " + ".join(f"x{number}" for number in range(PREDICTORS))
STUDIES = {
    "gaussian": ("mass ~ rain + ar(date, meadow)", "gaussian", {"sigma": SPREAD}),
    "uneven_student": ("mass ~ rain + ar(day, meadow)", "student", {"sigma": SPREAD}),
    "counts": (
        "round(mass) ~ rain + ar(date, meadow)",
        "poisson",
        {"sderr": SPREAD, "ar": "uniform(-0.9, 0.9)"},
    ),
    "horseshoe": (MANY, "gaussian", {"slopes": "horseshoe(par_ratio = 0.5)", "sigma": SPREAD}),
    "r2d2": (MANY, "gaussian", {"slopes": "R2D2()", "sigma": SPREAD}),
}


def voles() -> pd.DataFrame:
    random, table = np.random.default_rng(1), pd.read_csv(VOLES).head(ROWS)
    table["day"] = np.arange(ROWS) / 8 + random.uniform(0, 0.1, ROWS)
    return table.assign(**{f"x{n}": random.normal(size=ROWS) for n in range(PREDICTORS)})


def main(simulations: int, names: list[str]) -> None:
    print("| study | parameters | failed | smallest p | unsound fits |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        voles().to_csv(Path(folder) / "voles.csv", index=False)
        for name in names:
            formula, family, priors = STUDIES[name]
            study = {"data": "voles.csv", "models": {"m": formula}, "family": family}
            study |= {"priors": PRIORS | priors, "calibrate": {"simulations": simulations}}
            study |= {"compare": {"refit": False}}
            config = Path(folder) / f"{name}.yaml"
            config.write_text(yaml.safe_dump({"studies": {name: study}}))
            table = stanmake.run(config, targets=["tables"], cores=1)[name].table("calibration")
            failed, least = (table["verdict"] != "ok").sum(), table["p_value"].min()
            print(f"| {name} | {len(table)} | {failed} | {least:.3f} | {table['unsound'].max()} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or list(STUDIES))
