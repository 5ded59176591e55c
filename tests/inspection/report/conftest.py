import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from skcq import AutoClustering, ClusterReport

DATA_DIRECTORY = Path(__file__).parents[3] / "examples" / "data"


@pytest.fixture(scope="package")
def customers():
    return pd.read_csv(DATA_DIRECTORY / "customers.csv").head(300)


@pytest.fixture(scope="package")
def customer_model(customers):
    return AutoClustering().fit(customers)


@pytest.fixture(scope="package")
def customer_report(customer_model, customers):
    return ClusterReport(customer_model, customers, title="Customers")


@pytest.fixture(scope="package")
def tickets():
    return pd.read_csv(DATA_DIRECTORY / "tickets.csv")["text"].head(200).tolist()


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    if executable is None or find_spec("playwright") is None:
        stop = pytest.fail if os.environ.get("SKCQ_REQUIRE_BROWSER") else pytest.skip
        stop("This test requires chromium on PATH and the browser extra.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser, tmp_path):
    """Open HTML from a file, and fail on any console error, dialog or request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(120_000)
    path = tmp_path / "report.html"
    problems = []

    def record_message(message):
        if message.type in ("error", "warning"):
            problems.append(message.text)

    def record_request(request):
        if request.url != path.as_uri():
            problems.append(request.url)

    def open_html(html, width=1366, height=768):
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("console", record_message)
        page.on("request", record_request)
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.goto(path.as_uri())
        for frame in page.main_frame.child_frames or [page.main_frame]:
            frame.wait_for_selector("body[data-ready]")
        return page

    yield open_html
    context.close()
    assert problems == []
