"""car(): maps as people keep them, and BYM2 against its dense covariance."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import block_diag
from scipy.sparse.csgraph import connected_components

from oracle import assert_agrees, moments, normal_log_density
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.factory import restore
from stanmake.models.formula import neighbourhood
from stanmake.models.formula.maps import read_map
from stanmake.models.formula.neighbourhood import Neighbourhood
from support import posterior


def lattice(height, width):
    cells = np.argwhere(np.ones((height, width)))
    return (np.abs(cells[:, None] - cells).sum(axis=2) == 1).astype(int)


# A lattice, a chain and an island. The lattice's first area has no rows.
W = np.zeros((21, 21), dtype=int)
W[:16, :16], W[16:20, 16:20] = lattice(4, 4), lattice(1, 4)
NAMES = [f"a{number}" for number in range(21)]
AREA = np.repeat(np.arange(1, 21), 2)
RNG = np.random.default_rng(60)
X = RNG.normal(AREA / 10, 0.5)
Y = RNG.normal(0.5 * X + np.sin(AREA / 3) + RNG.normal(0, 0.4, 21)[AREA], 0.5)
DATA = pd.DataFrame({"area": np.array(NAMES)[AREA], "x": X, "y": Y})
FORMULA = "y ~ x + car(W, gr = area)"
PRIORS = {"Intercept": "normal(0, 1)", "x": "normal(0, 1)", "rhocar": "beta(2, 2)"}
PRIORS |= {"sigma": "gamma(3, 5)", "sdcar": "gamma(3, 3)"}
SETTINGS = {"priors": PRIORS, "matrices": {"W": "map.csv"}}


def scaled_covariance(neighbours):
    """An island has a variance of 1."""
    found, parts = np.eye(len(neighbours)), connected_components(neighbours)[1]
    for part in np.flatnonzero(np.bincount(parts) > 1):
        own = np.ix_(parts == part, parts == part)
        inverse = np.linalg.pinv(np.diag(neighbours[own].sum(axis=1)) - neighbours[own], 1e-10)
        found[own] = inverse / stats.gmean(np.diag(inverse))
    return found


@pytest.fixture
def project(project):
    return project.data(DATA).data({"": NAMES} | dict(zip(NAMES, W, strict=True)), "map.csv")


def drawn(project, count=5):
    model = project.model(FORMULA, **SETTINGS)
    draws = model.prior_draws(count, np.random.default_rng(61))
    return model, draws, model.named_values(draws)


def test_the_posterior_is_that_of_the_dense_covariance(project, monkeypatch):
    # Few enough that some patterns are rough ones, as on a large map.
    monkeypatch.setattr(neighbourhood, "MOST_MODES", 8)
    draws, _, _ = posterior(project, FORMULA, **SETTINGS)
    spatial, same = scaled_covariance(W)[np.ix_(AREA, AREA)], AREA[:, None] == AREA

    def log_posterior(p):
        sd, tilt, sigma = (p[name][:, None, None] for name in ("sdcar", "tilt", "sigma"))
        areas = sd**2 * ((1 + tilt) * spatial + (1 - tilt) * same) / 2
        residuals = Y - p["Intercept"][:, None] - p["x"][:, None] * X
        total = normal_log_density(residuals, areas + (sigma**2 + 1e-9) * np.eye(40))
        total += stats.norm.logpdf(p["Intercept"]) + stats.norm.logpdf(p["x"])
        total += stats.gamma.logpdf(p["sdcar"], 3, scale=1 / 3) + np.log1p(-(p["tilt"] ** 2))
        return total + stats.gamma.logpdf(p["sigma"], 3, scale=1 / 5)

    ranges = dict.fromkeys(["Intercept", "x"], "real") | {"tilt": "correlation"}
    ranges |= dict.fromkeys(["sdcar", "sigma"], "positive")
    assert_agrees(draws | {"tilt": 2 * draws["rhocar"] - 1}, moments(log_posterior, ranges, 9000))


def test_prior_draws_have_the_dense_covariance(project):
    _, _, p = drawn(project, 20_000)
    share = p["rhocar"].mean()
    answer = share * scaled_covariance(W) + (1 - share) * np.eye(21)
    np.testing.assert_allclose(np.cov(p["rcar"] / p["sdcar"]), answer, atol=0.05)


def test_a_large_map_is_scaled_as_a_small_one_is(monkeypatch):
    monkeypatch.setattr(neighbourhood, "DENSE_AREAS", 10)
    neighbours = lattice(15, 20)
    areas = Neighbourhood(300, np.argwhere(np.triu(neighbours)).T)
    covariance, (values, modes) = scaled_covariance(neighbours), areas.modes
    np.testing.assert_allclose(
        np.linalg.pinv(areas.precision.toarray(), 1e-10), covariance, atol=1e-8
    )
    np.testing.assert_allclose(1 / values, np.linalg.eigvalsh(covariance)[::-1][:100])
    np.testing.assert_allclose(modes.T @ covariance @ modes, np.diag(1 / values), atol=1e-8)


def test_a_restored_fit_predicts_for_any_area_of_the_map(project):
    model, draws, p = drawn(project)
    saved = json.loads(json.dumps(model.saved(), allow_nan=False))
    fit = restore(saved, {name: p[name] for name in saved["variables"]})
    rows = Table(pd.DataFrame({"area": ["a0", "a20", "a7"], "x": 0.0}))
    np.testing.assert_allclose(fit.predict(rows), p["Intercept"] + p["rcar"][[0, 20, 7]])
    for groups in ("observed", "typical", "new", "averaged"):
        found = fit.predict(rows, groups=groups)
        np.testing.assert_allclose(found, model.predict(rows, draws, groups=groups))


def test_a_lone_row_is_left_out_with_its_spatial_and_its_own_effect(project):
    model, draws, p = drawn(project.data(DATA[::2]))
    parts, scaled = connected_components(W)[1], scaled_covariance(W)
    is_joined = W.any(axis=1)
    answer = np.empty((20, 5))
    for row, draw in np.ndindex(answer.shape):
        area, whole, share = AREA[2 * row], p["sdcar"][draw] ** 2, p["rhocar"][draw]
        spatial = whole * share * scaled * np.outer(is_joined, is_joined)
        effects = spatial + np.diag(whole * (1 - share * is_joined))
        joint, others = np.block([[effects, spatial], [spatial, spatial]]), np.arange(21) != area
        # Known are the other areas' effects, and the differences between their spatial parts.
        alike = np.equal.outer(parts, parts)[others] * others
        differences = np.eye(21)[others] - alike / alike.sum(axis=1, keepdims=True)
        known = block_diag(np.eye(21)[others], differences)
        shared = known @ joint[area]
        weights = np.linalg.pinv(known @ joint @ known.T, 1e-12) @ shared
        mean = p["Intercept"][draw] + p["x"][draw] * X[2 * row]
        mean += weights @ known @ draws["latent"][:, draw]
        variance = p["sigma"][draw] ** 2 + effects[area, area] - weights @ shared
        answer[row, draw] = stats.norm.logpdf(Y[2 * row], mean, np.sqrt(variance))
    np.testing.assert_allclose(model.left_out_log_lik(draws, np.arange(20)), answer, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "area,neighbour\nBig Moor,b\nb,c\nd,\n",
        "area,neighbour\nBig Moor,b\nb,Big Moor\nb,c\nc,b\nd,NA\n",
        'area,neighbours\nc,b\nb,"Big Moor, c"\nBig Moor,b\nd,\n',
        "area;first;second\nbig_moor;b;\nb;big_moor;c\nc;b;\nd;;\n",
        ",b,Big Moor,c,d\nBig Moor,1,0,0,0\nb,0,0.5,0.5,0\nc,1,0,0,0\nd,0,0,0,0\n",
        "Big Moor,b,c,d\n1,1,0,0\n1,1,1,0\n0,1,1,0\n0,0,0,1\n",
        ",V1,V2,V3,V4\nBig Moor,0,1,0,0\nb,1,0,1,0\nc,0,1,0,0\nd,0,0,0,0\n",
    ],
)
def test_every_form_of_a_map_reads_the_same(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    names, edges = read_map(tmp_path / "map.csv", ["Big Moor", "c"], "area")
    assert (names, edges.T.tolist()) == (["b", "Big Moor", "c", "d"], [[0, 1], [0, 2]])


@pytest.mark.parametrize(
    "text",
    ["id,next\n1,2\n2,1 3\n3,2\n4,\n", "from,to\n01,02\n02,03\n04,\n", "a,b\n1,2\n2,3\n4,\n"],
)
def test_areas_may_be_numbers(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    names, edges = read_map(tmp_path / "map.csv", list("1234"), "area")
    assert (names, edges.T.tolist()) == (list("1234"), [[0, 1], [1, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("area,next\na,b\nb,a\nb,c\nd,\n", "'b' has the neighbour 'c', but 'c' does not have 'b'"),
        (",a,b,c\na,0,1,0\nb,1,0,0\nc,0,1,0\n", "'c' has the neighbour 'b', but 'b' does not"),
        ("area,next\na,b\nb,d\n", "lacks these levels of 'area': c"),
        (",a,b,c\na,0,3,4\nb,3,0,5\nc,4,5,0\n", "all areas are neighbours"),
        ("a,b\nb,c\nc,d\nd,e\n", "a first line that names its columns"),
    ],
)
def test_a_wrong_map_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_map(tmp_path / "map.csv", list("abc"), "area")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ car(W)", "write car(W, gr = area)"),
        ("y ~ car(M, gr = area)", "no matrix 'M'"),
        ("y ~ car(W, gr = area, type = 'icar')", "'bym2' alone"),
        ("y ~ car(W, gr = area) + (1 | area)", "Remove (1 | area)"),
    ],
)
def test_mistakes_are_named(project, formula, message):
    assert message in project.study(formula, matrices={"W": "map.csv"}).mistake()


def test_areas_of_one_row_are_not_told_from_sigma(project):
    assert project.study(FORMULA, **SETTINGS).build().main.cautions == []
    (caution,) = project.data(DATA[::2]).build().main.cautions
    assert (caution.kind, caution.parameters) == ("unidentified", ("sdcar", "rhocar", "sigma"))
