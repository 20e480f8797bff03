"""The density of each quantity under each candidate prior."""

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.analysis.predictions import quantity_draws
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.data.levels import label
from stanmake.data.table import Table, same_name
from stanmake.figures import theme
from stanmake.figures.catalogue.priors import part_with
from stanmake.figures.prior_labels import quantity_label
from stanmake.figures.sheet import Sheet
from stanmake.files import seed_for

MOST_DRAWS = 100_000
MOST_CELLS = 5_000_000
MOST_QUANTITIES = 4


def draw(results: Results, parameter: str) -> Sheet:
    study, main = results.study, part_with(results.study, parameter)
    point = _reference_point(main, at_centre="Intercept" in parameter)
    cells = sum(len(values) for values in study.main.model.placeholder_draws().values())
    found = {}
    for prior, model in study.candidates[parameter].items():
        if not model.why_no_prior_draws():
            rng = np.random.default_rng(seed_for(main.settings.sampler.seed, "implied"))
            draws = model.prior_draws(min(MOST_DRAWS, max(500, MOST_CELLS // cells)), rng)
            own = model.responses[main.response].model if main.response else model
            found[prior] = quantity_draws(own, draws, point, main.quantities)
    quantities = list(next(iter(found.values())))[:MOST_QUANTITIES]
    figure, axes = theme.panels(len(quantities), 2, 2.6, theme.WIDTH if len(quantities) > 1 else 5)
    limits, entries = study.settings.prior_checks.limits.implied, {}
    at = ", ".join(
        f"{n} {v:.4g}" if isinstance(v, float) else f"{n} {label(v)}"
        for n, v in point.frame.iloc[0].items()
    )
    for ax, quantity in zip(axes, quantities, strict=True):
        pooled = np.concatenate([values[quantity][0] for values in found.values()])
        is_share = pooled.min() >= 0 and pooled.max() <= 1
        usual = (0, 1) if is_share else np.nanquantile(pooled, [0.05, 0.95], method="nearest")
        low, high = limits.get(same_name(quantity, limits) or "", usual)
        for number, (prior, values) in enumerate(found.items()):
            inside = values[quantity][(values[quantity] >= low) & (values[quantity] <= high)]
            if len(inside) > 20 and np.ptp(inside) > 0:
                x, density, _ = late.arviz().kde(inside, bw="silverman", bw_fct=0.6, grid_len=256)
                colour, dashes = theme.COLOURS[number % 10], theme.DASHES[number % 4]
                (entries[prior],) = ax.plot(
                    x, density * len(inside) / values[quantity].size, color=colour, ls=dashes
                )
        ax.set(
            xlabel=quantity_label(study, main, quantity),
            ylabel="Prior density",
        )
        ax.set_ylim(bottom=0)
        ax.set_title(f"At {at}" if at else "")
    theme.legend(figure, dict(entries), f"Prior for {parameter}")
    return figure


def _reference_point(fit: FitPlan, at_centre: bool) -> Table:
    """For an intercept, where `center` puts it; for a slope, the grid's far end, where it shows."""
    grid = fit.sweeps[0].table()
    frame = grid.frame.iloc[[len(grid) // 2 if at_centre else -1]].copy()
    for name in frame if at_centre else []:
        if centred := same_name(str(name), fit.settings.center):
            frame[name] = pd.Series(fit.settings.center[centred], index=frame.index)
    return grid.holding(frame)
