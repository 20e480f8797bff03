"""How far long pieces of work have got. Whoever wants to show that listens to LOGGER."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

LOGGER = logging.getLogger("stanmake.progress")
LOGGER.setLevel(logging.DEBUG)
LOGGER.propagate = False


@dataclass(eq=False)
class Meter:
    """Counts the units of one piece of work, which several threads may share."""

    label: str = ""
    unit: str = ""
    total: int = 0
    done: int = 0
    is_over: bool = False
    # Units that an earlier run did, which say nothing of the pace.
    _recalled: int = 0
    _began: float = field(default_factory=time.monotonic)
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def expect(self, more: int) -> None:
        with self._turn:
            self.total += more

    def advance(self, count: int = 1) -> None:
        with self._turn:
            self.done += count

    def recall(self, count: int = 1) -> None:
        with self._turn:
            self.done += count
            self._recalled += count

    def seconds_left(self) -> float | None:
        if self.done == self._recalled:
            return None
        pace = (time.monotonic() - self._began) / (self.done - self._recalled)
        return pace * (self.total - self.done)


@contextmanager
def metered(label: str, unit: str, total: int) -> Iterator[Meter]:
    """Work with no label is not shown."""
    meter = Meter(label, unit, total)
    if label:
        LOGGER.debug(label, extra={"meter": meter})
    try:
        yield meter
    finally:
        meter.is_over = True
