"""Curves drawn from the priors alone, along the x axis of the main figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import NullFormatter

from stanmake.analysis.predictions import quantity_draws
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.table import same_name
from stanmake.errors import UserError
from stanmake.figures import theme
from stanmake.figures.catalogue.entries import recipe
from stanmake.figures.catalogue.priors import prior_sets
from stanmake.figures.plots.curve_plans import grid_of, plan_curves
from stanmake.figures.plots.kinds import Curves
from stanmake.figures.plots.naming import Naming, fit_title
from stanmake.figures.prior_labels import quantity_label
from stanmake.figures.sheet import Sheet
from stanmake.figures.skew import is_very_skewed
from stanmake.figures.ticks import Scale, within_reach
from stanmake.files import seed_for
from stanmake.study.figure_keys import NONE

CURVES = 100
MOST_QUANTITIES = 6


def draw(results: Results, names: tuple[str, ...], x: str, response: str) -> Sheet:
    study, found = results.study, {}
    for name in names:
        try:
            found[name] = _curves(study, name, x, response)
        except UserError:
            continue  # A variant without this predictor.
    quantities = list(dict.fromkeys(q for *_, values in found.values() for q in values))
    quantities = quantities[:MOST_QUANTITIES] or [""]
    count = len(names) * len(quantities)
    sheet, axes = theme.panels(count, max(len(names), 2), 2.2, theme.WIDTH if count > 1 else 4.5)
    cells = ((quantity, name) for quantity in quantities for name in names)
    for ax, (quantity, name) in zip(axes, cells, strict=True):
        if quantity == quantities[0]:
            ax.set_title(fit_title(study, name))
        if name not in found or quantity not in found[name][2]:
            theme.note(ax, "No curve to draw")
            continue
        fit, plot, values = found[name]
        alike = [own[quantity] for *_, own in found.values() if quantity in own]
        _y_axis(ax, study, quantity, alike)
        _lines(ax, study, plot, values[quantity])
        if name == next(iter(found)):
            ax.set_ylabel(quantity_label(study, fit, quantity))
        else:
            ax.yaxis.set_major_formatter(NullFormatter())
    return sheet


def _curves(
    study: Study, name: str, x: str, response: str
) -> tuple[FitPlan, Curves, dict[str, np.ndarray]]:
    fit, model = (
        study.part(name if name in study.fits else study.main.name, response),
        prior_sets(study)[name],
    )
    if fit.parts or fit.response != response:
        raise UserError(f"{name} has other responses.")
    study, keys = (
        study.about(fit),
        recipe(type="predictions", x=x, colour=NONE, facet=NONE, draws=CURVES),
    )
    plot = plan_curves(study, fit, keys.over(study.shared_figure_keys))
    rng = np.random.default_rng(seed_for(fit.settings.sampler.seed, "prior curves"))
    draws = model.prior_draws(CURVES, rng)
    own = model.responses[response].model if model.responses else model
    return fit, plot, quantity_draws(own, draws, grid_of(study, plot), fit.quantities)


def _y_axis(ax: Axes, study: Study, quantity: str, alike: list[np.ndarray]) -> None:
    """The user's range, or one that holds most of each set's curves."""
    limits = study.settings.prior_checks.limits.curves
    if given := limits.get(same_name(quantity, limits) or ""):
        Scale().apply(ax, "y", Scale().range(given))
        return
    ends = [np.nanquantile(values, [0.02, 0.98], axis=1, method="nearest") for values in alike]
    everything = np.concatenate(alike, axis=None)
    is_wide = everything.min() > 0 and everything.max() > 1 and is_very_skewed(everything)
    Scale(is_wide).apply(ax, "y", Scale(is_wide).range(*ends))


def _lines(ax: Axes, study: Study, plot: Curves, values: np.ndarray) -> None:
    if plot.x.is_category:
        x, naming = np.arange(len(values), dtype=float), Naming(study, plot.keys)
        theme.name_columns(ax, [naming.level(plot.x.column, level) for level in plot.x.labels])
    else:
        x = np.array(plot.x.values)
        scale = Scale.logarithmic(x, x) if plot.is_log("x") else Scale()
        scale.apply(ax, "x", scale.range(x))
    lines = np.stack(np.broadcast_arrays(x, within_reach(ax, values.T)), axis=-1)
    thin = LineCollection(list(lines), colors=theme.GREY, alpha=0.4, linewidths=0.5)
    ax.add_collection(thin, autolim=False)
    ax.set_xlabel(study.label(plot.x.column))
