"""Measures text, and wraps it without breaking a word."""

import re

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties

from stanmake.errors import shorten
from stanmake.terminal import printable

LONGEST = 200
LINE = 1.25
# A line may end at a space, or between two characters of a script that has no spaces.
# A run of more than 50 characters is no word.
UNSPACED = "\u2e80-\u9fff"
WORD = re.compile(rf"(?:[{UNSPACED}]|[^ {UNSPACED}]{{1,50}}) *")


def plain(text: str) -> str:
    """Without what no font draws and no XML file may hold."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return shorten(printable("\n".join(lines)), LONGEST)


class Ruler:
    """All lengths are in inches."""

    def __init__(self, renderer: RendererAgg, size: float) -> None:
        self.renderer, self.font = renderer, FontProperties(size=size)
        self.line = LINE * size / 72
        self._widths = {"": 0.0}

    def width(self, *texts: str) -> float:
        """Of the widest line in any of the texts."""
        lines = [line for text in texts for line in text.splitlines()]
        for line in set(lines) - self._widths.keys():
            pixels = self.renderer.get_text_width_height_descent(line, self.font, False)[0]
            self._widths[line] = pixels / self.renderer.dpi
        return max((self._widths[line] for line in lines), default=0)

    def height(self, *texts: str) -> float:
        return self.line * max((len(text.splitlines()) for text in texts), default=0)

    def wrap(self, text: str, room: float) -> str:
        """A word that is wider than the room gets a line to itself."""
        return "\n".join(self._wrap_line(line, room) for line in plain(text).splitlines())

    def _wrap_line(self, text: str, room: float) -> str:
        if self.width(text) <= room:
            return text
        lines = self._lines(text, room)
        # Lines of like length look better than a full one and a stray word.
        even = self._lines(text, min(room, 1.2 * self.width(text) / len(lines)))
        return "\n".join(even if len(even) == len(lines) else lines)

    def _lines(self, text: str, room: float) -> list[str]:
        lines: list[str] = []
        for word in WORD.findall(text):
            if lines and self.width((lines[-1] + word).rstrip()) <= room:
                lines[-1] += word
            else:
                lines.append(word)
        return [line.rstrip() for line in lines]
