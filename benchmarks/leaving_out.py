"""Time leaving out each of 200 simulated groups, against one fit; print a Markdown table.

./run exec python benchmarks/leaving_out.py [MODEL...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from contenders import COMPARISON, PARAMETERS, Bench
from printing import start_table
from problems import SEED, Problem
from scipy import special

GROUPS, ROWS_A_GROUP = 200, 12
MODELS = {
    "intercepts": ("gaussian", "y ~ x + (1 | g)"),
    "slopes": ("gaussian", "y ~ x + (1 + x | g)"),
    "binary": ("bernoulli", "y ~ x + (1 | g)"),
    "count-slopes": ("poisson", "y ~ x + (1 + x | g)"),
    "nested-counts": ("poisson", "y ~ x + (1 | g / plot)"),
}


def simulated(family: str, formula: str) -> Problem:
    random, rows = np.random.default_rng(SEED), np.arange(GROUPS * ROWS_A_GROUP)
    group, plot, x = rows // ROWS_A_GROUP, rows // 3, random.normal(size=len(rows))
    eta = 0.5 + 0.4 * x + random.normal(0, 0.7, GROUPS)[group]
    if "+ x |" in formula:
        eta += x * random.normal(0, 0.3, GROUPS)[group]
    if "plot" in formula:
        eta += random.normal(0, 0.4, len(rows))[plot]
    responses = {
        "gaussian": random.normal(eta),
        "bernoulli": random.binomial(1, special.expit(eta)),
        "poisson": random.poisson(np.exp(eta)),
    }
    table = pd.DataFrame({"g": group, "plot": plot, "x": x, "y": responses[family]})
    return Problem(table.round(5), family, {"main": formula})


def main(names: list[str]) -> None:
    if not MODELS.keys() >= set(names):
        sys.exit(f"usage: leaving_out.py [MODEL...], among {', '.join(MODELS)}")
    print_row = start_table("model", "family", "one fit, s", "left out, s", "ratio", "refits")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for family, formula in (MODELS[name] for name in names or MODELS):
            problem = simulated(family, formula)
            folder = bench.study(problem, compare={"group": "g"}, sampler={"seed": SEED})
            # Both are whole commands from no results, so the second includes the fit.
            fit = bench.stanmake(folder, PARAMETERS).seconds
            whole = bench.stanmake(folder, COMPARISON, cache="compiled").seconds
            refits = pd.read_csv(folder / COMPARISON).set_index("method").loc["group", "refits"]
            figures = (f"{figure:.1f}" for figure in (fit, whole, whole / fit))
            print_row(f"`{formula}`".replace("|", r"\|"), family, *figures, str(refits))


if __name__ == "__main__":
    main(sys.argv[1:])
