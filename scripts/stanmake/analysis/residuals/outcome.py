"""What residuals are tested against, and what a test finds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal[
    "curvature",
    "unequal_spread",
    "grouping",
    "autocorrelation",
    "outliers",
    "dispersion",
    "zeros",
    "distribution",
]
FITTED = "fitted values"


@dataclass(frozen=True)
class Covariate:
    """A value for each row of the table. A gap is NaN, or the code -1."""

    name: str
    values: np.ndarray
    # For a category, whose values are codes: its labels.
    levels: tuple[str, ...] = ()
    # Whether the model's mean already has a term for it, and whether that is a group's.
    is_in_mean: bool = False
    is_group: bool = False
    # Whether the values are the column's logarithms, as in the model.
    is_logged: bool = False

    def known(self, rows: np.ndarray) -> np.ndarray:
        return self.values[rows] >= 0 if self.levels else np.isfinite(self.values[rows])


@dataclass(frozen=True)
class Against:
    covariates: tuple[Covariate, ...] = ()
    time: Covariate | None = None
    space: tuple[Covariate, ...] = ()

    @property
    def numbers(self) -> list[Covariate]:
        return [covariate for covariate in self.covariates if not covariate.levels]

    @property
    def categories(self) -> list[Covariate]:
        return [covariate for covariate in self.covariates if covariate.levels]


@dataclass(frozen=True, eq=False)
class Outcome:
    """One test's result."""

    kind: Kind
    # What it looked for, since a kind may have several tests: see TESTS in causes.py.
    test: str
    subject: str
    p_value: float
    # How large the departure is, on the scale of the test's least size.
    size: float
    # The form that the departure takes, and a number that describes it to users.
    form: str = ""
    value: float = np.nan
    # What the model expects `value` to be, where that is not plain.
    expected: float = np.nan
    # A second column: the number whose slope differs, or the series that time runs within.
    partner: str = ""
    rows: tuple[int, ...] = ()

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.test, self.subject, self.partner
