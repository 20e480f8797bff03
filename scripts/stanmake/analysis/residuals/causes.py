"""Runs every test, allows for their number, and tells a fault from its echoes.

One fault fails several tests: a curve fitted as a line also has a spread that changes, and rows
that lie far out. So the strongest pattern is taken out of the residuals, and it is the cause of
whatever then goes away.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from stanmake.analysis.residuals import family
from stanmake.analysis.residuals.neighbours import autocorrelation
from stanmake.analysis.residuals.outcome import FITTED, Against, Outcome
from stanmake.analysis.residuals.patterns import Pattern, patterns, refitted
from stanmake.analysis.residuals.sample import Sample

# The chance that any test of a right model fails.
FALSE_ALARMS = 0.02
MOST_FAULTS = 3
# A further fault needs this much more evidence and size, since a mend is only approximate.
FURTHER_EVIDENCE = 100
FURTHER_SIZE = 3
# Past this share of the rows, far values are the distribution's tails and not outliers.
FEW_OUTLIERS = 0.03
# Outliers that leave the other rows less than this share of the variance distort every test.
SWAMPED = 0.25


@dataclass(frozen=True)
class Test:
    # Its part of the false alarms, which is shared among the columns that it is run on.
    weight: float
    # A smaller departure is trivial, however sure.
    least_size: float


TESTS = {
    "curve": Test(7, 0.02),
    "levels": Test(5, 0.02),
    "slopes": Test(2, 0.03),
    "spread": Test(5, 0.12),
    "neighbours": Test(4, 0.12),
    "outliers": Test(3, 0.03),
    "dispersion": Test(3, 0.2),
    "zeros": Test(2, 0.025),
    "shape": Test(3, 0.015),
}
Verdict = Literal["ok", "trivial", "echo", "fault"]


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    # Allowing for the number of tests.
    adjusted_p_value: float
    verdict: Verdict


@dataclass(frozen=True)
class Questions:
    """What can be asked of one model's residuals."""

    against: Against
    # Yes or no has no shape to get wrong, and a Poisson count no spread of its own.
    has_shape: bool
    has_spread: bool
    is_discrete: bool
    # Whether no response is negative, and the model is not yet of their logarithm.
    is_positive: bool
    # Whether many rows could not be left out in full, which draws their residuals towards zero.
    is_rough: bool
    # For each row: twice the distance of its score below the usual one.
    surprise: np.ndarray
    zeros: family.Zeros | None = None
    # How many outcomes are asked the same, and so share the false alarms.
    outcomes: int = 1


@dataclass
class _Round:
    """All tests of one set of residuals."""

    sample: Sample
    questions: Questions

    def __post_init__(self) -> None:
        asked, tame = self.questions, self.sample.tamed()
        self.patterns: dict[Outcome, Pattern] = {}
        for pattern in patterns(asked.against, asked.has_spread):
            if outcome := pattern.outcome(tame):
                self.patterns[outcome] = pattern
        self.outcomes = [*self.patterns, *_others(self.sample, asked)]
        counts = Counter(outcome.test for outcome in self.outcomes)
        total = sum(TESTS[test].weight for test in counts) * asked.outcomes
        self.factors = {test: n * total / TESTS[test].weight for test, n in counts.items()}

    def adjusted(self, outcome: Outcome) -> float:
        return min(1.0, outcome.p_value * self.factors[outcome.test])

    def failed(self, evidence: float = 1, size: float = 1) -> list[Outcome]:
        return [
            outcome
            for outcome in self.outcomes
            if self.adjusted(outcome) < FALSE_ALARMS / evidence
            and outcome.size >= size * TESTS[outcome.test].least_size
        ]


def _others(sample: Sample, asked: Questions) -> Iterator[Outcome]:
    yield from autocorrelation(sample.tamed(), asked.against)
    spread = family.dispersion(sample)
    # Rough residuals are too small, so only their being too large shows anything.
    if not asked.has_shape or (asked.is_rough and spread.form == "under"):
        return
    yield family.outliers(family.unmasked(sample) if asked.has_spread else sample, asked.surprise)
    yield spread
    if asked.zeros:
        yield family.zeros(sample, asked.zeros)
    if shape := family.distribution(sample):
        yield shape


def judge(sample: Sample, questions: Questions) -> list[Judged]:
    """Every test's outcome: the faults first, in the order in which to mend them."""
    first = _Round(sample, questions)
    faults = {fault.identity: fault for fault in _faults(first)}
    failed, judged = first.failed(), []
    for outcome in [*faults.values(), *(o for o in first.outcomes if o.identity not in faults)]:
        adjusted = first.adjusted(outcome)
        verdict: Verdict = "trivial" if adjusted < FALSE_ALARMS else "ok"
        if outcome.identity in faults:
            verdict = "fault"
        elif outcome in failed:
            verdict = "echo"
        judged.append(Judged(outcome, adjusted, verdict))
    return judged


def _faults(now: _Round) -> list[Outcome]:
    faults: list[Outcome] = []
    failed = now.failed()
    while failed and len(faults) < MOST_FAULTS:
        faults.append(fault := _cause(now, failed))
        if _swamps(now, fault):
            break
        now = _Round(_mended(now, fault), now.questions)
        failed = [
            outcome
            for outcome in now.failed(FURTHER_EVIDENCE, FURTHER_SIZE)
            if all(_is_apart(outcome, earlier, now.questions) for earlier in faults)
        ]
    return faults


def _cause(now: _Round, failed: list[Outcome]) -> Outcome:
    by_test = {o.test: o for o in sorted(failed, key=_evidence)}
    found = [outcome for outcome in failed if outcome in now.patterns]
    of_family = _family_cause(now, by_test)
    if of_family and _swamps(now, of_family):
        return of_family
    if "shape" in by_test and _wants_logarithm(now, by_test["shape"], found):
        return by_test["shape"]
    if of_family and of_family.test in ("dispersion", "zeros"):
        found = [outcome for outcome in found if outcome.test != "spread"]
    lead = max(found, key=_evidence, default=None)
    rivals = [rival for rival in (by_test.get("neighbours"), of_family) if rival]
    if lead is None:
        return rivals[0]
    after = {o.identity: o for o in _others(_mended(now, lead), now.questions)}
    for rival in rivals:
        if rival.identity in after and not _explains(lead, rival, after[rival.identity]):
            return rival
    return lead


def _swamps(now: _Round, fault: Outcome) -> bool:
    is_far = fault.test == "outliers" and now.questions.has_spread
    return is_far and _without(now, fault).dispersion < SWAMPED


def _without(now: _Round, outliers: Outcome) -> Sample:
    """The other rows' residuals, less the tilt that these rows gave the fit."""
    rest = now.sample.take(~np.isin(now.sample.rows, outliers.rows))
    return refitted(rest, now.questions.against)


def _wants_logarithm(now: _Round, shape: Outcome, found: list[Outcome]) -> bool:
    """Effects that multiply give skew, a spread that grows and a mean that bends, all at once."""
    grows = any(outcome.test == "spread" and outcome.p_value < 0.01 for outcome in now.outcomes)
    if not (now.questions.is_positive and shape.form == "right" and grows):
        return False
    lead = max((o for o in found if o.test != "spread"), key=_evidence, default=None)
    after = family.distribution(_mended(now, lead)) if lead else shape
    return after is not None and after.p_value < 0.001 and after.value > family.LOPSIDED


def _evidence(outcome: Outcome) -> tuple[float, float]:
    """The fitted values follow every column, so they are the cause only by a wide margin."""
    strength = -np.log(max(outcome.p_value, 1e-300))
    return strength / (1.5 if outcome.subject == FITTED else 1), outcome.size


def _explains(pattern: Outcome, before: Outcome, after: Outcome) -> bool:
    """Whether a pattern is the cause of another test's failure, which is `after` without it."""
    if before.test == "shape":
        return (
            pattern.p_value < before.p_value
            or after.p_value > 0.001
            or after.size < before.size / 2
        )
    if before.test == "outliers":
        return after.p_value > 0.001 or after.size < before.size / 3
    if before.test == "neighbours":
        is_most = pattern.test == "slopes" and pattern.size > 0.6
        return is_most or after.p_value > 0.01 or after.size < before.size / 2
    return before.form in ("under", "few") or pattern.size > 0.2 or after.size < before.size / 2


def _family_cause(now: _Round, failed: dict[str, Outcome]) -> Outcome | None:
    """Which of the family's tests names the fault best."""
    if not failed.keys() & {"outliers", "dispersion", "zeros", "shape"}:
        return None
    sample, asked = now.sample, now.questions
    every = {outcome.test: outcome for outcome in now.outcomes}
    far = np.isin(sample.rows, every["outliers"].rows)
    if "outliers" in failed and far.sum() <= max(family.MOST_MASKED, FEW_OUTLIERS * len(sample)):
        rest = _without(now, failed["outliers"])
        spread, shape = family.dispersion(rest), family.distribution(rest)
        is_wide = spread.form == "over" and spread.p_value < 0.01 and _matters(spread)
        has_long_tail = shape and shape.form != "light" and shape.p_value < 0.005
        if not is_wide and not (has_long_tail and "shape" in failed):
            return failed["outliers"]
    zeros = every.get("zeros")
    if zeros and zeros.p_value < 0.01 and _matters(zeros):
        is_own_fault = asked.has_spread or "dispersion" not in failed
        if is_own_fault or not _counts_stray(now, failed["dispersion"]):
            return zeros
    order = ["shape", "dispersion"] if asked.has_spread else ["dispersion", "shape"]
    return next((failed[test] for test in [*order, "outliers", "zeros"] if test in failed), None)


def _counts_stray(now: _Round, overall: Outcome) -> bool:
    """Whether the counts above zero have much of the wrong spread among themselves."""
    sample, zeros = now.sample, now.questions.zeros
    assert zeros
    positive = sample.take(~zeros.seen[sample.rows])
    if len(positive) < 3:
        return False
    spread = family.dispersion(positive.given_above(zeros.chance[positive.rows]).centred())
    return (
        spread.p_value < 0.05 and spread.form == overall.form and spread.size > 0.4 * overall.size
    )


def _matters(outcome: Outcome) -> bool:
    return outcome.size >= TESTS[outcome.test].least_size


def _mended(now: _Round, fault: Outcome) -> Sample:
    sample = now.sample
    if fault in now.patterns:
        sample = now.patterns[fault].mended(sample)
    elif fault.test == "outliers":
        sample = _without(now, fault)
    elif fault.test == "neighbours":
        # As for the mean of an autoregressive series.
        share = (1 - fault.size) / (1 + fault.size)
        sample = replace(sample, independence=sample.independence * share)
    if now.questions.has_spread:
        sample = sample.moved(scale=np.sqrt(sample.dispersion) or 1)
    return sample


def _is_apart(later: Outcome, earlier: Outcome, questions: Questions) -> bool:
    """Whether a test that still fails can be trusted to show a fault of its own."""
    if later.test == earlier.test and later.subject == earlier.subject:
        return False
    if later.test == "curve" and earlier.form == "right" and questions.is_positive:
        return False
    if later.test in ("curve", "levels"):
        return later.subject not in (FITTED, earlier.subject) and earlier.subject != FITTED
    if questions.is_discrete or earlier.test in ("dispersion", "zeros", "shape", "neighbours"):
        return False
    if later.test == "spread":
        return later.subject != FITTED and earlier.subject != FITTED
    return later.test in ("outliers", "neighbours", "slopes") and earlier.test != "spread"
