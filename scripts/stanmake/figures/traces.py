"""Each chain's draws in order."""

import numpy as np
from matplotlib.collections import LineCollection

from stanmake.analysis.results import Results
from stanmake.figures import theme
from stanmake.figures.sheet import Sheet

MOST_PANELS = 8
MOST_POINTS = 500


def draw(results: Results, name: str) -> Sheet:
    fit = results.fit(name)
    parameters = results.study.fits[name].model.parameters(fit.draws)
    worst = [fit.diagnosis.worst_parameter] if fit.verdict == "failed" else []
    wanted = dict.fromkeys([*worst, *(results.headline(name) or parameters)])
    shown = [parameter for parameter in wanted if parameter in parameters][:MOST_PANELS]
    figure, axes = theme.panels(len(shown), 2, 1.35, theme.WIDTH if len(shown) > 1 else 4.5)
    length = fit.tuning.draws
    x = np.arange(0, length, -(-length // MOST_POINTS))
    divergent = np.flatnonzero(fit.statistics["divergent__"])[:2000] % length
    for ax, parameter in zip(axes, shown, strict=True):
        chains = parameters[parameter].reshape(fit.chains, length)[:, x]
        lines = np.stack(np.broadcast_arrays(x + 1, chains), axis=-1)
        ax.add_collection(
            LineCollection(list(lines), colors=theme.COLOURS, linewidths=0.4, alpha=0.75)
        )
        if len(divergent):
            ax.plot(
                divergent + 1,
                np.full(len(divergent), 0.03),
                "|",
                color=theme.INK,
                transform=ax.get_xaxis_transform(),
            )
        ax.autoscale_view()
        ax.locator_params(axis="y", nbins=3)
        ax.set(title=parameter, xlim=(0, length))
    for ax in axes[-figure.rows[0].columns :]:
        ax.set_xlabel("Draw")
    return figure
