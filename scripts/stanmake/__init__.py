"""From a data table and a short YAML study to a checked Bayesian analysis.

`run`, `fit` and `load` serve scripts and notebooks. They are imported on first use, so that the
command starts quickly, and `./run` can load this package before any library is installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stanmake.version import __version__

if TYPE_CHECKING:
    from stanmake.errors import UserError
    from stanmake.running import fit, run
    from stanmake.saved.study import load

__all__ = ["UserError", "__version__", "fit", "load", "run"]
_MODULES = {"UserError": "errors", "fit": "running", "run": "running", "load": "saved.study"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'stanmake' has no attribute '{name}'")
    return getattr(import_module(f"stanmake.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
