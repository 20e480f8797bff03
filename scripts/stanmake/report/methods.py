"""A methods paragraph for the study as it was run, and what is needed to repeat it."""

import platform
from functools import cache
from importlib import metadata

from stanmake.analysis.comparison import scored_models
from stanmake.analysis.results import Results
from stanmake.errors import counted, listing
from stanmake.report.references import REFERENCES
from stanmake.report.wording import percent
from stanmake.toolchain import toolchain
from stanmake.version import __version__

LIBRARIES = ("snakemake", "cmdstanpy", "arviz-stats", "numpy", "scipy", "pandas")


def methods_paragraph(results: Results) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    study, main = results.study, results.study.main
    fit = results.fit(main.name)
    model = f"the Stan program {main.settings.stan}"
    if main.settings.formula:
        model = f"{'; '.join(main.settings.formula)} with the {main.settings.family} family"
    diagnosis = fit.diagnosis
    sentences = [
        (
            f"We fitted {counted(len(study.models), 'Bayesian model')} to"
            f" {counted(main.model.rows, 'observation')} with Stan {toolchain().version} (Carpenter"
            f" et al. 2017), through stanmake {__version__}, Snakemake (Mölder et al. 2021) and"
            f" ArviZ (Kumar et al. 2019). The main model was {model}."
        ),
        (
            f"We ran {counted(fit.chains, 'chain')} of the No-U-Turn sampler, each with"
            f" {fit.tuning.warmup:,} warm-up and {fit.tuning.draws:,} kept iterations and a target"
            f" acceptance rate of {fit.tuning.adapt_delta}."
        ),
        (
            f"There were {diagnosis.divergences or 'no'} divergent transitions, the largest"
            f" rank-normalised R-hat was {diagnosis.max_r_hat:.3f}, and the smallest bulk and tail"
            f" effective sample sizes were {diagnosis.min_ess_bulk:,.0f} and"
            f" {diagnosis.min_ess_tail:,.0f} (Vehtari et al. 2021)."
        ),
        (
            f"We report posterior means with {percent(study.settings.interval)} equal-tailed"
            " intervals."
        ),
    ]
    if failed := results.failed:
        sentences.append(f"The sampler failed for {listing(failed)}; those results are not valid.")
    if scored_models(study):
        sentences += _cross_validation(results)
    checks = results.checks(main.name)
    if checks.predictive:
        sentences.append("We checked the fit against data simulated from the posterior.")
    if checks.r_squared is not None:
        sentences.append("R² follows Gelman et al. 2019.")
    if len(checks.power_scaling):
        sentences.append(
            "We assessed sensitivity to the priors by power-scaling (Kallioinen et al. 2024)."
        )
    if study.variants:
        sentences.append(
            f"We also refitted under {counted(len(study.variants), 'variant')}"
            f" ({listing((v.changes for v in study.variants), 8, 200)})."
        )
    if study.settings.calibrate and not results.calibration().why_skipped:
        sentences.append(
            "We ran simulation-based calibration (Talts et al. 2018) on"
            f" {study.settings.calibrate.simulations} simulated data sets."
        )
    paragraph = " ".join(sentences)
    return paragraph, [text for key, text in REFERENCES.items() if key in paragraph]


def _cross_validation(results: Results) -> list[str]:
    table = results.table("comparison")
    most = table.groupby("method")["refits"].max()
    sentences = [
        "We estimated predictive accuracy by Pareto-smoothed importance-sampling leave-one-out"
        " cross-validation (Vehtari et al. 2017)."
    ]
    if most["loo"]:
        sentences.append(
            f"Where that approximation was in doubt (up to {counted(most['loo'], 'observation')} a"
            " model), we refitted without the observation and found its predictive density by"
            " bridge sampling (Meng and Wong 1996)."
        )
    if "kfold" in most:
        sentences.append(f"We also used {most['kfold']}-fold cross-validation.")
    if "group" in most:
        sentences.append(f"We also left out each {results.study.settings.compare.group} in turn.")
    if table["model"].nunique() > 1:
        sentences.append("Model weights are from stacking (Yao et al. 2018).")
    return sentences


@cache
def versions() -> str:
    found = {
        "stanmake": __version__,
        "CmdStan": toolchain().version,
        "Python": platform.python_version(),
    }
    found |= {name: metadata.version(name) for name in LIBRARIES}
    return ", ".join(f"{name} {version}" for name, version in found.items())
