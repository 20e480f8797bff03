"""Sufficient statistics and threads leave the likelihood as it is."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from stanmake.engine.compile import compiled
from stanmake.engine.sampling import Sampling, first_tuning
from stanmake.models.base import row_blocks
from stanmake.models.formula import condense, stan_program
from stanmake.models.formula.families import find_family
from stanmake.models.formula.likelihood import log_likelihood
from support import line_data


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["gaussian", "lognormal", "bernoulli", "binomial", "poisson"])
def test_condensed_rows_have_the_same_likelihood(project, family, seed):
    rng, rows = np.random.default_rng(seed), 600
    is_normal = family in ("gaussian", "lognormal")
    x = rng.normal(size=rows) if is_normal else rng.integers(0, 3, rows)
    y = (
        rng.lognormal(size=rows)
        if is_normal
        else rng.integers(0, 2 if family == "bernoulli" else 6, rows)
    )
    data = {"x": x, "y": y, "g": rng.integers(0, 5, rows), "n": rng.integers(5, 9, rows)}
    left = "y | trials(n)" if family == "binomial" else "y"
    model = project.data(data).model(f"{left} ~ x + offset(log(n)) + (x | g)", family=family)
    structure, draws = model.structure, model.placeholder_draws()
    draws = {name: values + rng.uniform(0, 0.3, values.shape) for name, values in draws.items()}
    few = model.condensing.rows.arrays
    eta = few["x_mu"] @ draws["coefficients"] + few["offsets_mu"][:, None]
    eta += np.einsum("ib,ibs->is", few["slope_mu"], draws["effects"][few["level_mu"]])
    values = structure.values_from(few, {"mu": eta}, structure.layout.split(draws))
    total = log_likelihood(find_family(model.condensing.family), few, values).sum(axis=0)
    if is_normal:
        total -= (rows - len(few["y"])) * np.log(model.parameters(draws)["sigma"])
    assert len(few["y"]) < rows / 8
    assert np.ptp(total - model.log_lik(draws, np.arange(rows)).sum(axis=0)) < 1e-8


def test_a_large_table_is_condensed_once(project, monkeypatch):
    calls, triangular = [], condense._triangular
    monkeypatch.setattr(condense, "_triangular", lambda rows: calls.append(1) or triangular(rows))
    monkeypatch.setattr(stan_program, "ROWS_FOR_THREADS", 500)
    model = project.data(line_data(600)).model("y ~ x + (1 | site)")
    assert model.stan_data()["N"] < 30 and not model.program.threaded
    assert len(calls) == 1


def test_threads_change_no_draw(project, monkeypatch):
    monkeypatch.setattr(stan_program, "ROWS_FOR_THREADS", 9000)
    rng = np.random.default_rng(16)
    x = rng.normal(size=9000)
    project.data({"x": x, "y": rng.random(9000) < special.expit(x)})
    plan = (
        project.study(
            "y ~ x", family="bernoulli", sampler={"chains": 1, "warmup": 100, "draws": 50}
        )
        .build()
        .main
    )
    model, sampler = plan.model, plan.settings.sampler
    assert model.program.threaded and plan.stan_data["run_count"] > 2
    with tempfile.TemporaryDirectory() as scratch:
        runs = (
            Sampling(model, sampler, compiled(model.program), Path(scratch), threads)
            for threads in (1, 2)
        )
        one, two = (run.chains(plan.stan_data, first_tuning(sampler), [1])[0] for run in runs)
    np.testing.assert_array_equal(one.draws["coefficients"], two.draws["coefficients"])
    python = model.log_lik(one.draws, np.arange(9000)).sum(axis=0) + model.log_prior(one.draws)
    assert np.ptp(one.statistics["lp__"] - python) < 1e-6


def test_pointwise_blocks_cover_every_row_and_stay_small():
    blocks = list(row_blocks(np.arange(100_000), {"a": np.empty(4000)}))
    assert max(map(len, blocks)) * 4000 <= 250_000
    assert np.array_equal(np.concatenate(blocks), np.arange(100_000))
