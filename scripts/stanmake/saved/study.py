"""`stanmake.load`: a study's tables, draws and findings, from its folder alone."""

import base64
import html
import os
from functools import partial
from pathlib import Path

import pandas as pd

from stanmake.data.write import restored
from stanmake.errors import UserError, suggest
from stanmake.saved.contents import CONTENTS, Output, read_contents
from stanmake.saved.fit import SavedFit
from stanmake.terminal import MARKS

# Format 1 does not say which columns are text. These always are.
TEXT_IN_FORMAT_1 = ["fit", "model", "parameter", "quantity", "hypothesis", "study", "subset"]
COLOURS = {"info": "inherit", "caution": "#b36b00", "failure": "#c0392b"}


def load(folder: str | os.PathLike[str]) -> "SavedStudy":
    """Open results/STUDY, or a copy of it. Nothing is sampled, and no code in it is run."""
    return SavedStudy(Path(folder).expanduser().absolute())


class SavedStudy:
    """Files are read when they are asked for, and refused if a later run has replaced them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        contents = read_contents(folder)
        self._outputs = contents.outputs if contents else self._found()
        if not self._outputs:
            inside = sorted(path.parent.name for path in folder.glob(f"*/{CONTENTS}"))
            hint = f"Name one study in it. {suggest('', inside)}" if inside else "Run it first."
            raise UserError(f"{folder} is not a study's results, as results/STUDY is. {hint}")
        self._is_recorded = contents is not None
        self.title = contents.title if contents else self.name
        self._captions = contents.figures if contents else {}
        saved = self._names("fits", ".nc")
        order = contents.fits if contents else self._fits_in_order(saved)
        self.fits = {
            name: SavedFit(name, partial(self._path, f"fits/{name}.nc"))
            for name in order
            if name in saved
        }

    def _found(self) -> dict[str, Output]:
        patterns = ("data.csv", "report.html", "tables/*.csv", "fits/*.nc", "figures/*.png")
        paths = [path for pattern in patterns for path in sorted(self.folder.glob(pattern))]
        names = [path.relative_to(self.folder).as_posix() for path in paths]
        if not any(name.startswith(("tables/", "fits/")) for name in names):
            return {}
        return {
            name: Output("format 1", text_columns=[] if name == "data.csv" else TEXT_IN_FORMAT_1)
            for name in names
        }

    def _fits_in_order(self, saved: list[str]) -> list[str]:
        listed = list(self.table("parameters")["fit"]) if "parameters" in self.tables else []
        return list(dict.fromkeys([*listed, *saved]))

    def _names(self, folder: str, suffix: str) -> list[str]:
        whole = [Path(name) for name, output in self._outputs.items() if output.key]
        return sorted(p.stem for p in whole if str(p.parent) == folder and p.suffix == suffix)

    def _path(self, name: str) -> Path:
        now = read_contents(self.folder)
        if self._is_recorded:
            is_same = now and now.outputs.get(name, Output()).key == self._outputs[name].key
        else:
            is_same = now is None
        if not is_same:
            raise UserError(f"a later run has changed {self.folder}. Load it again.")
        if not (self.folder / name).is_file():
            raise UserError(f"{self.folder / name} is missing. Run the study again.")
        return self.folder / name

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return self._names("tables", ".csv")

    @property
    def figures(self) -> dict[str, Path]:
        """Each figure's PNG file, the main one first. Its PDF lies beside it."""
        drawn = self._names("figures", ".png")
        order = dict.fromkeys([*self._captions, *drawn])
        return {name: self.folder / "figures" / f"{name}.png" for name in order if name in drawn}

    @property
    def data(self) -> pd.DataFrame:
        """The prepared table, as all models saw it."""
        if "data" not in self._names(".", ".csv"):
            raise UserError(f"{self.name} has no data.csv.")
        return self._read("data.csv")

    def table(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise UserError(f"{self.name} has no table '{name}'. {suggest(name, self.tables)}")
        return self._read(f"tables/{name}.csv")

    def _read(self, name: str) -> pd.DataFrame:
        path, text = self._path(name), self._outputs[name].text_columns
        written = pd.read_csv(path, nrows=0).columns
        names = list(restored(pd.Series(written, dtype="str")))
        table = pd.read_csv(
            path,
            header=0,
            names=names,
            dtype=dict.fromkeys(text, "str"),
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
        )
        for column in table.select_dtypes("str"):
            table[column] = restored(table[column])
        return table

    def _findings(self) -> list[tuple[str, str]]:
        if "findings" not in self.tables:
            return []
        table = self.table("findings")
        pairs = zip(table["level"], table["text"], strict=True)
        return [(level, MARKS.get(level, "") + text) for level, text in pairs]

    def __repr__(self) -> str:
        lines = [f"{self.title} ({self.folder})", *(f"- {text}" for _, text in self._findings())]
        return "\n".join([*lines, self._holdings()])

    def _holdings(self) -> str:
        return f"fits: {', '.join(self.fits) or 'none'}; tables: {', '.join(self.tables) or 'none'}"

    def _repr_html_(self) -> str:
        """For notebooks: the findings and the main figure."""
        items = (
            f'<li style="color: {COLOURS.get(level, "inherit")}">{html.escape(text)}</li>'
            for level, text in self._findings()
        )
        parts = [f"<h3>{html.escape(self.title)}</h3>", f"<ul>{''.join(items)}</ul>"]
        if name := next(iter(self.figures), None):
            title, caption = map(html.escape, self._captions.get(name, (name, "")))
            image = base64.b64encode(self._path(f"figures/{name}.png").read_bytes()).decode()
            parts.append(
                f'<figure><img alt="{title}" style="max-width: min(100%, 720px)"'
                f' src="data:image/png;base64,{image}">'
                f"<figcaption><b>{title}.</b> {caption}</figcaption></figure>"
            )
        parts.append(f"<p><small>{html.escape(self._holdings())}</small></p>")
        # Jupyter would otherwise read dollar signs in users' text as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
