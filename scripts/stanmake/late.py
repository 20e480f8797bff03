"""Libraries that take long to import, and so are imported only when first used."""

import importlib
import threading
from functools import cache
from typing import Any

# Two threads that import packages with shared dependencies can each see a half-made module.
IMPORTING = threading.RLock()


@cache
def module(name: str) -> Any:
    with IMPORTING:
        return importlib.import_module(name)


class Module:
    """Stands for a module, and imports it when one of its names is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(module(self._name), name)


special = Module("scipy.special")


def arviz() -> Any:
    """ArviZ's functions of plain arrays."""
    return module("arviz_stats.base").array_stats
