"""init, check and run as a newcomer meets them."""

import contextlib
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

from stanmake import __version__
from support import COMMAND, ENVIRONMENT, ROOT, Project, line_data


def test_help_and_version(project):
    assert project.call("--version").strip() == f"stanmake {__version__}"
    assert all(word in project.call("--help") for word in ("init", "check", "run"))
    assert "--profile" in project.run("--help")
    assert "stanmake init" in project.run(succeeds=False)


def test_init_writes_a_study_that_runs_from_any_folder(project):
    table = (
        line_data().rename(columns={"y": "mass: 'g' #1"}).to_csv(sep=";", decimal=",", index=False)
    )
    project.write("field notes.csv", "Spring survey\n\n" + table)
    project.call("init", "new one", "--data", "field notes.csv")
    assert "60 rows" in project.call("check", "new one/config.yaml")
    assert not (project / "new one/results").exists()
    output = project.run("new one/config.yaml")
    assert (
        "Report: new one/results/new_one/report.html" in output and "The sampler worked" in output
    )
    assert len(output.splitlines()) < 35 and "jobid" not in output
    assert "exists already" in project.call(
        "init", "new one", "--data", "field notes.csv", succeeds=False
    )
    assert "Did you mean 'tables'" in project.run("new one/config.yaml", "tabels", succeeds=False)

    inner = Project(project / "new one")
    rule = (
        '\nrule mine:\n    input: "results/new_one/tables/priors.csv"\n    output: "mine.txt"\n   '
        ' shell: "head -1 {input} > {output}"\n'
    )
    inner.write("Snakefile", (inner / "Snakefile").read_text() + rule)
    inner.call("--cores", "1", "mine", command=[sys.executable, "-m", "snakemake"])
    (inner / "results/new_one/report.html").unlink()
    inner.call("--cores", "1", command=[sys.executable, "-m", "snakemake"])
    assert "Findings" in inner.report("new_one")
    assert (inner / "mine.txt").read_text().startswith("fit,parameter")


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x", "gaussian"),
        ("seen ~ x", "bernoulli"),
        ("k ~ x", "negbinomial"),
        ("k | trials(n) ~ x", "binomial"),
    ],
)
def test_init_chooses_a_family(project, formula, family):
    project.data(line_data().assign(seen=["yes", "no"] * 30, k=np.arange(60) % 7, n=9))
    assert f"the {family} model" in project.call(
        "init", ".", "--data", "d.csv", "--formula", formula
    )


def test_init_leaves_nothing_after_a_mistake(project):
    output = project.data(line_data()).call(
        "init", "new", "--data", "d.csv", "--formula", "y ~ xx", succeeds=False
    )
    assert (
        output == "d.csv has no column 'xx'. Did you mean 'x'?\n" and not (project / "new").exists()
    )


def test_a_terminal_gets_a_progress_bar_and_the_dump_is_on_request(project):
    project.data(line_data()).study("y ~ x")
    ours, theirs = pty.openpty()
    environment = ENVIRONMENT | {"TERM": "xterm"}
    process = subprocess.Popen(
        [*COMMAND, "run", "tables"], cwd=project.folder, env=environment, stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0 and b"steps" in shown and b"sampling m" in shown
    assert "localrule save_fit" in project.run("results/s/fits/m.nc", "--dump")


def test_run_works_from_a_path_with_a_space(tmp_path):
    (tmp_path / "a checkout").mkdir()
    for name in ("run", "requirements.txt"):
        (tmp_path / "a checkout" / name).write_bytes((ROOT / name).read_bytes())
    (tmp_path / "a checkout/scripts").symlink_to(ROOT / "scripts")
    command = [sys.executable, tmp_path / "a checkout/run"]
    assert __version__ in Project(tmp_path).call("exec", "stanmake", "--version", command=command)
