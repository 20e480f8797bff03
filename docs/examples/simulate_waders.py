"""Writes the simulated table of the manual's page on families."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

BIRDS = 150
PREY = ["worms", "snails", "crabs"]
PLACES = ["mud", "sand", "rock"]


def simulate_waders() -> pd.DataFrame:
    rng = np.random.default_rng(3)
    tide = rng.normal(size=BIRDS).round(2)
    mean, share = np.exp(0.5 + 0.4 * tide), special.expit(0.6 * tide)
    liking = special.softmax(np.column_stack([0 * tide, 0.6 * tide, -0.3 - 0.5 * tide]), axis=1)
    stay, latent = 10 * mean * rng.weibull(1.6, BIRDS), rng.logistic(0.6 * tide)
    inside = rng.beta(8 * share, 8 - 8 * share, (2, BIRDS)).clip(0.001, 0.999)
    goes_on = rng.logistic(0.8 * tide, size=(2, BIRDS)) > [[-0.8], [0]]
    steps = special.softmax(np.outer(0.7 * tide, range(3)) + np.array([0, 0.4, 0]), axis=1)
    columns = {
        "tide": tide,
        "stay": stay.clip(0.01, 30),
        "still_there": np.where(stay > 30, "right", "none"),
        "pause": rng.exponential(mean) + 0.001,
        "mass": stats.skewnorm.rvs(4, 120 + 4 * tide, 12, random_state=rng),
        "intake": rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)),
        "heading": rng.vonmises(2 * np.arctan(0.3 + 0.3 * tide), 3),
        "feeding": np.select([latent < -2, latent > 2.2], [0, 1], inside[0]),
        "preening": inside[1] * (rng.random(BIRDS) > 0.25),
        "probes": 12,
        "caught": rng.binomial(12, share) * (rng.random(BIRDS) > 0.2),
        "moult": 1 + goes_on.cumprod(axis=0).sum(axis=0),
        "fat": 1 + rng.multinomial(1, steps).argmax(axis=1),
        "first_prey": np.array(PREY)[rng.multinomial(1, liking).argmax(axis=1)],
    }
    columns |= dict(zip(PREY, rng.multinomial(10, liking).T, strict=True))
    times = rng.gamma(15 * liking) + 0.01
    columns |= dict(zip(PLACES, times.T / times.sum(axis=1), strict=True))
    return pd.DataFrame(columns).round(3)


if __name__ == "__main__":
    simulate_waders().to_csv(Path(__file__).with_name("waders_simulated.csv"), index=False)
