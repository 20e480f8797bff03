"""The process that runs a `prepare` script, and records which files it uses."""

import os
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from stanmake import files, locations
from stanmake.data.fingerprint import fingerprint, source_key
from stanmake.data.table import plain_columns

INSTALLED = [sys.prefix, sys.base_prefix, locations.PACKAGE, "/dev", "/proc", "/sys"]


class Watcher:
    """Takes each path's fingerprint before its first use. Hooks stay for the process's life."""

    def __init__(self) -> None:
        self.seen: dict[Path, str] = {}
        self.written: set[Path] = set()
        self.paused = False

    def start(self) -> None:
        sys.addaudithook(lambda event, arguments: self._guarded(self._event, event, arguments))
        # Python announces neither a look for a file nor a file that C opens. But the first
        # calls stat, and libraries pass a name through fspath before they hand it to C.
        os.stat = self._noticing(os.stat, self._looked_for)
        os.fspath = self._noticing(os.fspath, self._named)

    def stop(self) -> dict[str, str]:
        self.paused = True
        inputs = self.seen.keys() - self.written
        return {source_key(path): self.seen[path] for path in sorted(inputs)}

    def _noticing(self, function: Any, notice: Callable[[Any], None]) -> Any:
        def noticed(path: Any, *arguments: Any, **options: Any) -> Any:
            self._guarded(notice, path)
            return function(path, *arguments, **options)

        return noticed

    def _guarded(self, notice: Callable[..., None], *arguments: Any) -> None:
        """The watcher's own looks at files do not count."""
        if not self.paused:
            self.paused = True
            try:
                notice(*arguments)
            finally:
                self.paused = False

    def _event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (path := _local(arguments[0])):
            if path.parent.name == "__pycache__":
                # Bytecode is trusted by its date. Without it, Python reads the source.
                raise FileNotFoundError(path)
            if arguments[2] & os.O_CREAT:
                self.written.add(path)
            else:
                self._looked_for(path)
        elif event in ("os.listdir", "os.scandir") and (path := _local(arguments[0] or ".")):
            callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
            if "_find_spec" not in callers:  # Each import lists the script's folder.
                self._record(path)
        elif event == "sqlite3.connect":
            self._named(arguments[0])
        elif event == "subprocess.Popen":
            for word in arguments[1]:
                self._named(word)

    def _looked_for(self, name: Any) -> None:
        if (path := _local(name)) and not os.path.isdir(path):  # noqa: PTH112
            self._record(path)

    def _named(self, name: Any) -> None:
        if (path := _local(name)) and os.path.isfile(path):  # noqa: PTH113
            self._record(path)

    def _record(self, path: Path) -> None:
        if path not in self.seen and path not in self.written:
            self.seen[path] = fingerprint(path)


def _local(name: Any) -> Path | None:
    """The path that a name stands for, unless it is part of the installation."""
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
    return None if path.startswith(tuple(f"{top}/" for top in INSTALLED)) else Path(path)


def prepared(path: str, given: pd.DataFrame) -> pd.DataFrame | str:
    """The script's table with plain columns, or a message."""
    try:
        prepare = runpy.run_path(path).get("prepare")
        frame = prepare(given) if prepare else None
        if isinstance(frame, pd.DataFrame):
            frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        place = f"{path}, line {lines[-1]}" if lines else path
        return f"{place}: {type(error).__name__}: {' '.join(str(error).split())}"
    if not isinstance(frame, pd.DataFrame) or frame.empty or frame.columns.has_duplicates:
        return (
            f"{path} must define prepare(table), which returns a pandas table with rows "
            "and distinct column names."
        )
    return plain_columns(frame)


def main(script: str, given: str, answer: str) -> None:
    frame, folder = files.load(Path(given)), Path.cwd()
    sys.path[:0] = [str(Path(script).resolve().parent), str(folder)]
    sys.argv = [script]
    sys.dont_write_bytecode = True
    watcher = Watcher()
    watcher.start()
    result = prepared(script, frame)
    os.chdir(folder)
    files.save(Path(answer), (result, watcher.stop()))


if __name__ == "__main__":
    main(*sys.argv[1:])
