"""Where the bundled workflow and the shared cache are."""

import os
import re
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the workflow inside the package; a checkout has it at the top.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
SNAKEFILE = BUNDLE / "Snakefile"
PROFILES = BUNDLE / "profiles"
FORMULA_PIECES = BUNDLE / "stan" / "formula"

# Relative to a project's folder.
RESULTS = "results"
WORK = f"{RESULTS}/.stanmake"
# Study files written for `stanmake.run(mapping)`. Their paths are relative to the project.
MAPPINGS = Path(WORK, "mappings")

# Resolved on import, since a run changes the working folder.
CACHE = (
    Path(os.environ.get("STANMAKE_CACHE") or platformdirs.user_cache_path("stanmake"))
    .expanduser()
    .resolve()
)


def study_name_for(folder: Path) -> str:
    """A name for a new project's study, which is safe as a folder under results/."""
    return re.sub(r"\W+", "_", folder.resolve().name)[:60].strip("_") or "study"


def with_this_package() -> dict[str, str]:
    """The environment for a Python that is to import this very stanmake."""
    paths = filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
