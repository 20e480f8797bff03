"""What all findings on a fit's estimates share."""

from dataclasses import replace

from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.report.finding import Finding


def estimate_finding(results: Results, fit: FitPlan, kind: str, subject: str, text: str) -> Finding:
    """It is a failure if the fit is."""
    finding = Finding(
        kind.capitalize(), text, kind=kind, fit=fit.name, subject=subject, outcome=fit.response
    )
    if results.fit(fit.name).verdict == "failed":
        text = f"Not to be trusted, since the fit failed. {text}"
        return replace(finding, text=text, level="failure")
    return finding


def in_the_model(results: Results, fit: FitPlan) -> list[str]:
    """A sentence's opening phrase, where the study has several models."""
    return [f"in the model {fit.name}"] if len(results.study.models) > 1 else []
