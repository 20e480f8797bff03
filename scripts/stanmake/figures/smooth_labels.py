"""What the figures of curves and of surfaces call them."""

from stanmake.analysis.study import FitPlan, Study
from stanmake.figures.plots.naming import Naming
from stanmake.models.smooths import Smooth


def smooth_title(study: Study, smooth: Smooth) -> str:
    if smooth.level:
        return Naming(study, study.shared_figure_keys).setting(smooth.by, smooth.level)
    return " + ".join(smooth.summed)


def effect_label(study: Study, fit: FitPlan, smooth: Smooth) -> str:
    """As in `Effect on count (log scale)`."""
    is_mean = smooth.parameter == "mu"
    subject = study.label(fit.model.response_name if is_mean else smooth.parameter)
    link = "log" if is_mean and fit.model.outline.expected.is_logged else smooth.link
    cause = f" of one unit of {study.label(smooth.by)}" if smooth.by and not smooth.level else ""
    return f"Effect{cause} on {subject}" + ("" if link == "identity" else f" ({link} scale)")
