import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.profiles.sample_data import NOVELS

from starwise.profiles.store import Profile

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, site):
    """Fails on a script error, a CSP violation, or a request to another host."""
    page, errors = browser.new_page(base_url=site), []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: request.url.startswith(site) or errors.append(request.url))
    yield page
    page.close()
    assert errors == []


def press_and_wait(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_upload_compare_undo_filter_and_open_a_reason(page, home, tmp_path):
    (tmp_path / "mine.csv").write_text(NOVELS)
    page.goto("/")
    page.get_by_role("link", name="History").click()
    page.get_by_label("Export file").set_input_files(tmp_path / "mine.csv")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("24 of 24 ratings matched")).to_be_visible()

    with page.expect_navigation():
        page.get_by_role("link", name="Compare").click()
    press_and_wait(page, "ArrowLeft")
    second_pair = page.locator(".choice .title").all_inner_texts()
    press_and_wait(page, "t")
    expect(page.locator("#answered")).to_have_text("2")
    press_and_wait(page, "u")
    expect(page.locator("#answered")).to_have_text("1")
    expect(page.locator(".choice .title")).to_have_text(second_pair)
    with Profile.from_name(home).open("books") as repository:
        assert [record.outcome for record in repository.read_comparisons()] == ["left"]

    press_and_wait(page, "q")
    with page.expect_navigation():
        page.get_by_label("Genre").select_option("Comedy")
    numbers = [
        int(title.split()[1]) for title in page.locator(".recommendations .title").all_inner_texts()
    ]
    assert sorted(numbers) == list(range(25, 50, 2))
    first = page.locator(".recommendations li").first
    first.get_by_text("Why this?").click()
    expect(first.get_by_text("add up exactly")).to_be_visible()
    expect(first.locator(".contributions rect").first).to_be_visible()


def test_phone_viewport_selects_items_and_escapes_markup(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/d/books/compare")
    page.get_by_label("Look for").fill("o")
    press_and_wait(page, "Enter")
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Save and compare").click()
    expect(page.locator(".pair")).to_contain_text("<img src=x onerror=")
    for path in ("", "item?id=9", "for-you", "compare", "tick", "taste", "history"):
        page.goto(f"/d/books/{path}")
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
