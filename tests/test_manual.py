"""The manual's examples run as they are printed."""

import re
import shlex
import shutil
import sys

import pandas as pd
import pytest

from stanmake.study import schema
from support import ROOT

PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md")}


def blocks(page, *languages):
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", PAGES[page], re.DOTALL)


EXAMPLES = {
    f"{page}:{text.split()[1]}": (page, text)
    for page in sorted(PAGES.keys() - {"tutorial.md"})
    for _, text in blocks(page, "yaml")
}


@pytest.fixture
def project(project):
    shutil.copytree(ROOT / "docs/examples", project.folder, dirs_exist_ok=True)
    return project


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_study_reaches_its_report(project, name):
    page, text = EXAMPLES[name]
    for _, program in blocks(page, "stan"):
        project.write(re.search(r"stan: (\S+)", text)[1], program)
    output = project.write("config.yaml", text).run()
    assert "The sampler worked" in output and "Warning" not in output
    for study in re.findall(r"Report: results/(.*)/report.html", output):
        if (project / f"results/{study}/data.csv").exists():
            assert len(project.table("power_scaling", study=study))
            assert project.table("comparison", study=study)["unreliable"].sum() == 0


def test_the_tutorial(project):
    for language, text in blocks("tutorial.md", "sh", "yaml"):
        if language == "yaml":
            path = project / "meadows/config.yaml"
            is_addition = text.startswith(" ")
            path.write_text(path.read_text() + text if is_addition else text)
        else:
            output = project.call(*shlex.split(text)[1:])
    assert "wild_is_taller" in output and "main predicts best" in output
    assert (project / "meadows/results/meadows/figures/figure1.pdf").exists()
    quoted = " ".join(re.findall(r"^> (.*)", PAGES["tutorial.md"], re.MULTILINE))
    told = pd.read_csv(project / "meadows/results/meadows/tables/findings.csv")
    # The digits may differ on another kind of processor.
    assert re.sub(r"[\d.]", "", quoted) in re.sub(r"[\d.]", "", " ".join(told["text"]))


def test_every_key_is_documented():
    sections = [
        kind
        for kind in vars(schema).values()
        if isinstance(kind, type) and issubclass(kind, schema.Section)
    ]
    keys = {field.alias or name for kind in sections for name, field in kind.model_fields.items()}
    code = " ".join(re.findall(r"`+[^`]+`+", " ".join(PAGES.values())))
    assert [key for key in keys if not re.search(rf"\b{key}\b", code)] == []


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda path: path.name
)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]


def test_the_python_page(project):
    project.write("example.py", blocks("python.md", "python")[0][1] + "print(study)\n")
    assert "The sampler worked" in project.call("example.py", command=[sys.executable])
