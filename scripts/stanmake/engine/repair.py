"""The remedy that fits a symptom."""

import math
from dataclasses import replace

from stanmake.engine.chains import Tuning
from stanmake.engine.diagnosis import LOW_BFMI, Diagnosis

MOST_REMEDIES = 4
SMALLER_STEPS = (0.95, 0.99, 0.999)
DEEPEST_TREES = 12
# Chains this far apart have found different answers, which no number of draws will reconcile.
HOPELESS_R_HAT = 1.5
# Nearer to sound than these, a run's luck hides whether a remedy helped.
MANY_DIVERGENCES = 0.02
GREAT_SHORTFALL = 10
# A remedy that leaves more than this share of its symptom has not helped.
UNHELPED = 0.8


def is_stuck(before: Diagnosis, after: Diagnosis, old: Tuning, new: Tuning) -> bool:
    """Whether a remedy has left a fit as far from sound as it was, so that more of it is futile."""
    if new.adapt_delta > old.adapt_delta:
        is_far = after.divergences > MANY_DIVERGENCES * new.draws * after.chains
        return is_far and after.divergences > UNHELPED * before.divergences
    is_far = after.ess_shortfall > GREAT_SHORTFALL
    is_more = new.draws > old.draws or new.max_treedepth > old.max_treedepth
    return is_more and is_far and after.ess_shortfall > UNHELPED * before.ess_shortfall


def remedy(
    diagnosis: Diagnosis, tuning: Tuning, first: Tuning, may_change_form: bool, stuck: bool = False
) -> tuple[str, Tuning] | None:
    """The next thing to try, in words and as settings. `first` is what the user asked for."""
    other_form = "non-centred group effects", replace(tuning, other_form=True)
    if stuck:
        return other_form if may_change_form else None
    if diagnosis.divergences:
        if may_change_form and tuning.adapt_delta >= 0.99:
            return other_form
        if smaller := next((step for step in SMALLER_STEPS if step > tuning.adapt_delta), None):
            return f"smaller steps (adapt_delta {smaller})", replace(tuning, adapt_delta=smaller)
        return None
    saturated = diagnosis.treedepth_hits > 0.1 * tuning.draws * diagnosis.chains
    if saturated and tuning.max_treedepth < DEEPEST_TREES:
        depth = min(max(tuning.max_treedepth + 2, 10), DEEPEST_TREES)
        return f"longer trajectories (max_treedepth {depth})", replace(tuning, max_treedepth=depth)
    tried_longer = tuning.draws > first.draws
    if may_change_form and diagnosis.min_bfmi < LOW_BFMI and tried_longer:
        return other_form
    most = max(8 * first.draws, 8000)
    if tuning.draws < most and not (tried_longer and diagnosis.max_r_hat > HOPELESS_R_HAT):
        factor = min(max(2, math.ceil(1.5 * diagnosis.ess_shortfall)), 4)
        draws = min(max(tuning.draws * factor, 500), most)
        warmup = max(tuning.warmup, min(draws // 2, 2000), 500)
        words = f"a longer run ({warmup} warm-up, {draws} draws)"
        return words, replace(tuning, draws=draws, warmup=warmup)
    return other_form if may_change_form else None
