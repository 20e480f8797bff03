import numpy as np
import pytest

from stanmake.figures.prior_labels import quantity_label
from stanmake.report.wording import chance, number


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (0.12753, 0.026, "0.128"),
        (-0.0001, 0.5, "0.00"),
        (1e9 + 0.123, 0.5, "1,000,000,000.12"),
        (4.3241e-9, 2e-10, "4.32e−09"),
        (12.0, None, "12"),
        (np.inf, None, "∞"),
    ],
)
def test_numbers(value, spread, text):
    assert number(value, spread) == text


def test_a_printed_number_is_close_on_the_scale_of_its_spread():
    rng = np.random.default_rng(25)
    for spread in 10 ** rng.uniform(-12, 12, 500):
        value = rng.normal() * spread * 10 ** rng.uniform(-1, 6)
        assert (
            abs(float(number(value, spread).replace("−", "-").replace(",", "")) - value)
            < 0.06 * spread
        )


def test_a_probability_is_never_a_bare_zero_or_one():
    assert [chance(1, 4000), chance(0, 400), chance(0.9731, 4000)] == [
        "above 0.999",
        "below 0.01",
        "0.973",
    ]


@pytest.mark.parametrize(
    ("family", "left", "label"),
    [("negbinomial", "k", "k, expected"), ("binomial", "k | trials(n)", "k, expected per trial")],
)
def test_only_a_family_with_trials_is_labelled_per_trial(project, family, left, label):
    study = project.data({"k": [0, 2, 3], "n": 4}).study(f"{left} ~ 1", family=family).build()
    assert quantity_label(study, study.main, "expected") == label
