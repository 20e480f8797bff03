"""Link functions, in NumPy and as Stan text."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Link:
    forward: Function
    inverse: Function
    stan_inverse: str
    # Precise forms of log(mu) and log(1 - mu), where the plain ones lose their tails.
    log_inverse: Function | None = None
    log_complement: Function | None = None
    # Where the link is a quantile function: that distribution's variance, if it has one.
    latent_variance: float | None = None
    # How an equation writes it, where that is not as a call of its name.
    written: str = ""


def _log_expit(eta: np.ndarray) -> np.ndarray:
    # Several times quicker than SciPy's, which matters at rows times draws.
    return np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, "eta", written="{}"),
    "log": Link(np.log, np.exp, "exp(eta)", lambda eta: eta),
    "logm1": Link(
        lambda mu: np.log(mu - 1),
        lambda eta: 1 + np.exp(eta),
        "(1 + exp(eta))",
        written="log({} − 1)",
    ),
    "logitm1": Link(
        lambda mu: special.logit(mu - 1),
        lambda eta: 1 + special.expit(eta),
        "(1 + inv_logit(eta))",
        written="logit({} − 1)",
    ),
    "tan_half": Link(
        lambda mu: np.tan(mu / 2),
        lambda eta: 2 * np.arctan(eta),
        "(2 * atan(eta))",
        written="tan({} / 2)",
    ),
    "inverse": Link(np.reciprocal, np.reciprocal, "inv(eta)"),
    "sqrt": Link(np.sqrt, np.square, "square(eta)"),
    "softplus": Link(
        lambda mu: mu + np.log(-np.expm1(-mu)), lambda eta: -_log_expit(-eta), "log1p_exp(eta)"
    ),
    "logit": Link(
        special.logit,
        special.expit,
        "inv_logit(eta)",
        _log_expit,
        lambda eta: _log_expit(-eta),
        np.pi**2 / 3,
    ),
    "probit": Link(
        special.ndtri,
        special.ndtr,
        "Phi(eta)",
        special.log_ndtr,
        lambda e: special.log_ndtr(-e),
        1.0,
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        "inv_cloglog(eta)",
        log_complement=lambda eta: -np.exp(eta),
        latent_variance=np.pi**2 / 6,
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: 0.5 + np.arctan(eta) / np.pi,
        "(0.5 + atan(eta) / pi())",
    ),
}
LOGARITHMS = ("log", "log2", "log10", "log1p")
REAL_LINKS = ("identity", "log", "inverse", "softplus")
COUNT_LINKS = ("log", "identity", "sqrt", "softplus")
POSITIVE_LINKS = ("log", "inverse", "identity", "softplus")
UNIT_LINKS = ("logit", "probit", "cloglog", "cauchit")


def linked(link: str, parameter: str) -> str:
    """The left side of a parameter's equation."""
    return (LINKS[link].written or link + "({})").format(parameter)
