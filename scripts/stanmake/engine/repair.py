"""The remedy that fits a symptom."""

import math
from dataclasses import replace

from stanmake.engine.chains import Tuning
from stanmake.engine.diagnosis import LARGEST_R_HAT, LOW_BFMI, Diagnosis

MOST_REMEDIES = 4
SMALLER_STEPS = (0.95, 0.99, 0.999)
USUAL_DEPTH, DEEPEST_TREES = 10, 12
# Chains this far apart have found different answers, which no number of draws will reconcile.
HOPELESS_R_HAT = 1.5
# Chains that disagree this much, or have this few effective draws, are warmed up again.
UNSETTLED_R_HAT, UNSETTLED_SHORTFALL = 1.1, 4
# Nearer to sound than these, a run's luck hides whether a remedy helped.
MANY_DIVERGENCES = 0.02
GREAT_SHORTFALL = 10
# A remedy that leaves more than this share of its symptom has not helped.
UNHELPED = 0.8


def is_stuck(before: Diagnosis, after: Diagnosis, old: Tuning, new: Tuning) -> bool:
    """Whether a remedy has left a fit as far from sound as it was, so that more of it is futile."""
    if min(before.max_r_hat, after.max_r_hat) > HOPELESS_R_HAT:
        return True
    if new.adapt_delta > old.adapt_delta:
        is_far = after.divergences > MANY_DIVERGENCES * new.draws * after.chains
        return is_far and after.divergences > UNHELPED * before.divergences
    is_far = after.ess_shortfall > GREAT_SHORTFALL
    is_more = new.draws > old.draws or new.max_treedepth > old.max_treedepth
    return is_more and is_far and after.ess_shortfall > UNHELPED * before.ess_shortfall


def only_goes_on(old: Tuning, new: Tuning) -> bool:
    """Whether the chains can simply be continued."""
    return new == replace(old, draws=new.draws)


def remedy(
    diagnosis: Diagnosis, tuning: Tuning, first: Tuning, may_change_form: bool, stuck: bool = False
) -> tuple[str, Tuning] | None:
    """The next thing to try, in words and as settings. `first` is what the user asked for."""
    if diagnosis.parted_in:
        return None
    is_hopeless = diagnosis.max_r_hat > HOPELESS_R_HAT
    # The other form starts afresh, and its chains might by chance all miss a second solution.
    may_change_form = may_change_form and (not is_hopeless or diagnosis.divergences > 0)
    other_form = "non-centred group effects", replace(tuning, other_form=True)
    saturated = diagnosis.treedepth_hits > 0.1 * tuning.draws * diagnosis.chains
    # Chains that are lost even on the longest usual trajectories would take many times as long.
    if stuck or (is_hopeless and saturated and tuning.max_treedepth >= USUAL_DEPTH):
        return other_form if may_change_form else None
    if diagnosis.divergences:
        if may_change_form and tuning.adapt_delta >= 0.99:
            return other_form
        if smaller := next((step for step in SMALLER_STEPS if step > tuning.adapt_delta), None):
            return f"smaller steps (adapt_delta {smaller})", replace(tuning, adapt_delta=smaller)
        return None
    if saturated and tuning.max_treedepth < DEEPEST_TREES:
        depth = min(max(tuning.max_treedepth + 2, USUAL_DEPTH), DEEPEST_TREES)
        return f"longer trajectories (max_treedepth {depth})", replace(tuning, max_treedepth=depth)
    if may_change_form and diagnosis.min_bfmi < LOW_BFMI and tuning.draws > first.draws:
        return other_form
    if tuning.draws < (most := max(8 * first.draws, 8000)):
        return _longer(diagnosis, tuning, most)
    return other_form if may_change_form else None


def _longer(diagnosis: Diagnosis, tuning: Tuning, most: int) -> tuple[str, Tuning]:
    # R-hat's excess over one shrinks in proportion to the draws, as the shortfall does.
    needed = max(diagnosis.ess_shortfall, (diagnosis.max_r_hat - 1) / (LARGEST_R_HAT - 1))
    # Hopeless chains get just enough to show whether they are still on their way.
    factor = 2 if diagnosis.max_r_hat > HOPELESS_R_HAT else min(1.4 * needed, 4)
    draws = min(max(100 * math.ceil(tuning.draws * factor / 100), 500), most)
    warmup = max(min(draws // 2, 2000), 500)
    is_near = (
        diagnosis.max_r_hat < UNSETTLED_R_HAT and diagnosis.ess_shortfall < UNSETTLED_SHORTFALL
    )
    if is_near or warmup <= (tuning.warmup or 0):
        return f"a longer run ({draws} draws)", replace(tuning, draws=draws)
    words = f"a longer run ({warmup} warm-up, {draws} draws)"
    return words, replace(tuning, draws=draws, warmup=warmup)
