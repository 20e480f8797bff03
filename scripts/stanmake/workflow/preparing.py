"""The step of the rule prepare_data. It comes before any plan, so it is given no `Job`."""

import shutil
from pathlib import Path

from stanmake.errors import counted
from stanmake.workflow import chain_store, layout, working_files
from stanmake.workflow.job import Log, Shared
from stanmake.workflow.plan import Plan
from stanmake.workflow.planner import Planner


def prepare_data(
    planner: Planner, entry: str, folder: str, log: Log, shared: Shared, download_again: bool
) -> Plan:
    """Read and prepare an entry's table, build and check its models, and plan their jobs."""
    prepared = planner.prepare(entry, download_again)
    plan = prepared.plan
    for path, checksum in plan.sources.items():
        log(f"read {path} (sha256 {checksum})")
    for name, own in plan.studies.items():
        study = prepared.studies.get(name)
        shared.shelf.save(layout.study_file(folder, name), own.key, study)
        _drop_working_files(name, list(own.fits))
        if study is None:
            continue
        for step, rows in study.provenance.steps if study.provenance else []:
            log(f"{name}: {step}: {counted(rows, 'row')}")
        for note in own.notes:
            log(f"{name}: {note}")
        log(f"{name}: {counted(len(study.table), 'row')} for {', '.join(study.fits)}")
    for program in Path(layout.PROGRAM.format(study=entry, program="")).glob("*"):
        if str(program) not in plan.programs:
            program.unlink()
    chain_store.record(planner.outline.study_file, entry, plan)
    working_files.save(layout.plan_file(folder), planner.outline.entries[entry].key, plan)
    return plan


def _drop_working_files(study: str, fits: list[str]) -> None:
    """Those of fits that the study no longer has. Their chains stay in the store."""
    for folder in Path(layout.OF_STUDY.format(study=study)).glob("*/"):
        if folder.name not in fits:
            shutil.rmtree(folder, ignore_errors=True)
