"""What a term may offer the pilot fit, and what it is shown in return. Both are optional."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from stanmake.models.base import StanData
from stanmake.models.formula.parameters import Layout, Parts
from stanmake.models.formula.response import Rows


@runtime_checkable
class Penalised(Protocol):
    """A term with a basis, whose weights are independent normals that share a few sds.

    The sampler's geometry makes such weights as it does group effects, and adds their density.
    """

    def penalties(self) -> list[tuple[int, int]]:
        """For each run of its weights in turn: which of its scalars is their sd, and how many.

        The scalar -1 stands for an sd of 1.
        """


@dataclass(frozen=True)
class Tuned:
    """What a term has made of a round of the pilot. Whatever it leaves out stays as it is."""

    # Inputs of its Stan piece. Those of the last round are used.
    data: StanData = field(default_factory=dict)
    # The centres and spreads of its scalars, free of their bounds.
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None
    # The prior sds of its basis's weights at that centre.
    weight_sds: np.ndarray | None = None
    # Arrays that the next round takes in place of the response's own, such as offsets_mu.
    rows: Rows = field(default_factory=dict)
    # Values z and weights w by row. The next round takes its response's log-likelihood to be
    # -w (z - eta)² / 2 in its predictor, and leaves the family's constants as they are.
    working: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class Seen:
    """A round of the pilot, from one term's point of view."""

    layout: Layout
    # Every term's estimated coefficients, scalars, effects and weights, as one draw.
    parts: Parts
    # Its response's rows as Stan has them, and its predictor's name in their keys.
    rows: Rows
    target: str
    # Those rows by its own shifts.
    shifts: sparse.csr_array
    # By row: the predictor, and the log-likelihood's slope and curvature in it. These are for
    # the rows that the round was fitted to, with any that `Tuned.rows` replaced.
    eta: np.ndarray
    gradient: np.ndarray
    weights: np.ndarray
    # The same slope and curvature for Stan's own rows, at any value of the predictor.
    derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # With all else integrated out, the weights w of its basis have the log-likelihood
    # score @ w - w @ info @ w / 2.
    info: np.ndarray
    score: np.ndarray
    # What it answered in the round before.
    before: Tuned | None
    non_centred: bool


@runtime_checkable
class Tunable(Protocol):
    """A term that tunes its own Stan piece. It is asked after each round of the pilot."""

    def tune(self, seen: Seen) -> Tuned: ...
