"""The main model's estimates in each subset of a `for_each`."""

from stanmake.analysis.results import Results
from stanmake.figures.intervals import interval_panels
from stanmake.figures.sheet import Sheet
from stanmake.report.overview import main_estimates

MOST_PARAMETERS = 12
MOST_ROWS = 250


def draw(members: list[Results]) -> Sheet:
    table = main_estimates(members[:MOST_ROWS])
    room = max(3, min(MOST_PARAMETERS, 3 * (MOST_ROWS // len(members))))
    return interval_panels(table, "subset", list(dict.fromkeys(table["parameter"]))[:room])
