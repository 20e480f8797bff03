"""Each model's replicated data, and its leave-one-out PIT."""

from stanmake.analysis.results import Results
from stanmake.figures import replicates, theme
from stanmake.figures.plots.naming import fit_title
from stanmake.figures.sheet import Sheet


def draw(results: Results, parts: tuple[tuple[str, str], ...]) -> Sheet:
    figure, axes = theme.panels(2 * len(parts), 2, 2.4 if len(parts) < 3 else 2.15)
    for (name, response), left, right in zip(parts, axes[::2], axes[1::2], strict=True):
        part = results.study.part(name, response)
        model, check = part.model, results.about(part).checks(name).predictive
        left.set_title(fit_title(results.study, name))
        if check:
            replicates.compare(
                left,
                check,
                results.study.label(model.response_name),
                model.outline.outcomes or model.categories,
            )
        else:
            theme.note(
                left, "No single input is the response, so y_rep has nothing to be set against"
            )
        if check and check.pit is not None:
            replicates.uniformity(right, check.pit, "Leave-one-out PIT")
        elif check and model.outline.outcomes:
            theme.note(right, "Outcomes in no order have no one PIT. The residuals check each.")
        else:
            theme.note(right, "LOO-PIT needs both y_rep and log_lik")
    theme.legend(figure, replicates.key())
    return figure
