"""The report's tables of effects, means and shares of variance."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.report.wording import chance, joined, response_words

# The table's name, its title, its caption and the rows to show.
Entry = tuple[str, str, str, pd.DataFrame]


def effect_tables(results: Results, have: Collection[str]) -> Iterator[Entry]:
    """Those of the first fit that has any."""
    if "effects" not in have:
        return
    fit = next(fit for fit in results.study.fits.values() if fit.effect_names)
    if fit.paths:
        caption = (
            "Differences and average slopes on each outcome's own scale. The indirect effect goes"
            " through other responses, and adds up with the direct one to the total."
        )
        table = _with_chances(results, fit, results.table("paths", fit.name))
        table = table.assign(note=table["note"].where(table["median"].isna(), ""))
        yield "paths", f"Paths of {fit.name}", caption, table.drop(columns=["mean", "sd", "error"])
    for part in (part for part in fit.by_response if part.effects):
        yield from _of_response(results.about(part), part)


def _of_response(results: Results, fit: FitPlan) -> Iterator[Entry]:
    what = response_words(results.study, fit)
    effects = _with_chances(results, fit, _tidied(results.table("effects", fit.name)))
    caption = (
        f"Changes in {what}: each level against another, or a slope for one unit. p_positive is "
        "the probability of a value above 0, or of a ratio above 1."
    )
    yield (
        "effects",
        f"Effects of {fit.title}",
        caption + _on_sampling(effects) + on_paths(fit),
        effects,
    )
    means = _tidied(results.table("means", fit.name))
    caption = f"Averages of {what} over all rows, with each level set in every row."
    yield (
        "means",
        f"Marginal means of {fit.title}",
        caption + _on_sampling(means) + on_paths(fit),
        means,
    )


def _with_chances(results: Results, fit: FitPlan, table: pd.DataFrame) -> pd.DataFrame:
    count = len(results.fit(fit.name).statistics["lp__"])
    chances = ["" if np.isnan(p) else chance(p, count) for p in table["p_positive"]]
    return table.assign(p_positive=chances)


def on_paths(fit: FitPlan) -> str:
    """For a caption, where some of a response's effects are not its totals."""
    columns = [column.name for column in fit.model.outline.columns if column.name in fit.mediators]
    if not columns:
        return ""
    return f" For {joined(columns)}, other responses are held as observed: this is the direct path."


def _tidied(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that would say the same in every row."""
    idle = {
        "of": (table["of"] == table["effect"]).all(),
        "parameter": (table["parameter"] == "expected").all(),
        "error": not (table["error"] > 0).any(),
    }
    table = table.assign(note=table["note"].where(table["median"].isna(), ""))
    return table.drop(columns=["mean", "sd", *(name for name, is_idle in idle.items() if is_idle)])


def _on_sampling(table: pd.DataFrame) -> str:
    if "error" not in table:
        return ""
    return " Where error is above 0, a seeded sample stood for the rows, and that is its error."


def variance_tables(results: Results, have: Collection[str]) -> Iterator[Entry]:
    main = results.study.main
    if any(part.model.outline.groupings for part in main.by_response):
        caption = "Each group's own intercept or slope: the shared one plus the group's effect."
        yield (
            "group_totals",
            f"Groups of {main.name}",
            caption,
            results.table("group_totals", main.name),
        )
    if "variance" in have:
        caption = (
            "Shares of the variance on the link scale, then the variance itself. A group's share "
            "is its repeatability, or with a tree its phylogenetic signal."
        )
        yield "variance", "Shares of variance", caption, results.table("variance")
    if "r_squared" in have:
        caption = (
            "Bayesian R² is the share of the response's variance that the fitted means explain, "
            "group effects included. On the link scale, marginal R² counts the predictors alone, "
            "and conditional R² the groups too. None counts a row's own effect as explained."
        )
        yield "r_squared", "R²", caption, results.table("r_squared").drop(columns=["mean", "sd"])
