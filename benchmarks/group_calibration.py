"""Calibrate kinds of group, mo() and car() on the manual's simulated fields; print a table.

./run exec python benchmarks/group_calibration.py [SIMULATIONS [STUDY...]]
"""

import sys
import tempfile
from pathlib import Path

import yaml

import stanmake

EXAMPLES = Path(__file__).resolve().parents[1] / "docs/examples"
UNIT, SD = "normal(0, 0.5)", "gamma(4, 10)"
STUDIES = {
    "groups": {
        "priors": {"Intercept": UNIT, "sigma_Intercept": UNIT, "sd": SD, "cor": "lkj(2)"},
        "models": {
            "m": [
                "sward ~ (1 | p | gr(field, by = farming)) + (1 | mm(first, second))",
                "sigma ~ (1 | p | gr(field, by = farming))",
            ]
        },
    },
    "areas_and_steps": {
        "family": "poisson",
        "matrices": {"W": str(EXAMPLES / "neighbours_simulated.csv")},
        "levels": {"grazing": ["none", "light", "medium", "heavy"]},
        "priors": {"Intercept": "normal(1, 0.5)", "slopes": "normal(0, 0.2)", "sdcar": SD},
        "models": {"m": "larks ~ mo(grazing) * farming + car(W, gr = field)"},
    },
}


def main(simulations: int, names: list[str]) -> None:
    shared = {
        "data": str(EXAMPLES / "fields_simulated.csv"),
        "sampler": {"chains": 2, "draws": 500},
    }
    shared["calibrate"] = {"simulations": simulations}
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            config, table = Path(folder) / f"{name}.yaml", f"results/{name}/tables/calibration.csv"
            config.write_text(yaml.safe_dump({"studies": {name: STUDIES[name] | shared}}))
            stanmake.run(config, targets=[table], cores=1)
            print(name, (Path(folder) / table).read_text(), sep="\n", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or list(STUDIES))
