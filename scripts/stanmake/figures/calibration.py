"""Rank ECDFs from simulation-based calibration."""

from stanmake.analysis.results import Results
from stanmake.figures import replicates, theme
from stanmake.figures.sheet import Sheet

MOST_PANELS = 12


def draw(results: Results) -> Sheet:
    found = results.calibration()
    table = (
        results.table("calibration").query("simulations > 0").nsmallest(MOST_PANELS, "p_value")
        if found.ranks
        else None
    )
    if table is None or table.empty:
        figure, (ax,) = theme.panels(1, 1, 1, 4.5)
        theme.note(ax, f"Skipped: {found.why_skipped or 'no simulation could be fitted'}")
        return figure
    figure, axes = theme.panels(len(table), 3, 2, theme.WIDTH if len(table) > 1 else 4.5)
    for ax, (_, row) in zip(axes, table.sort_index().iterrows(), strict=True):
        replicates.uniformity(ax, found.ranks[row["parameter"]], "Rank of the true value")
        ax.set_title(f"{row['parameter']}: {row['verdict']}")
    return figure
