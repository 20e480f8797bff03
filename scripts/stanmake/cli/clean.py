"""`stanmake clean`: delete the chains that no study in the folder uses now."""

import shutil
from pathlib import Path

from stanmake.errors import UserError, counted
from stanmake.locations import MAPPINGS, RESULTS, WORK
from stanmake.workflow import chain_store, process
from stanmake.workflow.planner import Planner

# Working files of the first release, which nothing reads any more.
OUTDATED = [Path(WORK, name) for name in ("jobs", "plans")]


def clean(study_file: str) -> None:
    if not Path(WORK).is_dir():
        return print("Nothing to delete: no study has run in this folder.")
    lock = process.take_folder()
    try:
        used = set[str]()
        for file in _study_files(study_file):
            used |= _stores_used_by(file, every_entry=file == study_file)
    except UserError as error:
        raise UserError(
            *error.messages, "Nothing was deleted, since the chains in use cannot be told."
        ) from None
    spare = chain_store.unused(used)
    freed = chain_store.size([*spare, *OUTDATED])
    for folder in [*spare, *OUTDATED]:
        shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    print(
        f"Deleted the chains of {counted(len(spare), 'fit')} that no study uses now,"
        f" and freed {chain_store.in_words(freed)}."
    )


def _study_files(named: str) -> list[str]:
    """The one named, those that have run here, and any other with studies that lies beside it."""
    run_here = [history["study_file"] for history in chain_store.histories()]
    beside = [
        str(path)
        for path in sorted([*Path().iterdir(), *MAPPINGS.glob("*")])
        if path.suffix.lower() in (".yaml", ".yml") and b"studies" in _keys_at_margin(path)
    ]
    return [file for file in dict.fromkeys([named, *run_here, *beside]) if Path(file).is_file()]


def _keys_at_margin(path: Path) -> bytes:
    lines = path.read_bytes().splitlines() if path.is_file() else []
    return b" ".join(line.partition(b":")[0] for line in lines if not line.startswith((b" ", b"#")))


def _stores_used_by(file: str, every_entry: bool) -> set[str]:
    planner, used = Planner(file), set[str]()
    planner.mistakes.raise_any()
    for name, entry in planner.outline.entries.items():
        earlier = chain_store.last_fits(file, name)
        # One that has never run here has no chains, and its data may need the network.
        if not (every_entry or earlier or Path(RESULTS, name).exists()):
            continue
        lacks_input = not all(Path(path).exists() for path in entry.inputs)
        if planner.waits(name) or (earlier and lacks_input):
            used |= chain_store.stores_in(earlier)
        else:
            studies = planner.prepare(name).plan.studies.values()
            used |= {fit.store for study in studies for fit in study.fits.values()}
    return used
