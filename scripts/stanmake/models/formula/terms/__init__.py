"""The kinds of term. Each module here lists its own in KINDS; nothing else needs to know them."""

import importlib
import pkgutil
from functools import cache

from stanmake.models.formula.terms.base import Term

# The order in which a formula's terms are learnt. Other kinds come last, and can build on these.
FIRST = ("offset", "group", "coefficients", "thresholds")


@cache
def kinds() -> dict[str, type[Term]]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    found = {kind.kind: kind for module in modules for kind in getattr(module, "KINDS", [])}
    return {name: found[name] for name in FIRST} | found
