"""All the checks of one fit that need its posterior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanmake.analysis.power_scaling import power_scaling_table
from stanmake.analysis.predictive import PredictiveCheck, predictive_check
from stanmake.analysis.psis import Pointwise
from stanmake.analysis.r_squared import r_squared
from stanmake.analysis.residuals.checking import ResidualCheck, residual_check
from stanmake.analysis.study import FitPlan, Study
from stanmake.engine.sampling import Fit
from stanmake.files import seed_for


@dataclass
class Checks:
    predictive: PredictiveCheck | None
    power_scaling: pd.DataFrame
    r_squared: np.ndarray | None
    residuals: ResidualCheck | None


def run_checks(study: Study, plan: FitPlan, fit: Fit, pointwise: Pointwise | None) -> Checks:
    model, rng = plan.model, np.random.default_rng(seed_for(fit.tuning.seed, "checks"))
    return Checks(
        predictive_check(model, fit.draws, rng, tails=pointwise.tails if pointwise else None),
        power_scaling_table(model, fit, pointwise),
        r_squared(model, fit.draws),
        residual_check(study, plan, fit.draws, pointwise) if pointwise else None,
    )
