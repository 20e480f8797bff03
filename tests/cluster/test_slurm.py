"""The cluster profiles, on a real Slurm of two nodes."""

import os
import re
import shutil

import pytest

from support import COMMAND, ROOT, Project, line_data

LACKING = [name for name in ("slurmctld", "slurmd", "munged", "ip") if not shutil.which(name)]
LACKING += ["root"] * (os.geteuid() != 0)
pytestmark = pytest.mark.skipif(
    bool(LACKING) and not os.environ.get("CI"), reason=f"a test Slurm needs {', '.join(LACKING)}"
)


def on_slurm(project, script, *arguments, **options):
    """Runs `script`, in which "$@" is stanmake. Returns its output and Slurm's log of jobs.

    The cluster seems busy: its squeue often times out, and forgets a job once it has completed.
    """
    busy = f'PATH="{ROOT}/tests/cluster/busy:$PATH"'
    wrapped = f'{busy}\n{script}\nstatus=$?; cp "$SLURM_JOB_LOG" jobs.log; exit $status'
    command = [ROOT / "tests/cluster/slurm.sh", "bash", "-c", wrapped, "-"]
    output = project.call(*COMMAND, "run", *arguments, command=command, **options)
    return output, (project / "jobs.log").read_text()


def test_the_shark_study_gives_a_local_runs_numbers(project, tmp_path):
    study = {"extends": f"{ROOT}/config.yaml#sharks"}
    local = Project(tmp_path / "local").studies(s=study)
    local.run("tables")
    on_slurm(project.studies(s=study), '"$@"', "--profile", "slurm")
    assert project.all_tables() == local.all_tables()
    assert "predicts best" in project.findings()
    logs = list((project / ".snakemake/slurm_logs/rule_chain").rglob("*.log"))
    nodes = dict(re.findall(r"JobId=(\d+) .*NodeList=(\w+)", (project / "jobs.log").read_text()))
    assert len(logs) == 20
    assert {nodes[log.stem] for log in logs} == {"node1", "node2"}


def test_the_generic_profile_survives_a_cancelled_job(project, tmp_path):
    settings = {"sampler": {"chains": 2}, "compare": {"kfold": 2, "refit": False}}
    local = Project(tmp_path / "local").data(line_data()).study("y ~ x", **settings)
    local.run("tables")
    script = """
        "$@" & run=$!
        for _ in $(seq 3000); do
            job=$(command -p squeue -h -o %i | head -1); [ -n "$job" ] && break; sleep 0.05
        done
        scancel "$job"; wait $run
    """
    project.data(line_data()).study("y ~ x", **settings)
    _, jobs = on_slurm(project, script, "tables", "--profile", "generic")
    assert (
        jobs.count("JobState=CANCELLED") == 1
        and len(re.findall(r"Name=refit .*COMPLETED", jobs)) == 2
    )
    assert len(re.findall(r"Name=chain ", jobs)) == 3
    assert project.all_tables() == local.all_tables()


def test_a_job_asks_for_eight_cpus_at_most_and_slurms_reason_is_shown(project):
    project.data(line_data()).study("y ~ x", sampler={"chains": 1})
    project.write("bin/sbatch", '#!/bin/sh\necho "$@" >> asked; command -p sbatch "$@"\n')
    (project / "bin/sbatch").chmod(0o755)
    # Snakemake drops the reason only for a group of jobs.
    options = ["--set-threads", "chain=32", "--groups", "chain=all", "--retries", "0"]
    script = """
        PATH="$PWD/bin:$PATH"
        timeout 200 "$@" || timeout 200 "$@" --default-resources slurm_partition=absent
    """
    output, _ = on_slurm(project, script, "tables", "--profile", "slurm", *options, succeeds=False)
    assert re.findall(r"--cpus-per-task=(\d+)", (project / "asked").read_text()) == ["8", "8"]
    assert "Slurm refused a job: it asks for more than its partition has" in output
    assert "Slurm refused a job: invalid partition specified: absent" in output
