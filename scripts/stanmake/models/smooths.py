"""A fitted curve or surface, as tables, findings and figures see it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from stanmake.data.table import Table


class Smooth(ABC):
    """A function of one or two inputs in a linear predictor: one term, in one level of its `by`."""

    # As in `s(x)` or `s(x):site[a]`.
    name: str
    # As typed, such as `x` or `log(x)`.
    inputs: tuple[str, ...]
    # The column that multiplies it or that it is one level of, and that level.
    by: str
    level: str
    # The parameter that it adds to (`mu`, `sigma`, `top`), and on which scale.
    parameter: str
    link: str
    function_count: int
    # Whether a user's k limits how much it can bend; otherwise its functions suit the data.
    has_fixed_size: bool
    # Whether distance is measured alike along its inputs.
    is_isotropic: bool
    # The names of the smooths that `values` adds up: itself, and those of some of its inputs.
    summed: tuple[str, ...]
    # Whether a wider smooth has it among its `summed`, since the data can hardly part the two.
    is_within_another: bool
    # Whether its inputs also act on the parameter through terms that are not in the sum.
    is_partial: bool

    @abstractmethod
    def places(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Rows by inputs, and what the function is multiplied by in each row."""

    @abstractmethod
    def values(self, points: np.ndarray, draws: dict[str, np.ndarray]) -> np.ndarray:
        """Points by draws."""

    @abstractmethod
    def freedom(self, draws: dict[str, np.ndarray]) -> float:
        """Its own effective degrees of freedom."""

    @abstractmethod
    def shortfall(self, draws: dict[str, np.ndarray]) -> str:
        """How its basis fails the fitted length-scale, in words. Empty if it does not."""

    @abstractmethod
    def enlarged(self, draws: dict[str, np.ndarray]) -> dict[str, Any]:
        """The model's keys with a larger basis for it. Empty if there can be none."""
