"""Never stale, never wasteful."""

import copy
import os
import re
import shutil
import sys

import numpy as np
import pytest
import yaml

import stanmake
from support import ROOT, Project, line_data, normal_mean

STUDY = {
    "data": "d.csv",
    "models": {"a": {"formula": "y ~ x"}, "b": {"formula": "y ~ z"}},
    "priors": {"x": "normal(0, 5)"},
    "sampler": {"chains": 2, "warmup": 300, "draws": 600},
    "sensitivity": {"v": {"priors": {"x": "normal(0, 1)"}}},
}
EVERY_FIT = {"a", "b", "a.v"}


def edited(study, path, value):
    study = node = copy.deepcopy(study)
    *parents, last = path.split("/")
    for key in parents:
        node = node.setdefault(key, {})
    node[last] = value
    if value is None:
        del node[last]
    return study


def resampled(project, *targets, **options):
    before = project.chains()
    project.run(*targets or ["tables"], **options)
    return {name for name, chains in project.chains().items() if chains - before.get(name, set())}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished"))
    project.data(line_data().assign(gappy=[np.nan, *range(59)])).studies(s=STUDY).run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return Project(shutil.copytree(finished.folder, tmp_path / "a copy"))


def test_nothing_is_redone_for_nothing_or_for_a_touch(project):
    def times():
        return {path: path.stat().st_mtime_ns for path in (project / "results/s").rglob("*")}

    before = times()
    (project / "d.csv").touch()
    project.write("config.yaml", "# A comment.\n" + (project / "config.yaml").read_text())
    for options in ((), ("--cores", "1")):
        assert "Nothing to do" in project.run(*options)
    assert times() == before


@pytest.mark.parametrize(
    ("path", "value", "fits", "reason"),
    [
        ("labels/x", "Length", set(), ""),
        ("predict/grid/x", [0, 1], set(), ""),
        ("hypotheses/h", "x > 1", set(), ""),
        ("interval", 0.8, set(), ""),
        ("priors/x", "normal(0, 4)", {"a"}, "again: the priors changed"),
        ("models/b/formula", "y ~ z + x", {"b"}, "again: the formula or inputs"),
        ("models/b/sampler/adapt_delta", 0.9, {"b"}, "again: the sampler settings changed"),
        ("sampler/seed", 2, EVERY_FIT, "again: the sampler settings changed"),
        ("models/c", "y ~ 1", {"c"}, "it is new"),
        ("sensitivity/w", {"filter": "z > 0"}, {"a.w"}, "it is new"),
        ("models/c", "y ~ gappy", EVERY_FIT | {"c"}, "again: the data changed"),
    ],
)
def test_an_edit_resamples_just_the_fits_that_it_touches(project, path, value, fits, reason):
    project.studies(s=edited(STUDY, path, value))
    forecast = project.call("check")
    assert forecast.count("would be sampled") == len(fits) and reason in forecast
    assert resampled(project) == fits


def test_deleted_results_are_made_again_without_sampling(project):
    before = project.all_tables()
    shutil.rmtree(project / "results/s")
    assert not resampled(project)
    assert project.all_tables() == before


def test_a_new_value_counts_whatever_the_files_date(project):
    old = (project / "d.csv").stat()
    z = str(line_data()["z"][0])
    (project / "d.csv").write_text(
        (project / "d.csv").read_text().replace(z, z[:-1] + str(int(z[-1]) ^ 1))
    )
    os.utime(project / "d.csv", ns=(old.st_atime_ns, old.st_mtime_ns))
    shutil.rmtree(project / ".snakemake")
    before = project.table("parameters", "fit")["mean"]
    assert resampled(project) == {"b"}
    assert (project.table("parameters", "fit")["mean"]["b"].values != before["b"].values).all()


def test_a_stan_file_resamples_its_own_fits(project):
    text = (ROOT / "tests/programs/mean.stan").read_text()
    project.write("m.stan", text).studies(
        s=edited(STUDY, "models/c", normal_mean() | {"stan": "m.stan"})
    )
    assert resampled(project) == {"c"}
    project.write("m.stan", text.replace("mu | 0, prior_sd", "mu | 100, prior_sd"))
    assert resampled(project) == {"c"}


def test_code_resamples_only_if_it_changes_stans_inputs(project, tmp_path):
    code = tmp_path / "code"
    for name in ("scripts", "rules", "stan", "profiles"):
        shutil.copytree(ROOT / name, code / name)
    shutil.copy(ROOT / "Snakefile", code)

    def edit(file, old, new):
        path = code / "scripts/stanmake" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    figure, saved = project / "results/s/figures/predictions.png", project / "results/s/fits/a.nc"
    before = figure.read_bytes(), saved.stat().st_mtime_ns
    edit("figures/theme.py", '"font.size": 8', '"font.size": 9')
    targets = "results/s/figures/predictions.png", "results/s/fits/a.nc"
    assert not resampled(project, *targets, PYTHONPATH=str(code / "scripts"))
    assert figure.read_bytes() != before[0] and saved.stat().st_mtime_ns == before[1]
    edit("models/formula/terms/coefficients.py", "2.5 * reach", "2.0 * reach")
    assert resampled(project, PYTHONPATH=str(code / "scripts")) == {"b"}


def test_a_removed_model_leaves_no_trace_and_users_files_stay(project):
    project.studies(s=edited(STUDY, "models/zebra", "y ~ 1")).run()
    own = [
        project / f"results/{name}"
        for name in ("s/figures/mine.png", "s/fits/mine.nc", "notes.txt")
    ]
    for path in own:
        path.write_text("mine")
    project.studies(s=STUDY).run()
    for path in (project / "results/s").rglob("*.*"):
        assert "zebra" not in path.name
        assert path.suffix not in (".csv", ".html") or "zebra" not in path.read_text()
    assert all(path.read_text() == "mine" for path in own)


def test_another_study_file_in_the_folder_costs_no_fit(project):
    project.write("other.yaml", "studies: {t: {data: d.csv, models: {m: y ~ 1}}}").run(
        "other.yaml", "tables"
    )
    assert "Nothing to do" in project.run()


def test_plain_snakemake_does_the_same_work(project):
    before = project.all_tables()
    shutil.rmtree(project / "results")
    project.call(
        "-s",
        ROOT / "Snakefile",
        "--cores",
        "1",
        "tables",
        command=[sys.executable, "-m", "snakemake"],
    )
    assert project.all_tables() == before


@pytest.mark.parametrize("seed", range(2))
def test_after_any_edits_the_tables_equal_a_clean_runs(project, tmp_path, seed):
    choices = {
        "priors/x": ["normal(0, 5)", "normal(1, 2)"],
        "priors/sigma": ["exponential(1)", None],
        "models/c": ["y ~ gappy", "y ~ x + z", None],
        "sampler/chains": [2, 3],
        "interval": [0.5, None],
        "compare/kfold": [3, None],
        "hypotheses/h": ["x > 2", None],
        "predict/grid/x": [[0, 1], None],
    }
    rng, study = np.random.default_rng(seed), STUDY
    for _ in range(4):
        for path in rng.choice(list(choices), 3):
            study = edited(study, str(path), choices[path][rng.integers(len(choices[path]))])
        if rng.random() < 0.4:
            project.data(line_data(seed=rng.integers(2)).assign(gappy=[np.nan, *range(59)]))
        project.studies(s=study).run(rng.choice(["tables", "results/s/tables/parameters.csv"]))
    project.run("tables")
    clean = Project(tmp_path / "clean").studies(s=study)
    shutil.copy(project / "d.csv", clean.folder)
    clean.run("tables", "--cores", "1")
    assert project.all_tables() == clean.all_tables()


def stored(project):
    chains = (project / "results/.stanmake/store").glob("*/chain-*")
    return {(path, path.stat().st_mtime_ns) for path in chains}


PARAMETERS = "results/s/tables/parameters.csv"


@pytest.mark.parametrize(("path", "value"), [("priors/x", "normal(3, 1)"), ("models/b", None)])
def test_going_back_to_an_earlier_model_samples_nothing(project, path, value):
    before = project.table("parameters")
    project.studies(s=edited(STUDY, path, value)).run(PARAMETERS)
    assert not project.table("parameters").equals(before)
    chains = stored(project)
    assert "sampling" not in project.studies(s=STUDY).run(PARAMETERS)
    assert stored(project) == chains and project.table("parameters").equals(before)


def test_two_files_with_one_study_keep_their_chains_and_never_mix(project):
    quick = edited(STUDY, "sampler/draws", 400)
    project.write("quick.yaml", yaml.safe_dump({"studies": {"s": quick}}, sort_keys=False))
    project.run("quick.yaml", PARAMETERS)
    left = {path.name for path in (project / "results/s").rglob("*.*")}
    assert left == {"parameters.csv", "study.json"}
    chains = stored(project)
    assert "0 fits" in project.call("clean")
    assert "sampling" not in project.run(PARAMETERS) and stored(project) == chains


def test_clean_frees_just_the_chains_that_no_study_uses_now(project):
    first = stored(project)
    project.studies(s=edited(STUDY, "priors/x", "normal(3, 1)")).run(PARAMETERS)
    project.studies(s=edited(STUDY, "models/b/formula", "y ~ zz"))
    assert "Nothing was deleted" in project.call("clean", succeeds=False)
    assert len(stored(project)) == len(first) + 2
    assert re.search(r"1 fit .* freed 0\.\d MB", project.studies(s=STUDY).call("clean"))
    assert stored(project) == first


def test_a_run_mentions_clean_once_unused_chains_pass_a_gigabyte(project):
    old = project / "results/.stanmake/store/earlier/chain-1.npz"
    old.parent.mkdir()
    old.touch()
    os.truncate(old, 900_000_000)
    assert "clean" not in project.run()
    os.truncate(old, 1_200_000_000)
    assert "1.2 GB. `stanmake clean`" in project.run() and old.exists()


def test_a_copy_without_snakemakes_records_or_dates_is_told_by_content(project):
    shutil.rmtree(project / ".snakemake")
    paths = sorted((project / "results").rglob("*"))
    for path, second in zip(paths, np.random.default_rng(0).permutation(len(paths)), strict=True):
        os.utime(path, (1e9 + second, 1e9 + second))
    assert "Nothing to do" in project.run("--cores", "1")
    variant = stanmake.load(project / "results/s").fits["a.v"].idata["posterior"]["x"].values
    promoted = edited(edited(STUDY, "priors/x", "normal(0, 1)"), "sensitivity", None)
    assert "sampling" not in project.studies(s=promoted).run("results/s/fits/a.nc")
    now = stanmake.load(project / "results/s").fits["a"].idata["posterior"]["x"].values
    assert (now == variant).all()


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def garbled(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("**/*", cut_short),
        ("**/*", lambda path: os.truncate(path, 0)),
        ("fits/**/*", garbled),
        ("prepared/s/*", garbled),
        ("store/*/chain-1*", garbled),
        ("programs/s/*", lambda path: path.chmod(0o644)),
        ("programs/s/*", lambda path: path.write_bytes(b"\xcf\xfa\xed\xfe from a Mac")),
    ],
)
def test_damaged_working_files_are_made_again(project, pattern, damage):
    before = project.table("parameters")
    found = (project / "results/.stanmake").glob(pattern)
    damaged = [path for path in found if path.is_file() and path.stat().st_size]
    assert damaged
    for path in damaged:
        damage(path)
    (project / PARAMETERS).unlink()
    if "fits" not in pattern:
        shutil.rmtree(project / "results/.stanmake/fits/s/a")
    project.run(PARAMETERS)
    assert project.table("parameters").equals(before)


def test_an_output_that_was_edited_is_kept_aside_and_made_again(project):
    before = (project / PARAMETERS).read_text()
    (project / PARAMETERS).write_text(before + "my remark")
    assert "results/.replaced/s/1" in project.run(PARAMETERS)
    assert (project / PARAMETERS).read_text() == before
    assert "my remark" in (project / "results/.replaced/s/1/tables/parameters.csv").read_text()


def test_a_folder_that_lost_its_record_is_still_stanmakes(project):
    cut_short(project / "results/s/study.json")
    before = project.table("parameters")
    assert "sampling" not in project.run(PARAMETERS)
    assert project.table("parameters").equals(before)
