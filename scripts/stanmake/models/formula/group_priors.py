"""The priors of a group term's sds."""

import numpy as np

from stanmake.models.formula.covariance import Covariance
from stanmake.models.formula.parameters import Scalar
from stanmake.models.formula.priors import rounded
from stanmake.models.formula.terms.base import Context


def effect_unit(context: Context) -> float:
    """A sizeable difference between groups."""
    if context.products:
        return context.scale.unit
    # With no coefficient to carry the response's level, the effects have to.
    return float(np.hypot(context.scale.unit, context.scale.location))


def sd_scalars(
    names: list[str], own: Covariance, slopes: np.ndarray, size: float, context: Context
) -> tuple[Scalar, ...]:
    """For each block and stratum. An sd of 1 gives effects of `size`."""
    spreads = slopes.std(axis=0)
    varies = spreads > 0
    # An intercept at zero varies the more between groups, the farther zero is from the data.
    reach = np.sqrt(1 + np.sum((slopes.mean(axis=0)[varies] / spreads[varies]) ** 2))
    typical = effect_unit(context) * np.where(varies, 1 / np.where(varies, spreads, 1), reach)
    sds = []
    for number, name in enumerate(names):
        column = number // len(own.strata)
        block, sd = own.blocks[column], typical[column] / size
        keys = [f"sd_{own.group}_{block}"]
        if block == "Intercept":
            keys.insert(0, f"sd_{own.group}")
        # A stratum's own name comes before that of its block in all strata.
        ranks = [keys] if name in keys else [[name], keys]
        default = rounded("student_t", 3, 0, 2.5 * sd)
        prior = context.book.choose(default, "log", *ranks, classes=["sd"])
        sds.append(Scalar(name, "log", prior, sd))
    return tuple(sds)
