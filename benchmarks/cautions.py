"""How often true models get a caution, and how often a planted fault is named rightly.

    ./run exec python benchmarks/cautions.py --seed 1 --true 10 --planted 10

Each table is fitted through the engine in this process. With --keep, the draws are stored, so that
a change to the checks can be measured again without sampling.
"""

import argparse
import contextlib
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from misfits import PLANTED, TRUE, Case
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))

from stanmake.analysis.checks import run_checks
from stanmake.analysis.prior_checks import prior_check
from stanmake.analysis.psis import pointwise
from stanmake.analysis.refits import Refitter
from stanmake.analysis.residuals.checking import residual_checks
from stanmake.analysis.results import Results
from stanmake.analysis.scores import CrossValidation
from stanmake.analysis.study import Study
from stanmake.engine.compile import compiled
from stanmake.engine.sampling import Fit, Sampling, first_tuning
from stanmake.engine.store import Store
from stanmake.files import seed_for
from stanmake.report.findings import find_all
from stanmake.workflow.planner import Planner

# Every kind of finding needs a sound fit. The residuals alone need few draws.
SAMPLER_IF_TRUE = {"chains": 2, "warmup": 300, "draws": 1000}
SAMPLER_IF_PLANTED = {"chains": 1, "warmup": 200, "draws": 500, "repair": False}


def study_of(case: Case, rows: int, seed: int, folder: Path) -> Study:
    rng = np.random.default_rng(seed_for(seed, case.name, case.family, rows))
    case.table(rows, rng).round(5).to_csv(folder / "table.csv", index=False)
    sampler = SAMPLER_IF_PLANTED if case.kind else SAMPLER_IF_TRUE
    settings = {"data": "table.csv", "family": case.family, "models": {"m": case.formula}}
    settings |= {"sampler": sampler | {"seed": seed}, **case.settings}
    (folder / "config.yaml").write_text(yaml.safe_dump({"studies": {"s": settings}}))
    with contextlib.chdir(folder):
        return next(iter(Planner("config.yaml").prepare_all().values())).studies["s"]


def every_caution(
    study: Study, sampling: Sampling, fit: Fit, store: Store
) -> list[tuple[str, str]]:
    rows = pointwise(sampling.model, fit, with_loo=True)
    validation = CrossValidation(
        study, Refitter(sampling, fit, store, sampling.model.key), rows, []
    )
    stages: dict[str, Any] = {
        "fit": fit,
        "pointwise": rows,
        "loo": validation.scores("loo"),
        "checks": run_checks(study, study.main, fit, rows),
        "prior": prior_check(sampling, store),
    }
    findings = find_all(Results(study, lambda stage, name: stages.get(stage)))
    return [(f.kind or f.topic, f.subject) for f in findings if f.level != "info"]


def cautions(case: Case, rows: int, seed: int, keep: Path | None = None) -> list[tuple[str, str]]:
    """The kind and subject of each caution: of any kind for a true model, else of the residuals."""
    with tempfile.TemporaryDirectory() as scratch:
        study = study_of(case, rows, seed, Path(scratch))
        plan, model = study.main, study.main.model
        store = Store(keep / model.program.key if keep else None)
        sampling = Sampling(model, plan.settings.sampler, compiled(model.program), Path(scratch))
        fit = sampling.fit(first_tuning(sampling.sampler), store=store, data=plan.stan_data)
        if not case.kind:
            return every_caution(study, sampling, fit, store)
        (check,) = residual_checks(study, plan, fit.draws, pointwise(model, fit, with_loo=False))
    assert check
    return [(fault.kind, fault.subject) for fault in check.faults]


def measure(case: Case, rows: int, seeds: range, keep: Path | None) -> dict[str, Any]:
    found = [cautions(case, rows, seed, keep) for seed in seeds]
    right = (case.kind, case.subject)
    others = Counter(" ".join(pair).strip() for each in found for pair in each if pair != right)
    return {
        "fault": case.kind or "none",
        "case": case.name,
        "family": case.family,
        "rows": rows,
        "tables": len(found),
        "named": sum(right in each for each in found),
        "other cautions": sum(any(pair != right for pair in each) for each in found),
        "which": dict(others),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first table's seed")
    parser.add_argument("--true", type=int, default=10, help="tables for each true model and size")
    parser.add_argument("--planted", type=int, default=10, help="and for each fault and size")
    parser.add_argument("--keep", type=Path, help="a folder for the draws")
    asked = parser.parse_args()
    threadpool_limits(1)
    lines = []
    for cases, count in ((PLANTED, asked.planted), (TRUE, asked.true)):
        for case in cases if count else []:
            for rows in case.sizes:
                lines.append(measure(case, rows, range(asked.seed, asked.seed + count), asked.keep))
                print(*lines[-1].values(), sep=" | ", flush=True)
    print(pd.DataFrame(lines).groupby("fault")[["tables", "named", "other cautions"]].sum())


if __name__ == "__main__":
    main()
