"""Fills the report's templates. Every value is escaped, so users' text stays text."""

import base64
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from PIL import Image

from stanmake.analysis.study import FigureEntry
from stanmake.files import write_text

# On the page, a little larger than in print.
PIXELS_AN_INCH = 121


@dataclass
class Picture:
    section: str
    title: str
    caption: str
    # Each form of the figure, and its file.
    links: dict[str, str]
    # What went wrong in drawing it.
    warning: str
    source: str
    width: int
    height: int
    is_failed: bool


def picture(folder: Path, entry: FigureEntry, export: Collection[str], is_failed: bool) -> Picture:
    path = folder / "figures" / f"{entry.name}.png"
    with Image.open(path) as image:
        width, height = (round(size / image.info["dpi"][0] * PIXELS_AN_INCH) for size in image.size)
        warning = image.info.get("Warning", "")
    source = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
    forms = ["pdf", "svg", "csv"] if "svg" in export else ["pdf", "csv"]
    links = {form.upper(): quote(f"figures/{entry.name}.{form}") for form in forms}
    return Picture(
        entry.section, entry.title, entry.caption, links, warning, source, width, height, is_failed
    )


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(path: Path, template: str, **values: object) -> None:
    write_text(path, _environment().get_template(template).render(values))
