"""Answers that owe nothing to stanmake: SciPy's densities, integrated by importance sampling."""

import numpy as np
from scipy import optimize, special, stats

# A mean from 1,000 effective draws has an error of 0.032 sd, and an sd of 2 to 4% of itself.
MEAN_TOLERANCE = 0.13
SD_TOLERANCE = 0.12
SCALES = {
    "real": (lambda u: u, lambda u: 0 * u),
    "positive": (np.exp, lambda u: u),
    "above 1": (lambda u: 1 + np.exp(u), lambda u: u),
    "unit": (special.expit, lambda u: special.log_expit(u) + special.log_expit(-u)),
    "correlation": (np.tanh, lambda u: np.log1p(-(np.tanh(u) ** 2))),
}
TRIALS = 12
INVERSE_LINKS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "inverse": lambda eta: 1 / eta,
    "sqrt": lambda eta: eta**2,
    "softplus": lambda eta: np.log1p(np.exp(eta)),
    "logit": stats.logistic.cdf,
    "probit": stats.norm.cdf,
    "cloglog": stats.gumbel_l.cdf,
    "cauchit": stats.cauchy.cdf,
}
PLAIN = {
    "gaussian": lambda p: stats.norm(p.mu, p.sigma),
    "student": lambda p: stats.t(p.nu, p.mu, p.sigma),
    "lognormal": lambda p: stats.lognorm(p.sigma, scale=np.exp(p.mu)),
    "gamma": lambda p: stats.gamma(p.shape, scale=p.mu / p.shape),
    "beta": lambda p: stats.beta(p.mu * p.phi, (1 - p.mu) * p.phi),
    "bernoulli": lambda p: stats.bernoulli(p.mu),
    "binomial": lambda p: stats.binom(TRIALS, p.mu),
    "beta_binomial": lambda p: stats.betabinom(TRIALS, p.mu * p.phi, (1 - p.mu) * p.phi),
    "poisson": lambda p: stats.poisson(p.mu),
    "negbinomial": lambda p: stats.nbinom(p.shape, p.shape / (p.shape + p.mu)),
}
TRUE_VALUES = {
    "sigma": 0.6,
    "nu": 9.0,
    "shape": 3.0,
    "phi": 8.0,
    "zi": 0.25,
    "hu": 0.3,
    "zoi": 0.2,
    "coi": 0.4,
}


def family_log_density(name, y, p):
    """The log density, from SciPy and the definitions in brms's manual."""
    base = PLAIN[name.split("inflated_")[-1].removeprefix("hurdle_")](p)
    is_count = hasattr(base, "pmf")
    density = base.logpmf(y) if is_count else base.logpdf(y)
    if name.startswith("zero_inflated"):
        return np.log(p.zi * (y == 0) + (1 - p.zi) * np.exp(density))
    if name.startswith("hurdle"):
        return np.where(y == 0, np.log(p.hu), np.log(1 - p.hu) + density - base.logsf(0))
    if name.startswith("zero_one"):
        ends = np.log(p.zoi) + stats.bernoulli.logpmf(y == 1, p.coi)
        return np.where((y == 0) | (y == 1), ends, np.log(1 - p.zoi) + density)
    return density


def moments(log_density, ranges, draws=30_000, start=None):
    """Each parameter's posterior mean and sd. `log_density` takes a dict of equally long arrays."""

    def constrained(free):
        return {
            name: SCALES[kind][0](u) for (name, kind), u in zip(ranges.items(), free.T, strict=True)
        }

    def target(free):
        volume = sum(SCALES[kind][1](u) for kind, u in zip(ranges.values(), free.T, strict=True))
        with np.errstate(all="ignore"):
            return np.nan_to_num(log_density(constrained(free)) + volume, nan=-1e300, neginf=-1e300)

    start = np.zeros(len(ranges)) if start is None else np.array(start, dtype=float)
    best = optimize.minimize(lambda free: -target(free[None])[0], start)
    centre, shape, rng = best.x, (best.hess_inv + best.hess_inv.T) / 2, np.random.default_rng(0)
    for count in (draws // 6, draws // 6, draws):
        proposal = stats.multivariate_t(centre, 1.2 * shape, df=6)
        free = proposal.rvs(count, rng).reshape(count, -1)
        ratios = np.concatenate(
            [target(part) for part in np.array_split(free, 30)]
        ) - proposal.logpdf(free)
        weights = special.softmax(ratios)
        centre, shape = weights @ free, np.atleast_2d(np.cov(free.T, aweights=weights))
    assert 1 / (weights @ weights) > draws / 10, "the oracle's own weights are poor"
    values = constrained(free)
    return {n: (weights @ v, np.sqrt(weights @ (v - weights @ v) ** 2)) for n, v in values.items()}


def assert_agrees(draws, exact):
    for name, (mean, sd) in exact.items():
        assert abs(draws[name].mean() - mean) < MEAN_TOLERANCE * sd, (
            name,
            draws[name].mean(),
            mean,
            sd,
        )
        assert abs(draws[name].std() / sd - 1) < SD_TOLERANCE, (name, draws[name].std(), sd)


def normal_log_density(residuals, covariances):
    """A multivariate normal for each of many covariance matrices."""
    roots = np.linalg.cholesky(covariances)
    white = np.linalg.solve(roots, residuals[..., None])[..., 0]
    return -0.5 * (white**2).sum(axis=-1) - np.log(np.diagonal(roots, 0, -2, -1)).sum(axis=-1)
