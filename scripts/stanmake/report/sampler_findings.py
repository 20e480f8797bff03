"""Whether the sampler worked, and what to try if not."""

import math
from collections.abc import Iterable, Iterator

from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.engine.diagnosis import LOW_BFMI
from stanmake.engine.repair import HOPELESS_R_HAT
from stanmake.engine.sampling import Fit
from stanmake.errors import listing
from stanmake.report.finding import MOST_TOLD, Finding, as_key

TOPIC = "Sampler"


def sampler(results: Results) -> Iterator[Finding]:
    fits = {name: results.fit(name) for name in results.study.fits}
    failed = results.failed
    for name in failed[:MOST_TOLD]:
        fit = fits[name]
        tried = f" even after {'; then '.join(fit.remedies)}" if fit.remedies else ""
        faults, advice = ", ".join(fit.diagnosis.faults()), _advice(results.study.fits[name], fit)
        text = f"The fit {name} failed, so do not use its numbers: {faults}{tried}. {advice}"
        yield Finding(TOPIC, text, "failure", "sampler", name, fit.diagnosis.worst_parameter)
    if rest := failed[MOST_TOLD:]:
        text = (
            f"These failed too, so do not use their numbers: {listing(rest, len(rest))}."
            " tables/diagnostics.csv says how."
        )
        yield Finding(TOPIC, text, "failure", "sampler")
    sound = {name: fit for name, fit in fits.items() if name not in failed}
    if sound:
        scope = {1: "", 2: " for both fits"}.get(len(fits), f" for all {len(fits)} fits")
        text = (
            f"The sampler worked{f' for {listing(sound)}' if failed else scope}: no divergences,"
            f" R-hat at most {largest_r_hat(sound.values())}, and at least"
            f" {least_ess(sound.values())} effective draws of every parameter."
        )
        yield Finding(TOPIC, text, kind="sampler", fit=next(iter(sound)) if len(sound) == 1 else "")
    for name, fit in sound.items():
        if fit.remedies:
            text = f"It had to repair {name} with {', then '.join(fit.remedies)}."
            yield Finding(TOPIC, text, kind="repair", fit=name)
        if fit.diagnosis.min_bfmi < LOW_BFMI:
            text = (
                f"E-BFMI is only {fit.diagnosis.min_bfmi:.2f} for {name}, so the ends of its"
                " intervals may be poorly explored. Usually a standard deviation is barely known."
                f" See whether they hold with {_longer(fit)}"
            )
            yield Finding(TOPIC, text, "caution", "sampler", name)


def largest_r_hat(fits: Iterable[Fit]) -> str:
    """Rounded up, so that "at most" is true."""
    largest = max(fit.diagnosis.max_r_hat for fit in fits)
    return f"{math.ceil(1000 * largest) / 1000:.3f}" if math.isfinite(largest) else "infinite"


def least_ess(fits: Iterable[Fit]) -> str:
    return f"{int(min(min(f.diagnosis.min_ess_bulk, f.diagnosis.min_ess_tail) for f in fits)):,}"


def _longer(fit: Fit) -> str:
    return as_key({"sampler": {"draws": 4 * fit.tuning.draws}})


def _advice(plan: FitPlan, fit: Fit) -> str:
    if parted := fit.diagnosis.parted_in:
        return (
            f"The chains found different solutions, with separate ranges of {parted}, and more"
            " sampling cannot choose between them. To rule out those that make no sense, try firmer"
            " priors, such as ones that fix a sign or an order."
        )
    if plan.cautions:
        return f"The likely cause is that {plan.cautions[0].text}"
    if not plan.settings.sampler.repair:
        return f"Try again with {as_key({'sampler': {'repair': True}})}"
    if fit.diagnosis.max_r_hat > HOPELESS_R_HAT:
        return (
            "The chains found different answers. Look for parameters that can trade places with"
            f" {fit.diagnosis.worst_parameter}, or that the data do not determine; try firmer"
            " priors or a simpler model."
        )
    if fit.diagnosis.divergences:
        return (
            "Usually a standard deviation comes near zero, where the posterior narrows to a funnel."
            f" Try {plan.model.advice_on_divergences}."
        )
    return (
        f"The chains move slowly in {fit.diagnosis.worst_parameter}, which the data may hardly"
        f" tell from another parameter. Try a firmer prior on it, or {_longer(fit)}"
    )
