"""Fixtures for tests in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


def launch(playwright):
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    return playwright.chromium.launch(executable_path=found)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a report. The page may raise no error and fetch nothing."""
    page, trouble, opened = browser.new_page(), [], []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url in opened or trouble.append(request.url))

    def open_file(path):
        opened.append(path.as_uri())
        page.goto(opened[-1])
        return page

    yield open_file
    page.close()
    assert trouble == []
