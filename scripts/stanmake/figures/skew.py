"""When values need a logarithmic axis. Planning reads this, so it draws nothing."""

import numpy as np

FEWEST_TO_JUDGE = 12
LEAST_FOLD = 50


def is_very_skewed(values: np.ndarray) -> bool:
    """Whether a linear axis would squeeze three quarters of the values into a seventh of itself."""
    values = values[np.isfinite(values)]
    if len(values) < FEWEST_TO_JUDGE or values.min() < 0 or values.max() == 0:
        return False
    is_wide = values.max() >= LEAST_FOLD * values[values > 0].min()
    return bool(is_wide and np.quantile(values, 0.75) - values.min() < np.ptp(values) / 7)
