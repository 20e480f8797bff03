"""Mends some habits of Snakemake's Slurm plugin, on its running instance.

It waits for ever on a job that Slurm has forgotten or can never start, loses sight of all jobs when
a query fails, and drops sbatch's reason for refusing a group.
tests/cluster runs this on the real plugin.
"""

import re
import subprocess
from collections.abc import AsyncIterator
from typing import Any

QUERY_SECONDS = 60
REFUSAL = re.compile(r"SLURM sbatch failed\. The error message was '(.*)'\.\n", re.DOTALL)
# By default, Slurm queues even a job that its partition cannot hold.
HOPELESS = ("PartitionConfig", "PartitionNodeLimit", "PartitionTimeLimit")
REMEDY = "Lower --max-threads, or set the account, partition or resources: see docs/clusters.md."


def watch_over(executor: Any) -> None:
    if executor is not None:
        watch = _Watch(executor)
        executor.check_active_jobs = watch.check_active_jobs
        executor.report_job_success = watch.report_job_success
        executor.report_job_error = watch.report_job_error


class _Watch:
    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self.check = executor.check_active_jobs
        self.succeed, self.fail = executor.report_job_success, executor.report_job_error
        self.ended: set[str] = set()

    async def check_active_jobs(self, jobs: list[Any]) -> AsyncIterator[Any]:
        async for _ in self.check(jobs):
            pass
        waiting = [job for job in jobs if job.external_jobid not in self.ended]
        reasons = self._reasons() if waiting else None
        for job in waiting:
            reason = "" if reasons is None else reasons.get(job.external_jobid.partition("_")[0])
            if reason is None:
                # Snakemake then looks for the job's files, and tries again if they are missing.
                self.report_job_success(job)
                # The plugin saw nothing finish, so it would ask ever more seldom.
                self.executor.next_seconds_between_status_checks = None
            elif reason in HOPELESS and _answer("scancel", job.external_jobid) is not None:
                self._refused(f"it asks for more than its partition has ({reason})")
                self.report_job_error(job)
            else:
                yield job

    def _reasons(self) -> dict[str, str] | None:
        """Each job that Slurm knows, and why it waits. None if there is no telling."""
        if self.executor._submitted_job_clusters:
            return None
        options = ["--noheader", "--all", "--states=all", "--format=%F %r"]
        listed = _answer("squeue", *options, f"--name={self.executor.run_uuid}")
        return None if listed is None else dict(re.findall(r"(?m)^(\d+) (.*)", listed))

    def _refused(self, reason: str) -> None:
        self.executor.logger.error(f"Slurm refused a job: {reason}. {REMEDY}")

    def report_job_success(self, job: Any) -> None:
        self.ended.add(job.external_jobid)
        self.succeed(job)

    def report_job_error(self, job: Any, msg: str | None = None, **details: Any) -> None:
        self.ended.add(job.external_jobid)
        if refusal := REFUSAL.match(msg or ""):
            lines = refusal[1].replace("sbatch: error: ", "").splitlines()
            self._refused("; ".join(line.rstrip(".") for line in lines))
            msg = None
        self.fail(job, msg, **details)


def _answer(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=QUERY_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout
