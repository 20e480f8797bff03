"""Mistakes that users can mend, and the wording that their messages share."""

import difflib
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

MOST_SHOWN = 20
LONGEST_MESSAGE = 600
# Marks Snakemake's own account of an error that the job's log explains.
EXPLAINED = "stanmake stopped here: "
# Set on Ctrl-C, so that running jobs start nothing new.
STOPPING = threading.Event()


class UserError(Exception):
    """One or more mistakes, each a single line. Shown as they are, never with a traceback."""

    def __init__(self, *messages: str, located: bool = False) -> None:
        super().__init__(*messages)
        self.messages = list(dict.fromkeys(messages))
        self.located = located

    def __str__(self) -> str:
        lines = [line for message in self.messages for line in message.splitlines()]
        shown = [shorten(line, LONGEST_MESSAGE) for line in lines[:MOST_SHOWN]]
        if len(lines) > MOST_SHOWN:
            shown.append(f"... and {len(lines) - MOST_SHOWN} more lines.")
        return "\n".join(shown)


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a place before the mistakes raised inside, unless they have a closer one."""
    try:
        yield
    except UserError as error:
        if error.located:
            raise
        raise UserError(*(f"{place}: {text}" for text in error.messages), located=True) from None


class Mistakes:
    """Gathers mistakes, so that users see all of them at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, place: str, message: str) -> None:
        self.messages.append(f"{place}: {message}")

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            with at(place):
                yield
        except UserError as error:
            self.messages += error.messages

    def raise_any(self) -> None:
        if self.messages:
            raise UserError(*self.messages, located=True)


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"no such file: {path}. Paths are relative to the study file.")


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def listing(items: Iterable[object], most: int = 8, width: int = 60) -> str:
    texts = [shorten(str(item), width) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else the valid names."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    if nearest:
        return f"Did you mean '{folded[nearest[0]]}'?"
    return f"Choose from: {listing(folded.values(), 20)}." if folded else "There is none to choose."
