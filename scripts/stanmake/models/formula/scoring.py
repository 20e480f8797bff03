"""What a formula model's pointwise scores are of, so that only like is ranked against like."""

import numpy as np

from stanmake.files import digest
from stanmake.models.base import Scoring
from stanmake.models.formula.response import Response, Rows


def read_scoring(response: Response, rows: Rows) -> tuple[Scoring, np.ndarray | None]:
    """And what takes each row's score back to the table's scale, if the response was changed."""
    raw = rows["raw"] if rows["raw"].dtype == object else rows["raw"].astype(float)
    atoms = np.isin(rows["y"], response.family.atoms)
    censored = rows.get("censored", np.zeros(len(raw), dtype=bool))
    weights = rows.get("weights", np.ones(len(raw)))
    log_jacobian = None
    if response.scale and response.scale.steps:
        # A probability, unlike a density, is the same on every scale.
        log_jacobian = weights * np.where(
            censored | atoms, 0, response.scale.log_jacobian(rows["y"])
        )
    # The square root of a zero has an infinite density on the original scale.
    is_stuck = log_jacobian is not None and not np.isfinite(log_jacobian).all()
    measure = digest(atoms) if atoms.any() else "density"
    scoring = Scoring(
        response=digest(raw),
        measure="probability" if response.family.support.discrete else measure,
        weights=digest(weights) if (weights != 1).any() else "",
        censoring=digest(censored, _ends(response, rows)) if censored.any() else "",
        scale=response.text if is_stuck else "",
    )
    return scoring, None if is_stuck else log_jacobian


def _ends(response: Response, rows: Rows) -> list[np.ndarray]:
    ends = [response.original(rows[f"censor_{end}"][rows["censored"]]) for end in ("low", "high")]
    # The same limits, back from a transformed scale, can differ in their last digits.
    return [np.where(np.isfinite(end) & (end != 0), end, 0).astype(np.float32) for end in ends]
