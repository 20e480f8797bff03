"""The lines at the foot of a terminal: each piece of work under way, and the run's steps."""

import logging
import sys
import time
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from stanmake import progress
from stanmake.terminal import printable

MOST_LINES = 10
BAR_WIDTH = 16


class Display(logging.Handler):
    """Shows the meters that it hears of, until they are over."""

    def __init__(self) -> None:
        super().__init__()
        self.meters: list[progress.Meter] = []
        self.steps = ""
        self._began = time.monotonic()
        console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
        self._live = Live(
            console=console,
            get_renderable=self.table,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=sys.stdout.isatty(),
        )

    def start(self) -> None:
        progress.LOGGER.addHandler(self)
        self._live.start()

    def stop(self) -> None:
        progress.LOGGER.removeHandler(self)
        self._live.stop()

    def emit(self, record: logging.LogRecord) -> None:
        self.meters = [meter for meter in self.meters if not meter.is_over] + [
            vars(record)["meter"]
        ]

    def table(self) -> Table:
        columns = Column(no_wrap=True), Column(), Column(no_wrap=True), Column(no_wrap=True)
        table = Table.grid(*columns, padding=(0, 2))
        for meter in [meter for meter in self.meters if not meter.is_over][:MOST_LINES]:
            left = meter.seconds_left()
            table.add_row(
                Text(printable(meter.label)),
                ProgressBar(meter.total, meter.done, BAR_WIDTH),
                f"{meter.done:,}/{meter.total:,} {meter.unit}",
                "" if left is None else f"about {_clock(left)} left",
            )
        table.add_row(f"{self.steps}{_clock(time.monotonic() - self._began)} so far")
        return table


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
