"""Writes the simulated tables that the manual's examples use."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

PLOTS = 120
SPECIES = ["Briza media", "Bromus erectus", "Carex flacca", "Lotus corniculatus", "Vicia cracca"]


def simulate() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    site, species = np.arange(PLOTS) % 8, rng.integers(5, size=PLOTS)
    care = rng.choice(["grazed", "mown", "wild"], PLOTS)
    wet, area = rng.normal(size=PLOTS), rng.uniform(1, 4, PLOTS)
    vigour = 0.5 * wet + 0.7 * (care == "wild") + rng.normal(0, 0.4, 8)[site]
    nitrate, flowers = rng.normal(2 + vigour), area * np.exp(1 + vigour)
    inside = rng.beta(8 * expit(vigour), 8 * expit(-vigour)).clip(0.01, 0.99)
    columns = {
        "site": [f"site{number + 1}" for number in site],
        "species": np.array(SPECIES)[species],
        "care": care,
        "area": area,
        "moisture": 30 + 5 * wet,
        "ph": rng.normal(6.5 + 0.5 * wet, 0.2),
        "ph_error": 0.2,
        "flowers": rng.negative_binomial(3, 3 / (3 + flowers)),
        "sown": 20,
        "sprouted": rng.binomial(20, expit(vigour - 0.5)),
        "nectar": rng.lognormal(vigour, 0.5) * (rng.random(PLOTS) < expit(1 + wet)),
        "cover": np.where(rng.random(PLOTS) < 0.2, rng.random(PLOTS) < 0.3, inside),
        "damage": np.array(["none", "some", "heavy"])[
            np.digitize(rng.logistic(-vigour), [-0.7, 0.8])
        ],
        "quadrats": rng.integers(1, 3, PLOTS),
        "nitrate": np.maximum(nitrate, 1),
        "below": np.where(nitrate < 1, "left", "none"),
        "stems": 1 + rng.poisson(np.exp(0.3 + 0.4 * vigour)),
        "height": rng.normal(40 + 8 * vigour + np.array([3, 4, 0, -3, -4])[species], 4),
    }
    return pd.DataFrame(columns).round(2)


def simulate_saplings() -> pd.DataFrame:
    rng = np.random.default_rng(2)
    tree, age = np.repeat(np.arange(12), 8), np.tile(np.arange(1, 17, 2), 12)
    is_shaded = tree % 2 == 1
    top = 300 - 60 * is_shaded + rng.normal(0, 20, 12)[tree]
    columns = {
        "tree": [f"tree{number + 1}" for number in tree],
        "light": np.where(is_shaded, "shade", "open"),
        "age": age,
        "height": rng.normal(top * expit((age - 6) / 2), 8),
    }
    return pd.DataFrame(columns).round(1)


def simulate_ponds() -> dict[str, pd.DataFrame]:
    """Raw tables: two seasons' counts, which spell dates differently, and a list of the ponds."""
    rng = np.random.default_rng(2)
    names = np.array(["Alder", "Birch", "Cedar", "Elm", "Hazel", "Maple", "Rowan", "Willow"])
    area, pond = rng.integers(50, 900, 8), np.repeat(np.arange(8), 5)
    level = 0.5 * np.log(area) + rng.normal(0, 0.3, 8)
    tables = {"ponds": pd.DataFrame({"name": names, "area": area})}
    for year, form in ((2023, "%Y-%m-%d"), (2024, "%d.%m.%Y")):
        day = np.tile(np.arange(90, 160, 14), 8) + rng.integers(7, size=40)
        date = pd.Timestamp(year - 1, 12, 31) + pd.to_timedelta(day, unit="D")
        newts = rng.poisson(np.exp(level[pond] - 0.1 * (day - 120) / 7))
        counts = {"pond": names[pond], "date": date.strftime(form), "newts": newts}
        tables[f"newts_{year}"] = pd.DataFrame(counts)
    tables["newts_2024"].loc[7, "pond"] = "Brich"
    return tables


def simulate_voles() -> pd.DataFrame:
    rng = np.random.default_rng(4)
    rain, drift = rng.gamma(4, 5, (10, 12)), rng.normal(0, 1, (10, 12))
    drift[0] /= np.sqrt(1 - 0.7**2)
    for month in range(1, 10):
        drift[month] += 0.7 * drift[month - 1]
    columns = {
        "date": np.repeat([f"2024-{month:02}-15" for month in range(1, 11)], 12),
        "meadow": np.tile([f"meadow{number + 1}" for number in range(12)], 10),
        "rain": rain.ravel(),
        "mass": (25 + 0.05 * rain + drift).ravel(),
    }
    return pd.DataFrame(columns).round(1).sample(110, random_state=4).sort_index()


def simulate_fields() -> dict[str, pd.DataFrame]:
    """Visits to fields on a grid, each by two observers; and which fields touch."""
    rng = np.random.default_rng(5)
    cells = np.argwhere(np.ones((5, 6)))
    names = np.array([f"{'ABCDE'[row]}{column + 1}" for row, column in cells])
    touching = np.argwhere(np.triu(np.abs(cells[:, None] - cells).sum(axis=2) == 1))
    field, first = np.repeat(np.arange(30), 5), rng.integers(10, size=150)
    second = (first + rng.integers(1, 10, 150)) % 10
    is_organic, grazing = rng.permutation(30) < 15, rng.integers(4, size=150)
    own, skill = rng.normal(0, np.where(is_organic, 3, 1.5)), rng.normal(0, 2, 10)
    sward = 20 + own[field] + (skill[first] + skill[second]) / 2
    rain = rng.normal(60, 10, 150)
    soil = rng.normal(0.5 * rain, 4)
    patch = 0.6 * np.sin(cells[:, 0] / 1.5) + 0.15 * cells[:, 1] + rng.normal(0, 0.1, 30)
    columns = {
        "field": names[field],
        "farming": np.where(is_organic, "organic", "conventional")[field],
        "first": [f"observer{number + 1}" for number in first],
        "second": [f"observer{number + 1}" for number in second],
        "grazing": np.array(["none", "light", "medium", "heavy"])[grazing],
        "rain": rain,
        "soil_water": np.where(rng.random(150) < 0.2, np.nan, soil),
        "sward": rng.normal(sward, 1.5),
        "worms": rng.normal(30 + 0.6 * soil - np.array([0, 1, 7, 8])[grazing], 4),
        "larks": rng.poisson(np.exp(0.8 + patch[field] + 0.3 * is_organic[field])),
    }
    pairs = pd.DataFrame(names[touching], columns=["field", "neighbour"])
    return {"fields": pd.DataFrame(columns).round(1), "neighbours": pairs}


if __name__ == "__main__":
    simulate_voles().to_csv(Path(__file__).with_name("voles_simulated.csv"), index=False)
    for name, table in (simulate_ponds() | simulate_fields()).items():
        table.to_csv(Path(__file__).with_name(f"{name}_simulated.csv"), index=False)
    simulate_saplings().to_csv(Path(__file__).with_name("saplings_simulated.csv"), index=False)
    simulate().to_csv(Path(__file__).with_name("meadows_simulated.csv"), index=False)
