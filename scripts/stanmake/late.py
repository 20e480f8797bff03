"""Libraries that take long to import, and so are imported only when first used."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from typing import Any

ARVIZ = "arviz_stats.base"
# Two threads that import packages with shared dependencies can each see a half-made module.
_ONE_AT_A_TIME = threading.RLock()


@cache
def module(name: str) -> Any:
    with _ONE_AT_A_TIME:
        return importlib.import_module(name)


class Module:
    """Stands for a module, and imports it when one of its names is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(module(self._name), name)


@contextmanager
def loading(*names: str) -> Iterator[None]:
    """Import these beside work that leaves the interpreter idle, for as long as that lasts."""
    finished = threading.Event()

    def load() -> None:
        for name in takewhile(lambda _: not finished.is_set(), names):
            module(name)

    thread = threading.Thread(target=load)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def arviz() -> Any:
    """ArviZ's functions of plain arrays."""
    return module(ARVIZ).array_stats
