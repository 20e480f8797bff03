"""The colour of each level: the user's, or the theme's."""

import re

from matplotlib import colors

from stanmake.data.table import same_name
from stanmake.errors import UserError, suggest
from stanmake.figures import theme
from stanmake.figures.plots.kinds import Plot


def parse_colour(text: str) -> str:
    """A CSS name, #RRGGBB, or one of R's greys."""
    name = text.strip().lower().replace(" ", "")
    if grey := re.fullmatch(r"gr[ae]y(\d\d?|100)", name):
        return colors.to_hex(str(int(grey[1]) / 100))
    if name in colors.CSS4_COLORS or re.fullmatch("#([0-9a-f]{3}){1,2}", name):
        return colors.to_hex(name)
    hint = suggest(name, colors.CSS4_COLORS).partition("Choose from")[0]
    raise UserError(
        f"'{text}' is no colour. {hint or 'Give a name, or a code such as #0072B2 in quotes.'}"
    )


def colours_of(plot: Plot, alone: str = theme.INK) -> dict[str, str]:
    """By level; and under "", the colour of what belongs to no level."""
    given = plot.keys.colours
    if isinstance(given, dict):
        named = {
            level: parse_colour(given[key])
            for level in plot.series
            if (key := same_name(level, given))
        }
    elif len(given) >= len(plot.series):
        named = dict(zip(plot.series or [""], map(parse_colour, given), strict=False))
    else:
        named = {}
    usual = {level: theme.COLOURS[k % len(theme.COLOURS)] for k, level in enumerate(plot.series)}
    return {"": alone} | usual | named
