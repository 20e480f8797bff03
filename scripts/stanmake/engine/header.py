"""A precompiled header, which many compiles share and none may find half written or damaged."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stanmake import files
from stanmake.locks import lock_at


@dataclass(frozen=True)
class Header:
    folder: Path

    @property
    def _path(self) -> Path:
        return self.folder / "model_header.hpp.gch"

    @property
    def _checksum(self) -> Path:
        return self.folder / "checksum"

    def made_by(self, precompile: Callable[[Path], None]) -> Path:
        """The header's file. `precompile` writes it, unless a sound one is there."""
        if self._is_sound():
            return self._path
        self.folder.mkdir(parents=True, exist_ok=True)
        with lock_at(self.folder / "lock"):
            if not self._is_sound():
                files.remove_partial(self.folder)
                with files.whole(self._path) as scratch:
                    precompile(scratch)
                files.write_text(self._checksum, files.checksum(self._path))
        return self._path

    def discard(self) -> None:
        with suppress(OSError):
            self._checksum.unlink()

    def _is_sound(self) -> bool:
        """clang does not notice every kind of damage."""
        try:
            return self._checksum.read_bytes() == files.checksum(self._path).encode()
        except OSError:
            return False
