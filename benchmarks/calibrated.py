"""Studies that hold each family and each kind of term, on the manual's simulated tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

EXAMPLES = Path(__file__).resolve().parents[1] / "docs/examples"
UNIT, SD, SPREAD = "normal(0, 0.5)", "gamma(4, 10)", "lognormal(-0.5, 0.4)"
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


@dataclass(frozen=True)
class Calibrated:
    table: pd.DataFrame
    # A study's keys, apart from its data.
    keys: dict[str, Any]


def _example(name: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_csv(EXAMPLES / f"{name}_simulated.csv", nrows=rows, keep_default_na=False)


def _study(table: pd.DataFrame, model: Any, priors: dict[str, str], **keys: Any) -> Calibrated:
    return Calibrated(table, {"models": {"m": model}, "priors": priors, **keys})


def _waders(formulas: list[str], family: Any, *prefixes: str, **priors: str) -> Calibrated:
    priors |= {"slopes": UNIT} | {f"{prefix}Intercept_at_means": UNIT for prefix in prefixes}
    return _study(_example("waders", 60), formulas, priors, family=family)


def _voles(formula: str, family: str = "gaussian", **priors: str) -> Calibrated:
    random, table = np.random.default_rng(1), _example("voles", 48)
    table["day"] = np.arange(48) / 8 + random.uniform(0, 0.1, 48)
    table = table.assign(**{f"x{number}": random.normal(size=48) for number in range(6)})
    return _study(table, formula, {"Intercept_at_means": "normal(1, 0.5)"} | priors, family=family)


def studies() -> dict[str, Calibrated]:
    fields, meadows = _example("fields"), _example("meadows", 60)
    many, slight = "mass ~ x0 + x1 + x2 + x3 + x4 + x5", "normal(0, 0.03)"
    curve = ["height ~ top / (1 + exp((middle - age) / 2))", "top ~ light + (1 | tree)"]
    by_field = "(1 | p | gr(field, by = farming))"
    return {
        "nonlinear": _study(
            _example("saplings"),
            {"nonlinear": True, "formula": [*curve, "middle ~ 1"]},
            {"top_Intercept": "normal(6, 1)", "middle_Intercept": "normal(6, 1)"}
            | {"slopes": UNIT, "sd": SD, "sigma": SPREAD},
        ),
        "responses": _study(
            meadows,
            "mvbind(height, ph) ~ care + (1 | p | site)",
            {"height_Intercept": UNIT, "ph_Intercept": UNIT, "slopes": UNIT}
            | {"sd": SD, "sigma": SPREAD, "cor": "lkj(2)", "rescor": "lkj(2)"},
            rescor=True,
        ),
        "numbers": _waders(
            [f"mvbind({', '.join(list(NUMBERS)[:-1])}) ~ tide", "caught | trials(probes) ~ tide"],
            NUMBERS,
            *(f"{response}_" for response in NUMBERS),
            **FURTHER,
        ),
        "categorical": _waders(["first_prey ~ tide"], "categorical", "snails_", "worms_"),
        "multinomial": _waders(
            ["cbind(worms, snails, crabs) ~ tide"], "multinomial", "snails_", "crabs_"
        ),
        "dirichlet": _waders(
            ["cbind(mud, sand, rock) ~ tide"],
            "dirichlet",
            "sand_",
            "rock_",
            phi="lognormal(2, 0.5)",
        ),
        "disc": _waders(["fat ~ tide", "disc ~ tide"], "cumulative", ""),
        "truncated_hurdle": _waders(
            ["worms | trunc(ub = 10) ~ tide"], "hurdle_poisson", "", hu="beta(2, 4)"
        ),
        "groups": _study(
            fields,
            [f"sward ~ {by_field} + (1 | mm(first, second))", f"sigma ~ {by_field}"],
            {"Intercept": UNIT, "sigma_Intercept": UNIT, "sd": SD, "cor": "lkj(2)"},
        ),
        "areas_and_steps": _study(
            fields,
            "larks ~ mo(grazing) * farming + car(W, gr = field)",
            {"Intercept": "normal(1, 0.5)", "slopes": "normal(0, 0.2)", "sdcar": SD},
            family="poisson",
            matrices={"W": str(EXAMPLES / "neighbours_simulated.csv")},
            levels={"grazing": ["none", "light", "medium", "heavy"]},
        ),
        "smooth": _voles("mass ~ s(x0, k = 6)", sds=SPREAD, sigma=SPREAD),
        "series": _voles("mass ~ rain + ar(date, meadow)", slopes=slight, sigma=SPREAD),
        "uneven_student": _voles(
            "mass ~ rain + ar(day, meadow)", "student", slopes=slight, sigma=SPREAD
        ),
        "series_of_counts": _voles(
            "round(mass) ~ rain + ar(date, meadow)",
            "poisson",
            slopes=slight,
            sderr=SPREAD,
            ar="uniform(-0.9, 0.9)",
        ),
        "horseshoe": _voles(many, slopes="horseshoe(par_ratio = 0.5)", sigma=SPREAD),
        "r2d2": _voles(many, slopes="R2D2()", sigma=SPREAD),
    }
