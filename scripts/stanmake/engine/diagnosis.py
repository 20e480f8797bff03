"""Whether a run of the sampler can be trusted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanmake.engine import mixing
from stanmake.errors import counted

LARGEST_R_HAT = 1.01
ESS_A_CHAIN = 100
LOW_BFMI = 0.3
# Few enough to stay in the processor's cache.
DRAWS_AT_ONCE = 100_000
# Separate solutions are looked for among so many parameters, those with the largest R-hat.
MOST_SUSPECTS = 20
# A chain with this many effective draws by itself has explored all that it can reach.
ESS_OF_A_SETTLED_CHAIN = 30


@dataclass
class Diagnosis:
    chains: int
    divergences: int
    max_r_hat: float
    min_ess_bulk: float
    min_ess_tail: float
    treedepth_hits: int
    min_bfmi: float
    worst_parameter: str
    # A parameter in which chains have settled on values that do not overlap.
    parted_in: str = ""

    @property
    def ess_shortfall(self) -> float:
        return ESS_A_CHAIN * self.chains / max(min(self.min_ess_bulk, self.min_ess_tail), 1)

    def faults(self) -> list[str]:
        found = []
        if self.divergences:
            found.append(counted(self.divergences, "divergent transition"))
        if not self.max_r_hat < LARGEST_R_HAT:
            found.append(f"R-hat of {self.max_r_hat:.3f} for {self.worst_parameter}")
        if self.ess_shortfall > 1:
            least = min(self.min_ess_bulk, self.min_ess_tail)
            found.append(f"only {least:.0f} effective draws, of {ESS_A_CHAIN * self.chains} needed")
        return found


def convergence(parameters: dict[str, np.ndarray], chains: int) -> pd.DataFrame:
    """R-hat and effective sample sizes. A constant, or a value that is not finite, has none."""
    every = list(parameters.values())
    varying = [n for n, values in enumerate(every) if np.isfinite(values).all() and np.ptp(values)]
    rows = np.full((len(every), 3), np.nan)
    step = max(1, DRAWS_AT_ONCE // len(every[0])) if every else 1
    for first in range(0, len(varying), step):
        block = varying[first : first + step]
        values = np.array([every[n] for n in block], dtype=float)
        rows[block] = mixing.measures(values.reshape(len(block), chains, -1))
    return pd.DataFrame(rows, list(parameters), ["ess_bulk", "ess_tail", "r_hat"])


def monte_carlo_error(values: np.ndarray, chains: int) -> float:
    """The standard error of the draws' mean."""
    if not np.isfinite(values).all():
        return np.nan
    if (spread := values.std(ddof=1)) == 0:
        return 0.0
    [size] = mixing.effective_size(mixing.split((values / spread).reshape(1, chains, -1)))
    return float(spread / np.sqrt(size))


def has_separate_solutions(by_chain: np.ndarray) -> bool:
    """Whether each chain mixes well, yet some lie wholly above the rest."""
    lows, highs = np.quantile(by_chain[np.argsort(by_chain.mean(axis=1))], [0.01, 0.99], axis=1)
    if not (lows[1:] > np.maximum.accumulate(highs)[:-1]).any() or not (highs > lows).all():
        return False
    return bool(mixing.measures(by_chain[:, None])[:, 0].min() > ESS_OF_A_SETTLED_CHAIN)


def diagnose(
    parameters: dict[str, np.ndarray],
    table: pd.DataFrame,
    statistics: dict[str, np.ndarray],
    chains: int,
    max_treedepth: int,
) -> Diagnosis:
    energy = statistics["energy__"].reshape(chains, -1)
    with np.errstate(all="ignore"):
        bfmi = (np.square(np.diff(energy)).mean(axis=1) / energy.var(axis=1, ddof=1)).min()
    # If nothing at all moved, the sampler was stuck.
    known = table.dropna(how="all").fillna({"r_hat": np.inf})
    suspects = known["r_hat"][known["r_hat"] > LARGEST_R_HAT].nlargest(MOST_SUSPECTS).index
    parted = (n for n in suspects if has_separate_solutions(parameters[n].reshape(chains, -1)))
    return Diagnosis(
        chains=chains,
        divergences=int(statistics["divergent__"].sum()),
        max_r_hat=float(known["r_hat"].max()) if len(known) else np.inf,
        min_ess_bulk=float(known["ess_bulk"].min()) if len(known) else 0.0,
        min_ess_tail=float(known["ess_tail"].min()) if len(known) else 0.0,
        treedepth_hits=int((statistics["treedepth__"] >= max_treedepth).sum()),
        min_bfmi=float(bfmi),
        worst_parameter=str(known["r_hat"].idxmax()) if len(known) else "every parameter",
        parted_in=next(parted, ""),
    )
