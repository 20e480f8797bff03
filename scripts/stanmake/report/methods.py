"""A methods paragraph for the study as it was run, and what is needed to repeat it."""

import platform
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import metadata

import pandas as pd

from stanmake.analysis.comparison import scored_models
from stanmake.analysis.results import Results
from stanmake.engine.sampling import Fit
from stanmake.errors import counted
from stanmake.report import (
    effect_findings,
    methods_models,
    path_findings,
    prior_findings,
    residual_findings,
)
from stanmake.report.comparison_findings import forecast_method
from stanmake.report.methods_models import spelled_out
from stanmake.report.model_findings import model_findings
from stanmake.report.references import REFERENCES
from stanmake.report.sampler_findings import largest_r_hat, least_ess
from stanmake.report.variant_findings import outcome_of
from stanmake.report.wording import METHODS
from stanmake.toolchain import toolchain
from stanmake.version import __version__

LIBRARIES = ("snakemake", "arviz-stats", "numpy", "scipy", "pandas")


def methods_paragraph(results: Results) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    study = results.study
    rows = f" to {counted(len(study.table), 'row')}" if study.provenance else ""
    sentences = [
        *methods_models.data(study),
        (
            f"We fitted {counted(len(study.models), 'Bayesian model')}{rows} with Stan"
            f" {toolchain().version} (Carpenter et al. 2017), through stanmake {__version__},"
            " Snakemake (Mölder et al. 2021) and ArviZ (Kumar et al. 2019)."
        ),
        *methods_models.models(study),
        *methods_models.priors(study),
        *_sampling(results),
        *_summaries(results),
        *_cross_validation(results),
        *_fit_to_data(results),
        *_priors_and_variants(results),
        *_requested_checks(results),
    ]
    paragraph = " ".join(filter(None, sentences))
    return paragraph, [text for key, text in sorted(REFERENCES.items()) if key in paragraph]


def _run(fits: list[Fit]) -> str:
    """Of fits that differ in their warm-ups at most."""
    fit, tuning = fits[0], fits[0].tuning
    warmups = [length for own in fits for length in own.warmups]
    span = " to ".join(dict.fromkeys(f"{end(warmups):,}" for end in (min, max)))
    return (
        f"{counted(fit.chains, 'chain')} of {span} warm-up and {tuning.draws:,} kept"
        f" iterations (target acceptance rate up to {tuning.adapt_delta}, maximum tree depth"
        f" {tuning.max_treedepth}, seed {tuning.seed})"
    )


def _sampling(results: Results) -> Iterator[str]:
    fits = {name: results.fit(name) for name in results.study.fits}
    alike: dict[object, list[str]] = {}
    for name, fit in fits.items():
        settings = fit.chains, replace(fit.tuning, warmup=None, other_form=False)
        alike.setdefault(settings, []).append(name)
    each = [
        _run([fits[name] for name in names])
        + (f" for {spelled_out(names)}" if len(alike) > 1 else "")
        for names in alike.values()
    ]
    yield f"We ran the No-U-Turn sampler with {spelled_out(each, len(each), '; ')}."
    yield "Warm-up learnt its metric from draws and gradients (Seyboldt et al. 2026)."
    for name, fit in fits.items():
        if fit.remedies:
            yield (
                f"A first run of {name} fell short of the convergence checks, and was followed by"
                f" {'; then '.join(fit.remedies)}."
            )
    failed = results.failed
    for name in failed:
        faults = spelled_out(fits[name].diagnosis.faults())
        yield f"The sampler failed for {name} ({faults}), so its results are not valid."
    if sound := [fit for name, fit in fits.items() if name not in failed]:
        scope = {1: "There", 2: "In both fits, there"}.get(len(fits), "In all fits, there")
        scope = "Otherwise there" if failed else scope
        yield (
            f"{scope} were no divergent transitions, rank-normalised R-hat"
            f" was at most {largest_r_hat(sound)}, and bulk and tail effective sample sizes were at"
            f" least {least_ess(sound)} (Vehtari et al. 2021)."
        )


def _summaries(results: Results) -> Iterator[str]:
    study = results.study
    yield f"We report posterior medians with {study.interval.words}s."
    yield effect_findings.methods_sentence(results)
    yield path_findings.methods_sentences(study.main)


def _cross_validation(results: Results) -> Iterator[str]:
    if not scored_models(results.study):
        return
    table = results.table("comparison")
    by_method = dict(list(table.groupby("method")))
    loo = by_method["loo"]
    which = f" of {spelled_out(loo['model'])}" if len(loo) < len(results.study.models) else ""
    yield (
        f"We estimated the predictive accuracy{which} by Pareto-smoothed importance-sampling"
        " leave-one-out cross-validation (Vehtari et al. 2017)."
    )
    if refits := _rows_by_model(results, loo, "refits"):
        yield (
            f"Where that approximation was most in doubt ({refits}), we refitted without the row"
            " and found its predictive density by bridge sampling (Meng and Wong 1996)."
        )
    if "kfold" in by_method:
        folds = by_method["kfold"]["refits"].max()
        yield f"We also used {folds}-fold cross-validation."
    if "group" in by_method:
        counts = by_method["group"].set_index("model")["refits"]
        refitted = spelled_out(f"{n:,} for {name}" for name, n in counts.items() if n)
        how = (
            f", or by refitting and bridge sampling where that was in doubt ({refitted})"
            if refitted
            else ""
        )
        yield (
            f"We also left out each {results.study.settings.compare.group} in turn, and found its"
            f" joint predictive density by importance sampling{how}."
        )
    yield from forecast_method(results)
    if own := [f.name for f in scored_models(results.study) if f.model.has_own_effect.any()]:
        yield f"For {spelled_out(own)}, we integrated out any effect of a left-out row alone."
    for method, part in by_method.items():
        if doubted := _rows_by_model(results, part, "unreliable"):
            yield f"Scores by {METHODS[str(method)]} stayed unreliable for {doubted}."
    if table.groupby(["method", "set"]).size().max() > 1:
        yield "Model weights are from stacking (Yao et al. 2018)."


def _rows_by_model(results: Results, part: pd.DataFrame, column: str) -> str:
    counts = [(name, n) for name, n in zip(part["model"], part[column], strict=True) if n]
    is_alone = len(results.study.models) == 1
    return spelled_out(
        counted(n, "row") + ("" if is_alone else f" of {name}") for name, n in counts
    )


def _fit_to_data(results: Results) -> Iterator[str]:
    checks = results.checks(results.study.main.name)
    if residuals := residual_findings.methods_sentences(results):
        yield residuals
    elif checks.predictive:
        yield "We checked the fit against data simulated from the posterior."
    if any(own.r_squared is not None for own in (checks, *checks.parts.values())):
        yield "R² follows Gelman et al. 2019."
    has_groups = any(part.model.outline.groupings for part in results.study.main.by_response)
    if has_groups and len(results.table("variance", results.study.main.name)):
        yield "Shares of the variance follow Nakagawa et al. 2017."


def _priors_and_variants(results: Results) -> Iterator[str]:
    study = results.study
    findings = [*model_findings(study), *prior_findings.priors(results)]

    def subjects(kind: str) -> str:
        own = (finding for finding in findings if finding.kind == kind)
        return spelled_out(f.subject + (f" in {f.fit}" if len(study.fits) > 1 else "") for f in own)

    if separated := subjects("separation"):
        yield f"The response was separated by {separated}, so the prior bounds that effect."
    if unidentified := subjects("unidentified"):
        yield f"The design did not identify {unidentified}."
    if not results.prior_check(study.main.name).why_skipped:
        whose = f" of {study.main.name}" if len(study.models) > 1 else ""
        yield f"We simulated data from the priors{whose}, as a prior predictive check."
    sound = [fit.name for fit in study.models if fit.name not in results.failed]
    if scaled := [name for name in sound if len(results.checks(name).power_scaling)]:
        which = f" of {spelled_out(scaled)}" if len(scaled) < len(study.models) else ""
        conflicts, weak = subjects("prior_conflict"), subjects("weak_data")
        outcome = f"the prior pulled against the data for {conflicts}"
        outcome = outcome if conflicts else "no prior conflicted with the data"
        outcome += f", and the prior did much of the data's work for {weak}" if weak else ""
        yield (
            f"We checked the priors{which} by power-scaling (Kallioinen et al. 2024) and against"
            f" their posteriors: {outcome}."
        )
    for variant in study.variants:
        yield f"We refitted {variant.base} with {variant.changes}, {outcome_of(results, variant)}."


def _requested_checks(results: Results) -> Iterator[str]:
    settings = results.study.settings
    if settings.calibrate and not results.calibration().why_skipped:
        table, unsound = results.table("calibration"), results.calibration().unsound
        outcome = "every parameter passed"
        if failed := list(table["parameter"][table["verdict"] == "failed"]):
            outcome = f"it failed for {spelled_out(failed)}"
        elif not len(table) or (table["verdict"] == "unreliable").any():
            outcome = "it gave no verdict"
        lost = f", of which {unsound:,} could not be fitted soundly" if unsound else ""
        yield (
            "We ran simulation-based calibration (Talts et al. 2018) on"
            f" {settings.calibrate.simulations:,} simulated data sets{lost}: {outcome}."
        )
    if tests := [f"{test.value} by {test.by}" for test in settings.tests.values()]:
        yield (
            f"We compared {spelled_out(dict.fromkeys(tests))} with Welch's t test and the Wilcoxon"
            " rank-sum test."
        )


@cache
def versions() -> str:
    found = {
        "stanmake": __version__,
        "CmdStan": toolchain().version,
        "Python": platform.python_version(),
    }
    found |= {name: metadata.version(name) for name in LIBRARIES}
    return ", ".join(f"{name} {version}" for name, version in found.items())
