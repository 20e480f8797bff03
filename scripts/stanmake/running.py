"""`stanmake.run` and `stanmake.fit`: the command, in a process of its own, called from Python."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from stanmake import files, locations
from stanmake.errors import UserError
from stanmake.saved.study import SavedStudy, load
from stanmake.terminal import OUTCOME_FILE, as_user_errors

FIT_HEADING = "# Written by stanmake.fit, which replaces this file unless it is edited: "


def run(
    studies: str | os.PathLike[str] | Mapping[str, Any] = "config.yaml",
    targets: str | Iterable[str] = (),
    cores: int | None = None,
    quiet: bool = False,
) -> dict[str, SavedStudy]:
    """Run a study file, or a mapping with its content, and give each study's results by name.

    A mapping's paths and results/ are relative to the working folder. A mistake, or a failed
    fit, raises `UserError` with the command line's message.
    """
    with as_user_errors():
        if isinstance(studies, Mapping):
            folder, file = Path.cwd(), _written(studies)
        else:
            file = Path(studies).expanduser()
            folder = file.absolute().parent
            if file.suffix.lower() not in (".yaml", ".yml"):
                raise UserError(f"{file} is not a study file, whose name ends in .yaml.")
        arguments = [str(file.absolute()), *([targets] if isinstance(targets, str) else targets)]
        if cores is not None:
            arguments += ["--cores", str(cores)]
        try:
            names = _command(arguments, quiet)
        except UserError as error:
            if not isinstance(studies, Mapping):
                raise
            place = rf"{re.escape(str(file))}(, line \d+)?: "
            raise UserError(*(re.sub(place, "", text) for text in error.messages)) from None
        return {name: load(folder / locations.RESULTS / name) for name in names}


def fit(
    formula: str | list[str],
    data: pd.DataFrame | Mapping[str, Any] | str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    targets: str | Iterable[str] = (),
    cores: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> SavedStudy:
    """Write an ordinary study whose one model is `m`, and run it.

    `settings` are a study's keys, such as `family` and `priors`. With no `folder`, the study gets
    one of its own under stanmake_fits/.
    """
    with as_user_errors():
        title = formula if isinstance(formula, str) else "; ".join(map(str, formula))
        usual = {"title": title, "data": "data.parquet", "models": {"m": formula}}
        study = _plain(usual | settings)
        table = None
        if isinstance(data, str | os.PathLike):
            study["data"] = str(Path(data).expanduser().absolute())
        else:
            table, levels = _as_parquet(data, title)
            if levels := levels | study.get("levels", {}):
                study["levels"] = levels
        folder = Path(folder or Path("stanmake_fits", files.digest(study, table)[:8])).expanduser()
        name = locations.study_name_for(folder)
        _write_study(folder, _as_yaml({"studies": {name: study}}), table)
        return run(folder / "config.yaml", targets, cores, quiet)[name]


def _command(arguments: list[str], quiet: bool) -> list[str]:
    """Snakemake changes the working folder, signals and logging, so it gets its own process."""
    with tempfile.TemporaryDirectory() as scratch:
        outcome = Path(scratch, "outcome")
        outcome.touch()
        own = {"PYTHONIOENCODING": "utf-8", OUTCOME_FILE: str(outcome)}
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "stanmake", "run", *arguments],
            env=locations.with_this_package() | own,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            said = _passed_on(process, quiet)
        records = [json.loads(line) for line in outcome.read_bytes().splitlines()]
    if process.returncode:
        mistakes = [record["mistake"] for record in records if "mistake" in record]
        raise UserError(*mistakes or ["".join(said[-10:]).strip() or "The run was stopped."])
    return [record["study"] for record in records if "study" in record]


def _passed_on(process: subprocess.Popen[str], quiet: bool) -> list[str]:
    """Through sys.stderr, which a notebook shows."""
    said = []
    try:
        for line in process.stderr or ():
            said.append(line)
            if not quiet:
                print(line, end="", file=sys.stderr, flush=True)
    except BaseException:
        process.terminate()
        process.communicate()
        raise
    return said


def _written(content: Mapping[str, Any]) -> Path:
    """One file for each set of studies, so that `stanmake clean` knows their chains as in use."""
    plain = _plain(content)
    names = plain.get("studies")
    key = files.digest(list(names) if isinstance(names, dict) else [])
    path = locations.MAPPINGS / f"{key}.yaml"
    files.write_text(path, _as_yaml(plain))
    return path


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        raise UserError("a study's data is a file. Save the table, or give it to stanmake.fit.")
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise UserError(f"a study holds text, numbers, lists and mappings, not {value!r}.")


class _Dumper(yaml.SafeDumper):
    """Quotes all text that study files would read as a number, such as 1e3."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


def _as_yaml(content: dict[str, Any]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


def _as_parquet(data: Any, formula: str) -> tuple[bytes, dict[str, list[str]]]:
    """The table, and the order of the levels of each categorical column in the formula."""
    try:
        frame = pd.DataFrame(data)
        frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
        frame, levels = frame.infer_objects(), {}
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.rename_categories(str)
            if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", formula):
                levels[name] = list(frame[name].cat.categories)
        mixed = [n for n, c in frame.items() if pd.api.types.infer_dtype(c).startswith("mixed")]
        return frame.astype(dict.fromkeys(mixed, "str")).to_parquet(index=False), levels
    except (TypeError, ValueError) as error:
        raise UserError(f"the data are not a table that can be saved: {error}") from None


def _write_study(folder: Path, text: str, table: bytes | None) -> None:
    """Over nothing but what an earlier call left unchanged."""
    config, data = folder / "config.yaml", folder / "data.parquet"

    def heading(text: str) -> str:
        return FIT_HEADING + files.digest(text, files.checksum(data) if data.exists() else "")

    if config.exists():
        first, _, rest = config.read_text("utf-8", "replace").partition("\n")
        if first != heading(rest):
            raise UserError(
                f"{folder} holds a study that stanmake.fit did not write, or that was edited"
                " since. Choose another folder, or run that study with stanmake.run."
            )
    elif data.exists():
        raise UserError(f"{data} exists already. Choose another folder.")
    if table is not None:
        with files.whole(data) as scratch:
            scratch.write_bytes(table)
    files.write_text(config, f"{heading(text)}\n{text}")
