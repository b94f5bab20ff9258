import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    named = os.environ.get("BACKTRAIL_CHROMIUM")
    if not named:
        if not shutil.which("chromium"):
            pytest.skip("no `chromium` on PATH; install it, or set BACKTRAIL_CHROMIUM to its path")
        pytest.importorskip("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=named or shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Open a report from disk. Any error in the page, or request from it, fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, offline=True)
    context.set_default_timeout(15_000)
    troubles, opened = [], set()
    context.on("weberror", lambda error: troubles.append(error.error))
    context.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
    context.on("console", lambda message: troubles.append(message.text))
    context.on("request", lambda sent: sent.url in opened or troubles.append(sent.url))

    def open_page(path, hash="", before=""):
        opened.update([path.as_uri(), path.as_uri() + hash])
        page = context.new_page()
        page.add_init_script(before)
        page.goto(path.as_uri() + hash)
        page.wait_for_selector("body[data-view]")
        return page

    yield open_page
    context.close()
    assert troubles == []
