"""A non-linear parameter's scale. The data cannot give it, so the user's prior does."""

from collections.abc import Sequence

import numpy as np

from stanmake.errors import UserError
from stanmake.models.formula.columns import claims
from stanmake.models.formula.prior_book import Entry
from stanmake.models.formula.scales import Scale
from stanmake.models.formula.syntax import INTERCEPT
from stanmake.models.formula.terms.base import Context
from stanmake.models.formula.terms.coefficients import intercept_keys

# A default slope has a prior sd of this many units.
UNITS_A_PRIOR = 2.5


def scale_from_prior(context: Context, parameters: Sequence[str]) -> Scale:
    entries = _level_priors(context)
    if not entries:
        raise UserError(_asking(context, parameters))
    for entry in entries:
        if entry.prior.is_flat or entry.prior.name == "lkj":
            raise entry.refuse(
                f"{entry.key} needs a prior that says roughly where it lies, such as "
                "normal(100, 50), since the search for a non-linear curve starts there."
            )
    quantiles = [entry.prior.call("ppf", np.array([0.16, 0.5, 0.84])) for entry in entries]
    low, middle, high = np.mean(quantiles, axis=0)
    # However well the level is known, a predictor or a group may change it by its own size.
    return Scale(float(middle), float(max((high - low) / 2, abs(middle) / UNITS_A_PRIOR)))


def _level_priors(context: Context) -> list[Entry]:
    """Those of the intercept; or, with none, of the coefficients that stand in for it."""
    book, prefix, products = context.book, context.prefix, claims(context.formula)[1]
    if INTERCEPT in products:
        return [entry] if (entry := book.find(intercept_keys(prefix))) else []
    columns = context.design(products).columns
    found = (
        book.find([prefix + c.name], [prefix + c.term], classes=[f"{prefix}slopes"])
        for c in columns
    )
    return [entry for entry in found if entry]


def _asking(context: Context, parameters: Sequence[str]) -> str:
    has_intercept = INTERCEPT in claims(context.formula)[1]
    key = context.prefix + ("Intercept" if has_intercept else "slopes")
    return (
        f"{key} needs a prior, as each parameter of a non-linear formula does "
        f"({', '.join(parameters)}). Say roughly where it lies, in its own units: "
        f'priors: {{{key}: "normal(100, 50)"}}, or "lognormal(0, 1)" if it must be positive.'
    )
