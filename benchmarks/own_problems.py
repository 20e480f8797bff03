"""Simulated data for the programs in programs/, typed as users type them: nothing is centred."""

from typing import Any

import numpy as np
from scipy.special import expit

type Problem = tuple[str, dict[str, Any]]


def problems(seed: int) -> dict[str, Problem]:
    """By name: the program, and its inputs."""
    makers = [
        *(child_scores, trend_on_years, many_predictors, switching_wells),
        *(eight_groups, county_means, rich_counts, correlated_slopes),
        *(volatility, two_peaks, growth_curve, exam_answers, drifting_counts),
    ]
    return {make.__name__: make(np.random.default_rng(seed)) for make in makers}


def _regression(rng: np.random.Generator, x: np.ndarray, slopes: Any, sigma: float) -> Problem:
    y = 10 + x @ np.asarray(slopes) + rng.normal(0, sigma, len(x))
    return "regression", {"N": len(x), "K": x.shape[1], "x": x, "y": y}


def child_scores(rng: np.random.Generator) -> Problem:
    schooled, score = rng.random(430) < 0.8, rng.normal(100, 15, 430)
    return _regression(rng, np.c_[schooled, score, schooled * score], [20, 0.8, -0.2], 18)


def trend_on_years(rng: np.random.Generator) -> Problem:
    return _regression(rng, np.arange(1955.0, 2020)[:, None], [0.02], 1.1)


def many_predictors(rng: np.random.Generator) -> Problem:
    x = rng.normal(size=(600, 1)) + 0.4 * rng.normal(size=(600, 20))
    return _regression(rng, x, rng.normal(size=20), 1)


def switching_wells(rng: np.random.Generator) -> Problem:
    x = np.c_[rng.gamma(2, 0.25, 3000), rng.lognormal(0.3, 0.6, 3000), rng.poisson(5, 3000) / 4]
    y = rng.binomial(1, expit(x @ [-0.9, 0.5, 0.2] - 0.2))
    return "logistic", {"N": 3000, "K": 3, "x": x, "y": y}


def _group_means(rng: np.random.Generator, group: np.ndarray, sd: float, error: Any) -> Problem:
    count, errors = group.max() + 1, np.broadcast_to(error, group.shape)
    y = rng.normal(4 + rng.normal(0, sd, count)[group], errors)
    return "group_means", {"N": len(y), "J": count, "group": group + 1, "y": y, "error": errors}


def eight_groups(rng: np.random.Generator) -> Problem:
    return _group_means(rng, np.arange(8), 4, rng.uniform(9, 18, 8))


def county_means(rng: np.random.Generator) -> Problem:
    return _group_means(rng, rng.choice(85, 900, p=rng.dirichlet(np.ones(85))), 0.35, 0.75)


def rich_counts(rng: np.random.Generator) -> Problem:
    group, x = np.arange(2000) % 40, rng.normal(size=2000)
    y = rng.poisson(np.exp(2.5 + 0.3 * x + rng.normal(0, 0.7, 40)[group]))
    return "group_counts", {"N": 2000, "J": 40, "group": group + 1, "x": x, "y": y}


def correlated_slopes(rng: np.random.Generator) -> Problem:
    group, x = np.repeat(np.arange(18), 10), np.tile(np.arange(10.0), 18)
    y = rng.normal(25, 2.5, 18)[group] + rng.normal(1, 0.6, 18)[group] * x + rng.normal(0, 2.5, 180)
    return "group_slopes", {"N": 180, "J": 18, "group": group + 1, "x": x, "y": y}


def volatility(rng: np.random.Generator) -> Problem:
    variance, y = 1.0, [5.0]
    for noise in rng.normal(size=299):
        variance = 0.5 + 0.4 * (y[-1] - 5) ** 2 + 0.4 * variance
        y.append(5 + np.sqrt(variance) * noise)
    return "garch", {"N": 300, "y": np.array(y)}


def two_peaks(rng: np.random.Generator) -> Problem:
    return "mixture", {"N": 400, "y": rng.normal(np.where(rng.random(400) < 0.6, -2.5, 2.5))}


def growth_curve(rng: np.random.Generator) -> Problem:
    age = rng.uniform(1, 15, 80)
    y = rng.normal(60 * (1 - np.exp(-0.2 * (age + 1))), 3)
    return "growth", {"N": 80, "age": age, "y": y}


def exam_answers(rng: np.random.Generator) -> Problem:
    item, person = np.indices((15, 100)).reshape(2, -1)
    lead = rng.normal(size=100)[person] - rng.normal(size=15)[item]
    y = rng.binomial(1, expit(rng.lognormal(0, 0.4, 15)[item] * lead))
    sizes = {"N": 1500, "I": 15, "J": 100}
    return "item_response", sizes | {"item": item + 1, "person": person + 1, "y": y}


def drifting_counts(rng: np.random.Generator) -> Problem:
    y = rng.poisson(np.exp(3 + np.cumsum(rng.normal(0, 0.1, 120))))
    return "random_walk", {"N": 120, "y": y}
