"""The report in headless Chromium, for a large study full of awkward text."""

import os
import shutil
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from support import Project

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH"
)
MARKUP = "<img src=x onerror=document.title=1>{{ 7 * 7 }} $\\frac$ & </td>"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    rng = np.random.default_rng(24)
    data = pd.DataFrame(rng.normal(size=(2000, 50))).add_prefix("x")
    data["plot"], data["a/b"] = (
        np.arange(2000) % 1000,
        rng.choice(["=1+1", MARKUP, "_hidden"], 2000),
    )
    data["y"] = data["x0"] + rng.normal(size=1000)[data["plot"]] * 0.5 + rng.normal(size=2000)
    models = {
        "main": f"y ~ `a/b` + {' + '.join(data.columns[:50])}",
        "plots": "y ~ x0 + (1 | plot)",
    }
    models |= {f"m{k}": f"y ~ x{k}" for k in range(18)}
    settings = {
        "title": MARKUP,
        "description": MARKUP,
        "labels": {"y": MARKUP},
        "compare": {"refit": False},
    }
    sampler = {"chains": 2, "warmup": 150, "draws": 150, "repair": False, "accept_failed": True}
    project = Project(tmp_path_factory.mktemp("large")).data(data)
    project.study(models, sampler=sampler, **settings).run()
    return project


@pytest.fixture(scope="module")
def page(large):
    with sync_playwright() as playwright:
        options = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=options)
        page = browser.new_context(offline=True).new_page()
        page.fetched = []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.goto((large / "results/s/report.html").as_uri())
        yield page
        browser.close()


def test_the_report(page, large):
    assert [url for url in page.fetched if not url.startswith("data:")] == [page.url]
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.alt.length > 30)")
    assert "(Carpenter et al. 2017)" in page.inner_text(
        "#methods"
    ) and "SHA-256" in page.inner_text("#methods")
    assert "'=1+1" in (large / "results/s/data.csv").read_text()

    assert ">x10=" in large.report()
    links = {
        unquote(link)
        for link in page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
    }
    folder = large / "results/s"
    files = {
        str(path.relative_to(folder))
        for pattern in ("figures/*.pdf", "figures/*.csv", "tables/*.csv", "data.csv")
        for path in folder.glob(pattern)
    }
    assert {link for link in links if link[0] != "#"} == files
    anchors = [link for link in links if link[0] == "#"]
    assert len(anchors) > 5 and all(page.locator(link).count() == 1 for link in anchors)

    assert page.evaluate("document.body.scrollHeight") < 30_000
    assert page.locator(".findings dd").count() < 25
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.set_viewport_size({"width": 720, "height": 1000})
    page.emulate_media(media="print")
    assert not page.is_visible("nav")
    assert page.evaluate("[...document.querySelectorAll('table')].every(t => t.offsetWidth <= 720)")
