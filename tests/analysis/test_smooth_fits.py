"""Sampled smooths and processes: against closed forms, and through a whole study."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from stanmake.analysis.smooths import Profile
from stanmake.engine.diagnosis import monte_carlo_error
from support import Project, posterior

PRIORS = {"Intercept": "normal(0, 2)", "sigma": "exponential(1)"}
SIGMAS = np.geomspace(0.15, 0.7, 40)
QUICK = {"sampler": {"chains": 2, "warmup": 300}, "compare": {"refit": False}}


def wavy(rows, seed):
    """Simulated: a wave along x, and noise with an sd of 0.3."""
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 10, rows)).round(3)
    return pd.DataFrame({"x": x, "y": rng.normal(np.sin(x), 0.3)})


def by_quadrature(y, grid):
    """Posterior means of: the logs of each point's scalars and of sigma, the edf, and the mean.

    `grid` has scalars at even steps of their logs, their log prior, and the term's covariance.
    """
    log_weights, values = [], []
    for scalars, log_prior, covariance in grid:
        variances, vectors = np.linalg.eigh(covariance + 2**2)
        turned, total = vectors.T @ y, variances + SIGMAS[:, None] ** 2
        log_lik = -0.5 * (np.log(total) + turned**2 / total).sum(axis=1)
        log_weights.append(log_lik + log_prior + np.log(scalars).sum() + np.log(SIGMAS) - SIGMAS)
        edf = (np.diag(vectors.T @ covariance @ vectors) / total).sum(axis=1)
        means = variances / total * turned @ vectors.T
        logs = np.tile(np.log(scalars), (len(SIGMAS), 1))
        values.append(np.column_stack([logs, np.log(SIGMAS), edf, means]))
    weights = np.exp(np.concatenate(log_weights) - np.max(log_weights))
    return weights @ np.concatenate(values) / weights.sum()


def assert_agrees(exact, names, parameters, model, fit, approximation=0.0):
    """Within 4.5 Monte Carlo errors, and a share of a posterior sd for the approximation."""
    edf = exact[len(names)]
    drawn = [*(np.log(parameters[name]) for name in names)]
    drawn += list(model.moments(fit.draws, np.arange(model.rows))[0])
    for draws, mean in zip(drawn, np.delete(exact, len(names)), strict=True):
        margin = 4.5 * monte_carlo_error(draws, fit.chains) + approximation * draws.std()
        assert abs(draws.mean() - mean) < margin
    assert model.smooths()[0].freedom(fit.draws) == pytest.approx(edf, abs=0.4)
    assert fit.verdict == "ok"


def test_a_smooth_has_its_closed_form(project):
    data, priors = wavy(50, 1), PRIORS | {"sds": "exponential(0.1)"}
    parameters, model, fit = posterior(project.data(data), "y ~ s(x)", priors=priors)
    basis = model.table_rows.terms[model.structure.mean.terms[1].key]["basis"]
    curved, straight = basis[:, :-1] @ basis[:, :-1].T, np.outer(basis[:, -1], basis[:, -1])
    grid = [([sds], -0.1 * sds, sds**2 * curved + straight) for sds in np.geomspace(0.5, 80, 60)]
    assert_agrees(by_quadrature(data["y"], grid), ["sds_x", "sigma"], parameters, model, fit)


@pytest.mark.parametrize(
    ("kernel", "correlation"),
    [
        ("exp_quad", lambda r: np.exp(-(r**2) / 2)),
        ("matern32", lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)),
    ],
)
def test_a_process_has_the_closed_form_of_the_exact_one(project, kernel, correlation):
    data, priors = wavy(50, 2), PRIORS | {"sdgp": "exponential(1)", "lscale": "inv_gamma(5, 8)"}
    found = posterior(project.data(data), f"y ~ gp(x, cov = '{kernel}')", priors=priors)
    distance = np.abs(np.subtract.outer(*[data["x"].to_numpy()] * 2))
    grid = [
        ([sd, length], log_prior - sd, sd**2 * correlation(distance / length))
        for length in np.geomspace(0.4, 12, 30)
        for log_prior in [stats.invgamma.logpdf(length, 5, scale=8)]
        for sd in np.geomspace(0.2, 8, 25)
    ]
    assert_agrees(by_quadrature(data["y"], grid), ["sdgp_x", "lscale_x", "sigma"], *found, 0.05)


def test_a_flat_curve_is_seldom_said_to_rise_or_fall():
    """The slopes' posterior is centred on a draw from it, as it is where the truth is flat."""
    rng = np.random.default_rng(4)
    waves = np.sin(np.outer(np.linspace(0.1, 3, 50), np.arange(1, 9)))
    slopes = waves @ rng.normal(size=(8, 1000))
    marked = [
        Profile(np.arange(50), slopes, slopes + centre[:, None]).signs(0.95).any()
        for centre in (waves @ rng.normal(size=(8, 400))).T
    ]
    assert 0.02 < np.mean(marked) < 0.09


MISFITS = {
    "bend": ("y ~ x", {}, "curvature", "s(x"),
    "small": ("y ~ s(x, k = 4)", {}, "basis_size", "s(x, k = 12)"),
    "space": ("patchy ~ 1", {"space": ["east", "north"]}, "autocorrelation", "gp(east, north)"),
    "time": ("slow ~ 1", {"time": "year"}, "autocorrelation", "ar(year)"),
}


def cautions(project, study):
    found = project.table("findings", study=study)
    return found[found["level"] != "info"]


def run_misfits(project, models, *targets):
    studies = {
        name: QUICK | {"data": "d.csv", "models": {"m": model}, "checks": MISFITS[name][1]}
        for name, model in models.items()
    }
    project.studies(**studies).run("tables", *targets)


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    """The misfits' cautions; and their studies, once they have had the edits that those give."""
    rng, table = np.random.default_rng(5), wavy(120, 5).assign(year=np.arange(120))
    table[["east", "north"]] = rng.uniform(0, 5, (120, 2))
    table["patchy"] = rng.normal(np.sin(table["east"]) * np.cos(table["north"]), 0.3)
    table["slow"] = np.convolve(rng.normal(size=149), 0.8 ** np.arange(30), "valid")
    project = Project(tmp_path_factory.mktemp("smooths")).data(table)
    run_misfits(project, {name: case[0] for name, case in MISFITS.items()})
    told = {
        name: cautions(project, name).set_index("kind")["text"][kind]
        for name, (_, _, kind, _) in MISFITS.items()
    }
    edits = {name: yaml.safe_load(text.partition("under m: ")[2]) for name, text in told.items()}
    figures = "results/bend/figures/smooths.csv", "results/space/figures/surfaces.csv"
    run_misfits(project, edits, *figures)
    return project, told


@pytest.mark.parametrize("name", MISFITS)
def test_a_caution_names_its_remedy_and_the_edit_clears_it(mended, name):
    project, told = mended
    assert MISFITS[name][3] in told[name]
    assert cautions(project, name)["text"].tolist() == []


def test_a_curve_is_drawn_with_its_slope_and_marked_rightly(mended):
    project = mended[0]
    table = pd.read_csv(project / "results/bend/figures/smooths.csv").query("quantity == 'slope'")
    true = np.cos(table["x"])
    assert (table["median"] - true).abs().median() < 0.15
    assert (true[table["clearly"] == "rises"] > 0).all()
    assert (true[table["clearly"] == "falls"] < 0).all()
    assert table["clearly"].notna().mean() > 0.5
    text = project.table("findings", "kind", study="bend")["text"]["smooth"]
    assert "falls from" in text and "rises from" in text
    assert 6 < project.table("smooths", study="bend")["edf"].item() < 9


def test_a_surface_is_mapped_the_right_way_round(mended):
    table = pd.read_csv(mended[0] / "results/space/figures/surfaces.csv")
    assert np.corrcoef(table["median"], np.sin(table["x"]) * np.cos(table["y"]))[0, 1] > 0.9
