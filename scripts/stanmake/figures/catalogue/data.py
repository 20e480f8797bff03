"""Figures of the table, and of each model's structure."""

from collections.abc import Iterator

from stanmake.analysis.study import FigureEntry, Study
from stanmake.data.functions import is_text

MOST_BOXES = 30


def distributions(study: Study) -> Iterator[FigureEntry]:
    table = study.table
    pairs: list[tuple[str, str | None]] = [
        (test.value, test.by) for test in study.settings.tests.values()
    ]
    for fit in (part for whole in study.models for part in whole.by_response):
        response = fit.model.response_name
        if table.has(response) and not any(
            table.find(value) == table.find(response) for value, _ in pairs
        ):
            others = [name for name in study.columns if name != table.find(response)]
            by = [name for sweep in fit.sweeps for name in sweep.categories]
            by += [grouping.columns[0] for grouping in fit.model.outline.groupings]
            by += [name for name in others if is_text(table.values(name, as_labels=True))]
            few = (name for name in by if table.frame[table.find(name)].nunique() <= MOST_BOXES)
            pairs.append((response, next(few, None)))
    for value, by_column in dict.fromkeys(pairs):
        split = f" by {study.label(by_column)}" if by_column else ""
        title = study.label(value)
        caption = "How many rows have each value, as they stand in the prepared table."
        yield FigureEntry(
            f"histogram-{value}",
            "histogram",
            (value, by_column),
            "data",
            f"Histogram of {title}",
            caption,
        )
        if by_column and not is_text(table.values(value)):
            caption = (
                "Boxes span the quartiles, with the median inside; whiskers reach at most 1.5 times"
                " as far again along the axis."
            )
            yield FigureEntry(
                f"boxplot-{value}",
                "boxplot",
                (value, by_column),
                "data",
                f"Box plots of {title}{split}",
                caption,
            )


def graphs(study: Study) -> Iterator[FigureEntry]:
    caption = (
        "Arrows lead to what depends on each quantity. Rounded nodes are stochastic and square ones"
        " deterministic; shaded ones are known from the data, and white ones unknown."
    )
    for fit in study.models:
        yield FigureEntry(
            f"graph-{fit.name}", "graph", (fit.name,), "model", f"Graph of {fit.name}", caption
        )
