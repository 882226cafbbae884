import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from cluster import PATIENCE_SECONDS, Cluster, proofyard

expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@pytest.fixture(scope="session")
def params(tmp_path_factory):
    folder = tmp_path_factory.mktemp("params")
    proofyard("params", "generate", "wpost-2k", "--params", folder)
    return folder


@pytest.fixture
def cluster(params):
    with Cluster(params) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """It fails the test if a script throws, breaks the content security policy or calls another host."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(1000 * PATIENCE_SECONDS)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: "http://127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.close()
    assert faults == []
