# stanmake: from a data table and a YAML study to a checked Bayesian analysis.
#
#   prepare_data - compile_model -+- sample ------+- pointwise -+- compare -+- write_table -+- write_report
#                                 +- sensitivity -+             +- checks --+- draw_figure -+
#                                                 +- save_fit
#
# The study file is config.yaml, or `--config study_file=FILE`. Every study's data are prepared and
# checked before anything is compiled. What is current is told by content, never by a file's date.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# In a checkout, the package stands beside this file.
sys.path.insert(0, str(Path(workflow.current_basedir.get_path_or_uri(secret_free=True), "scripts")))

from stanmake import late
from stanmake.workflow import layout
from stanmake.workflow.work import Work

work = Work(workflow, checkpoints, config)
# These load NumPy and pandas, which a run with nothing to do can spare.
preparing = late.Module("stanmake.workflow.preparing")
steps = late.Module("stanmake.workflow.steps")


onstart:
    work.start()


onsuccess:
    work.finish()


rule all:
    input:
        work.all_prepared,
        work.target("all"),


rule tables:
    input:
        work.all_prepared,
        work.target("tables"),


rule figures:
    input:
        work.all_prepared,
        work.target("figures"),


rule report:
    input:
        work.all_prepared,
        work.target("report"),


rule compile:
    input:
        work.all_prepared,
        work.target("compile"),


include: "rules/data.smk"
include: "rules/compile.smk"
include: "rules/sample.smk"
include: "rules/compare.smk"
include: "rules/sensitivity.smk"
include: "rules/figures.smk"
include: "rules/report.smk"
