"""Give a problem to stanmake or to a peer, and time it."""

import json
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from environments import peer_command
from problems import SEED, Problem
from stopwatch import Timing, time_command

CHAINS, DRAWS = 4, 1000
STANMAKE = [sys.executable, "-m", "stanmake"]
RUN = [*STANMAKE, "run", "config.yaml"]
PARAMETERS = "results/study/tables/parameters.csv"
DIAGNOSTICS = "results/study/tables/diagnostics.csv"
COMPARISON = "results/study/tables/comparison.csv"


def write_study(folder: Path, study: dict[str, Any]) -> Path:
    (folder / "config.yaml").write_text(yaml.dump({"studies": {"study": study}}, sort_keys=False))
    return folder


def write_tables(
    table: pd.DataFrame, matrices: dict[str, pd.DataFrame], path: Path
) -> dict[str, str]:
    """The matrices go beside the table. Gives their files by name."""
    table.round(5).to_csv(path, index=False)
    for name, matrix in matrices.items():
        matrix.to_csv(path.with_name(f"{name}.csv"))
    return {name: f"{name}.csv" for name in matrices}


def least_ess(table: Path) -> float | None:
    return pd.read_csv(table)["ess_bulk"].min() if table.exists() else None


@dataclass(frozen=True)
class Bench:
    """Runs commands in folders under `scratch`, and keeps the median of the repeats."""

    scratch: Path
    repeats: int = 1
    peer_timeout: float | None = None

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def study(self, problem: Problem, **overrides: Any) -> Path:
        """A folder with a simulated problem as a stanmake study."""
        folder = self.new_folder()
        problem.table.to_csv(folder / "simulated.csv", index=False)
        formulas = " ".join(problem.models.values())
        # A prior that matches no parameter is an error.
        priors = [
            ("Intercept_at_means", f"normal{problem.intercept}", True),
            ("slopes", f"normal(0, {problem.slope_sd})", True),
            ("sd", "exponential(1)", "|" in formulas),
            ("cor", "lkj(1)", "(1 +" in formulas),
            ("sigma", "exponential(1)", problem.family == "gaussian"),
            ("shape", "exponential(0.1)", problem.family == "negbinomial"),
        ]
        study = {
            "title": "Simulated data",
            "data": "simulated.csv",
            "family": problem.family,
            "models": problem.models,
            "priors": {name: prior for name, prior, applies in priors if applies},
            "sampler": {"chains": CHAINS, "seed": SEED},
        }
        return write_study(folder, study | overrides)

    def stanmake(self, folder: Path, *targets: str, cache: str = "warm") -> Timing:
        """From no results. The cache is `warm` (by a whole run), just `compiled`, or `empty`."""
        if cache != "empty":
            time_command([*RUN, *(targets if cache == "warm" else ["compile"])], folder)
        timings = []
        for _ in range(self.repeats):
            for made in ("results", ".snakemake"):
                shutil.rmtree(folder / made, ignore_errors=True)
            cold = ["env", f"STANMAKE_CACHE={self.new_folder()}"] if cache == "empty" else []
            timings.append(time_command([*cold, *RUN, *targets], folder))
        return replace(statistics.median_low(timings), least_ess=least_ess(folder / PARAMETERS))

    def brief(self, command: list[str], folder: Path) -> Timing:
        """A command so short that one timing would be mostly noise."""
        timings = [time_command(command, folder) for _ in range(max(self.repeats, 5))]
        return statistics.median_low(timings)

    def peer(self, peer: str, problem: Problem, draws: int = DRAWS) -> Timing:
        folder = self.new_folder()
        problem.table.to_csv(folder / "table.csv", index=False)
        fits = [
            {"formula": formula, "intercept": problem.intercept, "loo": len(problem.models) > 1}
            for formula in problem.models.values()
        ]
        if problem.variant_intercept:
            fits.append(fits[0] | {"intercept": problem.variant_intercept, "loo": False})
        job = {"family": problem.family, "slope_sd": problem.slope_sd, "fits": fits}
        (folder / "job.json").write_text(json.dumps(job | {"chains": CHAINS, "seed": SEED}))
        command = peer_command(peer)
        # Of the peers only Bambi has a compile cache: rstanarm comes compiled, brms never keeps it.
        if peer == "bambi":
            time_command([*command, "10"], folder)
        timings = []
        for _ in range(self.repeats):
            timings.append(time_command([*command, str(draws)], folder, self.peer_timeout))
            if timings[-1].timed_out:
                return timings[-1]
        median = statistics.median_low(timings)
        return replace(median, least_ess=least_ess(folder / "parameters.csv"))
