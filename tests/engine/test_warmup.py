"""Warm-up, the metric, and chains that go on from where they were."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from stanmake.engine import metric
from stanmake.engine.cmdstan import State
from stanmake.engine.compile import compiled
from stanmake.engine.diagnosis import monte_carlo_error
from stanmake.engine.sampling import Sampling, first_tuning
from stanmake.engine.store import Store
from support import program, sample

Y = np.random.default_rng(5).normal(3, 0.7, 40)


def normal_draws(covariance, count):
    """With the gradients of minus their log density."""
    root = np.linalg.cholesky(covariance)
    z = np.random.default_rng(3).normal(size=(count, len(root)))
    return 7 + z @ root.T, z @ np.linalg.inv(root)


def test_few_draws_give_a_normal_posteriors_covariance():
    scales = np.array([1e-4, 1, 1e3, 5])
    covariance = (0.999 + 0.001 * np.eye(4)) * np.outer(scales, scales)
    found = metric.estimate(*normal_draws(covariance, 20), cost=1)
    ratios = np.linalg.eigvals(np.linalg.solve(covariance, found.inverse))
    np.testing.assert_allclose(ratios, 1, 0.01)
    assert not found.follows_a_bend


def test_independent_parameters_get_a_diagonal():
    variances = np.geomspace(1e-6, 1e6, 200)
    found = metric.estimate(*normal_draws(np.diag(variances), 30), cost=1)
    np.testing.assert_allclose(found.inverse, variances, 1e-4)


def test_another_processors_rounding_gives_the_same_metric():
    positions, gradients = normal_draws(0.9 + 0.1 * np.eye(6), 60)
    # Summing the draws in another order rounds differently.
    order = np.r_[np.arange(30)[::-1], np.arange(30, 60)[::-1]]
    one, other = (metric.estimate(positions[o], gradients[o], 1) for o in (slice(None), order))
    assert one.inverse.ndim == 2 and (one.inverse == other.inverse).all()


def test_a_chain_that_stood_still_teaches_nothing():
    assert metric.estimate(np.full((20, 2), 0.1), np.ones((20, 2)), cost=1) is None


def groups(project, error, **sampler):
    model = program("rich_groups", inputs={"error": error})
    return project.data({"y": Y}).study({"m": model}, sampler=sampler).build().main


def sampling_of(plan, folder):
    return Sampling(plan.model, plan.settings.sampler, compiled(plan.model.program), folder)


@pytest.mark.parametrize("error", [0.02, 2])
def test_groups_are_sampled_exactly_and_cheaply_whether_rich_or_poor(project, error):
    fit = sample(groups(project, error))
    assert fit.verdict == "ok" and max(fit.warmups) < 1000
    assert fit.gradients / fit.diagnosis.min_ess_bulk < 60
    grid = np.linspace(0, 3, 3001)
    variance = grid**2 + error**2
    log_density = -grid - (len(Y) - 1) / 2 * np.log(variance) - len(Y) * Y.var() / (2 * variance)
    spread, z, overall = (fit.draws[name] for name in ("spread", "z", "overall"))
    mean = np.average(grid, weights=np.exp(log_density - log_density.max()))
    assert abs(spread.mean() - mean) < 4 * monte_carlo_error(spread, 4)
    parts = stats.norm.logpdf(Y[:, None], overall + spread * z, error) + stats.norm.logpdf(z)
    assert np.ptp(fit.statistics["lp__"] - parts.sum(axis=0) + spread - np.log(spread)) < 1e-6


@pytest.mark.parametrize(
    ("given", "warmup", "draws"),
    [
        ({"warmup": 3}, 3, 1000),
        ({"draws": 40}, 1000, 40),
        ({"warmup": 2345, "draws": 10}, 2345, 10),
    ],
)
def test_who_sets_a_length_gets_just_that(project, tmp_path, given, warmup, draws):
    plan = groups(project, 2, chains=1, repair=False, **given)
    said = []
    sampling = replace(sampling_of(plan, tmp_path), log=said.append)
    fit = sampling.fit(first_tuning(sampling.sampler))
    lines = [line.split() for line in said[0].splitlines() if line.startswith("Iteration:")]
    assert sum(int(line[3]) for line in lines) == warmup + draws
    assert (fit.tuning.warmup, len(fit.draws["spread"])) == (warmup, draws)


def test_a_longer_run_continues_its_chains_stored_or_not(project, tmp_path):
    plan = groups(project, 0.02, chains=2, warmup=500, draws=30)
    sampling, store = sampling_of(plan, tmp_path), Store(tmp_path / "store")
    tuning = first_tuning(sampling.sampler)
    first = sampling.chains(plan.stan_data, tuning, [2], store)[0]
    stored, fresh = sampling.fit(tuning, store=store), sampling.fit(tuning)
    assert stored.remedies[0] == "a longer run (500 draws)" and stored.warmups == (500, 500)
    second = stored.tuning.draws
    np.testing.assert_array_equal(stored.draws["z"], fresh.draws["z"])
    np.testing.assert_array_equal(stored.draws["z"][:, second : second + 30], first.draws["z"])
    assert np.ptp(stored.statistics["stepsize__"][second:]) == 0


def test_a_chain_that_cannot_start_where_it_is_told_warms_up_afresh(project, tmp_path):
    plan = groups(project, 2)
    sampling, on_a_bound = sampling_of(plan, tmp_path), State(json.dumps({"spread": 0}), runs=3)
    for warmup in (None, 0):
        tuning = replace(first_tuning(sampling.sampler), warmup=warmup, draws=200)
        [chain] = sampling.chains(plan.stan_data, tuning, [1], starts=[on_a_bound])
        assert chain.warmup >= 100 and abs(chain.draws["overall"].mean() - Y.mean()) < 0.2


def test_a_chain_that_an_earlier_version_centred_is_not_continued(project, tmp_path):
    plan = groups(project, 0.02)
    sampling, store = sampling_of(plan, tmp_path), Store(tmp_path / "store")
    tuning = replace(first_tuning(sampling.sampler), draws=50)
    sampling.chains(plan.stan_data, tuning, [1], store)
    [path] = store.folder.glob("*.npz")
    position = json.dumps({"z": Y.tolist(), "overall": 0, "spread": 1}).encode()
    np.savez(path, **dict(np.load(path)) | {"end.centring": [0.99], "end.position": position})
    [old] = sampling.chains(plan.stan_data, tuning, [1], store)
    [chain] = sampling.chains(plan.stan_data, replace(tuning, warmup=0), [1], starts=[old.end])
    assert old.end.centring == () and chain.warmup > 0
