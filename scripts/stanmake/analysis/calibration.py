"""Simulation-based calibration: do fits recover the parameters that their data were made from?"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stanmake.analysis.predictive import uniformity_p_value
from stanmake.analysis.prior_checks import draw_from_prior
from stanmake.engine.cmdstan import StanRefused
from stanmake.engine.sampling import Sampling, first_tuning
from stanmake.engine.store import Arrays, Store
from stanmake.files import digest, seed_for
from stanmake.models.base import Model, thinned

COLUMNS = ["parameter", "p_value", "verdict", "simulations", "unsound"]
RANKED_DRAWS = 199
# Shared among the parameters, so that a right model fails one run in a hundred.
FALSE_ALARMS = 0.01
LARGEST_COUNT = 2**31 - 1


@dataclass
class Calibration:
    # Each parameter's true value as a rank among its draws, scaled to (0, 1), by simulation.
    ranks: dict[str, np.ndarray] = field(default_factory=dict)
    # Simulations that could not be fitted, or whose fit stayed bad. They have no rank.
    unsound: int = 0
    why_skipped: str = ""


def calibrate(
    sampling: Sampling, store: Store, key: str, count: int, share: slice = slice(None)
) -> Calibration:
    model, first = sampling.model, first_tuning(sampling.sampler)
    try:
        truths = draw_from_prior(sampling, store, count)
    except StanRefused as error:
        return Calibration(why_skipped=str(error).rstrip("."))
    names = list(model.parameters(truths, effects=False))

    def simulate(own: Sampling, number: int) -> Arrays:
        seed = seed_for(first.seed, "calibration", number)
        rng = np.random.default_rng(seed)
        truth = {name: values[..., [number]] for name, values in truths.items()}
        y = model.replicate(truth, np.arange(model.rows), rng)[..., 0]
        if not _can_be_fitted(model, y):
            return {}
        try:
            fit = replace(own, model=model.with_response(y)).fit(replace(first, seed=seed))
        except StanRefused:
            return {}
        if fit.verdict == "failed":
            return {}
        draws = model.parameters(thinned(fit.draws, RANKED_DRAWS), effects=False)
        ranks = []
        for name, true in model.parameters(truth, effects=False).items():
            below, tied = (draws[name] < true).sum(), (draws[name] == true).sum()
            ranks.append((below + rng.random() * (tied + 1)) / (len(draws[name]) + 1))
        return {"ranks": np.array(ranks)}

    def recalled(own: Sampling, number: int) -> Arrays:
        name = f"simulation-{digest(key, count, number)}"
        return store.recall(name, lambda: simulate(own, number))

    results = sampling.each(recalled, range(count)[share], "simulation")
    ranks = np.array([result["ranks"] for result in results if result]).reshape(-1, len(names))
    return Calibration(dict(zip(names, ranks.T, strict=True)), len(results) - len(ranks))


def _can_be_fitted(model: Model, y: np.ndarray) -> bool:
    if model.responses:
        pairs = zip(model.responses.values(), y, strict=True)
        return all(_can_be_fitted(part.model, own[part.rows]) for part, own in pairs)
    return bool(np.abs(y).max() < (LARGEST_COUNT if model.is_discrete else 1e100))


def calibration_table(calibration: Calibration) -> pd.DataFrame:
    rows = []
    for name, ranks in calibration.ranks.items():
        p_value = uniformity_p_value(ranks) if len(ranks) > 1 else np.nan
        verdict = "ok" if p_value >= FALSE_ALARMS / len(calibration.ranks) else "failed"
        verdict = "unreliable" if calibration.unsound > len(ranks) else verdict
        rows.append([name, p_value, verdict, len(ranks), calibration.unsound])
    return pd.DataFrame(rows, columns=COLUMNS)
