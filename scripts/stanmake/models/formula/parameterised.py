"""What a formula model says of its parameters, whether it has one response or several."""

import numpy as np

from stanmake.models.base import Abilities, Draws, Model, PriorRow, StanData, Variable
from stanmake.models.evidence import PriorPart, Remark
from stanmake.models.formula import describe, prior_parts
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.structure import Terms

PLACEHOLDER_DRAWS = 3


class Parameterised(Model):
    """Draws are always those of the whole model, `joint`. It reports on the terms in `own`."""

    can = Abilities()
    draws_own_priors = True

    def __init__(self, joint: Joint, own: Terms) -> None:
        self.joint, self.own = joint, own
        self.has_other_parameterisation = bool(own.groups) or any(t.has_basis for t in own.terms)
        self.methods = tuple(dict.fromkeys(text for term in own.terms for text in term.methods))

    def least_adapt_delta(self, data: StanData) -> float:
        return float(data["least_adapt_delta"])

    def variables(self, draws: Draws) -> list[Variable]:
        return self.own.variables(draws)

    def placeholder_draws(self) -> Draws:
        joint, ones = self.joint, np.ones(PLACEHOLDER_DRAWS)
        draws = {name: np.zeros((size, len(ones))) for name, size in joint.layout.sizes.items()}
        draws["coefficients"] = np.outer([c.start for c in joint.coefficients], ones)
        draws["scalars"] = np.outer([scalar.start for scalar in joint.scalars], ones)
        return draws

    def log_prior(self, draws: Draws) -> np.ndarray:
        """Without the group effects' density, which belongs to the model's structure."""
        parts = self.joint.layout.split(draws)
        return np.asarray(sum(term.log_prior(parts[term.key]) for term in self.own.terms))

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        terms = self.joint.terms
        apart = {term.key: term.prior_draws(count, rng) for term in terms}
        return self.joint.layout.join({term.key: term.prior_given(apart, rng) for term in terms})

    def prior_rows(self) -> list[PriorRow]:
        return describe.prior_rows(self.own)

    def prior_parts(self, draws: Draws) -> list[PriorPart]:
        return prior_parts.prior_parts(self.joint, draws)

    def effect_densities(self, draws: Draws) -> dict[str, np.ndarray]:
        return prior_parts.effect_densities(self.joint, draws)

    def remarks(self, draws: Draws) -> list[Remark]:
        parts = self.joint.layout.split(draws)
        return [remark for term in self.own.terms for remark in term.remarks(parts[term.key])]

    def saved_variables(self) -> list[str]:
        """Latent values are kept only where predictions need them."""
        draws = self.placeholder_draws()
        parts = self.joint.layout.split(draws)
        needed = [t for t in self.own.terms if t.has_basis]
        latent = {v.name for term in needed for v in term.variables(parts[term.key])}
        return [v.name for v in self.variables(draws) if v.role != "latent" or v.name in latent]

    def why_no_prior_draws(self) -> str:
        flat = [name for term in self.joint.terms for name in term.improper()]
        return f"{flat[0]} has a flat prior, which cannot be drawn from" if flat else ""
