"""The rules, as a user of Snakemake meets them."""

import functools
import http.server
import re
import shutil
import sys
import threading
from itertools import pairwise

import pandas as pd
import pytest

from support import ROOT, line_data, program

SNAKEMAKE = [sys.executable, "-m", "snakemake"]
QUICK = {"chains": 2, "warmup": 300, "draws": 600}
PARAMETERS = "results/s/tables/parameters.csv"


def snakemake(project, *arguments, **options):
    return project.call("--cores", "2", *arguments, command=SNAKEMAKE, **options)


def with_snakefile(project, rules):
    project.write(
        "profiles/default/config.yaml", (ROOT / "profiles/default/config.yaml").read_text()
    )
    start = "from stanmake.locations import SNAKEFILE\ninclude: SNAKEFILE\n"
    return project.write("Snakefile", start + rules)


def test_the_rule_graph_is_the_analysis_even_before_a_first_run(project):
    project.data(line_data()).study("y ~ x", sensitivity={"v": {"filter": "z > 0"}})
    graph = project.run("--rulegraph")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    diagram = (ROOT / "Snakefile").read_text().split("#\n")[1]
    assert set(names.values()) == {"all", *re.findall(r"\w+", diagram)}
    chain = ["prepare_data", "compile_model", "sample", "pointwise", "compare", "draw_figure"]
    chain += ["write_report", "all"]
    assert {*pairwise(chain), ("compile_model", "sensitivity")} <= edges
    assert not (project / "results/s").exists()


def test_a_dry_run_lists_just_the_jobs_that_an_edit_touches(project):
    models = {"a": "y ~ x", "b": "y ~ z"}
    project.data(line_data()).study(models, sampler=QUICK).run(PARAMETERS)
    before = project.table("parameters")
    project.study(models, sampler=QUICK, priors={"z": "normal(0, 1)"})
    stats = project.run(PARAMETERS, "-n").partition("Job stats:")[2].partition("total")[0]
    jobs = dict(re.findall(r"(\w+) +(\d+)", stats))
    assert jobs == {"prepare_data": "1", "sample": "1", "write_table": "1"}
    assert project.table("parameters").equals(before)


def test_logs_say_what_happened_in_stans_own_words(project):
    data = {"path": "d.csv", "prepare": [{"filter": "x > -1"}]}
    project.data(line_data()).study("y ~ x", data=data, sampler=QUICK).run(PARAMETERS)
    logs = project / "results/.stanmake/logs"
    kept = (line_data()["x"] > -1).sum()
    assert f"filter: x > -1: {kept} rows" in (logs / "s/prepare_data.log").read_text()
    assert "gaussian.stan" in next(logs.glob("s/compile_model-*.log")).read_text()
    for source in ("was sampled", "was found in the store"):
        sampling = (logs / "s/sample-m.log").read_text()
        assert f"chain 2 {source}" in sampling and "[100%]  (Sampling)" in sampling
        project.run(PARAMETERS, "-F")


def test_a_users_rule_makes_a_studys_data(project):
    project.data(line_data(), "raw.csv").study("y ~ x", sampler=QUICK)
    rules = f"""
rule cut:
    input: "raw.csv"
    output: "d.csv"
    shell: "head -41 {{input}} > {{output}}"
rule mine:
    input: "{PARAMETERS}"
    output: "results/s/tables/mine.csv"
    shell: "cp {{input}} {{output}}"
"""
    targets = "results/s/tables/mine.csv", "results/s/data.csv"
    snakemake(with_snakefile(project, rules), *targets)
    assert len(pd.read_csv(project / "results/s/data.csv")) == 40
    first = project.table("mine")
    assert "Nothing to be done" in snakemake(project, *targets)
    snakemake(project.data(line_data(seed=1), "raw.csv"), *targets)
    assert project.table("mine").equals(project.table("parameters"))
    assert not project.table("mine").equals(first)


def test_one_study_takes_its_data_from_anothers_results(project):
    def write(prior):
        first = {"data": "d.csv", "models": {"m": "y ~ 0 + site"}, "priors": {"slopes": prior}}
        data = {"path": PARAMETERS, "prepare": [{"filter": "parameter != 'sigma'"}]}
        second = {"data": data, "models": {"m": "mean ~ 1"}}
        return project.studies(t=second | {"sampler": QUICK}, s=first | {"sampler": QUICK})

    project.data(line_data())
    assert "t: its data are checked once a run has made them" in write("normal(0, 5)").call("check")
    for prior in ("normal(0, 5)", "normal(0, 0.3)"):
        write(prior).run("results/t/data.csv")
        means = project.table("parameters").query("parameter != 'sigma'")["mean"]
        assert list(pd.read_csv(project / "results/t/data.csv")["mean"]) == pytest.approx(
            list(means)
        )
    assert "Nothing to do" in project.run("results/t/data.csv")


def test_studies_that_read_each_other_are_refused(project):
    a, b = ({"data": f"results/{n}/data.csv", "models": {"m": "y ~ x"}} for n in "ba")
    assert "read each other's results" in project.studies(a=a, b=b).run(succeeds=False)


def test_every_studys_mistakes_come_before_the_first_compile(project, tmp_path):
    studies = {n: {"data": "d.csv", "models": {"m": f"y ~ {n}"}} for n in ("x", "xx", "zz")}
    project.data(line_data()).studies(**studies)
    for targets in ((), ("results/x/report.html",)):
        output = project.run(*targets, succeeds=False, STANMAKE_CACHE=str(tmp_path / "cache"))
        assert "no column 'xx'" in output and (targets or "no column 'zz'" in output)
        assert not (tmp_path / "cache").exists() and not (project / "results/x").exists()


def test_a_mistake_costs_no_result(project):
    project.data(line_data()).study("y ~ x", sampler=QUICK).run(PARAMETERS)
    project.study("y ~ xx", sampler=QUICK).run(succeeds=False)
    assert len(project.table("parameters")) == 3
    assert "Did you mean 'results/s/tables/priors.csv'" in project.study("y ~ x").run(
        "results/s/tables/prior.csv", succeeds=False
    )


@pytest.mark.parametrize("name", ["data.csv", "report.html", "study.json"])
def test_a_file_of_the_users_is_never_overwritten(project, name):
    project.data(line_data()).study("y ~ x").write(f"results/s/{name}", "a,b\n1,2\n")
    assert f"results/s/{name} was not made by stanmake" in project.run(succeeds=False)
    assert (project / f"results/s/{name}").read_text() == "a,b\n1,2\n"


def test_a_studys_data_may_not_be_its_own_output(project):
    (project / "results/s").mkdir(parents=True)
    project.data(line_data(), "results/s/data.csv").study("y ~ x", data="results/s/data.csv")
    assert "an input that the run would overwrite" in project.run(succeeds=False)
    assert len(pd.read_csv(project / "results/s/data.csv")) == 60


def test_run_says_what_it_left_out_even_with_nothing_to_do(project):
    data = line_data()
    data.loc[3, "x"] = None
    project.data(data).study("y ~ x")
    for _ in range(2):
        assert "s: 1 row with a gap is left out" in project.run("results/s/data.csv")


def prepared_rows(project, *options):
    project.run("results/s/data.csv", *options)
    return len(pd.read_csv(project / "results/s/data.csv"))


def test_what_a_script_reads_is_followed_and_so_is_an_edit_while_it_runs(project):
    script = """
        from pathlib import Path

        def prepare(table):
            if Path("edit").exists():
                Path("edit").unlink()
                Path("p.py").write_text("def prepare(table): return table.head(5)")
            return table.head(int(Path("count.txt").read_text()))
    """
    project.data(line_data()).write("p.py", script).write("count.txt", "30")
    project.study("y ~ x", data={"path": "d.csv", "prepare": [{"script": "p.py"}]})
    assert prepared_rows(project) == 30
    assert prepared_rows(project.write("count.txt", "20").write("edit", "")) == 20
    assert prepared_rows(project) == 5


def test_forcing_downloads_again(project, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{tmp_path.name}.csv"
        project.study("y ~ x", data={"url": url})
        counts = []
        for rows, options in ((60, ["-F"]), (40, []), (40, ["-F"])):
            line_data(rows).to_csv(tmp_path / f"{tmp_path.name}.csv", index=False)
            counts.append(prepared_rows(project, *options))
        server.shutdown()
    assert counts == [60, 60, 40]


def test_plain_snakemake_fails_for_a_failed_fit_every_time(project):
    stuck = program("trouble", inputs={"kind": 1}, sampler={"repair": False, "draws": 20})
    project.studies(s={"models": {"m": stuck}})
    with_snakefile(project, "rule everything:\n    input: rules.tables.input\n")
    for _ in range(2):
        process = project.start("--cores", "2", command=SNAKEMAKE)
        assert "do not use the numbers" in process.communicate()[0] and process.returncode
    assert project.table("diagnostics")["verdict"][0] == "failed"
    assert "do not use the numbers" in project.run("tables", succeeds=False)
    shutil.rmtree(project / "results/.stanmake")
    assert "do not use the numbers" in project.run("tables", succeeds=False)


def test_jobs_also_run_in_processes_of_their_own(project):
    project.data(line_data()).study("y ~ x", sampler=QUICK)
    snakemake(with_snakefile(project, ""), PARAMETERS, "--workflow-profile", "none")
    spawned = project.table("parameters")
    project.run(PARAMETERS, "-F")
    assert project.table("parameters").equals(spawned)
