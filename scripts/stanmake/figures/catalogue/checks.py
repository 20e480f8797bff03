"""Figures of the fit to the data, and of the sampler."""

from collections.abc import Iterator

from stanmake.analysis.folds import METHODS
from stanmake.analysis.study import FigureEntry, Study
from stanmake.figures.catalogue.entries import pages, parts_of


def entries(study: Study) -> Iterator[FigureEntry]:
    caption = (
        "Left: the data against data simulated from the fitted model, which should look alike."
        " Right: where each row falls in its own leave-one-out prediction (LOO-PIT), as a departure"
        " from an even spread; a sound model mostly stays in the pointwise 99% band."
    )
    for parts in pages(parts_of(fit for fit in study.models if fit.model.can.y_rep), 4):
        yield FigureEntry(
            "posterior_predictive",
            "posterior_predictive",
            (parts,),
            "checks",
            "Posterior predictive check",
            caption,
            ("checks",),
            tuple(dict(parts)),
        )
    if any(fit.model.can.y_rep and fit.model.can.log_lik for fit in study.models):
        caption = (
            "Leave-one-out quantile residuals of the main model and of the best, with a panel"
            " for each fault. Under a right model they are standard normal: they mostly stay"
            " in the pointwise 99% band, and scatter evenly about zero. Lines follow their mean"
            " or, for unequal spread, their quartiles. A formula's fitted values are on the link"
            " scale, without group effects."
        )
        stages = ("checks", "fit", *METHODS, "triage")
        fits = tuple(study.fits)
        yield FigureEntry(
            "residuals", "residuals", (), "checks", "Residuals", caption, stages, fits
        )
    main = (study.main.name,)
    caption = (
        "Effective draws as a share of all draws, and R-hat, for the main model's parameters and"
        " printed predictions (the worst, if there are many). Dashed lines are the limits for a"
        " sound fit."
    )
    yield FigureEntry(
        "convergence",
        "convergence",
        (),
        "sampler",
        f"Convergence of {main[0]}",
        caption,
        ("fit",),
        main,
    )
    caption = (
        "Each chain's draws in order, in its own colour. Sound chains overlap in a level band."
        " Ticks along the bottom mark divergences."
    )
    for fit in study.models:
        yield FigureEntry(
            f"traces-{fit.name}",
            "traces",
            (fit.name,),
            "sampler",
            f"Traces of {fit.name}",
            caption,
            ("fit",),
            (fit.name,),
        )
    if study.settings.calibrate and not study.main.model.why_no_calibration():
        caption = (
            "The ECDF of the true values' ranks among their posterior draws, less that of an even"
            " spread, with a pointwise 99% band. A right model and sampler mostly stay inside it."
        )
        yield FigureEntry(
            "calibration",
            "calibration",
            (),
            "checks",
            "Simulation-based calibration",
            caption,
            ("calibration",),
            main,
        )
