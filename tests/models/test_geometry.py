"""The changes of variable: that they are exact, and what they save. All data are simulated."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from oracle import normal_log_density
from stanmake.engine.compile import compiled
from stanmake.engine.sampling import Sampling, first_tuning
from stanmake.models.formula import condense, cross_products
from stanmake.models.formula.families import find_family
from stanmake.models.formula.stan_rows import shift_matrix
from stanmake.models.formula.tuning import stages
from stanmake.models.formula.tuning.marginal import Marginal
from stanmake.models.formula.tuning.penalised_fit import PenalisedFit
from stanmake.models.formula.tuning.pilot import Pilot
from stanmake.models.formula.tuning.scale_map import Pair, ScaleMap

FLAT = {"Intercept": "flat", "slopes": "flat"}


def table(seed=0, rows=144):
    """Balanced in top, g and plot, which are nested, and in rater; not in a and b."""
    rng, row = np.random.default_rng(seed), np.arange(rows)
    d = {"top": row * 3 // rows, "g": row * 12 // rows, "plot": row // 4, "rater": row % 4}
    d |= {"row": row, "a": rng.integers(0, 30, rows), "b": rng.integers(0, 20, rows)}
    d |= {"x": row % 4 + 8.0, "year": row % 4 + 2000.0}
    effect = {name: rng.normal(0, 1, rows)[d[name]] for name in ("top", "g", "plot", "a", "b")}
    noise, slope = rng.normal(0, 0.3, rows), rng.normal(0.3, 0.4, 12)[d["g"]]
    d["growth"] = effect["g"] + slope * (d["x"] - 9.5) + noise
    d["nested"] = 2 * effect["top"] + effect["g"] + 0.5 * effect["plot"] + noise
    d["crossed"] = effect["a"] + effect["b"] + 0.3 * effect["top"] + noise
    d["flat"] = noise
    d["steep"] = 10 * slope * (d["x"] - 9.5) + noise
    d["count"] = rng.poisson(np.exp(3 + 0.5 * (effect["g"] + effect["plot"]) + noise))
    return d


def fitted(plan, variables=(), **changes):
    model, sampler = plan.model, plan.settings.sampler
    model.program = replace(model.program, variables=(*model.program.variables, *variables))
    with tempfile.TemporaryDirectory() as scratch:
        sampling = Sampling(model, sampler, compiled(model.program), Path(scratch))
        return sampling.fit(replace(first_tuning(sampler), **changes))


def pilot_of(model):
    structure, pieces, rows, _ = model.sampled(None)
    return Pilot(model.joint, [(structure, find_family(pieces.family), rows)])


def dense(model, pilot, scalars, partial_cor):
    """X, Z, the effects' covariance by draws, and sigma."""
    rows, count = model.sampled(None).rows.arrays, pilot.unknowns.effects.stop
    assert len(rows["y"]) == model.rows
    covariance = np.zeros((scalars.shape[1], count, count))
    for bundle in pilot.unknowns.bundles:
        places = bundle.places.ravel()
        for own, root in zip(covariance, bundle.root(scalars, partial_cor).T, strict=True):
            own[np.ix_(places, places)] = np.kron(root.T @ root, np.eye(bundle.size))
    z = shift_matrix(rows, "mu", 0, count).toarray()
    return rows["x_mu"], z, covariance, scalars[pilot.residual]


@pytest.fixture
def plain_rows(monkeypatch):
    monkeypatch.setattr(condense, "WORTHWHILE", 0)


@pytest.mark.parametrize(
    ("formula", "family", "most"),
    [
        ("growth ~ x + (x | g)", "gaussian", 20),
        ("growth ~ year + (year || g)", "gaussian", 20),
        ("steep ~ x + (x | g)", "gaussian", 20),
        ("nested ~ (1 | top/g/plot)", "gaussian", 20),
        ("flat ~ x + (1 | g) + (1 | rater)", "gaussian", 20),
        ("crossed ~ (1 | a) + (1 | b)", "gaussian", 20),
        ("count ~ (1 | g/plot) + (1 | row)", "poisson", 30),
    ],
)
def test_an_effective_draw_takes_few_gradients(project, formula, family, most):
    sampler = {"repair": False, "chains": 2}
    fit = fitted(project.data(table()).study(formula, family=family, sampler=sampler).build().main)
    assert fit.diagnosis.divergences == 0
    assert fit.gradients / fit.diagnosis.min_ess_bulk < most


@pytest.mark.parametrize(
    "formula",
    [
        "growth ~ x + (x | top)",
        "steep ~ x + (x | top)",
        "nested ~ x + (1 | top/g/plot)",
        "nested ~ x + (1 | g) + (1 | rater)",
    ],
)
def test_lp_is_the_posterior_times_the_exact_conditional_spread(project, plain_rows, formula):
    """In a balanced design, the stages' Jacobian is that of the true conditional normal."""
    sampler = {"repair": False, "chains": 1, "warmup": 50, "draws": 20}
    plan = project.data(table()).study(formula, priors=FLAT, sampler=sampler).build().main
    model, pilot = plan.model, pilot_of(plan.model)
    fit = fitted(plan, ("raw_scalars", "raw_cor"))
    draws, raw = fit.draws, np.vstack([fit.draws["raw_scalars"], fit.draws["raw_cor"]])
    x, z, covariance, sigma = dense(model, pilot, draws["scalars"], draws["partial_cor"])
    total = model.log_lik(draws, np.arange(model.rows)).sum(axis=0) + model.log_prior(draws)
    total += normal_log_density(draws["effects"][:-1].T, covariance)
    precision = np.hstack([z, x]).T @ np.hstack([z, x]) / sigma[:, None, None] ** 2
    precision[:, : z.shape[1], : z.shape[1]] += np.linalg.inv(covariance)
    total -= 0.5 * np.linalg.slogdet(precision)[1]

    def scales(raw):
        scale_map = pilot.scale_map.cautious(len(pilot.cor_shapes))
        return np.vstack(pilot.fit.bounded(scale_map.unpaired(scale_map.warped(raw)[0])[0]))

    steps = 1e-5 * np.eye(len(raw))[:, :, None]
    slopes = np.array([scales(raw + step) - scales(raw - step) for step in steps])
    total += np.linalg.slogdet(slopes.T)[1]
    assert np.ptp(fit.statistics["lp__"] - total) < 1e-5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "many"),
    [
        ("crossed ~ x + (1 | a) + (1 | b) + (1 | top)", 120),
        ("crossed ~ x + (1 | a) + (1 | b) + (1 | top)", 15),
        ("growth ~ year + (year | g) + (1 | plot)", 120),
    ],
)
def test_the_scales_marginal_is_near_the_exact_one(
    project, plain_rows, monkeypatch, formula, many, seed
):
    monkeypatch.setattr(stages, "MANY_LEVELS", many)
    model = project.data(table(seed)).model(formula, priors=FLAT)
    pilot = pilot_of(model)
    raw = np.random.default_rng(seed).standard_normal((len(pilot.fit.free), 40))
    free = pilot.scale_map.unpaired(pilot.scale_map.warped(raw)[0])[0]
    scalars, partial_cor = pilot.fit.bounded(free)
    x, z, covariance, sigma = dense(model, pilot, scalars, partial_cor)
    marginal = z @ covariance @ z.T + sigma[:, None, None] ** 2 * np.eye(model.rows)
    contrasts = np.linalg.svd(x)[0][:, x.shape[1] :]
    exact = normal_log_density(
        np.tile(model.response_values @ contrasts, (40, 1)), contrasts.T @ marginal @ contrasts
    )
    for scalar, values in zip(model.joint.scalars, scalars, strict=True):
        exact += scalar.prior.log_density(values) + np.log(values)
    exact += np.log1p(-(partial_cor**2)).sum(axis=0)
    pilot.fit.free[pilot.residual] = np.log(pilot.residual_sd)
    found = Marginal(pilot.fit, pilot.near, pilot.stages, pilot.residual, pilot.cor_shapes)
    # Against the spread of the log density itself.
    assert np.std(found.log_density(free) - exact) < 0.3 * np.std(exact)


def test_a_map_is_fitted_to_skewed_and_correlated_margins():
    """The logs of a half-normal and of a gamma, joined by a normal copula."""
    margins, copula = (
        (stats.halfnorm(), stats.gamma(2)),
        stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]),
    )

    def log_density(free):
        pairs = list(zip(margins, np.exp(free), strict=True))
        scores = np.array([stats.norm.isf(margin.sf(values)) for margin, values in pairs])
        own = sum(margin.logpdf(values) for margin, values in pairs) + free.sum(axis=0)
        return own + copula.logpdf(scores.T) - stats.norm.logpdf(scores).sum(axis=0)

    with np.errstate(all="ignore"):
        found = ScaleMap.around(np.array([3.0, -4]), np.full(2, 0.3), ()).fitted(
            log_density, [0, 1], 600
        )
    assert found.mixing[1, 0] == pytest.approx(0.6, abs=0.05)
    scores = np.tile([-2.0, -1, 0, 1, 2], (2, 1))
    values = np.exp(replace(found, mixing=np.eye(2)).warped(scores)[0])
    for margin, own in zip(margins, values, strict=True):
        np.testing.assert_allclose(stats.norm.ppf(margin.cdf(own)), scores[0], atol=0.2)


@pytest.mark.parametrize("lever", [-3.0, 2000.0])
def test_a_pair_gives_the_sd_at_its_columns_mean(lever):
    start, pair = np.random.default_rng(1).normal(0, 2, (3, 50)), Pair(0, 1, 2, lever)
    values = start.copy()
    pair.to_sds(values)
    intercept, slope, cor = np.exp(values[0]), lever * np.exp(values[1]), np.tanh(values[2])
    at_mean = intercept**2 + 2 * cor * intercept * slope + slope**2
    np.testing.assert_allclose(np.log(at_mean) / 2, start[0], atol=1e-6)
    pair.from_sds(values)
    np.testing.assert_allclose(values, start, atol=1e-8)


@pytest.mark.parametrize(
    ("formula", "given", "expected"),
    [
        ("growth ~ x + (1 | g)", {}, 0.8),
        ("growth ~ x + (x + I(x^2) | g)", {}, 0.95),
        ("growth ~ x + (x + I(x^2) | g)", {"adapt_delta": 0.8}, 0.8),
    ],
)
def test_a_rough_map_starts_at_smaller_steps_unless_they_are_set(project, formula, given, expected):
    sampler = {"repair": False, "chains": 1, "warmup": 10, "draws": 10, **given}
    fit = fitted(project.data(table()).study(formula, sampler=sampler).build().main)
    assert fit.tuning.adapt_delta == expected


def test_a_common_smooth_is_drawn_before_those_of_each_level(project):
    formula = "nested ~ factor(top) + s(a, k = 5) + s(a, by = factor(top), k = 5)"
    model = project.data(table()).model(formula)
    sds = [stage.bundle.sds[0] for stage in pilot_of(model).stages if stage.bundle]
    names = [model.joint.scalars[sd].name for sd in sds if sd >= 0]
    assert len(names) == 4 and names[0] == "sds_a"


@pytest.mark.parametrize("levels_to_collapse", [10, 1000])
def test_cross_products_give_every_effect_its_closed_form(
    project, plain_rows, monkeypatch, levels_to_collapse
):
    """Given the sds of a draw, its effects and coefficients are jointly normal."""
    monkeypatch.setattr(condense, "ROWS_FOR_PRODUCTS", 100)
    monkeypatch.setattr(cross_products, "LEVELS_TO_COLLAPSE", levels_to_collapse)
    formula, sampler = "crossed ~ x + (1 | a) + (x | b)", {"repair": False, "chains": 1}
    plan = project.data(table()).study(formula, priors=FLAT, sampler=sampler).build().main
    model, data = plan.model, plan.model.stan_data()
    assert data["N"] == 3 and (data["sampled_effects"] < data["R"]) == (levels_to_collapse == 10)
    draws = fitted(plan).draws
    x, z, covariance, sigma = dense(model, pilot_of(model), draws["scalars"], draws["partial_cor"])
    design, count = np.hstack([z, x]), z.shape[1]
    precision = design.T @ design / sigma[:, None, None] ** 2
    precision[:, :count, :count] += np.linalg.inv(covariance)
    score = np.outer(sigma**-2, model.response_values @ design)[:, :, None]
    values = np.vstack([draws["effects"][:-1], draws["coefficients"]]).T[:, :, None]
    root = np.linalg.cholesky(precision).swapaxes(1, 2)
    standard = (root @ (values - np.linalg.solve(precision, score)))[:, :, 0]
    assert np.abs(standard.mean(axis=0)).max() < 0.2
    assert np.abs(standard.std(axis=0) - 1).max() < 0.2 and abs(standard.std() - 1) < 0.02


def test_a_pilot_that_overflows_gives_way_to_its_starting_values(project, monkeypatch):
    def run_off(fit, held):
        fit.values = fit.values + np.nan

    monkeypatch.setattr(PenalisedFit, "converge", run_off)
    data = project.data(table()).model("growth ~ x + (x | g)").stan_data()
    assert all(np.isfinite(value).all() for value in data.values())
