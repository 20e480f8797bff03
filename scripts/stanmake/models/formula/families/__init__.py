"""The families. Each module here lists its own in FAMILIES; nothing else needs to know them."""

import importlib
import pkgutil
from functools import cache

from stanmake.errors import UserError, suggest
from stanmake.models.formula.families.base import Family

OTHER_NAMES = {
    "normal": "gaussian",
    "student_t": "student",
    "logistic": "bernoulli",
    "ordbeta": "ordered_beta",
    "hurdle_beta": "zero_inflated_beta",
    "tw": "tweedie",
    "multinom": "categorical",
    "ordinal": "cumulative",
    "cratio": "sratio",
    "circular": "von_mises",
}


@cache
def families() -> dict[str, Family]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    return {family.name: family for m in modules for family in getattr(m, "FAMILIES", [])}


def find_family(name: str) -> Family:
    if name not in families():
        hint = suggest(OTHER_NAMES.get(name, name), families())
        if "(" in name:
            hint = "Give the name alone, and the link under the key 'link'."
        raise UserError(f"unknown family '{name}'. {hint}")
    return families()[name]
