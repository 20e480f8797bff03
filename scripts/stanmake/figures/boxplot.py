"""A column's values as a box for each group."""

import numpy as np
from matplotlib.cbook import boxplot_stats

from stanmake.analysis.results import Results
from stanmake.figures import theme
from stanmake.figures.catalogue.data import MOST_BOXES
from stanmake.figures.plots.naming import Naming
from stanmake.figures.sheet import Sheet
from stanmake.figures.ticks import Scale


def draw(results: Results, column: str, by: str) -> Sheet:
    study = results.study
    values = study.table.values(column).astype(float)
    codes, levels = Naming(study, study.shared_figure_keys).levels(
        by, study.table.values(by, as_labels=True)
    )
    levels = levels[:MOST_BOXES]
    figure, (ax,) = theme.panels(1, 1, 0.9 + 0.22 * max(len(levels), 4), 4.5)
    scale = Scale.suiting(values)
    boxes = [values[(codes == code) & np.isfinite(values)] for code in range(len(levels))]
    ax.bxp(
        [_box(own, scale) for own in boxes],
        manage_ticks=False,
        positions=range(len(levels)),
        orientation="horizontal",
        widths=0.6,
        patch_artist=True,
        showcaps=False,
        boxprops={"facecolor": (theme.BLUE, 0.3), "edgecolor": theme.BLUE},
        whiskerprops={"color": theme.BLUE},
        medianprops={"color": theme.INK},
        flierprops={"markersize": 3, "markeredgewidth": 0.5, "rasterized": len(values) > 50_000},
    )
    scale.apply(ax, "x", scale.range(values))
    theme.name_rows(ax, levels)
    ax.set(xlabel=study.label(column), ylabel=study.label(by))
    return figure


def _box(values: np.ndarray, scale: Scale) -> dict[str, np.ndarray]:
    """Whiskers are measured along the axis as it is drawn."""
    (found,) = boxplot_stats(scale.forward(values))
    return {
        part: scale.back(found[part]) for part in ("whislo", "q1", "med", "q3", "whishi", "fliers")
    }
