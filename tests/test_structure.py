"""The layers that docs/architecture.md describes."""

import ast
import graphlib
import re
import sys
import tomllib
from importlib import metadata

from support import ROOT

SOURCE = ROOT / "scripts"
LATE_IMPORTS = ("late.module", "late.Module")
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imported_by(name):
    """Wherever in the file, and by `late` too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            inner = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {module if module in MODULES else node.module for module in inner}
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in LATE_IMPORTS:
            found |= {a.value for a in node.args if isinstance(a, ast.Constant)}
    return found


def test_imports_have_no_circle():
    graph = {name: imported_by(name) & MODULES.keys() - {name} for name in MODULES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_nothing_outside_models_knows_the_kinds_of_model():
    for name in (name for name in MODULES if not name.startswith("stanmake.models")):
        kinds = [
            m for m in imported_by(name) if re.match(r"stanmake\.models\.(formula|program)", m)
        ]
        assert not kinds, name


def test_every_library_that_is_imported_is_declared():
    def plain(name):
        return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", name)[0]).lower()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = set(map(plain, project["dependencies"]))
    tops = {module.partition(".")[0] for name in MODULES for module in imported_by(name)}
    libraries = tops - sys.stdlib_module_names - MODULES.keys()
    providers = metadata.packages_distributions()
    assert [name for name in libraries if not declared & set(map(plain, providers[name]))] == []
