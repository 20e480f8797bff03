"""After any fault, the same command carries on."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import threadpoolctl

from stanmake import locations
from stanmake.engine import compile as compiling
from stanmake.files import PARTIAL
from stanmake.terminal import DISK_FULL
from support import COMMAND, ROOT, Project, line_data, program, wait_for

MODELS = {"quick": "y ~ x", "slow": {"formula": "y ~ x + (x | site)", "sampler": {"warmup": 3000}}}


def prepared(project):
    return project.data(line_data()).study(MODELS, compare={"refit": False})


@pytest.fixture(scope="module")
def clean_tables(tmp_path_factory):
    project = prepared(Project(tmp_path_factory.mktemp("clean")))
    project.run("tables")
    return project.all_tables()


def made(project, pattern):
    return [path for path in (project / "results").glob(pattern) if PARTIAL not in path.name]


@pytest.mark.parametrize(
    ("number", "moment", "to_group"),
    [
        (signal.SIGINT, ".stanmake/store/*/chain-*", True),
        (signal.SIGTERM, ".stanmake/store/*/chain-*", False),
        (signal.SIGKILL, ".stanmake/running", True),
        (signal.SIGKILL, ".stanmake/fits/s/*/draws", True),
        (signal.SIGKILL, "s/figures/*.pdf", True),
    ],
)
def test_an_interrupted_run_carries_on(project, clean_tables, number, moment, to_group):
    process = prepared(project).start("run")
    wait_for(lambda: made(project, moment))
    (os.killpg if to_group else os.kill)(process.pid, number)
    output = process.communicate(timeout=60)[0]
    assert process.returncode != 0 and "Traceback" not in output
    kept = project.chains()
    project.run()
    assert project.all_tables() == clean_tables
    assert all(chains <= project.chains()[name] for name, chains in kept.items())
    assert not list((project / "results").rglob(f"{PARTIAL}*"))


def test_a_full_disk_leaves_no_partial_output(project, clean_tables):
    can_mount = subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode == 0
    if not can_mount:
        pytest.skip("a small disk of the test's own needs root")
    prepared(project).run("compile")
    script = """
        mv results saved && mkdir results && mount -t tmpfs -o size=20m tmpfs results
        cp -a saved/. results && mv .snakemake results && ln -s results/.snakemake
        for room in 900K 40K; do
            cat /dev/zero >> results/filler 2> /dev/null
            truncate -s -$room results/filler
            "$@" && exit 1
        done
        find results/s -type f -size 0 | grep . && exit 1
        rm results/filler && "$@" && cp -a results whole
    """
    output = project.call(
        *COMMAND, "run", "tables", command=["unshare", "-m", "bash", "-c", script, "-"]
    )
    complaints = [line for line in output.splitlines() if "Error" in line or "disk" in line]
    assert [line.removeprefix("Error: ") for line in complaints] == [DISK_FULL] * 2
    (project / "results").rmdir()
    (project / "whole").rename(project / "results")
    assert project.all_tables() == clean_tables


def test_a_second_run_in_a_busy_folder_is_refused(project, clean_tables):
    first = prepared(project).start("run", "tables")
    wait_for(lambda: made(project, ".stanmake/running"))
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert "Another run is using" in project.run(succeeds=False)
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    first.communicate(timeout=600)
    assert first.returncode == 0 and project.all_tables() == clean_tables


def test_two_projects_compile_the_same_program_at_once(tmp_path):
    study = {
        "models": {"m": program("trouble", inputs={"kind": 1})},
        "sampler": {"adapt_delta": 0.95},
    }
    projects = [Project(tmp_path / name).studies(s=study) for name in "ab"]
    runs = [
        project.start("run", "tables", STANMAKE_CACHE=str(tmp_path / "a cache"))
        for project in projects
    ]
    outputs = [run.communicate(timeout=600)[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert projects[0].all_tables() == projects[1].all_tables()
    assert "stanc --name" in made(projects[0], ".stanmake/logs/s/compile_model-*")[0].read_text()


def test_a_failing_study_does_not_stop_the_others(project):
    bad = {
        "models": {"m": {"stan": str(ROOT / "tests/programs/trouble.stan"), "inputs": {"kind": 3}}}
    }
    project.data(line_data()).studies(bad=bad, s={"data": "d.csv", "models": {"m": "y ~ x"}})
    assert "Error: bad: m:" in project.run(succeeds=False)
    assert "The sampler worked" in project.findings()


def test_sigterm_to_the_run_alone_stops_its_chains(project):
    project.data(line_data()).study("y ~ x + (x | site)", sampler={"warmup": 1_000_000})
    process = project.start("run")
    wait_for(lambda: made(project, ".stanmake/scratch/*/*/*.csv"))
    chains = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    output = process.communicate(timeout=30)[0]
    assert chains and not psutil.wait_procs(chains, timeout=5)[1]
    assert process.returncode and "Interrupted. The same command carries on." in output


def test_a_damaged_program_in_the_cache_is_not_used(tmp_path, monkeypatch):
    source = Project(tmp_path).data(line_data()).model("y ~ x").program
    sound = compiling.compiled(source)
    monkeypatch.setattr(locations, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(compiling, "_build", lambda _, path: shutil.copy(sound, path))
    cached = compiling.compiled(source)
    os.truncate(cached, 1000)
    assert not compiling.is_compiled(source)
    assert compiling.compiled(source).read_bytes() == sound.read_bytes()


def test_jobs_never_search_the_loaded_libraries_while_others_import(project, monkeypatch):
    """threadpoolctl takes the loader's lock and then Python's. An import takes them in reverse."""
    callers = []
    monkeypatch.setattr(threadpoolctl, "threadpool_limits", callers.append)
    project.data(line_data()).study("y ~ x")
    with ThreadPoolExecutor(1) as job:
        job.submit(project.build).result()
    assert callers == []
    project.build()
    assert callers == [1]
