"""The results in plain sentences, the gravest first."""

from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd

from stanmake.analysis.results import Results
from stanmake.report import (
    check_findings,
    comparison_findings,
    effect_findings,
    model_findings,
    path_findings,
    prior_findings,
    residual_findings,
    response_findings,
    sampler_findings,
    smooth_findings,
    variance_findings,
    variant_findings,
)
from stanmake.report.finding import Finding


def find_all(results: Results) -> list[Finding]:
    return results.once("findings", lambda: _found(results))


def _found(results: Results) -> list[Finding]:
    parts: list[Iterator[Finding]] = [
        sampler_findings.sampler(results),
        model_findings.model_findings(results.study),
        path_findings.paths(results),
        effect_findings.effects(results),
        smooth_findings.smooths(results),
        response_findings.correlations(results),
        variance_findings.variance(results),
        effect_findings.remarks(results),
        effect_findings.hypotheses(results),
        comparison_findings.comparison(results),
        residual_findings.residuals(results),
        prior_findings.priors(results),
        variant_findings.variants(results),
        check_findings.calibration(results),
        effect_findings.tests(results),
        check_findings.data(results),
    ]
    return [finding for part in parts for finding in part]


def findings_table(findings: list[Finding]) -> pd.DataFrame:
    columns = ["level", "kind", "fit", "subject", "text", "topic", "is_asked"]
    if any(finding.outcome for finding in findings):
        columns.append("outcome")
    table = pd.DataFrame([asdict(finding) for finding in findings], columns=columns)
    return table.rename(columns={"is_asked": "asked"})
