"""A quick part of benchmarks/cautions.py."""

import importlib

import pytest

from support import ROOT


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("cautions")


def measured(benchmark, cases, seeds):
    small = [case for case in cases if case.family in ("gaussian", "poisson") and 100 in case.sizes]
    lines = [
        benchmark.measure(case, 100, seeds, None) for case in small if "se(" not in case.formula
    ]
    return {key: sum(line[key] for line in lines) for key in ("tables", "named", "other cautions")}


def test_true_models_seldom_get_any_caution(benchmark):
    found = measured(benchmark, benchmark.TRUE, range(1, 5))
    # At a true rate of 5%, four or more of 24 has a chance of 3%.
    assert found["tables"] == 24 and found["other cautions"] <= 3


def test_planted_faults_are_named(benchmark):
    found = measured(benchmark, benchmark.PLANTED, range(1, 4))
    assert found["tables"] == 33 and found["named"] >= 0.9 * 33
