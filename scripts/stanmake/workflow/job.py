"""What a step is given: its rule's inputs, outputs and wildcards, and its part of the plan."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stanmake.figures.painters import Painters
from stanmake.saved.contents import Output
from stanmake.terminal import say
from stanmake.workflow.plan import Plan, Task
from stanmake.workflow.results_folder import ResultsFolder
from stanmake.workflow.working_files import Shelf

# In a failed job's log, the user's message stands between these lines.
FAILED = "--- failed ---\n"
DETAILS = "--- details ---\n"


class Log:
    """A job's log file, which its threads write to in turn."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self._turn = threading.Lock()
        self.path.write_bytes(b"")

    def __call__(self, text: str) -> None:
        self._append(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text.rstrip()}\n")

    def failure(self, message: str, details: str) -> None:
        self._append(f"{FAILED}{message}\n{DETAILS}{details}")

    def _append(self, text: str) -> None:
        with self._turn, self.path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def failure_in(log: Path) -> str:
    """The message that a failed job left in its log, if it lived to write one."""
    text = log.read_text("utf-8", "replace") if log.is_file() else ""
    return text.partition(FAILED)[2].partition(DETAILS)[0].strip()


@dataclass
class Shared:
    """What the jobs of one process have in common."""

    shelf: Shelf = field(default_factory=Shelf)
    # By a study's key: what has been worked out for one output, and serves others too.
    memos: dict[str, dict[Any, Any]] = field(default_factory=dict)
    painters: Painters = field(default_factory=Painters)
    said: set[str] = field(default_factory=set)

    def say_once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            say(text)


@dataclass
class Job:
    input: Any
    output: Any
    wildcards: Any
    threads: int
    log: Log
    plan: Plan
    task: Task
    shared: Shared

    def tell(self, text: str) -> None:
        """On the terminal, and in the log."""
        self.shared.say_once(f"{self.task.study}: {text}")
        self.log(text)

    def read(self, path: str | Path) -> Any:
        return self.shared.shelf.load(Path(path))

    def save(self, path: str, value: object) -> None:
        self.shared.shelf.save(Path(path), self.task.key, value)

    @contextmanager
    def publishing(self) -> Iterator[Output]:
        """Round the writing of this job's outputs into the study's folder."""
        name = self.task.study
        with ResultsFolder(name, self.plan.studies[name]).publishing(self.task.outputs) as output:
            yield output
        self.log(f"wrote {', '.join(self.task.outputs)}")
