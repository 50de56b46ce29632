import os
import shutil
from dataclasses import dataclass, field

import pytest

REQUIRE_BROWSER = "RATER_AUDIT_REQUIRE_BROWSER"
QUIET_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]


@dataclass
class OpenReport:
    """A playwright page, with all that it has logged, asked the network for, or shown in a dialog."""

    page: object
    console: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    dialogs: list = field(default_factory=list)

    def assert_quiet(self):
        assert (self.console, self.requests, self.dialogs) == ([], [], [])

    def drawn_charts(self):
        """How many charts show, live or as a picture. Fails if one is blank, doubled or too wide."""
        self.page.locator("details.fold").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        figures = self.page.locator("figure.chart").all()
        for figure in figures:
            shown = figure.locator("> img:visible, svg.marks:visible")
            assert shown.count() == 1
            box = shown.bounding_box()
            assert box["height"] > 20
            assert box["x"] + box["width"] <= self.page.viewport_size["width"]
            assert shown.evaluate("e => e.naturalWidth ?? e.querySelectorAll('.role-mark > *').length") > 0
        return len(figures)


# Not for the whole session: while playwright runs it holds this thread's event loop.
@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get(REQUIRE_BROWSER) else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def open_report(chromium):
    """`open_report(path, scripts=True, width=1200)` opens a report offline, and waits for its charts."""
    contexts = []

    def open_(path, *, scripts=True, width=1200):
        viewport = {"width": width, "height": 900}
        contexts.append(chromium.new_context(offline=True, java_script_enabled=scripts, viewport=viewport))
        page = contexts[-1].new_page()
        opened, address = OpenReport(page), path.resolve().as_uri()
        page.on("console", lambda message: opened.console.append(message.text))
        page.on("pageerror", lambda error: opened.console.append(str(error)))
        page.on("dialog", lambda dialog: (opened.dialogs.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == address or opened.requests.append(request.url))
        page.goto(address)
        if scripts:
            page.wait_for_selector("html[data-charts=drawn]", state="attached", timeout=120_000)
        return opened

    yield open_
    for context in contexts:
        context.close()
