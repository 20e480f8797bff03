"""What the estimates say."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stanmake.analysis.predictions import shown_draws
from stanmake.analysis.results import Results
from stanmake.analysis.summaries import summarise
from stanmake.errors import counted
from stanmake.report.finding import MOST_TOLD, Finding
from stanmake.report.wording import chance, number, percent


def _with_interval(row: Any, interval: float) -> str:
    spread = min((row["upper"] - row["lower"]) / 4, row.get("sd", np.inf))
    mean, lower, upper = (number(row[key], spread) for key in ("mean", "lower", "upper"))
    return f"{mean} ({percent(interval)} interval {lower} to {upper})"


def _marked(results: Results, fit: str, topic: str, text: str) -> Finding:
    if results.fit(fit).verdict == "failed":
        return Finding(topic, f"Not to be trusted, since the fit failed: {text}", "failure")
    return Finding(topic, text)


def effects(results: Results) -> Iterator[Finding]:
    main, interval = results.study.main, results.study.settings.interval
    draws = results.fit(main.name).draws

    def told(values: np.ndarray) -> str:
        return _with_interval(summarise(values[None], results.study.interval).iloc[0], interval)

    slopes = [v for v in main.model.variables(draws) if v.role == "slope"]
    if not slopes:
        first = list(main.model.parameters(draws, effects=False).items())[:MOST_TOLD]
        estimates = "; ".join(f"{name} is {told(values)}" for name, values in first)
        yield from [_marked(results, main.name, "Effect", f"In {main.name}, {estimates}.")] * bool(
            first
        )
        return
    for slope in sorted(slopes, key=lambda v: -abs(v.values.mean()) / (v.values.std() or 1))[
        :MOST_TOLD
    ]:
        above = float(np.mean(slope.values > 0))
        sure, side = max(above, 1 - above), "positive" if above > 0.5 else "negative"
        scale = "" if slope.link == "identity" else f" on the {slope.link} scale"
        verdict = "It is" if sure > (1 + interval) / 2 else "Its direction is not settled: it is"
        text = f"In {main.name}, the coefficient of {slope.name} is {told(slope.values)}{scale}. "
        yield _marked(
            results,
            main.name,
            "Effect",
            f"{text}{verdict} {side} with probability {chance(sure, len(slope.values))}.",
        )
    if len(slopes) > MOST_TOLD:
        yield Finding(
            "Effect",
            f"Those are the clearest of {counted(len(slopes), 'coefficient')}; the tables have the"
            " rest.",
        )
    if len(main.sweeps) == 1:
        shown = list(shown_draws(main, draws).items())
        count = min(int(main.sweeps[0].shown.sum()), 60)
        for start in range(0, min(len(shown), 2 * count), count) if count > 1 else ():
            (first_name, low), (last_name, high) = shown[start], shown[start + count - 1]
            quantity, _, first_at = first_name.rpartition("[")
            label = results.study.label(quantity)
            label = "The expected response" if label == "expected" else label
            text = (
                f"{label} goes from {told(low)} at {first_at[:-1]} to {told(high)} at"
                f" {last_name.rpartition('[')[2][:-1]}."
            )
            yield _marked(results, main.name, "Effect", text)


def hypotheses(results: Results) -> Iterator[Finding]:
    settings = results.study.settings
    if not settings.hypotheses:
        return
    for _, row in (
        results.table("hypotheses").drop_duplicates("hypothesis").head(2 * MOST_TOLD).iterrows()
    ):
        fit = results.fit(row["fit"])
        text = f"{row['hypothesis']} ({row['expression']}), in {row['fit']},"
        if np.isnan(row["probability"]):
            text += f" is {_with_interval(row, settings.interval)}."
        else:
            text += f" has probability {chance(row['probability'], fit.chains * fit.tuning.draws)}"
            text += (
                f": it holds in {row['bound']}."
                if isinstance(row["bound"], str)
                else f" (Monte Carlo error {number(row['mcse'], row['mcse'])})."
            )
        yield _marked(results, row["fit"], "Hypothesis", text)


def tests(results: Results) -> Iterator[Finding]:
    if not results.study.settings.tests:
        return
    for name, rows in list(results.table("tests").groupby("name", sort=False))[:MOST_TOLD]:
        welch, wilcoxon = rows.iloc[0], rows.iloc[1]
        yield Finding(
            "Test",
            f"{name}: the mean of {welch['first']} less that of {welch['second']} is"
            f" {number(welch['estimate'])} (Welch p = {welch['p_value']:.2g}; Wilcoxon p ="
            f" {wilcoxon['p_value']:.2g}; {welch['alternative']}).",
        )
