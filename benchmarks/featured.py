"""Simulated studies that each use one feature: a kind of model, a family, or an output."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from kinds import KINDS, SIZES, start
from scipy import special

SLOPES = "x1 + x2 + x3"


@dataclass(frozen=True)
class Featured:
    table: pd.DataFrame
    model: str | dict[str, Any]
    # The study's other keys.
    keys: dict[str, Any] = field(default_factory=dict)
    matrices: dict[str, pd.DataFrame] = field(default_factory=dict)


def effects(rows: int) -> Featured:
    """With contrasts in new groups, predictions for every row, a joined figure and exports."""
    random, table, fixed, by_group = start(rows)
    table["care"] = random.choice(list("abcd"), rows)
    table["y"] = random.binomial(1, special.expit(fixed * (table["care"] > "a") + by_group))
    keys = {
        "family": "bernoulli",
        "effects": {"anew": {"of": "care", "by": "x1", "groups": "new"}},
        "predict": {"data": "simulated.csv", "groups": "new"},
        "figures": {
            "curves": {"x": "x1", "colour": "care"},
            "means": {"effect": "care"},
            "both": {"join": ["curves", "means"]},
        },
        "export": ["svg", "word"],
    }
    return Featured(table, "y ~ care * x1 + x2 + x3 + (1 | g)", keys)


def residuals(rows: int) -> Featured:
    """A line through a curve, checked in time and space, and under another prior."""
    random, table, fixed, _ = start(rows)
    table = table.assign(day=np.arange(rows), east=random.random(rows), north=random.random(rows))
    table["y"] = random.normal(fixed + table["x1"] ** 2)
    keys = {
        "checks": {"against": ["g"], "time": "day", "space": ["east", "north"]},
        "sensitivity": {"narrow": {"priors": {"slopes": "normal(0, 0.1)"}}},
    }
    return Featured(table, f"y ~ {SLOPES}", keys)


def row_effects(rows: int) -> Featured:
    random, table, fixed, by_group = start(rows)
    counts = random.poisson(np.exp(random.normal(1 + fixed + by_group, 0.5)))
    table = table.assign(plot=np.arange(rows), y=counts)
    return Featured(table, f"y ~ {SLOPES} + (1 | g) + (1 | plot)", {"family": "poisson"})


def forecasts(rows: int) -> Featured:
    random, table, fixed, _ = start(rows)
    table = table.assign(g=np.arange(rows) // 20, time=np.arange(rows) % 20)
    drift = random.normal(0, 0.2, (rows // 20, 20)).cumsum(axis=1).ravel()
    table["y"] = random.poisson(np.exp(1.5 + fixed + drift))
    keys = {"family": "poisson", "compare": {"future": "time"}}
    return Featured(table, f"y ~ {SLOPES} + ar(time, g)", keys)


def surface(term: str, rows: int) -> Featured:
    random, table, fixed, _ = start(rows)
    table = table.assign(u=random.random(rows), v=random.random(rows))
    table["y"] = random.normal(fixed + np.sin(5 * table["u"]) * np.cos(2 * table["v"]), 0.5)
    return Featured(table, f"y ~ {SLOPES} + {term}")


def horseshoe(rows: int) -> Featured:
    random, table, fixed, _ = start(rows)
    idle = pd.DataFrame(random.normal(size=(rows, 47))).add_prefix("z")
    table = table.drop(columns="g").join(idle)
    formula = f"y ~ {' + '.join(table)}"
    keys = {"priors": {"slopes": "horseshoe(par_ratio = 0.1)"}}
    return Featured(table.assign(y=random.normal(fixed)), formula, keys)


def family(name: str, rows: int) -> Featured:
    random, table, fixed, by_group = start(rows)
    eta = fixed + by_group
    shares = special.softmax([0 * eta, eta, -eta], axis=0).T
    steps = special.softmax(np.outer(eta, range(4)), axis=1).cumsum(axis=1)
    inside, edge = random.beta(*(8 * special.expit([eta, -eta]))), random.logistic(eta)
    amounts = random.gamma(8 * shares) + 0.001
    values = {
        "multinomial": random.multinomial(10, shares),
        "dirichlet": amounts / amounts.sum(axis=1, keepdims=True),
        "ordered_beta": np.select([edge < -2, edge > 2], [0, 1], inside),
        "tweedie": random.gamma(2 * random.poisson(np.exp(eta / 2)), np.exp(eta / 2)),
        "zero_inflated_binomial": random.binomial(10, special.expit(eta))
        * (random.random(rows) > 0.2),
        "exponential": random.exponential(np.exp(eta)) + 0.001,
        "von_mises": random.vonmises(2 * np.arctan(eta / 2), 4),
        "acat": 1 + (random.random((rows, 1)) > steps[:, :-1]).sum(axis=1),
    }[name]
    table[list("abc") if values.ndim == 2 else "y"] = values
    left = "cbind(a, b, c)" if values.ndim == 2 else "y"
    trials = " | trials(n)" if name.endswith("nomial") else ""
    return Featured(table.assign(n=10), f"{left}{trials} ~ {SLOPES} + (1 | g)", {"family": name})


def _of_kind(name: str, rows: int) -> Featured:
    kind = KINDS[name][0](rows)
    return Featured(kind.table, kind.model, matrices=kind.matrices)


_FAMILIES = "multinomial dirichlet ordered_beta tweedie zero_inflated_binomial exponential"
_MAKERS: dict[str, Callable[[int], Featured]] = {
    **{make.__name__: make for make in (effects, residuals, row_effects, forecasts, horseshoe)},
    "process": partial(surface, "gp(u, v)"),
    "tensor": partial(surface, "t2(u, v)"),
    **{name: partial(family, name) for name in [*_FAMILIES.split(), "von_mises", "acat"]},
}
# Forecasts take ten refits.
_OTHER_SIZES = {"forecasts": (200, 1000)}
# Each with its small and its large number of rows.
FEATURED = {name: (make, _OTHER_SIZES.get(name, SIZES)) for name, make in _MAKERS.items()} | {
    name: (partial(_of_kind, name), sizes) for name, (_, sizes) in KINDS.items()
}
