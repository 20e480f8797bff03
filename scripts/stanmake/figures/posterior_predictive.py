"""Each model's replicated data, and its leave-one-out PIT."""

from stanmake.analysis.results import Results
from stanmake.figures import replicates, theme
from stanmake.figures.plots.naming import fit_title
from stanmake.figures.sheet import Sheet


def draw(results: Results, names: tuple[str, ...]) -> Sheet:
    figure, axes = theme.panels(2 * len(names), 2, 2.4 if len(names) < 3 else 2.15)
    for name, left, right in zip(names, axes[::2], axes[1::2], strict=True):
        model, check = results.study.fits[name].model, results.checks(name).predictive
        left.set_title(fit_title(results.study, name))
        if check:
            replicates.compare(
                left, check, results.study.label(model.response_name), model.categories
            )
        else:
            theme.note(
                left, "No single input is the response, so y_rep has nothing to be set against"
            )
        if check and check.pit is not None:
            replicates.uniformity(right, check.pit, "Leave-one-out PIT")
        else:
            theme.note(right, "LOO-PIT needs both y_rep and log_lik")
    theme.legend(figure, replicates.key())
    return figure
