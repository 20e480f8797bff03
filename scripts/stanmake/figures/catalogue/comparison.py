"""Figures of cross-validation."""

from collections.abc import Iterator

from stanmake.analysis.comparison import comparable_sets, scored_models
from stanmake.analysis.folds import METHODS
from stanmake.analysis.study import FigureEntry, Study
from stanmake.figures.catalogue.entries import names_of, pages


def entries(study: Study) -> Iterator[FigureEntry]:
    scored = names_of(scored_models(study))
    if any(len(members) > 1 for members in comparable_sets(study)):
        caption = (
            "Each model's expected log predictive density (elpd) less the best model's; higher is"
            " better. Bars reach one (thick) and two (thin) standard errors of that difference."
        )
        yield FigureEntry(
            "comparison",
            "comparison",
            (),
            "comparison",
            "Models compared",
            caption,
            METHODS,
            scored,
        )
    caption = (
        "Pareto k for each row of data.csv. Above the dashed line a row has so much influence that"
        " the quick leave-one-out estimate fails. The most influential rows are numbered."
    )
    for names in pages(scored, 6):
        yield FigureEntry(
            "pareto_k",
            "pareto_k",
            (names,),
            "comparison",
            "Influential rows",
            caption,
            ("loo",),
            names,
        )
