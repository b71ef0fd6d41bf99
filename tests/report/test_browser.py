"""The HTML report in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(pytestconfig):
    missing = pytest.fail if pytestconfig.getoption("--thorough") else pytest.skip
    found = filter(None, map(shutil.which, ["google-chrome", "chromium", "chromium-browser"]))
    path = next(found, None) or missing("no Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(params=["gallery", "whole_report"])
def page(browser, request):
    address = (request.getfixturevalue(request.param) / "report.html").as_uri()
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 800})
    page.events = []
    page.on("request", lambda sent: page.events.append(sent.url))
    page.on("console", lambda message: page.events.append(message.text))
    page.on("pageerror", lambda error: page.events.append(error.message))
    page.on("dialog", lambda dialog: (page.events.append(dialog.message), dialog.dismiss()))
    page.goto(address)
    page.evaluate("document.fonts.ready")
    yield page
    page.close()


def each(page, selector, expression):
    return page.eval_on_selector_all(selector, f"all => all.map(e => {expression})")


def test_page_makes_no_request_and_logs_no_error(page):
    assert [event for event in page.events if not event.startswith("data:")] == [page.url]


def test_maths_is_laid_out_in_the_embedded_font(page):
    fonts = page.evaluate("[...document.fonts].map(font => [font.family, font.status])")
    assert ["STIX Two Math", "loaded"] in [[name.strip('"'), status] for name, status in fonts]
    above = (
        "e.children[0].getBoundingClientRect().bottom <= e.children[1].getBoundingClientRect().y"
    )
    assert set(each(page, "mfrac", above)) == {True}
    assert page.locator("merror, span.math").count() == 0


def test_links_resolve_and_figures_are_described(page):
    ids = each(page, "main [id]", "e.id")
    targets = each(page, "a[href^='#']", "e.hash.slice(1)")
    assert len(ids) == len(set(ids))
    assert targets
    assert set(targets) <= set(ids)
    assert min(each(page, ".plot > svg", "e.ariaLabel.length")) > 10


def test_code_folds(page):
    cell = page.locator("details.code").nth(1)
    assert cell.locator("pre").is_visible()
    cell.locator("summary").click()
    assert not cell.locator("pre").is_visible()
    page.get_by_role("button", name="Hide all code").click()
    assert page.locator("details.code pre:visible").count() == 0


def test_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    page.get_by_text("Contents", exact=True).click()
    page.locator("nav").get_by_text("Checks and provenance").click()
    assert 0 <= page.locator("#appendix").bounding_box()["y"] < 200


def test_plot_grows_when_tapped_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    plot = page.locator(".plot > svg").first
    plot.click()
    assert plot.bounding_box()["width"] > 600
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_chinese_is_set_in_an_embedded_font(browser, gallery):
    with browser.new_page() as page:
        page.goto((gallery / "report.html").as_uri())
        loaded = "document.fonts.ready.then(all => [...all].map(f => `${f.family} ${f.status}`))"
        assert "Noto Sans CJK JP loaded" in [
            font.replace('"', "") for font in page.evaluate(loaded)
        ]
