"""Which model predicts best, and whether the gap is more than noise."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from stanmake.analysis import folds
from stanmake.analysis.comparison import refusals, scored_models
from stanmake.analysis.psis import LARGEST_ERROR
from stanmake.analysis.results import Results
from stanmake.analysis.scores import Scores
from stanmake.analysis.study import FitPlan
from stanmake.errors import counted, listing
from stanmake.report.finding import Finding, as_key
from stanmake.report.wording import METHODS, number
from stanmake.study.schema import Compare

TOPIC = "Comparison"
# A gap is called clear past both of these; under the second, its error is itself unreliable.
CLEAR_ERRORS = 2
CLEAR_ELPD = 4


def comparison(results: Results) -> Iterator[Finding]:
    study, scored = results.study, scored_models(results.study)
    if scored:
        table, asked = results.table("comparison"), study.settings.compare
        by_folds = bool(results.read("triage", scored[0].name))
        for method in folds.METHODS[1:] if by_folds else folds.METHODS:
            for _, part in table[table["method"] == method].groupby("set"):
                if len(part) > 1:
                    yield _ranking(results, part, method)
                elif method != "loo" and getattr(asked, method):
                    yield from _alone(results, part, method)
                yield from _unreliable(results, part, method)
        if "future" in set(table["method"]):
            text = " ".join(forecast_method(results))
            yield Finding(TOPIC, text, kind="forecasts", subject=str(asked.future))
        if by_folds:
            text = (
                f"A model has more than {counted(asked.max_refits, 'row')} where the quick"
                " leave-one-out estimate fails, so the study is scored by K-fold cross-validation."
            )
            yield Finding(TOPIC, text, kind="comparison", subject="loo")
        for fit in scored if by_folds or asked.kfold or asked.group or asked.future else []:
            if not fit.model.can.in_fit:
                text = (
                    f"Folds leave out {fit.name}, which cannot be refitted. Give its program the"
                    " input in_fit."
                )
                yield Finding(TOPIC, text, "caution", "unreliable_score", fit.name)
    yield from (Finding(TOPIC, text, "caution", "not_compared") for text in refusals(study))


def forecast_method(results: Results) -> Iterator[str]:
    """How forecasts were scored, if any were."""
    study = results.study
    able = [fit.model for fit in scored_models(study) if fit.model.can.in_fit]
    if not (study.settings.compare.future and able):
        return
    stretches = folds.forecast_times(study, able[0].copies)[1]
    farthest, column = len(stretches[0]), study.label(study.settings.compare.future)
    ahead = "the next value" if farthest == 1 else f"up to {farthest:,} further values"
    yield (
        f"We scored forecasts of the rows at the last {counted(sum(map(len, stretches)), 'value')}"
        f" of {column}, from {counted(len(stretches), 'refit')}. Each refit saw earlier rows alone,"
        f" and forecast {ahead} of {column}."
    )


def _alone(results: Results, part: pd.DataFrame, method: str) -> Iterator[Finding]:
    row = part.iloc[0]
    if not row["unreliable"] and row["model"] not in results.failed:
        text = (
            f"By {METHODS[method]}, the elpd of {row['model']} is {number(row['elpd'], 1)}"
            f" (standard error {row['se']:.1f}). It means something only beside another model's."
        )
        yield Finding(TOPIC, text, "info", "comparison", row["model"], method, True)


def _unreliable(results: Results, part: pd.DataFrame, method: str) -> Iterator[Finding]:
    """A score that nothing is ranked by, and that nobody asked for, misleads nobody."""
    compare = results.study.settings.compare
    is_used = len(part) > 1 or (method != "loo" and getattr(compare, method))
    for name in part["model"][part["unreliable"] > 0]:
        if name in results.failed:
            continue
        scores = results.read(method, name)
        labels = [label for label, n in zip(scores.labels, scores.unreliable, strict=True) if n]
        where = compare.group if method == "group" else "rows" if len(labels) > 1 else "row"
        text = (
            f"The score of {name} by {METHODS[method]} is unreliable for {where}"
            f" {listing(labels)}{'' if method == 'group' else ' of data.csv'}."
            f" {' '.join(why_unreliable(results.study.fits[name], scores, compare))}"
        )
        yield Finding(
            TOPIC, text, "caution" if is_used else "info", "unreliable_score", name, method
        )


def why_unreliable(plan: FitPlan, scores: Scores, compare: Compare) -> Iterator[str]:
    """Each cause that holds, with its remedy."""
    doubted = scores.unreliable > 0
    is_imprecise = ~(scores.error <= LARGEST_ERROR)
    if (doubted & scores.refitted & ~is_imprecise).any():
        yield "The sampler failed in a refit: try firmer priors, or a simpler model."
    if (doubted & scores.refitted & is_imprecise).any():
        more = as_key({"sampler": {"draws": 4 * plan.settings.sampler.draws}})
        yield (
            "The rest of the data predict that so poorly that a refit leaves a large Monte"
            f" Carlo error. Look for outliers or a missing predictor, or try {more}"
        )
    if (doubted & ~scores.refitted).any():
        remedy = "give the program in_fit."
        if plan.model.can.in_fit:
            edit = {"max_refits": int((doubted | scores.refitted).sum())}
            remedy = f"set {as_key({'compare': edit if compare.refit else {'refit': True}})}"
        yield f"Great influence on the fit calls for a refit, which was not made: {remedy}"


def _ranking(results: Results, part: pd.DataFrame, method: str) -> Finding:
    finding = partial(Finding, TOPIC, kind="comparison", subject=method, is_asked=True)
    best, second = part.iloc[0], part.iloc[1]
    failed = [name for name in part["model"] if name in results.failed]
    doubted = list(part["model"][part["unreliable"] > 0])
    if failed or doubted:
        reason = f"scores are unreliable for {listing(doubted)}"
        reason = f"the fit of {listing(failed)} failed" if failed else reason
        return finding(f"No model is declared the winner by {METHODS[method]}, because {reason}.")
    gap, error = -second["elpd_diff"], second["se_diff"]
    ratio = f", or {gap / error:.1f} standard errors" if error > 0 else ""
    text = (
        f"{best['model']} predicts best by {METHODS[method]}. It leads {second['model']} by"
        f" {gap:.1f} in elpd (standard error {error:.1f}{ratio})"
    )
    unclear = part.iloc[1:].query(
        f"-elpd_diff < {CLEAR_ERRORS} * se_diff or -elpd_diff < {CLEAR_ELPD}"
    )["model"]
    is_close = second["model"] in set(unclear)
    if round(gap, 1) == 0:
        text = (
            f"{best['model']} and {second['model']} predict equally well by {METHODS[method]}"
            f" (the standard error of their difference in elpd is {error:.1f})."
        )
    elif not is_close:
        text += ", which is more than noise."
    elif gap >= CLEAR_ERRORS * error:
        text += f": a gap under {CLEAR_ELPD} is too small to matter, so prefer the simpler."
    else:
        text += ": that gap could well be noise, so the data do not settle which is better."
    if others := [name for name in unclear if name != second["model"]]:
        either = " either" if is_close else ""
        text += f" The lead of {best['model']} over {listing(others, 3)} is not clear{either}."
    return finding(text, fit=best["model"])
