"""The change of variable beneath the group effects of a user's program."""

import numpy as np
import pytest

from stanmake.engine.diagnosis import monte_carlo_error
from stanmake.engine.rewriting import LEAVE_ALONE, rewritten
from stanmake.models.base import Program
from stanmake.models.program.stanc import read_source
from support import program, sample

PLAIN = "real m; real<lower=0> s; vector[J] z;"
PAIRS = "vector<lower=0>[2] s; cholesky_factor_corr[2] L; matrix[2, J] z;"


@pytest.mark.parametrize(
    ("parameters", "model", "is_changed"),
    [
        ("row_vector[J] z; real<lower=0> s;", "z ~ normal(0, 1); y ~ normal(z * s, 1);", True),
        (
            "real<lower=0, upper=9> t, s;\narray[J] /* ; */ real\nu, z; // }\n",
            "target += std_normal_lpdf(z); for (j in 1:J) y[j] ~ normal(s * z[j], t);",
            True,
        ),
        (PLAIN, "for (j in 1:J) z[j] ~ normal(-1.5, s);", True),
        (PLAIN, "target += normal_lpdf(z | m, s);", True),
        (PLAIN, f"z ~ normal(m, s); /* {LEAVE_ALONE} */", False),
        (PLAIN, "z ~ normal(m, s); print(target());", False),
        (PLAIN, "z ~ normal(m * y, s);", False),
        (PLAIN, "z ~ normal(y, s);", False),
        (PLAIN, "z ~ normal(m, s) T[0, ];", False),
        (PLAIN, "z[1] ~ normal(m, s); for (j in 2:J) z[j] ~ normal(z[j - 1], s);", False),
        (PLAIN, "z ~ normal(0, 10); y ~ normal(s * z, 1);", False),
        (f"{PLAIN} real<lower=max(z)> top;", "z ~ normal(m, s);", False),
        ("real s; vector[J] z;", "z ~ std_normal(); y ~ normal(s * z, 1);", False),
        ("real<lower=0> s; vector<lower=0>[J] z;", "z ~ normal(0, s);", False),
        (PAIRS, "to_vector(z) ~ std_normal(); y ~ normal((L * z)[1], s[1]);", False),
    ],
)
def test_rewriting_leaves_a_valid_program_with_its_lines(tmp_path, parameters, model, is_changed):
    text = f"// data {{\ndata {{ int J; vector[J] y; }}\nparameters {{ {parameters} }}\n"
    text += f"model {{\n{model}\n}}\n"
    new = rewritten(Program("p.stan", text, ()))
    assert [(own.name, own.sd) for own in new.effects] == ([("z", "s")] if is_changed else [])
    assert new.text.splitlines()[-2:] == text.splitlines()[-2:]
    assert new.text.count("\n") == text.count("\n") and (new.text != text) == is_changed
    if is_changed:
        (tmp_path / "p.stan").write_text(new.text)
        assert "z" in read_source(tmp_path / "p.stan").info["transformed parameters"]


def means(log_density, *grids):
    return [np.average(grid, weights=np.exp(log_density - log_density.max())) for grid in grids]


@pytest.mark.parametrize("error", [0.05, 0.7])
def test_each_form_is_sampled_exactly_and_cheaply(project, error):
    n, covariance = 30, [[1, 0.3], [0.3, 0.25]] + error**2 * np.eye(2)
    y, w = np.random.default_rng(5).multivariate_normal([4, -2], covariance, n).T
    model = program("group_forms", inputs={"error": error})
    fit = sample(project.data({"y": y, "w": w}).study({"m": model}).build().main)
    assert fit.verdict != "failed" and all(all(end.centring[1:]) for end in fit.ends)
    assert fit.gradients / fit.diagnosis.min_ess_bulk < 80

    # The flat intercepts are integrated out.
    grid, ((yy, yw), (_, ww)) = np.arange(0.5, 100) / 40, (n - 1) * np.cov(y, w)
    variance = grid**2 + error**2
    of_y, of_w = (
        means(-(n - 1) / 2 * np.log(variance) - s / (2 * variance), grid) for s in (yy, ww)
    )
    one, two, rho = np.meshgrid(grid, grid, np.arange(-99, 100, 2) / 100)
    a, b, c = one**2 + error**2, two**2 + error**2, one * two * rho
    squares, determinant = b * yy + a * ww - 2 * c * yw, a * b - c**2
    joint = means(-(n - 1) / 2 * np.log(determinant) - squares / (2 * determinant), one, two, rho)
    expected = [*of_y, *of_y, *of_w, *joint]
    draws = fit.draws
    found = [draws["spread"], *draws["sd_1"], *draws["sd_2"], draws["L"][1, 0]]
    for values, mean in zip(found, expected, strict=True):
        assert abs(values.mean() - mean) < 4 * monte_carlo_error(values, 4)
    assert not any(name.startswith("stanmake") for name in draws)
