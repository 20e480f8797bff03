"""What a model can say of how far its data and its priors settle its parameters."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Caution:
    """Something that the data cannot settle, seen before any sampling."""

    kind: Literal["separation", "unidentified"]
    subject: str
    # The cause, and the edit that would mend it.
    text: str
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class PriorPart:
    """One parameter's own prior, at the posterior's draws of what that prior is on."""

    parameter: str
    prior: str
    is_default: bool
    values: np.ndarray
    log_density: np.ndarray
    # The values on a scale on which the prior is standard normal.
    scores: np.ndarray
    # A key of `priors` and a value for it that would leave more to the data.
    wider: tuple[str, str]
    # Where the prior ends though the parameter could go on.
    limits: tuple[float, ...] = ()
    # For a slope: its term in the formula.
    term: str = ""
    # Where it can be moved with no bounds: its vector among the draws, and its row there.
    place: tuple[str, int] | None = None


@dataclass(frozen=True)
class Remark:
    """What a part of a model says of its own posterior."""

    kind: str
    subject: str
    text: str
