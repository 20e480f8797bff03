"""Processes that paint sheets, since Python's threads would share one core.

Each reads pickled orders from its input, and ends when that closes, however its parent ended.
"""

import gc
import pickle
import queue
import signal
import subprocess
import sys
import traceback
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from stanmake import late, locations
from stanmake.errors import STOPPING, UserError

if TYPE_CHECKING:
    from stanmake.figures.sheet import Sheet

# Drawing a sheet takes a third as long as painting it, so more would only wait.
MOST_PAINTERS = 3


class Painter:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env=locations.with_this_package(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            weakref.finalize(self, _dismiss, self._process)
        return self._process

    def paint(self, order: bytes) -> list[str]:
        process = self.start()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(order)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError):
            self._process = None
            cut_short = "a figure was cut short. Check the free memory, then run the same command."
            raise UserError("interrupted." if STOPPING.is_set() else cut_short) from None
        if isinstance(answer, Exception):
            raise answer
        return answer


class Painters:
    """Another is started only while all before it are busy."""

    def __init__(self) -> None:
        self._all = [Painter() for _ in range(MOST_PAINTERS)]
        self._idle = queue.LifoQueue[Painter]()
        for painter in reversed(self._all):
            self._idle.put(painter)

    def start_first(self) -> None:
        """So that its imports fall in a time when cores are idle."""
        self._all[0].start()

    def paint(self, sheet: "Sheet", paths: Sequence[Path]) -> list[str]:
        order = pickle.dumps((sheet, [path.absolute() for path in paths]), pickle.HIGHEST_PROTOCOL)
        painter = self._idle.get()
        try:
            return painter.paint(order)
        finally:
            self._idle.put(painter)


def _dismiss(process: subprocess.Popen[bytes]) -> None:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(BrokenPipeError):
            pipe.close()


def _serve() -> None:
    # By an ordinary exit, which clears away half-written files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    orders, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    # Imports make many objects that live for good, and a figure's pixels sit in cycles.
    gc.disable()
    painting = late.module("stanmake.figures.painting")
    gc.freeze()
    while orders.peek(1):  # type: ignore[union-attr]
        order = pickle.load(orders)
        try:
            answer = painting.paint(*order)
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = error
        answers.write(pickle.dumps(answer))
        answers.flush()
        del order, answer
        gc.collect()


if __name__ == "__main__":
    _serve()
