"""What the tests of both pages do in the browser."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=120_000)  # only a failure waits so long

MARKUP = '<img src=x> "Zoë" & <b>co</b>'
PHONE = {"width": 360, "height": 740}


class Held:
    """Requests to a path wait here until the test lets them through."""

    def __init__(self, page, path):
        self.page, self.routes, self.is_holding = page, [], True
        page.route(lambda url: path in url, self._take)

    def _take(self, route):
        self.routes.append(route) if self.is_holding else route.continue_()

    def next(self):
        for _ in range(3000):
            if self.routes:
                return self.routes.pop(0)
            self.page.wait_for_timeout(20)
        raise AssertionError("no request came")

    def release(self):
        self.is_holding = False
        while self.routes:
            self.routes.pop(0).continue_()


def button(page, name):
    return page.get_by_role("button", name=name)


def told(page, text):
    """The page has said it, and has drawn itself again."""
    expect(page.locator("#status")).to_contain_text(text)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def assert_accessible(page):
    """By axe-core's rules, and with nothing wider than the window."""
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    found = axe.run(page).response["violations"]
    assert [(each["id"], node["html"]) for each in found for node in each["nodes"]] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
