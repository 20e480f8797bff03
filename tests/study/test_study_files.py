"""YAML as users type it, `extends`, and the schema for editors."""

import json
import re

import jsonschema
import pytest
import yaml

from stanmake.errors import Mistakes
from stanmake.study.fits import resolve_fits
from stanmake.study.load import load_studies
from stanmake.study.schema import json_schema
from support import ROOT, line_data

TEXT = """\
x-shared: &vague
  Intercept: normal(0, 9)
studies:
  s:
    title: Größe in 2020
    data: d.csv
    sampler: {adapt_delta: 9e-1, repair: no}
    reference: {answer: no}
    priors: {<<: *vague, x: student_t(3, 0, 1), sigma: exponential(1e-1)}
    models:
      010: [y ~ x + answer + poly(z, 2)]
    prior_checks:
      implied: {x: [normal(0, 1), normal(0, 2)]}
"""


@pytest.mark.parametrize(
    ("encoding", "ending"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")],
)
def test_yaml_is_read_as_it_is_meant(project, encoding, ending):
    project.data(line_data().assign(answer=["maybe", "no", "yes"] * 20))
    (project / "config.yaml").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    study = project.build()
    assert (study.title, study.main.name) == ("Größe in 2020", "010")
    assert (study.settings.sampler.adapt_delta, study.settings.sampler.repair) == (0.9, False)
    assert study.settings.priors == {
        "Intercept": "normal(0, 9)",
        "x": "student_t(3, 0, 1)",
        "sigma": "exponential(1e-1)",
    }
    assert list(study.candidates["x"]) == ["normal(0, 1)", "normal(0, 2)"]
    assert "answer[maybe]" in study.main.model.prior_keys


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "starts with 'studies:'"),
        ("studies:\n\ts: 1", "line 2.*not tabs"),
        ("studies:\n  s:\n    models:\n      m: `a b` ~ 1", "line 4.*quotes"),
        ("data: d.csv\nstudies: {}", "line 1: unknown key 'data'"),
        ("studies: &a\n  s: *a", "contains itself"),
        ("studies:\n  s: {extends: t}\n  t: {extends: s}", "in a circle"),
        ("studies:\n  s: {extends: u}", "has no study 'u'"),
        ("studies:\n  ../s: {models: {m: y ~ 1}}", "a name becomes a file name"),
        ("#" * 1_000_001, "1 MB at most"),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_files(project, text, words):
    assert re.search(words, project.write("config.yaml", text).mistake())


def test_aliases_cannot_blow_up(project):
    lines = ["x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"x-{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 9)}]" for k in range(1, 12)]
    assert "more than 200,000 values" in project.write("config.yaml", "\n".join(lines)).mistake()


def test_extends_merges_by_key_and_keeps_each_files_paths(project):
    project.write(
        "first/base.yaml",
        """
        studies:
          base:
            data: {path: d.csv, prepare: [filter: x > 0]}
            sampler: {draws: 200, seed: 5}
            priors: {x: normal(0, 1)}
            models: {a: y ~ x, b: y ~ z}
        """,
    ).data(line_data(), "first/d.csv").data(line_data(30), "own.csv")
    project.write(
        "config.yaml",
        """
        studies:
          s:
            extends: first/base.yaml#base
            sampler: {draws: 300}
            models: {b: null, c: y ~ 1}
          t: {extends: s, data: own.csv}
        """,
    )
    study = project.build()
    assert (list(study.fits), study.provenance.source) == (["a", "c"], "first/d.csv")
    assert (study.main.settings.sampler.draws, study.main.settings.sampler.seed) == (300, 5)
    assert len(project.build("t").table) == (line_data(30)["x"] > 0).sum()


def test_the_shipped_schema_is_current_and_fits_the_bundled_files():
    schema = json_schema()
    assert json.loads((ROOT / "docs/study.schema.json").read_text()) == schema
    for name in ("config.yaml", "birds_published.yaml"):
        jsonschema.validate(yaml.safe_load((ROOT / name).read_text()), schema)
    with pytest.raises(jsonschema.ValidationError, match="prios"):
        jsonschema.validate({"studies": {"s": {"prios": {}}}}, schema)


def test_families_and_links_are_inherited_response_by_response(project):
    models = {
        "same": {"formula": "y ~ x", "family": {"A": "Poisson"}},
        "one": {"formula": "y ~ x", "family": {"A": "Binomial"}, "rescor": False},
        "all": {"formula": "y ~ x", "family": "student", "nonlinear": True},
    }
    families, links = {"A": "poisson", "b": "gamma"}, {"A": "Sqrt", "b": "identity"}
    project.study(models, family=families, link=links, rescor=True)
    mistakes = Mistakes()
    (study,), _ = load_studies(project / "config.yaml", mistakes)
    fits = [fit.settings for fit in resolve_fits(study, mistakes)]
    assert [(s.family, s.link, s.rescor, s.nonlinear) for s in fits] == [
        (families, {"A": "sqrt", "b": "identity"}, True, False),
        ({"A": "binomial", "b": "gamma"}, {"b": "identity"}, False, False),
        ("student", None, True, True),
    ]
