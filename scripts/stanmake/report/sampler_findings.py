"""Whether the sampler worked, and what to try if not."""

from collections.abc import Iterator

from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.engine.diagnosis import LOW_BFMI
from stanmake.engine.repair import HOPELESS_R_HAT
from stanmake.engine.sampling import Fit
from stanmake.errors import listing
from stanmake.report.finding import MOST_TOLD, Finding


def sampler(results: Results) -> Iterator[Finding]:
    fits = {name: results.fit(name) for name in results.study.fits}
    failed = results.failed
    for name in failed[:MOST_TOLD]:
        fit = fits[name]
        tried = f" even after {'; then '.join(fit.remedies)}" if fit.remedies else ""
        faults, advice = ", ".join(fit.diagnosis.faults()), _advice(results.study.fits[name], fit)
        text = f"The fit {name} failed, so do not use its numbers: {faults}{tried}. {advice}"
        yield Finding("Sampler", text, "failure")
    if rest := failed[MOST_TOLD:]:
        yield Finding("Sampler", f"These failed too: {listing(rest, len(rest))}.", "failure")
    sound = {name: fit for name, fit in fits.items() if name not in failed}
    if sound:
        scope = (
            f" for {listing(sound)}"
            if failed
            else {1: "", 2: " for both fits"}.get(len(fits), f" for all {len(fits)} fits")
        )
        r_hat = max(fit.diagnosis.max_r_hat for fit in sound.values())
        ess = min(min(f.diagnosis.min_ess_bulk, f.diagnosis.min_ess_tail) for f in sound.values())
        text = (
            f"The sampler worked{scope}: no divergences, R-hat at most {r_hat:.3f}, and at least"
            f" {ess:,.0f} effective draws of every parameter."
        )
        if repaired := [
            f"{name} with {', then '.join(fit.remedies)}"
            for name, fit in sound.items()
            if fit.remedies
        ]:
            text += f" It had to repair {listing(repaired, MOST_TOLD, 200)}."
        yield Finding("Sampler", text)
    if sticky := [name for name, fit in sound.items() if fit.diagnosis.min_bfmi < LOW_BFMI]:
        yield Finding(
            "Sampler",
            f"E-BFMI is below {LOW_BFMI} for {listing(sticky)}, so the far tails may be poorly"
            " explored.",
            "caution",
        )


def _advice(plan: FitPlan, fit: Fit) -> str:
    if not plan.settings.sampler.repair:
        return "Try again with repair: true under sampler."
    if fit.diagnosis.max_r_hat > HOPELESS_R_HAT:
        return (
            "The chains found different answers. Look for parameters that can trade places or that"
            " the data do not determine; try firmer priors or a simpler model."
        )
    if fit.diagnosis.divergences:
        return f"Try {plan.model.advice_on_divergences}."
    return "Try more draws under sampler, firmer priors, or centring the predictors."
