"""`stanmake init`: a first study for a table, checked before it is kept."""

import contextlib
import json
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import jinja2

from stanmake import locations
from stanmake.cli.first_model import FirstModel, choose_model, describe_column
from stanmake.data.read import read_table
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.files import checksum
from stanmake.study.schema import json_schema
from stanmake.terminal import printable
from stanmake.workflow.planner import Planner

MOST_COLUMNS_LISTED = 40


def init(
    folder: Path, data: Path, formula: str | None, family: str | None, sheet: str | None
) -> None:
    if (folder / "config.yaml").exists():
        raise UserError(f"{folder / 'config.yaml'} exists already. Choose another folder.")
    try:
        table = Table.from_source(read_table(data, name=str(data), sheet=sheet), str(data))
    except UserError as error:
        raise UserError(
            re.sub(r"under `data`, as in `sheet: (.*)`", r'with --sheet "\1"', str(error))
        ) from None
    inside = data.resolve().is_relative_to(folder.resolve())
    path = data.resolve().relative_to(folder.resolve()) if inside else Path("data", data.name)
    if (folder / path).exists() and checksum(folder / path) != checksum(data):
        raise UserError(
            f"{folder / path} exists already, with other content. Choose another folder."
        )
    name = locations.study_name_for(folder)
    faults = []
    for model in choose_model(table, formula, family):
        config = _render(
            "config.yaml",
            name=name,
            path=path.as_posix(),
            sheet=sheet,
            model=model,
            **_columns(table),
        )
        if not (fault := _fault(config, data, path)):
            return _write(folder, data, path, config, model)
        faults.append(fault)
    raise UserError(*faults[0])


def _columns(table: Table) -> dict[str, object]:
    names = list(table.frame.columns)
    lines = [describe_column(table, name) for name in names[:MOST_COLUMNS_LISTED]]
    return {"columns": lines, "more": len(names) - len(lines), "rows": len(table)}


def _render(template: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(
        loader=loader, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters["quoted"] = lambda text: json.dumps(printable(text), ensure_ascii=False)
    environment.filters["one_line"] = lambda text: " ".join(printable(text).split())
    return environment.get_template(f"{template}.jinja").render(values)


def _fault(config: str, data: Path, path: Path) -> list[str]:
    source = data.resolve()
    with tempfile.TemporaryDirectory() as trial, contextlib.chdir(trial):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(source)
        Path("config.yaml").write_text(config, encoding="utf-8")
        try:
            Planner("config.yaml").prepare_all()
        except UserError as error:
            texts = (re.sub(r"^config\.yaml, line \d+: ", "", text) for text in error.messages)
            return [text.replace(path.as_posix(), str(data)) for text in texts]
    return []


def _write(folder: Path, data: Path, path: Path, config: str, model: FirstModel) -> None:
    profile = Path("profiles", "default", "config.yaml")
    texts = {
        Path("Snakefile"): _render("Snakefile"),
        Path("study.schema.json"): json.dumps(json_schema(), indent=1) + "\n",
        profile: (locations.BUNDLE / profile).read_text(encoding="utf-8"),
        Path("config.yaml"): config,
    }
    if not (folder / path).exists():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(data, folder / path)
    for name, text in texts.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
    print(
        printable(f"Wrote {folder / 'config.yaml'}, with the {model.family} model {model.formula}")
    )
    print(f"Read it, then: stanmake run {shlex.quote(str(folder / 'config.yaml'))}")
