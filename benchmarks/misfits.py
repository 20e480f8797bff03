"""Simulated tables for benchmarks/cautions.py: from true models, and with one fault planted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

Generator = np.random.Generator
LINE = "y ~ x + z"
GROUPS = "y ~ x + z + (1 | g)"
FOR_GROUPS = {"checks": {"against": ["g"]}}
IN_TIME = {"checks": {"time": "t"}}
IN_SPACE = {"checks": {"space": ["east", "north"]}}
EVERYTHING = {"checks": {"against": ["g", "w"], "time": "t", "space": ["east", "north"]}}


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    formula: str
    sizes: tuple[int, ...]
    # From the table's columns and the usual linear predictor.
    response: Callable[[pd.DataFrame, np.ndarray, Generator], Any]
    settings: dict[str, Any] = field(default_factory=dict)
    # For a planted fault: the kind and the subject that name it rightly.
    kind: str = ""
    subject: str = ""

    def table(self, rows: int, rng: Generator, group_size: int = 10) -> pd.DataFrame:
        columns = {name: rng.normal(size=rows) for name in ("x", "z", "w")}
        columns |= {name: rng.random(rows) for name in ("east", "north")}
        groups = rng.permutation(rows) % int(np.clip(rows // group_size, 6, 40))
        table = pd.DataFrame(columns).assign(
            g=[f"g{k}" for k in groups],
            pair=[f"p{k // 2}" for k in range(rows)],
            f=[("a", "b", "c")[k] for k in rng.permutation(rows) % 3],
            t=np.arange(rows),
            n=rng.integers(5, 20, rows),
            se=rng.uniform(0.3, 1, rows),
        )
        eta = (0.5 * table["x"] + 0.3 * table["z"]).to_numpy()
        return table.assign(y=self.response(table, eta, rng))


def effects(labels: pd.Series, sd: float, rng: Generator) -> np.ndarray:
    """Normal effects, scaled so that those drawn have this sd."""
    codes, levels = pd.factorize(labels)
    drawn = rng.normal(size=len(levels))
    return (sd * (drawn - drawn.mean()) / drawn.std())[codes]


def noise(eta: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.normal(size=len(eta))


def bend(x: pd.Series, sd: float) -> np.ndarray:
    """The part of a parabola that no line fits, with this sd."""
    curve = x**2 - np.polyval(np.polyfit(x, x**2, 1), x)
    return (sd * curve / curve.std()).to_numpy()


def counts(log_mean: np.ndarray, rng: Generator, shape: float | None = None) -> np.ndarray:
    spread = rng.gamma(shape, 1 / shape, len(log_mean)) if shape else 1
    return rng.poisson(np.exp(log_mean) * spread)


def successes(eta: np.ndarray, rng: Generator, trials: Any = 1) -> np.ndarray:
    return rng.binomial(trials, special.expit(eta))


def series(eta: np.ndarray, rng: Generator, correlation: float) -> np.ndarray:
    values = noise(eta, rng)
    for k in range(1, len(values)):
        values[k] = correlation * values[k - 1] + np.sqrt(1 - correlation**2) * values[k]
    return values


def field_over(table: pd.DataFrame, rng: Generator, reach: float) -> np.ndarray:
    places = table[["east", "north"]].to_numpy()
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    return np.linalg.cholesky(np.exp(-distances / reach)) @ rng.normal(size=len(places))


def with_outliers(values: np.ndarray, by: float) -> np.ndarray:
    """The first two rows are this far out."""
    return np.append(values[:2] * 0 + [by, -by], values[2:])


# fmt: off
TRUE = [
    Case("line", "gaussian", LINE, (30, 100, 400, 2000),
         lambda d, e, r: e + noise(e, r), EVERYTHING),
    Case("categories", "gaussian", "y ~ x * f", (30, 100, 400),
         lambda d, e, r: d.x * (d.f == "a") + (d.f == "b") + noise(e, r)),
    Case("groups", "gaussian", GROUPS, (30, 100, 400),
         lambda d, e, r: e + effects(d.g, 1, r) + noise(e, r)),
    Case("pairs", "gaussian", "y ~ x + z + (1 | pair)", (100,),
         lambda d, e, r: e + effects(d.pair, 1, r) + noise(e, r)),
    Case("meta-analysis", "gaussian", "y | se(se) ~ x + z + (1 | t)", (30, 100),
         lambda d, e, r: e + 0.7 * noise(e, r) + d.se * noise(e, r)),
    Case("skewed", "lognormal", LINE, (30, 400), lambda d, e, r: np.exp(e + noise(e, r))),
    Case("skewed", "gamma", LINE, (30, 100), lambda d, e, r: r.gamma(2, np.exp(e) / 2)),
    Case("counts", "poisson", LINE, (30, 100, 400, 2000),
         lambda d, e, r: counts(1.5 + e, r), EVERYTHING),
    Case("rare counts", "poisson", LINE, (100, 400), lambda d, e, r: counts(e - 1, r)),
    Case("row effects", "poisson", "y ~ x + z + (1 | t)", (60,),
         lambda d, e, r: counts(2 + e + noise(e, r), r)),
    Case("counts", "negbinomial", LINE, (30, 100), lambda d, e, r: counts(1.5 + e, r, 2)),
    Case("yes or no", "bernoulli", LINE, (60, 100, 400),
         lambda d, e, r: successes(e, r), EVERYTHING),
    Case("groups", "binomial", "y | trials(n) ~ x + z + (1 | g)", (30, 100),
         lambda d, e, r: successes(e + effects(d.g, 0.7, r), r, d.n)),
]
PLANTED = [
    Case("bend of 1.5 sd", "gaussian", LINE, (30, 100),
         lambda d, e, r: e + bend(d.x, 1.5) + noise(e, r), {}, "curvature", "x"),
    Case("bend of 0.3 sd", "gaussian", LINE, (400,),
         lambda d, e, r: e + bend(d.x, 0.3) + noise(e, r), {}, "curvature", "x"),
    Case("bend of 0.2 sd", "gaussian", LINE, (2000,),
         lambda d, e, r: e + bend(d.x, 0.2) + noise(e, r), {}, "curvature", "x"),
    Case("hump of 0.5 in the log", "poisson", LINE, (100,),
         lambda d, e, r: counts(2 + e - bend(d.x, 0.5), r), {}, "curvature", "x"),
    Case("hump of 1.5 in the logit", "bernoulli", LINE, (200,),
         lambda d, e, r: successes(e - bend(d.x, 1.5), r), {}, "curvature", "x"),
    Case("sd times 1.8 for each sd of x", "gaussian", LINE, (100, 400),
         lambda d, e, r: e + 1.8**d.x * noise(e, r), {}, "unequal_spread", "x"),
    Case("sd 3 times as large in one level", "gaussian", "y ~ x + z + f", (100,),
         lambda d, e, r: e + np.where(d.f == "a", 3, 1) * noise(e, r), {}, "unequal_spread", "f"),
    Case("missing group of 1 sd", "gaussian", LINE, (60, 400),
         lambda d, e, r: e + effects(d.g, 1, r) + noise(e, r), FOR_GROUPS, "grouping", "g"),
    Case("missing group of 0.5 in the log", "poisson", LINE, (100,),
         lambda d, e, r: counts(1.5 + e + effects(d.g, 0.5, r), r), FOR_GROUPS, "grouping", "g"),
    Case("missing group slopes of 1 sd", "gaussian", GROUPS, (100,),
         lambda d, e, r: e + effects(d.g, 1, r) + d.x * effects(d.g, 1, r) + noise(e, r),
         {}, "grouping", "g"),
    Case("correlation of 0.6 in time", "gaussian", LINE, (100, 400),
         lambda d, e, r: e + series(e, r, 0.6), IN_TIME, "autocorrelation", "t"),
    Case("correlation over a tenth of the map", "gaussian", LINE, (150,),
         lambda d, e, r: e + field_over(d, r, 0.1), IN_SPACE, "autocorrelation", "east, north"),
    Case("two outliers of 8 sd", "gaussian", LINE, (30, 100, 400),
         lambda d, e, r: e + with_outliers(noise(e, r), 8), {}, "outliers"),
    Case("negative binomial, shape 2", "poisson", LINE, (60, 400),
         lambda d, e, r: counts(1.5 + e, r, 2), {}, "dispersion"),
    Case("row effects of 0.8 in the logit", "binomial", "y | trials(n) ~ x + z", (100,),
         lambda d, e, r: successes(e + 0.8 * noise(e, r), r, d.n), {}, "dispersion"),
    Case("a quarter more zeros", "poisson", LINE, (100, 400),
         lambda d, e, r: counts(1.5 + e, r) * (r.random(len(e)) > 0.25), {}, "zeros"),
    Case("a quarter more zeros", "negbinomial", LINE, (300,),
         lambda d, e, r: counts(2.5 + e, r, 5) * (r.random(len(e)) > 0.25), {}, "zeros"),
    Case("exponential errors", "gaussian", LINE, (100, 400),
         lambda d, e, r: e + r.exponential(size=len(e)), {}, "distribution"),
    Case("lognormal response", "gaussian", LINE, (100, 400),
         lambda d, e, r: np.exp(e + 0.8 * noise(e, r)), {}, "distribution"),
]
# fmt: on
