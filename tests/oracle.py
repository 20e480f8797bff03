"""Answers that owe nothing to stanmake: SciPy's densities, integrated by importance sampling."""

import re

import numpy as np
from scipy import integrate, optimize, special, stats

# A mean from 1,000 effective draws has an error of 0.032 sd, and an sd of 2 to 4% of itself.
MEAN_TOLERANCE = 0.13
SD_TOLERANCE = 0.12
SCALES = {
    "real": (lambda u: u, lambda u: 0 * u),
    "positive": (np.exp, lambda u: u),
    "above 1": (lambda u: 1 + np.exp(u), lambda u: u),
    "from 1 to 2": (lambda u: 1 + special.expit(u), lambda u: special.log_expit([u, -u]).sum(0)),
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
    "tan_half": lambda eta: np.angle((1 + 1j * eta) ** 2),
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
    "weibull": lambda p: stats.weibull_min(p.shape, scale=p.mu / stats.weibull_min.mean(p.shape)),
    "exponential": lambda p: stats.expon(scale=p.mu),
    "von_mises": lambda p: stats.vonmises(p.kappa, p.mu),
    "skew_normal": lambda p: stats.skewnorm(
        p.alpha,
        p.mu - p.sigma * stats.skewnorm.mean(p.alpha) / stats.skewnorm.std(p.alpha),
        p.sigma / stats.skewnorm.std(p.alpha),
    ),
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
    "alpha": 2.5,
    "kappa": 2.2,
    "power": 1.35,
    "disc": 1.6,
    "low_cut": -1.1,
    "high_cut": 1.9,
}


def _as_mixture(name, p):
    """The chances of the atoms at 0 and 1, and the base distribution with its log factor."""
    base = PLAIN[re.sub(".*(inflated|hurdle|ordered)_", "", name)](p)
    if name.startswith("zero_inflated"):
        return p.zi, 0, base, np.log(1 - p.zi)
    if name.startswith("hurdle"):
        return p.hu, 0, base, np.log(1 - p.hu) - base.logsf(0)
    if name.startswith("zero_one"):
        return p.zoi * (1 - p.coi), p.zoi * p.coi, base, np.log(1 - p.zoi)
    if name == "ordered_beta":
        latent = stats.logistic(special.logit(p.mu))
        zeros, ones = latent.cdf(p.low_cut), latent.sf(p.high_cut)
        return zeros, ones, base, np.log(1 - zeros - ones)
    return 0, 0, base, 0


def _compound(p, y, events):
    """A Tweedie as its definition has it: each number of events' log chance, and their sum."""
    number = np.arange(1, events + 1).reshape(-1, *[1] * np.ndim(y + p.mu + p.phi))
    rate = p.mu ** (2 - p.power) / (p.phi * (2 - p.power))
    scale = p.phi * (p.power - 1) * p.mu ** (p.power - 1)
    total = stats.gamma(number * (2 - p.power) / (p.power - 1), scale=scale)
    return rate, stats.poisson.logpmf(number, rate), total


def family_log_density(name, y, p, events=40):
    """The log density, from SciPy and the definitions in the manuals of brms and glmmTMB."""
    if name == "tweedie":
        rate, chances, total = _compound(p, y, events)
        return np.where(y == 0, -rate, special.logsumexp(chances + total.logpdf(y), axis=0))
    zeros, ones, base, factor = _as_mixture(name, p)
    if not hasattr(base, "pmf"):
        at_one = np.where((y == 1) & (ones > 0), np.log(ones), factor + base.logpdf(y))
        return np.where((y == 0) & (zeros > 0), np.log(zeros), at_one)
    counted = factor + base.logpmf(y)
    own_zeros = -np.inf if name.startswith("hurdle") else counted
    return np.where(y == 0, np.logaddexp(np.log(zeros), own_zeros), counted)


def family_tails(name, y, p, events=200):
    """The chances of y or less, and of more, for a y within the family's range."""
    if name == "tweedie":
        rate, chances, total = _compound(p, y, events)
        below, above = ((np.exp(chances) * tail(y)).sum(axis=0) for tail in (total.cdf, total.sf))
        return below + np.exp(-rate), above
    zeros, ones, base, factor = _as_mixture(name, p)
    if name in ("beta_binomial", "skew_normal"):
        return _summed_tails(base, y)
    below = base.cdf(y) - (base.cdf(0) if name.startswith("hurdle") else 0)
    return zeros + np.exp(factor) * below, ones + np.exp(factor) * base.sf(y)


def _summed_tails(base, y):
    """SciPy's own lose their precision far out."""
    if hasattr(base, "pmf"):
        counts = np.arange(TRIALS + 1).reshape(-1, *[1] * np.ndim(base.mean()))
        return tuple((base.pmf(counts) * side).sum(axis=0) for side in (counts <= y, counts > y))
    logs = (
        integrate.tanhsinh(_skew_log_density, *ends, args=base.args, log=True, rtol=-30).integral
        for ends in ((-np.inf, y), (y, np.inf))
    )
    return tuple(np.exp(log.real) for log in logs)


def _skew_log_density(y, *arguments):
    return stats.skewnorm.logpdf(y, *arguments)


def level_chances(name, link, eta, thresholds, disc=1.0):
    """An ordinal family's probabilities, with the levels along the first axis."""
    below = [INVERSE_LINKS[link](disc * (threshold - eta)) for threshold in thresholds]
    nothing = 0 * below[0]
    if name == "cumulative":
        return np.diff([nothing, *below, nothing + 1], axis=0)
    chances = []
    for level in range(len(below) + 1):
        passed = np.prod([nothing + 1, *(1 - chance for chance in below[:level])], axis=0)
        stops = below[level : level + 1] if name == "sratio" else below[level:]
        chances.append(passed * np.prod([nothing + 1, *stops], axis=0))
    return np.array(chances) / np.sum(chances, axis=0)


def stacked_log_density(name, y, log_odds, phi=None):
    """For one row, given the log odds of each level but the first."""
    chances = np.exp([0, *log_odds]) / np.exp([0, *log_odds]).sum()
    if name == "categorical":
        return np.log(chances[int(y) - 1])
    if name == "multinomial":
        return stats.multinomial.logpmf(y, sum(y), chances)
    return stats.dirichlet.logpdf(y, phi * chances)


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

    first = np.zeros(len(ranges)) if start is None else np.array(start, dtype=float)
    best = optimize.minimize(lambda free: -target(free[None])[0], first)
    # From a start near the peak, the optimiser stops before it has learnt the curvature.
    shape = best.hess_inv if start is None else np.linalg.inv(curvature(target, best.x))
    centre, shape, rng = best.x, (shape + shape.T) / 2, np.random.default_rng(0)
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


def curvature(log_density, at, step=1e-3):
    """Minus the Hessian, by central differences."""
    moves, size = step * np.eye(len(at)), len(at)
    return -sum(
        a * b * log_density((at + a * moves[:, None] + b * moves).reshape(-1, size))
        for a in (1, -1)
        for b in (1, -1)
    ).reshape(size, size) / (4 * step**2)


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
