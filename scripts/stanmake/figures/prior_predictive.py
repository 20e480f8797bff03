"""Data simulated from the priors alone."""

from stanmake.analysis.results import Results
from stanmake.figures import replicates, theme
from stanmake.figures.plots.naming import fit_title
from stanmake.figures.sheet import Sheet


def draw(results: Results, parts: tuple[tuple[str, str], ...]) -> Sheet:
    figure, axes = theme.panels(len(parts), 2, 2.4, theme.WIDTH if len(parts) > 1 else 4.5)
    for ax, (name, response) in zip(axes, parts, strict=True):
        part = results.study.part(name, response)
        model, prior = part.model, results.about(part).prior_check(name)
        ax.set_title(fit_title(results.study, name))
        if prior.check:
            label = results.study.label(model.response_name)
            replicates.compare(
                ax, prior.check, label, model.outline.outcomes or model.categories, prior=True
            )
        else:
            theme.note(ax, f"Skipped: {prior.why_skipped}")
    theme.legend(figure, replicates.key())
    return figure
