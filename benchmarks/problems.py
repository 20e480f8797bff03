"""What is fitted: the shark models, and seeded simulated data with the models that made them."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

PROJECT = Path(__file__).resolve().parent.parent
SEED = 1


@dataclass(frozen=True)
class Problem:
    table: pd.DataFrame
    family: str
    models: dict[str, str]
    # Normal priors. Every scale has exponential(1), `shape` exponential(0.1), correlations lkj(1).
    intercept: tuple[float, float] = (0, 2.5)
    slope_sd: float = 1
    # The main model is fitted once more under this prior, if there is one.
    variant_intercept: tuple[float, float] | None = None


def sharks() -> Problem:
    """The five fits of the bundled shark study, spelt out for the peers."""
    table = pd.read_csv(PROJECT / "data" / "sharks.csv").eval("speed = speed - 43")
    terms = {"both": "speed + (1 | transect)", "speed": "speed", "transect": "(1 | transect)"}
    terms["constant"] = "1"
    models = {name: f"insider | trials(total) ~ {right}" for name, right in terms.items()}
    return Problem(table, "binomial", models, (0, 1.4), 0.1, variant_intercept=(1, 1.5))


def predictors(random: np.random.Generator, rows: int, count: int) -> tuple[pd.DataFrame, str]:
    """Predictors x1, x2... with correlations of 0.5, and their sum as formula terms."""
    values = (random.normal(size=(rows, count)) + random.normal(size=(rows, 1))) / np.sqrt(2)
    table = pd.DataFrame(values.round(5), columns=[f"x{i + 1}" for i in range(count)])
    return table, " + ".join(table.columns)


def logistic(rows: int) -> Problem:
    random = np.random.default_rng(SEED)
    table, terms = predictors(random, rows, 8)
    group = random.integers(100, size=rows)
    logit = table @ random.normal(0, 0.4, 8) + random.normal(-0.5, 0.8, 100)[group]
    table = table.assign(g=group, y=random.binomial(1, 1 / (1 + np.exp(-logit))))
    return Problem(table, "bernoulli", {"main": f"y ~ {terms} + (1 | g)"})


def correlated_slopes(rows: int) -> Problem:
    random = np.random.default_rng(SEED)
    table, terms = predictors(random, rows, 3)
    groups = min(rows // 10, 100)
    group = random.integers(groups, size=rows)
    effects = random.multivariate_normal([1, 0], [[1, 0.25], [0.25, 0.25]], groups)[group]
    mean = table @ random.normal(0, 0.5, 3) + effects[:, 0] + effects[:, 1] * table["x1"]
    table = table.assign(g=group, y=random.normal(mean).round(5))
    return Problem(table, "gaussian", {"main": f"y ~ {terms} + (1 + x1 | g)"})


def crossed_counts(rows: int) -> Problem:
    random = np.random.default_rng(SEED)
    table, terms = predictors(random, rows, 3)
    log_mean = 1.5 + table @ random.normal(0, 0.3, 3)
    for name, groups in {"g": min(rows // 10, 100), "h": min(rows // 20, 30)}.items():
        table[name] = random.integers(groups, size=rows)
        log_mean += random.normal(0, 0.5, groups)[table[name]]
    shape = 3
    table["y"] = random.negative_binomial(shape, shape / (shape + np.exp(log_mean)))
    return Problem(table, "negbinomial", {"main": f"y ~ {terms} + (1 | g) + (1 | h)"})


def regression(rows: int, count: int = 10) -> Problem:
    random = np.random.default_rng(SEED)
    table, terms = predictors(random, rows, count)
    table["y"] = random.normal(1 + table @ random.normal(0, 0.5, count)).round(5)
    return Problem(table, "gaussian", {"main": f"y ~ {terms}"})


def many_models(count: int) -> Problem:
    """Models of equal size, each with another three of the predictors."""
    table = regression(200).table
    triples = list(combinations(table.columns.drop("y"), 3))[:count]
    return Problem(table, "gaussian", {"_".join(t): f"y ~ {' + '.join(t)}" for t in triples})
