"""Validating a study file takes slow imports, so its outline is kept until the file changes."""

from stanmake import files, late
from stanmake.workflow import layout, working_files
from stanmake.workflow.outline import Outline
from stanmake.workflow.versions import setting_key


def current_outline(study_file: str) -> Outline:
    path = layout.OUTLINES / files.digest(study_file)
    if working_files.is_current(path, setting_key()):
        outline: Outline = files.load(path)
        if working_files.unchanged(outline.sources):
            return outline
    outline = late.module("stanmake.workflow.planner").Planner(study_file).checked_outline()
    working_files.save(path, setting_key(), outline)
    return outline
