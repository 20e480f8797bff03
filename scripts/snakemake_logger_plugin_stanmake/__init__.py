"""Progress in place of Snakemake's account of each job. `stanmake run` turns it on."""

import logging
import sys
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from stanmake import late
from stanmake.errors import EXPLAINED, STOPPING
from stanmake.terminal import DISK_FULL, UP_TO_DATE, complain, say, tells_of_full_disk
from stanmake.workflow import layout
from stanmake.workflow.job import failure_in
from stanmake.workflow.snakemake_internals import LOG_REMARK, NOTHING_TO_DO, ROUTINE_WORDS


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.display: Any = None
        self.told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        event, details, text = getattr(record, "event", None), vars(record), record.getMessage()
        is_routine = any(words in text for words in (EXPLAINED, *ROUTINE_WORDS))
        if event == LogEvent.JOB_INFO:
            self._start_display()
            self._announce(details)
        elif event == LogEvent.PROGRESS:
            if self.display:
                self.display.steps = f"{details['done']}/{details['total']} steps, "
        elif STOPPING.is_set() or DISK_FULL in self.told:
            return
        elif record.levelno >= logging.ERROR and tells_of_full_disk(text):
            self._complain(DISK_FULL)
        elif event == LogEvent.JOB_ERROR:
            fallback = f"a job of the rule {details['rule_name']} failed."
            self._complain(_failure(details) or f"{fallback} {details.get('rule_msg') or ''}")
        elif event == LogEvent.GROUP_ERROR:
            for message in filter(None, map(_failure, details.get("job_error_info", []))):
                self._complain(message)
            self._complain(details.get("msg") or text)
        elif text.startswith(NOTHING_TO_DO):
            say(UP_TO_DATE)
        elif record.levelno >= logging.ERROR and not is_routine:
            self._complain(text)

    def _announce(self, job: dict[str, Any]) -> None:
        """Stanmake's local jobs speak for themselves, when they find that they have work to do."""
        names = job["wildcards"]
        if not _own_logs(job):
            if job["output"]:
                say(f"running {job['rule_name']}")
        elif job["rule_name"] == "chain":
            say(f"{names['study']}: submitting chain {names['number']} of {names['fit']}")

    def _complain(self, text: str) -> None:
        if text not in self.told:
            self.told.add(text)
            complain(text, "Error: ")

    def _start_display(self) -> None:
        """Only a terminal can redraw lines. A log or a pipe gets the plain ones alone."""
        if self.display is None and sys.stderr.isatty():
            self.display = late.module("snakemake_logger_plugin_stanmake.display").Display()
            self.display.start()

    def close(self) -> None:
        if self.display:
            self.display.stop()
        super().close()


def _own_logs(job: dict[str, Any]) -> list[Path]:
    logs = [Path(str(path).removesuffix(LOG_REMARK)) for path in job["log"]]
    return [path for path in logs if path.is_relative_to(layout.LOGS)]


def _failure(job: dict[str, Any]) -> str:
    return "".join(map(failure_in, _own_logs(job)))
