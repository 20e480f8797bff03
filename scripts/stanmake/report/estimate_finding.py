"""What all findings on a fit's estimates share."""

from dataclasses import replace

import numpy as np

from stanmake.analysis.evidence import doubt, is_settled
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.report.finding import Finding
from stanmake.report.wording import chance, sentence


def estimate_finding(results: Results, fit: FitPlan, kind: str, subject: str, text: str) -> Finding:
    """It is a failure if the fit is."""
    on = f" on {results.study.label(fit.response)}" if fit.response and kind == "effect" else ""
    finding = Finding(
        kind.capitalize() + on, text, kind=kind, fit=fit.name, subject=subject, outcome=fit.response
    )
    if results.fit(fit.name).verdict == "failed":
        text = f"Not to be trusted, since the fit failed. {text}"
        return replace(finding, text=text, level="failure")
    return finding


def in_the_model(results: Results, fit: FitPlan) -> list[str]:
    """A sentence's opening phrase, where the study has several models."""
    return [f"in the model {fit.name}"] if len(results.study.models) > 1 else []


def direction(draws: np.ndarray, mass: float, searched: int, subject: str = "it") -> str:
    """A sentence on the sign of the clearest of `searched` estimates."""
    above = float(np.mean(draws > 0))
    side, sure = "positive" if above > 0.5 else "negative", max(above, 1 - above)
    claim = f"the probability that {subject} is {side} is {chance(sure, len(draws))}"
    if is_settled(doubt(draws), mass, searched):
        return sentence(claim)
    if is_settled(doubt(draws), mass):
        return sentence(claim, f"but among {searched:,} that may be chance, so it is not settled")
    return f"The direction is not settled: {claim}."
