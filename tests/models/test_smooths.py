"""s(), t2() and gp() without sampling: their bases, priors, refusals and saved forms."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate

from stanmake.models import factory
from stanmake.models.formula import splines
from stanmake.models.formula.waves import KERNELS

ROW = np.arange(1, 61)
DATA = pd.DataFrame(
    {"x": ((ROW * 0.618034 % 1) ** 2 * 10).round(3), "z": (ROW * 0.414214 % 1 * 8).round(3)}
).assign(
    y=lambda d: np.sin(d["x"]) + np.cos(ROW),
    bowl=lambda d: np.sin(d["x"] / 2) + np.cos(d["z"] / 2) + np.cos(ROW) / 4,
    f=np.array(["a", "b", "c"])[ROW % 3],
    w=np.cos(2.0 * ROW) + 5,
    dose=ROW % 5,
    month=ROW % 12 + 1,
)
# mgcv 1.9 on these rows, as brms calls it. For each block of smooth2random(): its size, and its
# largest and smallest singular values once the straight functions are taken out.
MGCV = {
    "s(x)": [(8, 1.49492, 0.0435697)],
    "s(x, k = 20)": [(18, 1.42191, 0.00834946)],
    "s(x, bs = 'cr')": [(8, 217.024, 1.45031)],
    "s(x, bs = 'cc')": [(8, 36.5313, 0.8592)],
    "s(x, z)": [(27, 1.34677, 0.105027)],
    "t2(x, z, k = c(4, 6), bs = c('cc', 'tp'))": [
        (8, 0.54889, 0.0247365),
        (4, 0.150984, 0.0170315),
        (4, 0.34134, 0.226675),
    ],
}
CORRELATIONS = {
    "exp_quad": lambda r: np.exp(-(r**2) / 2),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "exponential": lambda r: np.exp(-r),
}


@pytest.fixture
def project(project):
    return project.data(DATA)


def last_term(model):
    term = model.structure.mean.terms[-1]
    return term, model.table_rows.terms[term.key]["basis"]


@pytest.mark.parametrize("call", MGCV)
def test_a_basis_has_the_scale_of_mgcv(project, call):
    term, basis = last_term(project.model(f"y ~ {call}"))
    blocks = np.split(basis, np.cumsum(term.blocks), axis=1)[:-1]
    found = [(b.shape[1], *np.linalg.svd(b, compute_uv=False)[[0, -1]]) for b in blocks]
    np.testing.assert_allclose(found, MGCV[call], rtol=1e-4)


@pytest.mark.parametrize("make", [splines.cubic, lambda x, k: splines.thin_plate(x[:, None], k)])
def test_with_a_knot_at_every_point_it_is_the_smoothing_spline(make):
    x, y = np.sort(DATA["x"].to_numpy()[:15]), DATA["y"].to_numpy()[:15]
    functions = make(x, 15).functions
    basis, penalty = functions.matrix(x[:, None]), functions.penalty()
    # Its weights are independent under the penalty, and the straight ones are free.
    np.testing.assert_allclose(penalty / penalty[0, 0], np.diag([1] * 13 + [0, 0]), atol=1e-6)
    weights = np.linalg.solve(basis.T @ basis + 0.3 * penalty, basis.T @ y)
    grid = np.linspace(x[0], x[-1], 40)
    exact = interpolate.make_smoothing_spline(x, y, lam=0.3)(grid)
    np.testing.assert_allclose(functions.matrix(grid[:, None]) @ weights, exact, atol=1e-6)


@pytest.mark.parametrize("inputs", [1, 2])
def test_a_large_table_has_few_knots_that_cover_it(inputs):
    points = np.indices((50, 50)).reshape(2, -1).T @ np.array([[1, 0], [0.02, 1]])[:, :inputs]
    functions = splines.thin_plate(points, 30).functions
    basis, wave = functions.matrix(points), np.sin(points.sum(axis=1) / 15)
    assert len(functions.knots) <= splines.THINNED_KNOTS
    assert np.std(wave - basis @ np.linalg.lstsq(basis, wave)[0]) < 0.03


def test_a_cycle_repeats_and_doubtful_ends_are_noted(project):
    model = project.model("y ~ s(month, bs = 'cc', knots = c(0.5, 12.5))")
    values = last_term(model)[0].basis.matrix(np.array([[1], [13], [-11], [12]]))
    np.testing.assert_allclose(values[1:3], values[[0, 0]], atol=1e-9)
    assert not np.allclose(values[0], values[3]) and not model.notes
    assert "knots = c(0.5, 12.5)" in project.model("y ~ s(month, bs = 'cc')").notes[0]


@pytest.mark.parametrize("inputs", [["x"], ["x", "z"]])
def test_the_waves_add_up_to_each_kernel(project, inputs):
    learnt, _ = last_term(project.model(f"bowl ~ gp({', '.join(inputs)})"))
    sd, length, points = 1.5, 3.0, DATA[inputs].to_numpy()
    for name, kernel in KERNELS.items():
        frequency = kernel.frequency_leaving(0.02, len(inputs)) / length
        waves = learnt.room.waves(kernel.room * length, frequency, 20_000)
        term = replace(learnt, kernel=kernel).with_waves(waves)
        root = waves.matrix(points) * np.exp(term.log_sds(np.array([[sd], [length]])).T)
        exact = CORRELATIONS[name](np.linalg.norm(points[:, None] - points, axis=2) / length)
        # Up to 2% is lost to the highest frequencies, and 2% to each wall.
        np.testing.assert_allclose(root @ root.T / sd**2, exact, atol=0.02 * (1 + len(inputs)))


@pytest.mark.parametrize("length", [0.004, 0.3])
def test_the_data_choose_waves_that_suit_their_length_scale(project, length):
    rng, x = np.random.default_rng(3), np.linspace(0, 1, 600)
    covariance = CORRELATIONS["exp_quad"]((x[:, None] - x) / length) + 0.04 * np.eye(600)
    y = np.linalg.cholesky(covariance) @ rng.normal(size=600)
    priors = {"lscale": "lognormal(-3, 2)"}
    term, _ = last_term(project.data({"x": x, "y": y}).model("y ~ gp(x)", priors=priors))
    assert not term.shortfall([1, length])
    assert "too few" in term.shortfall([1, length / 8])
    assert "boundary" in term.shortfall([1, length * 12])
    assert term.width > 200 if length < 0.01 else term.width < 40


@pytest.mark.parametrize("call", ["s(x)", "s(x, bs = 'cr')", "s(x, by = w)", "t2(x, z)", "gp(x)"])
def test_default_priors_are_free_of_units(project, call):
    def prior_spread(data):
        term, basis = last_term(project.data(data).model(f"y ~ {call}"))
        medians = [
            [np.median(s.prior.draw(2001, np.random.default_rng(0), "log"))] for s in term.scalars
        ]
        return np.linalg.norm(basis * np.exp(term.log_sds(np.array(medians)).T), axis=1)

    other = DATA.assign(
        x=DATA["x"] * 1e4 + 5e6, z=DATA["z"] * 1e4, w=DATA["w"] / 100, y=DATA["y"] * 10
    )
    np.testing.assert_allclose(prior_spread(other), 10 * prior_spread(DATA), rtol=0.03)


def test_parameters_have_the_documented_names_and_classes(project):
    formulas = ["y ~ f + s(x, by = f, k = 5) + t2(z, w)", "sigma ~ s(x) + gp(z)"]
    priors = {"sds": "normal(0, 1)", "sds_x_f": "normal(0, 2)", "sds_x_f[b]": "normal(0, 3)"}
    model = project.model({"m": formulas}, priors=priors | {"sdgp": "normal(0, 4)"})
    given = {row.parameter: row.prior[-2] for row in model.prior_rows() if row.source == "given"}
    assert given == {
        **{"sds_x_f[a]": "2", "sds_x_f[b]": "3", "sds_x_f[c]": "2"},
        **{f"sds_z_w[{k}]": "1" for k in (1, 2, 3)},
        **{"sds_sigma_x": "1", "sdgp_sigma_z": "4"},
    }
    assert "lscale_sigma_z" in model.parameters(model.placeholder_draws())


@pytest.mark.parametrize(
    "right",
    [
        "s(log(x + 1)) + s(month, bs = 'cc')",
        "f + s(x, z, k = 10, by = f)",
        "s(x, by = w) + t2(x, z)",
        "f + gp(x, by = f, cov = 'matern52')",
    ],
)
def test_new_rows_and_a_saved_fit_predict_as_the_fitted_rows_do(project, right):
    study = project.study(f"y ~ {right}").build()
    model, rows = study.main.model, np.array([7, 3, 30])
    draws = model.prior_draws(5, np.random.default_rng(1))
    reported = {variable.name: variable.values for variable in model.variables(draws)}
    saved = json.loads(json.dumps(model.saved()))
    restored = factory.restore(saved, {name: reported[name] for name in saved["variables"]})
    fitted, table = model.moments(draws, rows)[0], study.table.take(rows)
    np.testing.assert_allclose(model.predict(table, draws), fitted)
    np.testing.assert_allclose(restored.predict(table), fitted)


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("s(dose)", "s(dose): dose has 5 distinct values, too few for k = 10. Write k = 5."),
        ("t2(x, dose, k = 6)", "dose has 5 distinct values"),
        ("s(x, k = 2.5)", "k is a whole number from 3"),
        ("s(x, 10)", "options by name"),
        ("s(f)", "f is not a number"),
        ("s(f, bs = 're')", "(1 | GROUP)"),
        ("s(x, bs = 'ps')", "bs is one of tp, cr, cc"),
        ("s(x, bs = cr)", "put quotes"),
        ("s(x, m = 1)", "not 'm'"),
        ("s(x, z, bs = 'cr')", "use t2()"),
        ("s(x, I(2 * x))", "lie on one line"),
        ("s(month, bs = 'cc', knots = c(2, 9))", "It runs from 1 to 12"),
        ("x + s(x)", "already holds the straight effect of x"),
        ("w + s(x, by = w)", "already holds"),
        ("s(x) + s(x, k = 5)", "twice"),
        ("s(x):f", "a term of its own"),
        ("gp(x, cov = 'rq')", "cov is one of"),
        ("gp(x, z, iso = FALSE)", "one length-scale"),
        ("gp(x, z, w)", "one or two inputs"),
    ],
)
def test_mistakes_are_refused_by_name(project, right, words):
    assert words in project.study(f"y ~ {right}").mistake()


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("s(x, by = f)", "add + f"),
        ("s(x, I(100 * z))", "write t2("),
    ],
)
def test_likely_slips_are_noted(project, right, words):
    assert words in project.model(f"y ~ {right}").notes[0]


def test_terms_that_the_data_cannot_part_are_shown_as_their_sum(project):
    model = project.model("bowl ~ f + s(x) + s(x, by = f) + z + gp(z)")
    found = {s.name: (s.summed, s.is_within_another, s.is_partial) for s in model.smooths()}
    assert found["s(x)"][1] and found["gp(z)"] == (("gp(z)",), False, True)
    assert found["s(x):f[b]"] == (("s(x):f[b]", "s(x)"), False, False)
