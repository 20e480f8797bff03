"""The paths under results/, with the rules' wildcards."""

from pathlib import Path, PurePath

from stanmake.locations import RESULTS, WORK

# What users keep.
REPORT = f"{RESULTS}/{{study}}/report.html"
FIT_FILE = f"{RESULTS}/{{study}}/fits/{{fit}}.nc"
# `table` is data, or tables/NAME.
TABLE = f"{RESULTS}/{{study}}/{{table}}.csv"
FIGURE = f"{RESULTS}/{{study}}/figures/{{figure}}.png"
VECTOR = f"{RESULTS}/{{study}}/figures/{{figure}}.pdf"
FIGURE_TABLE = f"{RESULTS}/{{study}}/figures/{{figure}}.csv"
# Made for the studies that `export` them.
SVG = f"{RESULTS}/{{study}}/figures/{{figure}}.svg"
WORD = f"{RESULTS}/{{study}}/results.docx"
OUTPUT_FORMS = ("report.html", "results.docx", "data.csv", "fits/*.nc", "tables/*.csv", "figures/*")
# Where files go that a run would otherwise overwrite.
REPLACED = Path(RESULTS, ".replaced")

# What jobs hand to each other. All of it can be made again without sampling.
PREPARED = f"{WORK}/prepared/{{study}}"
PROGRAM = f"{WORK}/programs/{{study}}/{{program}}"
OF_STUDY = f"{WORK}/fits/{{study}}"
DRAWS = f"{OF_STUDY}/{{fit}}/draws"
VARIANT_DRAWS = f"{OF_STUDY}/{{fit}}/variant"
POINTWISE = f"{OF_STUDY}/{{fit}}/pointwise"
SCORES = f"{OF_STUDY}/{{fit}}/scores"
CHECKS = f"{OF_STUDY}/{{fit}}/checks"
CALIBRATION = f"{OF_STUDY}/{{fit}}/calibration"
CHAIN = f"{OF_STUDY}/{{fit}}/chain-{{number}}"
REFITS = f"{OF_STUDY}/{{fit}}/refits-{{method}}-{{number}}"
# Never made: asking for it runs the rule that reports failed fits.
VERDICT = f"{WORK}/verdict"
NOWHERE = f"{WORK}/not-an-output-of-stanmake"

LOGS = f"{WORK}/logs"
STORE = Path(WORK, "store")
HISTORY = Path(WORK, "history")
OUTLINES = Path(WORK, "outlines")
SCRATCH = Path(WORK, "scratch")
RUNNING = Path(WORK, "running")
LOCK = Path(WORK, "lock")


def plan_file(prepared: str) -> Path:
    return Path(prepared, "plan")


def study_file(prepared: str, study: str) -> Path:
    return Path(prepared, f"{study}.study")


def faults_of(draws: str) -> str:
    """Beside a fit's draws: why it failed, if it did. Reading it takes no heavy import."""
    return f"{draws}.faults"


def is_output(path: str) -> bool:
    """Whether a path has the form of one that a study's folder may hold."""
    return any(PurePath(path).match(pattern) for pattern in OUTPUT_FORMS)


def log_of(job: str) -> str:
    return f"{LOGS}/{job}.log"
