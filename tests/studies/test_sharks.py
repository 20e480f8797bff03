"""The shark study, against Smith et al. (2020) and against quadrature."""

import arviz
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from support import ROOT, Project

SHARKS = pd.read_csv(ROOT / "data/sharks.csv")
SPEEDS = [22, 30, 40, 43, 50, 60, 65]
GRID = np.meshgrid(
    np.linspace(-2, 3, 41), np.linspace(-0.02, 0.26, 29), np.arange(0.05, 3.6, 0.1), indexing="ij"
)


@pytest.fixture(scope="module")
def sharks(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sharks"))
    project.studies(
        s={"extends": f"{ROOT}/config.yaml#sharks", "compare": {"group": "transect"}}
    ).run()
    return project


@pytest.fixture(scope="module")
def quadrature():
    """The posterior on a grid, with each row's and each transect's exact left-out log density."""
    intercept, slope, sd = (axis.ravel()[:, None] for axis in GRID)
    z = np.linspace(-5, 5, 81)
    weights = special.softmax(-(z**2) / 2)
    posterior = (stats.norm.pdf(intercept, 0, 1.4) * stats.norm.pdf(slope, 0, 0.1) * np.exp(-sd))[
        :, 0
    ]
    without_row, without_transect = {}, []
    for _, rows in SHARKS.groupby("transect"):
        chances = (
            special.expit(intercept + slope * (speed - 43) + sd * z) for speed in rows["speed"]
        )
        each = [
            special.comb(n, k) * p**k * (1 - p) ** (n - k)
            for p, k, n in zip(chances, rows["insider"], rows["total"], strict=True)
        ]
        joint = np.prod(each, axis=0)
        marginal = joint @ weights
        posterior = posterior * marginal
        without_transect.append(1 / marginal)
        without_row |= {
            row: (joint / (own + 1e-300)) @ weights / marginal
            for row, own in zip(rows.index, each, strict=True)
        }
    posterior /= posterior.sum()
    loo = [-np.log(posterior @ without_row[row]) for row in SHARKS.index]
    return posterior, np.array(loo), -np.log(np.array(without_transect) @ posterior)


def test_parameters(sharks, quadrature):
    table = sharks.table("parameters", "fit", "parameter").loc["speed_transect"]
    published = {"Intercept": (0.47, 0.35), "speed": (0.13, 0.03), "sd_transect": (0.84, 0.38)}
    for (name, (mean, sd)), axis in zip(published.items(), GRID, strict=True):
        row, exact = table.loc[name], quadrature[0] @ axis.ravel()
        assert abs(row["mean"] - exact) < 4 * row["mcse_mean"]
        assert row["sd"] == pytest.approx(
            np.sqrt(quadrature[0] @ (axis.ravel() - exact) ** 2), 0.08
        )
        # The published figures are rounded to 0.01, and have Monte Carlo errors of their own.
        assert (row["mean"], row["sd"]) == pytest.approx((mean, sd), abs=0.005 + 0.12 * sd)


def test_predictions_match_the_published_tables(sharks):
    table = sharks.table("predictions", "fit", "quantity", "speed")
    published = {
        ("speed_transect", "p"): dict(
            zip(SPEEDS, [0.114, 0.244, 0.522, 0.612, 0.788, 0.924, 0.955], strict=True)
        ),
        ("speed_transect", "f"): dict(
            zip(SPEEDS, [12.365, 4.713, 1.980, 1.667, 1.278, 1.084, 1.048], strict=True)
        ),
        ("speed_transect.conservative", "p"): {30: 0.25, 40: 0.54, 50: 0.80},
        ("speed_transect.conservative", "f"): {30: 4.47, 40: 1.91, 50: 1.26},
    }
    for key, values in published.items():
        for speed, value in values.items():
            row = table.loc[(*key, speed)]
            assert row["mean"] == pytest.approx(
                value, abs=0.005 * ("." in key[0]) + 0.12 * row["sd"]
            )


def test_cross_validation_is_exact(sharks, quadrature):
    table = sharks.table("comparison", "method", "model")
    assert table["elpd"]["loo", "speed_transect"] == pytest.approx(quadrature[1].sum(), abs=0.7)
    assert table["elpd"]["group", "speed_transect"] == pytest.approx(quadrature[2].sum(), abs=0.4)
    rows = sharks.table("pointwise").query("method == 'loo' and model == 'speed_transect'")
    np.testing.assert_allclose(rows["elpd"], quadrature[1], atol=0.35)
    # Refitting every transect would take 40 fits.
    assert table["unreliable"].sum() == 0 and table["refits"].sum() < 20
    # The supplement's differences, which importance sampling put off by up to about 1.2.
    for model, gap in {"speed": -10.2, "transect": -20.6, "constant": -28.1}.items():
        assert table["elpd_diff"]["loo", model] == pytest.approx(gap, abs=2)


def test_the_report_says_that_the_lead_is_noise(sharks):
    findings = sharks.findings()
    for words in (
        "The sampler worked for all 5 fits",
        "speed_transect predicts best",
        "could well be noise",
        "matters little",
    ):
        assert words in findings
    assert "typical transect" in sharks.report()


def test_the_number_of_trials_explains_nothing(sharks):
    explained = sharks.table("r_squared", "fit")["mean"]
    assert explained["constant"] == 0 < explained["speed"] < explained["speed_transect"] < 0.6


def test_the_data_table_has_the_raw_ratio(sharks):
    np.testing.assert_allclose(sharks.table("observed")["f"], SHARKS["total"] / SHARKS["insider"])


def test_one_program_serves_all_and_fits_open_in_arviz(sharks):
    assert len({fit.model.program.key for fit in sharks.build().fits.values()}) == 1
    saved = arviz.from_netcdf(sharks / "results/s/fits/speed_transect.nc")
    table = sharks.table("parameters", "fit", "parameter").loc["speed_transect"]
    assert float(saved.posterior["r_transect"].sel(transect="11").mean()) == pytest.approx(
        table["mean"]["r_transect[11]"]
    )
    assert float(arviz.ess(saved, var_names=["speed"])["speed"]) == pytest.approx(
        table["ess_bulk"]["speed"]
    )
    assert len(np.unique(saved.posterior["speed"][:, 0])) == 4
    rows = sharks.table("pointwise").query("method == 'loo' and model == 'speed_transect'")
    with pytest.warns(UserWarning, match="Pareto"):
        quick = arviz.loo(saved, pointwise=True, reff=1)
    # Other rows are refitted, or have their transect's effect integrated out.
    is_shared = SHARKS["transect"].duplicated(keep=False).to_numpy()
    plain = is_shared & (quick.pareto_k.values <= 0.6)
    np.testing.assert_allclose(quick.elpd_i.values[plain], rows["elpd"][plain])


def test_every_figure_is_made_with_its_twin(sharks):
    for name in (
        "implied_priors-Intercept",
        "prior_curves",
        "predictions",
        "comparison",
        "traces-speed_transect",
        "convergence",
        "sensitivity",
        "sensitivity_predictions",
    ):
        assert (sharks / f"results/s/figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (sharks / f"results/s/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
