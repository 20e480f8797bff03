"""Mends three habits of Snakemake's Slurm plugin, on its running instance.

It waits for ever on a job that Slurm has forgotten, loses sight of all jobs when a query fails, and
drops sbatch's reason for refusing a group. tests/cluster runs this on the real plugin.
"""

import re
import subprocess
from collections.abc import AsyncIterator
from typing import Any

QUERY_SECONDS = 60
REFUSAL = re.compile(r"SLURM sbatch failed\. The error message was '(.*)'\.\n", re.DOTALL)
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
        known = self._known_ids() if waiting else None
        for job in waiting:
            if known is None or job.external_jobid.partition("_")[0] in known:
                yield job
            else:
                # Snakemake then looks for the job's files, and tries again if they are missing.
                self.report_job_success(job)

    def _known_ids(self) -> set[str] | None:
        """None if Slurm does not answer, or the jobs went to another cluster than this one."""
        if self.executor._submitted_job_clusters:
            return None
        command = ["squeue", "--noheader", "--all", "--states=all", "--format=%F"]
        try:
            listed = subprocess.run(
                [*command, f"--name={self.executor.run_uuid}"],
                capture_output=True,
                text=True,
                check=True,
                timeout=QUERY_SECONDS,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        return set(listed.stdout.split())

    def report_job_success(self, job: Any) -> None:
        self.ended.add(job.external_jobid)
        self.succeed(job)

    def report_job_error(self, job: Any, msg: str | None = None, **details: Any) -> None:
        self.ended.add(job.external_jobid)
        if refusal := REFUSAL.match(msg or ""):
            reason = " ".join(refusal[1].replace("sbatch: error: ", "").splitlines()).rstrip(".")
            self.executor.logger.error(f"Slurm refused a job: {reason}. {REMEDY}")
            msg = None
        self.fail(job, msg, **details)
