"""What each smooth shows, and whether its basis is large enough."""

from collections.abc import Iterator
from functools import partial

from stanmake.analysis.results import Results
from stanmake.analysis.smooths import Judged, Profile, own_places
from stanmake.analysis.study import FitPlan
from stanmake.models.smooths import Smooth
from stanmake.report.finding import Finding, as_key
from stanmake.report.methods_models import spelled_out
from stanmake.report.wording import joined, number

TOPIC = "Smooths"
MOST_STRETCHES = 6
MOST_DESCRIBED = 12


def smooths(results: Results) -> Iterator[Finding]:
    """Every model's basis is judged, since one that is too small would spoil a comparison."""
    models = (fit for fit in results.study.models if fit.name not in results.failed)
    for part in (part for fit in models for part in fit.by_response if part.model.smooths()):
        own, is_leading = results.about(part), part.name in results.leading_models()
        finding = partial(Finding, TOPIC, fit=part.name, outcome=part.response)
        warned = list[object]()
        for place, found in enumerate(own.smooths(part.name)):
            subject = found.smooth.name
            if is_leading and place < MOST_DESCRIBED:
                yield finding(_described(own, part, found), kind="smooth", subject=subject)
            # The levels of one `by` share their k.
            if found.fault and (found.edit or subject) not in warned:
                warned.append(found.edit or subject)
                yield finding(_too_small(part, found), "caution", "basis_size", subject=subject)


def _subject(part: FitPlan, smooth: Smooth) -> str:
    where = "" if smooth.parameter == "mu" else f" in the formula of {smooth.parameter}"
    response = f" for {part.response}," if part.response else ""
    return f"In {part.name},{response} {smooth.name}{where}"


def _described(results: Results, part: FitPlan, found: Judged) -> str:
    smooth = found.smooth
    most = f", of {smooth.function_count} at most" if smooth.has_fixed_size else ""
    text = f"{_subject(part, smooth)} has {found.freedom:.1f} effective degrees of freedom{most}."
    if len(smooth.inputs) > 1 or smooth.is_within_another:
        return text
    places = own_places(smooth, results.study.table, part.model.fitted)
    profile = Profile.of(smooth, places, results.fit(part.name).draws)
    stretches = profile.stretches(results.study.interval.mass)
    curve = f"The slope of {smooth.by}" if smooth.by and not smooth.level else "It"
    if smooth.summed[1:]:
        curve = f"Its sum with {spelled_out(smooth.summed[1:])}"
    if smooth.link == "inverse":
        curve += ", on the inverse scale,"
    x = smooth.inputs[0]
    apart = f" That leaves out the model's other terms in {x}." if smooth.is_partial else ""
    if not stretches:
        return f"{text} {curve} does not clearly rise or fall at any one value of {x}.{apart}"
    if len(stretches) > MOST_STRETCHES:
        return f"{text} {curve} clearly rises or falls in {len(stretches)} stretches of {x}.{apart}"
    shown = partial(number, spread=float(profile.x[-1] - profile.x[0]) / 10)
    ranges: dict[str, list[str]] = {}
    for own in stretches:
        verb = "rises" if own.sign > 0 else "falls"
        ranges.setdefault(verb, []).append(f"from {shown(own.start)} to {shown(own.end)}")
    phrases = ", and ".join(f"{verb} {joined(own)}" for verb, own in ranges.items())
    return f"{text} {curve} clearly {phrases}, along {x}.{apart}"


def _too_small(part: FitPlan, found: Judged) -> str:
    """An edit comes last and has no full stop, so that it can be copied as it stands."""
    subject = _subject(part, found.smooth)
    if found.smooth.has_fixed_size:
        text = f"{subject} may have too small a k: {found.fault}. It is then too smooth."
    else:
        text = f"{subject} is poorly approximated: {found.fault}. Its estimates may be biased."
    if not found.edit:
        return f"{text} No larger basis is possible: split the region, or try a smoother kernel."
    formulas = found.edit["formula"]
    keys = {"formula": formulas[0] if len(formulas) == 1 else formulas}
    return f"{text} Try this under {part.name}: {as_key(keys)}"
