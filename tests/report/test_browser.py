"""Each kind of report, opened in headless Chromium."""

import shutil

import pytest

from nisure.report.page import Page

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
WIDTHS = (1100, 380)  # a laptop and a phone
LAYOUT_FAULTS = """() => {
    const width = document.documentElement.clientWidth, faults = [];
    if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
    for (const image of document.images) {
        const box = image.getBoundingClientRect();
        if (!image.naturalWidth || !box.height) faults.push("broken: " + image.alt);
        if (box.left < 0 || box.right > width) faults.push("overflows: " + image.alt);
    }
    return faults;
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def faults_of():
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page(offline=True)
        tab.on("console", lambda message: faults.append(f"console: {message.text}"))
        tab.on("pageerror", lambda error: faults.append(f"error: {error}"))
        tab.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        tab.on("request", lambda sent: sent.is_navigation_request() or faults.append(f"request: {sent.url[:80]}"))

        def visit(path):
            faults.clear()
            tab.goto(path.as_uri())
            for width in WIDTHS:
                tab.set_viewport_size({"width": width, "height": 600})
                faults.extend(tab.evaluate(LAYOUT_FAULTS))
            return list(faults)

        yield visit


def test_a_report_opens_cleanly(result, folder, faults_of):
    assert faults_of(folder / result.report_name) == []


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        ('<img src="data:image/png;base64,AAAA">', "broken"),
        ('<img src="absent.png">', "request"),
        ('<img src="data:," style="width: 500px; height: 9px">', "overflows"),
        ("<script>absent()</script>", "error"),
        ("<script>console.error(1)</script>", "console"),
    ],
)
def test_each_kind_of_fault_is_noticed(flaw, fault, faults_of, tmp_path):
    (tmp_path / "page.html").write_text(Page("Title", "Verdict").html().replace("</body>", f"{flaw}</body>"))
    assert any(each.startswith(fault) for each in faults_of(tmp_path / "page.html"))
