"""Where the pilot starts a non-linear formula, which can have many optima or flat stretches."""

import numpy as np

from stanmake.models.formula.tuning.penalised_fit import PenalisedFit

PRIOR_DRAWS = 200
# So many of the best draws are improved, besides the priors' centres, each by so many rounds.
RIVALS = 4
ROUNDS = 15


def start_curves(fit: PenalisedFit) -> None:
    """Moves the fit to the best optimum that is found from the priors."""
    curves = [response.structure for response in fit.responses if response.structure.nonlinear]
    if not curves:
        return
    unknowns, coefficients, rng = fit.unknowns, fit.joint.coefficients, np.random.default_rng(0)
    draws = np.outer(fit.coefficients, np.ones(PRIOR_DRAWS))
    # Wide priors hide small values, so most draws are pulled towards the centre.
    pull = 10 ** rng.uniform(-2, 0.5, draws.shape).clip(max=0)
    for predictor in (predictor for curve in curves for predictor in curve.means):
        span = fit.joint.layout.spans[predictor.coefficients.key]["coefficients"]
        for k in range(span.start, span.stop):
            if not (prior := coefficients[k].prior).is_flat:
                draws[k] += pull[k] * (prior.draw(PRIOR_DRAWS, rng) - draws[k])
    starts = np.outer(np.ones(PRIOR_DRAWS), fit.values)
    starts[:, unknowns.coefficients] = (unknowns.whitening @ draws).T
    free = fit.free.copy()
    best = np.argsort([-fit.log_lik(start, free) for start in starts])
    held = {sd for bundle in unknowns.bundles for sd in bundle.sds}
    found = []
    for start in (fit.values, *starts[best[:RIVALS]]):
        fit.values, fit.free = start, free.copy()
        fit.converge(held, ROUNDS)
        pairs = zip(coefficients, fit.coefficients, strict=True)
        height = fit.log_lik(fit.values, fit.free)
        height += sum(float(c.prior.log_density(np.clip(at, *c.bounds))) for c, at in pairs)
        found.append((np.nan_to_num(height, nan=-np.inf), fit.values, fit.free))
    _, fit.values, fit.free = max(found, key=lambda rival: rival[0])
