"""Simulated data for each further kind of model, with the same model in stanmake and in brms."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from problems import SEED, predictors
from scipy import special, stats

WIDE, UNIT, SCALE = "normal(0, 5)", "normal(0, 1)", "exponential(1)"
USUAL = {"Intercept_at_means": WIDE, "slopes": UNIT}
USUAL_IN_R = f"prior({WIDE}, class = Intercept) + prior({UNIT}, class = b)"
SD_IN_R = f"prior({SCALE}, class = sd)"
SIGMA_IN_R = f"prior({SCALE}, class = sigma)"


@dataclass(frozen=True)
class Kind:
    table: pd.DataFrame
    # The keys of stanmake's model, and the arguments of brm().
    model: dict[str, Any]
    in_brms: str
    # Each is written to NAME.csv.
    matrices: dict[str, pd.DataFrame] = field(default_factory=dict)


def start(rows: int) -> tuple[np.random.Generator, pd.DataFrame, np.ndarray, np.ndarray]:
    """Three predictors and a group; what the predictors add; and what the group does."""
    random = np.random.default_rng(SEED)
    table, _ = predictors(random, rows, 3)
    fixed, groups = table.to_numpy() @ [0.5, -0.3, 0.2], min(rows // 10, 100)
    table["g"] = random.permutation(np.arange(rows) % groups)
    return random, table, fixed, random.normal(0, 0.5, groups)[table["g"]]


def nonlinear(rows: int) -> Kind:
    random, table, _, by_group = start(rows)
    table["age"] = random.uniform(0, 16, rows)
    top = 30 + 2 * table["x1"] + 6 * by_group
    table["y"] = random.normal(top * special.expit((table["age"] - 6) / 2))
    formulas = ["y ~ top / (1 + exp((middle - age) / width))", "top ~ x1 + (1 | g)"]
    formulas.append("middle + width ~ 1")
    priors = {"top_Intercept": "normal(25, 10)", "top_x1": WIDE, "sd": "exponential(0.2)"}
    priors |= {"middle_Intercept": "normal(5, 5)", "width_Intercept": "lognormal(1, 1)"}
    return Kind(
        table,
        {"nonlinear": True, "formula": formulas, "priors": priors | {"sigma": SCALE}},
        f"bf({', '.join(formulas)}, nl = TRUE), prior = "
        "prior(normal(25, 10), nlpar = top, coef = Intercept) + "
        f"prior({WIDE}, nlpar = top, coef = x1) + prior(normal(5, 5), nlpar = middle) + "
        "prior(lognormal(1, 1), nlpar = width, lb = 0) + "
        f"prior(exponential(0.2), class = sd, nlpar = top) + {SIGMA_IN_R}",
    )


def multivariate(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    noise = random.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], rows)
    other = 0.5 * by_group + random.normal(0, 0.4, table["g"].nunique())[table["g"]]
    table = table.assign(a=fixed + by_group + noise[:, 0], b=1 - fixed + other + noise[:, 1])
    formula = "mvbind(a, b) ~ x1 + x2 + x3 + (1 | p | g)"
    priors = {f"{name}_Intercept_at_means": WIDE for name in "ab"}
    priors |= {"slopes": UNIT, "sd": SCALE, "sigma": SCALE}
    classes = {"Intercept": WIDE, "b": UNIT, "sd": SCALE, "sigma": SCALE}
    in_r = (f"prior({p}, class = {c}, resp = {r})" for c, p in classes.items() for r in "ab")
    return Kind(
        table,
        {"formula": formula, "rescor": True, "priors": priors},
        f"bf({formula}) + set_rescor(TRUE), prior = {' + '.join(in_r)}",
    )


def categorical(rows: int) -> Kind:
    random, table, fixed, _ = start(rows)
    chances = special.softmax([0 * fixed, 0.3 + fixed, -0.2 - fixed], axis=0).cumsum(axis=0)
    table["y"] = np.array(list("abc"))[(random.random(rows) > chances[:-1]).sum(axis=0)]
    priors = {f"{level}_Intercept_at_means": WIDE for level in "bc"} | {"slopes": UNIT}
    classes = {"Intercept": WIDE, "b": UNIT}
    in_r = (f"prior({p}, class = {c}, dpar = mu{k})" for c, p in classes.items() for k in "bc")
    return Kind(
        table,
        {"formula": "y ~ x1 + x2 + x3", "family": "categorical", "priors": priors},
        f"y ~ x1 + x2 + x3, family = categorical(), prior = {' + '.join(in_r)}",
    )


def _with_a_group(table: pd.DataFrame, left: str, family: str, **further: str) -> Kind:
    formula = f"{left} ~ x1 + x2 + x3 + (1 | g)"
    in_r = [USUAL_IN_R, SD_IN_R, *(f"prior({p}, class = {name})" for name, p in further.items())]
    return Kind(
        table,
        {"formula": formula, "family": family, "priors": USUAL | {"sd": SCALE} | further},
        f"{formula}, family = {family}(), prior = {' + '.join(in_r)}",
    )


def weibull(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    time = np.exp(1 + fixed + by_group) * random.weibull(1.5, rows)
    table = table.assign(y=time.clip(0.001, 5), late=(time > 5).astype(int))
    return _with_a_group(table, "y | cens(late)", "weibull", shape="gamma(2, 1)")


def skew_normal(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    table["y"] = stats.skewnorm.rvs(4, fixed + by_group, 1.5, random_state=random)
    return _with_a_group(table, "y", "skew_normal", sigma=SCALE, alpha="normal(0, 4)")


def zero_inflated_beta(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    mean = special.expit(fixed + by_group)
    inside = random.beta(10 * mean, 10 * (1 - mean)).clip(0.001, 0.999)
    table["y"] = inside * (random.random(rows) > 0.2)
    return _with_a_group(table, "y", "zero_inflated_beta", phi="gamma(2, 0.1)", zi="beta(1, 1)")


def sratio(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    goes_on = random.logistic(size=(3, rows)) + fixed + by_group > [[-1], [-0.5], [0]]
    table["y"] = 1 + goes_on.cumprod(axis=0).sum(axis=0)
    return _with_a_group(table, "y", "sratio")


def smooths(rows: int) -> Kind:
    random, table, _, by_group = start(rows)
    table = table.assign(u=random.random(rows), v=random.random(rows))
    mean = np.exp(1.5 + np.sin(2 * np.pi * table["u"]) + 3 * (table["v"] - 0.5) ** 2 + by_group)
    table["y"] = random.negative_binomial(4, 4 / (4 + mean))
    formula, priors = "y ~ s(u) + s(v) + (1 | g)", {"sd": SCALE, "shape": "gamma(2, 0.1)"}
    priors |= {"Intercept_at_means": WIDE, "sds": "student_t(3, 0, 2.5)"}
    return Kind(
        table,
        {"formula": formula, "family": "negbinomial", "priors": priors},
        f"{formula}, family = negbinomial(), control = list(adapt_delta = 0.99), prior = "
        f"prior({WIDE}, class = Intercept) + prior(student_t(3, 0, 2.5), class = sds) + "
        f"prior(gamma(2, 0.1), class = shape) + {SD_IN_R}",
    )


def ar(rows: int) -> Kind:
    random, table, fixed, _ = start(rows)
    table = table.assign(g=np.arange(rows) // 20, time=np.arange(rows) % 20)
    noise = random.normal(size=(rows // 20, 20))
    noise[:, 0] /= np.sqrt(1 - 0.6**2)
    for step in range(1, 20):
        noise[:, step] += 0.6 * noise[:, step - 1]
    table["y"] = fixed + noise.ravel()
    return Kind(
        table,
        {"formula": "y ~ x1 + x2 + x3 + ar(time, g)", "priors": USUAL | {"sigma": SCALE}},
        f"y ~ x1 + x2 + x3 + ar(time, g), prior = {USUAL_IN_R} + {SIGMA_IN_R}",
    )


def _gaussian(table: pd.DataFrame, right: str) -> Kind:
    formula, has_groups = f"y ~ x1 + x2 + {right}", "|" in right
    priors = USUAL | {"sigma": SCALE} | ({"sd": SCALE} if has_groups else {})
    in_r = [USUAL_IN_R, SIGMA_IN_R, *([SD_IN_R] if has_groups else [])]
    return Kind(
        table, {"formula": formula, "priors": priors}, f"{formula}, prior = {' + '.join(in_r)}"
    )


def linked(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    spread = 0.3 * by_group + random.normal(0, 0.3, table["g"].nunique())[table["g"]]
    table["y"] = random.normal(fixed + by_group, np.exp(spread))
    formulas = ["y ~ x1 + x2 + x3 + (1 | p | g)", "sigma ~ (1 | p | g)"]
    return Kind(
        table,
        {"formula": formulas, "priors": USUAL | {"sd": SCALE, "sigma_Intercept": UNIT}},
        f"bf({', '.join(formulas)}), prior = {USUAL_IN_R} + {SD_IN_R} + "
        f"prior({UNIT}, class = Intercept, dpar = sigma) + "
        f"prior({SCALE}, class = sd, dpar = sigma)",
    )


def members(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    partner = random.permutation(rows)
    table["h"] = table["g"].to_numpy()[partner]
    table["y"] = random.normal(fixed + by_group + by_group[partner])
    return _gaussian(table, "x3 + (1 | mm(g, h))")


def strata(rows: int) -> Kind:
    random, table, fixed, by_group = start(rows)
    table["sex"] = np.where(table["g"] % 2, "f", "m")
    table["y"] = random.normal(fixed + by_group * np.where(table["g"] % 2, 1, 2))
    return _gaussian(table, "x3 + (1 | gr(g, by = sex))")


def monotonic(rows: int) -> Kind:
    random, table, fixed, _ = start(rows)
    table["dose"] = random.integers(5, size=rows)
    table["y"] = random.normal(fixed + np.array([0, 0.2, 1, 1.2, 1.5])[table["dose"]])
    return _gaussian(table, "x3 + mo(dose)")


def gaps(rows: int) -> Kind:
    random, table, fixed, _ = start(rows)
    table["w"] = random.normal(0.7 * table["x1"], 0.7)
    table["y"] = random.normal(fixed + 0.5 * table["w"])
    table.loc[random.random(rows) < 0.2, "w"] = np.nan
    formulas = ["y ~ x1 + x2 + x3 + mi(w)", "w | mi() ~ x1"]
    priors = {f"{name}_Intercept_at_means": WIDE for name in "yw"}
    classes = {"Intercept": WIDE, "b": UNIT, "sigma": SCALE}
    in_r = (f"prior({p}, class = {c}, resp = {r})" for c, p in classes.items() for r in "yw")
    return Kind(
        table,
        {"formula": formulas, "priors": priors | {"slopes": UNIT, "sigma": SCALE}},
        f"bf({formulas[0]}) + bf({formulas[1]}) + set_rescor(FALSE), prior = {' + '.join(in_r)}",
    )


def areas(rows: int) -> Kind:
    """One count for each cell of a square grid."""
    random, table, fixed, _ = start(rows)
    cells = np.argwhere(np.ones((round(rows**0.5),) * 2))
    neighbours = np.abs(cells[:, None] - cells).sum(axis=2) == 1
    values, vectors = np.linalg.eigh(np.diag(neighbours.sum(axis=1)) - neighbours)
    spatial = vectors[:, 1:] @ random.normal(0, 0.5 / np.sqrt(values[1:]))
    table["area"] = names = [f"a{number}" for number in range(rows)]
    table["y"] = random.poisson(np.exp(1.5 + fixed + spatial + random.normal(0, 0.2, rows)))
    formula = "y ~ x1 + x2 + x3 + car(W, gr = area, type = 'bym2')"
    return Kind(
        table,
        {"formula": formula, "family": "poisson", "priors": USUAL | {"sdcar": SCALE}},
        f"{formula}, family = poisson(), data2 = list(W = as.matrix(read.csv('W.csv', row.names = "
        f"1))), prior = {USUAL_IN_R} + prior({SCALE}, class = sdcar)",
        {"W": pd.DataFrame(neighbours.astype(int), names, names)},
    )


SIZES = (200, 4000)
OTHER_SIZES = {smooths: (400, 4000), areas: (100, 900)}
# Each with its small and its large number of rows.
KINDS: dict[str, tuple[Callable[[int], Kind], tuple[int, int]]] = {
    make.__name__: (make, OTHER_SIZES.get(make, SIZES))
    for make in (
        *(nonlinear, multivariate, categorical, weibull, skew_normal, zero_inflated_beta),
        *(sratio, smooths, ar, linked, members, strata, monotonic, gaps, areas),
    )
}
