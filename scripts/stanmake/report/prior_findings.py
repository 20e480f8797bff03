"""Whether the priors pull against the data, or do their work."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stanmake.analysis.power_scaling import CONFLICT, PULLED, UNRELIABLE, WEAK, own_influence
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.errors import listing
from stanmake.models.evidence import PriorPart
from stanmake.report.finding import Finding, as_key

TOPIC = "Priors"
KINDS = {CONFLICT: "prior_conflict", PULLED: "prior_conflict", WEAK: "weak_data"}
MOST_APART = 3
ENTANGLED = 0.8


def priors(results: Results) -> Iterator[Finding]:
    study = results.study
    sound = [fit for fit in study.models if fit.name not in results.failed]
    checked = [fit for fit in sound if len(results.checks(fit.name).power_scaling)]
    found = [finding for fit in checked for finding in _of_fit(results, fit)]
    yield from (finding for finding in found if finding.level != "info")
    doubted = {finding.fit for finding in found if finding.level != "info"}
    if calm := [fit.name for fit in checked if fit.name not in doubted and not fit.cautions]:
        text = f"In {listing(calm)}, no prior pulls against the data"
        if not any(finding.fit in calm for finding in found):
            text += " or does their work"
        yield Finding(TOPIC, f"{text}.", kind="priors", fit=calm[0] if len(calm) == 1 else "")
    yield from (finding for finding in found if finding.level == "info")
    if reason := results.prior_check(study.main.name).why_skipped:
        text = f"Prior checks are skipped: {reason}."
        yield Finding(TOPIC, text, kind="prior_checks", fit=study.main.name)


def _of_fit(results: Results, fit: FitPlan) -> Iterator[Finding]:
    table = results.checks(fit.name).power_scaling
    if (table["diagnosis"] == UNRELIABLE).any():
        text = (
            f"The priors of {fit.name} cannot be checked, since lprior is not finite in every draw."
            " Give it a value in the program."
        )
        yield Finding(TOPIC, text, "caution", "priors_unchecked", fit.name)
    explained = {name for caution in fit.cautions for name in caution.parameters}
    table = table[table["diagnosis"].isin(KINDS) & ~table["parameter"].isin(explained)]
    if not len(table):
        return
    draws = results.fit(fit.name).draws
    parts = {part.parameter: part for part in fit.model.prior_parts(draws) or ()}
    # Few groups or rows always leave these loose, and their intervals say so.
    spreads = [v.name for v in fit.model.variables(draws) if v.role in ("scale", "correlation")]
    usual = [name for name in spreads if name in parts and parts[name].is_default]
    is_usual = table["parameter"].isin(usual) & (table["diagnosis"] != CONFLICT)
    for diagnosis, kind in KINDS.items():
        rows = table[(table["diagnosis"] == diagnosis) & ~is_usual]
        rows = rows.sort_values(
            "prior_share" if diagnosis == WEAK else "pull", key=lambda c: -abs(c)
        )
        names = list(rows["parameter"])
        for _, row in rows.head(MOST_APART if len(rows) <= MOST_APART else 1).iterrows():
            part = parts.get(row["parameter"])
            text = _weak(row, part, parts) if diagnosis == WEAK else _pulled(row, part)
            subject, likewise = row["parameter"], ""
            if len(rows) > MOST_APART:
                subject, likewise = ", ".join(names), f" The same holds for {listing(names[1:])}."
            text = f"In {fit.name}, {text}{likewise} {_remedy(diagnosis, part)}"
            yield Finding(TOPIC, text, "caution", kind, fit.name, subject)
    if names := list(table["parameter"][is_usual]):
        text = (
            f"In {fit.name}, the data say little about {listing(names)}, so the default prior"
            " shapes that estimate: quote it with its interval."
        )
        yield Finding(TOPIC, text, kind="priors", fit=fit.name, subject=", ".join(names))


def _prior(row: Any, part: PriorPart | None) -> str:
    if part is None:
        return f"the prior on {row['parameter']}"
    return f"the {'default ' if part.is_default else ''}prior {part.prior} on {part.parameter}"


def _pulled(row: Any, part: PriorPart | None) -> str:
    side = "higher" if row["distance"] > 0 else "lower"
    if part and own_influence(part).is_pressed:
        want = f"want a {side} value than it allows"
        return f"{_prior(row, part)} conflicts with the data, which {want}."
    if row["diagnosis"] == CONFLICT:
        return (
            f"{_prior(row, part)} conflicts with the data, which want a far {side} value than it"
            " expects. It may be in other units."
        )
    return (
        f"{_prior(row, part)} pulls against the data, which alone would put it {side} by about"
        f" {abs(row['pull']):.1f} posterior standard deviations."
    )


def _weak(row: Any, part: PriorPart | None, parts: dict[str, PriorPart]) -> str:
    share = (
        "nearly all" if row["prior_share"] > 0.9 else f"about {round(row['prior_share'], 1):.0%}"
    )
    text = (
        f"{_prior(row, part)} does much of the data's work: it supplies {share} of the information."
    )
    if part and (twin := _entangled(part, parts)):
        return f"{text} The data can hardly tell it from {twin}."
    if part and part.is_default:
        return f"{text} Too few rows, events or groups bear on it."
    return f"{text} Either the prior is narrower than you meant, or the data say little."


def _entangled(part: PriorPart, parts: dict[str, PriorPart]) -> str:
    others = [other for other in parts.values() if other is not part and np.ptp(other.values)]
    sizes = [abs(np.corrcoef(part.values, other.values)[0, 1]) for other in others]
    return others[int(np.argmax(sizes))].parameter if max(sizes, default=0) > ENTANGLED else ""


def _remedy(diagnosis: str, part: PriorPart | None) -> str:
    if part is None:
        return "Widen it in the program, or through inputs in a variant, and report both."
    if diagnosis == WEAK and part.is_default and part.term:
        return f"Say so, or drop the term by ending its formula with - {part.term}"
    variant = {"sensitivity": {"wider": {"priors": dict([part.wider])}}}
    own = "" if part.is_default else "Remove it to get the default; or, if you mean it, "
    return f"{own}{'report' if own else 'Report'} a variant too: {as_key(variant)}"
