"""Which findings reach the terminal."""

import csv

import pytest
import yaml

from stanmake.cli.telling import told
from stanmake.data.write import write_csv
from stanmake.report.finding import Finding, as_key
from stanmake.report.findings import findings_table


@pytest.mark.parametrize(("with_headlines", "headlines"), [(True, ["headline"]), (False, [])])
def test_every_caution_and_request_is_told_gravest_first(tmp_path, with_headlines, headlines):
    cautions = [f"caution {number}" for number in range(12)]
    findings = [
        Finding("Effect", "headline"),
        Finding("Effect", "lesser"),
        Finding("Comparison", "asked", is_asked=True),
        Finding("Fit", "no fault with another model"),
        *(Finding("Fit", text, "caution") for text in cautions),
        Finding("Data", "said before sampling", "caution", kind="data"),
        Finding("Sampler", "failure", "failure"),
    ]
    write_csv(tmp_path / "findings.csv", findings_table(findings))
    with (tmp_path / "findings.csv").open(newline="") as file:
        texts = [row["text"] for row in told(list(csv.DictReader(file)), with_headlines)]
    assert texts == ["failure", *cautions, "asked", *headlines]


@pytest.mark.parametrize(
    "settings",
    [{"priors": {"dose[high]": "normal(0, 1)", "größe": "flat"}}, {"a": "y ~ (1 | g)", "b": [1]}],
)
def test_a_key_to_paste_reads_back(settings):
    assert "\n" not in as_key(settings) and yaml.safe_load(as_key(settings)) == settings
