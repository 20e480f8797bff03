"""How firmly draws settle a direction, allowing for how many directions were looked at."""

import math
from collections.abc import Sequence

import numpy as np

# With fewer draws than this on the far side, their count says too little of the tail.
FEW_DRAWS = 5
# One or two comparisons are each a question of their own, and not a search.
FEWEST_SEARCHED = 3


def doubt(draws: np.ndarray, null: float = 0.0) -> float:
    """Twice the probability of the less likely side: 1 for a toss-up, near 0 for a sure sign."""
    if np.isnan(draws).any() or (draws == null).all():
        return 1.0
    away = (draws - null) * (1 if np.median(draws) > null else -1)
    across = int((away <= 0).sum())
    counted = min(1.0, 2 * (across + 0.5) / (len(away) + 1))
    near, median = np.quantile(away, [0.025, 0.5])
    if across >= FEW_DRAWS or not 0 < median - near < np.inf:
        return counted
    # Among hundreds of effects, the tail must be told apart beyond the last draw.
    return min(counted, math.erfc(1.96 * median / (median - near) / math.sqrt(2)))


def is_settled(own_doubt: float, mass: float, searched: int = 1) -> bool:
    """For the clearest of `searched` comparisons, by Bonferroni's bound."""
    return own_doubt * (searched if searched >= FEWEST_SEARCHED else 1) < 1 - mass


def rivals(doubts: Sequence[float], mass: float) -> list[int]:
    """Among how many each one is the clearest, once clearer ones are settled (Holm's steps)."""
    counts, left = [0] * len(doubts), len(doubts)
    is_stepping = True
    for place in np.argsort(doubts, kind="stable").tolist():
        counts[place] = left
        is_stepping = is_stepping and is_settled(doubts[place], mass, left)
        left -= is_stepping
    return counts
