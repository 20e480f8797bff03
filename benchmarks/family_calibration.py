"""Calibrate families on the manual's simulated waders; print a Markdown table.

./run exec python benchmarks/family_calibration.py [SIMULATIONS [STUDY...]]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

import stanmake

WADERS = Path(__file__).resolve().parents[1] / "docs/examples/waders_simulated.csv"
ROWS = 60
UNIT = "normal(0, 0.5)"
FURTHER = {
    "shape": "lognormal(0.5, 0.3)",
    "sigma": "lognormal(0, 0.3)",
    "alpha": "normal(0, 3)",
    "phi": "lognormal(1, 0.4)",
    "power": "uniform(1.1, 1.9)",
    "kappa": "lognormal(1, 0.5)",
    "zi": "beta(2, 6)",
    "cut": "normal(0, 2)",
}
NUMBERS = {
    "stay": "weibull",
    "pause": "exponential",
    "mass": "skew_normal",
    "intake": "tweedie",
    "heading": "von_mises",
    "feeding": "ordered_beta",
    "preening": "zero_inflated_beta",
    "moult": "sratio",
    "fat": "acat",
    "caught": "zero_inflated_binomial",
}


def study(formulas: list[str], family: str | dict[str, str], *prefixes: str, **priors: str) -> dict:
    priors |= {"slopes": UNIT} | {f"{prefix}Intercept_at_means": UNIT for prefix in prefixes}
    return {"family": family, "priors": priors, "models": {"m": formulas}}


STUDIES = {
    "numbers": study(
        [f"mvbind({', '.join(list(NUMBERS)[:-1])}) ~ tide", "caught | trials(probes) ~ tide"],
        NUMBERS,
        *(f"{response}_" for response in NUMBERS),
        **FURTHER,
    ),
    "categorical": study(["first_prey ~ tide"], "categorical", "snails_", "worms_"),
    "multinomial": study(
        ["cbind(worms, snails, crabs) ~ tide"], "multinomial", "snails_", "crabs_"
    ),
    "dirichlet": study(
        ["cbind(mud, sand, rock) ~ tide"], "dirichlet", "sand_", "rock_", phi="lognormal(2, 0.5)"
    ),
    "disc": study(["fat ~ tide", "disc ~ tide"], "cumulative", ""),
    "truncated_hurdle": study(
        ["worms | trunc(ub = 10) ~ tide"], "hurdle_poisson", "", hu="beta(2, 4)"
    ),
}


def main(simulations: int, names: list[str]) -> None:
    print("| study | parameters | failed | smallest p | unsound fits |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "waders.csv"
        pd.read_csv(WADERS).head(ROWS).to_csv(data, index=False)
        for name in names:
            keys = STUDIES[name] | {"data": str(data), "calibrate": {"simulations": simulations}}
            keys |= {"sampler": {"chains": 2, "draws": 500}}
            config = Path(folder) / f"{name}.yaml"
            config.write_text(yaml.safe_dump({"studies": {name: keys}}, sort_keys=False))
            table = stanmake.run(config, targets=["tables"], cores=1)[name].table("calibration")
            failed, least = (table["verdict"] != "ok").sum(), table["p_value"].min()
            print(
                f"| {name} | {len(table)} | {failed} | {least:.3f} | {table['unsound'].max()} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or list(STUDIES))
