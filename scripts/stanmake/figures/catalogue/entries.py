"""What the sections of the catalogue share."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any

from stanmake.analysis.study import FigureEntry, FitPlan, Study
from stanmake.errors import UserError
from stanmake.figures.plots.plans import plan_plots
from stanmake.study.figure_keys import FigureSettings


def pages[T](items: Iterable[T], size: int) -> Iterator[tuple[T, ...]]:
    return batched(items, size)


def names_of(fits: Sequence[FitPlan]) -> tuple[str, ...]:
    return tuple(fit.name for fit in fits)


def recipe(**keys: Any) -> FigureSettings:
    """A default plot is written in the keys that users have."""
    return FigureSettings.model_construct(**keys)


def recipe_for(fit: FitPlan, **keys: Any) -> FigureSettings:
    return recipe(model=[fit.name], response=fit.response or None, **keys)


def parts_of(fits: Iterable[FitPlan]) -> list[tuple[str, str]]:
    """Each fit's name with each of its responses, as `Study.part` takes them."""
    return [(part.name, part.response) for fit in fits for part in fit.by_response]


def plotted(
    name: str,
    title: str,
    recipes: Iterable[FigureSettings],
    section: str = "estimates",
    ncol: int | None = None,
) -> FigureEntry:
    """A figure of plots. They are planned, and its caption written, once the user's keys are in."""
    keys = recipe(ncol=ncol) if ncol else recipe()
    return FigureEntry(name, "lettered", (), section, title, "", ("fit",), (), keys, tuple(recipes))


def can_draw(study: Study, keys: FigureSettings) -> bool:
    """A default plot that is past some limit is left out, and never stops a study."""
    try:
        plan_plots(study, keys)
    except UserError:
        return False
    return True
