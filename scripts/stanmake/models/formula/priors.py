"""Prior distributions, in Stan's spelling."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stanmake import late
from stanmake.data.expressions import evaluate, parse
from stanmake.data.functions import Scope
from stanmake.data.nodes import Call, flag
from stanmake.data.parser import read_tree
from stanmake.errors import UserError, shorten, suggest
from stanmake.models.base import PriorRow

# In the order of stan/formula/priors.stan. Only locations and bounds may be zero or negative.
ARGUMENTS = {
    "flat": (),
    "normal": ("location", "scale"),
    "student_t": ("df", "location", "scale"),
    "cauchy": ("location", "scale"),
    "exponential": ("rate",),
    "gamma": ("shape", "rate"),
    "lognormal": ("location", "scale"),
    "beta": ("a", "b"),
    "inv_gamma": ("shape", "scale"),
    "uniform": ("low", "high"),
    "lkj": ("eta",),
    "dirichlet": ("concentration",),
}
# Priors that many slopes share, with brms's arguments and defaults. No par_ratio is 0.
SHRINKING = {
    "horseshoe": {
        **{"df": 1.0, "scale_global": 1.0, "df_global": 1.0, "scale_slab": 2.0, "df_slab": 4.0},
        **{"par_ratio": 0.0, "autoscale": 1.0},
    },
    "R2D2": {"mean_R2": 0.5, "prec_R2": 2.0, "cons_D2": 0.5, "autoscale": 1.0},
}
ANY_SIGN = ("location", "low", "high")
POSITIVE = ("exponential", "gamma", "lognormal", "inv_gamma")
RANGES = {
    "identity": (-np.inf, np.inf),
    "log": (0, np.inf),
    "logm1": (1, np.inf),
    "logit": (0, 1),
    "logitm1": (1, 2),
    "signed": (-1, 1),
}


@dataclass(frozen=True)
class Prior:
    name: str
    arguments: tuple[float, ...] = ()
    given: bool = False
    # The default that a given prior displaces.
    in_place_of: "Prior | None" = field(default=None, compare=False)

    def __str__(self) -> str:
        if self.shrinks:
            changed = (
                pair for pair in self.options.items() if pair not in SHRINKING[self.name].items()
            )
            given = (f"{n} = {'FALSE' if n == 'autoscale' else f'{v:.15g}'}" for n, v in changed)
            return f"{self.name}({', '.join(given)})"
        arguments = ", ".join(f"{value + 0:.15g}" for value in self.arguments)
        return f"{self.name}({arguments})" if arguments else self.name

    @property
    def is_flat(self) -> bool:
        return self.name == "flat"

    @property
    def shrinks(self) -> bool:
        return self.name in SHRINKING

    @property
    def options(self) -> dict[str, float]:
        """The arguments of a prior that `shrinks`, by name."""
        return dict(zip(SHRINKING[self.name], self.arguments, strict=True))

    @property
    def bounds(self) -> tuple[float, float]:
        if self.name == "uniform":
            return self.arguments[0], self.arguments[1]
        if self.name == "beta":
            return RANGES["logit"]
        return RANGES["log" if self.name in POSITIVE else "identity"]

    def row(self, parameter: str, applies_to: str = "") -> PriorRow:
        return PriorRow(parameter, str(self), "given" if self.given else "default", applies_to)

    @property
    def stan_kind(self) -> int:
        return list(ARGUMENTS).index(self.name)

    @property
    def stan_arguments(self) -> list[float]:
        return [*self.arguments, 0.0, 0.0, 0.0][:3]

    def call(self, method: str, *values: Any) -> Any:
        """A method of the same distribution in scipy.stats."""
        stats = late.module("scipy.stats")
        a, b, c = self.stan_arguments
        distribution, arguments = {
            "normal": lambda: (stats.norm, (a, b)),
            "student_t": lambda: (stats.t, (a, b, c)),
            "cauchy": lambda: (stats.cauchy, (a, b)),
            "exponential": lambda: (stats.expon, (0, 1 / a)),
            "gamma": lambda: (stats.gamma, (a, 0, 1 / b)),
            "lognormal": lambda: (stats.lognorm, (b, 0, np.exp(a))),
            "beta": lambda: (stats.beta, (a, b)),
            "inv_gamma": lambda: (stats.invgamma, (a, 0, b)),
            "uniform": lambda: (stats.uniform, (a, b - a)),
        }[self.name]()
        return getattr(distribution, method)(*values, *arguments)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        return np.zeros_like(values) if self.is_flat else self.call("logpdf", values)

    def draw(self, count: int, rng: np.random.Generator, link: str = "identity") -> np.ndarray:
        """Draws from the part that lies in a link's range."""
        if self.is_flat:
            return rng.uniform(*RANGES[link], count)
        low, high = self.call("sf", np.array(RANGES[link][::-1]))
        return self.call("isf", rng.uniform(low, high, count))

    def as_normal(self, near: float) -> tuple[float, float]:
        """The mean and precision of a normal that pulls about as this prior does at `near`."""
        if self.is_flat:
            return 0.0, 0.0
        if np.isfinite(self.bounds[0]):
            low, middle, high = self.call("ppf", np.array([0.16, 0.5, 0.84]))
            return middle, 4 / max(high - low, abs(near - middle)) ** 2
        location, scale = self.arguments[-2:]
        if self.name == "normal":
            return location, scale**-2
        df = self.arguments[0] if self.name == "student_t" else 1
        return location, (df + 1) / (df * scale**2 + (near - location) ** 2)


FLAT = Prior("flat")


class _NumbersOnly(Scope):
    def lookup(self, name: str) -> Any:
        raise UserError(f"a prior's arguments are numbers, and '{name}' is not one.")


def read_prior(text: str) -> Prior:
    match = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\))?\s*;?", text, re.DOTALL)
    if not match:
        raise UserError(f"cannot read the prior '{shorten(text)}'. Write one like normal(0, 1).")
    name = match[1].lower()
    if shrinking := next((own for own in SHRINKING if own.lower() == name), None):
        return _read_shrinking(shrinking, match[2] or "")
    if name not in ARGUMENTS:
        raise UserError(f"unknown prior '{match[1]}'. {suggest(name, [*ARGUMENTS, *SHRINKING])}")
    usage = f"{name}({', '.join(ARGUMENTS[name])})"
    values = evaluate(parse(f"[{match[2] or ''}]"), _NumbersOnly())
    # Dirichlet takes one concentration for all its shares, or one for each.
    wanted = ARGUMENTS[name] * max(values.size, 1) if name == "dirichlet" else ARGUMENTS[name]
    if values.shape != (len(wanted),) or values.dtype == object:
        raise UserError(f"'{shorten(text)}' has the wrong arguments. Write {usage}.")
    for argument, value in zip(wanted, values, strict=True):
        if not abs(value) < 1e100 or (argument not in ANY_SIGN and value < 1e-100):
            need = "a finite number" if argument in ANY_SIGN else "finite and above 0"
            raise UserError(f"in '{shorten(text)}', {argument} must be {need}: {usage}.")
    if name == "uniform" and values[0] >= values[1]:
        raise UserError(f"in '{shorten(text)}', low must be below high: {usage}.")
    return Prior(name, tuple(map(float, values)), given=True)


def _read_shrinking(name: str, arguments: str) -> Prior:
    call, options = read_tree(f"{name}({arguments})"), dict(SHRINKING[name])
    if not isinstance(call, Call) or call.function != name:
        raise UserError(f"cannot read the prior. Write {name}({', '.join(options)}).")
    # In brms, main says which of several classes of parameter holds the arguments.
    for option, node in call.bind(*options, "main", required=0).items():
        if option == "autoscale":
            options[option] = float(flag(node))
        elif option != "main" and (option, str(node)) != ("par_ratio", "NULL"):
            value, most = evaluate(node, _NumbersOnly()), 1 if option == "mean_R2" else 1e6
            if np.size(value) != 1 or isinstance(value, str) or not 1e-12 < value < most:
                raise UserError(f"in {name}(), {option} is one number from 0 to {most:,.0f}.")
            options[option] = float(value)
    return Prior(name, tuple(options.values()), given=True)


def rounded(name: str, *arguments: float) -> Prior:
    """A default prior whose last argument is a scale, in the few digits that the report prints."""
    digits = 2 - int(np.floor(np.log10(arguments[-1])))
    df = arguments[:-2]
    return Prior(name, (*df, *(float(round(value, digits)) for value in arguments[-2:])))
