"""Every use of Snakemake beyond what it documents. tests/workflow runs each on the real thing."""

from collections.abc import Iterable
from typing import Any

# Snakemake's words after any failure, which add nothing to the job's own message.
ROUTINE_WORDS = ("At least one job did not", "Exiting because a job", "Will exit after")
NOTHING_TO_DO = "Nothing to be done"
LOG_REMARK = " (check log file(s) for error details)"


def is_main_process(workflow: Any) -> bool:
    """As opposed to one that Snakemake has started for a single job."""
    return workflow.is_main_process


def uses_cluster(workflow: Any) -> bool:
    return workflow.non_local_exec or workflow.remote_exec


def only_looks(workflow: Any) -> bool:
    """Whether this is a dry run, or draws or lists the jobs."""
    return workflow.executor_plugin is None or workflow.dryrun


def given_config_files(workflow: Any) -> list[str]:
    return [str(path) for path in workflow.overwrite_configfiles or []]


def makers(workflow: Any, path: str) -> list[str]:
    """The names of the rules whose outputs match a path."""
    return [rule.name for rule in workflow.rules if rule.is_producer(path)]


def is_forced(workflow: Any, rule: str) -> bool:
    """By -F, or by -R and its name."""
    return any(forced.name == rule for forced in workflow.dag.forcerules)


def forces_any(workflow: Any) -> bool:
    return bool(workflow.dag_settings.forceall or workflow.dag_settings.forcerun)


def force(workflow: Any, paths: Iterable[str]) -> None:
    """Have these made again if the run needs them, as -R does, but without asking for them."""
    workflow.dag.forcefiles.update(paths)


def run_in_this_process(command_line: Any, parser: Any, options: Any) -> bool:
    """`command_line` is the module snakemake.cli. Returns whether all jobs succeeded."""
    return command_line.args_to_api(options, parser)


def slurm_executor(workflow: Any) -> Any:
    """The running instance of the Slurm plugin, or None."""
    executor = workflow.scheduler._executor
    return executor if type(executor).__module__ == "snakemake_executor_plugin_slurm" else None
