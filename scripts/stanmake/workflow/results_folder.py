"""Keeps a study's folder to one version of the study, and never overwrites a file of the user's.

The folder's study.json records every output with its key and its checksum. Only files that it
records, unchanged, are ever deleted.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from stanmake import files
from stanmake.errors import UserError, listing
from stanmake.locks import lock_at
from stanmake.saved.contents import CONTENTS, Contents, Output, read_contents
from stanmake.workflow import layout
from stanmake.workflow.plan import StudyFiles

# Where format 1 listed each study's outputs.
OLD_MANIFESTS = Path(layout.WORK, "manifests")


class ResultsFolder:
    def __init__(self, name: str, study: StudyFiles) -> None:
        self.name, self.study = name, study
        self.path = Path(layout.RESULTS, name)
        self.keys = {self._inside(path): key for path, key in study.keys.items()}

    def _inside(self, path: str) -> str:
        # Every job asks this of every output, for which pathlib is too slow.
        return path.removeprefix(f"{self.path}/")

    def _recorded(self) -> dict[str, Output]:
        contents = read_contents(self.path)
        return contents.outputs if contents else {}

    def _is_changed(self, name: str, output: Output) -> bool:
        path = self.path / name
        return bool(output.checksum) and path.is_file() and files.checksum(path) != output.checksum

    def outdated(self) -> list[str]:
        """The outputs that are there, but are not what the study would make now."""
        recorded = self._recorded()

        def is_current(name: str) -> bool:
            output = recorded.get(name, Output())
            return output.key == self.keys[name] and not self._is_changed(name, output)

        present = (name for name in self.keys if (self.path / name).exists())
        return [str(self.path / name) for name in present if not is_current(name)]

    def holds(self, *paths: str) -> bool:
        """Whether any of these outputs has been made for the study as it is now."""
        recorded = self._recorded()
        present = (self._inside(path) for path in paths if Path(path).exists())
        return any(recorded.get(name, Output()).key == self.keys[name] for name in present)

    def claim(self) -> str:
        """Make it safe for jobs to replace their outputs. Returns a note if files were moved."""
        contents = read_contents(self.path)
        recorded = contents.outputs if contents else {}
        wanted = [*self.keys] if contents else [*self.keys, CONTENTS]
        unknown = [name for name in wanted if name not in recorded and (self.path / name).exists()]
        if contents is None and (earlier := self._unrecorded_results()):
            return self._set_aside([*unknown, *earlier], "results of an earlier version")
        if unknown:
            raise UserError(
                f"{self.path / unknown[0]} was not made by stanmake, and the run would overwrite"
                " it. Move it, or rename the study."
            )
        files.remove_partial(self.path)
        changed = [name for name, output in recorded.items() if self._is_changed(name, output)]
        return self._set_aside(changed, "changed since they were made") if changed else ""

    def _unrecorded_results(self) -> list[str]:
        """Stanmake's own files in a folder of format 1, or one that has lost its record."""
        found = [p for p in self.path.glob("fits/*.nc") if b"stanmake_format" in p.read_bytes()]
        for path in self.path.glob("tables/*.csv"):
            with path.open("rb") as file:
                if file.readline().replace(b'"', b"").startswith((b"fit,", b"study,subset,")):
                    found.append(path)
        try:
            manifest: Any = json.loads((OLD_MANIFESTS / f"{self.name}.json").read_bytes())
            listed = [Path(path) for path in manifest["outputs"]]
            found += [path for path in listed if self.path in (path.parent, path.parent.parent)]
        except (OSError, ValueError):
            pass
        return [self._inside(str(path)) for path in found if path.is_file()]

    def _set_aside(self, names: list[str], reason: str) -> str:
        places = (layout.REPLACED / self.name / str(number) for number in count(1))
        place, names = next(place for place in places if not place.exists()), sorted(set(names))
        for name in names:
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).replace(place / name)
        (OLD_MANIFESTS / f"{self.name}.json").unlink(missing_ok=True)
        return f"moved {listing(names, 3)} ({reason}) to {place}."

    @contextmanager
    def publishing(self, paths: list[str]) -> Iterator[Output]:
        """Round the writing of outputs. What another version of the study left goes first."""
        names, output = [self._inside(path) for path in paths], Output()
        with self._changing() as outputs:
            for name in [name for name in outputs if outputs[name].key != self.keys.get(name)]:
                # An output with no key is being written, or its job was stopped.
                if outputs[name].key or name not in self.keys:
                    (self.path / name).unlink(missing_ok=True)
                    del outputs[name]
            outputs |= dict.fromkeys(names, Output())
        yield output
        checksums = {name: files.checksum(self.path / name) for name in names}
        with self._changing() as outputs:
            for name in names:
                outputs[name] = Output(self.keys[name], checksums[name], output.text_columns)

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Output]]:
        study = self.study
        lock = lock_at(Path(layout.OF_STUDY.format(study=self.name), ".lock"))
        with lock.acquire(poll_interval=0.002):
            outputs = self._recorded()
            yield outputs
            Contents(study.title, list(study.fits), study.captions, outputs).write(self.path)
