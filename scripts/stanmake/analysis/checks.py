"""All the checks of one fit that need its posterior."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stanmake.analysis import psis
from stanmake.analysis.power_scaling import power_scaling_table
from stanmake.analysis.predictive import PredictiveCheck, predictive_check
from stanmake.analysis.psis import Pointwise
from stanmake.analysis.r_squared import r_squared
from stanmake.analysis.residuals.checking import ResidualCheck, residual_checks
from stanmake.analysis.study import FitPlan, Study
from stanmake.engine.sampling import Fit
from stanmake.files import seed_for


@dataclass
class Checks:
    predictive: PredictiveCheck | None
    power_scaling: pd.DataFrame
    r_squared: np.ndarray | None
    # One; or, where the response has outcomes in no order, one for each of them.
    residual_checks: list[ResidualCheck]
    # With several responses, each one's own. The priors are checked for the whole fit.
    parts: dict[str, "Checks"] = field(default_factory=dict)

    @property
    def residuals(self) -> ResidualCheck | None:
        """Of the outcome with the clearest fault, since one outcome's fault shows in the others."""
        return min(self.residual_checks, key=lambda check: check.least_p_value, default=None)


def run_checks(study: Study, plan: FitPlan, fit: Fit, pointwise: Pointwise | None) -> Checks:
    power_scaling = power_scaling_table(plan.model, fit, pointwise)

    def of_response(part: FitPlan, rows: Pointwise | None) -> Checks:
        rng = np.random.default_rng(seed_for(fit.tuning.seed, "checks"))
        return Checks(
            predictive_check(part.model, fit.draws, rng, tails=rows.tails if rows else None),
            power_scaling,
            r_squared(part.model, fit.draws),
            residual_checks(study.about(part), part, fit.draws, rows) if rows else [],
        )

    if not plan.parts:
        return of_response(plan, pointwise)
    parts = {
        response: of_response(part, psis.pointwise(part.model, fit, False))
        for response, part in plan.parts.items()
    }
    return Checks(None, power_scaling, None, [], parts)
