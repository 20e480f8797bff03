"""Which tables the report shows, and their captions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stanmake.analysis.predictions import VALUE_COLUMNS, column_name
from stanmake.analysis.results import Results, table_needs
from stanmake.analysis.study import FitPlan
from stanmake.report.effect_tables import effect_tables, variance_tables
from stanmake.report.row_history import row_tables
from stanmake.report.table_view import Shown, shown
from stanmake.report.wording import chance, typical

MOST_HELD_SHOWN = 3


def _printed_predictions(results: Results, fit: FitPlan) -> pd.DataFrame:
    table = results.table("predictions", fit.name).query("shown").drop(columns=["shown", "varies"])
    if results.study.new_rows is not None:
        return table
    if len(fit.sweeps) == 1:
        still = set(map(column_name, fit.sweeps[0].held))
        return table.drop(columns=list(still)) if len(still) > MOST_HELD_SHOWN else table
    # A column for each of many predictors would crowd out the estimates.
    count = len(table) // sum(int(sweep.shown.sum()) for sweep in fit.sweeps)
    points = (
        [sweep.name_point(p) for p in np.flatnonzero(sweep.shown).tolist()] for sweep in fit.sweeps
    )
    at = [point for names in points for point in names * count]
    return table.assign(at=at)[["fit", "quantity", "at", *(c for c in VALUE_COLUMNS if c in table)]]


def _on_new_ones(table: pd.DataFrame) -> str:
    meanings = {
        "new_lower": "new_lower and new_upper bound one new observation",
        "new_probability": "new_probability is the chance that one new observation has the level",
        "new_from": "new_from and new_to are the levels that bound one",
        "group_lower": "group_lower and group_upper bound one new group",
    }
    shown = (name for name in meanings if name in table and table[name].notna().any())
    return "".join(f"; {meanings[name]}" for name in shown)


def report_tables(results: Results) -> Iterator[Shown]:
    study, have = results.study, table_needs(results.study)
    failed = set(results.failed)
    interval = f"lower and upper bound the {study.interval.words}"

    def show(
        section: str, name: str, title: str, caption: str, table: pd.DataFrame | None = None
    ) -> Iterator[Shown]:
        if name not in have:
            return
        table = results.table(name) if table is None else table
        if len(table):
            table = table.loc[:, ~(table.isna() | table.eq("")).all()]
            yield shown(
                section, title, caption, f"tables/{name}.csv", table, failed, raw=name == "observed"
            )

    for name, title, caption, table in effect_tables(results, have):
        yield from show("estimates", name, title, f"{caption} Here {interval}.", table)
    parameters = results.table("parameters")
    headline = {(fit, name) for fit in study.fits for name in results.headline(fit)}
    is_headline = np.array(
        [pair in headline for pair in zip(parameters["fit"], parameters["parameter"], strict=True)]
    )
    is_main = (parameters["fit"] == study.main.name).to_numpy()
    caption = f"Posterior summaries; {interval}. mcse_mean is the mean's Monte Carlo error."
    yield from show(
        "estimates",
        "parameters",
        f"Parameters of {study.main.name}",
        caption,
        parameters[is_headline & is_main],
    )
    if "predictions" in have:
        lead = next(part for part in study.by_response if part.sweeps)
        for part in study.fits[lead.name].by_response:
            table = _printed_predictions(results.about(part), part)
            caption = f"{typical(study, part)} Here {interval}{_on_new_ones(table)}."
            yield from show(
                "estimates", "predictions", f"Predictions of {part.title}", caption, table
            )
    yield from show(
        "estimates",
        "smooths",
        "Smooths",
        "edf is the effective degrees of freedom: 1 for a straight line, and at most the number of"
        " functions. verdict says whether those are enough.",
    )
    if "hypotheses" in have:
        table = results.table("hypotheses").drop(columns="bound")
        counts = [len(results.fit(fit).statistics["lp__"]) for fit in table["fit"]]
        table["probability"] = [
            "" if np.isnan(p) else chance(p, n)
            for p, n in zip(table["probability"], counts, strict=True)
        ]
        yield from show(
            "estimates",
            "hypotheses",
            "Hypotheses",
            f"For an inequality, the summary is of its left side minus its right; {interval}.",
            table,
        )
    yield from show(
        "estimates",
        "parameters",
        "Parameters of the other fits",
        caption,
        parameters[is_headline & ~is_main],
    )
    yield from show(
        "estimates",
        "parameters",
        f"Group effects of {study.main.name}",
        caption,
        parameters[~is_headline & is_main],
    )
    for name, title, caption, table in variance_tables(results, have):
        yield from show("estimates", name, title, f"{caption} Here {interval}.", table)
    yield from show(
        "estimates",
        "tests",
        "Classical tests",
        "Welch's estimate is the difference of means, and Wilcoxon's the median of all"
        " differences.",
    )
    yield from show(
        "comparison",
        "comparison",
        "Cross-validation",
        "A higher elpd predicts better. Judge elpd_diff against se_diff. weight is for stacking,"
        " refits counts exact refits, and unreliable counts rows whose score cannot be trusted."
        " Only models of one set can be compared.",
    )
    if "pointwise" in have:
        table = (
            results.table("pointwise")
            .query("method == 'loo' and (refitted or unreliable)")
            .drop(columns="method")
        )
        yield from show(
            "comparison",
            "pointwise",
            "Influential rows",
            "Rows of data.csv where the quick estimate was in doubt.",
            table,
        )
    if "residual_tests" in have:
        columns = ["fit", "kind", "subject", "form", "size", "adjusted_p_value", "verdict"]
        table = results.table("residual_tests").query("verdict != 'ok'")
        yield from show(
            "checks",
            "residual_tests",
            "Residual tests that failed",
            "An echo is put down to a fault above it, and a trivial departure is too small to"
            " matter. The file has every test.",
            table.filter([columns[0], "outcome", *columns[1:]]),
        )
    yield from show(
        "checks",
        "predictive_checks",
        "Predictive checks",
        "The data's standard deviation (spread) and share of zeros, against the central 95% of"
        " simulated data sets.",
    )
    yield from show(
        "checks",
        "calibration",
        "Calibration",
        "A small p_value means that the true values' ranks are not evenly spread.",
    )
    yield from show(
        "priors",
        "priors",
        "Priors",
        "Every prior in use. Default ones are weakly informative and scaled to the data.",
    )
    yield from show(
        "priors",
        "power_scaling",
        "Power-scaling",
        "Sensitivity of each parameter to the prior and to the likelihood. The diagnosis rests on"
        " the prior's share of the information, its distance from the data and its pull on the"
        " estimate, both in standard deviations.",
    )
    if "sensitivity" in have:
        table = results.table("sensitivity")
        ends = ["base_median", "base_lower", "base_upper", "median", "lower", "upper"]
        table = table[["fit", "quantity", *ends, "median_shift", "width_ratio", "verdict"]]
        yield from show(
            "sensitivity",
            "sensitivity",
            "Estimates under the variants",
            "median_shift is in the base model's posterior standard deviations, and width_ratio"
            f" is of the intervals; {interval}.",
            table,
        )
    yield from show(
        "sampler",
        "diagnostics",
        "Diagnostics",
        "A fit is ok with no divergence, R-hat below 1.01 and at least 100 effective draws a"
        " chain.",
        results.table("diagnostics").drop(columns="seconds"),
    )
    if study.provenance:
        yield from row_tables(study)
        if "observed" in have:
            yield from show(
                "data",
                "observed",
                "The data",
                "The columns in use, with each row's own value of the predicted quantities.",
            )
        else:
            yield shown(
                "data",
                "The data",
                "The columns in use, up to ten.",
                "data.csv",
                study.table.frame[study.columns],
                set(),
                raw=True,
            )
