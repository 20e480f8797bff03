"""A project folder as a user would have it, and short ways into the engine."""

import contextlib
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from stanmake.engine.compile import compiled
from stanmake.engine.sampling import Sampling, first_tuning
from stanmake.errors import UserError
from stanmake.workflow import chain_store
from stanmake.workflow.planner import Planner

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "stanmake"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}


class Project:
    """Its one study is named `s`, and its table `d.csv`, unless a test says otherwise."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return self

    def data(self, columns, name="d.csv"):
        pd.DataFrame(columns).to_csv(self / name, index=False)
        return self

    def study(self, models, **settings):
        models = models if isinstance(models, dict) else {"m": models}
        return self.studies(s={"data": "d.csv", "models": models, **settings})

    def studies(self, **studies):
        return self.write("config.yaml", yaml.safe_dump({"studies": studies}, sort_keys=False))

    def build(self, name="s", file="config.yaml"):
        with contextlib.chdir(self.folder):
            prepared = Planner(file).prepare_all().values()
        return next(entry.studies[name] for entry in prepared if name in entry.studies)

    def model(self, models, **settings):
        return self.study(models, **settings).build().main.model

    def mistake(self):
        with pytest.raises(UserError) as caught:
            self.build()
        return str(caught.value)

    def start(self, *arguments, command=COMMAND, **variables):
        return subprocess.Popen(
            [*command, *map(str, arguments)],
            cwd=self.folder,
            env=ENVIRONMENT | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def call(self, *arguments, succeeds=True, **options):
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=900)[0]
        assert (process.returncode == 0) == succeeds, output
        assert "Traceback" not in output, output
        return output

    def run(self, *arguments, **options):
        return self.call("run", *arguments, **options)

    def table(self, name, *index, study="s"):
        table = pd.read_csv(self / f"results/{study}/tables/{name}.csv")
        return table.set_index(list(index)) if index else table

    def all_tables(self, study="s"):
        """Without the times, which no two runs share."""
        names = sorted(path.stem for path in (self / f"results/{study}/tables").glob("*.csv"))
        tables = {name: self.table(name, study=study) for name in names}
        return {n: t.drop(columns="seconds", errors="ignore").to_csv() for n, t in tables.items()}

    def report(self, study="s"):
        return (self / f"results/{study}/report.html").read_text(encoding="utf-8")

    def findings(self, study="s"):
        return self.report(study).partition('id="findings"')[2].partition("</section>")[0]

    def chains(self, study="s"):
        """For each fit, its stored chains and when they were written."""
        work = self / "results/.stanmake"
        with contextlib.chdir(self.folder):
            fits = chain_store.last_fits("config.yaml", study).get(study, {})
        return {
            name: {
                (p.name, p.stat().st_mtime_ns)
                for p in (work / "store" / fit["store"]).glob("chain-*")
            }
            for name, fit in fits.items()
        }


def sample(plan):
    """Fit a built model in this process."""
    with tempfile.TemporaryDirectory() as scratch:
        sampler = plan.settings.sampler
        sampling = Sampling(plan.model, sampler, compiled(plan.model.program), Path(scratch), 2)
        return sampling.fit(first_tuning(sampler))


def posterior(project, models, **settings):
    """A sound fit's draws by parameter, with its model and the fit itself."""
    plan = project.study(models, **settings).build().main
    fit = sample(plan)
    assert fit.verdict != "failed", fit.diagnosis.faults()
    return plan.model.parameters(fit.draws), plan.model, fit


def narrowing(model, draws):
    """The log Jacobian by which Stan scales coefficients with the residual sd, with no groups."""
    data = model.stan_data()
    if not data["residual"]:
        return 0
    info_ratio = (data["pilot_residual_sd"] / draws["sigma"]) ** 2
    return -0.5 * np.log1p(np.outer(data["info"], info_ratio - 1)).sum(axis=0)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def line_data(rows=60, seed=0):
    """Simulated: y = 1 + 2x + a site's effect + noise."""
    rng = np.random.default_rng(seed)
    x, z, site = rng.normal(size=rows), rng.normal(size=rows), np.arange(rows) % 6
    y = 1 + 2 * x + rng.normal(0, 0.5, 6)[site] + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "site": [f"s{k}" for k in site], "y": y}).round(4)


def program(name, **settings):
    """A model from tests/programs."""
    return {"stan": str(ROOT / "tests" / "programs" / f"{name}.stan"), **settings}


def normal_mean(**inputs):
    return program("mean", response="y", inputs={"prior_sd": 3, "skew": 1, **inputs})
