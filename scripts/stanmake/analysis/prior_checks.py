"""A model under its priors alone."""

from dataclasses import dataclass, field, replace

import numpy as np

from stanmake.analysis.predictive import PredictiveCheck, predictive_check
from stanmake.engine.cmdstan import StanRefused
from stanmake.engine.sampling import Sampling, first_tuning
from stanmake.engine.store import Store
from stanmake.errors import UserError
from stanmake.files import seed_for
from stanmake.models.base import Draws, thinned

DRAWS = 100


@dataclass
class PriorCheck:
    check: PredictiveCheck | None
    why_skipped: str = ""
    # With several responses, each one's own.
    parts: dict[str, "PriorCheck"] = field(default_factory=dict)


def draw_from_prior(sampling: Sampling, store: Store, count: int) -> Draws:
    """Exactly, where the model can; otherwise by Stan with every row left out."""
    model, first = sampling.model, first_tuning(sampling.sampler)
    if model.draws_own_priors:
        try:
            return model.prior_draws(count, np.random.default_rng(seed_for(first.seed, "prior")))
        except UserError as error:
            raise StanRefused(str(error)) from None
    # Ten draws of the chain for each that is kept leaves them all but independent.
    length = max(first.draws, 10 * count // sampling.sampler.chains)
    tuning = replace(first, draws=length, seed=seed_for(first.seed, "prior"))
    fit = sampling.fit(tuning, np.zeros(model.rows, dtype=bool), store)
    if faults := fit.diagnosis.faults():
        raise StanRefused(f"the prior alone could not be sampled ({faults[0]}); it may be flat")
    return thinned(fit.draws, count)


def prior_check(sampling: Sampling, store: Store) -> PriorCheck:
    if reason := sampling.model.why_no_prior_draws():
        return PriorCheck(None, reason)
    if not sampling.model.can.y_rep:
        return PriorCheck(None, "the program has no y_rep")
    try:
        draws = draw_from_prior(sampling, store, DRAWS)
    except StanRefused as error:
        return PriorCheck(None, str(error).rstrip("."))
    rng = np.random.default_rng(seed_for(sampling.sampler.seed, "prior check"))
    if responses := sampling.model.responses:
        parts = {
            name: PriorCheck(predictive_check(part.model, draws, rng, posterior=False))
            for name, part in responses.items()
        }
        return PriorCheck(None, parts=parts)
    check = predictive_check(sampling.model, draws, rng, posterior=False)
    return PriorCheck(check, "" if check else "no single input is the response")
