"""The tables of the plots that give each estimate a row: forest plots and half-eyes.

`row` is the name down the side, `colour` the level that colours it, and `part` its panel.
"""

from statistics import NormalDist

import numpy as np
import pandas as pd

from stanmake.analysis.effects import Estimate
from stanmake.analysis.results import Results
from stanmake.analysis.summaries import summarise
from stanmake.data.levels import label
from stanmake.figures.plots.kinds import Coefficients, Contrasts, GroupEffects, Plot, Studies
from stanmake.figures.plots.naming import Naming
from stanmake.figures.plots.plans import headline
from stanmake.models.base import row_blocks

# How many times wider than the slopes need it their axis may grow, to hold other parameters too.
MOST_STRETCH = 8
DENSITY_POINTS = 80
SIGNS = {"difference": "−", "ratio": "/", "odds_ratio": "/"}


def _summary(
    results: Results, plot: Plot, draws: np.ndarray, has_quartiles: bool = False
) -> pd.DataFrame:
    table = summarise(draws, results.study.interval)
    shown = ["lower", "upper", *(["q25", "q75"] if has_quartiles else [])]
    table = table[[plot.keys.estimate, *shown]].set_axis(["value", *shown], axis=1)
    return table.assign(mark="estimate", colour="", part=1)


def coefficients(results: Results, plot: Coefficients) -> pd.DataFrame:
    naming, parts = Naming(results.study, plot.keys), []
    names, slopes = dict[str, str](), set[str]()
    for fit in plot.fits:
        model = results.study.fits[fit].model
        draws = model.parameters(results.fit(fit).draws)
        own = [name for name in plot.parameters if name in draws]
        names |= {name: naming.parameter(model, name) for name in own if name not in names}
        slopes |= {name for name, role in headline(model).items() if role == "slope"}
        if own:
            table = _summary(results, plot, np.array([draws[name] for name in own]), True)
            parts.append(table.assign(parameter=own, fit=fit, colour=fit if plot.series else ""))
    table = pd.concat(parts, ignore_index=True)
    table = table.sort_values(
        "parameter", key=lambda found: found.map(plot.parameters.index), kind="stable"
    )
    # Where two parameters would get one name, both keep their own.
    shown = list(names.values())
    table["row"] = [
        names[name] if shown.count(names[name]) == 1 else name for name in table["parameter"]
    ]
    is_slope = table["parameter"].isin(slopes)
    if plot.keys.xlim:
        return table
    if curve := _curve_parameters(results, plot):
        # Each has units of its own.
        named = table["parameter"].map(
            lambda name: next((c for c in curve if name.startswith(c)), "")
        )
        table["part"] = pd.factorize(named)[0] + 1
    elif is_slope.any() and not plot.keys.parameters:
        reach = table[["lower", "upper"]].abs().max(axis=1)
        widest = reach.groupby(table["parameter"]).transform("max")
        held = widest[widest <= MOST_STRETCH * reach[is_slope].max()].max()
        # Parameters of much the same size are not parted.
        table.loc[widest > 2 * held, "part"] = 2
    return table


def _curve_parameters(results: Results, plot: Coefficients) -> list[str]:
    """How the names of their coefficients start, the longest first."""
    parts = (part for fit in plot.fits for part in results.study.fits[fit].by_response)
    starts = {
        f"{part.response}_{name}_" if part.response else f"{name}_"
        for part in parts
        for name in part.model.outline.nonlinear
    }
    return sorted(starts, key=len, reverse=True)


def group_effects(results: Results, plot: GroupEffects) -> pd.DataFrame:
    model, naming = results.study.fits[plot.fits[0]].model, Naming(results.study, plot.keys)
    variables = model.variables(results.fit(plot.fits[0]).draws)
    flat = dict(next(v for v in variables if v.name == plot.variable).flat())
    levels = [name.removeprefix(plot.variable)[1:-1] for name in flat]
    table = _summary(results, plot, np.array(list(flat.values())))
    table = table.assign(parameter=list(flat), row=[naming.level(plot.grouping, n) for n in levels])
    return table.sort_values("value", ascending=False)


def studies(results: Results, plot: Studies) -> pd.DataFrame:
    study, model = results.study, results.study.fits[plot.fits[0]].model
    draws, seen, rows = (
        results.fit(plot.fits[0]).draws,
        model.observations(),
        np.flatnonzero(model.fitted),
    )
    assert seen.errors is not None
    names = _study_names(results, plot, rows)
    values = seen.values[rows]
    reach = NormalDist().inv_cdf((1 + study.interval.mass) / 2) * seen.errors[rows]
    ends = (
        values * np.exp([-reach, reach])
        if model.outline.expected.is_logged
        else values + np.array([-reach, reach])
    )
    reported = pd.DataFrame({"value": values, "lower": ends[0], "upper": ends[1], "row": names})
    own, total = [], np.zeros(1)
    for block in row_blocks(rows, draws):
        own.append(_summary(results, plot, model.predict(study.table.take(block), draws)))
        total = total + model.predict(study.table.take(block), draws, groups="typical").sum(axis=0)
    overall = {"Overall": total / len(rows)}
    if model.outline.groupings and not model.outline.columns:
        overall["A new study"] = model.predict(study.table.take(rows[:1]), draws, groups="new")[0]
    pooled = _summary(results, plot, np.array(list(overall.values())))
    parts = [
        reported.assign(mark="data", colour="", part=1),
        pd.concat(own).assign(row=names),
        pooled.assign(mark="overall", row=list(overall)),
    ]
    return pd.concat(parts, ignore_index=True)


def _study_names(results: Results, plot: Studies, rows: np.ndarray) -> list[str]:
    """By the first grouping, and by the row of data.csv where that does not tell them apart."""
    groupings = results.study.fits[plot.fits[0]].model.outline.groupings
    if not groupings:
        return [f"Row {row + 1}" for row in rows]
    column, naming = groupings[0].columns[0], Naming(results.study, plot.keys)
    levels = results.study.table.values(column, as_labels=True)[rows]
    names = pd.Series([naming.level(column, label(level)) for level in levels])
    return names.mask(
        names.duplicated(keep=False), names + [f" (row {row + 1})" for row in rows]
    ).tolist()


def contrasts(results: Results, plot: Contrasts) -> pd.DataFrame:
    effect, naming = plot.effect, Naming(results.study, plot.keys)
    splits = [[axis.column for axis in split] for split in effect.splits]
    found = [
        estimate
        for estimate in results.estimates(plot.fits[0], effect.name)
        if estimate.measure == plot.keys.measure
        and [column for column, _ in estimate.by] in splits
        and (not plot.against_first or estimate.against in ("", effect.of.labels[0]))
    ]
    orders = {a.column: naming.ordered(a).labels for split in effect.splits for a in split}
    found.sort(
        key=lambda e: (
            splits.index([column for column, _ in e.by]),
            [orders[column].index(level) for column, level in e.by],
            plot.series.index(e.outcome) if plot.series else 0,
        )
    )
    pairs = [pair_name(naming, plot, estimate) for estimate in found]
    model = results.study.fits[plot.fits[0]].model
    rows = []
    for estimate, pair in zip(found, pairs, strict=True):
        name = naming.level if plot.only_split else naming.setting
        by = [name(*setting) for setting in estimate.by] or (["Overall"] if len(splits) > 1 else [])
        outcome = [naming.outcome(model, estimate.outcome)] if estimate.outcome else []
        at = ", ".join([*by, *outcome])
        rows.append(f"{at}: {pair}" if at and len(set(pairs)) > 1 else at or pair)
    table = _summary(results, plot, np.array([estimate.draws for estimate in found]), True).assign(
        effect=effect.name,
        measure=plot.keys.measure,
        level=[estimate.level for estimate in found],
        against=[estimate.against for estimate in found],
        by=[estimate.by_text for estimate in found],
        colour=[estimate.outcome for estimate in found],
        pair=pairs,
        row=rows,
    )
    shapes = (
        _density(estimate.draws, plot.is_log("x")).assign(row=row, colour=estimate.outcome)
        for estimate, row in zip(found, rows, strict=True)
    )
    return pd.concat([table, *shapes], ignore_index=True)


def pair_name(naming: Naming, plot: Contrasts, estimate: Estimate) -> str:
    column = plot.effect.of.column
    if estimate.measure == "slope":
        return naming.study.label(column)
    first, second = (naming.level(column, level) for level in (estimate.level, estimate.against))
    return f"{first} {SIGNS[estimate.measure]} {second}"


def _density(draws: np.ndarray, is_log: bool) -> pd.DataFrame:
    """Smoothed along the axis as it is drawn, and scaled to a peak of one."""
    values = np.log(draws) if is_log else draws
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.002, 0.998]) if len(values) else (0, 0)
    if low == high:
        return pd.DataFrame()
    x = np.linspace(low, high, DENSITY_POINTS)
    width = max(
        0.9 * np.subtract(*np.quantile(values, [0.75, 0.25])) / 1.34 * len(values) ** -0.2,
        2 * (x[1] - x[0]),
    )
    heights = np.exp(-0.5 * ((x[:, None] - values[:: 1 + len(values) // 8000]) / width) ** 2).sum(
        axis=1
    )
    return pd.DataFrame(
        {
            "mark": "density",
            "part": 1,
            "value": np.exp(x) if is_log else x,
            "height": heights / heights.max(),
        }
    )
