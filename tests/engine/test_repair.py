"""Verdicts and remedies."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from stanmake.engine.chains import STATISTICS, Chain, Tuning
from stanmake.engine.cmdstan import State
from stanmake.engine.diagnosis import Diagnosis, convergence
from stanmake.engine.repair import is_stuck, only_goes_on, remedy
from stanmake.engine.sampling import Sampling
from stanmake.study.schema import Sampler
from support import line_data, program, sample

SOUND = Diagnosis(4, 0, 1.009, 400, 400, 0, 0.9, "a")
FIRST = Tuning(1000, 1000, 1, 0.8, 10)


def trouble(project, kind, **sampler):
    return project.studies(
        s={"models": {"m": program("trouble", inputs={"kind": kind})}, "sampler": sampler}
    )


@pytest.mark.parametrize(
    "fault", [{"divergences": 1}, {"max_r_hat": 1.01}, {"min_ess_bulk": 399}, {"min_ess_tail": 399}]
)
def test_each_limit_of_the_verdict(fault):
    assert not SOUND.faults()
    assert len(replace(SOUND, **fault).faults()) == 1


@pytest.mark.parametrize(
    ("symptom", "tried", "change"),
    [
        ({"divergences": 3}, {}, {"adapt_delta": 0.95}),
        ({"divergences": 3}, {"adapt_delta": 0.99}, {"other_form": True}),
        ({"min_ess_bulk": 300}, {}, {"draws": 1900}),
        ({"min_ess_bulk": 50, "treedepth_hits": 3000}, {}, {"max_treedepth": 12}),
        ({"min_ess_bulk": 50, "min_bfmi": 0.1}, {"draws": 4000}, {"other_form": True}),
    ],
)
def test_the_remedy_fits_the_symptom(symptom, tried, change):
    tuning = replace(FIRST, **tried)
    assert remedy(replace(SOUND, **symptom), tuning, FIRST, True)[1] == replace(tuning, **change)


@pytest.mark.parametrize(
    ("change", "before", "after", "stuck"),
    [
        ({"adapt_delta": 0.95}, {"divergences": 400}, {"divergences": 390}, True),
        ({"adapt_delta": 0.95}, {"divergences": 400}, {"divergences": 150}, False),
        ({"adapt_delta": 0.95}, {"divergences": 2}, {"divergences": 5}, False),
        ({"draws": 4000}, {"min_ess_bulk": 7}, {"min_ess_bulk": 7}, True),
        ({"draws": 4000}, {"min_ess_bulk": 7}, {"min_ess_bulk": 25}, False),
        ({"draws": 2000}, {"min_ess_bulk": 300}, {"min_ess_bulk": 280}, False),
        ({"max_treedepth": 12}, {"min_ess_bulk": 5}, {"min_ess_bulk": 5}, True),
    ],
)
def test_remedies_stop_where_a_gross_symptom_stays(change, before, after, stuck):
    tuning, now = replace(FIRST, **change), replace(SOUND, **after)
    assert is_stuck(replace(SOUND, **before), now, FIRST, tuning) == stuck
    assert (remedy(now, tuning, FIRST, False, stuck) is None) == stuck
    assert remedy(now, tuning, FIRST, True, stuck)[1].other_form == stuck


def test_one_r_hat_just_past_its_limit_costs_half_a_run_and_no_warm_up():
    _, longer = remedy(replace(SOUND, max_r_hat=1.0105), FIRST, FIRST, True)
    assert longer.draws == 1500 and only_goes_on(FIRST, longer)


def test_chains_that_disagree_after_a_short_warm_up_get_a_longer_one():
    short = replace(FIRST, warmup=None)
    _, longer = remedy(replace(SOUND, max_r_hat=1.2), short, short, True)
    assert longer.warmup >= 1000 and not only_goes_on(short, longer)


@pytest.mark.parametrize(
    "symptom", [{"parted_in": "a", "divergences": 5}, {"treedepth_hits": 4000}]
)
def test_nothing_is_tried_that_cannot_help(symptom):
    assert remedy(replace(SOUND, max_r_hat=1.8, **symptom), FIRST, FIRST, True) is None


def test_ess_matches_that_of_an_autoregressive_chain():
    chains = lfilter([1], [1, -0.6], np.random.default_rng(17).normal(size=(4, 20_000))).ravel()
    assert convergence({"a": chains}, 4)["ess_bulk"]["a"] == pytest.approx(80_000 * 0.4 / 1.6, 0.1)


def test_divergences_are_mended_with_smaller_steps(project):
    fit = sample(trouble(project, 1, adapt_delta=0.2).build().main)
    assert (fit.verdict, fit.diagnosis.divergences) == ("repaired", 0)
    assert fit.remedies[0].startswith("smaller steps")
    assert (
        sample(trouble(project, 1, adapt_delta=0.2, repair=False).build().main).verdict == "failed"
    )


def test_a_short_run_is_lengthened_the_same_way_each_time(project):
    plan = project.data(line_data()).study("y ~ x", sampler={"draws": 30, "chains": 1}).build().main
    first, again = sample(plan), sample(plan)
    assert first.verdict == "repaired" and first.remedies[0].startswith("a longer run")
    np.testing.assert_array_equal(first.draws["coefficients"], again.draws["coefficients"])


def test_a_hopeless_fit_fails_every_time_yet_all_is_made(project):
    trouble(project, 2, chains=12, warmup=200, draws=200)
    for arguments in ([], [], ["tables"], ["results/s/tables/parameters.csv"]):
        assert "do not use the numbers" in project.run(*arguments, succeeds=False)
    assert project.table("diagnostics")["verdict"][0] == "failed"
    first = project.findings().partition("<dd")[2].partition("</dd>")[0]
    assert "R-hat" in first and "different solutions" in first and "try firmer priors" in first
    assert project.table("diagnostics")["remedy"].isna().all()
    assert "m (failed)" in project.report() and "Includes a failed fit" in project.report()
    before = project.chains()
    trouble(project, 2, chains=12, warmup=200, draws=200, accept_failed=True).run()
    assert project.chains() == before and "m (failed)" in project.report()


def test_only_chains_with_larger_steps_than_a_remedy_asks_for_are_run_again(project, monkeypatch):
    calls = []

    def made_up_chains(self, data, tuning, numbers, store, starts):
        """The first chain has found a bend, and the second diverges at the first attempt."""
        calls.append((tuning.adapt_delta, list(numbers)))
        rng, chains = np.random.default_rng(len(calls)), []
        for number in numbers:
            statistics = {name: rng.normal(size=4000) for name in STATISTICS}
            statistics["divergent__"] = np.full(4000, number == 2 and len(calls) == 1)
            delta = 0.99 if number == 1 else tuning.adapt_delta
            draws = {"a": rng.normal(size=4000)}
            chains.append(Chain(draws, statistics, 100, delta, State(), 1.0, 10, ""))
        return chains

    monkeypatch.setattr(Sampling, "chains", made_up_chains)
    model = SimpleNamespace(parameters=lambda draws: draws, has_other_parameterisation=False)
    fit = Sampling(model, Sampler(), project, project).fit(replace(FIRST, draws=4000), data={})
    assert calls == [(0.8, [1, 2, 3, 4]), (0.95, [2, 3, 4])]
    assert (fit.verdict, fit.seconds, fit.gradients) == ("repaired", 7, 70)
